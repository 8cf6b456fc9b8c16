//! What has changed among the beliefs that the conditions of goals depend on.

use super::Belief;
use super::{PredicateSet, predicate_bit};
use crate::language::code::PredicateId;
use crate::term::Arguments;

/// Past this many facts between two deliberations, only their predicates are noted.
const MAX_DETAILS: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Changes {
    watched: PredicateSet,
    /// The watched predicates that have changed.
    pub changed: PredicateSet,
    /// Only for an agent with so many goals that it pays to tell which are concerned.
    details: Option<Box<Details>>,
}

#[derive(Clone, Debug, Default)]
pub struct Details {
    /// Facts that have come or gone.
    pub facts: Vec<(PredicateSet, Arguments)>,
    /// The predicates that have changed in any other way.
    pub others: PredicateSet,
}

impl Changes {
    pub fn watch(&mut self, predicates: PredicateSet, in_detail: bool) {
        self.watched = predicates;
        if in_detail != self.details.is_some() {
            let others = self.changed;
            self.details = in_detail.then(|| Box::new(Details { facts: Vec::new(), others }));
        }
    }

    /// A predicate has changed, perhaps only by this one entry.
    #[inline]
    pub(super) fn note(&mut self, predicate: PredicateId, entry: Option<&Belief>) {
        if self.watched == 0 {
            return;
        }
        let channel = self.watched & predicate_bit(predicate);
        self.changed |= channel;
        let Some(details) = self.details.as_mut().filter(|_| channel != 0) else { return };
        match entry.filter(|it| !it.is_rule && details.facts.len() < MAX_DETAILS) {
            Some(fact) => details.facts.push((channel, fact.arguments.clone())),
            None => details.others |= channel,
        }
    }

    pub fn take_details(&mut self) -> Option<Details> {
        self.details.as_deref_mut().map(std::mem::take)
    }
}

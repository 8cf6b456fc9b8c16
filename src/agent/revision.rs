//! Changes of belief that come from outside a plan's own statements, with their events.

use super::Mind;
use super::beliefs::{Annotations, Belief};
use super::bindings::{Bindings, shift};
use super::host::Host;
use super::intention::{Event, Origin};
use crate::language::Library;
use crate::language::code::{PredicateId, Trigger};
use crate::term::{Term, gather};

impl Mind {
    /// Adds a belief at the front, with an event if anything about it is new.
    pub(super) fn believe(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        predicate: PredicateId,
        fact: Belief,
    ) {
        let arguments = gather(fact.arguments.iter().cloned());
        if let Some(annotations) = self.beliefs.add(predicate, fact, true) {
            let event = (Trigger::BeliefAdded, predicate);
            self.post_parts(library, host, event, &arguments, annotations, Origin::Own);
        }
    }

    /// Takes annotations off the fact with these arguments, with an event if it had them.
    pub(super) fn disbelieve(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        predicate: PredicateId,
        content: Belief,
    ) -> bool {
        let Some(rank) = self.beliefs.position(predicate, &content.arguments) else { return false };
        let known = self.beliefs.table(predicate).and_then(|table| table.get(rank));
        if known.is_none_or(|known| content.annotations.without(&known.annotations).is_some()) {
            return false;
        }
        self.beliefs.remove(predicate, rank, &content.annotations);
        self.post(
            library,
            host,
            Event { trigger: Trigger::BeliefRemoved, predicate, content },
            Origin::Own,
        );
        true
    }

    /// Removes the facts that match a pattern that stands alone, or takes `only` these annotations
    /// off them. Gives how many there were.
    pub(super) fn abolish(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        pattern: &Term,
        only: Option<&Annotations>,
    ) -> usize {
        let mut bindings = Bindings::default();
        bindings.reserve(pattern.ceiling());
        let content = |fact: &Belief| {
            let arguments = gather(fact.arguments.iter().cloned());
            Belief::fact(arguments, only.unwrap_or(&fact.annotations).clone())
        };
        let doomed: Vec<_> = match library.split(pattern) {
            Some((predicate, arguments)) => {
                let wanted = pattern.annotations();
                bindings.push_all(&arguments);
                let matches = |fact: &&Belief| {
                    let mark = bindings.mark();
                    let found = fact.unify(&mut bindings, pattern.ceiling()).is_some_and(|base| {
                        wanted.is_nil()
                            || bindings
                                .unify_annotations(wanted, &shift(&fact.annotations.list(), base))
                    });
                    bindings.rewind(mark);
                    found && !fact.is_rule
                };
                let facts = self.beliefs.candidates(predicate, &arguments).filter(matches);
                facts.map(|fact| (predicate, content(fact))).collect()
            }
            None => (self.beliefs.iter())
                .filter(|(predicate, fact)| {
                    !fact.is_rule
                        && bindings.matches_alone(pattern, &fact.literal(library, *predicate))
                })
                .map(|(predicate, fact)| (predicate, content(fact)))
                .collect(),
        };
        doomed
            .into_iter()
            .map(|(predicate, fact)| usize::from(self.disbelieve(library, host, predicate, fact)))
            .sum()
    }
}

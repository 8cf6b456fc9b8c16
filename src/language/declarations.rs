//! What the `goal` and `threshold` directives declare, compiled.

use std::time::Duration;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::code::{ClauseId, PredicateId};
use crate::learning::threshold::Declaration;
use crate::term::Symbol;

#[derive(Clone, Debug, Default)]
pub struct Declarations {
    /// By the number of their predicate, in source order.
    pub goals: IndexMap<u32, GoalType, FxBuildHasher>,
    pub thresholds: IndexMap<Symbol, Declaration, FxBuildHasher>,
}

impl Declarations {
    /// The index of the type that goals of this predicate have, if it is declared.
    #[inline]
    pub fn goal(&self, predicate: PredicateId) -> Option<usize> {
        self.goals.get_index_of(&predicate.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GoalKind {
    #[default]
    Perform,
    Achieve,
    Query,
    Maintain,
}

/// A declared goal. Each condition is a clause over the goal's arguments that ends in an answer.
#[derive(Clone, Debug, Default)]
pub struct GoalType {
    pub kind: GoalKind,
    /// Its one argument is the list of goals that the condition calls for.
    pub creation: Option<ClauseId>,
    pub context: Option<ClauseId>,
    pub drop: Option<ClauseId>,
    pub target: Option<ClauseId>,
    pub maintain: Option<ClauseId>,
    pub repeat: bool,
    pub recur: Recur,
    pub cardinality: Option<usize>,
    pub inhibited_by: Vec<Inhibition>,
    /// Its place in an order in which each type comes after all that inhibit it.
    pub rank: usize,
}

impl GoalType {
    /// Whether its work is to be done once, unlike that of a standing goal.
    pub fn is_once_only(&self) -> bool {
        match self.kind {
            GoalKind::Achieve | GoalKind::Query => !self.repeat,
            GoalKind::Perform => !self.repeat && !self.recur.is_set(),
            GoalKind::Maintain => false,
        }
    }
}

/// What makes a goal start again after it has run out of plans.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recur {
    pub on_any_change: bool,
    pub delay: Option<Duration>,
    pub condition: Option<ClauseId>,
}

impl Recur {
    pub fn is_set(&self) -> bool {
        self.on_any_change || self.delay.is_some() || self.condition.is_some()
    }
}

/// An arc of Easy Deliberation, as the inhibited type sees it.
#[derive(Clone, Copy, Debug)]
pub struct Inhibition {
    /// The index of the type that inhibits.
    pub by: usize,
    /// Narrows the arc. Its arguments are the inhibitor's, and then the inhibited goal's.
    pub condition: Option<ClauseId>,
}

//! Events. A goal is a [`GoalEvent`] and its end is an [`OutcomeEvent`], whether it comes from a
//! plan of the agent's own, from another agent or from the host.

use serde::{Deserialize, Serialize};

use super::outcome::{Failure, Outcome};
use crate::agent::beliefs::{Annotations, Belief};
use crate::language::code::{Address, ClauseId, PredicateId, Trigger};
use crate::term::{Symbol, Term};

/// Something that plans may respond to. Its terms stand alone.
pub struct Event {
    pub trigger: Trigger,
    pub predicate: PredicateId,
    pub content: Belief,
}

/// A goal for the agent to pursue.
pub struct GoalEvent<'a> {
    /// [`Trigger::Achieve`] or [`Trigger::Test`].
    pub trigger: Trigger,
    pub predicate: PredicateId,
    /// They stand alone, unless the goal is for [`ReplyTo::Plan`].
    pub arguments: &'a [Term],
    pub annotations: Annotations,
    pub reply_to: ReplyTo,
}

impl<'a> GoalEvent<'a> {
    /// An achievement goal.
    #[inline]
    pub fn new(
        predicate: PredicateId,
        arguments: &'a [Term],
        annotations: Annotations,
        reply_to: ReplyTo,
    ) -> Self {
        Self { trigger: Trigger::Achieve, predicate, arguments, annotations, reply_to }
    }
}

/// Who waits for the outcome of a goal.
#[derive(Debug, Default)]
pub enum ReplyTo {
    #[default]
    Nobody,
    /// Nobody, but the event comes of a change that the host made to the beliefs, so a drain waits for it.
    Reaction,
    /// The plan that posted it. The goal runs on that plan's stack, and shares its variables.
    Plan,
    /// Another intention of this agent, which has forked or has posted a declared goal.
    Intention(Ticket),
    /// An agent that has delegated it.
    Agent(Symbol, Ticket),
    Host(Token),
}

/// The end of a goal, an action or a wait, on its way to the plan that waits for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutcomeEvent {
    pub outcome: Outcome,
    /// Whether the work has committed, so that the plan that waits may try no other option.
    pub committed: bool,
    /// Where in this agent's plans the failure began.
    #[serde(skip)]
    pub cause: Option<Box<Exception>>,
}

impl From<Outcome> for OutcomeEvent {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, committed: false, cause: None }
    }
}

/// Names one wait of one intention, so that a late answer cannot wake another.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Ticket {
    pub(in crate::agent) index: u32,
    pub(in crate::agent) serial: u32,
}

impl Ticket {
    /// Whether this is a later wait of the same intention.
    #[cfg(feature = "cli")]
    pub fn follows(self, earlier: Self) -> bool {
        self.index == earlier.index && self.serial.wrapping_sub(earlier.serial).cast_signed() > 0
    }

    /// As the message id that a program sees. Indexes are below 2²¹, so a number holds it exactly.
    pub fn to_term(self) -> Term {
        Term::Number((u64::from(self.index) << 32 | u64::from(self.serial)) as f64)
    }

    pub fn from_term(id: &Term) -> Option<Self> {
        id.as_number().map(|id| Self { index: (id as u64 >> 32) as u32, serial: id as u64 as u32 })
    }
}

/// The host's own name for something that it asked of the agent.
pub type Token = u64;

/// A point in running code.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub clause: ClauseId,
    pub next: Address,
    /// The slot from which the clause's variables count.
    pub base: u32,
}

/// A failure on its way up the stack.
#[derive(Clone, Debug)]
pub struct Exception {
    pub failure: Failure,
    pub code: Term,
    /// The statement that failed, if one did.
    pub place: Option<Place>,
    /// The goal stack for the log, taken as soon as it is clear that nothing will handle it.
    pub stack: String,
    pub extras: Option<Box<ExceptionExtras>>,
}

/// What few exceptions have.
#[derive(Clone, Debug, Default)]
pub struct ExceptionExtras {
    /// The annotations that the program gave it, as a ground list.
    pub details: Term,
    /// For the depth of each `-!g` plan, the plans that failed there, as `.intention` gives them.
    pub failed_plans: Vec<(usize, Term)>,
}

impl Exception {
    /// One that comes from no statement.
    #[inline]
    pub fn new(failure: Failure) -> Box<Self> {
        Self::at(failure, Term::Nil, None)
    }

    #[inline]
    pub fn at(failure: Failure, code: Term, place: Option<Place>) -> Box<Self> {
        Box::new(Self { failure, code, place, stack: String::new(), extras: None })
    }

    pub fn failed_plans(&self) -> impl Iterator<Item = &(usize, Term)> {
        self.extras.iter().flat_map(|extras| &extras.failed_plans)
    }
}

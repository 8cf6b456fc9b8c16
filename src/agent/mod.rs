//! One agent: its beliefs, goals and intentions, and the machine that runs its plans.
//!
//! The caller hands it [`Input`]s and calls [`Agent::run`] for a slice of work. All that it does to
//! the world goes through the [`Host`].
//!
//! | module | job |
//! |---|---|
//! | `bindings` | Variables and unification |
//! | `beliefs` | The belief base |
//! | `program` | A compiled program, with its initial beliefs |
//! | `interface` | Inputs, goal and outcome events, and the [`Host`] |
//! | `intentions` | Stacks of plans, what they wait for, and whose turn it is |
//! | `state` | The `MentalState`, and the changes to it that several parts make |
//! | `inputs` | Taking in messages, percepts and requests |
//! | `goals` | Declared goals and deliberation |
//! | `machine` | Running one intention for one turn |
//! | `actions` | The internal actions and the prelude |
//! | `cycle` | The [`Agent`] and its reasoning cycle |
//!
//! Each uses only those above it, except that the five from `state` to `actions` use each other:
//! the `MentalState` holds the data of all five, and they all change it.

mod actions;
mod beliefs;
mod bindings;
mod cycle;
mod goals;
mod inputs;
mod intentions;
mod interface;
mod machine;
mod program;
mod state;
#[cfg(test)]
mod tests;

#[cfg(feature = "service")]
pub(crate) use actions::episode_id;
pub use actions::reference;
pub(crate) use beliefs::{BeliefChange, Rank, StoredPredicate, is_percept};
pub(crate) use cycle::{Agent, Status};
#[cfg(feature = "service")]
pub(crate) use cycle::{IntentionReport, PlanOutline};
pub use goals::{GoalReport, GoalState};
pub use interface::{ActionKind, Failure, Outcome};
pub(crate) use interface::{
    Congestion, Deferral, FeedbackRefusal, Host, Input, Level, Listing, Message, Percepts, Request,
    Ticket, Token, Tries, Undelivered,
};
pub use program::Program;
pub(crate) use program::TestPlan;
pub(crate) use state::Verdict;

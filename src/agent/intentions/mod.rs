//! Intentions: their stacks of plans, what they wait for, and whose turn it is.

mod agenda;
mod goal_index;
mod intention;
mod topics;
mod waiting;

pub use agenda::{Agenda, MAX_INTENTIONS};
pub use intention::{Attempts, Episode, Frame, Intention, IntentionId, ModelWait, Resume, Stage};
pub use topics::{QueryLog, Topic, Watchers};
pub use waiting::{Awaited, Wait, Waiting};

//! The actor that runs one agent, and all that it does for the agent: storing, restarting, and
//! reaching other agents, the learner and the environments.

mod actor;
mod host;
mod journal;
mod late_outcomes;
mod open_episodes;
mod persistence;
mod population;
mod receive;
mod restart;
mod system;

pub use actor::AgentState;
pub use journal::JournalBudget;
pub use system::{Storage, System};

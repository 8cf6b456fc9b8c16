//! Agents as actors: their inboxes, their learners, their environment and their metrics.

mod actions;
mod agent_actor;
mod arbiters;
mod builder;
mod clock;
mod environment;
mod error;
mod events;
mod files;
mod handle;
mod host;
#[cfg(feature = "service")]
mod inspect;
mod journal;
mod keeper;
mod learner_actor;
mod learner_link;
mod mailbox;
mod metrics;
mod neighbours;
#[cfg(test)]
pub(crate) mod planted;
mod population;
mod project;
#[cfg(feature = "service")]
mod relay;
mod remote;
mod restart;
mod supervision;
mod system;
mod testing;
mod upkeep;

pub use actions::{ActionResult, FromTerm, Handler};
pub use builder::{Builder, Group, Runtime};
pub use environment::{ActionFuture, Environment};
pub use error::Error;
#[cfg(feature = "service")]
pub(crate) use files::{read_source, read_text};
pub use handle::{AgentHandle, ToTerm, World};
pub use learner_actor::{Decision, Weighed};
#[cfg(feature = "cli")]
pub(crate) use mailbox::FULL_INBOX;
#[cfg(feature = "service")]
pub(crate) use metrics::register;
pub use project::Project;
#[cfg(feature = "service")]
pub(crate) use relay::Relayed;
#[cfg(feature = "cli")]
pub(crate) use remote::Remote;
pub use supervision::{Fault, Supervisor};
pub use testing::TestReport;
pub use upkeep::Health;
#[cfg(feature = "service")]
pub(crate) use {events::Event, events::Listener, inspect::Summary};

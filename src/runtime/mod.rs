//! Agents as actors: their inboxes, their learners, their environment and their metrics.

mod actions;
mod agent_actor;
mod arbiters;
mod builder;
mod calls;
mod clock;
mod decisions;
mod environment;
mod error;
mod events;
mod files;
mod group;
mod handle;
mod host;
#[cfg(feature = "service")]
mod inspect;
mod journal;
mod keeper;
mod late_outcomes;
mod learner_actor;
mod learner_link;
mod mailbox;
mod metrics;
mod neighbours;
mod open_episodes;
#[cfg(test)]
pub(crate) mod planted;
mod population;
mod project;
#[cfg(feature = "cli")]
mod relay;
mod remote;
mod restart;
mod supervision;
mod system;
mod testing;
mod upkeep;
mod world;

pub use actions::{ActionResult, FromTerm, Handler};
pub use builder::{Builder, Runtime};
pub use calls::ActionId;
pub use decisions::{Decision, Weighed};
pub use environment::{ActionFuture, Environment};
pub use error::Error;
#[cfg(feature = "cli")]
pub(crate) use files::read_code;
#[cfg(feature = "service")]
pub(crate) use files::{read_source, read_text};
pub use group::Group;
pub use handle::{AgentHandle, ToTerm};
#[cfg(feature = "cli")]
pub(crate) use mailbox::{CROWDED_INBOX, FULL_INBOX};
#[cfg(feature = "service")]
pub(crate) use metrics::register;
pub use project::Project;
#[cfg(feature = "cli")]
pub(crate) use relay::Relayed;
#[cfg(feature = "cli")]
pub(crate) use remote::Remote;
pub use supervision::{Fault, Supervisor};
pub use testing::TestReport;
pub use upkeep::Health;
pub use world::World;
#[cfg(feature = "service")]
pub(crate) use {events::Event, events::Listener, inspect::Summary};

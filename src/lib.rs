//! BDI agents that learn which of their plans work, and learn again when the world changes.
//!
//! Plans are AgentSpeak, in Jason's dialect. Mark one `[learn]`, and the agent learns from success
//! and failure which of its options to take.
//!
//! ```
//! use conatus::{Program, Runtime};
//!
//! # #[tokio::main] async fn main() -> Result<(), conatus::Error> {
//! let program = Program::parse(
//!     "mirror(alpha). mirror(beta). mirror(gamma).
//!
//!      @fetch[learn]
//!      +!fetch(Region, Mirror) : mirror(Mirror) <- download(Mirror, Region).",
//! )?;
//! let runtime = Runtime::builder()
//!     .agent("client", &program)
//!     .async_action("download", |mirror: String, region: String| async move {
//!         mirror == if region == "north" { "beta" } else { "gamma" }
//!     })
//!     .start()?;
//!
//! let client = runtime.agent("client")?;
//! for _ in 0..200 {
//!     client.achieve("fetch(north, _)").await?;
//! }
//! let goal = client.achieve("fetch(north, Mirror)").await?;
//! assert_eq!(goal.to_string(), "fetch(north,beta)");
//! for rule in client.rules().await? {
//!     println!("{rule}");
//! }
//! # Ok(()) }
//! ```
//!
//! | to | see |
//! |---|---|
//! | Give agents a world | [`Builder::action`], [`Builder::sensor`], [`Environment`] |
//! | Post goals, and read what was learnt | [`AgentHandle`] |
//! | Run a program's `@[test]` plans | [`Builder::test`] |
//! | Carry on after a restart | [`Builder::store`] |
//! | Have the HTTP API, the page and the metrics | `Builder::serve`, with the feature `service` |
//! | Write a world that deployments can name, soak and experiment on | The module `world`, with the same feature |

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

// It is the binary's allocator.
#[cfg(feature = "cli")]
use mimalloc as _;

pub mod term;

mod language;

mod learning;

mod agent;

mod store;

mod runtime;

#[cfg(feature = "service")]
pub mod world;

#[cfg(feature = "service")]
mod worlds;

#[cfg(feature = "cli")]
mod cluster;

#[cfg(feature = "service")]
mod service;

#[cfg(feature = "cli")]
mod lab;

#[cfg(feature = "cli")]
pub mod cli;

/// The learner without an agent, for its benchmark.
#[doc(hidden)]
pub mod internals {
    pub use crate::learning::{
        Candidate, Choice, Knowledge, PlanId, PlanProfile, Random, Situation, Trace,
    };
}

#[doc(hidden)]
pub use agent::reference;
pub use agent::{ActionKind, Failure, GoalReport, GoalState, Outcome, Program};
pub use language::{Diagnostic, Diagnostics};
pub use learning::threshold::ThresholdReport;
pub use learning::{
    AdaptiveSettings, EpisodeOutcome, PaperSettings, PlanReport, Policy, Rule,
    Settings as LearningSettings,
};
pub use runtime::{
    ActionFuture, ActionId, ActionResult, AgentHandle, Builder, Decision, Environment, Error,
    Fault, FromTerm, Group, Handler, Health, Project, Runtime, Supervisor, TestReport, ToTerm,
    Weighed, World,
};
#[cfg(feature = "service")]
pub use service::WorldCatalog;
pub use store::{Disk, DiskFault, GoalStatus, Store, StoreError};
pub use term::Term;

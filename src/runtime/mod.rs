//! Agents and learners as actors. Each folder uses only those that are declared before it.

// Some of this serves only the service and the command.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod error;

mod loading;

mod telemetry;

mod executor;

mod environments;

mod messages;

mod learner;

mod agent;

mod handles;

pub use environments::{
    ActionFuture, ActionId, ActionResult, Canceller, Environment, FromTerm, Handler,
};
pub use error::Error;
pub use handles::{AgentHandle, Builder, Health, Runtime, Supervisor, TestReport, ToTerm, World};
pub use loading::{Group, Project, read_code, read_source, read_text};
pub use messages::{CROWDED_INBOX, FULL_INBOX, Fault, Message, Query, Remote, Request, Summary};
pub use telemetry::{Decision, Event, Listener, Registries, Weighed, register};

//! The worlds that a deployment can name. Each is an ordinary [`Environment`], built on the public
//! interface, with the little more that the service and the lab need.

pub mod battery;
mod lab;
pub mod link;
pub mod site;
pub mod survival;
pub mod token;

use std::sync::Arc;

use futures_util::future::BoxFuture;

pub use self::lab::{Chart, Record, Trouble, TroubleKind};
use crate::learning::{Random, within};
use crate::{ActionKind, Environment, Error, Program, World};

/// A world's section of a deployment file.
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the command tests and soaks"))]
pub trait WorldSettings: Send + Sync {
    /// What is wrong with it, given the names of the deployment's agents.
    fn problems(&self, agents: &[String]) -> Vec<Problem>;

    /// What it lacks that a program calls for.
    fn lacks(&self, _program: &Program) -> Option<&'static str> {
        None
    }

    /// Whether it comes to an end by itself, as an experiment needs.
    fn ends(&self) -> bool;

    /// How long its actions may take, if not as long as any other's.
    fn action_deadline(&self) -> Option<std::time::Duration> {
        None
    }

    /// What it declares an action to be, for a soak's stand-in to do the same.
    fn action_kind(&self, _name: &str) -> ActionKind {
        ActionKind::Ordinary
    }

    /// Whether it reaches nothing outside the process. A soak starts no other world.
    fn is_simulated(&self) -> bool {
        false
    }

    /// Whether it is another process, on the other end of the link.
    fn is_linked(&self) -> bool {
        false
    }

    /// A simulated world that plays the scenario of this name, and then ends.
    fn scenario(&self, _name: &str) -> Result<Arc<dyn WorldSettings>, String> {
        Err("this deployment's world has no scenarios".into())
    }

    /// Starts it, on the runtime's thread. Only with `recording` does it keep each episode's result.
    fn start(&self, world: World, recording: bool) -> Result<Arc<dyn RunningWorld>, Error>;
}

/// A world that has been started.
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the command asks for records"))]
pub trait RunningWorld: Environment {
    /// How it stands, for a person to look at.
    fn state(&self) -> serde_json::Value;

    /// Why it cannot be reached just now, if it cannot.
    fn absence(&self) -> Option<String> {
        None
    }

    /// Makes a change now, written as in the world's schedule but with no time.
    fn inject(&self, change: serde_json::Value) -> BoxFuture<'static, Result<(), String>>;

    /// Something of this kind for a soak to [`inject`](Self::inject), if it has any such thing.
    fn trouble(&self, _kind: TroubleKind, _random: &mut Random) -> Option<Trouble> {
        None
    }

    /// The rules of its own that its agents have broken, for a soak to report.
    fn violations(&self) -> Vec<String> {
        Vec::new()
    }

    /// How many iterations this agent has lost and won, in a world that is played in iterations.
    fn iterations(&self, _agent: &str) -> Option<[u64; 2]> {
        None
    }

    /// Ends once it has done what it does after the agents have stopped.
    fn finished(&self) -> BoxFuture<'static, ()> {
        Box::pin(std::future::ready(()))
    }

    /// What has happened so far.
    fn record(&self) -> Record;

    /// A self-contained page that plays the latest episodes back, if the world has one.
    fn playback(&self, _title: &str) -> Option<String> {
        None
    }
}

/// Whether this has the form `host:port`. The host is looked up only on connecting.
fn is_host_and_port(address: &str) -> bool {
    address.rsplit_once(':').is_some_and(|(host, port)| {
        !host.is_empty() && !host.contains('/') && port.parse::<std::num::NonZeroU16>().is_ok()
    })
}

/// A setting that is wrong. The deployment loader finds its line.
#[derive(Debug)]
pub struct Problem {
    /// Where it is within its section, such as `schedule.2.module`.
    pub path: String,
    pub message: String,
}

impl Problem {
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into() }
    }

    /// The problem with a value, if it is out of range.
    pub fn range<T: PartialOrd + std::fmt::Display>(
        path: &str,
        value: T,
        range: std::ops::RangeInclusive<T>,
    ) -> Option<Self> {
        within(value, range).err().map(|message| Self::new(path, message))
    }

    /// The same problem, as the section around it sees it.
    pub fn under(self, section: impl std::fmt::Display) -> Self {
        Self { path: format!("{section}.{}", self.path), ..self }
    }
}

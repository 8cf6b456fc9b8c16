//! The interface for worlds that a deployment can name. The built-in worlds use nothing else.
//!
//! A world is two types. One implements [`WorldSettings`], and is read from the world's section of a
//! deployment. It starts the other, a [`RunningWorld`]. Add the first to a [`WorldCatalog`](crate::WorldCatalog),
//! and the service, soaks and experiments all take the world. `examples/kiln` does so.

mod action;
mod iterations;
mod problem;
mod record;
mod token;

use std::path::Path;
use std::sync::Arc;

pub use futures_util::future::BoxFuture;
use serde_json::Value;

pub use self::action::Action;
pub use self::iterations::Iterations;
pub use self::problem::Problem;
pub use self::record::{Chart, Record};
pub use self::token::{Token, is_loopback};
pub use crate::language::parse_exact;
pub use crate::learning::Random;
pub use crate::runtime::{read_text, register};
use crate::{ActionFuture, ActionId, Error, Program, Term, World};

/// A world's section of a deployment file.
pub trait WorldSettings: Send + Sync + 'static {
    /// Is called once it has been read, with the folder that the file's paths start from.
    fn prepare(&mut self, _folder: &Path) {}

    /// What is wrong with it, given the names of the agents that it will serve.
    fn problems(&self, _agents: &[String]) -> Vec<Problem> {
        Vec::new()
    }

    /// What it lacks that an agent's program calls for.
    fn lacks(&self, _program: &Program) -> Option<&'static str> {
        None
    }

    /// The actions that it takes.
    fn actions(&self) -> Vec<Action>;

    /// Whether it comes to an end by itself, as an experiment needs.
    fn ends(&self) -> bool {
        false
    }

    /// Whether it reaches nothing outside the process. A soak starts no other world.
    fn is_simulated(&self) -> bool {
        false
    }

    /// A simulated world that plays the scenario of this name, and then ends.
    fn scenario(&self, _name: &str) -> Result<Arc<dyn WorldSettings>, String> {
        Err("this deployment's world has no scenarios".into())
    }

    /// How the page shows it. With no panel, the page lists the values of its state.
    fn panel() -> Option<Panel>
    where
        Self: Sized,
    {
        None
    }

    /// Starts it, on the runtime's thread and before any agent runs. Only with `recording` need it
    /// keep what goes into its [`Record`].
    fn start(&self, world: World, recording: bool) -> Result<Arc<dyn RunningWorld>, Error>;
}

/// A world that has been started.
pub trait RunningWorld: Send + Sync + 'static {
    /// Starts one of its actions, as [`Environment::act`](crate::Environment::act) does.
    fn act(&self, agent: &str, action: Term) -> ActionFuture;

    /// Stops an action if it can, as [`Environment::cancel`](crate::Environment::cancel) does.
    fn cancel(&self, _id: ActionId) {}

    /// How it stands, for the API and the page.
    fn state(&self) -> Value {
        Value::Object(Default::default())
    }

    /// Why it cannot be reached just now, if it cannot.
    fn absence(&self) -> Option<String> {
        None
    }

    /// Makes a change that the API, the page or a soak asks for, or says what is wrong with it.
    fn inject(&self, _change: Value) -> BoxFuture<'static, Result<(), String>> {
        Box::pin(async { Err("this world takes no changes".into()) })
    }

    /// A fault of this kind for a soak to [`inject`](Self::inject), if it has any.
    fn fault(&self, _kind: WorldFaultKind, _random: &mut Random) -> Option<WorldFault> {
        None
    }

    /// The rules of its own that its agents have broken, for a soak to report.
    fn violations(&self) -> Vec<String> {
        Vec::new()
    }

    /// Ends once it has done what it does after the agents have stopped.
    fn finished(&self) -> BoxFuture<'static, ()> {
        Box::pin(std::future::ready(()))
    }

    /// What has happened so far, for an experiment.
    fn record(&self) -> Record {
        Record::default()
    }

    /// A self-contained page that plays the latest episodes back, for an experiment's report.
    fn playback(&self, _title: &str) -> Option<String> {
        None
    }
}

/// A world's part of the page.
#[derive(Clone, Copy)]
pub struct Panel {
    /// Its heading.
    pub title: &'static str,
    /// JavaScript that defines `draw(state, changeButton)`. `docs/worlds.md` lists what it can call.
    pub script: &'static str,
    /// CSS for what the script draws.
    pub style: &'static str,
}

/// What a soak asks a world for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorldFaultKind {
    /// The world works differently.
    Change,
    /// It works as before, but reports wrongly.
    FalseReading,
}

/// Something for a soak to do to a world.
pub struct WorldFault {
    /// The change that causes it.
    pub change: Value,
    /// The change that undoes it, unless it passes by itself.
    pub repair: Option<Value>,
}

//! The worlds of a deployment: as its file gives them, and as the environments that they become.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crate::world::{Action, RunningWorld, WorldSettings};
use crate::{ActionFuture, ActionId, ActionKind, Environment, Error, Term, World};

#[derive(Clone)]
pub struct DeployedWorld {
    pub kind: &'static str,
    /// Set for a world under `[worlds]`.
    pub own_name: Option<String>,
    /// The agents that it serves, if not all.
    pub agents: Option<Arc<HashSet<String>>>,
    pub settings: Arc<dyn WorldSettings>,
}

impl DeployedWorld {
    /// A world with a section of its own.
    pub fn new(kind: &'static str, settings: Arc<dyn WorldSettings>) -> Self {
        Self { kind, own_name: None, agents: None, settings }
    }

    pub fn name(&self) -> &str {
        self.own_name.as_deref().unwrap_or(self.kind)
    }

    /// Where its settings are in the file.
    pub fn path(&self) -> String {
        let Self { own_name, kind, .. } = self;
        own_name.as_ref().map_or_else(|| (*kind).into(), |name| format!("worlds.{name}.{kind}"))
    }

    pub fn serves(&self, agent: &str) -> bool {
        self.agents.as_ref().is_none_or(|agents| agents.contains(agent))
    }

    /// An action that both would take from some agent.
    pub fn conflict(&self, other: &Self) -> Option<Action> {
        let agents = self.agents.as_ref().zip(other.agents.as_ref());
        let others = other.settings.actions();
        let mut own = self.settings.actions().into_iter();
        own.find(|action| others.iter().any(|other| action.overlaps(other)))
            .filter(|_| agents.is_none_or(|(own, other)| !own.is_disjoint(other)))
    }

    pub fn start(&self, world: World, recording: bool) -> Result<Arc<StartedWorld>, Error> {
        let world = match &self.own_name {
            Some(name) => world.named(name, self.agents.clone())?,
            None => world,
        };
        let (actions, running) = (self.settings.actions(), self.settings.start(world, recording)?);
        Ok(Arc::new(StartedWorld { deployed: self.clone(), actions, running }))
    }
}

pub struct StartedWorld {
    pub deployed: DeployedWorld,
    pub running: Arc<dyn RunningWorld>,
    actions: Vec<Action>,
}

impl StartedWorld {
    fn action(&self, name: &str, arity: usize) -> Option<&Action> {
        self.actions.iter().find(|action| action.matches(name, arity))
    }
}

impl Environment for StartedWorld {
    fn offers(&self, name: &str, arity: usize) -> bool {
        self.action(name, arity).is_some()
    }

    fn serves(&self, agent: &str) -> bool {
        self.deployed.serves(agent)
    }

    fn deadline(&self, name: &str, arity: usize) -> Option<Duration> {
        self.action(name, arity)?.deadline
    }

    fn kind(&self, name: &str, arity: usize) -> ActionKind {
        self.action(name, arity).map(|action| action.kind).unwrap_or_default()
    }

    fn act(&self, agent: &str, action: Term) -> ActionFuture {
        self.running.act(agent, action)
    }

    fn cancel(&self, id: ActionId) {
        self.running.cancel(id);
    }
}

//! What all the actors of one runtime share.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use actix::Addr;
use dashmap::{DashMap, Entry};
use rustc_hash::FxBuildHasher;
use tokio::sync::watch;

use super::agent_actor::Resident;
use super::arbiters::Arbiters;
use super::clock::Clock;
use super::events::Events;
use super::learner_actor::LearnerActor;
use super::mailbox::{Activity, Letter, Mailbox};
use super::metrics::{KindMeters, Metrics};
use super::{Environment, Error, Group};
use crate::agent::{Agent, Congestion, Program, Undelivered};
use crate::learning::{self, PlanId};
use crate::term::Symbol;

/// Takes the name of an agent, and a line that it printed.
pub(super) type Printer = Box<dyn Fn(&str, &str) + Send + Sync>;

/// The settings that hold for a runtime's whole life.
pub(super) struct Options {
    pub seed: u64,
    pub learning: learning::Settings,
    pub action_deadline: Duration,
    pub printer: Printer,
}

/// What the agents of one group have in common.
pub(super) struct Kind {
    pub name: Symbol,
    pub program: Program,
    pub learns: bool,
    pub shares_learner: bool,
}

pub(super) struct System {
    pub options: Options,
    pub clock: Clock,
    pub arbiters: Arbiters,
    pub activity: Arc<Activity>,
    pub metrics: Option<Metrics>,
    pub events: Events,
    /// They refer back to the system, so [`System::dissolve`] has to let them go.
    environments: RwLock<Vec<Arc<dyn Environment>>>,
    pub directory: DashMap<Symbol, Arc<Mailbox>, FxBuildHasher>,
    /// By the name of the agent, or of the group that shares one.
    pub learners: DashMap<Symbol, Addr<LearnerActor>>,
    created: AtomicU64,
    stopping: AtomicBool,
    /// The exit status, once there is one.
    pub status: watch::Sender<Option<i32>>,
}

impl System {
    pub fn new(
        options: Options,
        clock: Clock,
        arbiters: Arbiters,
        metrics: Option<Metrics>,
    ) -> Arc<Self> {
        let (activity, environments, directory, learners, created, stopping, status) =
            Default::default();
        Arc::new(Self {
            options,
            clock,
            arbiters,
            activity,
            metrics,
            events: Events::default(),
            environments,
            directory,
            learners,
            created,
            stopping,
            status,
        })
    }

    /// Gives the agents of a group their addresses. They run once they are [`Resident::start`]ed.
    pub fn create(self: &Arc<Self>, group: Group) -> Result<Vec<Box<Resident>>, Error> {
        let (names, labels_each) = (group.names(), group.labels_each());
        let Group { name, program, shares_learner, .. } = group;
        let kind =
            Arc::new(Kind { name: name.into(), learns: program.learns(), program, shares_learner });
        let meters = |label: &Symbol| {
            self.metrics.as_ref().map(|metrics| metrics.for_agents(label.as_str()))
        };
        let shared = if labels_each { None } else { meters(&kind.name) };
        names
            .into_iter()
            .map(|name| self.register(&kind, shared.clone().or_else(|| meters(&name)), name))
            .collect()
    }

    fn register(
        self: &Arc<Self>,
        kind: &Arc<Kind>,
        meters: Option<Arc<KindMeters>>,
        name: Symbol,
    ) -> Result<Box<Resident>, Error> {
        let Entry::Vacant(entry) = self.directory.entry(name.clone()) else {
            return Err(Error::DuplicateAgent(name.to_string()));
        };
        let (mailbox, letters) =
            Mailbox::new(name.clone(), self.created.fetch_add(1, Relaxed), self.activity.clone());
        entry.insert(mailbox.clone());
        let agent = Agent::new(name.clone(), &kind.program, self.seed_for(name.as_str()));
        Ok(Resident::new(agent, self.clone(), kind.clone(), mailbox, letters, meters))
    }

    /// A seed of its own for an agent or a world, that does not depend on who else there is.
    pub fn seed_for(&self, name: &str) -> u64 {
        PlanId::of(&format!("{} {name}", self.options.seed)).0
    }

    pub fn send(&self, to: &Symbol, letter: Letter) -> Result<Congestion, Undelivered> {
        // Sending wakes a task and runs nothing, so the directory's guard is safe to hold.
        let sent = self.directory.get(to).ok_or(Undelivered::NoSuchAgent)?.send(letter);
        if let (Err(Undelivered::InboxFull), Some(metrics)) = (sent, &self.metrics) {
            metrics.inbox_refusals.inc();
        }
        sent
    }

    /// The names of all agents, in the order of their creation.
    pub fn names(&self) -> Vec<Symbol> {
        let mut numbered: Vec<_> =
            self.directory.iter().map(|entry| (entry.number, entry.name.clone())).collect();
        numbered.sort_unstable_by_key(|(number, _)| *number);
        numbered.into_iter().map(|(_, name)| name).collect()
    }

    pub fn set_environments(&self, environments: Vec<Arc<dyn Environment>>) {
        *self.environments.write().unwrap_or_else(PoisonError::into_inner) = environments;
    }

    /// The environment that has this action.
    pub fn environment(&self, name: &str, arity: usize) -> Option<Arc<dyn Environment>> {
        let environments = self.environments.read().unwrap_or_else(PoisonError::into_inner);
        environments.iter().find(|environment| environment.offers(name, arity)).cloned()
    }

    /// Stops, and breaks the cycles that would keep the system in memory.
    pub fn dissolve(&self) {
        self.stop(0);
        self.set_environments(Vec::new());
        self.learners.clear();
    }

    pub fn stop(&self, status: i32) {
        if !self.stopping.swap(true, Relaxed) {
            self.status.send_replace(Some(status));
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    pub async fn stopped(&self) -> i32 {
        let status = self.status.subscribe().wait_for(Option::is_some).await.map(|status| *status);
        status.ok().flatten().unwrap_or_default()
    }
}

//! What all the actors of one runtime share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use actix::Addr;
use dashmap::{DashMap, Entry};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxBuildHasher;
use tokio::sync::watch;

use super::agent_actor::Resident;
use super::arbiters::Arbiters;
use super::clock::Clock;
use super::events::Events;
use super::journal::Journals;
use super::learner_actor::LearnerActor;
use super::mailbox::{Activity, Letter, Mailbox};
use super::metrics::{KindMeters, Metrics};
use super::population::Population;
use super::remote::Remote;
use super::upkeep::Unsaved;
use super::{Environment, Error, Group};
use crate::agent::{ActionKind, Agent, Congestion, Program, Ticket, Undelivered};
use crate::learning::{self, stable_hash};
use crate::store::Writer;
use crate::term::Symbol;

/// Takes the name of an agent, and a line that it printed.
pub(super) type Printer = Box<dyn Fn(&str, &str) + Send + Sync>;

/// Takes the name of an agent that tries another option, and a ticket from before the last one.
pub(super) type RetryObserver = Box<dyn Fn(&str, Ticket) + Send + Sync>;

/// The settings that hold for a runtime's whole life.
pub(super) struct Options {
    pub seed: u64,
    pub learning: learning::Settings,
    pub action_deadline: Duration,
    pub action_kinds: BTreeMap<String, ActionKind>,
    pub printer: Printer,
    pub on_retry: Option<RetryObserver>,
    /// Set if these agents are only a part of a cluster's.
    pub remote: Option<Arc<dyn Remote>>,
}

/// What the agents of one group have in common.
pub(super) struct Kind {
    pub name: Symbol,
    pub program: Program,
    pub learns: bool,
    pub shares_learner: bool,
    /// Whether their state goes to the store, if there is one.
    pub stored: bool,
}

impl Kind {
    pub fn of(group: &Group, stored: bool) -> Self {
        let (name, program) = (group.name.as_str().into(), group.program.clone());
        Self {
            name,
            learns: program.learns(),
            program,
            shares_learner: group.shares_learner,
            stored,
        }
    }

    pub fn learner_of<'a>(&'a self, agent: &'a Symbol) -> &'a Symbol {
        if self.shares_learner { &self.name } else { agent }
    }
}

/// A group, with what it takes to start one of its agents.
#[derive(Clone)]
pub(super) struct Roster {
    pub group: Group,
    pub kind: Arc<Kind>,
    /// The series of a group that is labelled as a whole.
    meters: Option<Arc<KindMeters>>,
}

pub(super) struct System {
    pub options: Options,
    pub clock: Clock,
    pub arbiters: Arbiters,
    pub activity: Arc<Activity>,
    pub metrics: Option<Metrics>,
    pub events: Events,
    pub store: Option<Writer>,
    pub journals: Arc<Journals>,
    /// The states that environments have saved since they were last written, by name.
    pub unsaved: Mutex<BTreeMap<String, Unsaved>>,
    /// The groups that the runtime was built with, by name.
    pub rosters: DashMap<String, Roster>,
    pub draining: AtomicBool,
    /// They refer back to the system, so [`System::dissolve`] has to let them go.
    environments: RwLock<Vec<Arc<dyn Environment>>>,
    pub directory: DashMap<Symbol, Arc<Mailbox>, FxBuildHasher>,
    /// By the name of the agent, or of the group that shares one.
    pub learners: DashMap<Symbol, Addr<LearnerActor>>,
    pub population: Population,
    /// Set if the agents here only stand in for those of another process.
    #[cfg(feature = "cli")]
    pub relay: std::sync::OnceLock<tokio::sync::mpsc::UnboundedSender<super::Relayed>>,
    /// Tells this runtime's action ids from those of any other, and the number of its next action.
    pub run: u64,
    pub actions: AtomicU64,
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
        store: Option<Writer>,
    ) -> Arc<Self> {
        Arc::new(Self {
            journals: Journals::one_of(options.remote.as_ref().map_or(1, |it| it.shards())),
            run: stable_hash(&format!("{} {:?}", options.seed, clock.now())),
            actions: AtomicU64::new(1),
            options,
            population: Population::default(),
            clock,
            arbiters,
            activity: Arc::default(),
            metrics,
            events: Events::default(),
            store,
            unsaved: Mutex::default(),
            rosters: DashMap::new(),
            draining: AtomicBool::new(false),
            environments: RwLock::default(),
            directory: DashMap::default(),
            learners: DashMap::new(),
            #[cfg(feature = "cli")]
            relay: Default::default(),
            created: AtomicU64::new(0),
            stopping: AtomicBool::new(false),
            status: watch::Sender::new(None),
        })
    }

    /// Gives the agents of a group their addresses and their stored state. They run once they are
    /// [`Resident::start`]ed.
    #[expect(clippy::vec_box, reason = "each goes on to its actor in its box")]
    pub fn enrol(self: &Arc<Self>, group: Group) -> Result<Vec<Box<Resident>>, Error> {
        let mut names = if group.unloaded { Vec::new() } else { group.names() };
        names.retain(|name| self.options.remote.as_ref().is_none_or(|it| it.is_here(name)));
        let roster = self.roster(group, true);
        self.rosters.insert(roster.group.name.clone(), roster.clone());
        let residents: Vec<_> =
            names.into_iter().map(|name| self.register(&roster, name)).collect::<Result<_, _>>()?;
        let learners = if roster.kind.shares_learner { 1 } else { residents.len() };
        residents.iter().take(learners).try_for_each(|it| self.verify_learning(it))?;
        Ok(residents)
    }

    /// As [`System::enrol`], for one agent of a group that is there already.
    pub fn revive(self: &Arc<Self>, name: &str) -> Result<Box<Resident>, Error> {
        let roster = self.rosters.iter().find(|it| it.group.includes(name)).map(|it| it.clone());
        self.register(&roster.ok_or_else(|| Error::NoSuchAgent(name.to_owned()))?, name.into())
    }

    /// A learner reads its own state, but by then it is too late to refuse to start.
    fn verify_learning(&self, resident: &Resident) -> Result<(), Error> {
        let (kind, policy) = (&resident.host.kind, self.options.learning.policy);
        if let Some(writer) = resident.host.store().filter(|_| kind.learns) {
            writer
                .store()
                .learning(kind.learner_of(&resident.host.mailbox.name).as_str(), policy)?;
        }
        Ok(())
    }

    fn roster(&self, group: Group, stored: bool) -> Roster {
        let metrics = self.metrics.as_ref().filter(|_| !group.labels_each());
        let meters = metrics.map(|metrics| metrics.for_agents(&group.name));
        Roster { kind: Arc::new(Kind::of(&group, stored)), group, meters }
    }

    /// As [`System::enrol`], for an agent that another has asked for. It is not stored, and metrics
    /// label it by its kind, since names may come without end.
    pub fn enrol_newcomer(
        self: &Arc<Self>,
        name: Symbol,
        kind: &str,
        program: &Program,
    ) -> Result<Box<Resident>, Error> {
        let meters = self.metrics.as_ref().map(|metrics| metrics.for_agents(kind));
        self.register(&Roster { meters, ..self.roster(Group::new(kind, program), false) }, name)
    }

    fn register(self: &Arc<Self>, roster: &Roster, name: Symbol) -> Result<Box<Resident>, Error> {
        let (kind, metrics) = (&roster.kind, self.metrics.as_ref());
        let meters = roster.meters.clone().or_else(|| Some(metrics?.for_agents(name.as_str())));
        let Entry::Vacant(entry) = self.directory.entry(name.clone()) else {
            return Err(Error::DuplicateAgent(name.to_string()));
        };
        let mailbox =
            Mailbox::new(name.clone(), self.created.fetch_add(1, Relaxed), self.activity.clone());
        entry.insert(mailbox.clone());
        self.forget_roll_call();
        let mut agent = Agent::new(name.clone(), &kind.program, self.seed_for(name.as_str()));
        if let Some(remote) = &self.options.remote {
            agent.number_waits_from(stable_hash(&remote.fence().to_string()) as u32);
        }
        let mut resident = Resident::new(agent, self.clone(), kind.clone(), mailbox, meters);
        resident.restore().inspect_err(|_| _ = self.strike_off(&resident.host.mailbox))?;
        Ok(resident)
    }

    /// Whether requests from outside are being taken.
    pub fn admit(&self) -> Result<(), Error> {
        match (self.is_stopping(), self.draining.load(Relaxed)) {
            (_, true) => Err(Error::Draining),
            (true, false) => Err(Error::Stopped),
            (false, false) => Ok(()),
        }
    }

    /// Whether requests that must be durable are being taken.
    pub fn admit_write(&self) -> Result<(), Error> {
        self.admit()?;
        Ok(self.store.as_ref().map_or(Ok(()), Writer::check)?)
    }

    /// A seed of its own for an agent or a world, that does not depend on who else there is.
    pub fn seed_for(&self, name: &str) -> u64 {
        stable_hash(&format!("{} {name}", self.options.seed))
    }

    pub fn send(&self, to: &Symbol, letter: Letter) -> Result<Congestion, Undelivered> {
        // Sending wakes a task and runs nothing, so the directory's guard is safe to hold.
        let sent = match (self.directory.get(to), &self.options.remote, letter) {
            (Some(mailbox), _, letter) => mailbox.send(letter),
            (None, Some(remote), Letter::Input(input)) => remote.send(to, input),
            (None, ..) => Err(Undelivered::NoSuchAgent),
        };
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
        *self.environments.write() = environments;
    }

    /// The environment that has this action.
    pub fn environment(&self, name: &str, arity: usize) -> Option<Arc<dyn Environment>> {
        let environments = self.environments.read();
        environments.iter().find(|environment| environment.offers(name, arity)).cloned()
    }

    /// Stops, and breaks the cycles that would keep the system in memory.
    pub fn dissolve(&self) {
        self.stop(0);
        self.set_environments(Vec::new());
        self.learners.clear();
        self.store.iter().for_each(Writer::close);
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

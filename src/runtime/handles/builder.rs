//! Setting a runtime up, starting it and ending it.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use rand::TryRng;
use tokio::sync::oneshot;

use super::{Supervisor, World};
use crate::agent::{ActionKind, Program};
use crate::learning::{Policy, Settings, stable_hash};
use crate::runtime::Error;
use crate::runtime::agent::{JournalBudget, Storage, System};
use crate::runtime::environments::{ActionResult, Environment, Environments, Handler, OneAction};
use crate::runtime::executor::{Clock, Executor};
use crate::runtime::loading::{Group, Project};
use crate::runtime::messages::{Directory, Remote};
use crate::runtime::telemetry::{Metrics, Telemetry};
use crate::store::{Store, Writer};
use crate::term::{Symbol, Term};

const ACTION_DEADLINE: Duration = Duration::from_secs(30);
/// How long dropping a runtime waits for its agents and learners to hand their state over.
const LAST_SAVE_DEADLINE: Duration = Duration::from_secs(10);

type MakeEnvironment = Box<dyn FnOnce(World) -> Result<Arc<dyn Environment>, Error> + Send>;
type Task = Box<dyn FnOnce(&World) + Send>;

/// Describes a [`Runtime`].
#[must_use]
pub struct Builder {
    seed: u64,
    learning: Settings,
    action_deadline: Duration,
    action_kinds: BTreeMap<String, ActionKind>,
    telemetry: Telemetry,
    remote: Option<Arc<dyn Remote>>,
    repeatable: bool,
    elapsed: Duration,
    threads: usize,
    registry: Option<prometheus::Registry>,
    store: Option<Store>,
    groups: Vec<Group>,
    environments: Vec<MakeEnvironment>,
    /// How many of them can send percepts.
    sources: usize,
    tasks: Vec<Task>,
}

impl Builder {
    /// Adds one agent.
    pub fn agent(self, name: impl Into<String>, program: &Program) -> Self {
        self.group(Group::new(name, program))
    }

    /// Adds a group of agents.
    pub fn group(mut self, group: Group) -> Self {
        self.groups.push(group);
        self
    }

    /// Adds all the agents of a project.
    pub fn project(self, project: &Project) -> Self {
        project.groups.iter().cloned().fold(self, Self::group)
    }

    /// Adds an action that is a quick function. See [`ActionResult`] for what it may return.
    pub fn action<Arguments: 'static, H>(self, name: &str, handler: H) -> Self
    where
        H: Handler<Arguments, Output: ActionResult + Send + 'static>,
    {
        self.add_action(OneAction::new(name, handler, std::future::ready))
    }

    /// Adds an action that takes time. Only the intention that called it waits.
    pub fn async_action<Arguments: 'static, H>(self, name: &str, handler: H) -> Self
    where
        H: Handler<Arguments, Output: Future<Output: ActionResult> + Send + 'static>,
    {
        self.add_action(OneAction::new(name, handler, std::convert::identity))
    }

    fn add_action(mut self, action: impl Environment) -> Self {
        self.environments.push(Box::new(|_| Ok(Arc::new(action))));
        self
    }

    /// Declares that the action of this name is done at most once for each
    /// [`ActionId`](crate::ActionId). While it is in doubt, it is sent again under the same id.
    pub fn idempotent(mut self, name: &str) -> Self {
        self.action_kinds.insert(name.to_owned(), ActionKind::Idempotent);
        self
    }

    /// Declares that the action of this name changes nothing, so that it is never in doubt.
    pub fn read_only(mut self, name: &str) -> Self {
        self.action_kinds.insert(name.to_owned(), ActionKind::ReadOnly);
        self
    }

    /// Gives all agents the percept `name(Value)`, read at the start and then once each period.
    pub fn sensor<T: Into<Term>>(
        self,
        name: &str,
        period: Duration,
        mut read: impl FnMut() -> T + Send + 'static,
    ) -> Self {
        let name = Symbol::new(name);
        self.on_start(move |world| {
            let everyone = world.clone();
            let mut supervisor = Supervisor::new(world, "sensor", name.as_str());
            let mut sense = move || {
                let Ok(value) = supervisor.run(&mut (), |()| read().into()) else { return };
                let percept = Term::structure(name.clone(), [value]);
                // An agent that is gone or swamped misses a reading, and gets the next.
                everyone.agents().iter().for_each(|agent| drop(agent.perceive([percept.clone()])));
            };
            sense();
            world.spawn(async move {
                loop {
                    tokio::time::sleep(period).await;
                    sense();
                }
            });
        })
    }

    /// Adds an environment. `make` runs on the runtime's thread, where it may start actix actors,
    /// after the agents have addresses and before any of them runs.
    pub fn environment<E: Environment>(
        mut self,
        make: impl FnOnce(World) -> Result<E, Error> + Send + 'static,
    ) -> Self {
        self.sources += 1;
        let source = self.sources;
        let make = move |world| Ok(Arc::new(make(World { source, ..world })?) as _);
        self.environments.push(Box::new(make));
        self
    }

    /// Sets how agents choose among the options of `learn` plans.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.learning.policy = policy;
        self
    }

    /// Sets the policy, and its parameters too.
    pub fn learning(mut self, settings: Settings) -> Self {
        self.learning = settings;
        self
    }

    /// Seeds all random streams. Time and threads stay real, so runs may still differ.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Makes the run repeatable: this seed, one thread, and virtual time that skips all waiting.
    pub fn repeatable(self, seed: u64) -> Self {
        Self { repeatable: true, ..self.seed(seed) }
    }

    /// Starts the clock so much later, as after an earlier run.
    pub(crate) fn after(self, elapsed: Duration) -> Self {
        Self { elapsed, ..self }
    }

    /// Sets the most threads that agents may use. The default is one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Sets how long an action may take before it is in doubt. The default is 30 seconds.
    pub fn action_deadline(mut self, deadline: Duration) -> Self {
        self.action_deadline = deadline;
        self
    }

    /// Keeps metrics in this registry.
    pub fn metrics(self, registry: &prometheus::Registry) -> Self {
        Self { registry: Some(registry.clone()), ..self }
    }

    /// Keeps beliefs, learning and posted goals in a store, and starts from what it holds.
    pub fn store(self, store: Store) -> Self {
        Self { store: Some(store), ..self }
    }

    /// Sends what agents `.print` to this function, with the agent's name, and not to stdout.
    pub fn on_print(mut self, printer: impl Fn(&str, &str) + Send + Sync + 'static) -> Self {
        self.telemetry.printer = Box::new(printer);
        self
    }

    /// Has this function told whenever a goal goes on to another option.
    pub(crate) fn on_retry(
        mut self,
        observer: impl Fn(&str, crate::agent::Ticket) + Send + Sync + 'static,
    ) -> Self {
        self.telemetry.on_retry = Some(Box::new(observer));
        self
    }

    /// Has a function called on the runtime's thread, after the environments start and before any agent.
    pub(crate) fn on_start(mut self, task: impl FnOnce(&World) + Send + 'static) -> Self {
        self.tasks.push(Box::new(task));
        self
    }

    /// Makes its agents a part of a cluster's.
    pub(crate) fn remote(self, remote: Arc<dyn Remote>) -> Self {
        Self { remote: Some(remote), ..self }
    }

    /// Starts the agents, on threads of their own.
    pub fn start(self) -> Result<Runtime, Error> {
        let (started, populated) = mpsc::channel();
        let (alive, released) = oneshot::channel::<()>();
        let run = move || {
            let mut timers = tokio::runtime::Builder::new_current_thread();
            let runtime = match timers.enable_all().start_paused(self.repeatable).build() {
                Ok(runtime) => runtime,
                Err(error) => return drop(started.send(Err(Error::Start(error.to_string())))),
            };
            let actors = actix::System::with_tokio_rt(|| runtime);
            actors.block_on(async {
                let _ = started.send(self.populate());
                // After a stop the actors stay, so that what agents believe and have learnt can be read.
                let _ = released.await;
                actix::System::current().stop();
            });
            let _ = actors.run();
        };
        let thread = std::thread::Builder::new()
            .name("conatus".into())
            .spawn(run)
            .map_err(|error| Error::Start(error.to_string()))?;
        let mut runtime =
            populated.recv().map_err(|_| Error::Start("an environment panicked".into()))??;
        runtime.thread = Some((alive, thread));
        Ok(runtime)
    }

    fn populate(self) -> Result<Runtime, Error> {
        let metrics = self.registry.map(Metrics::new).transpose()?;
        let observer = Metrics::observe_store(metrics.as_ref().filter(|_| self.store.is_some()))?;
        let writer = self.store.map(|store| Writer::start(store, self.repeatable, observer));
        let storage = Storage {
            writer: writer.transpose().map_err(|it| Error::Start(it.to_string()))?.map(Arc::new),
            journals: JournalBudget::one_of(self.remote.as_ref().map_or(1, |it| it.shards())),
            unsaved_states: Default::default(),
        };
        let refusals = metrics.as_ref().map(|metrics| metrics.inbox_refusals.clone());
        let telemetry = Arc::new(Telemetry { metrics, ..self.telemetry });
        let clock = Clock::start(self.repeatable, self.elapsed);
        let run = stable_hash(&format!("{} {:?}", self.seed, clock.now()));
        let (kinds, deadline) = (self.action_kinds, self.action_deadline);
        let system = Arc::new(System {
            executor: Executor::new(
                clock,
                if self.repeatable { 1 } else { self.threads },
                self.seed,
            ),
            directory: Directory::new(self.remote, refusals),
            environments: Environments::new(kinds, deadline, run, telemetry.clone()),
            learning: self.learning,
            learners: Default::default(),
            population: Default::default(),
            telemetry,
            storage,
        });
        let world = World { system: system.clone(), source: 0, scope: None };
        // On an error or a panic, this gives the store up again.
        let runtime = Runtime { world: world.clone(), thread: None };
        let groups = self.groups.into_iter().map(|group| system.add_group(group));
        let groups = groups.collect::<Result<Vec<_>, _>>()?;
        let environments = self.environments.into_iter().map(|make| make(world.clone()));
        system.environments.set(environments.collect::<Result<_, _>>()?);
        self.tasks.into_iter().for_each(|task| task(&world));
        groups.into_iter().flatten().for_each(|agent| agent.start());
        system.executor.threads.watch_first();
        Ok(runtime)
    }
}

/// Running agents. It derefs to their [`World`], and dropping it saves and ends them.
pub struct Runtime {
    world: World,
    /// Its first thread, which ends when the sender is dropped.
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Runtime {
    /// A runtime with no agents yet.
    pub fn builder() -> Builder {
        let printer = Box::new(|agent: &str, text: &str| {
            drop(writeln!(std::io::stdout(), "[{agent}] {text}"))
        });
        let events = Default::default();
        Builder {
            seed: rand::rngs::SysRng.try_next_u64().unwrap_or_default(),
            learning: Settings::default(),
            action_deadline: ACTION_DEADLINE,
            action_kinds: BTreeMap::new(),
            telemetry: Telemetry { metrics: None, events, printer, on_retry: None },
            remote: None,
            repeatable: false,
            elapsed: Duration::ZERO,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            registry: None,
            store: None,
            groups: Vec::new(),
            environments: Vec::new(),
            sources: 0,
            tasks: Vec::new(),
        }
    }

    /// Blocks until `.stopMAS`, or until nothing more can happen, and gives the exit status.
    pub fn wait(&self) -> i32 {
        futures_executor::block_on(self.idle());
        self.world.system.executor.exit_status()
    }

    /// Ends it with no last save, as a crash would.
    pub(crate) fn crash(mut self) {
        self.end();
    }

    fn end(&mut self) {
        self.world.system.shut_down();
        if let Some((alive, thread)) = self.thread.take() {
            drop(alive);
            let _ = thread.join();
        }
    }
}

impl std::ops::Deref for Runtime {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if self.thread.is_some() && self.world.system.storage.writer.is_some() {
            let (world, (done, saved)) = (self.world.clone(), mpsc::channel());
            self.stop();
            self.spawn(async move { drop(done.send(world.flush().await)) });
            match saved.recv_timeout(LAST_SAVE_DEADLINE) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::warn!("the last changes were not saved: {error}"),
                Err(_) => tracing::warn!("the last changes were not saved in time"),
            }
        }
        self.end();
    }
}

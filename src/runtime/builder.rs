//! Setting a runtime up, starting it and ending it.

use std::io::Write;
use std::marker::PhantomData;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use rand::TryRng;
use tokio::sync::oneshot;

use super::actions::OneAction;
use super::arbiters::Arbiters;
use super::clock::Clock;
use super::metrics::Metrics;
use super::system::{Options, System};
use super::{ActionResult, Environment, Error, Group, Handler, Supervisor, World};
use crate::agent::{ActionKind, Program};
use crate::learning::{Policy, Settings};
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
    pub(super) options: Options,
    repeatable: bool,
    elapsed: Duration,
    threads: usize,
    registry: Option<prometheus::Registry>,
    store: Option<Store>,
    groups: Vec<Group>,
    environments: Vec<MakeEnvironment>,
    pub(super) tasks: Vec<Task>,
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

    /// Adds an action that is a quick function. See [`ActionResult`] for what it may return.
    pub fn action<Arguments: 'static, H>(self, name: &str, handler: H) -> Self
    where
        H: Handler<Arguments, Output: ActionResult + Send + 'static>,
    {
        let action = OneAction {
            name: name.to_owned(),
            handler,
            start: std::future::ready,
            arguments: PhantomData,
        };
        self.environment(|_| Ok(action))
    }

    /// Adds an action that takes time. Only the intention that called it waits.
    pub fn async_action<Arguments: 'static, H>(self, name: &str, handler: H) -> Self
    where
        H: Handler<Arguments, Output: Future<Output: ActionResult> + Send + 'static>,
    {
        let action = OneAction {
            name: name.to_owned(),
            handler,
            start: std::convert::identity,
            arguments: PhantomData,
        };
        self.environment(|_| Ok(action))
    }

    /// Declares that the action of this name is done at most once for each
    /// [`ActionId`](super::ActionId). While it is in doubt, it is sent again under the same id.
    pub fn idempotent(mut self, name: &str) -> Self {
        self.options.action_kinds.insert(name.to_owned(), ActionKind::Idempotent);
        self
    }

    /// Declares that the action of this name changes nothing, so that it is never in doubt.
    pub fn read_only(mut self, name: &str) -> Self {
        self.options.action_kinds.insert(name.to_owned(), ActionKind::ReadOnly);
        self
    }

    /// Gives all agents the percept `name(Value)`, read at the start and then once each period.
    pub fn sensor<T: Into<Term>>(
        mut self,
        name: &str,
        period: Duration,
        mut read: impl FnMut() -> T + Send + 'static,
    ) -> Self {
        let name = Symbol::new(name);
        self.tasks.push(Box::new(move |world| {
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
        }));
        self
    }

    /// Adds an environment. `make` runs on the runtime's thread, where it may start actix actors,
    /// after the agents have addresses and before any of them runs.
    pub fn environment<E: Environment>(
        mut self,
        make: impl FnOnce(World) -> Result<E, Error> + Send + 'static,
    ) -> Self {
        self.environments.push(Box::new(|world| Ok(Arc::new(make(world)?))));
        self
    }

    /// Sets how agents choose among the options of `learn` plans.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.options.learning.policy = policy;
        self
    }

    /// Sets the policy, and its parameters too.
    pub fn learning(mut self, settings: Settings) -> Self {
        self.options.learning = settings;
        self
    }

    /// Seeds all random streams. Time and threads stay real, so runs may still differ.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Makes the run repeatable: this seed, one thread, and virtual time that skips all waiting.
    pub fn repeatable(self, seed: u64) -> Self {
        Self { repeatable: true, ..self.seed(seed) }
    }

    /// Starts the clock so much later, as after an earlier run.
    #[cfg(feature = "cli")]
    pub(crate) fn after(self, elapsed: Duration) -> Self {
        Self { elapsed, ..self }
    }

    /// Sets the most threads that agents may use. The default is one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Sets how long an action may take before it is in doubt. The default is 30 seconds.
    pub fn action_deadline(mut self, deadline: Duration) -> Self {
        self.options.action_deadline = deadline;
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
        self.options.printer = Box::new(printer);
        self
    }

    /// Has this function told whenever a goal goes on to another option.
    #[cfg(feature = "cli")]
    pub(crate) fn on_retry(
        mut self,
        observer: impl Fn(&str, crate::agent::Ticket) + Send + Sync + 'static,
    ) -> Self {
        self.options.on_retry = Some(Box::new(observer));
        self
    }

    /// Starts the agents, on threads of their own.
    pub fn start(self) -> Result<Runtime, Error> {
        let (started, populated) = mpsc::channel();
        let (alive, released) = oneshot::channel::<()>();
        let home = move || {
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
            .spawn(home)
            .map_err(|error| Error::Start(error.to_string()))?;
        let mut runtime =
            populated.recv().map_err(|_| Error::Start("an environment panicked".into()))??;
        runtime.home = Some((alive, thread));
        Ok(runtime)
    }

    fn populate(self) -> Result<Runtime, Error> {
        let metrics = self.registry.map(Metrics::new).transpose()?;
        let arbiters = Arbiters::new(if self.repeatable { 1 } else { self.threads });
        let observer = Metrics::observe_store(metrics.as_ref().filter(|_| self.store.is_some()))?;
        let store = self.store.map(|store| Writer::start(store, self.repeatable, observer));
        let store = store.transpose().map_err(|error| Error::Start(error.to_string()))?;
        let clock = Clock::start(self.repeatable).ahead(self.elapsed);
        let world = World { system: System::new(self.options, clock, arbiters, metrics, store) };
        // On an error or a panic, this gives the store up again.
        let runtime = Runtime { world: world.clone(), home: None };
        let groups: Vec<_> = self
            .groups
            .into_iter()
            .map(|group| world.system.enrol(group))
            .collect::<Result<_, _>>()?;
        let environments = self
            .environments
            .into_iter()
            .map(|make| make(world.clone()))
            .collect::<Result<_, _>>()?;
        world.system.set_environments(environments);
        self.tasks.into_iter().for_each(|task| task(&world));
        groups.into_iter().flatten().for_each(|resident| resident.start());
        if !self.repeatable {
            world.system.arbiters.watch_home();
        }
        Ok(runtime)
    }
}

/// Running agents. It derefs to their [`World`], and dropping it saves and ends them.
pub struct Runtime {
    world: World,
    home: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Runtime {
    /// A runtime with no agents yet.
    pub fn builder() -> Builder {
        let printer = Box::new(|agent: &str, text: &str| {
            drop(writeln!(std::io::stdout(), "[{agent}] {text}"))
        });
        let seed = rand::rngs::SysRng.try_next_u64().unwrap_or_default();
        let options = Options {
            seed,
            learning: Settings::default(),
            action_deadline: ACTION_DEADLINE,
            action_kinds: Default::default(),
            on_retry: None,
            printer,
            remote: None,
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Builder {
            options,
            repeatable: false,
            elapsed: Duration::ZERO,
            threads,
            registry: None,
            store: None,
            groups: Vec::new(),
            environments: Vec::new(),
            tasks: Vec::new(),
        }
    }

    /// Blocks until `.stopMAS`, or until nothing more can happen, and gives the exit status.
    pub fn wait(&self) -> i32 {
        futures_executor::block_on(self.idle());
        self.world.system.status.borrow().unwrap_or_default()
    }

    /// Ends it with no last save, as a crash would.
    #[cfg(feature = "cli")]
    pub(crate) fn abandon(mut self) {
        self.end();
    }

    fn end(&mut self) {
        self.world.system.dissolve();
        if let Some((alive, thread)) = self.home.take() {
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
        if self.home.is_some() && self.world.system.store.is_some() {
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

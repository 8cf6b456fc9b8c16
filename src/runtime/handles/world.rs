//! The running system as a whole, as an environment or an embedding program reaches it.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use prometheus::Registry;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::AgentHandle;
use crate::runtime::Error;
use crate::runtime::agent::{Storage, System};
use crate::runtime::messages::Inbox;
use crate::runtime::telemetry::Events;
use crate::term::Symbol;

/// A running system of agents, as an environment or an embedding program sees it.
///
/// Each environment gets one of its own. The percepts that it sends replace only its own. If a
/// deployment gives it only some of the agents, it reaches no others.
#[derive(Clone)]
pub struct World {
    pub(super) system: Arc<System>,
    /// The number of the environment that it was given to, or 0.
    pub(super) source: usize,
    /// Set for a world that a deployment names.
    pub(super) scope: Option<Arc<Scope>>,
}

pub(super) struct Scope {
    name: String,
    registry: Option<Registry>,
    /// The agents that it serves, if not all.
    agents: Option<Arc<HashSet<String>>>,
}

impl World {
    /// The same, with seeds, saved states and metrics that are kept apart under this name.
    pub(crate) fn named(
        self,
        name: &str,
        agents: Option<Arc<HashSet<String>>>,
    ) -> Result<Self, Error> {
        let metrics = self.system.telemetry.metrics.as_ref();
        let registry = metrics.map(|it| it.worlds.open("world", name)).transpose()?;
        Ok(Self { scope: Some(Arc::new(Scope { name: name.into(), registry, agents })), ..self })
    }

    /// The name that a deployment has given this world under `[worlds]`.
    pub fn name(&self) -> Option<&str> {
        self.scope.as_ref().map(|scope| scope.name.as_str())
    }

    fn serves(&self, agent: &str) -> bool {
        let served = self.scope.as_ref().and_then(|scope| scope.agents.as_ref());
        served.is_none_or(|agents| agents.contains(agent))
    }

    fn scoped(&self, name: &str) -> String {
        self.scope.as_ref().map_or_else(|| name.into(), |scope| format!("{}/{name}", scope.name))
    }

    pub(super) fn inbox(&self, name: &str) -> Result<Arc<Inbox>, Error> {
        let inbox = self.system.directory.get(&Symbol::new(name));
        inbox.filter(|_| self.serves(name)).ok_or_else(|| Error::NoSuchAgent(name.into()))
    }

    fn handle(&self, name: Symbol) -> AgentHandle {
        AgentHandle { system: self.system.clone(), name, source: self.source }
    }

    /// The agent of this name.
    pub fn agent(&self, name: &str) -> Result<AgentHandle, Error> {
        Ok(self.handle(self.inbox(name)?.name.clone()))
    }

    /// All agents, in the order of their creation.
    pub fn agents(&self) -> Vec<AgentHandle> {
        let names = self.system.directory.names().into_iter();
        names.filter(|name| self.serves(name.as_str())).map(|name| self.handle(name)).collect()
    }

    /// A seed for the random stream of this name. It follows from the runtime's seed.
    pub fn seed(&self, stream: &str) -> u64 {
        self.system.executor.seed_for(&format!("world {}", self.scoped(stream)))
    }

    /// The state that an environment saved under this name before the restart, if there is any.
    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let Some(writer) = &self.system.storage.writer else { return Ok(None) };
        Ok(writer.store().world(&self.scoped(name))?)
    }

    /// Has an environment's state stored within a second. It is cheap to call at each change: only
    /// the latest state is written, and with no store `state` is not even called.
    ///
    /// The encoding is postcard's, which holds no field names: give a changed type a new name.
    pub fn save<T: Serialize + Send + Sync + 'static>(
        &self,
        name: &str,
        state: impl FnOnce() -> T,
    ) {
        if self.system.storage.writer.is_none() {
            return;
        }
        let (state, name) = (state(), self.scoped(name));
        let mut unsaved = self.system.storage.unsaved_states.lock();
        if unsaved.is_empty() {
            let system = self.system.clone();
            self.system.executor.threads.run(0, || {
                actix::spawn(
                    tokio::time::sleep(Storage::SAVE_DELAY)
                        .map(move |()| system.storage.write_states()),
                );
            });
        }
        unsaved.insert(name.clone(), Box::new(move |batch| batch.world(&name, &state)));
    }

    /// Tells people, and no agent, that the world has changed. A service marks it on its page.
    pub fn announce(&self, change: &str) {
        let scoped = self.scope.as_ref().map(|scope| format!("{}: {change}", scope.name));
        self.events().announce(self.now(), scoped.as_deref().unwrap_or(change));
    }

    pub(crate) fn events(&self) -> &Events {
        &self.system.telemetry.events
    }

    /// The time since the Unix epoch. Virtual time can be read only on the runtime's own thread.
    pub fn now(&self) -> Duration {
        self.system.executor.clock.now()
    }

    /// Where an environment registers metrics of its own, if the runtime keeps any.
    pub fn registry(&self) -> Option<&Registry> {
        let own = self.scope.as_ref().and_then(|scope| scope.registry.as_ref());
        own.or(self.system.telemetry.metrics.as_ref().map(|metrics| &metrics.registry))
    }

    /// Runs a task on the runtime's own thread, and so in its time. Until it ends, the runtime is not idle.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let system = self.system.clone();
        system.executor.activity.begin();
        self.system.executor.threads.run(0, || {
            actix::spawn(async move {
                if let Err(panic) = AssertUnwindSafe(task).catch_unwind().await {
                    system.telemetry.report_panic("task", "world", &*panic);
                }
                system.executor.activity.end();
            });
        });
    }

    /// Stops all agents, as `.stopMAS` does.
    pub fn stop(&self) {
        self.system.executor.stop(0);
    }

    /// Whether the agents have been stopped.
    pub fn is_stopped(&self) -> bool {
        self.system.executor.is_stopping()
    }

    /// Waits until the runtime is stopped, and gives the status that `.stopMAS` named.
    pub async fn stopped(&self) -> i32 {
        self.system.executor.stopped().await
    }

    /// Waits until nothing more can happen without input from outside, or the runtime is stopped.
    pub async fn idle(&self) {
        tokio::select! {
            () = self.system.executor.activity.quiet() => {}
            _ = self.stopped() => {}
        }
    }
}

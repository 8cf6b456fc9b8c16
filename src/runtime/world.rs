//! The running system as a whole, as an environment or an embedding program reaches it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::system::System;
use super::{AgentHandle, Error};
use crate::term::Symbol;

/// A running system of agents, as an environment or an embedding program sees it.
#[derive(Clone)]
pub struct World {
    pub(super) system: Arc<System>,
}

impl World {
    /// The agent of this name.
    pub fn agent(&self, name: &str) -> Result<AgentHandle, Error> {
        let name = self
            .system
            .directory
            .get(&Symbol::new(name))
            .ok_or_else(|| Error::NoSuchAgent(name.into()))?
            .name
            .clone();
        Ok(AgentHandle { system: self.system.clone(), name })
    }

    /// All agents, in the order of their creation.
    pub fn agents(&self) -> Vec<AgentHandle> {
        self.system
            .names()
            .into_iter()
            .map(|name| AgentHandle { system: self.system.clone(), name })
            .collect()
    }

    /// A seed for the random stream of this name. It follows from the runtime's seed.
    pub fn seed(&self, stream: &str) -> u64 {
        self.system.seed_for(&format!("world {stream}"))
    }

    /// The time since the Unix epoch. Virtual time can be read only on the runtime's own thread.
    pub fn now(&self) -> Duration {
        self.system.clock.now()
    }

    /// Where an environment registers metrics of its own, if the runtime keeps any.
    pub fn registry(&self) -> Option<&prometheus::Registry> {
        self.system.metrics.as_ref().map(|metrics| &metrics.registry)
    }

    /// Runs a task on the runtime's own thread, and so in its time. Until it ends, the runtime is not idle.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let system = self.system.clone();
        system.activity.begin();
        self.system.arbiters.run(0, || {
            actix::spawn(async move {
                if let Err(panic) = AssertUnwindSafe(task).catch_unwind().await {
                    system.note_panic("task", "world", &panic);
                }
                system.activity.end();
            });
        });
    }

    /// Stops all agents, as `.stopMAS` does.
    pub fn stop(&self) {
        self.system.stop(0);
    }

    /// Whether the agents have been stopped.
    pub fn is_stopped(&self) -> bool {
        self.system.is_stopping()
    }

    /// Waits until the runtime is stopped, and gives the status that `.stopMAS` named.
    pub async fn stopped(&self) -> i32 {
        self.system.stopped().await
    }

    /// Waits until nothing more can happen without input from outside, or the runtime is stopped.
    pub async fn idle(&self) {
        tokio::select! {
            () = self.system.activity.quiet() => {}
            _ = self.stopped() => {}
        }
    }
}

//! What is done to a running system as a whole: saving, draining, reloading and checking it.

use std::time::Duration;

use tokio::sync::oneshot;

use super::{AgentHandle, World};
use crate::agent::Program;
use crate::runtime::Error;
use crate::runtime::messages::{AfterDrain, Command};
use crate::store::StoreError;

/// How a runtime is doing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Health {
    /// For how long one of its threads has been blocked, if that is two seconds or more.
    pub blocked_for: Option<Duration>,
    /// Why the store takes no writes, if it does not.
    pub store_fault: Option<StoreError>,
    /// Whether it is draining or has stopped.
    pub stopping: bool,
}

impl World {
    pub(super) async fn command_all(&self, command: Command) {
        self.system.directory.command(&self.system.directory.names(), command).await;
    }

    /// Waits until all beliefs, learning and saved states are durable as they are now.
    pub async fn flush(&self) -> Result<(), Error> {
        let system = &self.system;
        if system.storage.writer.is_some() {
            self.command_all(Command::Save).await;
            system.storage.write_states();
            system.learners.save(&system.learners.names()).await;
        }
        system.storage.durable().await
    }

    /// Refuses requests from now on, stops, and saves. Posted goals, and the plans that posted
    /// beliefs triggered, have until the deadline to end.
    pub async fn drain(&self, deadline: Duration) -> Result<(), Error> {
        self.system.executor.begin_drain();
        // An agent with no posted goal of its own may still be working for one that has.
        self.finish_goals(deadline).await;
        self.command_all(Command::Interrupt).await;
        self.stop();
        // Goals that had not begun are let go now, with or without a store.
        self.command_all(Command::Save).await;
        self.flush().await
    }

    /// Has a group, or a lone agent, run another program, as if it had been restarted with it.
    ///
    /// Beliefs and percepts stay, and so does what unchanged plans have learnt. Posted goals that
    /// are running have until the deadline to end, and are then [`Error::Interrupted`]; new ones
    /// wait for the new program. All other intentions are dropped, and the initial goals start.
    pub async fn reload(
        &self,
        group: &str,
        program: &Program,
        deadline: Duration,
    ) -> Result<(), Error> {
        let reloaded = self.system.population.reload(group, program);
        let (names, kind) = reloaded.ok_or_else(|| Error::NoSuchAgent(group.to_owned()))?;
        let reload = Command::Drain(deadline, AfterDrain::Reload(kind));
        self.system.directory.command(&names, reload).await;
        Ok(())
    }

    /// Starts an agent of one of the runtime's groups that is not running, from its stored state.
    pub fn load_agent(&self, name: &str) -> Result<AgentHandle, Error> {
        self.system.admit_write()?;
        let state = self.system.add_member(name)?;
        self.system.executor.threads.run(0, || state.start());
        self.agent(name)
    }

    /// Gives an agent's posted goals until the deadline to end, saves it, and lets it go.
    pub async fn unload_agent(&self, name: &str, deadline: Duration) -> Result<(), Error> {
        let (system, inbox) = (self.system.clone(), self.inbox(name)?);
        let (done, unloaded) = oneshot::channel();
        // In a task, so that it is finished even if the caller stops waiting.
        self.spawn(async move {
            let names = std::slice::from_ref(&inbox.name);
            system.directory.command(names, Command::Drain(deadline, AfterDrain::Unload)).await;
            system.learners.save(names).await;
            let durable = system.storage.durable().await;
            system.learners.remove(&inbox.name);
            system.directory.unregister(&inbox);
            drop(done.send(durable));
        });
        unloaded.await.map_err(|_| Error::Stopped)?
    }

    /// How it is doing. This waits for no agent, so it answers even when all of them are blocked.
    pub fn health(&self) -> Health {
        Health {
            blocked_for: self.system.executor.threads.blocked_for(),
            store_fault: self.system.storage.writer.as_ref().and_then(|store| store.check().err()),
            stopping: self.system.executor.admit().is_err(),
        }
    }
}

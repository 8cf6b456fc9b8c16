//! What is done to a running system as a whole: saving, draining, reloading and checking it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};

use super::agent_actor::Resident;
use super::keeper::SAVE_DELAY;
use super::learner_actor::Visit;
use super::system::{Kind, System};
use super::{AgentHandle, Error, World};
use crate::agent::Program;
use crate::store::{Batch, StoreError};
use crate::term::Symbol;

/// Adds a state that an environment saved to a batch.
pub(super) type Unsaved = Box<dyn FnOnce(&mut Batch) -> Result<(), StoreError> + Send + Sync>;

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

/// Hands out a token for each job, and waits until all of them have been dropped.
async fn all_done(start: impl FnOnce(&mpsc::Sender<()>)) {
    let (token, mut tokens) = mpsc::channel(1);
    start(&token);
    drop(token);
    tokens.recv().await;
}

impl System {
    fn save_worlds(&self) {
        let mut batch = Batch::default();
        let mut unsaved = self.unsaved.lock();
        for error in
            std::mem::take(&mut *unsaved).into_values().filter_map(|add| add(&mut batch).err())
        {
            tracing::error!("{error}");
        }
        self.store.iter().for_each(|store| store.write(std::mem::take(&mut batch), drop));
    }

    async fn save_learners(&self, names: Vec<Symbol>) {
        let save = |token: &mpsc::Sender<()>| {
            for address in names.iter().filter_map(|name| self.learners.get(name)) {
                let token = token.clone();
                address.do_send(Visit::new(move |learner, _| {
                    learner.save();
                    drop(token);
                }));
            }
        };
        all_done(save).await;
    }

    /// Waits until all that has been written so far is durable.
    pub async fn durable(&self) -> Result<(), Error> {
        let Some(store) = &self.store else { return Ok(()) };
        let (done, written) = oneshot::channel();
        store.write(Batch::default(), |result| drop(done.send(result)));
        Ok(written.await.map_err(|_| Error::Stopped)??)
    }

    /// Runs an errand at each of these agents: with `patience`, once its posted goals have ended.
    pub(super) async fn at_each(
        &self,
        names: &[Symbol],
        patience: Option<Duration>,
        errand: impl FnOnce(&mut Resident) + Clone + Send + 'static,
    ) {
        let send = |token: &mpsc::Sender<()>| {
            for mailbox in names.iter().filter_map(|name| self.directory.get(name)) {
                let (errand, token) = (errand.clone(), token.clone());
                let errand = move |resident: &mut Resident| {
                    errand(resident);
                    drop(token);
                };
                mailbox.visit(move |resident| match patience {
                    Some(patience) => resident.settle(patience, Box::new(errand)),
                    None => errand(resident),
                });
            }
        };
        all_done(send).await;
    }
}

impl World {
    /// The state that an environment saved under this name before the restart, if there is any.
    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        Ok(self.system.store.as_ref().map_or(Ok(None), |writer| writer.store().world(name))?)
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
        if self.system.store.is_none() {
            return;
        }
        let (state, own_name) = (state(), name.to_owned());
        let mut unsaved = self.system.unsaved.lock();
        if unsaved.is_empty() {
            let system = self.system.clone();
            self.system.arbiters.run(0, || {
                actix::spawn(tokio::time::sleep(SAVE_DELAY).map(move |()| system.save_worlds()));
            });
        }
        unsaved.insert(name.to_owned(), Box::new(move |batch| batch.world(&own_name, &state)));
    }

    /// Waits until all beliefs, learning and saved states are durable as they are now.
    pub async fn flush(&self) -> Result<(), Error> {
        let system = &self.system;
        if system.store.is_some() {
            system.at_each(&system.names(), None, Resident::save).await;
            system.save_worlds();
            let mut learners: Vec<_> = system.learners.iter().map(|it| it.key().clone()).collect();
            // The map's own order would differ between two runs with one seed.
            learners.sort_unstable_by(|one, other| one.as_str().cmp(other.as_str()));
            system.save_learners(learners).await;
        }
        system.durable().await
    }

    /// Refuses requests from now on, stops, and saves. Posted goals, and the plans that posted
    /// beliefs triggered, have until the deadline to end.
    pub async fn drain(&self, deadline: Duration) -> Result<(), Error> {
        self.system.draining.store(true, Relaxed);
        let names = self.system.names();
        // An agent with no posted goal of its own may still be working for one that has.
        self.system.at_each(&names, Some(deadline), |_| {}).await;
        self.system.at_each(&names, None, Resident::interrupt).await;
        self.stop();
        // Goals that had not begun are let go in an agent's next slice.
        self.system.at_each(&names, None, |_| {}).await;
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
        let (names, kind) = {
            let roster = self.system.rosters.get_mut(group);
            let mut roster = roster.ok_or_else(|| Error::NoSuchAgent(group.to_owned()))?;
            roster.group.program = program.clone();
            roster.kind = Arc::new(Kind::of(&roster.group, true));
            (roster.group.names(), roster.kind.clone())
        };
        self.system.population.forget_programs();
        let swap = move |resident: &mut Resident| {
            resident.interrupt();
            resident.succeed(kind);
        };
        self.system.at_each(&names, Some(deadline), swap).await;
        Ok(())
    }

    /// Starts an agent of one of the runtime's groups that is not running, from its stored state.
    pub fn load_agent(&self, name: &str) -> Result<AgentHandle, Error> {
        self.system.admit_write()?;
        let resident = self.system.revive(name)?;
        self.system.arbiters.run(0, || resident.start());
        self.agent(name)
    }

    /// Gives an agent's posted goals until the deadline to end, saves it, and lets it go.
    pub async fn unload_agent(&self, name: &str, deadline: Duration) -> Result<(), Error> {
        let (system, names) = (self.system.clone(), [Symbol::new(self.agent(name)?.name())]);
        let (done, unloaded) = oneshot::channel();
        // In a task, so that it is finished even if the caller stops waiting.
        self.spawn(async move {
            let leave = |resident: &mut Resident| {
                resident.interrupt();
                resident.save();
                resident.killed = true;
            };
            system.at_each(&names, Some(deadline), leave).await;
            system.save_learners(names.to_vec()).await;
            let durable = system.durable().await;
            system.learners.remove(&names[0]);
            system.directory.remove(&names[0]);
            system.forget_roll_call();
            drop(done.send(durable));
        });
        unloaded.await.map_err(|_| Error::Stopped)?
    }

    /// How it is doing. This waits for no agent, so it answers even when all of them are blocked.
    pub fn health(&self) -> Health {
        Health {
            blocked_for: self.system.arbiters.blocked_for(),
            store_fault: self.system.store.as_ref().and_then(|store| store.check().err()),
            stopping: self.system.admit().is_err(),
        }
    }
}

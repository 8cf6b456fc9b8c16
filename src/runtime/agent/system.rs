//! The parts of a runtime, which all its agents share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::journal::JournalBudget;
use super::population::Population;
use crate::learning::Settings;
use crate::runtime::Error;
use crate::runtime::environments::Environments;
use crate::runtime::executor::Executor;
use crate::runtime::learner::Learners;
use crate::runtime::messages::Directory;
use crate::runtime::telemetry::Telemetry;
use crate::store::{Batch, StoreError, Writer};

pub struct System {
    pub executor: Executor,
    pub telemetry: Arc<Telemetry>,
    pub directory: Directory,
    pub environments: Environments,
    pub learning: Settings,
    pub learners: Learners,
    pub population: Population,
    pub storage: Storage,
}

impl System {
    /// Whether requests that must be durable are being taken.
    pub fn admit_write(&self) -> Result<(), Error> {
        self.executor.admit()?;
        Ok(self.storage.writer.as_deref().map_or(Ok(()), Writer::check)?)
    }

    /// Stops, and breaks the cycles of references that would keep it in memory.
    pub fn shut_down(&self) {
        self.executor.stop(0);
        self.environments.set(Vec::new());
        self.learners.clear();
        self.storage.writer.iter().for_each(|writer| writer.close());
    }
}

/// Adds the state of an environment to a batch.
type UnsavedState = Box<dyn FnOnce(&mut Batch) -> Result<(), StoreError> + Send + Sync>;

pub struct Storage {
    pub writer: Option<Arc<Writer>>,
    pub journals: Arc<JournalBudget>,
    /// The states that environments have saved since they were last written, by name.
    pub unsaved_states: Mutex<BTreeMap<String, UnsavedState>>,
}

impl Storage {
    /// How long changes that no one waits for are gathered. It leaves most of a second for the disk.
    pub const SAVE_DELAY: Duration = Duration::from_millis(250);

    pub fn write_states(&self) {
        let (mut batch, mut unsaved) = (Batch::default(), self.unsaved_states.lock());
        for add in std::mem::take(&mut *unsaved).into_values() {
            add(&mut batch).unwrap_or_else(|error| tracing::error!("{error}"));
        }
        if let Some(writer) = &self.writer {
            writer.write(batch, drop);
        }
    }

    /// Waits until all that has been written so far is durable.
    pub async fn durable(&self) -> Result<(), Error> {
        let Some(writer) = &self.writer else { return Ok(()) };
        let (done, written) = oneshot::channel();
        writer.write(Batch::default(), |result| drop(done.send(result)));
        Ok(written.await.map_err(|_| Error::Stopped)??)
    }
}

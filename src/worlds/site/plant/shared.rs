//! A simulated plant's modules as separate devices, so that each can have its own owner.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::Plant;
use crate::worlds::site::{Command, Device, DeviceError, Reading};

/// A handle on a plant. Modules share wiring, so they share one state.
#[derive(Clone, Debug)]
pub struct SharedPlant(Arc<Mutex<Plant>>);

/// One position in a [`SharedPlant`].
#[derive(Clone, Debug)]
pub struct SimulatedModule {
    plant: SharedPlant,
    slot: usize,
    writes: u64,
}

impl SharedPlant {
    pub fn new(plant: Plant) -> Self {
        Self(Arc::new(Mutex::new(plant)))
    }

    /// The plant, to advance, inspect or store.
    pub fn lock(&self) -> MutexGuard<'_, Plant> {
        self.0.lock()
    }

    /// A device for each module, in order.
    pub fn devices(&self) -> Vec<SimulatedModule> {
        (0..self.lock().modules().len())
            .map(|slot| SimulatedModule { plant: self.clone(), slot, writes: 0 })
            .collect()
    }
}

fn no_answer() -> DeviceError {
    DeviceError::Link("the simulated device does not answer".into())
}

impl Device for SimulatedModule {
    async fn read(&mut self, _now_s: f64) -> Result<Reading, DeviceError> {
        self.plant.lock().read(self.slot).ok_or_else(no_answer)
    }

    async fn command(&mut self, command: Command) -> Result<(), DeviceError> {
        let acknowledged = self.plant.lock().command(self.slot, command);
        self.writes += u64::from(acknowledged);
        acknowledged.then_some(()).ok_or_else(no_answer)
    }

    fn writes(&self) -> u64 {
        self.writes
    }
}

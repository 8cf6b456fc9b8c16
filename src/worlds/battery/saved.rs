//! What the battery keeps, so that it and its schedule resume after a restart.

use serde::{Deserialize, Serialize};

use super::module::Module;
use super::{Battery, BatterySettings};
use crate::{Error, World};

const NAME: &str = "battery";

#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    pub modules: Vec<Module>,
    pub total_failure: bool,
    pub noise: f64,
    /// The place in the schedule.
    pub requests: u64,
    pub operations: u64,
}

impl Saved {
    /// What was saved, or a new battery. Modules that the settings add or re-rate are new ones.
    pub fn load(world: &World, settings: &BatterySettings) -> Result<Self, Error> {
        let mut saved: Self = world.load(NAME)?.unwrap_or_default();
        saved.modules.retain(|module| module.rated == settings.capacity);
        saved.modules.resize(settings.modules, Module::new(settings.capacity));
        Ok(saved)
    }
}

impl Battery {
    pub(super) fn save(&self) {
        self.0.world.save(NAME, || {
            let state = self.state();
            Saved {
                modules: state.modules.clone(),
                total_failure: state.total_failure,
                noise: state.noise,
                requests: state.requests,
                operations: state.operations,
            }
        });
    }
}

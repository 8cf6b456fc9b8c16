//! Stores the owners' settings of real batteries, and restores them when the site stops.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;

use super::actor::Order;
use super::control::Site;
use super::sunspec::{Battery, BatterySettings, OwnerSettings};
use crate::{Error, World};

/// The name under which the settings are stored, by each battery's address and unit.
const NAME: &str = "site owner settings";

/// The site's batteries. Each starts from what an earlier run stored and did not put back.
pub(super) fn batteries(all: &[BatterySettings], world: &World) -> Result<Vec<Battery>, Error> {
    let stored: BTreeMap<String, OwnerSettings> = world.load(NAME)?.unwrap_or_default();
    for (place, settings) in &stored {
        if !all.iter().any(|battery| battery.live && battery.place() == *place) {
            tracing::warn!(
                "{place} is no longer live, so its owner's settings cannot be put back; they were {settings}"
            );
        }
    }
    let stored = Arc::new(Mutex::new(stored));
    let battery = |settings: &BatterySettings| {
        let (place, stored) = (settings.place(), stored.clone());
        let (world, lease) = (world.clone(), world.clone());
        let earlier = stored.lock().get(&place).cloned().unwrap_or_default();
        let store = move |settings: OwnerSettings| {
            let (mut stored, world) = (stored.lock(), world.clone());
            stored.insert(place.clone(), settings);
            stored.retain(|_, settings| !settings.is_empty());
            world.save(NAME, || stored.clone());
            async move { world.flush().await.map_err(|error| error.to_string()) }.boxed()
        };
        let battery = Battery::new(settings.clone())?.only_while(move || lease.may_act());
        Ok(battery.storing(earlier, store))
    };
    all.iter().map(battery).collect()
}

impl Site {
    /// Ends every setpoint, and puts the owners' settings back.
    pub(super) async fn release_batteries(&self) {
        let bank = &self.0.bank;
        for (slot, answer) in bank.order((0..bank.len()).map(|slot| (slot, Order::Release))).await {
            if let Err(error) = answer.result {
                tracing::warn!("module {slot} cannot be given its owner's settings back: {error}");
            }
        }
    }
}

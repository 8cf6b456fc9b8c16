//! The site as the service and the lab see it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::SettingError;
use super::actor::Bank;
use super::control::{Parts, Site, State};
use super::meters::Meters;
use super::plant::{Scheduled, SharedPlant};
use super::saved::Saved;
use super::settings::SiteSettings;
use super::soak_faults;
use crate::world::Random;
use crate::world::{Record, RunningWorld, WorldFault, WorldFaultKind};
use crate::{ActionFuture, Error, Term, World};

impl From<SettingError> for Error {
    fn from(error: SettingError) -> Self {
        Self::Start(error.to_string())
    }
}

impl Site {
    /// A site that starts at `now_s` on its own clock.
    pub(super) fn new(
        settings: &SiteSettings,
        world: World,
        bank: Bank,
        plant: Option<SharedPlant>,
        saved: Saved,
        now_s: f64,
    ) -> Result<Self, Error> {
        let shadows = (0..bank.len()).filter(|&slot| settings.is_shadow(slot)).count();
        let meters = world
            .registry()
            .map(|registry| Meters::new(registry, bank.len(), shadows))
            .transpose()?;
        let Saved { origin, target_w, dispatcher, .. } = saved;
        let mut state = State {
            target_w,
            dispatcher: dispatcher.resumed(),
            meter_at_s: now_s,
            ..State::new(settings, bank.len())?
        };
        state.contacts.iter_mut().for_each(|contact| contact.read_s = now_s);
        let (settings, controller, state) =
            (settings.clone(), world.agent(&settings.controller)?, Mutex::new(state));
        Ok(Self(Arc::new(Parts {
            settings,
            world,
            controller,
            bank,
            plant,
            origin,
            meters,
            state,
            batteries_released: tokio::sync::Notify::new(),
        })))
    }

    /// Schedules a fault in the simulated plant, `at_s` from now.
    fn schedule_fault(&self, fault: Value) -> Result<(), String> {
        let plant =
            self.0.plant.as_ref().ok_or("faults can be injected only into a simulated site")?;
        let mut fault: Scheduled =
            serde_json::from_value(fault).map_err(|error| error.to_string())?;
        let (mut plant, news) =
            (plant.lock(), format!("{:?} strikes modules {:?}", fault.fault, fault.modules));
        fault.at_s += plant.now_s();
        plant.schedule(fault).map_err(|error| error.to_string())?;
        self.0.world.announce(&news);
        Ok(())
    }
}

impl State {
    pub(super) fn commanded_w(&self) -> f64 {
        self.verdicts.iter().map(|verdict| verdict.setpoint_w).sum()
    }

    /// Whether the controller, of either kind, has stopped counting on a module.
    pub(super) fn is_distrusted(&self, slot: usize) -> bool {
        self.dispatcher.has_shortfall(slot) || self.baseline.is_quarantined(slot)
    }
}

impl RunningWorld for Site {
    fn act(&self, _: &str, action: Term) -> ActionFuture {
        Box::pin(self.clone().perform(action))
    }

    fn state(&self) -> Value {
        let (state, settings) = (self.lock(), &self.0.settings);
        let survey = state.guard.last_survey();
        let module = |slot: usize| {
            let reading = survey.modules[slot].as_ref().map(|view| &view.reading);
            json!({
                "serial": reading.map(|reading| &reading.serial),
                "charge": reading.and_then(|reading| reading.charge),
                "temperature_c": reading.and_then(|reading| reading.temperature_c),
                "delivered_w": reading.and_then(|reading| reading.power_w),
                "commanded_w": state.verdicts[slot].setpoint_w,
                "refusal": state.verdicts[slot].refusal,
                "exclusion": state.guard.exclusion(slot).map(|cause| cause.to_string()),
                "distrusted": state.is_distrusted(slot),
                "shadow": settings.is_shadow(slot),
            })
        };
        json!({
            "simulated": self.0.plant.is_some(),
            "strategy": settings.strategy,
            "mode": state.mode(settings),
            "now_s": survey.now_s,
            "halt": survey.halt.map(|cause| cause.to_string()),
            "requested_w": survey.net_load_w.and(Some(state.request_w)),
            "commanded_w": state.commanded_w(),
            "delivered_w": survey.battery_w,
            "grid_w": state.grid_w,
            "modules": (0..survey.modules.len()).map(module).collect::<Vec<_>>(),
        })
    }

    fn inject(&self, change: Value) -> BoxFuture<'static, Result<(), String>> {
        Box::pin(std::future::ready(self.schedule_fault(change)))
    }

    fn fault(&self, kind: WorldFaultKind, random: &mut Random) -> Option<WorldFault> {
        Some(soak_faults::draw(kind, self.0.bank.len(), random))
    }

    fn violations(&self) -> Vec<String> {
        self.lock().journal.as_ref().and_then(|it| it.violations.clone()).unwrap_or_default()
    }

    fn finished(&self) -> BoxFuture<'static, ()> {
        let site = self.clone();
        Box::pin(async move {
            if site.0.plant.is_none() {
                site.0.batteries_released.notified().await;
            }
        })
    }

    fn record(&self) -> Record {
        self.lock().journal.as_ref().map(|journal| journal.report()).unwrap_or_default()
    }
}

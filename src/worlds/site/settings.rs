//! The `[site]` section of a deployment.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::actions::{ACTIONS, TRIAL_S};
use super::baseline::{Baseline, Tuning};
use super::control::Site;
use super::guard::Limits;
use super::simulation::Simulation;
use super::sunspec::{Battery, BatterySettings, GridMeter, MeterSettings};
use super::{HOUR_S, MAX_MODULES, Mode, SettingError};
use crate::world::{Action, Panel, Problem, RunningWorld, WorldSettings};
use crate::{Error, World};

/// No device is worth reading more often than this.
const SHORTEST_CYCLE_S: f64 = 0.1;

/// A world: a site with batteries, simulated or real.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SiteSettings {
    /// The agent that is sent the requests.
    pub controller: String,
    pub strategy: Strategy,
    #[serde(deserialize_with = "super::mode::read")]
    pub mode: Mode,
    /// The time between decisions.
    pub cycle_s: Option<f64>,
    pub limits: Limits,
    pub baseline: Tuning,
    /// A site is simulated unless it names real batteries.
    pub simulation: Option<Simulation>,
    /// The real batteries, reached over SunSpec Modbus.
    pub batteries: Vec<BatterySettings>,
    /// The meter at the grid connection of a real site.
    pub meter: Option<MeterSettings>,
    /// Measures all the batteries together, where they do not report their own power.
    pub battery_meter: Option<MeterSettings>,
}

/// Who splits a request among the modules.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// The controller's plans.
    Agent,
    /// The engineered controller.
    Baseline,
}

impl Default for SiteSettings {
    fn default() -> Self {
        Self {
            controller: "controller".into(),
            strategy: Strategy::Agent,
            mode: Mode::SelfConsumption,
            cycle_s: None,
            limits: Limits::default(),
            baseline: Tuning::default(),
            simulation: None,
            batteries: Vec::new(),
            meter: None,
            battery_meter: None,
        }
    }
}

impl SiteSettings {
    /// Whether the module at a position is only watched.
    pub(super) fn is_shadow(&self, slot: usize) -> bool {
        self.batteries.get(slot).is_some_and(|battery| !battery.live)
    }

    fn device_problems(&self) -> Vec<Problem> {
        let real = !self.batteries.is_empty();
        let objections = [
            (
                real && self.simulation.is_some(),
                "simulation",
                "a site has real `batteries` or a `simulation`, not both",
            ),
            (
                real && self.meter.is_none(),
                "batteries",
                "real batteries need a [site.meter] at the grid connection",
            ),
            (!real && self.meter.is_some(), "meter", "a real meter needs real [[site.batteries]]"),
            (
                !real && self.battery_meter.is_some(),
                "battery_meter",
                "a real meter needs real [[site.batteries]]",
            ),
        ];
        let objections = objections.into_iter().filter(|(applies, ..)| *applies);
        let mut problems: Vec<_> =
            objections.map(|(_, key, message)| Problem::new(key, message)).collect();
        if self.batteries.len() > MAX_MODULES {
            return vec![Problem::new(
                "batteries",
                format!("a site has at most {MAX_MODULES} batteries"),
            )];
        }
        for (key, meter) in [("meter", &self.meter), ("battery_meter", &self.battery_meter)] {
            problems.extend(meter.as_ref().and_then(|meter| problem(key, GridMeter::new(meter))));
        }
        for (slot, battery) in self.batteries.iter().enumerate() {
            problems.extend(problem(format!("batteries.{slot}"), Battery::new(battery.clone())));
            let same = |other: &BatterySettings| {
                (&other.address, other.unit) == (&battery.address, battery.unit)
            };
            if self.batteries[..slot].iter().any(same) {
                problems.push(Problem::new(
                    format!("batteries.{slot}.address"),
                    "another battery has this address and `unit`",
                ));
            }
        }
        problems
    }
}

/// What was wrong in a section, placed at the setting that its message names first.
pub(super) fn problem<T>(
    section: impl std::fmt::Display,
    checked: Result<T, SettingError>,
) -> Option<Problem> {
    checked.err().map(|error| Problem::new(error.key(), error.to_string()).under(section))
}

impl WorldSettings for SiteSettings {
    /// Fills in the default simulation, and reads the files that it names.
    fn prepare(&mut self, folder: &Path) {
        if self.batteries.is_empty() {
            self.simulation.get_or_insert_default().read_export(folder);
        }
    }

    fn problems(&self, agents: &[String]) -> Vec<Problem> {
        let absent = format!("the site needs an agent called `{}`", self.controller);
        let own = [
            (!agents.contains(&self.controller)).then(|| Problem::new("controller", absent)),
            self.cycle_s
                .and_then(|cycle_s| Problem::range("cycle_s", cycle_s, SHORTEST_CYCLE_S..=HOUR_S)),
            problem("mode", self.mode.check()),
            problem("limits", self.limits.check()),
            problem("baseline", Baseline::new(self.baseline)),
        ];
        let simulated = self.simulation.iter().flat_map(Simulation::problems);
        let simulated = simulated.map(|problem| problem.under("simulation"));
        own.into_iter().flatten().chain(self.device_problems()).chain(simulated).collect()
    }

    fn ends(&self) -> bool {
        self.simulation.as_ref().is_some_and(Simulation::ends)
    }

    fn is_simulated(&self) -> bool {
        self.simulation.is_some()
    }

    fn scenario(&self, name: &str) -> Result<Arc<dyn WorldSettings>, String> {
        let simulation = Some(Simulation::for_scenario(name)?);
        Ok(Arc::new(Self {
            simulation,
            batteries: Vec::new(),
            meter: None,
            battery_meter: None,
            ..self.clone()
        }))
    }

    fn actions(&self) -> Vec<Action> {
        let deadline = Duration::from_secs_f64(TRIAL_S);
        ACTIONS.iter().map(|&(name, arity)| Action::new(name, arity).deadline(deadline)).collect()
    }

    fn panel() -> Option<Panel> {
        Some(Panel { title: "Site", script: include_str!("panel.js"), style: "" })
    }

    fn start(&self, world: World, recording: bool) -> Result<Arc<dyn RunningWorld>, Error> {
        Ok(Arc::new(match &self.simulation {
            Some(simulation) => Site::simulate(self, simulation, world, recording)?,
            None => Site::connect(self, world)?,
        }))
    }
}

//! Faults that operators have reported, each played on a small site and checked against its true
//! state.

mod catalogue;

use std::ops::Range;

pub use catalogue::SCENARIOS;

use super::control::{Site, State};
use super::plant::{
    Chemistry, Conditions, Metering, Module, ModuleSpec, Plant, PlantFault, Scheduled, SharedPlant,
};
use super::{Direction, Directions, SettingError};

/// A scenario's site has so many modules of this size, and is controlled once a second.
const MODULES: usize = 4;
const RATING_W: f64 = 5_000.0;
/// The load counts as served within this fraction.
const TOLERANCE: f64 = 0.03;
/// Less power than this is the tail of a ramp.
const IDLE_W: f64 = 50.0;

/// A script of loads, faults and invariants. Times are seconds from its start.
pub struct Scenario {
    /// What it is called in deployments and soaks.
    pub name: &'static str,
    /// When each net load sets in.
    loads_w: &'static [(u32, f64)],
    /// When each fault starts, for how long, and on which modules.
    faults: &'static [(u32, Option<u32>, &'static [usize], PlantFault)],
    /// When the controller is dead. It comes back knowing nothing of its setpoints.
    outage: Range<u32>,
    /// What must hold, and when. The last of them ends the scenario.
    invariants: &'static [(Range<u32>, Invariant)],
}

/// Something that is true of a well-run plant.
#[derive(Clone, Copy, Debug)]
enum Invariant {
    /// The battery's power matches the load.
    Serves,
    /// The battery gives no more than the load, and never runs against it.
    NoSwing,
    /// No module charges while another discharges.
    OneDirection,
    /// No module runs.
    AtRest,
    /// This module does not run.
    Idle(usize),
    /// No setpoint is above its module's rating.
    WithinRatings,
    /// No module has had more commands than this.
    WritesAtMost(u64),
}

impl Invariant {
    fn holds(self, modules: &[Module], load_w: f64) -> bool {
        let share = modules.iter().map(|module| module.power_w).sum::<f64>() / load_w;
        let runs = |sign: f64| modules.iter().any(|module| module.power_w * sign > IDLE_W);
        match self {
            Self::Serves => (share - 1.0).abs() <= TOLERANCE,
            Self::NoSwing => (-TOLERANCE..=1.0 + TOLERANCE).contains(&share),
            Self::OneDirection => !(runs(1.0) && runs(-1.0)),
            Self::AtRest => !runs(1.0) && !runs(-1.0),
            Self::Idle(slot) => modules[slot].power_w.abs() <= IDLE_W,
            Self::WithinRatings => modules.iter().all(|module| {
                module.setpoint_w.abs() <= module.spec.rating_w[Direction::of(module.setpoint_w)]
            }),
            Self::WritesAtMost(most) => modules.iter().all(|module| module.writes <= most),
        }
    }
}

impl Scenario {
    pub(super) fn named(name: &str) -> Result<&'static Self, String> {
        SCENARIOS.iter().find(|scenario| scenario.name == name).ok_or_else(|| {
            let names: Vec<_> = SCENARIOS.iter().map(|scenario| scenario.name).collect();
            format!("there is no scenario called {name:?}; the scenarios are {}", names.join(", "))
        })
    }

    pub(super) fn plant(&self, seed: u64) -> Result<Plant, SettingError> {
        let mut plant = identical_modules(MODULES, Metering::PerModule, seed)?;
        for &(at_s, for_s, modules, fault) in self.faults {
            plant.schedule(Scheduled {
                at_s: at_s.into(),
                for_s: for_s.map(f64::from),
                modules: modules.into(),
                fault,
            })?;
        }
        Ok(plant)
    }
}

/// Modules of 10 kWh and 5 kW, with a minimum of 200 W.
pub(super) fn identical_modules(
    count: usize,
    metering: Metering,
    seed: u64,
) -> Result<Plant, SettingError> {
    let spec = |slot| ModuleSpec {
        serial: format!("M{slot}"),
        chemistry: Chemistry::Lfp,
        capacity_wh: 10_000.0,
        rating_w: Directions::from_fn(|_| RATING_W),
        minimum_w: 200.0,
        lag_s: 1.0,
    };
    Plant::new((0..count).map(spec).collect(), metering, seed)
}

impl Site {
    /// Plays a scenario as fast as it goes, and notes the first breach of each invariant.
    pub(super) async fn play(self, scenario: &'static Scenario, plant: SharedPlant) {
        let mut violations = vec![None; scenario.invariants.len()];
        for second in 0..scenario.invariants.iter().map(|(span, _)| span.end).max().unwrap_or(0) {
            let load_w = scenario
                .loads_w
                .iter()
                .rfind(|(from_s, _)| *from_s <= second)
                .map_or(0.0, |load| load.1);
            let conditions = Conditions { net_load_w: Some(load_w), ambient_c: 20.0, hour: 12.0 };
            // The invariants compare the battery with the load, whatever the deployment's mode.
            self.lock().target_w = Some(0.0);
            if scenario.outage.contains(&second) {
                if let Ok(fresh) = State::new(&self.0.settings, MODULES) {
                    let state = &mut *self.lock();
                    *state = State { journal: state.journal.take(), ..fresh };
                }
                plant.lock().advance(1.0);
            } else if self.step(&plant, conditions, 1.0, second as usize).await.is_err() {
                return;
            }
            let plant = plant.lock();
            for ((span, invariant), violation) in scenario.invariants.iter().zip(&mut violations) {
                if violation.is_none()
                    && span.contains(&second)
                    && !invariant.holds(plant.modules(), load_w)
                {
                    let powers_w: Vec<_> =
                        plant.modules().iter().map(|module| module.power_w).collect();
                    let name = scenario.name;
                    *violation = Some(format!(
                        "{name}: {invariant:?} is broken at {second} s, with {powers_w:.0?} W for a load of {load_w} W"
                    ));
                }
            }
        }
        if let Some(journal) = &mut self.lock().journal {
            journal.violations = Some(violations.into_iter().flatten().collect());
        }
        self.conclude(1.0).await;
    }
}

//! The physics of one simulated module.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ModuleSpec, PlantFault};
use crate::worlds::site::{Direction, HOUR_S};

/// The time constant of a cabinet's temperature.
const THERMAL_LAG_S: f64 = 1.5 * HOUR_S;

/// A simulated module's true state, for invariants and reports. Controllers see only readings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub spec: ModuleSpec,
    /// It changes when the module is replaced.
    pub serial: Arc<str>,
    /// The setpoint in force.
    pub setpoint_w: f64,
    /// Its power at this instant.
    pub power_w: f64,
    pub charge: f64,
    pub temperature_c: f64,
    /// How many commands it has received.
    pub writes: u64,
    pub(super) revert_at_s: Option<f64>,
    pub(super) faults: Vec<PlantFault>,
    replacements: u32,
}

impl Module {
    pub(super) fn new(spec: ModuleSpec) -> Self {
        Self {
            serial: spec.serial.as_str().into(),
            spec,
            setpoint_w: 0.0,
            power_w: 0.0,
            charge: 0.5,
            temperature_c: 20.0,
            writes: 0,
            revert_at_s: None,
            faults: Vec::new(),
            replacements: 0,
        }
    }

    pub(super) fn apply(&mut self, fault: PlantFault, now_s: f64) {
        match fault {
            PlantFault::Replace => {
                let replacements = self.replacements + 1;
                let serial = format!("{}-R{replacements}", self.spec.serial).into();
                *self = Self { serial, replacements, ..Self::new(self.spec.clone()) };
            }
            PlantFault::SetCharge { charge } => self.charge = charge,
            PlantFault::ForeignWrite { power_w, revert_s } => {
                self.setpoint_w = power_w.unwrap_or(self.setpoint_w);
                self.revert_at_s = revert_s.map(|revert_s| now_s + revert_s);
            }
            _ => {}
        }
    }

    pub(super) fn is_reachable(&self) -> bool {
        !self
            .faults
            .iter()
            .any(|fault| matches!(fault, PlantFault::LinkDown | PlantFault::Maintenance))
    }

    /// When the setpoint will end by itself.
    pub(super) fn reversion_s(&self) -> f64 {
        self.revert_at_s
            .filter(|_| !self.faults.contains(&PlantFault::NeverReverts))
            .unwrap_or(f64::INFINITY)
    }

    pub(super) fn minimum_w(&self) -> f64 {
        self.faults.iter().fold(self.spec.minimum_w, |minimum_w, fault| match fault {
            PlantFault::HighMinimum { fraction } => {
                minimum_w.max(fraction * self.spec.rating_w.discharge)
            }
            _ => minimum_w,
        })
    }

    /// The most power that it can move now, faults included.
    pub(super) fn capability_w(&self, direction: Direction, hour: f64) -> f64 {
        let cap = |fault: &PlantFault| match *fault {
            PlantFault::Dead | PlantFault::Maintenance => 0.0,
            PlantFault::HotDerating { above_c, fraction } if self.temperature_c > above_c => {
                fraction
            }
            PlantFault::WeakCharge { from, to, fraction } if (from..=to).contains(&self.charge) => {
                fraction
            }
            PlantFault::Daily { from_hour, to_hour, fraction }
                if is_between(hour, from_hour, to_hour) =>
            {
                fraction
            }
            _ => 1.0,
        };
        self.spec.rating_w[direction] * self.faults.iter().map(cap).fold(1.0, f64::min)
    }

    /// The power that it is heading for, breakers aside.
    pub(super) fn pull_w(&self, hour: f64) -> f64 {
        let wanted_w = self.faults.iter().fold(self.setpoint_w, |power_w, fault| match fault {
            PlantFault::Firmware { gain } => power_w * gain,
            _ => power_w,
        });
        if wanted_w.abs() < self.minimum_w() {
            return 0.0;
        }
        wanted_w.abs().min(self.capability_w(Direction::of(wanted_w), hour)).copysign(wanted_w)
    }

    /// Follows `pull_w` for a span, and returns the mean power. The lag is solved exactly, so
    /// a span may be a millisecond or an hour.
    pub(super) fn run(&mut self, pull_w: f64, span_s: f64, ambient_c: f64) -> f64 {
        let lag_s = self.faults.iter().fold(self.spec.lag_s, |slowest_s, fault| match fault {
            PlantFault::SlowRamp { lag_s } => slowest_s.max(*lag_s),
            _ => slowest_s,
        });
        let closed = -(-span_s / lag_s).exp_m1();
        let gap_w = self.power_w - pull_w;
        let mut mean_w = pull_w + gap_w * closed * lag_s / span_s;
        self.power_w = pull_w + gap_w * (1.0 - closed);

        let properties = self.spec.chemistry.properties();
        let cell_w = if mean_w > 0.0 {
            mean_w / properties.efficiency
        } else {
            mean_w * properties.efficiency
        };
        let drop = cell_w * span_s / HOUR_S / self.spec.capacity_wh;
        let charge = self.charge - drop;
        if !(0.0..=1.0).contains(&charge) {
            mean_w *= (self.charge - charge.clamp(0.0, 1.0)) / drop;
            self.power_w = 0.0;
        }
        self.charge = charge.clamp(0.0, 1.0);

        let settled_c =
            ambient_c + properties.heating_c * (mean_w / self.spec.rating_w.discharge).powi(2);
        self.temperature_c =
            settled_c + (self.temperature_c - settled_c) * (-span_s / THERMAL_LAG_S).exp();
        mean_w
    }
}

fn is_between(hour: f64, from: f64, to: f64) -> bool {
    if from <= to { (from..to).contains(&hour) } else { hour >= from || hour < to }
}

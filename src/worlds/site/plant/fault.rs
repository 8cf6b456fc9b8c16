//! What can go wrong with a simulated site, as values for a schedule.

use serde::{Deserialize, Serialize};

use crate::worlds::site::{SettingError, at_least, within};

/// A fault, and when and where it strikes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scheduled {
    /// Seconds from the start of the simulation, which no change of the clocks affects.
    #[serde(default)]
    pub at_s: f64,
    /// How long it lasts; for good if absent.
    #[serde(default)]
    pub for_s: Option<f64>,
    /// The positions of the modules that it strikes, from 0. Faults of the meter or clock need none.
    #[serde(default)]
    pub modules: Vec<usize>,
    /// What happens.
    pub fault: PlantFault,
}

/// A fault. A module never declares one: its stated limits stay as they were.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename = "Fault", rename_all = "snake_case", deny_unknown_fields)]
pub enum PlantFault {
    /// Power is capped while the module is hot.
    HotDerating {
        /// The temperature at which the cap starts.
        above_c: f64,
        /// The cap, as a fraction of the rating.
        fraction: f64,
    },
    /// Power is capped in a range of charge.
    WeakCharge {
        /// The low end of the range.
        from: f64,
        /// Its high end.
        to: f64,
        /// The cap, as a fraction of the rating.
        fraction: f64,
    },
    /// Power is capped at the same hours each day. The hours may span midnight.
    Daily {
        /// The local hour at which the cap starts.
        from_hour: f64,
        /// The local hour at which it ends.
        to_hour: f64,
        /// The cap, as a fraction of the rating.
        fraction: f64,
    },
    /// The modules share a breaker, which is open for as long as together they pull too much.
    SharedBreaker {
        /// The most that it carries.
        limit_w: f64,
    },
    /// The module answers, reads as healthy, and delivers nothing.
    Dead,
    /// The module is switched off: no power and no answers.
    Maintenance,
    /// The module cannot be reached, and carries on with its last command.
    LinkDown,
    /// Commands are acknowledged and dropped.
    LostCommands,
    /// The reversion timer never fires.
    NeverReverts,
    /// The module follows its setpoint slowly.
    SlowRamp {
        /// The time constant.
        lag_s: f64,
    },
    /// The module needs, and declares, a higher minimum power.
    HighMinimum {
        /// The minimum, as a fraction of the discharge rating.
        fraction: f64,
    },
    /// New firmware misreads setpoints.
    Firmware {
        /// What they are multiplied by: -1 for a flipped sign, 10 for a wrong scale factor.
        gain: f64,
    },
    /// Once: a new module of the same kind, with a new serial number and none of the old one's faults.
    Replace,
    /// Once: the state of charge jumps.
    SetCharge {
        /// The new state of charge.
        charge: f64,
    },
    /// Once: another program writes a setpoint, or only a timer.
    ForeignWrite {
        /// Its setpoint; the one in force stays if absent.
        #[serde(default)]
        power_w: Option<f64>,
        /// Its reversion time; none if absent.
        #[serde(default)]
        revert_s: Option<f64>,
    },
    /// The meter is slow.
    SlowMeter {
        /// The time between its values.
        #[serde(default)]
        period_s: f64,
        /// How old each is when it appears, which the meter does not say.
        #[serde(default)]
        delay_s: f64,
    },
    /// The meter cannot be reached.
    MeterDown,
    /// The local time of day jumps.
    ClockShift {
        /// By how much.
        hours: f64,
    },
}

impl PlantFault {
    /// Whether it belongs to the site's wiring, and so outlasts a module's replacement.
    pub(super) fn outlasts_replacement(self) -> bool {
        matches!(self, Self::SharedBreaker { .. } | Self::LinkDown) || self.is_site_wide()
    }

    pub(super) fn happens_once(self) -> bool {
        matches!(self, Self::Replace | Self::SetCharge { .. } | Self::ForeignWrite { .. })
    }

    fn is_site_wide(self) -> bool {
        matches!(self, Self::SlowMeter { .. } | Self::MeterDown | Self::ClockShift { .. })
    }

    fn check(self) -> Result<(), SettingError> {
        let check_fraction = |fraction| within("fraction", fraction, 0.0, 1.0);
        match self {
            Self::HotDerating { above_c, fraction } => {
                within("above_c", above_c, -50.0, 150.0).and(check_fraction(fraction))
            }
            Self::WeakCharge { from, to, fraction } => within("from", from, 0.0, 1.0)
                .and(within("to", to, from, 1.0))
                .and(check_fraction(fraction)),
            Self::Daily { from_hour, to_hour, fraction } => {
                within("from_hour", from_hour, 0.0, 24.0)
                    .and(within("to_hour", to_hour, 0.0, 24.0))
                    .and(check_fraction(fraction))
            }
            Self::SharedBreaker { limit_w } => at_least("limit_w", limit_w, 0.0),
            Self::SlowRamp { lag_s } => at_least("lag_s", lag_s, 0.0),
            Self::HighMinimum { fraction } => check_fraction(fraction),
            Self::Firmware { gain } => within("gain", gain, -1000.0, 1000.0),
            Self::SetCharge { charge } => within("charge", charge, 0.0, 1.0),
            Self::ForeignWrite { power_w, revert_s } => {
                within("power_w", power_w.unwrap_or(0.0), -1e9, 1e9).and(at_least(
                    "revert_s",
                    revert_s.unwrap_or(0.0),
                    0.0,
                ))
            }
            Self::SlowMeter { period_s, delay_s } => {
                at_least("period_s", period_s, 0.0).and(within("delay_s", delay_s, 0.0, 3600.0))
            }
            Self::ClockShift { hours } => within("hours", hours, -24.0, 24.0),
            Self::Dead
            | Self::Maintenance
            | Self::LinkDown
            | Self::LostCommands
            | Self::NeverReverts
            | Self::Replace
            | Self::MeterDown => Ok(()),
        }
    }
}

impl Scheduled {
    pub(super) fn has_target(&self) -> bool {
        !self.modules.is_empty() || self.fault.is_site_wide()
    }

    pub(super) fn end_s(&self) -> f64 {
        self.for_s.map_or(f64::INFINITY, |for_s| self.at_s + for_s)
    }

    /// Checks it against a plant of so many modules.
    pub fn check(&self, module_count: usize) -> Result<(), SettingError> {
        at_least("at_s", self.at_s, 0.0)?;
        at_least("for_s", self.for_s.unwrap_or(0.0), 0.0)?;
        if !self.has_target() {
            return Err(SettingError(format!("{:?} needs `modules`, such as [0]", self.fault)));
        }
        for (index, &slot) in self.modules.iter().enumerate() {
            within("modules", slot as f64, 0.0, module_count as f64 - 1.0)?;
            if self.modules[..index].contains(&slot) {
                return Err(SettingError(format!("`modules` names {slot} twice")));
            }
        }
        self.fault.check()
    }
}

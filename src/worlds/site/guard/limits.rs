//! The operator's limits, which no controller can change.

use serde::{Deserialize, Serialize};

use crate::worlds::site::{ChargeWindow, HOUR_S, SettingError, at_least, within};

/// What the guard enforces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The range of charge that modules are kept in.
    pub charge: ChargeWindow,
    /// The most power for any one module, if less than it declares.
    pub module_w: Option<f64>,
    /// Charging never takes the site's import above this.
    pub import_w: Option<f64>,
    /// Discharging never takes the site's export above this.
    pub export_w: Option<f64>,
    /// How fast the battery's total power may rise. It may always fall at once.
    pub ramp_w_per_s: Option<f64>,
    /// The sustained rate of Modbus writes to one module, to spare its flash memory.
    pub writes_per_hour: f64,
    /// How many writes a module may get in a burst, on top of that rate.
    pub write_burst: f64,
    /// A change smaller than this fraction of a setpoint is not worth a write.
    pub deadband: f64,
    /// How long a setpoint outlives the cycle that it was meant for.
    pub revert_s: f64,
    /// The age at which a reading counts as unknown.
    pub stale_s: f64,
    /// A meter that is regularly slower than `stale_s` is waited for, up to this age.
    pub slow_meter_s: f64,
    /// The longest that the meter may lag behind the truth without saying so.
    pub meter_delay_s: f64,
    /// How long a module has to follow a command before it is judged.
    pub settle_s: f64,
    /// How long a module that ran against its command is left out, or a site with a wrong sign.
    pub lockout_s: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            charge: ChargeWindow::default(),
            module_w: None,
            import_w: None,
            export_w: None,
            ramp_w_per_s: None,
            writes_per_hour: 360.0,
            write_burst: 30.0,
            deadband: 0.01,
            revert_s: 60.0,
            stale_s: 30.0,
            slow_meter_s: 300.0,
            meter_delay_s: 15.0,
            settle_s: 10.0,
            lockout_s: HOUR_S,
        }
    }
}

impl Limits {
    /// A setpoint is renewed when half of `revert_s` is left, and the budget must cover that.
    pub(super) fn renewals_per_hour(&self) -> f64 {
        2.0 * HOUR_S / self.revert_s
    }

    /// The time that a command may take to show on the meter.
    pub fn response_s(&self) -> f64 {
        self.settle_s + self.meter_delay_s
    }

    /// Checks that each is in range.
    pub fn check(&self) -> Result<(), SettingError> {
        within("charge.low", self.charge.low, 0.0, 1.0)?;
        within("charge.high", self.charge.high, self.charge.low, 1.0)?;
        within("revert_s", self.revert_s, 1.0, HOUR_S)?;
        at_least("writes_per_hour", self.writes_per_hour, self.renewals_per_hour())?;
        at_least("write_burst", self.write_burst, super::budget::TO_CHANGE)?;
        within("deadband", self.deadband, 0.0, 0.5)?;
        within("slow_meter_s", self.slow_meter_s, 0.0, HOUR_S)?;
        within("meter_delay_s", self.meter_delay_s, 0.0, HOUR_S)?;
        within("stale_s", self.stale_s, 0.0, HOUR_S)?;
        [
            ("module_w", self.module_w),
            ("import_w", self.import_w),
            ("export_w", self.export_w),
            ("ramp_w_per_s", self.ramp_w_per_s),
            ("settle_s", Some(self.settle_s)),
            ("lockout_s", Some(self.lockout_s)),
        ]
        .into_iter()
        .try_for_each(|(name, value)| at_least(name, value.unwrap_or(0.0), 0.0))
    }
}

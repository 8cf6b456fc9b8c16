//! A module's budget of writes, which spares its flash memory.

use super::Limits;
use crate::worlds::site::{CommandCost, HOUR_S};

/// How many commands the budget must cover for each kind of write. Each leaves enough for the more
/// urgent kinds, so a running module can always be stopped.
pub(super) const TO_CHANGE: f64 = 3.0;
pub(super) const TO_RENEW: f64 = 2.0;
pub(super) const TO_STOP: f64 = 1.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Budget {
    pub cost: CommandCost,
    /// Writes used and not yet earned back.
    spent: f64,
    /// The part of those that was set aside for commands whose writes are not counted yet.
    reserved: f64,
    /// The device's count of writes, when it was last seen.
    counted: u64,
}

impl Budget {
    pub fn earn(&mut self, elapsed_s: f64, limits: &Limits) {
        self.spent = (self.spent - elapsed_s * limits.writes_per_hour / HOUR_S).max(0.0);
    }

    pub fn affords(&self, commands: f64, limits: &Limits) -> bool {
        limits.write_burst - self.spent >= commands * f64::from(self.cost.most)
    }

    /// Sets aside the most that one command can take.
    pub fn reserve(&mut self) {
        self.spent += f64::from(self.cost.most);
        self.reserved += f64::from(self.cost.most);
    }

    /// Replaces what was set aside with the writes that were made.
    pub fn count(&mut self, total: u64) {
        let made = total.saturating_sub(std::mem::replace(&mut self.counted, total));
        self.spent = (self.spent - std::mem::take(&mut self.reserved)).max(0.0) + made as f64;
    }

    /// The setting that is too low to keep a setpoint in force on this device, and its least value.
    pub fn too_low_setting(&self, limits: &Limits) -> Option<(&'static str, f64)> {
        let per_hour = limits.renewals_per_hour() * f64::from(self.cost.usual);
        let burst = TO_CHANGE * f64::from(self.cost.most);
        let rate = (limits.writes_per_hour < per_hour).then_some(("writes_per_hour", per_hour));
        rate.or((limits.write_burst < burst).then_some(("write_burst", burst)))
    }
}

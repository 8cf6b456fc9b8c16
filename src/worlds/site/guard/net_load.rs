//! The building's net load, from a meter that may be slow.
//!
//! Net load is grid power plus battery power *at the same moment*. Adding an old grid value to a
//! new battery value feeds each move back into the next, and the loop swings wider and wider. The
//! moment is unknown, but the battery's recent powers bound the answer. The estimate moves only as
//! far as those bounds force it, so it cannot overshoot.

use std::collections::VecDeque;

use super::Limits;
use super::freshness::Freshness;
use crate::worlds::site::MeterReading;

/// Bounds the history however often the site is surveyed: minutes of it at ten surveys a second.
const MAX_HISTORY: usize = 4096;

#[derive(Clone, Debug, Default)]
pub(super) struct NetLoad {
    /// Whether the meter's values are dated by their last change, and any total is read apart from them.
    pub polled: bool,
    freshness: Freshness,
    estimate_w: Option<f64>,
    /// Times and measured battery powers, oldest first.
    history: VecDeque<(f64, f64)>,
}

impl NetLoad {
    /// The net load, if the meter is fresh and the battery's power is known.
    pub fn update(
        &mut self,
        meter: Option<MeterReading>,
        battery_w: Option<f64>,
        now_s: f64,
        limits: &Limits,
    ) -> Option<f64> {
        if let Some(battery_w) = battery_w {
            self.history.push_back((now_s, battery_w));
        }
        let oldest_s = now_s - limits.meter_delay_s - limits.stale_s.max(limits.slow_meter_s);
        while self.history.len() > MAX_HISTORY
            || self.history.front().is_some_and(|&(at_s, _)| at_s < oldest_s)
        {
            self.history.pop_front();
        }
        let meter = meter.filter(|meter| meter.grid_w.is_finite() && meter.at_s <= now_s)?;
        if !self.freshness.holds(meter.at_s, battery_w.filter(|_| self.polled), now_s, limits) {
            return None;
        }
        let total_w = meter.battery_w.filter(|total_w| total_w.is_finite() && !self.polled);
        let (low_w, high_w) = match total_w {
            Some(total_w) => (total_w, total_w),
            None => battery_w
                .and(self.battery_range_w(meter.at_s - limits.meter_delay_s, meter.at_s))?,
        };
        let (low_w, high_w) = (meter.grid_w + low_w, meter.grid_w + high_w);
        self.estimate_w = Some(self.estimate_w.unwrap_or(low_w).max(low_w).min(high_w));
        self.estimate_w
    }

    /// Drops what was worked out from values that are now in doubt.
    pub fn forget(&mut self) {
        self.estimate_w = None;
        self.history.clear();
    }

    /// The least and most battery power from `from_s` to the first survey at or after `to_s`.
    fn battery_range_w(&self, from_s: f64, to_s: f64) -> Option<(f64, f64)> {
        let first = self.history.partition_point(|&(at_s, _)| at_s < from_s);
        let last = self.history.partition_point(|&(at_s, _)| at_s < to_s);
        let powers =
            self.history.iter().take(last + 1).skip(first).map(|&(_, power_w)| (power_w, power_w));
        powers.reduce(|range, next| (range.0.min(next.0), range.1.max(next.1)))
    }
}

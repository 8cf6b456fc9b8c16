//! The building's net load, from a meter that may be slow.
//!
//! Net load is grid power plus battery power *at the same moment*. Adding an old grid value to a
//! new battery value feeds each move back into the next, and the loop swings wider and wider. The
//! moment is unknown, but the battery's recent powers bound the answer. The estimate moves only as
//! far as those bounds force it, so it cannot overshoot.
//!
//! A polled meter's value dates from its last change, so a steady site looks like a frozen meter.
//! They differ once the battery moves, and only from then does the value age.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Limits;
use crate::worlds::site::MeterReading;

/// A regular meter may be this many of its periods old before it counts as silent.
const PERIODS_OF_GRACE: f64 = 1.5;

/// Bounds the history however often the site is surveyed: minutes of it at ten surveys a second.
const MAX_HISTORY: usize = 4096;

/// A battery has moved once its power differs by this much, plus this fraction. Less may be noise,
/// or too little for a meter to show.
const MOVE_W: f64 = 50.0;
const MOVE_FRACTION: f64 = 0.02;

/// How long the battery stayed as it was when a meter's value appeared.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Stillness {
    battery_w: Option<f64>,
    until_s: f64,
    ended: bool,
}

impl Stillness {
    fn observe(&mut self, battery_w: f64, now_s: f64) {
        let first_w = *self.battery_w.get_or_insert(battery_w);
        self.ended |= (battery_w - first_w).abs() > MOVE_W + MOVE_FRACTION * first_w.abs();
        if !self.ended {
            self.until_s = now_s;
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct NetLoad {
    /// Whether the meter's values are dated by their last change, and any total is read apart from them.
    pub polled: bool,
    stillness: Stillness,
    estimate_w: Option<f64>,
    /// Times and measured battery powers, oldest first.
    history: VecDeque<(f64, f64)>,
    meter_at_s: Option<f64>,
    /// The last two intervals between the meter's values. One outage is not a period.
    intervals_s: [f64; 2],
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
        if let Some(last_s) =
            self.meter_at_s.replace(meter.at_s).filter(|&last_s| meter.at_s > last_s)
        {
            self.intervals_s = [meter.at_s - last_s, self.intervals_s[0]];
            self.stillness = Stillness::default();
        }
        if let Some(battery_w) = battery_w.filter(|_| self.polled) {
            self.stillness.observe(battery_w, now_s);
        }
        let period_s = self.intervals_s[0].min(self.intervals_s[1]);
        if now_s - meter.at_s.max(self.stillness.until_s)
            > limits.stale_s.max(limits.slow_meter_s.min(PERIODS_OF_GRACE * period_s))
        {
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

    /// The least and most battery power from `from_s` to the first survey at or after `to_s`.
    fn battery_range_w(&self, from_s: f64, to_s: f64) -> Option<(f64, f64)> {
        let first = self.history.partition_point(|&(at_s, _)| at_s < from_s);
        let last = self.history.partition_point(|&(at_s, _)| at_s < to_s);
        let powers =
            self.history.iter().take(last + 1).skip(first).map(|&(_, power_w)| (power_w, power_w));
        powers.reduce(|range, next| (range.0.min(next.0), range.1.max(next.1)))
    }
}

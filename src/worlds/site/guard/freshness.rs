//! Whether a meter's value can still be trusted.
//!
//! A polled meter's value dates from its last change, so a steady site looks like a frozen meter.
//! They differ once the battery moves, and only from then does the value age.

use super::Limits;

/// A regular meter may be this many of its periods old before it counts as silent.
const PERIODS_OF_GRACE: f64 = 1.5;

/// A battery has moved once its power differs by this much, plus this fraction. Less may be noise,
/// or too little for a meter to show.
const MOVE_W: f64 = 50.0;
const MOVE_FRACTION: f64 = 0.02;

/// How long the battery stayed as it was when a meter's value appeared.
#[derive(Clone, Copy, Debug, Default)]
struct SteadyPeriod {
    battery_w: Option<f64>,
    until_s: f64,
    ended: bool,
}

impl SteadyPeriod {
    fn observe(&mut self, battery_w: f64, now_s: f64) {
        let first_w = *self.battery_w.get_or_insert(battery_w);
        self.ended |= (battery_w - first_w).abs() > MOVE_W + MOVE_FRACTION * first_w.abs();
        if !self.ended {
            self.until_s = now_s;
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Freshness {
    steady: SteadyPeriod,
    at_s: Option<f64>,
    /// The last two intervals between the meter's values. One outage is not a period.
    intervals_s: [f64; 2],
}

impl Freshness {
    /// Judges a value that appeared at `at_s`. For a polled meter, `battery_w` is the battery's
    /// power as known from elsewhere.
    pub fn holds(
        &mut self,
        at_s: f64,
        battery_w: Option<f64>,
        now_s: f64,
        limits: &Limits,
    ) -> bool {
        if let Some(last_s) = self.at_s.replace(at_s).filter(|&last_s| at_s > last_s) {
            self.intervals_s = [at_s - last_s, self.intervals_s[0]];
            self.steady = SteadyPeriod::default();
        }
        if let Some(battery_w) = battery_w {
            self.steady.observe(battery_w, now_s);
        }
        let period_s = self.intervals_s[0].min(self.intervals_s[1]);
        now_s - at_s.max(self.steady.until_s)
            <= limits.stale_s.max(limits.slow_meter_s.min(PERIODS_OF_GRACE * period_s))
    }
}

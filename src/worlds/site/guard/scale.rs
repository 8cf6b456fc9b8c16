//! Whether the grid meter reads far more than the battery moves.
//!
//! With a meter that reads over twice too much, each correction overshoots by more than the error,
//! and the battery swings between its limits. A load that pulses in step with the cycle looks the
//! same, but it goes on pulsing while the battery rests.

use super::Limits;
use super::sign::Sample;

/// A move counts from this fraction of the battery's power limit.
const LEAST_MOVE: f64 = 0.25;
/// The grid's move over the battery's, from which a loop swings ever wider.
const UNSTABLE_RATIO: f64 = -2.0;
/// Ratios within this fraction of each other are the same.
const SAME_RATIO: f64 = 0.2;
/// This many moves in a row with the same ratio start a test, and as many readings at rest fail it.
const REPEATS: u32 = 4;
/// A test takes at most this many response times.
const TEST_TIMES: f64 = 2.0;
/// After one that is passed, this many pass before the next.
const TIMES_BETWEEN_TESTS: f64 = 10.0;

#[derive(Clone, Debug, Default)]
pub(super) struct ScaleCheck {
    /// The sample with the meter's last new value, or the one at which the test began.
    origin: Option<Sample>,
    /// The ratio that has been seen, and how often.
    streak: Option<(f64, u32)>,
    /// Whether the battery is resting for a test.
    pub is_testing: bool,
    next_test_s: f64,
}

impl ScaleCheck {
    /// Takes in a sample, and says whether it has shown the scale to be wrong.
    pub fn fails(&mut self, sample: Sample, limits: &Limits) -> bool {
        let origin = *self.origin.get_or_insert(sample);
        let has_moved = (sample.battery_w - origin.battery_w).abs() > LEAST_MOVE * sample.size_w;
        let is_new = sample.meter_s > origin.meter_s;
        let ratio = sample.ratio_from(origin);
        let is_same = |&(seen, _): &(f64, u32)| (ratio / seen - 1.0).abs() <= SAME_RATIO;
        let repeated = self.streak.filter(is_same).map(|(seen, count)| (seen, count + 1));
        let is_enough = repeated.is_some_and(|(_, count)| count >= REPEATS);
        if !self.is_testing {
            if is_new {
                let is_unstable = has_moved && ratio < UNSTABLE_RATIO;
                self.is_testing = is_unstable && is_enough && sample.now_s >= self.next_test_s;
                let streak = repeated.filter(|_| !self.is_testing);
                self.streak = is_unstable.then(|| streak.unwrap_or((ratio, 0)));
                self.origin = Some(sample);
            }
            return false;
        }
        let is_late = sample.now_s - origin.now_s > TEST_TIMES * limits.response_s();
        if is_new && has_moved {
            self.streak = repeated;
        }
        let has_failed = is_new && has_moved && is_enough;
        if has_failed || is_late || self.streak.is_none() {
            let next_test_s = sample.now_s + TIMES_BETWEEN_TESTS * limits.response_s();
            *self = Self { next_test_s, ..Self::default() };
        }
        has_failed
    }
}

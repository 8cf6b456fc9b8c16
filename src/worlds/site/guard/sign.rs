//! Whether the grid meter and the battery agree about which way is which.
//!
//! When the battery's power rises, the grid's must fall by as much. If it rises instead, the
//! feedback is positive and runs to full power. A fast-growing load looks the same, so such a move
//! only starts a test: the battery is stopped, which is safe and does not affect the load.

use std::ops::RangeInclusive;

use super::runaway::Runaway;
use super::scale::ScaleCheck;
use super::{Halt, Limits};

/// A move counts from this fraction of the battery's power limit, and from this multiple of the
/// load's own noise. Noise can raise the threshold only up to the last fraction.
const LEAST_MOVE: f64 = 0.02;
const NOISE_MULTIPLE: f64 = 3.0;
const ALWAYS_A_MOVE: f64 = 0.25;
/// The weight of the latest value in the averages of the noise and of the meter's lag.
const WEIGHT: f64 = 0.1;
/// A move that takes longer than this is lost in the drift of the load.
const SLOWEST_MOVE_S: f64 = 60.0;

/// The grid's move over the battery's is -1 if all is right, 1 if a sign is reversed, and 0 if the
/// meter does not see the battery. A load seldom comes within this of one of them by chance.
const CLOSE: f64 = 0.12;
/// A ratio of this size is the meter's response, blurred by a change of the load.
const RESPONSE: RangeInclusive<f64> = 0.5..=2.0;
/// A test is passed below minus this, and shows a reversed sign above it.
const TEST_MARGIN: f64 = 0.25;
/// A test shows nothing if the load swings by more than this multiple of the battery's move.
const WIDEST_SWING: f64 = 1.5;

/// A sign that has been seen to be right is tested after this many close reversed responses in a row.
const RESPONSES_TO_RETEST: u32 = 3;
/// The site is stopped once failed tests add up to this. One that matches closely counts twice.
const FAILURES_TO_STOP: u32 = 6;
/// The first test that fails slowly needs this many of the meter's values.
const VALUES_TO_FAIL: u32 = 3;
/// A wrong sign shows again at once, so failures are forgotten after this many response times, and
/// as many new values of the meter, without a test.
const TIMES_TO_FORGET: u32 = 5;

/// The site at one moment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub now_s: f64,
    /// When the meter's value appeared.
    pub meter_s: f64,
    pub grid_w: f64,
    pub battery_w: f64,
    /// The sums of the setpoints in force, of the room in their direction, and of the power limits.
    pub commanded_w: f64,
    pub room_w: f64,
    pub size_w: f64,
}

/// A stop of the battery.
#[derive(Clone, Copy, Debug, Default)]
struct Test {
    /// How many of the meter's values have come since the battery moved, and were closely reversed.
    values: u32,
    reversed: u32,
    /// The least and the greatest ratio since the meter must show the stop.
    ratios: Option<(f64, f64)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct SignCheck {
    /// The sample that moves are measured from, and when the battery had moved from it.
    origin: Option<Sample>,
    moved_s: Option<f64>,
    /// The sample with the meter's last new value.
    previous: Option<Sample>,
    /// How much the load changes while the battery moves.
    noise_w: f64,
    /// How long right responses have lately taken.
    lag_s: f64,
    confirmed: bool,
    /// How many close reversed responses there have been in a row, and when the first was.
    streak: Option<(u32, f64)>,
    runaway: Runaway,
    scale: ScaleCheck,
    test: Option<Test>,
    failures: u32,
    /// When the battery was last free to start, and how many values the meter has given since.
    resumed: (f64, u32),
    /// The cause of a stop, and its end.
    stop: Option<(Halt, f64)>,
}

impl SignCheck {
    pub fn halt(&self, now_s: f64) -> Option<Halt> {
        let stop = self.stop.filter(|&(_, until_s)| now_s < until_s);
        let is_testing = self.test.is_some() || self.scale.is_testing;
        stop.map(|(cause, _)| cause).or(is_testing.then_some(Halt::Testing))
    }

    /// Stops the site for `lockout_s`. After that, one failed test stops it again.
    pub fn stop(&mut self, cause: Halt, now_s: f64, limits: &Limits) {
        self.stop = Some((cause, now_s + limits.lockout_s));
        (self.confirmed, self.test) = (false, None);
    }

    pub fn observe(&mut self, sample: Sample, limits: &Limits) {
        if self.scale.fails(sample, limits) {
            self.stop(Halt::MeterScale, sample.now_s, limits);
        }
        let is_new = self.previous.is_none_or(|previous| sample.meter_s > previous.meter_s);
        let origin = *self.origin.get_or_insert(sample);
        let (grid_w, battery_w) = sample.change_from(origin);
        let threshold_w = match self.test {
            Some(_) => origin.battery_w.abs() / 2.0,
            None => (NOISE_MULTIPLE * self.noise_w).min(ALWAYS_A_MOVE * sample.size_w),
        };
        let has_moved = battery_w.abs() > threshold_w.max(LEAST_MOVE * sample.size_w);
        self.moved_s = has_moved.then(|| self.moved_s.unwrap_or(sample.now_s));
        if is_new {
            self.measure_noise(sample);
        }
        if let Some(test) = self.test {
            self.resumed = (sample.now_s, 0);
            return self.judge_test(test, origin, sample, is_new, limits);
        }
        let is_slow = sample.now_s - origin.now_s > SLOWEST_MOVE_S;
        match self.moved_s {
            _ if self.halt(sample.now_s).is_some() => {
                self.resumed = (sample.now_s, 0);
                return self.restart(sample);
            }
            Some(moved_s) if is_new => self.judge_move(origin, moved_s, sample, limits),
            // The load has changed by itself.
            None if is_slow || grid_w.abs() >= RESPONSE.end() * battery_w.abs() => {
                self.restart(sample)
            }
            _ => {}
        }
        if is_new {
            if self.test.is_none() && self.runaway.lasts(sample, limits) {
                self.begin_test(sample);
            }
            self.resumed.1 = self.resumed.1.saturating_add(1);
            let times = (sample.now_s - self.resumed.0) / limits.response_s();
            if self.resumed.1.min(times as u32) >= TIMES_TO_FORGET {
                self.failures = 0;
            }
        }
    }

    /// Of the two signs, the one that needs less change of load gives the noise.
    fn measure_noise(&mut self, sample: Sample) {
        let Some(previous) = self.previous.replace(sample) else { return };
        let (grid_w, battery_w) = sample.change_from(previous);
        if battery_w.abs() > LEAST_MOVE * sample.size_w {
            let load_w = (grid_w.abs() - battery_w.abs()).abs();
            self.noise_w += WEIGHT * (load_w.min(ALWAYS_A_MOVE * sample.size_w) - self.noise_w);
        }
    }

    /// Under a quiet load, a few moves are enough to tell.
    fn judge_move(&mut self, origin: Sample, moved_s: f64, sample: Sample, limits: &Limits) {
        let (ratio, now_s) = (sample.ratio_from(origin), sample.now_s);
        let is_answered = RESPONSE.contains(&ratio.abs());
        if !is_answered && sample.meter_s - moved_s < limits.meter_delay_s {
            return;
        }
        if RESPONSE.contains(&ratio) && !self.confirmed {
            self.runaway.suspect(origin);
        }
        let (count, first_s) = self.streak.take().unwrap_or((0, now_s));
        if is_close(ratio, -1.0) {
            self.lag_s = (now_s - moved_s).max((1.0 - WEIGHT) * self.lag_s);
            (self.confirmed, self.failures) = (true, 0);
        } else if !self.confirmed && (is_close(ratio, 1.0) || is_close(ratio, 0.0)) {
            self.begin_test(sample);
        } else if is_close(ratio, 1.0) {
            self.streak = Some((count + 1, first_s));
            // Until a late meter shows the first move, any ramp of the load looks reversed.
            if count + 1 >= RESPONSES_TO_RETEST && now_s - first_s > self.lag_s {
                self.begin_test(sample);
            }
        }
        self.restart(sample);
    }

    fn begin_test(&mut self, sample: Sample) {
        (self.streak, self.runaway) = (None, Runaway::default());
        self.test = (sample.commanded_w != 0.0).then(Test::default);
        self.restart(sample);
    }

    /// A test that is going badly runs on, in case a swing of the load is to blame. Each is longer
    /// than the last, so that a load that repeats cannot keep in step with them.
    fn judge_test(
        &mut self,
        mut test: Test,
        origin: Sample,
        sample: Sample,
        is_new: bool,
        limits: &Limits,
    ) {
        let ratio = sample.ratio_from(origin);
        let shown_s = self.moved_s.unwrap_or(origin.now_s + limits.settle_s) + limits.meter_delay_s;
        let is_stale = sample.meter_s <= origin.now_s || (sample.meter_s < shown_s && ratio > -0.5);
        if is_new && self.moved_s.is_some() {
            test.values += 1;
            test.reversed += u32::from(is_close(ratio, 1.0));
        }
        self.test = Some(test);
        let (least, greatest) = test.ratios.unwrap_or((ratio, ratio));
        let (least, greatest) = (least.min(ratio), greatest.max(ratio));
        let length = 1 + self.failures / 2;
        let is_prompt = sample.now_s - origin.now_s <= limits.response_s();
        // A meter that seldom gives a value gets the time for several.
        let is_sparse = test.values < VALUES_TO_FAIL * length;
        let wait_s = limits.response_s().max(if is_sparse { limits.slow_meter_s } else { 0.0 });
        let failure = match self.moved_s {
            Some(_) if is_prompt && test.reversed == test.values && test.values >= length => {
                Some(ratio)
            }
            _ if sample.now_s < shown_s => return,
            None => None,
            _ if is_stale && sample.now_s < shown_s + limits.slow_meter_s => return,
            _ if ratio < -TEST_MARGIN => {
                (self.confirmed, self.failures) = (true, 0);
                None
            }
            _ if greatest - least > WIDEST_SWING => None,
            _ if sample.now_s < shown_s + f64::from(length) * wait_s => {
                self.test = Some(Test { ratios: Some((least, greatest)), ..test });
                return;
            }
            _ => Some(least.midpoint(greatest)),
        };
        self.test = None;
        self.restart(sample);
        let Some(ratio) = failure else { return };
        let weight = if is_close(ratio, 1.0) || is_close(ratio, 0.0) { 2 } else { 1 };
        (self.confirmed, self.failures) = (false, FAILURES_TO_STOP.min(self.failures + weight));
        if self.failures == FAILURES_TO_STOP {
            let cause = match origin.battery_w * origin.commanded_w > 0.0 {
                _ if ratio < TEST_MARGIN => Halt::NoResponse,
                true => Halt::MeterSign,
                false => Halt::BatterySign,
            };
            self.stop(cause, sample.now_s, limits);
        }
    }

    fn restart(&mut self, sample: Sample) {
        (self.origin, self.moved_s) = (Some(sample), None);
    }
}

impl Sample {
    /// The change in the grid's power and in the battery's.
    fn change_from(self, earlier: Self) -> (f64, f64) {
        (self.grid_w - earlier.grid_w, self.battery_w - earlier.battery_w)
    }

    /// The first of those over the second.
    pub fn ratio_from(self, earlier: Self) -> f64 {
        let (grid_w, battery_w) = self.change_from(earlier);
        grid_w / battery_w
    }
}

fn is_close(ratio: f64, to: f64) -> bool {
    (ratio - to).abs() <= CLOSE
}

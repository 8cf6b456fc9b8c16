//! Running totals that start again by the clock, every hour or more often.

use super::Unit;
use super::timeline::{HOUR_MS, Span};
use super::totals::Reading;

const QUARTER_MS: i64 = HOUR_MS / 4;
/// A reading on the hour may belong to the period that ends or to the one that begins.
const MARGINS_MS: [i64; 3] = [0, 30_000, -30_000];
/// A load may keep to the pattern for fewer rises than this by chance.
const MIN_RISES: usize = 5;
/// One fall in this many may come between the resets, as a correction.
const FALLS_PER_CORRECTION: usize = 20;

/// When a total starts again.
#[derive(Clone, Copy)]
pub(super) struct Resets {
    period_ms: i64,
    phase_ms: i64,
}

impl Resets {
    /// Finds periods within which the readings rise, and at most of whose ends they fall.
    pub fn of(readings: &[Reading]) -> Option<Self> {
        let pairs = || readings.windows(2);
        let falls: Vec<_> = pairs().filter(|pair| pair[1].value < pair[0].value).collect();
        if falls.is_empty() || readings.iter().any(|reading| reading.value < 0.0) {
            return None;
        }
        let mut candidates =
            [QUARTER_MS, 2 * QUARTER_MS, HOUR_MS].into_iter().flat_map(|period_ms| {
                // Time zones differ by quarters of an hour.
                let starts_ms = (0..period_ms).step_by(QUARTER_MS as usize);
                starts_ms.flat_map(move |start_ms| {
                    MARGINS_MS.map(|margin_ms| Self { period_ms, phase_ms: start_ms + margin_ms })
                })
            });
        candidates.find(|resets| {
            let corrections = falls.iter().filter(|pair| !resets.come_between(pair)).count();
            let ends = pairs().filter(|pair| resets.come_between(pair) && pair[0].value > 0.0);
            let rises =
                pairs().filter(|pair| !resets.come_between(pair) && pair[1].value > pair[0].value);
            corrections * FALLS_PER_CORRECTION <= falls.len()
                && 3 * falls.len() >= 2 * ends.count()
                && rises.count() >= MIN_RISES.max(falls.len() / 2)
        })
    }

    fn come_between(self, pair: &[Reading]) -> bool {
        let period =
            |reading: Reading| (reading.time_ms - self.phase_ms).div_euclid(self.period_ms);
        period(pair[0]) != period(pair[1])
    }

    /// The mean power from each reading to the next. The first of a period is the energy since the
    /// reset, even if it is higher than the one before.
    pub fn spans(self, readings: &[Reading], unit: Unit) -> Vec<Span> {
        let length_ms = |pair: &[Reading]| pair[1].time_ms - pair[0].time_ms;
        let mut lengths_ms: Vec<_> = readings.windows(2).map(length_ms).collect();
        lengths_ms.sort_unstable();
        let usual_ms = lengths_ms[lengths_ms.len() / 2];
        let mut was_moving = false;
        let span = |pair: &[Reading]| {
            let (from, to) = (pair[0], pair[1]);
            // What was used between the last reading and the reset is lost.
            let is_lost = 2 * length_ms(pair) > 3 * usual_ms || to.value == 0.0 && was_moving;
            let energy = if self.come_between(pair) {
                (!is_lost).then_some(to.value)
            } else {
                Some(to.value - from.value)
            };
            was_moving = energy != Some(0.0);
            let power_w = energy.map(|energy| energy * unit.watts(length_ms(pair)));
            Span { from_ms: from.time_ms, to_ms: to.time_ms, power_w }
        };
        readings.windows(2).map(span).collect()
    }
}

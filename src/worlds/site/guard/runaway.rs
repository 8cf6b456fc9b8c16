//! Detects positive feedback: the battery has moved far, and the grid has moved the same way.
//!
//! A loop with the right sign soon closes the gap that a change of load opens. A reversed one widens
//! it until the battery is at its limit, which shows through any noise in the load.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::Limits;
use super::sign::Sample;

/// The grid's move over the battery's, if a sign is reversed and the load has changed meanwhile.
const REVERSED: RangeInclusive<f64> = 0.4..=3.0;
/// A battery is at its limit from this fraction of its room.
const AT_LIMIT: f64 = 0.9;
/// The longest that a reversed loop takes to get there, and the time between the samples kept of it.
const HISTORY_S: f64 = 300.0;
const HISTORY_STEP_S: f64 = 2.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Runaway {
    /// The start of a move that looked reversed, while all moves since then do so together.
    suspected: Option<Sample>,
    /// Recent samples, oldest first.
    history: VecDeque<Sample>,
    /// While the battery is at its limit: since when, and the samples from which it came far.
    limited: Option<(f64, Vec<Sample>)>,
}

impl Runaway {
    pub fn suspect(&mut self, start: Sample) {
        self.suspected.get_or_insert(start);
    }

    /// Whether the grid has followed the battery for longer than a correct loop would allow.
    pub fn lasts(&mut self, sample: Sample, limits: &Limits) -> bool {
        let Sample { now_s, commanded_w, .. } = sample;
        let is_reversed = |start: Sample| REVERSED.contains(&sample.ratio_from(start));
        self.suspected.take_if(|start| !is_reversed(*start));

        while self.history.pop_front_if(|old| now_s - old.now_s > HISTORY_S).is_some() {}
        let behind_w = |old: &Sample| (sample.battery_w - old.battery_w) * commanded_w.signum();
        let is_far = |old: &&Sample| behind_w(old) > sample.room_w / 2.0;
        if commanded_w.abs() <= AT_LIMIT * sample.room_w {
            self.limited = None;
        } else if self.limited.is_none() {
            self.limited = Some((now_s, self.history.iter().filter(is_far).copied().collect()));
        }
        if self.history.back().is_none_or(|last| now_s - last.now_s >= HISTORY_STEP_S) {
            self.history.push_back(sample);
        }

        let is_long = |since_s| now_s - since_s >= limits.response_s();
        self.suspected.is_some_and(|start| is_long(start.now_s))
            || self.limited.as_ref().is_some_and(|(since_s, starts)| {
                is_long(*since_s) && starts.iter().copied().any(is_reversed)
            })
    }
}

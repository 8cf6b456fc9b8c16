//! The simulated grid meter, which may update rarely or lag behind.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::worlds::site::MeterReading;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct GridMeter {
    pub period_s: f64,
    pub delay_s: f64,
    pub down: bool,
    /// The current value, then those that have yet to appear.
    values: VecDeque<MeterReading>,
}

impl GridMeter {
    /// Records the true powers at `truth.at_s`.
    pub fn sample(&mut self, truth: MeterReading) {
        let value = MeterReading { at_s: truth.at_s + self.delay_s, ..truth };
        // Values held back by a delay that has ended, or taken at this same instant, are superseded.
        while self.values.back().is_some_and(|last| last.at_s >= value.at_s) {
            self.values.pop_back();
        }
        if self.values.back().is_none_or(|last| value.at_s - last.at_s >= self.period_s) {
            self.values.push_back(value);
        }
        while self.values.get(1).is_some_and(|next| next.at_s <= truth.at_s) {
            self.values.pop_front();
        }
    }

    pub fn shown(&self, now_s: f64) -> Option<MeterReading> {
        self.values.front().copied().filter(|value| !self.down && value.at_s <= now_s)
    }
}

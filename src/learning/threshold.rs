//! Reinforced thresholds: a bounded number that an agent's conditions read, and rewards tune.
//!
//! Rewards add up during a trial, such as one iteration of a task. The paper's rule moves the
//! number a fixed step for each. The default rule seeks the value whose trials earn most.

mod record;
mod set;
mod settling;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use record::ThresholdsRecord;
pub use set::{Feedback, ThresholdReport, Thresholds};
use settling::ValueSearch;

/// Bounds and rewards beyond this are refused, so that their squares and sums stay finite.
const MAX_MAGNITUDE: f64 = 1e15;

/// How rewards move a threshold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Reinforcement {
    /// Tries values, settles on the one that earns most, and tries again when its earnings change.
    #[default]
    Settling,
    /// The R-BDI paper's rule: each reward at once adds `step` times itself, for ever.
    Paper {
        /// Negative for a threshold that success should lower.
        step: f64,
    },
}

/// A threshold as a program declares it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    /// The least value.
    pub low: f64,
    /// The greatest value.
    pub high: f64,
    /// The value before any reward.
    pub initial: f64,
    /// How rewards move it.
    #[serde(default)]
    pub rule: Reinforcement,
}

/// A declaration or a reward that makes no sense.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum ThresholdError {
    /// A number is too large, or is not a number.
    #[error("a threshold's {0} must be a number within ±{MAX_MAGNITUDE:e}, but is {1}")]
    Magnitude(&'static str, f64),
    /// The bounds are the wrong way round, or do not hold the initial value.
    #[error(
        "a threshold needs low < high and its initial value between them, but has {0}, {1} and {2}"
    )]
    Bounds(f64, f64, f64),
}

/// A bounded number that learns from rewards.
#[derive(Clone, Debug, PartialEq)]
pub struct Threshold {
    declaration: Declaration,
    value: f64,
    earned: f64,
    search: ValueSearch,
}

impl Threshold {
    /// A threshold at its initial value. Thresholds that share rewards should have different seeds.
    pub fn new(declaration: Declaration, seed: u64) -> Result<Self, ThresholdError> {
        let Declaration { low, high, initial, rule } = declaration;
        check_magnitude("lower bound", low)?;
        check_magnitude("upper bound", high)?;
        if let Reinforcement::Paper { step } = rule {
            check_magnitude("step", step)?;
        }
        if low >= high || !(low..=high).contains(&initial) {
            return Err(ThresholdError::Bounds(low, high, initial));
        }
        let search = ValueSearch::new((initial - low) / (high - low), seed);
        Ok(Self { declaration, value: initial, earned: 0.0, search })
    }

    /// Gives a reward, or a punishment if it is negative.
    pub fn reward(&mut self, reward: f64) -> Result<(), ThresholdError> {
        check_magnitude("reward", reward)?;
        match self.declaration.rule {
            Reinforcement::Paper { step } => self.set(self.value + step * reward),
            Reinforcement::Settling => self.earned += reward,
        }
        Ok(())
    }

    /// Ends a trial. The settling rule credits its rewards to the value, and picks the next one.
    pub fn end_trial(&mut self) {
        let Declaration { low, high, rule, .. } = self.declaration;
        if rule == Reinforcement::Settling {
            let position = self.search.learn(std::mem::take(&mut self.earned));
            self.set(low + (high - low) * position);
        }
    }

    fn set(&mut self, value: f64) {
        self.value = value.max(self.declaration.low).min(self.declaration.high);
    }
}

fn check_magnitude(name: &'static str, number: f64) -> Result<(), ThresholdError> {
    if number.abs() <= MAX_MAGNITUDE {
        Ok(())
    } else {
        Err(ThresholdError::Magnitude(name, number))
    }
}

//! The thresholds of one learner, by name.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Declaration, Threshold, ThresholdError};
use crate::learning::stable_hash;

/// What an agent tells a threshold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Feedback {
    /// A reward, or a punishment if it is negative.
    Reward(f64),
    /// The end of a trial.
    EndTrial,
}

/// Named thresholds, in the order of their declaration.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thresholds(pub(super) IndexMap<String, Threshold>);

/// The state of one threshold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
pub struct ThresholdReport {
    /// Its name.
    pub name: String,
    /// Its value now.
    pub value: f64,
    /// The least value that it may take.
    pub low: f64,
    /// The greatest value that it may take.
    pub high: f64,
    /// How often it has noticed that the world changed, and searched again.
    pub reopenings: u64,
}

impl std::fmt::Display for ThresholdReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { name, value, low, high, .. } = self;
        write!(f, "the threshold {name} is {value} (between {low} and {high})")
    }
}

impl Thresholds {
    /// Makes these its thresholds. One that it had under the same declaration keeps what it learnt.
    pub fn declare<'a>(
        &mut self,
        declared: impl IntoIterator<Item = (&'a str, Declaration)>,
        seed: u64,
    ) {
        let mut known = std::mem::take(&mut self.0);
        for (name, declaration) in declared {
            let kept = known.swap_remove(name).filter(|it| it.declaration == declaration);
            let new = || Threshold::new(declaration, seed ^ stable_hash(name)).ok();
            self.0.extend(kept.or_else(new).map(|threshold| (name.to_owned(), threshold)));
        }
    }

    /// Gives feedback to the threshold of this name, or to all.
    pub fn reinforce(
        &mut self,
        name: Option<&str>,
        feedback: Feedback,
    ) -> Result<(), ThresholdError> {
        let named = self.0.iter_mut().filter(|(own, _)| name.is_none_or(|name| name == *own));
        for (_, threshold) in named {
            match feedback {
                Feedback::Reward(reward) => threshold.reward(reward)?,
                Feedback::EndTrial => threshold.end_trial(),
            }
        }
        Ok(())
    }

    /// The state of each.
    pub fn reports(&self) -> Vec<ThresholdReport> {
        let report = |(name, threshold): (&String, &Threshold)| ThresholdReport {
            name: name.clone(),
            value: threshold.value,
            low: threshold.declaration.low,
            high: threshold.declaration.high,
            reopenings: threshold.search.reopenings,
        };
        self.0.iter().map(report).collect()
    }
}

//! Thresholds as they are stored, in versions 1 and 2.

use serde::{Deserialize, Serialize};

use super::{Declaration, Reinforcement, Threshold, Thresholds, ValueSearch};
use crate::learning::record::count;

/// Thresholds by name.
#[derive(Serialize, Deserialize)]
pub struct ThresholdsRecord(Vec<(String, ThresholdRecord)>);

#[derive(Serialize, Deserialize)]
pub(super) struct ThresholdRecord {
    /// The least, greatest and initial value.
    declared: [f64; 3],
    /// The step of the paper's rule; none for the settling rule.
    step: Option<f64>,
    value: f64,
    earned: f64,
    /// In twentieths of the range, as are the points of the trials.
    point: usize,
    initial_position: f64,
    trials: Vec<(usize, f64)>,
    surprises: [(f64, usize); 2],
    seed: u64,
    reopenings: u64,
}

impl ThresholdsRecord {
    /// What is stored of them.
    pub fn of(thresholds: &Thresholds) -> Self {
        Self(
            thresholds.0.iter().map(|(name, it)| (name.clone(), ThresholdRecord::of(it))).collect(),
        )
    }

    /// The thresholds, unless the record is damaged.
    pub fn restore(self) -> Option<Thresholds> {
        let named = self.0.into_iter().map(|(name, it)| Some((name, it.restore()?)));
        named.collect::<Option<_>>().map(Thresholds)
    }
}

impl ThresholdRecord {
    pub fn of(Threshold { declaration, value, earned, search }: &Threshold) -> Self {
        Self {
            declared: [declaration.low, declaration.high, declaration.initial],
            step: match declaration.rule {
                Reinforcement::Settling => None,
                Reinforcement::Paper { step } => Some(step),
            },
            value: *value,
            earned: *earned,
            point: search.point,
            initial_position: search.initial,
            trials: search.trials.iter().copied().collect(),
            surprises: search.surprises,
            seed: search.seed,
            reopenings: search.reopenings,
        }
    }

    pub fn restore(self) -> Option<Threshold> {
        let Self { declared: [low, high, initial], value, earned, point, surprises, seed, .. } =
            self;
        let rule = self.step.map_or(Reinforcement::Settling, |step| Reinforcement::Paper { step });
        let fresh = Threshold::new(Declaration { low, high, initial, rule }, seed).ok()?;
        count(surprises[0].1.max(surprises[1].1) as u64)?;
        let (initial, trials) = (self.initial_position, self.trials.into());
        let reopenings = count(self.reopenings)?;
        let search = ValueSearch { point, initial, trials, surprises, seed, reopenings };
        (low..=high).contains(&value).then_some(Threshold { value, earned, search, ..fresh })
    }
}

//! A belief about a failure rate: a distribution over a few fixed rates.

use serde::{Deserialize, Serialize};

use super::settings::AdaptiveSettings;

const LEVELS: usize = 10;
/// Finer near zero, where the difference between good options lies.
const RATES: [f32; LEVELS] = [0.0002, 0.015, 0.05, 0.1, 0.17, 0.3, 0.5, 0.7, 0.88, 0.998];

/// Fitting a prior stops early, and counts a few leaves of unknown kind, so that it cannot overfit.
const FITTING_ROUNDS: usize = 4;
const IMAGINED_LEAVES: f32 = 4.0;

/// The chance of each of the fixed rates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate([f32; LEVELS]);

/// How likely some counts are at each rate, over the greatest of these, with that one's logarithm.
pub struct Likelihood([f32; LEVELS], f32);

impl Likelihood {
    pub fn of(successes: u32, failures: u32) -> Self {
        let (successes, failures) = (successes as f32, failures as f32);
        let logs = RATES.map(|rate| failures * rate.ln() + successes * (1.0 - rate).ln());
        let most = logs.into_iter().fold(f32::MIN, f32::max);
        Self(logs.map(|log| (log - most).max(-30.0).exp()), most)
    }
}

impl Rate {
    /// What is believed of an option in a world of unknown kind.
    pub const UNKNOWN: Self = Self([0.4, 0.05, 0.06, 0.05, 0.04, 0.04, 0.04, 0.04, 0.03, 0.25]);

    /// Certainty of the first fixed rate from this one up.
    pub fn near(rate: f32) -> Self {
        let level = RATES.partition_point(|&other| other < rate).min(LEVELS - 1);
        Self(std::array::from_fn(|other| f32::from(u8::from(other == level))))
    }

    /// This belief, with a share of `other` in it.
    #[inline]
    pub fn blend(&self, other: &Self, share: f32) -> Self {
        Self(std::array::from_fn(|level| self.0[level] + share * (other.0[level] - self.0[level])))
    }

    /// The chance of failure.
    #[inline]
    pub fn mean(&self) -> f32 {
        self.0.iter().zip(RATES).map(|(chance, rate)| chance * rate).sum()
    }

    /// Bayes' rule for one outcome.
    pub fn observe(&mut self, failed: bool) {
        let total = if failed { self.mean() } else { 1.0 - self.mean() };
        for (chance, rate) in self.0.iter_mut().zip(RATES) {
            // The floor keeps the arithmetic away from subnormal numbers, which are slow.
            *chance = (*chance * if failed { rate } else { 1.0 - rate } / total).max(1e-20);
        }
        let sum: f32 = self.0.iter().sum();
        self.0.iter_mut().for_each(|chance| *chance /= sum);
    }

    /// The prior that best fits some leaves, by expectation maximisation, and the logarithm of their
    /// likelihood under it. Each comes with the number of leaves that have such counts.
    pub fn fit(leaves: &[(&Likelihood, f32)]) -> (Self, f32) {
        let mut prior = Self::UNKNOWN;
        let joint = |prior: &Self, leaf: &Likelihood| -> [f32; LEVELS] {
            std::array::from_fn(|level| prior.0[level] * leaf.0[level])
        };
        for _ in 0..FITTING_ROUNDS {
            let mut sums = Self::UNKNOWN.0.map(|chance| chance * IMAGINED_LEAVES);
            for &(leaf, count) in leaves {
                let joint = joint(&prior, leaf);
                let scale = count / joint.iter().sum::<f32>();
                sums.iter_mut().zip(joint).for_each(|(sum, joint)| *sum += scale * joint);
            }
            let total: f32 = sums.iter().sum();
            prior = Self(sums.map(|sum| sum / total));
        }
        let logs = leaves
            .iter()
            .map(|&(leaf, count)| count * (leaf.1 + joint(&prior, leaf).iter().sum::<f32>().ln()));
        (prior, logs.sum())
    }

    /// The optimistic failure rate: the known rate that one would just give up to try this option,
    /// if a better find could be used `horizon` times. It approximates the Gittins index.
    pub fn index(&self, settings: &AdaptiveSettings) -> f32 {
        let horizon = settings.horizon as f32;
        let (mut weighted, mut weight) = (self.mean(), 1.0);
        for (chance, rate) in self.0.iter().zip(RATES) {
            if rate * weight >= weighted {
                break;
            }
            weighted += horizon * chance * rate;
            weight += horizon * chance;
        }
        weighted / weight
    }
}

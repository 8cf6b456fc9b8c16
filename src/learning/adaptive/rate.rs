//! A belief about a failure rate: a distribution over a grid of rates.

use std::array::from_fn;
use std::sync::LazyLock;

pub const LEVELS: usize = 20;
/// No failure rate is closer than this to 0 or 1.
pub const MIN_RATE: f32 = 2e-4;
/// The prior chance that an option always works, and also that it always fails.
const EXTREME_PRIOR: f32 = 0.22;
/// The rounds of fitting a prior, and the pseudo-leaves that hold the default. Both limit
/// overfitting.
const FITTING_ROUNDS: usize = 4;

/// Evenly spaced in the arcsine of the root, so that neighbours are everywhere as hard to tell apart.
static RATES: LazyLock<[f32; LEVELS]> = LazyLock::new(|| {
    let angle = |level| std::f32::consts::FRAC_PI_2 * level as f32 / (LEVELS - 1) as f32;
    from_fn(|level| angle(level).sin().powi(2).clamp(MIN_RATE, 1.0 - MIN_RATE))
});

/// The chance of each rate of the grid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate(pub [f32; LEVELS]);

/// The likelihood of some counts at each rate, divided by its maximum; and the log of that maximum.
pub struct Likelihood([f32; LEVELS], f32);

impl Likelihood {
    pub fn of(successes: u32, failures: u32) -> Self {
        let (successes, failures) = (successes as f32, failures as f32);
        let logs = RATES.map(|rate| failures * rate.ln() + successes * (1.0 - rate).ln());
        let most = logs.into_iter().fold(f32::MIN, f32::max);
        Self(logs.map(|log| (log - most).max(-30.0).exp()), most)
    }
}

/// The prior before any evidence.
impl Default for Rate {
    fn default() -> Self {
        let end = |level| if level == 0 || level == LEVELS - 1 { EXTREME_PRIOR } else { 0.0 };
        Self(from_fn(|level| end(level) + (1.0 - 2.0 * EXTREME_PRIOR) / LEVELS as f32))
    }
}

impl Rate {
    /// A belief from weights on any rates, each of which goes to the nearest on the grid.
    pub fn from_weights(weights: impl IntoIterator<Item = (f32, f32)>) -> Self {
        let mut chances = [f32::MIN_POSITIVE; LEVELS];
        for (rate, weight) in weights {
            let distance = |level: &usize| (RATES[*level] - rate).abs();
            let nearest = (0..LEVELS).min_by(|a, b| distance(a).total_cmp(&distance(b)));
            chances[nearest.unwrap_or(0)] += weight;
        }
        Self::normalised(chances)
    }

    /// Each rate of the grid, with its chance.
    pub fn weights(&self) -> impl Iterator<Item = (f32, f32)> {
        RATES.into_iter().zip(self.0)
    }

    fn normalised(chances: [f32; LEVELS]) -> Self {
        let total: f32 = chances.iter().sum();
        // The floor keeps the arithmetic away from subnormal numbers, which are slow.
        Self(chances.map(|chance| (chance / total).max(1e-20)))
    }

    /// This belief, with a share of `other` in it.
    #[inline]
    pub fn blend(&self, other: &Self, share: f32) -> Self {
        Self(from_fn(|level| self.0[level] + share * (other.0[level] - self.0[level])))
    }

    /// The chance of failure.
    #[inline]
    pub fn mean(&self) -> f32 {
        self.weights().map(|(rate, chance)| chance * rate).sum()
    }

    /// Bayes' rule for one outcome, which a cause would have made a failure with the chance
    /// `hazard`.
    pub fn observe(&mut self, failed: bool, hazard: f32) {
        let rates = &*RATES;
        let likelihood = |rate: f32| if failed { rate + hazard * (1.0 - rate) } else { 1.0 - rate };
        *self = Self::normalised(from_fn(|level| self.0[level] * likelihood(rates[level])));
    }

    /// The prior that best fits some leaves, by expectation maximisation, and the logarithm of their
    /// likelihood under it. Each comes with the number of leaves that have such counts.
    pub fn fit(leaves: &[(&Likelihood, f32)]) -> (Self, f32) {
        let mut prior = Self::default();
        let joint = |prior: &Self, leaf: &Likelihood| -> [f32; LEVELS] {
            from_fn(|level| prior.0[level] * leaf.0[level])
        };
        for _ in 0..FITTING_ROUNDS {
            let mut sums = Self::default().0.map(|chance| chance * FITTING_ROUNDS as f32);
            for &(leaf, count) in leaves {
                let joint = joint(&prior, leaf);
                let scale = count / joint.iter().sum::<f32>();
                sums.iter_mut().zip(joint).for_each(|(sum, joint)| *sum += scale * joint);
            }
            prior = Self::normalised(sums);
        }
        let logs = leaves
            .iter()
            .map(|&(leaf, count)| count * (leaf.1 + joint(&prior, leaf).iter().sum::<f32>().ln()));
        (prior, logs.sum())
    }

    /// The optimistic failure rate: the known rate that one would just give up to try this option,
    /// if a better find could be used `horizon` times. It approximates the Gittins index.
    pub fn index(&self, horizon: f32) -> f32 {
        let (mut weighted, mut weight) = (self.mean(), 1.0);
        for (rate, chance) in self.weights() {
            if rate * weight >= weighted {
                break;
            }
            weighted += horizon * chance * rate;
            weight += horizon * chance;
        }
        weighted / weight
    }
}

//! The search for the position, from 0 to 1, whose trials earn most.
//!
//! Earnings are modelled as a Gaussian process over a grid, fitted to the trials since the last
//! change. The next position has the highest upper confidence bound. A CUSUM test detects changes,
//! and the trials from before a change are forgotten.

use std::collections::VecDeque;

use rand::{RngExt, SeedableRng};

use crate::learning::Random;

/// The positions that can be chosen: each twentieth of the range.
const POINTS: usize = 21;
/// The trials kept. It bounds the stored state, and lets a slow drift be followed.
const MEMORY_TRIALS: usize = 256;
/// Positions this far apart earn much the same.
const LENGTH_SCALE: f64 = 0.2;
/// The variance of earnings between positions, where the variance of all earnings is 1.
const PRIOR_VARIANCE: f64 = 0.5;
/// The least noise assumed, on that scale, which keeps the fit well conditioned.
const MIN_NOISE: f64 = 0.02;
/// The mean width of the upper confidence bound, in standard deviations.
const UCB_WIDTH: f64 = 0.8;
/// While evidence is thin, it favours positions near the programmer's guess over the extremes.
const DEPARTURE_PENALTY: f64 = 6.0;
/// Surprises of up to this many standard deviations are put down to chance.
const CUSUM_SLACK: f64 = 0.75;
/// One trial counts for no more than this, so that a rare disaster is not taken for a change.
const MAX_SURPRISE: f64 = 2.5;
/// The sum of surprises, beyond the slack, that shows a change.
const CUSUM_THRESHOLD: f64 = 6.5;
/// Inflates the noise while there are few trials, which may underestimate it by half. Without this,
/// one false alarm leads to the next.
const FEW_TRIALS: f64 = 8.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ValueSearch {
    pub point: usize,
    pub initial: f64,
    /// The point and the earnings of each trial since the last change.
    pub trials: VecDeque<(usize, f64)>,
    /// For a rise and for a fall: the sum of surprises, and how many trials it has lasted.
    pub surprises: [(f64, usize); 2],
    pub seed: u64,
    pub reopenings: u64,
}

/// What each point is thought to earn, in the rewards' own units.
struct Fit {
    means: [f64; POINTS],
    variances: [f64; POINTS],
    noise: f64,
}

impl ValueSearch {
    pub fn new(position: f64, seed: u64) -> Self {
        let point = (position * (POINTS - 1) as f64).round() as usize;
        Self { point, initial: position, seed, ..Self::default() }
    }

    /// Takes the earnings of the current position, and returns the next.
    pub fn learn(&mut self, earned: f64) -> f64 {
        let point = self.point.min(POINTS - 1);
        // Trials since the CUSUM left zero are left out, or the fit would absorb the change.
        let held_out = self.surprises[0].1.max(self.surprises[1].1).min(self.trials.len() / 2);
        let fit = self.fit(self.trials.len() - held_out);
        let allowance = 1.0 + FEW_TRIALS / (self.trials.len() + 1) as f64;
        let spread = ((fit.variances[point] + fit.noise) * allowance).sqrt();
        let surprise = ((earned - fit.means[point]) / spread).clamp(-MAX_SURPRISE, MAX_SURPRISE);
        self.trials.push_back((point, earned));
        let kept = self.detect_change(surprise).unwrap_or(MEMORY_TRIALS);
        self.trials.drain(..self.trials.len().saturating_sub(kept));
        self.point = self.choose();
        position(self.point)
    }

    /// How many of the latest trials belong to a changed world, if it has changed.
    fn detect_change(&mut self, surprise: f64) -> Option<usize> {
        for ((sum, length), sign) in self.surprises.iter_mut().zip([1.0, -1.0]) {
            *sum = (*sum + sign * surprise - CUSUM_SLACK).max(0.0);
            *length = if *sum > 0.0 { *length + 1 } else { 0 };
        }
        let &(_, length) = self.surprises.iter().find(|(sum, _)| *sum > CUSUM_THRESHOLD)?;
        self.surprises = [(0.0, 0); 2];
        self.reopenings += 1;
        Some(length)
    }

    fn choose(&mut self) -> usize {
        let mut random = Random::seed_from_u64(self.seed);
        self.seed = random.random();
        let fit = self.fit(self.trials.len());
        // Varying the width keeps thresholds that share rewards from moving in step.
        let width = UCB_WIDTH * random.random_range(0.0..2.0);
        let penalty = DEPARTURE_PENALTY * (fit.noise / (self.trials.len() + 1) as f64).sqrt();
        let score = |point: usize| {
            let departure = (position(point) - self.initial).powi(2);
            fit.means[point] + width * fit.variances[point].sqrt() - penalty * departure
        };
        (0..POINTS).max_by(|&a, &b| score(a).total_cmp(&score(b))).unwrap_or(self.point)
    }

    /// Fits the oldest `trials` trials.
    fn fit(&self, trials: usize) -> Fit {
        let count = trials.max(1) as f64;
        let mean = self.trials.range(..trials).map(|trial| trial.1).sum::<f64>() / count;
        let mut groups = [(0.0, 0.0, 0.0); POINTS];
        for &(point, earned) in self.trials.range(..trials) {
            let (trials, sum, squares) = &mut groups[point.min(POINTS - 1)];
            *trials += 1.0;
            *sum += earned - mean;
            *squares += (earned - mean).powi(2);
        }
        // Equal earnings give no scale; any tiny one makes the first difference a surprise.
        let floor = (mean * 1e-9).powi(2).max(1e-100);
        let variance = (groups.iter().map(|group| group.2).sum::<f64>() / count).max(floor);
        let tried = || groups.iter().enumerate().filter(|(_, group)| group.0 > 0.0);
        let within: f64 = tried().map(|(_, (n, sum, squares))| squares - sum * sum / n).sum();
        let repeats: f64 = tried().map(|(_, group)| group.0 - 1.0).sum();
        let noise = ((within + variance) / (repeats + 2.0)).max(MIN_NOISE * variance);

        let mut means = [mean; POINTS];
        let mut covariance: [[f64; POINTS]; POINTS] = std::array::from_fn(|row| {
            std::array::from_fn(|column| {
                // The Matérn 3/2 kernel: unlike a Gaussian one, it allows for sharp peaks.
                let gap = (position(row) - position(column)).abs() / LENGTH_SCALE;
                PRIOR_VARIANCE * variance * (1.0 + gap) * (-gap).exp()
            })
        });
        for (point, (trials, sum, _)) in tried() {
            let (shared, error) = (covariance[point], mean + sum / trials - means[point]);
            for (row, covariances) in covariance.iter_mut().enumerate() {
                let gain = shared[row] / (shared[point] + noise / trials);
                means[row] += gain * error;
                covariances.iter_mut().zip(shared).for_each(|(cell, other)| *cell -= gain * other);
            }
        }
        Fit { means, variances: std::array::from_fn(|at| covariance[at][at].max(0.0)), noise }
    }
}

fn position(point: usize) -> f64 {
    point as f64 / (POINTS - 1) as f64
}

//! The part of a regression that predicts.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::forest::{TREES, Tree, leaves};
use super::linear::{Encoder, Linear};
use super::stack::Inputs;
use crate::learning::adaptive::code::Code;
use crate::learning::adaptive::window::SAMPLE_SIZE;

/// The share of a neighbourhood that the option's overall mean counts for.
const SHRINKAGE: f32 = 0.04;
/// The exploration bonus, in standard errors: for few tries overall, and for few on similar rows.
const BONUS: f32 = 0.15;
const LOCAL_BONUS: f32 = 0.014;

/// What is known of one option.
#[derive(Clone, Copy, Default)]
pub struct Arm {
    pub key: u64,
    /// The number of its latest row.
    pub used: usize,
    /// Exponentially decayed totals: of its rows, their targets, and what was clipped off outliers.
    pub count: f32,
    pub sum: f32,
    pub cut_off: f32,
    pub latest_error: f32,
    /// How its targets differ from the stack's estimates: on average, and with the rows' difficulty.
    pub corrections: [f32; 2],
}

/// A trained model. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Predictor {
    /// The columns that name an option.
    pub(super) identity: SmallVec<[usize; 4]>,
    pub(super) arms: Vec<Arm>,
    pub(super) trees: Arc<Vec<Arc<Tree>>>,
    /// How many rows it has learnt.
    pub(super) seen: usize,
    /// The option and target of each row from the number `first` on. Copies share the room for more.
    pub(super) outcomes: Arc<[OnceLock<(u8, f32)>]>,
    pub(super) first: usize,
    pub(super) encoder: Arc<Encoder>,
    pub(super) linear: Linear,
    pub(super) weights: Inputs,
    /// The mean of the options' means, the mean square of targets about it, and of errors.
    pub(super) centre: f32,
    pub(super) spread: f32,
    pub(super) noise: f32,
    /// The neighbourhood that was last asked for, which the learner will want for the same row.
    pub(super) latest: Arc<Mutex<Option<Arc<Neighbourhood>>>>,
}

/// The rows similar to one row. Options that differ only in their identity share it.
pub struct Neighbourhood {
    row: Vec<Code>,
    pub(super) encoded: Vec<f32>,
    /// The row's leaf in each tree.
    pub(super) leaves: [usize; TREES],
    /// For each option, its share of the neighbours, and the weighted sum of their targets.
    shares: Vec<(f32, f32)>,
    /// How far the neighbours' targets exceed their options' means.
    difficulty: f32,
    /// The linear model's estimate for each option, and their mean.
    linear: Vec<f32>,
    mean_linear: f32,
}

/// An expected loss.
#[derive(Clone, Copy)]
pub struct Prediction {
    pub mean: f32,
    /// How much lower it might be, for a horizon of one use.
    pub bonus: f32,
    /// The share of similar rows that took this option, and the rows since it was last taken.
    pub familiarity: f32,
    pub idle: usize,
    /// The stack's inputs and estimate, the inputs of the corrections, and the estimate with those.
    pub(super) inputs: Inputs,
    pub(super) stacked: f32,
    pub(super) difficulty: f32,
    pub(super) corrected: f32,
}

impl Predictor {
    pub fn key(&self, row: &[Code]) -> u64 {
        self.identity.iter().fold(0, |hash, &column| row[column].mix(hash))
    }

    pub(super) fn mean_of(&self, arm: &Arm) -> f32 {
        (arm.sum + self.centre) / (arm.count + 1.0)
    }

    /// Each option's share of the rows in some leaves, and the weighted sum of their targets. A
    /// row's weight grows faster than the number of leaves that it is in.
    fn shares(&self, leaves: &[usize]) -> Vec<(f32, f32)> {
        let (mut nearness, mut near) = (vec![0.0_f32; self.seen - self.first], Vec::new());
        near.reserve(leaves.len() * SAMPLE_SIZE / 2);
        for (tree, &leaf) in self.trees.iter().zip(leaves) {
            let (start, rows) = (near.len(), tree.rows(leaf).skip_while(|&row| row >= self.seen));
            near.extend(rows.map_while(|row| row.checked_sub(self.first)).take(SAMPLE_SIZE / 2));
            let weight = ((near.len() - start) as f32).recip();
            near[start..].iter().for_each(|&row| nearness[row] += weight);
        }
        let mut shares = vec![(0.0, 0.0); self.arms.len()];
        let (sums, mut total) = (&mut shares[..], 0.0);
        for row in near {
            let weight = std::mem::take(&mut nearness[row]);
            let (weight, outcome) = (weight * weight.sqrt(), self.outcomes[row].get());
            let Some(&(arm, target)) = outcome else { continue };
            let (share, sum) = &mut sums[usize::from(arm)];
            (*share, *sum, total) = (*share + weight, *sum + weight * target, total + weight);
        }
        let scale = total.max(f32::EPSILON).recip();
        sums.iter_mut().for_each(|(share, sum)| (*share, *sum) = (*share * scale, *sum * scale));
        shares
    }

    /// Whether a row differs from a neighbourhood's only in the option.
    fn is_within(&self, near: &Neighbourhood, row: &[Code]) -> bool {
        let differs = |&column: &usize| usize::from(near.row[column] != row[column]);
        near.row.len() == row.len()
            && near.row.iter().zip(row).filter(|(a, b)| a != b).count()
                == self.identity.iter().map(differs).sum::<usize>()
    }

    pub(super) fn neighbourhood(&self, row: &[Code]) -> Arc<Neighbourhood> {
        if let Some(near) = self.latest.lock().clone().filter(|near| self.is_within(near, row)) {
            return near;
        }
        let (leaves, encoded) = (leaves(&self.trees, row), self.encoder.encode(|it| row[it]));
        let shares = self.shares(&leaves);
        let arms = shares.iter().zip(&self.arms);
        let difficulty = arms.map(|((share, sum), arm)| sum - share * self.mean_of(arm)).sum();
        let linear: Vec<_> = self.linear.predict(&encoded).take(shares.len() + 1).collect();
        let mean_linear = linear[..shares.len()].iter().sum::<f32>() / shares.len().max(1) as f32;
        let row = row.to_vec();
        let near = Neighbourhood { row, encoded, leaves, shares, difficulty, linear, mean_linear };
        self.latest.lock().insert(Arc::new(near)).clone()
    }

    /// `near` is kept for the next option of the same choice, on this same predictor.
    pub fn predict(&self, row: &[Code], near: &mut Option<Arc<Neighbourhood>>) -> Prediction {
        near.take_if(|near| !self.is_within(near, row));
        self.predict_from(near.get_or_insert_with(|| self.neighbourhood(row)), row)
    }

    pub(super) fn predict_from(&self, near: &Neighbourhood, row: &[Code]) -> Prediction {
        let key = self.key(row);
        let index = self.arms.iter().position(|arm| arm.key == key).unwrap_or(self.arms.len());
        let arm = self.arms.get(index).copied().unwrap_or_default();
        let (share, sum) = near.shares.get(index).copied().unwrap_or_default();
        let (overall, unknown) = (self.mean_of(&arm), SHRINKAGE / (share + SHRINKAGE));
        let local = (sum + SHRINKAGE * overall) / (share + SHRINKAGE) - self.centre;
        let deviation = self.spread.sqrt();
        let inputs = [
            local,
            near.linear[index],
            near.mean_linear,
            overall - self.centre,
            arm.latest_error,
            unknown * (near.difficulty - (sum - share * overall)),
            unknown * near.linear[index],
            share * local,
            share * deviation,
            deviation,
        ];
        let stacked =
            self.centre + inputs.iter().zip(self.weights).map(|(a, b)| a * b).sum::<f32>();
        let corrected = stacked + arm.corrections[0] + arm.corrections[1] * near.difficulty;
        let bonus = BONUS / (arm.count + SHRINKAGE).sqrt() + LOCAL_BONUS * unknown.sqrt();
        Prediction {
            mean: corrected + arm.cut_off / arm.count.max(1.0),
            bonus: bonus * self.noise.sqrt(),
            familiarity: share,
            idle: self.seen - arm.used,
            inputs,
            stacked,
            difficulty: near.difficulty,
            corrected,
        }
    }
}

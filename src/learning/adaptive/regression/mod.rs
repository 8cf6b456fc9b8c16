//! A regression from an option's features to a loss, for goals whose outcomes no small table fits.
//!
//! A forest finds like rows, a linear model adds up weak features, and a stack combines their
//! estimates with the option's own mean, its latest errors, and how the other options did nearby.

mod forest;
mod linear;
mod stack;

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use self::forest::{Grower, Node};
use self::linear::{Encoder, Linear};
use self::stack::{Inputs, Stack};
use super::catalog::Schema;
use super::code::{Code, PLAN, Row, scramble};
use super::window::{MAX_ROWS, Record, Window};

const TREES: usize = 20;
/// One tree is grown afresh each time that the rows have grown by one part in this many.
const REGROWTH: usize = 32;
/// How many old rows the linear model is shown again for each new one.
const REPLAYS: usize = 8;
/// With more options than this, they are told apart by their features and not by name.
const MAX_ARMS: usize = 64;
/// The share of a neighbourhood that the option's overall mean counts for.
const SHRINKAGE: f32 = 0.05;
/// What is kept of an option's latest errors from one row to the next.
const RECENCY: f32 = 0.7;
/// The bonus for exploring, in standard errors: for an option seldom tried at all, and for one not
/// tried on like rows.
const BONUS: f32 = 0.22;
const LOCAL_BONUS: f32 = 0.008;

/// The next number below `end` from a stream that hashes a counter, which is quicker than the policy's own.
#[inline]
fn draw(state: &mut u64, end: usize) -> usize {
    *state += 1;
    (((scramble(*state) >> 32) * end as u64) >> 32) as usize
}

/// Which number in a record is predicted, if the record has it.
pub type Target = fn(&Record) -> Option<f32>;

#[derive(Clone, Copy)]
pub struct Sample {
    /// Its place in the window, counting the rows that have been dropped.
    row: u64,
    arm: u32,
    target: f32,
}

#[derive(Clone, Copy, Default)]
struct Arm {
    key: u64,
    /// These two fade as the window moves on.
    count: f32,
    sum: f32,
    latest_error: f32,
}

/// The part of a regression that predicts. It is cheap to copy.
#[derive(Clone, Default)]
pub struct Predictor {
    /// The columns that name an option.
    identity: SmallVec<[usize; 4]>,
    arms: Vec<Arm>,
    trees: Vec<Arc<Node>>,
    encoder: Arc<Encoder>,
    linear: Linear,
    weights: Inputs,
    /// The mean of the options' means, the mean square of targets about it, and of errors.
    centre: f32,
    spread: f32,
    noise: f32,
}

/// The rows like one row. Options that differ only in name share it.
#[derive(Default)]
pub struct Neighbourhood {
    context: Row,
    encoded: Vec<f32>,
    /// For each option, its share of the neighbours, and the weighted sum of their targets.
    shares: SmallVec<[(f32, f32); 16]>,
    /// How far the neighbours' targets exceed their options' means.
    excess: f32,
    /// The linear model's estimate for each option, and their mean.
    linear: SmallVec<[f32; 16]>,
    mean_linear: f32,
}

/// An expected loss.
#[derive(Clone, Copy)]
pub struct Prediction {
    pub mean: f32,
    /// How much lower it might be, for a horizon of one use.
    pub bonus: f32,
    /// The share of the like rows in which this option was taken.
    pub familiarity: f32,
    inputs: Inputs,
}

impl Predictor {
    pub fn key(&self, value: impl Fn(usize) -> Code) -> u64 {
        self.identity.iter().fold(0, |hash, &column| value(column).mix(hash))
    }

    fn mean_of(&self, arm: &Arm) -> f32 {
        (arm.sum + self.centre) / (arm.count + 1.0)
    }

    /// Has `near` hold the rows like this one, unless it does already.
    fn gather(&self, row: &[Code], near: &mut Neighbourhood) {
        if near.context.len() == row.len() {
            self.identity.iter().for_each(|&column| near.context[column] = row[column]);
            if near.context[..] == *row {
                return;
            }
        }
        let mut shares: SmallVec<_> = smallvec![(0.0, 0.0); self.arms.len()];
        for neighbours in self.trees.iter().map(|tree| tree.neighbours(row)) {
            let weight = ((TREES * neighbours.len()) as f32).recip();
            for sample in neighbours {
                let (share, sum) = &mut shares[sample.arm as usize];
                (*share, *sum) = (*share + weight, *sum + weight * sample.target);
            }
        }
        let excess = shares
            .iter()
            .zip(&self.arms)
            .map(|((share, sum), arm)| sum - share * self.mean_of(arm));
        let (excess, encoded) = (excess.sum(), self.encoder.encode(|column| row[column]));
        let linear: SmallVec<_> =
            (0..=self.arms.len()).map(|arm| self.linear.predict(arm, &encoded)).collect();
        let mean_linear =
            linear[..self.arms.len()].iter().sum::<f32>() / self.arms.len().max(1) as f32;
        *near = Neighbourhood { context: row.into(), encoded, shares, excess, linear, mean_linear };
    }

    /// `near` may come from an earlier call on this same predictor.
    pub fn predict(&self, row: &[Code], near: &mut Neighbourhood) -> Prediction {
        self.gather(row, near);
        let key = self.key(|column| row[column]);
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
            unknown * (near.excess - (sum - share * overall)),
            share * local,
            share * deviation,
            unknown * deviation,
            deviation,
        ];
        let mean = self.centre + inputs.iter().zip(self.weights).map(|(a, b)| a * b).sum::<f32>();
        let bonus = BONUS / (arm.count + SHRINKAGE).sqrt() + LOCAL_BONUS * unknown.sqrt();
        Prediction { mean, bonus: bonus * self.noise.sqrt(), familiarity: share, inputs }
    }
}

/// A predictor, with what it takes to go on training it.
pub struct Regression {
    pub predictor: Predictor,
    target: Target,
    /// The columns that are features.
    columns: Vec<usize>,
    /// Each with its encoded row.
    samples: VecDeque<(Sample, Vec<f32>)>,
    stack: Stack,
    /// The neighbours of the row that was last asked about, until the next is learnt.
    near: Neighbourhood,
    /// The columns of the latest splits of many rows, which are tried more often than others.
    useful: Vec<usize>,
    random: u64,
    /// How many rows it has learnt, and at which counts a tree and the encoder are next made afresh.
    seen: usize,
    regrow_at: usize,
    refit_at: usize,
}

impl Regression {
    /// A regression that has learnt all the rows of a window.
    pub fn new(schema: &Schema, window: &Window, target: Target) -> Self {
        Self::by_columns(schema.identity[..].into(), window, target, window.records.len())
    }

    fn by_columns(
        identity: SmallVec<[usize; 4]>,
        window: &Window,
        target: Target,
        rows: usize,
    ) -> Self {
        let trees = (0..TREES).map(|_| Arc::new(Node::Leaf(Vec::new()))).collect();
        let stack = Stack::default();
        let mut regression = Self {
            predictor: Predictor {
                identity,
                trees,
                weights: stack.weights,
                ..Predictor::default()
            },
            target,
            columns: Vec::new(),
            samples: VecDeque::new(),
            stack,
            near: Neighbourhood::default(),
            useful: Vec::new(),
            random: window.dropped,
            seen: 0,
            regrow_at: 0,
            refit_at: 0,
        };
        (0..rows).for_each(|row| _ = regression.learn_row(window, row));
        regression
    }

    /// What it expects of a row that it is about to learn.
    pub fn expect(&mut self, row: &[Code]) -> f32 {
        self.predictor.predict(row, &mut self.near).mean
    }

    /// Learns the newest row of the window, and gives what it had predicted for it.
    pub fn learn(&mut self, window: &Window) -> Option<f32> {
        self.learn_row(window, window.records.len() - 1)
    }

    fn learn_row(&mut self, window: &Window, index: usize) -> Option<f32> {
        let target = (self.target)(&window.records[index])?;
        if self.predictor.arms.len() == MAX_ARMS && self.predictor.identity.len() > 1 {
            *self = Self::by_columns(smallvec![PLAN], window, self.target, index);
        }
        let row: Row = window.columns.iter().map(|codes| codes[index]).collect();
        if self.seen == 0 {
            // Until there is more to go by, targets are taken to vary by about their own size.
            let centre = if window.records[index].cost == Some(target) { target } else { 0.5 };
            let square = (centre * centre).max(f32::EPSILON.powi(2));
            (self.predictor.centre, self.predictor.spread, self.predictor.noise) =
                (centre, square, square);
        }
        if self.seen >= self.refit_at {
            self.refit_encoder(window);
        }
        let mut near = std::mem::take(&mut self.near);
        let prediction = self.predictor.predict(&row, &mut near);
        self.seen += 1;
        let arm = self.count(&row, target, &prediction);
        let sample = Sample { row: window.dropped + index as u64, arm, target };
        while self.samples.pop_front_if(|(it, _)| it.row < window.dropped).is_some() {}
        self.samples.push_back((sample, near.encoded));
        self.grow_trees(window, sample);
        self.replay(REPLAYS);
        self.train_linear(self.samples.len() - 1);
        Some(prediction.mean)
    }

    /// Updates the stack and the running means, and gives the index of the row's option.
    fn count(&mut self, row: &[Code], target: f32, prediction: &Prediction) -> u32 {
        let predictor = &mut self.predictor;
        let (error, scale) = (target - prediction.mean, predictor.spread.sqrt().recip());
        self.stack.correct(
            prediction.inputs.map(|it| it * scale),
            error * scale,
            (MAX_ROWS * MAX_ARMS) as f64,
        );
        predictor.weights = self.stack.weights;
        let key = predictor.key(|column| row[column]);
        let known = predictor.arms.iter().position(|arm| arm.key == key);
        let index = known.unwrap_or(predictor.arms.len().min(MAX_ARMS - 1));
        if index == predictor.arms.len() {
            predictor.arms.push(Arm { key, ..Arm::default() });
        }
        let kept = 1.0 - (MAX_ROWS as f32).recip();
        for arm in &mut predictor.arms {
            (arm.count, arm.sum) = (arm.count * kept, arm.sum * kept);
            arm.latest_error =
                if arm.latest_error.is_normal() { arm.latest_error * RECENCY } else { 0.0 };
        }
        let arm = &mut predictor.arms[index];
        (arm.count, arm.sum) = (arm.count + 1.0, arm.sum + target);
        arm.latest_error += (target - predictor.centre - prediction.inputs[0]) / 2.0;
        let means = predictor.arms.iter().map(|arm| predictor.mean_of(arm));
        predictor.centre = means.sum::<f32>() / predictor.arms.len() as f32;
        let rows = (self.seen + 1).min(MAX_ROWS) as f32;
        let average = |mean: f32, value: f32| {
            (mean + (value * value - mean) / rows).max(f32::EPSILON.powi(2))
        };
        predictor.spread = average(predictor.spread, target - predictor.centre);
        predictor.noise = average(predictor.noise, error);
        index as u32
    }

    fn grow_trees(&mut self, window: &Window, sample: Sample) {
        let Predictor { trees, arms, centre, .. } = &mut self.predictor;
        let (columns, random) = (&self.columns[..], &mut self.random);
        let mut grower = Grower {
            window,
            columns,
            arms: arms.len(),
            centre: *centre,
            useful: &mut self.useful,
            random,
        };
        trees.iter_mut().for_each(|tree| grower.insert(tree, sample));
        if self.seen >= self.regrow_at {
            self.regrow_at = self.seen + 1 + self.samples.len() / REGROWTH;
            trees.rotate_left(1);
            trees[TREES - 1] = Arc::new(grower.grow(self.samples.iter().map(|it| it.0).collect()));
        }
    }

    /// Ranks the features afresh, and trains the linear model anew on them.
    fn refit_encoder(&mut self, window: &Window) {
        self.refit_at = self.seen + (1 + self.seen / 2).min(MAX_ROWS);
        let varies = |column: usize| window.columns[column].windows(2).any(|two| two[0] != two[1]);
        let is_feature =
            |column: &usize| !self.predictor.identity.contains(column) && varies(*column);
        self.columns = (0..window.columns.len()).filter(is_feature).collect();
        self.near = Neighbourhood::default();
        let encoder = Encoder::fit(window, &self.columns);
        while self.samples.pop_front_if(|(it, _)| it.row < window.dropped).is_some() {}
        for (sample, encoded) in &mut self.samples {
            *encoded = encoder
                .encode(|column| window.value((sample.row - window.dropped) as usize, column));
        }
        (self.predictor.encoder, self.predictor.linear) = (Arc::new(encoder), Linear::default());
        self.replay(REPLAYS * self.samples.len());
    }

    fn replay(&mut self, rows: usize) {
        for _ in 0..rows {
            let index = draw(&mut self.random, self.samples.len());
            self.train_linear(index);
        }
    }

    fn train_linear(&mut self, index: usize) {
        let (Sample { arm, target, .. }, encoded) = &self.samples[index];
        let Predictor { linear, arms, centre, .. } = &mut self.predictor;
        let rows = [self.samples.len() as f32, arms[*arm as usize].count];
        linear.step(*arm as usize, encoded, target - *centre, rows);
    }
}

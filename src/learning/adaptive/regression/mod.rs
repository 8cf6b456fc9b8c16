//! A regression from an option's features to a loss, for goals whose outcomes no small table fits.
//!
//! A forest finds similar rows, and a linear model adds up weak features. Stacking combines their
//! estimates with the option's mean, its latest errors, and how other options did on similar rows.

mod forest;
mod linear;
mod predictor;
mod stack;

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use smallvec::{SmallVec, smallvec};

use self::forest::{Example, Grower};
use self::linear::{Encoder, Linear};
use self::predictor::Arm;
pub use self::predictor::{Neighbourhood, Prediction, Predictor};
use self::stack::Stack;
use super::catalog::Schema;
use super::code::{Code, PLAN, Row, scramble};
use super::window::{MAX_ROWS, Record, SAMPLE_SIZE, Window};

/// How many old rows the linear model replays for each new one. After a change of encoder, each row
/// is replayed the square of this many times.
const REPLAYS: usize = 3;
/// With this many options or more, they are told apart by their features and not by name.
const MAX_ARMS: usize = 64;
/// What is kept of an option's latest errors from one row to the next.
const ERROR_DECAY: f32 = 0.65;

/// A random number below `end`. Hashing a counter is faster than the policy's generator.
#[inline]
fn draw(state: &mut u64, end: usize) -> usize {
    *state += 1;
    (((scramble(*state) >> 32) * end as u64) >> 32) as usize
}

/// Which number in a record is predicted, if the record has it.
#[derive(Clone, Copy)]
pub enum Target {
    Chance(fn(&Record) -> Option<bool>),
    Cost(fn(&Record) -> Option<f32>),
}

impl Target {
    pub fn of(self, record: &Record) -> Option<f32> {
        match self {
            Self::Chance(event) => event(record).map(f32::from),
            Self::Cost(cost) => cost(record),
        }
    }
}

/// A row that has been learnt.
struct Sample {
    /// Its place in the window, counting the rows that have been dropped.
    place: u64,
    arm: u8,
    target: f32,
    encoded: Vec<f32>,
}

/// A predictor, with what it takes to go on training it.
#[derive(Default)]
pub struct Regression {
    pub predictor: Predictor,
    /// The columns that are features.
    columns: Vec<usize>,
    samples: VecDeque<Sample>,
    stack: Stack,
    /// The mean distance of targets from the centre, outliers included.
    distance: f32,
    /// The columns of the latest splits of many rows, which are tried more often than others.
    useful: Vec<usize>,
    random: u64,
    /// The count of rows at which the encoder is next made afresh.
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
        let mut regression = Self { random: window.dropped, ..Self::default() };
        (regression.predictor.identity, regression.predictor.weights) =
            (identity, regression.stack.weights);
        (0..rows).for_each(|row| _ = regression.learn_row(window, row, target));
        regression
    }

    /// Learns the newest row of the window, and gives what it had predicted for it.
    pub fn learn(&mut self, window: &Window, target: Target) -> Option<f32> {
        self.learn_row(window, window.records.len() - 1, target)
    }

    fn learn_row(&mut self, window: &Window, index: usize, kind: Target) -> Option<f32> {
        let target = kind.of(&window.records[index])?;
        if self.predictor.arms.len() == MAX_ARMS && self.predictor.identity.len() > 1 {
            *self = Self::by_columns(smallvec![PLAN], window, kind, index);
        }
        let row: Row = window.columns.iter().map(|codes| codes[index]).collect();
        if self.predictor.seen == 0 {
            // Until there is more to go by, targets are taken to vary by about their own size.
            let centre = if matches!(kind, Target::Cost(_)) { target } else { 0.5 };
            let (predictor, square) = (&mut self.predictor, centre * centre);
            (predictor.centre, predictor.spread, predictor.noise) = (centre, square, square);
            self.distance = centre.abs();
        }
        while self.samples.pop_front_if(|it| it.place < window.dropped).is_some() {}
        if self.predictor.seen >= self.refit_at {
            self.refit_encoder(window);
        }
        let near = self.predictor.neighbourhood(&row);
        let prediction = self.predictor.predict_from(&near, &row);
        self.predictor.latest = Arc::default();
        let (encoded, leaves) = (near.encoded.clone(), near.leaves);
        let (arm, target) = self.count(&row, target, &prediction);
        self.samples.push_back(Sample {
            place: window.dropped + index as u64,
            arm,
            target,
            encoded,
        });
        self.add_to_forest(window, &leaves);
        self.replay(REPLAYS);
        self.train_linear(self.samples.len() - 1);
        Some(prediction.mean)
    }

    /// Updates the stack and the running means. Gives the index of the row's option and the clipped
    /// target. The clipped-off part counts only towards the option's mean.
    fn count(&mut self, row: &[Code], whole: f32, prediction: &Prediction) -> (u8, f32) {
        let predictor = &mut self.predictor;
        predictor.seen += 1;
        let (centre, rows) = (predictor.centre, (predictor.seen + 1).min(MAX_ROWS) as f32);
        let limit = SAMPLE_SIZE as f32 * self.distance;
        let target = whole.clamp(centre - limit, centre + limit);
        let average =
            |mean: f32, value: f32| (mean + (value - mean) / rows).max(f32::EPSILON.powi(4));
        let error = target - prediction.corrected;
        self.distance = average(self.distance, (whole - centre).abs());
        predictor.spread = average(predictor.spread, (target - centre).powi(2));
        predictor.noise = average(predictor.noise, error * error);

        let scale = predictor.spread.sqrt().recip();
        let inputs = prediction.inputs.map(|it| it * scale);
        let memory = (MAX_ROWS * MAX_ARMS) as f64;
        self.stack.correct(inputs, (target - prediction.stacked) * scale, memory);
        predictor.weights = self.stack.weights;

        let key = predictor.key(row);
        let known = predictor.arms.iter().position(|arm| arm.key == key);
        let index = known.unwrap_or(predictor.arms.len().min(MAX_ARMS - 1));
        if index == predictor.arms.len() {
            predictor.arms.push(Arm { key, ..Arm::default() });
        }
        let fade = |it: f32, kept: f32| if it.is_normal() { it * kept } else { 0.0 };
        let kept = 1.0 - (MAX_ROWS as f32).recip();
        for arm in &mut predictor.arms {
            [arm.count, arm.sum, arm.cut_off] =
                [arm.count, arm.sum, arm.cut_off].map(|it| fade(it, kept));
            arm.latest_error = fade(arm.latest_error, ERROR_DECAY);
        }
        let arm = &mut predictor.arms[index];
        (arm.used, arm.count) = (predictor.seen, arm.count + 1.0);
        (arm.sum, arm.cut_off) = (arm.sum + target, arm.cut_off + (whole - target));
        arm.latest_error += (target - centre - prediction.inputs[0]) / 2.0;
        let difficulty = prediction.difficulty * scale;
        let step = error / (arm.count + SAMPLE_SIZE as f32 + difficulty * difficulty);
        arm.corrections[0] += step;
        arm.corrections[1] += step * difficulty * scale;
        let means = predictor.arms.iter().map(|arm| predictor.mean_of(arm));
        predictor.centre = means.sum::<f32>() / predictor.arms.len() as f32;
        (index as u8, target)
    }

    /// Puts the newest row into its leaves. Trees that have no room for it are grown afresh.
    fn add_to_forest(&mut self, window: &Window, leaves: &[usize]) {
        let Predictor { trees, arms, seen, outcomes, first, .. } = &mut self.predictor;
        let (newest, oldest) = (*seen - 1, *seen - self.samples.len());
        let outcome = |it: &Sample| (it.arm, it.target);
        if let Some((slot, sample)) = outcomes.get(newest - *first).zip(self.samples.back()) {
            slot.get_or_init(|| outcome(sample));
        } else {
            let room = (0..=self.samples.len() / 4).map(|_| OnceLock::new());
            let known = self.samples.iter().map(|it| outcome(it).into());
            (*outcomes, *first) = (known.chain(room).collect(), oldest);
        }
        let example = |(it, row): (&Sample, u16)| Example {
            row,
            place: (it.place - window.dropped) as u16,
            arm: it.arm,
            target: it.target,
        };
        let (columns, useful, random) = (&self.columns[..], &mut self.useful, &mut self.random);
        let mut grower = Grower { window, columns, useful, arms: arms.len(), random };
        for (index, &leaf) in leaves.iter().enumerate() {
            if trees.get(index).is_some_and(|tree| tree.insert(leaf, newest)) {
                continue;
            }
            let tree = grower.grow(oldest, self.samples.iter().zip(0..).map(example).collect());
            let trees = Arc::make_mut(trees);
            trees.splice(index..trees.len().min(index + 1), [Arc::new(tree)]);
        }
    }

    /// Ranks the features afresh, and trains the linear model anew on them.
    fn refit_encoder(&mut self, window: &Window) {
        self.refit_at = self.predictor.seen + (1 + self.predictor.seen).min(MAX_ROWS);
        let varies = |column: usize| window.columns[column].windows(2).any(|two| two[0] != two[1]);
        let is_feature =
            |column: &usize| !self.predictor.identity.contains(column) && varies(*column);
        self.columns = (0..window.columns.len()).filter(is_feature).collect();
        self.predictor.latest = Arc::default();
        let encoder = Encoder::fit(window, &self.columns);
        for sample in &mut self.samples {
            let place = (sample.place - window.dropped) as usize;
            sample.encoded = encoder.encode(|column| window.columns[column][place]);
        }
        (self.predictor.encoder, self.predictor.linear) = (Arc::new(encoder), Linear::default());
        self.replay(REPLAYS * REPLAYS * self.samples.len());
    }

    fn replay(&mut self, rows: usize) {
        for _ in 0..rows {
            let index = draw(&mut self.random, self.samples.len());
            self.train_linear(index);
        }
    }

    fn train_linear(&mut self, index: usize) {
        let Sample { arm, target, encoded, .. } = &self.samples[index];
        let Predictor { linear, arms, centre, .. } = &mut self.predictor;
        let rows = [self.samples.len() as f32, arms[usize::from(*arm)].count];
        linear.step(usize::from(*arm), encoded, target - *centre, rows);
    }
}

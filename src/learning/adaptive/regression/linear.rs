//! Ridge regression on ranks, by stochastic gradient descent. It adds up many weak features, which
//! trees cannot.

use crate::learning::adaptive::code::Code;
use crate::learning::adaptive::window::{SAMPLE, Window};

const LEARNING_RATE: f32 = 0.06;
/// The penalty on an option's weights, in rows.
const RIDGE: f32 = 0.5;
/// Sums are taken over this many lanes at once, so that they compile to vector instructions.
const LANES: usize = 8;

/// Turns a row into numbers of about equal spread, and of about unit length together.
#[derive(Default)]
pub struct Encoder {
    /// For each column with several numbers, some of them in order, each with its rank.
    ranks: Vec<(usize, Vec<(Code, f32)>)>,
    /// The categories that recur, each with its column and its share of the rows.
    categories: Vec<(usize, Code, f32)>,
}

impl Encoder {
    pub fn fit(window: &Window, columns: &[usize]) -> Self {
        let mut encoder = Self::default();
        for &column in columns {
            let all = &window.columns[column];
            let mut codes: Vec<Code> =
                all.iter().copied().step_by(all.len().div_ceil(4 * SAMPLE).max(1)).collect();
            codes.sort_unstable();
            let (others, numbers) = codes.split_at(codes.partition_point(|code| !code.is_number()));
            for same in others.chunk_by(Code::eq).filter(|same| same[0] != Code::MISSING) {
                if same.len() > 1.max(codes.len() / SAMPLE) && same.len() < codes.len() {
                    encoder.categories.push((
                        column,
                        same[0],
                        same.len() as f32 / codes.len() as f32,
                    ));
                }
            }
            let mut below = 0.0;
            let rank = |same: &[Code]| {
                let share = same.len() as f32 / numbers.len() as f32;
                below += share;
                (same[0], (below - share / 2.0 - 0.5) * 12.0_f32.sqrt())
            };
            let ranks: Vec<_> = numbers.chunk_by(Code::eq).map(rank).collect();
            encoder.ranks.extend((ranks.len() > 1).then_some((column, ranks)));
        }
        encoder
    }

    /// How many numbers a row becomes.
    pub fn width(&self) -> usize {
        (1 + self.ranks.len() + self.categories.len()).next_multiple_of(LANES)
    }

    /// A missing number counts as the median.
    pub fn encode(&self, value: impl Fn(usize) -> Code) -> Vec<f32> {
        let scale = ((self.ranks.len() + self.categories.len()).max(1) as f32).sqrt().recip();
        let rank = |(column, ranks): &(usize, Vec<(Code, f32)>)| {
            let code = value(*column);
            let place = || ranks.partition_point(|&(other, _)| other < code).min(ranks.len() - 1);
            if code.is_number() { scale * ranks[place()].1 } else { 0.0 }
        };
        let category = |&(column, code, share): &(usize, Code, f32)| {
            2.0 * scale * (f32::from(u8::from(value(column) == code)) - share)
        };
        let mut encoded = Vec::with_capacity(self.width());
        encoded.push(0.5);
        encoded.extend(self.ranks.iter().map(rank).chain(self.categories.iter().map(category)));
        encoded.resize(self.width(), 0.0);
        encoded
    }
}

/// The weights that all options share, and then each one's own.
#[derive(Clone, Default)]
pub struct Linear(Vec<f32>);

#[inline]
fn dot(one: &[f32], other: &[f32]) -> f32 {
    let mut sums = [0.0; LANES];
    for (one, other) in one.as_chunks::<LANES>().0.iter().zip(other.as_chunks::<LANES>().0) {
        (0..LANES).for_each(|lane| sums[lane] += one[lane] * other[lane]);
    }
    sums.iter().sum()
}

impl Linear {
    pub fn predict(&self, arm: usize, encoded: &[f32]) -> f32 {
        let mut blocks = self.0.chunks_exact(encoded.len());
        [blocks.next(), blocks.nth(arm)].into_iter().flatten().map(|it| dot(it, encoded)).sum()
    }

    /// One step of descent. `rows` is how many rows there are in all, and how many of this option.
    pub fn step(&mut self, arm: usize, encoded: &[f32], target: f32, rows: [f32; 2]) {
        let width = encoded.len();
        self.0.resize(self.0.len().max((arm + 2) * width), 0.0);
        let step = LEARNING_RATE * (target - self.predict(arm, encoded));
        for (block, rows, step) in [(0, rows[0], step / 2.0), (arm + 1, rows[1], step)] {
            let kept = 1.0 - LEARNING_RATE * RIDGE / (rows + 1.0);
            let weights = self.0[block * width..][..width].iter_mut();
            weights
                .zip(encoded)
                .for_each(|(weight, input)| *weight = *weight * kept + step * input);
        }
    }
}

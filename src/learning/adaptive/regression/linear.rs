//! Ridge regression on ranks, by stochastic gradient descent. It adds up many weak features, which
//! trees cannot.

use std::array::from_fn;

use crate::learning::adaptive::code::Code;
use crate::learning::adaptive::window::{SAMPLE_SIZE, Window};

const LEARNING_RATE: f32 = 0.11;
/// The penalty on an option's weights, in rows.
const RIDGE: f32 = 0.2;
/// A number is ranked among this many of its column's.
const QUANTILES: usize = 16;
/// Sums are taken over this many lanes at once, so that they compile to vector instructions.
const LANES: usize = 8;

/// Turns a row into numbers of about equal spread, and of about unit length together.
#[derive(Default)]
pub struct Encoder {
    /// For each column with several numbers, its quantiles, each with its rank.
    ranks: Vec<(usize, [Code; QUANTILES], [f32; QUANTILES])>,
    /// The categories that recur, each with its column and its share of the rows.
    categories: Vec<(usize, Code, f32)>,
}

impl Encoder {
    pub fn fit(window: &Window, columns: &[usize]) -> Self {
        let mut encoder = Self::default();
        for &column in columns {
            let all = &window.columns[column];
            let mut codes: Vec<Code> =
                all.iter().copied().step_by(all.len().div_ceil(2 * SAMPLE_SIZE).max(1)).collect();
            codes.sort_unstable();
            let (others, numbers) = codes.split_at(codes.partition_point(|code| !code.is_number()));
            let category =
                |same: &[Code]| (column, same[0], same.len() as f32 / codes.len() as f32);
            let recurs = |same: &&[Code]| {
                same[0] != Code::MISSING
                    && (1.max(codes.len() / SAMPLE_SIZE) + 1..codes.len()).contains(&same.len())
            };
            encoder.categories.extend(others.chunk_by(Code::eq).filter(recurs).map(category));
            // A flag needs no ranks.
            if numbers.chunk_by(Code::eq).nth(2).is_none() {
                let set = numbers.chunk_by(Code::eq).nth(1);
                encoder.categories.extend(set.map(category));
                continue;
            }
            let quantiles = from_fn(|index| numbers[index * (numbers.len() - 1) / (QUANTILES - 1)]);
            let rank = |code: Code| {
                let below = numbers.partition_point(|&other| other < code);
                let places = below + numbers.partition_point(|&other| other <= code);
                (places as f32 / numbers.len() as f32 - 1.0) * 3.0_f32.sqrt()
            };
            encoder.ranks.push((column, quantiles, quantiles.map(rank)));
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
        let rank = |(column, quantiles, ranks): &(usize, [Code; QUANTILES], [f32; QUANTILES])| {
            let code = value(*column);
            let place = quantiles[..QUANTILES - 1].partition_point(|&other| other < code);
            if code.is_number() { scale * ranks[place] } else { 0.0 }
        };
        let category = |&(column, code, share): &(usize, Code, f32)| {
            2.0 * scale * (f32::from(value(column) == code) - share)
        };
        let mut encoded = vec![0.0; self.width()];
        let (ranks, categories) = encoded[1..].split_at_mut(self.ranks.len());
        ranks.iter_mut().zip(&self.ranks).for_each(|(input, it)| *input = rank(it));
        categories.iter_mut().zip(&self.categories).for_each(|(input, it)| *input = category(it));
        encoded[0] = 0.5;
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
    fn apply(&self, block: usize, encoded: &[f32]) -> f32 {
        self.0.get(block * encoded.len()..).map_or(0.0, |weights| dot(weights, encoded))
    }

    /// The estimate for each option, and then for any new one.
    pub fn predict(&self, encoded: &[f32]) -> impl Iterator<Item = f32> {
        let shared = self.apply(0, encoded);
        (1..).map(move |block| shared + self.apply(block, encoded))
    }

    /// One step of descent. `rows` is how many rows there are in all, and how many of this option.
    pub fn step(&mut self, arm: usize, encoded: &[f32], target: f32, rows: [f32; 2]) {
        let width = encoded.len();
        self.0.resize(self.0.len().max((arm + 2) * width), 0.0);
        let step = LEARNING_RATE * (target - self.apply(0, encoded) - self.apply(arm + 1, encoded));
        for (block, rows, step) in [(0, rows[0], step / 2.0), (arm + 1, rows[1], step)] {
            let kept = 1.0 - LEARNING_RATE * RIDGE / (rows + 1.0);
            let weights = self.0[block * width..][..width].iter_mut();
            weights
                .zip(encoded)
                .for_each(|(weight, input)| *weight = *weight * kept + step * input);
        }
    }
}

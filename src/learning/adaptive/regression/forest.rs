//! Extremely randomised trees that grow as rows arrive. All options share them: their job is to
//! find the rows that are like a new one in the ways that have mattered.

use std::sync::Arc;

use super::{Sample, draw};
use crate::learning::adaptive::code::Code;
use crate::learning::adaptive::window::{SAMPLE, Window};

/// A leaf with more rows than this is split, unless they all tell the same story.
const LEAF_ROWS: usize = 7;
/// How many random tests compete for each split.
const TESTS: usize = 12;
/// How many columns of recent large splits are remembered. Up to half of all tests are on those.
const MAX_USEFUL: usize = 256;

/// Copies share all but the paths that have changed since.
#[derive(Clone)]
pub enum Node {
    Leaf(Vec<Sample>),
    Split(Test, [Arc<Node>; 2]),
}

/// Whether a column has this category, or at least this number.
#[derive(Clone, Copy)]
pub struct Test(usize, Code);

impl Test {
    #[inline]
    fn side(self, code: Code) -> usize {
        usize::from(if self.1.is_number() { code >= self.1 } else { code == self.1 })
    }
}

impl Node {
    /// The rows of the leaf that a row falls into.
    #[inline]
    pub fn neighbours(&self, row: &[Code]) -> &[Sample] {
        let mut node = self;
        loop {
            match node {
                Node::Leaf(samples) => return samples,
                Node::Split(test, sides) => node = &sides[test.side(row[test.0])],
            }
        }
    }
}

/// What it takes to grow a tree.
pub struct Grower<'a> {
    pub window: &'a Window,
    /// The columns that may be tested.
    pub columns: &'a [usize],
    pub useful: &'a mut Vec<usize>,
    pub arms: usize,
    /// What is expected of a row before its features are known.
    pub centre: f32,
    /// The state of its random stream.
    pub random: &'a mut u64,
}

impl Grower<'_> {
    #[inline]
    fn value(&self, sample: &Sample, column: usize) -> Code {
        self.window.columns[column][(sample.row - self.window.dropped) as usize]
    }

    pub fn insert(&mut self, mut node: &mut Arc<Node>, sample: Sample) {
        loop {
            if let Node::Leaf(samples) = &**node {
                let kept = samples.iter().filter(|it| it.row >= self.window.dropped);
                *node = Arc::new(self.grow(kept.copied().chain([sample]).collect()));
                return;
            }
            let Node::Split(test, sides) = Arc::make_mut(node) else { return };
            node = &mut sides[test.side(self.value(&sample, test.0))];
        }
    }

    /// A tree over some rows, the oldest first. A leaf that cannot be split keeps only the newest.
    pub fn grow(&mut self, mut samples: Vec<Sample>) -> Node {
        let is_pure = || {
            samples.windows(2).all(|two| (two[0].arm, two[0].target) == (two[1].arm, two[1].target))
        };
        let tests = match samples.len() {
            ..=LEAF_ROWS => 0,
            ..=SAMPLE if is_pure() => 0,
            rows => TESTS.min(rows / 2 + 1),
        };
        let mut best: Option<(f32, Test)> = None;
        for _ in 0..tests {
            let Some(test) = self.draw_test(&samples) else { continue };
            let gain = self.gain(&samples, test);
            best = best.filter(|best| best.0 >= gain).or(Some((gain, test)));
        }
        let Some((_, test)) = best else {
            samples.drain(..samples.len().saturating_sub(SAMPLE));
            return Node::Leaf(samples);
        };
        if samples.len() >= SAMPLE / 2 {
            match self.useful.get_mut(draw(self.random, MAX_USEFUL)) {
                Some(column) => *column = test.0,
                None => self.useful.push(test.0),
            }
        }
        let (mut low, mut high) =
            (Vec::with_capacity(samples.len()), Vec::with_capacity(samples.len()));
        for sample in samples {
            [&mut low, &mut high][test.side(self.value(&sample, test.0))].push(sample);
        }
        Node::Split(test, [low, high].map(|side| Arc::new(crate::term::deep(|| self.grow(side)))))
    }

    /// A test that parts two rows picked at random. A cut lies anywhere between their numbers.
    fn draw_test(&mut self, samples: &[Sample]) -> Option<Test> {
        let known = self.useful.get(draw(self.random, 2 * MAX_USEFUL));
        let column = *known.or_else(|| self.columns.get(draw(self.random, self.columns.len())))?;
        let mut value = || {
            let index = draw(self.random, samples.len());
            self.value(&samples[index], column)
        };
        let one = value();
        let other = std::iter::repeat_with(value).take(LEAF_ROWS).find(|&other| other != one)?;
        let (low, high) = (one.min(other), one.max(other));
        let cut = low.as_number().zip(high.as_number()).map(|(low, high)| {
            let share = draw(self.random, 1 << 16) as f64 / f64::from(1 << 16);
            Code::number(low * share + high * (1.0 - share))
        });
        Some(Test(
            column,
            cut.filter(|&cut| low < cut && cut <= high).unwrap_or(if one.is_number() {
                high
            } else {
                one
            }),
        ))
    }

    /// How much of the targets' variance a test explains, for each option and for all together.
    fn gain(&self, samples: &[Sample], test: Test) -> f32 {
        let (mut sums, mut counts) = ([[0.0; super::MAX_ARMS]; 2], [0.0_f32; 2]);
        for sample in samples.iter().step_by(samples.len().div_ceil(SAMPLE)) {
            let side = test.side(self.value(sample, test.0));
            sums[side][sample.arm as usize] += sample.target - self.centre;
            counts[side] += 1.0;
        }
        let explained = |side: usize| {
            let sums = &sums[side][..self.arms];
            let (own, total): (f32, f32) =
                (sums.iter().map(|sum| sum * sum).sum(), sums.iter().sum());
            (own + total * total / 2.0) / counts[side].max(1.0)
        };
        explained(0) + explained(1)
    }
}

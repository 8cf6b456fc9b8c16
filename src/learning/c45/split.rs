//! Choosing a node's test: the best gain ratio among the tests of at least average gain.

use std::array::from_fn;
use std::sync::LazyLock;

use super::table::{Column, Grid};
use super::{Example, Options, TOLERANCE, sum, total};

/// J48 lets a gain fall short of the average by this much.
const GAIN_SLACK: f64 = 1e-3;
/// A category with this many values for each example is left out of the average gain.
const MANY_VALUES: f64 = 0.3;
/// Each side of a cut must hold a tenth of the weight per class, but never more than this.
const MAX_SIDE_WEIGHT: f64 = 25.0;
/// An example with a missing value goes down every branch, so such a split has few of them.
const MAX_BRANCHES_WITH_MISSING: usize = 64;
/// Most weights are whole numbers below this, and their logarithms are looked up.
const TABULATED_WEIGHTS: u32 = 4096;

/// What a node asks of a column.
#[derive(Clone, Copy, Debug)]
pub(super) struct Test {
    pub column: usize,
    /// The last slot on the low side of an ordered column. A category has a branch for each slot.
    pub cut: Option<u32>,
}

struct Scored {
    test: Test,
    gain: f64,
    ratio: f64,
}

/// The search for tests, with buffers that last from node to node.
pub(super) struct Splitter<'a, const CLASSES: usize> {
    grid: &'a Grid,
    options: &'a Options,
    /// Whether each column counts towards the average gain.
    averaged: Vec<bool>,
    /// The weight of each class in each slot; all zero between nodes.
    tally: Vec<[f64; CLASSES]>,
    /// The slots of the column in hand that hold any weight, in order.
    present: Vec<u32>,
    logarithms: &'static [f64],
}

impl<'a, const CLASSES: usize> Splitter<'a, CLASSES> {
    pub fn new(grid: &'a Grid, options: &'a Options, weight: f64) -> Self {
        static LOGARITHMS: LazyLock<Vec<f64>> = LazyLock::new(|| {
            (0..TABULATED_WEIGHTS).map(|weight| f64::from(weight.max(1)).log2()).collect()
        });
        let few = |column: &Column| {
            column.ordered || MANY_VALUES * weight - column.slots.len() as f64 > TOLERANCE
        };
        let all = !grid.columns.iter().any(few);
        let averaged = grid.columns.iter().map(|column| all || few(column)).collect();
        let tally = vec![[0.0; CLASSES]; grid.levels.len()];
        Self { grid, options, averaged, tally, present: Vec::new(), logarithms: &LOGARITHMS }
    }

    /// The test for a node, if any helps. Drops from `columns` those that have one value here.
    pub fn best(
        &mut self,
        examples: &[Example],
        weight: f64,
        columns: &mut Vec<usize>,
    ) -> Option<Test> {
        let tally = &mut self.tally[..];
        for example in examples {
            let row = self.grid.row(example);
            // Adding to all classes at once is one vector instruction.
            let weights: [f64; CLASSES] = from_fn(|class| example.weight_of(class));
            for &column in &*columns {
                let counts = &mut tally[row[column] as usize];
                *counts = sum(counts, &weights);
            }
        }
        let mut scored = Vec::with_capacity(columns.len());
        columns.retain(|&column| {
            self.find_present(column, examples);
            let varies = self.present.len() > 1;
            scored.extend(varies.then(|| self.score(column, weight)).flatten());
            for slot in self.present.iter().chain([&self.grid.columns[column].slots.end]) {
                self.tally[*slot as usize] = [0.0; CLASSES];
            }
            varies
        });
        let averaged = || scored.iter().filter(|split| self.averaged[split.test.column]);
        averaged().next()?;
        let average = averaged().map(|split| split.gain).sum::<f64>() / averaged().count() as f64;
        let (mut best, mut ratio) = (None, 0.0);
        for split in scored {
            if split.gain >= average - GAIN_SLACK && split.ratio - ratio > TOLERANCE {
                (best, ratio) = (Some(split.test), split.ratio);
            }
        }
        best
    }

    #[inline]
    fn counts(&self, slot: u32) -> &[f64; CLASSES] {
        &self.tally[slot as usize]
    }

    /// Scans the column's slots or sorts the node's, whichever are fewer.
    fn find_present(&mut self, column: usize, examples: &[Example]) {
        let slots = self.grid.columns[column].slots.clone();
        let mut present = std::mem::take(&mut self.present);
        present.clear();
        if slots.len() <= 8 * examples.len() {
            // Without a branch, which would be mispredicted half of the time.
            present.resize(slots.len(), 0);
            let mut found = 0;
            for slot in slots {
                present[found] = slot;
                found += usize::from(total(self.counts(slot)) > 0.0);
            }
            present.truncate(found);
        } else {
            let held = examples.iter().map(|example| self.grid.row(example)[column]);
            present.extend(held.filter(|slot| slots.contains(slot)));
            present.sort_unstable();
            present.dedup();
        }
        self.present = present;
    }

    /// w log₂ w.
    #[inline]
    fn bits(&self, weight: f64) -> f64 {
        let whole = weight as u32;
        match self.logarithms.get(whole as usize) {
            Some(logarithm) if f64::from(whole) == weight => weight * logarithm,
            _ if weight < TOLERANCE => 0.0,
            _ => weight * weight.log2(),
        }
    }

    /// The entropy of the classes, times their weight.
    #[inline]
    fn entropy(&self, counts: &[f64; CLASSES]) -> f64 {
        self.bits(total(counts)) - counts.iter().map(|&count| self.bits(count)).sum::<f64>()
    }

    fn score(&self, column: usize, weight: f64) -> Option<Scored> {
        let known =
            self.present.iter().fold([0.0; CLASSES], |known, &slot| sum(&known, self.counts(slot)));
        let missing = total(self.counts(self.grid.columns[column].slots.end));
        let (cut, saved, branch_bits) = if self.grid.columns[column].ordered {
            self.best_cut(&known, weight)?
        } else if missing > 0.0 && self.present.len() > MAX_BRANCHES_WITH_MISSING {
            return None;
        } else {
            self.branch_on_each(&known)?
        };
        let spread = self.bits(weight) - branch_bits - self.bits(missing);
        let saved = if saved.abs() < TOLERANCE { 0.0 } else { saved };
        let ratio = if spread.abs() < TOLERANCE { 0.0 } else { saved / spread };
        Some(Scored { test: Test { column, cut }, gain: saved / weight, ratio })
    }

    /// No cut, the entropy that a branch for each value saves, and the branches' `bits`.
    fn branch_on_each(&self, known: &[f64; CLASSES]) -> Option<(Option<u32>, f64, f64)> {
        let (mut saved, mut branch_bits, mut large) = (self.entropy(known), 0.0, 0);
        for counts in self.present.iter().map(|&slot| self.counts(slot)) {
            saved -= self.entropy(counts);
            branch_bits += self.bits(total(counts));
            large += usize::from(total(counts) > self.options.min_leaf - TOLERANCE);
        }
        (large >= 2).then_some((None, saved, branch_bits))
    }

    /// The best cut, the entropy that it saves less the cost of naming it, and the sides' `bits`.
    fn best_cut(&self, known: &[f64; CLASSES], weight: f64) -> Option<(Option<u32>, f64, f64)> {
        let (before, known_weight) = (self.entropy(known), total(known));
        let least = (0.1 * known_weight / CLASSES as f64).min(MAX_SIDE_WEIGHT);
        let least = least.max(self.options.min_leaf) - TOLERANCE;
        let mut low = [0.0; CLASSES];
        let (mut best, mut most_saved, mut cuts) = (None, 0.0, 0.0);
        for pair in self.present.windows(2) {
            low = sum(&low, self.counts(pair[0]));
            let high = from_fn(|class| known[class] - low[class]);
            if total(&low) > least && total(&high) > least {
                cuts += 1.0;
                let saved = before - self.entropy(&low) - self.entropy(&high);
                if saved - most_saved > TOLERANCE * weight {
                    (best, most_saved) = (Some((pair[0], pair[1], total(&low))), saved);
                }
            }
        }
        let (below, above, low_weight) = best?;
        let saved = most_saved - self.bits(cuts) / cuts;
        let side_bits = self.bits(low_weight) + self.bits(known_weight - low_weight);
        (saved > TOLERANCE * weight).then(|| (Some(self.cut(below, above)), saved, side_bits))
    }

    /// C4.5 cuts at the greatest value in all the data that does not pass the midpoint.
    fn cut(&self, below: u32, above: u32) -> u32 {
        let number = |slot: u32| self.grid.levels[slot as usize].as_number().unwrap_or_default();
        let middle = number(below) / 2.0 + number(above) / 2.0 + TOLERANCE;
        let between = &self.grid.levels[below as usize + 1..above as usize];
        below + between.partition_point(|level| level.as_number() < Some(middle)) as u32
    }
}

//! A bounded window of the options taken for one goal, and what came of each.

use serde::{Deserialize, Serialize};

use super::catalog::Schema;
use super::code::{Code, PLAN, Relation, Test, scramble};

/// The window holds about this many values, which keeps the stored state small.
const VALUES: usize = 24_000;
/// The rows kept, however wide or narrow the goal is.
const ROWS: std::ops::RangeInclusive<usize> = 1024..=4096;
/// How many values of a column are looked at to learn its spread.
const SAMPLE: usize = 64;

/// What came of the option in one row.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Record {
    pub episode: u64,
    /// The number of the outcome; the options of one path share it.
    pub outcome: u64,
    /// For a failure, how likely it was on what was known then.
    pub failure: Option<f32>,
    /// Whether the table counted it.
    pub tabled: bool,
}

/// The window, by column, oldest row first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub records: Vec<Record>,
    pub columns: Vec<Vec<Code>>,
    /// Whether older rows have been dropped.
    pub truncated: bool,
}

impl History {
    pub fn push(&mut self, row: &[Code], record: Record) {
        let rows = self.records.len();
        if self.columns.len() < row.len() {
            self.columns.resize(row.len(), vec![Code::MISSING; rows]);
        }
        for (index, column) in self.columns.iter_mut().enumerate() {
            column.push(row.get(index).copied().unwrap_or_default());
        }
        self.records.push(record);
        if rows >= (VALUES / self.columns.len()).clamp(*ROWS.start(), *ROWS.end()) {
            self.records.drain(..rows / 4);
            self.columns.iter_mut().for_each(|column| drop(column.drain(..rows / 4)));
            self.truncated = true;
        }
    }

    /// Drops the rows of a plan.
    pub fn remove(&mut self, plan: Code) {
        let Some(plans) = self.columns.get(PLAN).cloned() else { return };
        for column in &mut self.columns {
            let mut owners = plans.iter();
            column.retain(|_| owners.next() != Some(&plan));
        }
        let mut owners = plans.iter();
        self.records.retain(|_| owners.next() != Some(&plan));
    }

    /// The record that is `age` rows older than the newest.
    pub fn aged(&self, age: usize) -> &Record {
        &self.records[self.records.len() - 1 - age]
    }

    /// One bit for each row that passes a test, by age: bit 0 of the first word is the newest.
    pub fn sift(&self, schema: &Schema, test: &Test, words: &mut [u64]) {
        let own = [test.column];
        let columns = if test.is_on_set() { schema.elements(test.column) } else { &own };
        words.fill(0);
        for column in columns.iter().filter_map(|&column| self.columns.get(column)) {
            for (word, codes) in words.iter_mut().zip(column.rchunks(64)) {
                *word |=
                    codes.iter().fold(0, |bits, &code| bits << 1 | u64::from(test.accepts(code)));
            }
        }
        if test.relation == Relation::Lacks {
            for (word, rows) in words.iter_mut().zip(self.records.rchunks(64)) {
                *word ^= u64::MAX >> (64 - rows.len());
            }
        }
    }

    /// The ages of a set of rows, newest first, with one row for each outcome.
    #[inline]
    pub fn outcomes(&self, rows: &[u64]) -> impl Iterator<Item = usize> {
        let (mut word, mut bits, mut last) = (0, rows.first().copied().unwrap_or(0), None);
        std::iter::from_fn(move || {
            loop {
                while bits == 0 {
                    word += 1;
                    bits = *rows.get(word)?;
                }
                let age = 64 * word + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let outcome = self.aged(age).outcome;
                if last.replace(outcome) != Some(outcome) {
                    return Some(age);
                }
            }
        })
    }

    /// A guess at when a condition last held before the row of this age, given that it did in no
    /// older one of the newest `read` rows. `None` if those are all that there have ever been.
    pub fn horizon(&self, age: usize, read: usize) -> Option<u64> {
        let oldest = self.aged(read.min(self.records.len()) - 1).episode;
        let guess = oldest.saturating_sub(self.aged(age).episode - oldest + 2);
        (self.truncated || read < self.records.len()).then_some(guess)
    }
}

/// The distinct values among an even sample of `codes`, in order.
pub fn sample(codes: &[Code]) -> Vec<Code> {
    // The jitter keeps the sample out of step with the rows of an episode.
    let stride = codes.len().div_ceil(SAMPLE).max(1);
    let pick =
        |(index, chunk): (usize, &[Code])| chunk[scramble(index as u64) as usize % chunk.len()];
    let mut values: Vec<Code> = codes.chunks(stride).enumerate().map(pick).collect();
    values.retain(|&code| code != Code::MISSING);
    values.sort_unstable();
    values.dedup();
    values
}

//! A bounded window of the options taken for one goal, and what came of each.

use super::catalog::Schema;
use super::code::{Code, PLAN, Relation, Test, scramble};

/// The most rows that are kept, and the most values. The oldest quarter goes when either is reached.
pub const MAX_ROWS: usize = 4_096;
pub const MAX_VALUES: usize = 1 << 20;
/// The size of a column's sample, and the span of short running means.
pub const SAMPLE_SIZE: usize = 64;

/// What came of the option in one row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record {
    pub episode: u64,
    /// The number of the outcome; the options of one path share it.
    pub outcome: u64,
    pub failed: bool,
    /// The predicted chance of failure without any cause, and the hazard of the causes.
    pub usual: f32,
    pub hazard: f32,
    /// Whether the option was taken in spite of those causes, to see if they had ended.
    pub is_probe: bool,
    /// Whether the outcome is this option's own. A step that only leads to a later choice has none.
    pub is_own: bool,
    /// Whether it failed with no other option to follow, although its plan does not `commit`.
    pub is_final: bool,
    /// What it cost, in units of the failure cost, if there was one.
    pub cost: Option<f32>,
    /// What the whole episode cost. Only rules report it.
    pub episode_cost: Option<f32>,
}

impl Record {
    /// The chance of failure on all that was known at the time.
    pub fn chance(&self) -> f64 {
        f64::from(self.usual + self.hazard * (1.0 - self.usual))
    }
}

/// The window, by column, oldest row first.
#[derive(Clone, Debug, Default)]
pub struct Window {
    pub records: Vec<Record>,
    pub columns: Vec<Vec<Code>>,
    /// How many older rows have been dropped.
    pub dropped: u64,
}

impl Window {
    /// Gives it at least so many columns. The rows that it has lack the new ones.
    pub fn widen(&mut self, columns: usize) {
        if self.columns.len() < columns {
            self.columns.resize(columns, vec![Code::MISSING; self.records.len()]);
        }
    }

    pub fn push(&mut self, row: &[Code], record: Record) {
        let rows = self.records.len();
        self.widen(row.len());
        for (index, column) in self.columns.iter_mut().enumerate() {
            column.push(row.get(index).copied().unwrap_or_default());
        }
        self.records.push(record);
        if rows >= MAX_ROWS.min(MAX_VALUES / self.columns.len()) {
            self.records.drain(..rows / 4);
            self.columns.iter_mut().for_each(|column| drop(column.drain(..rows / 4)));
            self.dropped += rows as u64 / 4;
        }
    }

    /// One row's value in a column, which may be newer than the window's own.
    #[inline]
    pub fn value(&self, row: usize, column: usize) -> Code {
        self.columns.get(column).map_or(Code::MISSING, |codes| codes[row])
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
    pub fn at_age(&self, age: usize) -> &Record {
        &self.records[self.records.len() - 1 - age]
    }

    /// One bit for each row that passes a test, by age: bit 0 of the first word is the newest.
    pub fn matching_rows(&self, schema: &Schema, test: &Test, words: &mut [u64]) {
        let own = [test.column];
        let columns =
            if test.is_on_set() { &schema.columns[test.column].elements[..] } else { &own };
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
                let outcome = self.at_age(age).outcome;
                if last.replace(outcome) != Some(outcome) {
                    return Some(age);
                }
            }
        })
    }

    /// Estimates the episode in which a condition last held before the row of this age, given no
    /// older match in the newest `read` rows. `None` if there have been no other rows.
    pub fn last_match(&self, age: usize, read: usize) -> Option<u64> {
        let oldest = self.at_age(read.min(self.records.len()) - 1).episode;
        let guess = oldest.saturating_sub(self.at_age(age).episode - oldest + 2);
        (self.dropped > 0 || read < self.records.len()).then_some(guess)
    }
}

/// The distinct values among an even sample of `codes`, in order.
pub fn sample(codes: &[Code]) -> Vec<Code> {
    // The jitter keeps the sample out of step with the rows of an episode.
    let stride = codes.len().div_ceil(SAMPLE_SIZE).max(1);
    let pick =
        |(index, chunk): (usize, &[Code])| chunk[scramble(index as u64) as usize % chunk.len()];
    let mut values: Vec<Code> = codes.chunks(stride).enumerate().map(pick).collect();
    values.retain(|&code| code != Code::MISSING);
    values.sort_unstable();
    values.dedup();
    values
}

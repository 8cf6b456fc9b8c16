//! All that is counted for one goal over one span: the window, the table, and when to revise it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::catalog::Schema;
use super::clues::shape;
use super::code::{Code, Test};
use super::history::{History, Record, sample};
use super::regroup::Regrouping;
use super::settings::AdaptiveSettings;
use super::table::{Alarm, Split, Table};

/// The fewest and the most failures between two searches for better splits.
const PATIENCE: std::ops::RangeInclusive<u32> = 3..=1024;
/// What the wait is multiplied by after a search that changed nothing, and after one that did.
const SETTLING: f32 = 1.2;
const STIRRING: f32 = 0.7;
const PATIENCE_AFTER_CHANGE: u32 = 16;
/// Earlier changes than these have left the window.
const CHANGES_KEPT: usize = 8;
/// The outcomes that the habitual failure rate and the recent one are averaged over.
const HABIT_OUTCOMES: u32 = 512;
const RECENT_OUTCOMES: u32 = 48;
/// From this recent failure rate, failure is too common to come from a few avoidable causes.
const BESET: f32 = 0.35;
/// This many failures in a row are an outage, which says nothing about the options.
const OUTAGE: u32 = 128;
/// A foregone step's table is split only if suspects leave this much failure for good.
const CHRONIC: f32 = 0.15;
/// The least and the most failure that a table without splits may explain away.
const NOISE: std::ops::RangeInclusive<f32> = 2e-4..=0.2;
/// The values of each column are sampled afresh after this many episodes.
const SURVEY_EPISODES: u64 = 512;
/// Past this many shapes of causes, all are forgotten.
const MAX_SHAPES: usize = 256;

/// When an option's outcome shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Span {
    /// At the first effect on its path.
    #[default]
    Now,
    /// In the rest of the episode, after that effect went well.
    Later,
}

/// The name of a ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    pub goal: usize,
    pub span: Span,
}

impl Scope {
    pub fn of(goal: usize) -> [Self; 2] {
        [Span::Now, Span::Later].map(|span| Self { goal, span })
    }

    /// Its place in a list of all ledgers.
    pub fn index(self) -> usize {
        2 * self.goal + self.span as usize
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub history: History,
    pub table: Table,
    /// The outermost goal of the episodes in which it is used.
    pub root: usize,
    /// The plans that have been offered beside another option, in order.
    pub contested: Vec<Code>,
    /// How many proven causes have tested each column, and each set of columns.
    pub proofs: BTreeMap<usize, u32>,
    pub shapes: BTreeMap<u64, u32>,
    /// A sample of each column's values, and the episode when it was taken.
    values: Vec<Vec<Code>>,
    surveyed: u64,
    /// The share of failures among the last few hundred outcomes, and among the last few dozen.
    habitual: f32,
    recent: f32,
    tallied: u32,
    /// The episode of the last success, and the failures since.
    pub worked: u64,
    streak: u32,
    /// The evidence that each column of the splits has had.
    merits: Vec<(usize, f32)>,
    alarm: Alarm,
    /// The onsets of the last few changes.
    changes: Vec<u64>,
    /// The failures since the last search for splits, and how many the next one waits for.
    failures: u32,
    patience: u32,
}

impl Ledger {
    /// Notes an outcome that is the table's to count, whether or not it does.
    pub fn tally(&mut self, failed: bool, now: u64) {
        if !failed && self.is_out() {
            (self.habitual, self.recent, self.tallied) = (0.0, 0.0, 0);
        }
        (self.streak, self.worked) =
            if failed { (self.streak.saturating_add(1), self.worked) } else { (0, now) };
        let failed = f32::from(u8::from(failed));
        self.tallied = (self.tallied + 1).min(HABIT_OUTCOMES);
        // The floor keeps the averages away from subnormal numbers, which are slow.
        let average = |mean: f32, over: u32| (mean + (failed - mean) / over as f32).max(1e-4);
        self.habitual = average(self.habitual, self.tallied + 4);
        self.recent = average(self.recent, (self.tallied + 4).min(RECENT_OUTCOMES));
    }

    pub fn is_out(&self) -> bool {
        self.streak >= OUTAGE
    }

    pub fn is_beset(&self) -> bool {
        self.recent > BESET
    }

    /// The chance of a failure that needs no new cause. Until it has splits, the table is not
    /// allowed to explain away a sudden run of failures.
    pub fn usual(&self, row: &[Code], now: u64, settings: &AdaptiveSettings) -> f32 {
        let noise = self.habitual.clamp(*NOISE.start(), *NOISE.end());
        let rate = self.table.expect(row, now, settings);
        if self.table.splits.is_empty() { rate.min(noise) } else { rate }
    }

    /// Records an outcome. If it shows that the world has changed, gives the episode when it did.
    pub fn observe(
        &mut self,
        row: &[Code],
        record: Record,
        settings: &AdaptiveSettings,
    ) -> Option<u64> {
        self.history.push(row, record);
        if !record.tabled {
            return None;
        }
        let (failed, now) = (record.failure.is_some(), record.episode);
        self.failures = self.failures.saturating_add(u32::from(failed));
        let value = |column: usize| row.get(column).copied().unwrap_or_default();
        let expected = self.table.observe(value, failed, now, settings);
        let recovery = (!failed && self.is_out()).then_some(now);
        let onset = self.alarm.observe(expected, failed, now).or(recovery)?;
        self.changes.push(onset);
        self.changes.drain(..self.changes.len().saturating_sub(CHANGES_KEPT));
        self.table.doubt(onset);
        self.replay(onset, &[], settings);
        self.patience = self.patience.min(PATIENCE_AFTER_CHANGE);
        Some(onset)
    }

    /// Searches for better splits, if there have been enough failures since the last time.
    pub fn regroup(&mut self, schema: &Schema, foregone: bool, settings: &AdaptiveSettings) {
        let chronic = self.tallied > RECENT_OUTCOMES
            && self.streak < RECENT_OUTCOMES / 4
            && self.habitual > CHRONIC;
        let left_to_suspects = foregone && !chronic && self.table.splits.is_empty();
        if self.failures < self.patience.max(*PATIENCE.start()) || left_to_suspects {
            return;
        }
        let regrouping = Regrouping::new(schema, &self.history, &self.changes, self.recent);
        let (splits, prior) = regrouping.best(&self.table.splits, &mut self.merits);
        let kind = |split: &Split| (split.column, split.cut.is_some());
        let alike = splits.iter().map(kind).eq(self.table.splits.iter().map(kind));
        (self.table.splits, self.table.prior) = (splits.into(), prior);
        // Leaves outlive a cut that only moved, unless the window can fill them all again.
        if !alike || !self.history.truncated {
            self.table.leaves.clear();
            self.replay(0, &self.changes.clone(), settings);
        }
        let waited = std::mem::take(&mut self.failures).min(self.patience.max(*PATIENCE.start()));
        let patience = waited as f32 * if alike { SETTLING } else { STIRRING };
        self.patience = (patience.ceil() as u32).min(*PATIENCE.end());
    }

    /// Counts the window again from an episode on, with doubt at each of `changes`.
    fn replay(&mut self, from: u64, changes: &[u64], settings: &AdaptiveSettings) {
        let mut changes = changes.iter().peekable();
        for (row, record) in self.history.records.iter().enumerate() {
            while let Some(&onset) = changes.next_if(|&&onset| onset <= record.episode) {
                self.table.doubt(onset);
            }
            if record.tabled && record.episode >= from {
                let value = |column: usize| self.history.columns[column][row];
                self.table.observe(value, record.failure.is_some(), record.episode, settings);
            }
        }
    }

    /// Whether a cause last seen in this episode is worth telling of. In a table with splits, a
    /// change leaves older causes in doubt, and where most leaves fail they tell it better.
    pub fn vouches_for(&self, struck: u64) -> bool {
        let current = self.changes.last().is_none_or(|&onset| onset <= struck);
        self.table.splits.is_empty() || (current && self.table.prior.mean() < BESET)
    }

    /// Samples the columns again, if the last sample has grown stale.
    pub fn survey(&mut self, now: u64) {
        let columns = &self.history.columns;
        if now >= self.surveyed + (self.surveyed / 2).min(SURVEY_EPISODES)
            || self.values.len() < columns.len()
        {
            (self.values, self.surveyed) =
                (columns.iter().map(|codes| sample(codes)).collect(), now);
        }
    }

    /// Some of the values that a column takes, in order.
    pub fn values(&self, column: usize) -> &[Code] {
        self.values.get(column).map_or(&[], Vec::as_slice)
    }

    /// Notes a proven cause, so that others like it are found sooner.
    pub fn credit(&mut self, condition: &[Test]) {
        if self.shapes.len() >= MAX_SHAPES {
            self.shapes.clear();
        }
        let bump = |proofs: &mut u32| *proofs = proofs.saturating_add(1);
        bump(self.shapes.entry(shape(condition)).or_default());
        condition.iter().for_each(|test| bump(self.proofs.entry(test.column).or_default()));
    }

    pub fn remove(&mut self, plan: Code) {
        self.history.remove(plan);
        self.table.retain(|leaf| leaf.path[0] != plan);
        self.table.plans.retain(|other| *other != plan);
        self.contested.retain(|other| *other != plan);
    }
}

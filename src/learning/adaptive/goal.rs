//! All that is learnt about one goal at one stage: its window, its table and its regressions.

use rustc_hash::FxHashMap;

use super::blame::OUTAGE_RATE;
use super::catalog::Schema;
use super::code::Code;
use super::rate::MIN_RATE;
use super::regression::{Predictor, Regression, Target};
use super::settings::AdaptiveSettings;
use super::splits::SplitSearch;
use super::table::{Plans, Split, Table};
use super::window::{MAX_ROWS, MAX_VALUES, Record, SAMPLE_SIZE, Window, sample};
use super::{FEW_VALUES, MAX_EVIDENCE};

/// The search for splits may read this many rows per outcome on average, with short bursts above
/// it.
const WORK_PER_OUTCOME: usize = 300;
/// The change that the CUSUM test detects: the odds of failure grow by this ratio, and this share
/// of the remaining successes fail too.
const CUSUM_ODDS: f32 = 2.5;
const CUSUM_SHARE: f32 = 0.05;
/// The log likelihood ratio that signals a change. Two failures of safe options reach it.
const CUSUM_THRESHOLD: f32 = 8.0;
/// The regression gets a head start where the features have more entropy than this, in nats.
const TABLE_ENTROPY: f32 = 20.0;
/// Noise is averaged over this many outcomes. A regression that is far behind is trained for this
/// many, and then paused for [`SAMPLE_SIZE`] times as many.
pub const LONG_RUN: u64 = 1_024;
/// A goal has low noise if unexplained failures are rarer than this.
pub const LOW_NOISE: f32 = 0.05;
/// A regression's chance of failure is kept at least this far from 0 and 1.
const MIN_PREDICTION: f32 = 0.02;

const FAILURE: Target = Target::Chance(|record| record.is_own.then_some(record.failed));
/// The cost of a success, the cost of a failure, and whether a failure is final.
const COSTS: [Target; 3] = [
    Target::Cost(|record| record.cost.filter(|_| !record.failed)),
    Target::Cost(|record| record.cost.filter(|_| record.failed)),
    Target::Chance(|record| record.failed.then_some(record.is_final)),
];

/// When an option's outcome shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Stage {
    /// At the first effect on its path.
    #[default]
    Now,
    /// In the rest of the episode, after that effect went well.
    Later,
}

/// The key of a [`GoalModel`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope {
    pub goal: usize,
    pub stage: Stage,
}

impl Scope {
    pub fn of(goal: usize) -> [Self; 2] {
        [Stage::Now, Stage::Later].map(|stage| Self { goal, stage })
    }

    /// Its place in a list of all models.
    pub fn index(self) -> usize {
        2 * self.goal + self.stage as usize
    }
}

#[derive(Default)]
pub struct GoalModel {
    pub window: Window,
    pub table: Table,
    /// The regression of failure, unless it is paused; and one for each of [`COSTS`] that has been
    /// nonzero.
    regression: Option<Box<Regression>>,
    pub costs: [Option<Box<Regression>>; 3],
    /// By how much the regression has predicted better than the table, in summed squared error.
    pub lead: f32,
    /// Added to `lead`. It grows with the features' entropy, since a table covers less of a large
    /// space.
    head_start: f32,
    /// How many outcomes it has counted, and how many there were when the regression last led or nearly did.
    pub outcomes: u64,
    pub led: u64,
    /// The outermost goal of the episodes in which it is used.
    pub root: usize,
    /// Whether its outcomes can change any choice. Those of the base case of a recursion cannot, so
    /// its table stays one leaf and its failures are blamed on the steps above.
    pub is_chosen: bool,
    /// The plans that have been offered beside another option, in order.
    pub rival_plans: Plans,
    /// The sets of columns that believed causes have tested, the latest last.
    pub cause_shapes: Vec<u64>,
    /// The long-run rate of the failures that no cause explained, and whether there has been any.
    pub noise: f32,
    pub has_failed: bool,
    /// The recent means of the failure cost, and of the size of what was spent, where anything was.
    pub failure_cost: Option<f32>,
    pub spent: f32,
    /// A count of answered tries. For each option whose last try got no answer, the map holds that
    /// count at the time, and the episode.
    pub answers: u64,
    pub unanswered: FxHashMap<u64, (u64, u64)>,
    /// A sample of each column's values, and the row at which it is next taken.
    values: Vec<Vec<Code>>,
    resample_at: u64,
    /// The evidence that each column of the splits has had.
    pub merits: Vec<(usize, f32)>,
    /// The CUSUM statistic, and the episode at which it last left zero.
    evidence: (f32, u64),
    /// The onsets of the changes within the window.
    pub changes: Vec<u64>,
    /// The failures since the last change, and how many the next search for splits waits for.
    failures: u32,
    search_at: u32,
    /// The rows read by past searches, less an allowance for each outcome since.
    search_debt: usize,
}

/// A running mean that forgets over about [`SAMPLE_SIZE`] values.
pub fn average(mean: f32, value: f32, count: u64) -> f32 {
    let mean = mean + (value - mean) / count.clamp(1, SAMPLE_SIZE as u64) as f32;
    if mean.is_normal() { mean } else { 0.0 }
}

impl GoalModel {
    /// The regression, if it predicts better than the table.
    pub fn leading_regression(&self) -> Option<&Predictor> {
        self.regression
            .as_ref()
            .filter(|_| self.lead + self.head_start > 0.0)
            .map(|it| &it.predictor)
    }

    /// Whether the regression leads, or is not far behind a table that leaves much unexplained.
    pub fn is_regression_close(&self) -> bool {
        let margin = if self.noise > LOW_NOISE { MAX_EVIDENCE / 3.0 } else { 0.0 };
        self.regression.is_some() && self.lead + self.head_start > -margin
    }

    /// Whether a better table is not worth much work: the regression leads, or nearly does although
    /// the table has had time to find its splits.
    fn table_matters_little(&self) -> bool {
        self.leading_regression().is_some()
            || self.is_regression_close() && self.outcomes > LONG_RUN
    }

    /// An option's chance of failure without any cause.
    pub fn usual(
        &self,
        schema: &Schema,
        row: &[Code],
        now: u64,
        settings: &AdaptiveSettings,
    ) -> f32 {
        match self.leading_regression() {
            Some(regression) => bounded(regression.predict(row, &mut None).mean),
            None => self.table_rate(schema, row, now, settings),
        }
    }

    fn table_rate(
        &self,
        schema: &Schema,
        row: &[Code],
        now: u64,
        settings: &AdaptiveSettings,
    ) -> f32 {
        self.table.rate(schema, row, now, settings).unwrap_or(self.table.prior).mean()
    }

    /// Records an outcome, and gives the onset if it shows that the world has changed.
    pub fn observe(
        &mut self,
        schema: &Schema,
        row: &[Code],
        record: Record,
        settings: &AdaptiveSettings,
    ) -> Option<u64> {
        self.window.push(row, record);
        for (regression, target) in self.costs.iter_mut().zip(COSTS) {
            match regression {
                Some(regression) => _ = regression.learn(&self.window, target),
                None if target.of(&record).is_some_and(|cost| cost != 0.0) => {
                    *regression = Some(Box::new(Regression::new(schema, &self.window, target)));
                }
                None => {}
            }
        }
        if !record.is_own {
            return None;
        }
        self.outcomes += 1;
        self.resample();
        self.has_failed |= record.failed;
        let is_noise = record.failed && record.usual <= OUTAGE_RATE;
        let noise = MIN_RATE + if is_noise { 1.0 - record.hazard } else { 0.0 };
        self.noise += (noise - self.noise) / (self.outcomes + 4).min(LONG_RUN) as f32;
        let table_rate = self.table_rate(schema, row, record.episode, settings);
        // The first failure of each leaf is evidence of a wider change, whatever cause may explain it.
        let is_repeat =
            self.table.leaves.get(&self.table.key(schema, row)).is_some_and(|it| it.last_failed);
        self.table.observe(schema, |column| row[column], &record, settings);
        self.compare(schema, table_rate, &record);
        let onset = self.test_for_change(Record {
            usual: table_rate,
            hazard: if is_repeat { record.hazard } else { 0.0 },
            ..record
        });

        if let Some(onset) = onset {
            self.changes.retain(|&change| change >= self.window.records[0].episode);
            self.changes.push(onset);
            self.table.reset_at(onset);
            self.replay(schema, onset, &[], settings);
            (self.failures, self.search_at) = (0, 0);
        }
        let (earned, credit) = match self.table_matters_little() {
            true => (row.len().max(WORK_PER_OUTCOME / 8), 1),
            false => (WORK_PER_OUTCOME, 8 * MAX_VALUES),
        };
        self.search_debt = self.search_debt.saturating_sub(earned);
        self.failures += u32::from(record.failed);
        if record.failed
            && self.is_chosen
            && self.failures > self.search_at.max(2)
            && self.search_debt < credit
        {
            self.search_splits(schema, settings);
        }
        onset.filter(|_| self.leading_regression().is_none())
    }

    /// Trains the regression, and scores it against the table's prediction.
    fn compare(&mut self, schema: &Schema, table_rate: f32, record: &Record) {
        if self.is_regression_close() {
            self.led = self.outcomes;
        }
        if !((self.outcomes - self.led) / LONG_RUN).is_multiple_of(SAMPLE_SIZE as u64)
            || !self.is_chosen
            || !self.has_failed
            || self.head_start < -MAX_EVIDENCE
        {
            (self.regression, self.lead) = (None, 0.0);
            return;
        }
        let Some(regression) = &mut self.regression else {
            self.regression = Some(Box::new(Regression::new(schema, &self.window, FAILURE)));
            return;
        };
        let failed = f32::from(record.failed);
        let table_rate = Record { usual: table_rate, ..*record }.chance() as f32;
        let error = |predicted: f32| (predicted - failed).powi(2);
        let gain = regression
            .learn(&self.window, FAILURE)
            .map_or(0.0, |it| error(table_rate) - error(bounded(it)));
        self.lead = (self.lead + gain).clamp(-MAX_EVIDENCE, MAX_EVIDENCE);
    }

    /// A CUSUM test for failures that have become more common than predicted. Gives the onset.
    fn test_for_change(&mut self, record: Record) -> Option<u64> {
        let predicted = (record.chance() as f32).min(1.0 - MIN_RATE);
        let worse = predicted * CUSUM_ODDS / (1.0 + predicted * (CUSUM_ODDS - 1.0));
        let worse = worse + CUSUM_SHARE * (1.0 - worse);
        let ratio =
            if record.failed { worse / predicted } else { (1.0 - worse) / (1.0 - predicted) };
        let (evidence, onset) = &mut self.evidence;
        if *evidence == 0.0 {
            *onset = record.episode;
        }
        *evidence = (*evidence + ratio.ln()).max(0.0);
        (*evidence > CUSUM_THRESHOLD).then(|| std::mem::take(&mut self.evidence).1)
    }

    fn search_splits(&mut self, schema: &Schema, settings: &AdaptiveSettings) {
        // Once the failures that justified the splits have left the window, a search would drop
        // them.
        let failures = self.window.records.iter().filter(|it| it.is_own && it.failed).count();
        if self.window.dropped > 0 && self.table.full != 0 && failures < FEW_VALUES {
            return;
        }
        let limit = MAX_VALUES / if self.table_matters_little() { 16 } else { 2 };
        let mut search = SplitSearch::new(schema, &self.window, &self.changes, limit);
        let current: Vec<Split> = self.table.splits_of(self.table.full).copied().collect();
        let (mut splits, prior) = search.best(&current, &mut self.merits);
        let full = (1 << splits.len()) - 1;
        splits.extend(search.on_trial(&splits));
        self.search_debt += search.work;
        self.search_at = self.failures + (self.failures / 8).clamp(1, MAX_ROWS as u32 / 4);
        let kind = |split: &Split| (split.column, split.cut.is_some());
        let is_alike = full == self.table.full
            && splits.iter().map(kind).eq(self.table.splits.iter().map(kind));
        (self.table.splits, self.table.full, self.table.prior) = (splits.into(), full, prior);
        // If a cut only moved, the leaves are kept, unless the window still has every row to
        // recount.
        if !is_alike || self.window.dropped == 0 {
            self.recount(schema, settings);
        }
    }

    /// Makes the table afresh from the window.
    pub fn recount(&mut self, schema: &Schema, settings: &AdaptiveSettings) {
        self.table = Table::new(&self.table.splits, self.table.full, self.table.prior);
        self.replay(schema, 0, &self.changes.clone(), settings);
        self.search_debt += self.window.records.len() * self.table.partitions.len() * 16;
    }

    /// Counts the window again from an episode on, resetting the table at each of `changes`.
    fn replay(&mut self, schema: &Schema, from: u64, changes: &[u64], settings: &AdaptiveSettings) {
        let mut changes = changes.iter().peekable();
        for (row, record) in self.window.records.iter().enumerate() {
            while let Some(&onset) = changes.next_if(|&&onset| onset <= record.episode) {
                self.table.reset_at(onset);
            }
            if record.is_own && record.episode >= from {
                let value = |column| self.window.value(row, column);
                self.table.observe(schema, value, record, settings);
            }
        }
    }

    /// Trains the regressions afresh from the window, as far as they are needed.
    pub fn retrain(&mut self, schema: &Schema) {
        let window = &self.window;
        let has_costs = |target: Target| {
            window.records.iter().any(|it| target.of(it).is_some_and(|cost| cost != 0.0))
        };
        self.costs = COSTS.map(|target| {
            has_costs(target).then(|| Box::new(Regression::new(schema, window, target)))
        });
        let has_led = self.outcomes == self.led && self.outcomes > 0;
        self.regression = has_led.then(|| Box::new(Regression::new(schema, window, FAILURE)));
    }

    /// Rebuilds the model after a column has joined the identity, and so can no longer be a split.
    pub fn follow_identity(&mut self, schema: &Schema, settings: &AdaptiveSettings) {
        self.window.widen(schema.columns.len());
        let is_free = |column: usize| !schema.identity.contains(&schema.whole(column));
        let splits = self.table.splits_of(self.table.full).filter(|it| is_free(it.column));
        let splits: Vec<Split> = splits.copied().collect();
        self.table = Table::new(&splits, (1 << splits.len()) - 1, self.table.prior);
        self.merits.retain(|&(column, _)| is_free(column));
        self.unanswered.clear();
        self.recount(schema, settings);
        self.retrain(schema);
    }

    /// Samples the columns again, if the last sample has grown stale.
    pub fn resample(&mut self) {
        let (columns, rows) =
            (&self.window.columns, self.window.dropped + self.window.records.len() as u64);
        if rows >= self.resample_at || self.values.len() < columns.len() {
            self.values = columns.iter().map(|codes| sample(codes)).collect();
            let entropy: f32 = self.values.iter().map(|it| (it.len().max(1) as f32).ln()).sum();
            self.head_start = (entropy - TABLE_ENTROPY).min(MAX_EVIDENCE / 2.0);
            self.resample_at = rows + self.window.records.len() as u64 / 2;
        }
    }

    /// Some of the values that a column takes, in order.
    pub fn values(&self, column: usize) -> &[Code] {
        self.values.get(column).map_or(&[], Vec::as_slice)
    }

    /// Whether a value is among the last few in its column, the newest apart.
    pub fn recurs(&self, column: usize, value: Code) -> bool {
        self.window.columns[column]
            .iter()
            .rev()
            .skip(1)
            .take(4 * SAMPLE_SIZE)
            .any(|&code| code == value)
    }

    /// Forgets a plan.
    pub fn remove(&mut self, schema: &Schema, plan: Code) {
        self.window.remove(plan);
        self.table.retain(|leaf| leaf.path[0] != plan);
        self.table.plans.retain(|other| *other != plan);
        self.rival_plans.retain(|other| *other != plan);
        self.retrain(schema);
    }
}

/// A regression's output as a chance.
pub fn bounded(predicted: f32) -> f32 {
    predicted.clamp(MIN_PREDICTION, 1.0 - MIN_PREDICTION)
}

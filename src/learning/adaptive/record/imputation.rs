//! Rows that stand for the outcomes which a format 1 table had counted and its window had dropped.
//!
//! Format 1 did not store which columns identify an option, so the table is recounted from the
//! window at the next episode. Avoided options have left the window and would be forgotten. So each
//! leaf's counts are put back as rows, with features copied from similar rows (hot-deck
//! imputation).

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::learning::adaptive::AdaptiveSettings;
use crate::learning::adaptive::catalog::Schema;
use crate::learning::adaptive::code::{Code, PLAN, scramble};
use crate::learning::adaptive::goal::GoalModel;
use crate::learning::adaptive::table::{Leaf, Split};
use crate::learning::adaptive::window::{MAX_ROWS, Record, Window};

/// The most rows that are imputed, unless that leaves fewer than [`MIN_PER_LEAF`].
const MAX_IMPUTED: u64 = MAX_ROWS as u64 / 2;
const MIN_PER_LEAF: u64 = 4;
const MAX_PER_LEAF: u64 = 256;
/// Old real rows are dropped until the window has this many, so that the imputed ones are not
/// evicted before the splits settle.
const FILLED_ROWS: usize = MAX_ROWS * 7 / 8;
const COARSE_WEIGHT: f32 = 1e-6;

/// A subset of the steps of a leaf's path, one bit for each.
type Steps = u32;

/// The real rows, as a source of values.
struct Donors<'a> {
    window: &'a Window,
    /// The test on the plan, and then the splits.
    steps: Vec<Split>,
    /// The rows that the table counted, each with its path.
    paths: Vec<(usize, Vec<Code>)>,
}

impl<'a> Donors<'a> {
    fn new(window: &'a Window, splits: &[Split]) -> Self {
        let steps = [&[Split { column: PLAN, cut: None }], splits].concat();
        let path = |row| steps.iter().map(|it| it.branch(window.value(row, it.column))).collect();
        let own = (0..window.records.len()).filter(|&row| window.records[row].is_own);
        Self { window, paths: own.map(|row| (row, path(row))).collect(), steps }
    }

    /// The steps that a column's value determines. A value is copied only from a row that agrees on
    /// these, or one option would get another's outcomes.
    fn ties(&self, column: usize) -> Steps {
        let (mut first, mut ties) = (FxHashMap::default(), (1 << self.steps.len()) - 1);
        for (row, path) in &self.paths {
            ties &= agreement(first.entry(self.window.value(*row, column)).or_insert(path), path);
        }
        // A value that seldom recurs determines every step trivially, so it is ignored.
        let recurs = first.len() * 4 <= self.paths.len();
        let own = self.steps.iter().enumerate().filter(|(_, step)| step.column == column);
        own.fold(if recurs { ties } else { 0 }, |ties, (index, _)| ties | 1 << index)
    }

    /// A value that the path itself gives a column.
    fn implied(&self, column: usize, path: &[Code]) -> Code {
        let own = || self.steps.iter().zip(path).filter(|(step, _)| step.column == column);
        let cuts =
            |side| own().filter(move |it| *it.1 == Code::number(side)).filter_map(|it| it.0.cut);
        let below = || Some(Code::number(cuts(0.0).min()?.as_number()? - 1.0));
        let exact = own().find(|(step, _)| step.cut.is_none()).map(|(_, &value)| value);
        exact.or_else(|| cuts(1.0).max()).or_else(below).unwrap_or(Code::MISSING)
    }
}

fn agreement(one: &[Code], other: &[Code]) -> Steps {
    one.iter()
        .zip(other)
        .rev()
        .fold(0, |steps, (one, other)| steps << 1 | Steps::from(one == other))
}

/// The successes and failures that a leaf lacks in the window, if it is to have `most` rows at most.
fn lacking(leaf: &Leaf, [successes, failures]: [u64; 2], most: u64) -> [u64; 2] {
    let room = most.saturating_sub(successes + failures);
    let [successes, failures] =
        [leaf.successes.saturating_sub(successes), leaf.failures.saturating_sub(failures)];
    let (all, rows) = (successes + failures, (successes + failures).min(room));
    let failures = (failures as f64 * rows as f64 / all.max(1) as f64).round() as u64;
    [rows - failures, failures]
}

/// For each leaf, the successes and failures to impute if the window is kept from row `first` on.
fn shortfalls(donors: &Donors, leaves: &[&Leaf], first: usize) -> Vec<[u64; 2]> {
    let mut held: FxHashMap<&[Code], (u64, [u64; 2])> =
        leaves.iter().map(|leaf| (&leaf.path[..], (leaf.since, [0; 2]))).collect();
    for (row, path) in donors.paths.iter().filter(|(row, _)| *row >= first) {
        let record = &donors.window.records[*row];
        if let Some((_, counts)) = held.get_mut(&path[..]).filter(|it| it.0 <= record.episode) {
            counts[usize::from(record.failed)] += 1;
        }
    }
    let mut most = MAX_PER_LEAF;
    loop {
        let all: Vec<_> = leaves.iter().map(|it| lacking(it, held[&it.path[..]].1, most)).collect();
        if most == MIN_PER_LEAF || all.as_flattened().iter().sum::<u64>() <= MAX_IMPUTED {
            return all;
        }
        most = (most * 3 / 4).max(MIN_PER_LEAF);
    }
}

/// The window, with imputed rows before the real ones.
fn impute(window: &Window, splits: &[Split], mut leaves: Vec<&Leaf>) -> Window {
    leaves.sort_by_key(|leaf| leaf.used);
    let donors = Donors::new(window, splits);
    let total = |all: &[[u64; 2]]| all.as_flattened().iter().sum::<u64>() as usize;
    let mut counts = shortfalls(&donors, &leaves, 0);
    let mut first = 0;
    if total(&counts) > 0 {
        first = window
            .records
            .len()
            .saturating_sub(FILLED_ROWS - total(&counts).min(MAX_IMPUTED as usize));
        counts = shortfalls(&donors, &leaves, first);
    }
    let ties: Vec<Steps> = (0..window.columns.len()).map(|column| donors.ties(column)).collect();
    // With a gap before the real rows, old failures would look like a world that has changed since.
    let episode = window.records.get(first).map(|row| row.episode);
    let mut filled = Window { columns: vec![Vec::new(); ties.len()], ..Window::default() };
    for (leaf, [successes, failures]) in leaves.iter().zip(counts).filter(|it| it.1 != [0; 2]) {
        let mut pools: FxHashMap<Steps, Vec<usize>> = FxHashMap::default();
        for &steps in &ties {
            let alike =
                donors.paths.iter().filter(|it| agreement(&it.1, &leaf.path) & steps == steps);
            pools.entry(steps).or_insert_with(|| alike.map(|(row, _)| *row).collect());
        }
        let rows = successes + failures;
        for index in 0..rows {
            let outcome = filled.records.len() as u64;
            for (column, codes) in filled.columns.iter_mut().enumerate() {
                let pool = &pools[&ties[column]];
                let donor = pool.get(scramble(outcome) as usize % pool.len().max(1));
                let implied = || donors.implied(column, &leaf.path);
                codes.push(donor.map_or_else(implied, |&row| window.value(row, column)));
            }
            filled.records.push(Record {
                episode: episode.unwrap_or(leaf.used),
                outcome,
                failed: (index + 1) * failures / rows > index * failures / rows,
                usual: leaf.rate.mean(),
                is_own: true,
                ..Record::default()
            });
        }
    }
    filled.dropped = window.dropped + first as u64;
    filled.records.extend(&window.records[first..]);
    filled
        .columns
        .iter_mut()
        .zip(&window.columns)
        .for_each(|(all, real)| all.extend(&real[first..]));
    filled
}

/// Makes the coarser trees of a table that has only the leaves of the full one, which it keeps.
pub(super) fn rebuild_table(model: &mut GoalModel, schema: &Schema, settings: &AdaptiveSettings) {
    let stored = model.table.leaves.clone();
    model.window =
        impute(&model.window, &model.table.splits, stored.values().map(|it| &**it).collect());
    model.recount(schema, settings);
    // Format 1 chose by the full tree alone, so the coarser ones start with little weight.
    let last = model.table.partitions.len() - 1;
    let weights = (0..=last).map(|index| if index == last { 1.0 } else { COARSE_WEIGHT });
    for (key, root) in model.table.leaves.clone().into_iter().filter(|it| it.1.partition == 0) {
        let root = Leaf { weights: weights.clone().collect(), ..Arc::unwrap_or_clone(root) };
        model.table.leaves.insert(key, Arc::new(root));
    }
    for (key, leaf) in stored {
        let weights = model.table.leaves.get(&key).map(|it| it.weights.clone()).unwrap_or_default();
        model.table.leaves.insert(key, Arc::new(Leaf { weights, ..Arc::unwrap_or_clone(leaf) }));
    }
}

//! Choosing a table's splits: hill climbing on the likelihood of the window.

use rustc_hash::FxHashMap;

use super::catalog::Schema;
use super::code::Code;
use super::rate::{LEVELS, Likelihood, Rate};
use super::table::Split;
use super::window::{Window, sample};
use super::{FEW_VALUES, MAX_EVIDENCE};

const MAX_SPLITS: usize = 8;
/// What a split must add to the log likelihood. A cut, or a split into many values, must add twice as much.
const SPLIT_PENALTY: f32 = 1.8;
/// A table with fewer splits than this makes up the number with splits on trial.
const MIN_SPLITS: usize = 3;

/// One column, in the rows that the table counted.
#[derive(Default)]
struct Column {
    codes: Vec<Code>,
    values: Vec<Code>,
    /// Its earlier evidence, less one for each search since. Once the agent avoids the failing
    /// rows, the window no longer shows why the split is needed.
    merit: f32,
}

/// One search.
pub struct SplitSearch {
    columns: Vec<Column>,
    /// For each row, a hash of its option and of the period between changes that it is in. Rates
    /// may differ between periods while the splits stay right.
    bases: Vec<u64>,
    failed: Vec<bool>,
    /// The splits by value of the columns that have few.
    plain: Vec<Split>,
    /// How much better new splits must be, since replacing them loses counts older than the window.
    margin: f32,
    /// A penalty on each split that corrects for choosing among many columns.
    width_penalty: f32,
    counts: FxHashMap<u64, (u32, u32)>,
    likelihoods: FxHashMap<(u32, u32), Likelihood>,
    /// The rows that one climb may read, and those read so far.
    limit: usize,
    pub work: usize,
}

impl SplitSearch {
    pub fn new(schema: &Schema, window: &Window, changes: &[u64], limit: usize) -> Self {
        let records = &window.records;
        let rows: Vec<usize> = (0..records.len()).filter(|&row| records[row].is_own).collect();
        let column = |(index, all): (usize, &Vec<Code>)| {
            if schema.identity.contains(&index) {
                return Column::default();
            }
            let codes: Vec<Code> = rows.iter().map(|&row| all[row]).collect();
            Column { values: sample(&codes), codes, merit: 0.0 }
        };
        let base = |&row: &usize| {
            let period = changes.partition_point(|&onset| onset <= records[row].episode);
            Code(period as u64).mix(schema.arm(|column| window.value(row, column)))
        };
        Self {
            columns: window.columns.iter().enumerate().map(column).collect(),
            bases: rows.iter().map(base).collect(),
            failed: rows.iter().map(|&row| records[row].failed).collect(),
            width_penalty: (window.columns.len() as f32 / FEW_VALUES as f32).ln().max(0.0),
            margin: if window.dropped == 0 { 1.0 } else { 2.0 * SPLIT_PENALTY },
            plain: Vec::new(),
            counts: FxHashMap::default(),
            likelihoods: FxHashMap::default(),
            limit,
            work: rows.len() * window.columns.len() / 4,
        }
    }

    /// The columns to search: those in use, and the best scoring of the rest.
    fn candidates(&mut self, current: &[Split]) -> Vec<usize> {
        let varies =
            |&column: &usize| self.columns[column].codes.windows(2).any(|two| two[0] != two[1]);
        let mut columns: Vec<usize> = (0..self.columns.len()).filter(varies).collect();
        if columns.len() > FEW_VALUES {
            let rank = |column: usize| {
                let values = &self.columns[column].values;
                let median = values
                    .get(values.len() / 2)
                    .filter(|it| it.is_number() && values.len() > FEW_VALUES);
                let split = Split { column, cut: median.copied() };
                let in_use = current.iter().any(|split| split.column == column);
                (if in_use { f32::MAX } else { self.score(&[split]) }, column)
            };
            let mut ranked: Vec<_> = columns.into_iter().map(rank).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            columns = ranked.into_iter().take(FEW_VALUES).map(|(_, column)| column).collect();
            columns.sort_unstable();
        }
        let repeats = |index: usize| {
            columns[..index]
                .iter()
                .any(|&it| self.columns[it].codes == self.columns[columns[index]].codes)
        };
        (0..columns.len()).filter(|&index| !repeats(index)).map(|index| columns[index]).collect()
    }

    /// The best splits found, which are `current` unless others are clearly better, and the prior
    /// for their leaves. Brings the merits of the columns in use up to date.
    pub fn best(
        &mut self,
        current: &[Split],
        merits: &mut Vec<(usize, f32)>,
    ) -> (Vec<Split>, Rate) {
        merits.iter().for_each(|&(column, merit)| self.columns[column].merit = merit);
        let (mut moves, mut all) = (Vec::new(), Vec::new());
        for column in self.candidates(current) {
            let values = &self.columns[column].values;
            moves.push(Split { column, cut: None });
            all.extend((values.len() <= FEW_VALUES).then_some(Split { column, cut: None }));
            let in_use = current.iter().any(|split| split.column == column);
            let stride = if in_use { 1 } else { values.len().isqrt().max(1) };
            let gaps = values.windows(2).skip(stride - 1).step_by(stride);
            let gaps = gaps.filter(|gap| values.len() > 2 && gap[1].is_number());
            moves.extend(
                gaps.map(|gap| Split { column, cut: Some(gap[1].rounded_down_towards(gap[0])) }),
            );
        }
        // Some features are informative only in combination, so one climb starts from all of them.
        self.plain = all.clone();
        let to_beat = self.score(current) + self.margin;
        let (pruned, score) = self.climb(all, &[]);
        let (splits, score) =
            self.climb(if score > to_beat { pruned } else { current.to_vec() }, &moves);
        let splits = if score > to_beat { splits } else { current.to_vec() };
        let (prior, whole) = self.fit(&splits);
        // Redundant columns have no evidence alone, so each gets a share of their joint evidence.
        let share = (whole - self.fit(&[]).1) / splits.len().max(1) as f32;
        merits.clear();
        for &Split { column, .. } in &splits {
            let others: Vec<Split> =
                splits.iter().copied().filter(|split| split.column != column).collect();
            let evidence = (whole - self.fit(&others).1).max(share) - 2.0 * SPLIT_PENALTY;
            merits.push((
                column,
                evidence.max(self.columns[column].merit - 1.0).clamp(0.0, MAX_EVIDENCE),
            ));
        }
        (splits, prior)
    }

    /// Rejected splits into few values, to keep on trial. An option that was abandoned early may
    /// still need one.
    pub fn on_trial(&self, chosen: &[Split]) -> Vec<Split> {
        let is_unused = |split: &&Split| chosen.iter().all(|it| it.column != split.column);
        let mut splits: Vec<Split> = self.plain.iter().filter(is_unused).copied().collect();
        splits.truncate(MIN_SPLITS.saturating_sub(chosen.len()));
        splits
    }

    fn climb(&mut self, mut splits: Vec<Split>, moves: &[Split]) -> (Vec<Split>, f32) {
        let (mut score, limit) = (self.score(&splits), self.work + self.limit);
        loop {
            let mut best = None;
            for neighbour in neighbours(&splits, moves) {
                let rival = if self.work < limit { self.score(&neighbour) } else { break };
                if rival > score {
                    (best, score) = (Some(neighbour), rival);
                }
            }
            match best {
                Some(better) => splits = better,
                None => return (splits, score),
            }
        }
    }

    fn score(&mut self, splits: &[Split]) -> f32 {
        let price = |split: &Split| {
            let is_plain =
                split.cut.is_none() && self.columns[split.column].values.len() <= FEW_VALUES;
            SPLIT_PENALTY + self.width_penalty + if is_plain { 0.0 } else { SPLIT_PENALTY }
        };
        let price: f32 = splits.iter().map(price).sum();
        let columns = splits.chunk_by(|a, b| a.column == b.column);
        let merit: f32 = columns.map(|splits| self.columns[splits[0].column].merit).sum();
        self.fit(splits).1 - price + merit
    }

    /// The prior that fits these splits best, and the log likelihood under it.
    fn fit(&mut self, splits: &[Split]) -> (Rate, f32) {
        let mut keys = self.bases.clone();
        for split in splits {
            for (key, &code) in keys.iter_mut().zip(&self.columns[split.column].codes) {
                *key = split.branch(code).mix(*key);
            }
        }
        self.work += keys.len() * (1 + splits.len() / 4);
        self.counts.clear();
        for (&key, &failed) in keys.iter().zip(&self.failed) {
            let (successes, failures) = self.counts.entry(key).or_default();
            *if failed { failures } else { successes } += 1;
        }
        let mut counts: Vec<(u32, u32)> = self.counts.values().copied().collect();
        counts.sort_unstable();
        let groups = || counts.chunk_by(PartialEq::eq).map(|alike| (alike[0], alike.len() as f32));
        for (counts, _) in groups() {
            self.work += LEVELS / 2;
            self.likelihoods.entry(counts).or_insert_with(|| Likelihood::of(counts.0, counts.1));
        }
        Rate::fit(
            &groups().map(|(counts, size)| (&self.likelihoods[&counts], size)).collect::<Vec<_>>(),
        )
    }
}

/// The sets of splits one step away: one fewer, one more, or one column split another way.
fn neighbours(splits: &[Split], moves: &[Split]) -> Vec<Vec<Split>> {
    let without = |index: usize| [&splits[..index], &splits[index + 1..]].concat();
    let mut all: Vec<_> = (0..splits.len()).map(without).collect();
    for added in moves.iter().filter(|added| !splits.contains(added)) {
        let rivals = (0..splits.len()).filter(|&index| splits[index].column == added.column);
        let bases = rivals.map(without).chain((splits.len() < MAX_SPLITS).then(|| splits.to_vec()));
        for mut base in bases {
            base.insert(base.partition_point(|split| split < added), *added);
            all.push(base);
        }
    }
    all
}

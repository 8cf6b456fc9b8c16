//! Choosing a table's splits: hill climbing on the likelihood of the window.

use rustc_hash::FxHashMap;

use super::FEW_VALUES;
use super::catalog::{Origin, Schema};
use super::code::{Code, PLAN};
use super::history::{History, sample};
use super::rate::{Likelihood, Rate};
use super::table::Split;

const MAX_SPLITS: usize = 8;
/// The climb from above starts with this many columns.
const FIRST_SPLITS: usize = 12;
/// A column that is not yet cut is tried at about this many places.
const CUTS: usize = 6;
/// What a split must add to the log likelihood; and a cut or a many-valued split besides.
const SPLIT_PRICE: f32 = 2.5;
const DETAIL_PRICE: f32 = 2.0;
/// The more goes wrong, the more a finer table may find and the less it can lose. So the price
/// falls by this much times the failure rate: for what the agent chooses, chose, and is given.
const CHOSEN_HOPE: f32 = 16.0;
const EARLIER_HOPE: f32 = 4.0;
const GIVEN_HOPE: f32 = 2.0;
/// How much better new splits must be, since leaves older than the window are lost with the old.
const MARGIN: f32 = 1.0;
/// A split keeps this much of the evidence that it once had, from one search to the next, up to a
/// limit. Good choices hide the contrasts that led to them, so the window alone would lose it.
const MERIT_KEPT: f32 = 0.95;
const MAX_MERIT: f32 = 15.0;
/// How many rows one search may read in all, which bounds its time to about ten milliseconds.
const MAX_WORK: usize = 1_000_000;

/// One column, in the rows that the table counted.
struct Column {
    codes: Vec<Code>,
    values: Vec<Code>,
    /// The price of a split by its values.
    price: f32,
    merit: f32,
}

/// One search.
pub struct Regrouping {
    columns: Vec<Column>,
    /// For each row, a hash of its plan and of its era: rates may change, while splits stay apt.
    bases: Vec<u64>,
    failed: Vec<bool>,
    counts: FxHashMap<u64, (u32, u32)>,
    likelihoods: FxHashMap<(u32, u32), Likelihood>,
    work: usize,
}

impl Regrouping {
    pub fn new(schema: &Schema, history: &History, changes: &[u64], failure_rate: f32) -> Self {
        let records = &history.records;
        let rows: Vec<usize> = (0..records.len()).filter(|&row| records[row].tabled).collect();
        let column = |(index, all): (usize, &Vec<Code>)| {
            let codes: Vec<Code> = rows.iter().map(|&row| all[row]).collect();
            let values = sample(&codes);
            let hope = failure_rate
                * match schema.source_of(index).origin {
                    Origin::Variable(_) => CHOSEN_HOPE,
                    Origin::Earlier { .. } => EARLIER_HOPE,
                    Origin::Argument(_) | Origin::Plan => GIVEN_HOPE,
                };
            let few = (1..=FEW_VALUES).contains(&values.len());
            Column {
                codes,
                values,
                merit: 0.0,
                price: SPLIT_PRICE + if few { -hope } else { DETAIL_PRICE },
            }
        };
        let era = |row: usize| changes.partition_point(|&onset| onset <= records[row].episode);
        Self {
            columns: history.columns.iter().enumerate().map(column).collect(),
            bases: rows
                .iter()
                .map(|&row| history.columns[PLAN][row].mix(era(row) as u64))
                .collect(),
            failed: rows.iter().map(|&row| records[row].failure.is_some()).collect(),
            counts: FxHashMap::default(),
            likelihoods: FxHashMap::default(),
            work: 0,
        }
    }

    /// The best splits found, which are `current` unless others are clearly better, and the prior
    /// for their leaves. Brings the merits of the columns in use up to date.
    pub fn best(mut self, current: &[Split], merits: &mut Vec<(usize, f32)>) -> (Vec<Split>, Rate) {
        merits.iter().for_each(|&(column, merit)| self.columns[column].merit = merit);
        let (mut moves, mut all) = (Vec::new(), Vec::new());
        for (column, Column { codes, values, price, .. }) in
            self.columns.iter().enumerate().skip(PLAN + 1)
        {
            let repeats = self.columns[..column].iter().any(|other| other.codes == *codes);
            // Where only one value has been tried, a split is what makes the others worth trying.
            let constant = codes.windows(2).all(|two| two[0] == two[1]);
            if (constant && *price >= 0.0) || (!constant && repeats) {
                continue;
            }
            moves.push(Split { column, cut: None });
            all.extend((values.len() <= FEW_VALUES).then_some(Split { column, cut: None }));
            let in_use = current.iter().any(|split| split.column == column);
            let stride = if in_use { 1 } else { values.len().div_ceil(CUTS).max(1) };
            let cuts = values
                .iter()
                .skip(stride)
                .step_by(stride)
                .filter(|cut| values.len() > 2 && cut.is_number());
            moves.extend(cuts.map(|&cut| Split { column, cut: Some(cut) }));
        }
        // Some features tell only together, so one climb starts from all of them.
        all.truncate(FIRST_SPLITS);
        let standing = self.score(current) + MARGIN;
        let (pruned, score) = self.climb(all, &[]);
        let (splits, score) =
            self.climb(if score > standing { pruned } else { current.to_vec() }, &moves);
        let splits = if score > standing { splits } else { current.to_vec() };
        let (prior, whole) = self.fit(&splits);
        merits.clear();
        for &Split { column, .. } in &splits {
            let others: Vec<Split> =
                splits.iter().copied().filter(|split| split.column != column).collect();
            let evidence = whole - self.fit(&others).1 - SPLIT_PRICE - DETAIL_PRICE;
            merits.push((
                column,
                evidence.max(MERIT_KEPT * self.columns[column].merit).min(MAX_MERIT),
            ));
        }
        (splits, prior)
    }

    fn climb(&mut self, mut splits: Vec<Split>, moves: &[Split]) -> (Vec<Split>, f32) {
        let (mut score, limit) = (self.score(&splits), self.work + MAX_WORK / 2);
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
            split.cut.map_or(self.columns[split.column].price, |_| SPLIT_PRICE + DETAIL_PRICE)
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

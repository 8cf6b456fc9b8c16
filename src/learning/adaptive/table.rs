//! A tree of failure rates that makes the same splits below every option. Coarser trees are kept
//! too, and each option weights the trees by how well they predict it.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::catalog::Schema;
use super::code::{Code, PLAN};
use super::rate::Rate;
use super::settings::AdaptiveSettings;
use super::window::{MAX_ROWS, Record};

/// The prior chance that an option needs fewer splits than the full tree has.
const POOLING_PRIOR: f32 = 0.35;
/// The share of each belief that goes back to the prior at a change. What is left still puts
/// options that worked first.
const RESET_SHARE: f32 = 0.9;

/// A split on a column: by value, or in two at a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Split {
    pub column: usize,
    pub cut: Option<Code>,
}

impl Split {
    /// The branch that a value takes: itself, or at a cut 1 from there up, 0 below, and missing for
    /// all that is no number.
    #[inline]
    pub fn branch(&self, code: Code) -> Code {
        match self.cut {
            None => code,
            Some(cut) if code.is_number() => Code::number(f64::from(code >= cut)),
            Some(_) => Code::MISSING,
        }
    }
}

/// The codes of some plans, sorted.
pub type Plans = SmallVec<[Code; 4]>;

pub fn add_plan(plans: &mut Plans, plan: Code) {
    if let Err(place) = plans.binary_search(&plan) {
        plans.insert(place, plan);
    }
}

/// A subset of the splits, one bit for each.
pub type Partition = u16;

/// The values of the identity columns, and then the branch taken at each split of a partition.
pub type Path = SmallVec<[Code; 6]>;

#[derive(Clone, Debug, Default)]
pub struct Leaf {
    pub partition: Partition,
    pub path: Path,
    pub rate: Rate,
    /// In the leaf that is an option's root, the chance of each partition.
    pub weights: SmallVec<[f32; 6]>,
    pub successes: u64,
    pub failures: u64,
    /// The mean cost of the episodes that it counts, if they had a failure cost.
    pub cost: Option<f32>,
    /// The episode from which the counts date, that of its last use, and whether that one failed.
    pub since: u64,
    pub used: u64,
    pub last_failed: bool,
}

/// The tree. Copies share their leaves.
#[derive(Clone, Debug)]
pub struct Table {
    pub splits: SmallVec<[Split; 4]>,
    /// The splits of the full tree. The others are on trial, each in a tree of its own.
    pub full: Partition,
    /// No splits first, then those of each column alone, and the full tree.
    pub partitions: SmallVec<[Partition; 6]>,
    /// By the hash of their partitions and paths.
    pub leaves: imbl::OrdMap<u64, Arc<Leaf>>,
    /// The plans that it has counted, in order.
    pub plans: Plans,
    /// What is believed of a leaf with no counts.
    pub prior: Rate,
}

impl Default for Table {
    fn default() -> Self {
        Self::new(&[], 0, Rate::default())
    }
}

/// The key of the leaf at the end of a path.
pub fn leaf_key(partition: Partition, path: impl Iterator<Item = Code>) -> u64 {
    path.fold(u64::from(partition), |hash, code| code.mix(hash))
}

impl Table {
    /// An empty table. The splits of one column stand together.
    pub fn new(splits: &[Split], full: Partition, prior: Rate) -> Self {
        let of_column = |split: &Split| {
            let same = splits.iter().enumerate().filter(|(_, it)| it.column == split.column);
            same.fold(0, |partition, (index, _)| partition | 1 << index)
        };
        let mut partitions: SmallVec<_> = smallvec![0];
        partitions.extend(splits.iter().map(of_column).chain([full]));
        partitions.sort_unstable();
        partitions.dedup();
        let (leaves, plans) = Default::default();
        Self { splits: splits.into(), full, partitions, leaves, plans, prior }
    }

    /// The splits that a partition makes.
    pub fn splits_of(&self, partition: Partition) -> impl Iterator<Item = &Split> {
        let all = self.splits.iter().enumerate();
        all.filter(move |(index, _)| partition >> index & 1 == 1).map(|(_, split)| split)
    }

    fn path(
        &self,
        schema: &Schema,
        partition: Partition,
        value: &impl Fn(usize) -> Code,
    ) -> impl Iterator<Item = Code> {
        let branches = self.splits_of(partition).map(|split| split.branch(value(split.column)));
        schema.identity.iter().map(|&column| value(column)).chain(branches)
    }

    fn key_in(&self, schema: &Schema, partition: Partition, value: &impl Fn(usize) -> Code) -> u64 {
        leaf_key(partition, self.path(schema, partition, value))
    }

    /// The key of an option's leaf in the full tree.
    pub fn key(&self, schema: &Schema, row: &[Code]) -> u64 {
        self.key_in(schema, self.full, &|column| row[column])
    }

    /// The root of the option that a leaf belongs to.
    pub fn root_of(&self, schema: &Schema, leaf: &Leaf) -> Option<&Leaf> {
        let key = leaf_key(0, leaf.path.iter().take(schema.identity.len()).copied());
        self.leaves.get(&key).map(|root| &**root)
    }

    /// The partition that an option is likeliest to need.
    pub fn likeliest_partition(&self, root: &Leaf) -> Partition {
        let weighted = root.weights.iter().zip(&self.partitions);
        weighted.max_by(|a, b| a.0.total_cmp(b.0)).map_or(0, |(_, &partition)| partition)
    }

    fn find(&self, schema: &Schema, partition: Partition, row: &[Code]) -> Option<&Leaf> {
        self.leaves.get(&self.key_in(schema, partition, &|column| row[column])).map(|leaf| &**leaf)
    }

    /// An option's leaf in its likeliest partition.
    pub fn leaf(&self, schema: &Schema, row: &[Code]) -> Option<&Leaf> {
        self.find(schema, self.likeliest_partition(self.find(schema, 0, row)?), row)
    }

    fn prior_weight(&self, index: usize) -> f32 {
        let own = if self.partitions[index] == self.full { 1.0 - POOLING_PRIOR } else { 0.0 };
        own + POOLING_PRIOR / self.partitions.len() as f32
    }

    /// The chance of a partition, given that the option may have changed unseen.
    fn weight(&self, root: &Leaf, index: usize, drift: f32) -> f32 {
        let prior = self.prior_weight(index);
        root.weights.get(index).map_or(prior, |weight| weight + drift * (prior - weight))
    }

    /// What is believed of an option, if its plan has ever been counted.
    pub fn rate(
        &self,
        schema: &Schema,
        row: &[Code],
        now: u64,
        settings: &AdaptiveSettings,
    ) -> Option<Rate> {
        self.plans.binary_search(&row[PLAN]).ok()?;
        let find = |partition| self.find(schema, partition, row);
        let Some(root) = find(0) else { return Some(self.prior) };
        let drift = settings.drift(now.saturating_sub(root.used));
        let (mut rate, mut total) =
            (root.decayed(&self.prior, now, settings), self.weight(root, 0, drift));
        for (index, &partition) in self.partitions.iter().enumerate().skip(1) {
            let own =
                find(partition).map_or(self.prior, |leaf| leaf.decayed(&self.prior, now, settings));
            let weight = self.weight(root, index, drift);
            total += weight;
            rate = rate.blend(&own, weight / total);
        }
        Some(rate)
    }

    /// Counts an outcome for the option whose columns `value` gives.
    pub fn observe(
        &mut self,
        schema: &Schema,
        value: impl Fn(usize) -> Code,
        record: &Record,
        settings: &AdaptiveSettings,
    ) {
        self.make_room();
        add_plan(&mut self.plans, value(PLAN));
        let (now, prior) = (record.episode, self.prior);
        let root = self.leaves.get(&self.key_in(schema, 0, &value));
        let drift = root.map_or(0.0, |root| settings.drift(now.saturating_sub(root.used)));
        let weight =
            |index| root.map_or(self.prior_weight(index), |root| self.weight(root, index, drift));
        let mut weights: SmallVec<[f32; 6]> = (0..self.partitions.len()).map(weight).collect();
        for index in (0..self.partitions.len()).rev() {
            let partition = self.partitions[index];
            let path: Path = self.path(schema, partition, &value).collect();
            let entry = self.leaves.entry(leaf_key(partition, path.iter().copied()));
            let leaf = Arc::make_mut(
                entry.or_insert_with(|| Arc::new(Leaf::new(partition, path, prior, now))),
            );
            leaf.rate = leaf.decayed(&prior, now, settings);
            let chance = Record { usual: leaf.rate.mean(), ..*record }.chance() as f32;
            weights[index] *= if record.failed { chance } else { 1.0 - leaf.rate.mean() };
            // A failure that a cause explains counts less against a leaf that used to work, so that
            // it is trusted again when the cause ends.
            let is_excused = leaf.successes > 0 && (record.is_probe || !leaf.last_failed);
            leaf.rate.observe(record.failed, if is_excused { record.hazard } else { 0.0 });
            leaf.count(record);
            if index == 0 {
                let total: f32 = weights.iter().sum();
                leaf.weights = weights.iter().map(|weight| (weight / total).max(1e-20)).collect();
            }
        }
    }

    /// After a change at `onset`, moves every leaf most of the way back to the prior.
    pub fn reset_at(&mut self, onset: u64) {
        let reset = self.leaves.iter().map(|(&key, leaf)| {
            let rate = leaf.rate.blend(&self.prior, RESET_SHARE);
            let mut fresh = Leaf::new(leaf.partition, leaf.path.clone(), rate, onset);
            (fresh.weights, fresh.used) = (leaf.weights.clone(), leaf.used.min(onset));
            (key, Arc::new(fresh))
        });
        self.leaves = reset.collect();
    }

    pub fn retain(&mut self, keep: impl Fn(&Leaf) -> bool) {
        self.leaves = self.leaves.clone().into_iter().filter(|(_, leaf)| keep(leaf)).collect();
    }

    /// With as many leaves as a window has rows, drops the half that has gone longest unused.
    fn make_room(&mut self) {
        if self.leaves.len() >= MAX_ROWS {
            let mut uses: Vec<u64> = self.leaves.values().map(|leaf| leaf.used).collect();
            let median = *uses.select_nth_unstable(MAX_ROWS / 2).1;
            self.retain(|leaf| leaf.used > median);
        }
    }
}

impl Leaf {
    pub fn new(partition: Partition, path: Path, rate: Rate, now: u64) -> Self {
        Self { partition, path, rate, since: now, used: now, ..Self::default() }
    }

    /// Its rate, decayed towards the prior because it may have changed since its last use.
    pub fn decayed(&self, prior: &Rate, now: u64, settings: &AdaptiveSettings) -> Rate {
        self.rate.blend(prior, settings.drift(now.saturating_sub(self.used)))
    }

    fn count(&mut self, record: &Record) {
        *if record.failed { &mut self.failures } else { &mut self.successes } += 1;
        (self.used, self.last_failed) = (record.episode, record.failed);
        let count = (self.successes + self.failures) as f32;
        self.cost = record
            .episode_cost
            .map(|cost| self.cost.map_or(cost, |mean| mean + (cost - mean) / count));
    }
}

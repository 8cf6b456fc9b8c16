//! Growing a tree from the root down.

use super::split::{Splitter, Test};
use super::table::Grid;
use super::{Example, Options, TOLERANCE, errors, sum, total};

/// No path has more tests than this, which bounds the stack and the time that noise can cost.
const MAX_DEPTH: usize = 64;
/// A subtree that saves less error than this on its own examples becomes a leaf.
const COLLAPSE_SLACK: f64 = 1e-3;

/// A node of a tree that is being built.
pub(super) struct Draft<const CLASSES: usize> {
    pub counts: [f64; CLASSES],
    pub test: Option<Test>,
    /// The branches that hold examples, in the order of their keys: a category's slot, or 0 and 1
    /// for the two sides of a cut.
    pub branches: Vec<(u32, Self)>,
}

impl<const CLASSES: usize> Draft<CLASSES> {
    /// The sum of `cost` over the leaves.
    pub fn cost(&self, cost: &impl Fn(&[f64]) -> f64) -> f64 {
        match self.test {
            None => cost(&self.counts),
            Some(_) => self.branches.iter().map(|(_, branch)| branch.cost(cost)).sum(),
        }
    }

    pub fn into_leaf(self) -> Self {
        Self { counts: self.counts, test: None, branches: Vec::new() }
    }
}

/// The state of one build.
pub(super) struct Grower<'a, const CLASSES: usize> {
    grid: &'a Grid,
    options: &'a Options,
    splitter: Splitter<'a, CLASSES>,
    /// For each key, its place among the groups of the partition in hand.
    groups: Vec<Option<u32>>,
    /// The values read so far in the search for tests.
    pub effort: u64,
}

impl<'a, const CLASSES: usize> Grower<'a, CLASSES> {
    pub fn new(grid: &'a Grid, options: &'a Options, examples: &[Example]) -> Self {
        let splitter = Splitter::new(grid, options, weight(examples));
        Self { grid, options, splitter, groups: vec![None; grid.levels.len()], effort: 0 }
    }

    pub fn leaf(&self, examples: &[Example]) -> Draft<CLASSES> {
        let counts = examples.iter().fold([0.0; CLASSES], |counts, example| {
            sum(&counts, &std::array::from_fn(|class| example.weight_of(class)))
        });
        Draft { counts, test: None, branches: Vec::new() }
    }

    /// The subtree for `examples` that tests only `columns`.
    pub fn grow(
        &mut self,
        examples: &[Example],
        columns: &[usize],
        depth: usize,
    ) -> Draft<CLASSES> {
        let mut node = self.leaf(examples);
        let (weight, wrong) = (total(&node.counts), errors(&node.counts));
        let too_light = weight < 2.0 * self.options.min_leaf - TOLERANCE;
        if too_light || wrong < TOLERANCE || depth == MAX_DEPTH {
            return node;
        }
        self.effort += examples.len() as u64 * columns.len() as u64;
        let mut columns = columns.to_vec();
        node.test = self.splitter.best(examples, weight, &mut columns);
        let Some(test) = node.test else { return node };
        let groups = self.partition(test, examples).into_iter();
        node.branches =
            groups.map(|(key, group)| (key, self.grow(&group, &columns, depth + 1))).collect();
        if node.cost(&errors) >= wrong - COLLAPSE_SLACK { node.into_leaf() } else { node }
    }

    /// The examples of each branch. Those that lack the value are shared among all, in proportion.
    pub fn partition(&mut self, test: Test, examples: &[Example]) -> Vec<(u32, Vec<Example>)> {
        let missing_slot = self.grid.columns[test.column].slots.end;
        let slot = |example: &Example| self.grid.row(example)[test.column];
        if let Some(sides) = test.cut.and_then(|cut| halve(examples, cut, missing_slot, slot)) {
            return sides;
        }
        let (mut groups, mut missing) = (Vec::<(u32, Vec<Example>)>::new(), Vec::new());
        for example in examples {
            let slot = slot(example);
            if slot == missing_slot {
                missing.push(*example);
                continue;
            }
            let key = test.cut.map_or(slot, |cut| u32::from(slot > cut));
            let place = *self.groups[key as usize].get_or_insert_with(|| {
                // Each group reserves less than the last, so many branches waste little.
                groups.push((key, Vec::with_capacity(examples.len() / (groups.len() + 2))));
                groups.len() as u32 - 1
            });
            groups[place as usize].1.push(*example);
        }
        groups.iter().for_each(|(key, _)| self.groups[*key as usize] = None);
        groups.sort_unstable_by_key(|(key, _)| *key);
        if !missing.is_empty() {
            let known: f64 = groups.iter().map(|(_, group)| weight(group)).sum();
            for (_, group) in &mut groups {
                let share = weight(group) / known;
                let part = |whole: &Example| Example { weight: whole.weight * share, ..*whole };
                group.extend(missing.iter().map(part));
            }
        }
        groups
    }
}

/// The common case of a partition, done without branching: a cut, with no value missing.
fn halve(
    examples: &[Example],
    cut: u32,
    missing_slot: u32,
    slot: impl Fn(&Example) -> u32,
) -> Option<Vec<(u32, Vec<Example>)>> {
    let (mut low, mut high) = (examples.to_vec(), examples.to_vec());
    let (mut lows, mut missing) = (0, false);
    for (seen, example) in examples.iter().enumerate() {
        let slot = slot(example);
        (low[lows], high[seen - lows]) = (*example, *example);
        lows += usize::from(slot <= cut);
        missing |= slot == missing_slot;
    }
    low.truncate(lows);
    high.truncate(examples.len() - lows);
    (!missing && !low.is_empty() && !high.is_empty()).then(|| vec![(0, low), (1, high)])
}

fn weight(examples: &[Example]) -> f64 {
    examples.iter().map(|example| example.weight).sum()
}

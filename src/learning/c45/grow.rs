//! Growing a tree from the root down.

use super::split::{Splitter, Test};
use super::table::Grid;
use super::{Counts, Example, Options, TOLERANCE, errors, total};

/// No path has more tests than this, which bounds the stack and the time that noise can cost.
const MAX_DEPTH: usize = 64;
/// A subtree that saves less error than this on its own examples becomes a leaf.
const COLLAPSE_SLACK: f64 = 1e-3;

/// A node of a tree that is being built.
pub(super) struct Draft {
    pub counts: Counts,
    pub test: Option<Test>,
    /// The branches that hold examples, in the order of their keys: a category's slot, or 0 and 1
    /// for the two sides of a cut.
    pub branches: Vec<(u32, Draft)>,
}

impl Draft {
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
pub(super) struct Grower<'a> {
    grid: &'a Grid,
    options: &'a Options,
    splitter: Splitter<'a>,
    /// For each key, its place among the groups of the partition in hand.
    groups: Vec<Option<u32>>,
}

impl<'a> Grower<'a> {
    pub fn new(grid: &'a Grid, options: &'a Options, examples: &[Example]) -> Self {
        let splitter = Splitter::new(grid, options, weight(examples));
        Self { grid, options, splitter, groups: vec![None; grid.levels.len()] }
    }

    pub fn leaf(&self, examples: &[Example]) -> Draft {
        let mut counts = Counts::from_elem(0.0, self.options.classes);
        let sums = &mut counts[..];
        examples.iter().for_each(|example| sums[example.class as usize] += example.weight);
        Draft { counts, test: None, branches: Vec::new() }
    }

    /// The subtree for `examples` that tests only `columns`.
    pub fn grow(&mut self, examples: &[Example], columns: &[usize], depth: usize) -> Draft {
        let mut node = self.leaf(examples);
        let (weight, wrong) = (total(&node.counts), errors(&node.counts));
        let too_light = weight < 2.0 * self.options.min_leaf - TOLERANCE;
        if too_light || wrong < TOLERANCE || depth == MAX_DEPTH {
            return node;
        }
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
        let (mut groups, mut missing) = (Vec::<(u32, Vec<Example>)>::new(), Vec::new());
        for example in examples {
            let slot = self.grid.row(example)[test.column];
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

fn weight(examples: &[Example]) -> f64 {
    examples.iter().map(|example| example.weight).sum()
}

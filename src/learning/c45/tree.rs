//! A finished tree: what it predicts, and how it reads.

use std::ops::Range;

use smallvec::SmallVec;

use super::features::{Feature, Part};
use super::grow::{Draft, Grower};
use super::prune::Pruner;
use super::table::{Grid, Table};
use super::{Example, Options, total};
use crate::learning::PlanProfile;
use crate::term::Term;

/// A decision tree, with its nodes in breadth-first order.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    pub(super) nodes: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Node {
    /// The category that leads here, or the threshold of the cut that does.
    pub level: Term,
    /// The weight of each class.
    pub counts: SmallVec<[f64; 2]>,
    pub split: Option<Split>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Split {
    pub feature: Feature,
    /// Whether the branches are the two sides of a cut, rather than categories in order.
    pub ordered: bool,
    pub branches: Range<usize>,
}

/// A test on the way to a leaf: a feature, a relation and a value.
type Condition<'a> = (&'a Feature, &'static str, &'a Term);

impl Tree {
    /// Fits `examples`, which are rows of `table` with classes below `CLASSES`. Also gives the
    /// effort that it took, in values read.
    pub fn build<const CLASSES: usize>(
        table: &Table,
        mut examples: Vec<Example>,
        options: &Options,
    ) -> (Self, u64) {
        let grid = table.grid(&mut examples, options);
        let mut grower = Grower::<CLASSES>::new(&grid, options, &examples);
        let mut root = grower.grow(&examples, &Vec::from_iter(0..grid.columns.len()), 0);
        if let Some(confidence) = options.pruning {
            root = Pruner::new(confidence).prune(&mut grower, root, &examples);
        }
        (Self::finish(root, &grid), grower.effort)
    }

    fn finish<const CLASSES: usize>(root: Draft<CLASSES>, grid: &Grid) -> Self {
        let mut queue = std::collections::VecDeque::from([(Term::Nil, root)]);
        let mut nodes = Vec::new();
        while let Some((level, Draft { counts, test, branches })) = queue.pop_front() {
            let split = test.map(|test| {
                let first = nodes.len() + 1 + queue.len();
                let level = |key| grid.levels[test.cut.unwrap_or(key) as usize].clone();
                queue.extend(branches.into_iter().map(|(key, branch)| (level(key), branch)));
                let feature = grid.columns[test.column].feature.clone();
                let branches = first..nodes.len() + 1 + queue.len();
                Split { feature, ordered: test.cut.is_some(), branches }
            });
            nodes.push(Node { level, counts: SmallVec::from_slice(&counts), split });
        }
        Self { nodes }
    }

    /// The number of nodes, leaves included.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    fn branches(&self, split: &Split) -> &[Node] {
        self.nodes.get(split.branches.clone()).unwrap_or_default()
    }

    /// The probability of `class` in `world`; `None` if the tree had no examples.
    pub fn probability(&self, world: &[Term], class: usize) -> Option<f64> {
        let root = self.nodes.first().filter(|root| total(&root.counts) > 0.0)?;
        Some(self.probability_below(root, world, class))
    }

    fn probability_below(&self, node: &Node, world: &[Term], class: usize) -> f64 {
        let own = || node.counts.get(class).map_or(0.0, |count| count / total(&node.counts));
        let Some(split) = &node.split else { return own() };
        let branches = self.branches(split);
        let below = |branch| self.probability_below(branch, world, class);
        let taken = match split.feature.value(world) {
            Some(value) if !split.ordered => {
                branches.binary_search_by(|branch| branch.level.cmp(&value)).ok()
            }
            Some(value @ Term::Number(_)) => {
                branches.first().map(|low| usize::from(value > low.level))
            }
            _ => {
                let weighted = branches.iter().map(|branch| total(&branch.counts) * below(branch));
                return weighted.sum::<f64>() / total(&node.counts);
            }
        };
        // A category that no example had here gets this node's own rate.
        taken.and_then(|index| branches.get(index)).map_or_else(own, below)
    }

    /// For each leaf, the tests that lead to it in the plan's words, and its weight of each class.
    pub fn leaves(&self, plan: &PlanProfile) -> Vec<(Vec<String>, &[f64])> {
        let mut leaves = Vec::new();
        let mut pending = Vec::from_iter(self.nodes.first().map(|root| (root, Vec::new())));
        while let Some((node, path)) = pending.pop() {
            let Some(split) = &node.split else {
                let tests = path.iter().map(|condition| describe(*condition, plan));
                leaves.push((tests.collect(), &node.counts[..]));
                continue;
            };
            for (side, branch) in self.branches(split).iter().enumerate().rev() {
                let relation = if split.ordered { ["<=", ">"][side.min(1)] } else { "=" };
                // A later bound on the same side is the tighter one.
                let mut path: Vec<Condition<'_>> = path.clone();
                path.retain(|earlier| (earlier.0, earlier.1) != (&split.feature, relation));
                path.push((&split.feature, relation, &branch.level));
                pending.push((branch, path));
            }
        }
        leaves
    }
}

fn describe((feature, relation, level): Condition<'_>, plan: &PlanProfile) -> String {
    let name = feature.name(plan);
    match feature.part {
        Part::Member(_) if *level == true.into() => name,
        Part::Member(_) => format!("not {name}"),
        _ => format!("{name} {relation} {level}"),
    }
}

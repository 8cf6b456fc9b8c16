//! Worlds as small integers, so that building a tree neither hashes nor compares terms.

use std::cmp::Reverse;
use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::features::{Feature, Part, flatten};
use super::{Example, Options};
use crate::term::Term;

/// A tree weighs this many features at most, since sets could otherwise give ever more of them.
/// Variables and positions come first, then the commonest members.
pub(super) const MAX_FEATURES: usize = 128;

/// The worlds that examples refer to.
#[derive(Debug, Default)]
pub struct Table {
    features: IndexSet<Feature, FxBuildHasher>,
    /// Each feature, by index, with each value that it has had.
    facts: IndexSet<(u32, Term), FxBuildHasher>,
    /// The facts of all rows, end to end.
    cells: Vec<u32>,
    rows: Vec<Row>,
}

#[derive(Debug)]
struct Row {
    cells: Range<usize>,
    /// The variables that are not lists, of which membership is unknown and not false.
    scalars: smallvec::SmallVec<[u32; 4]>,
}

/// One feature of a [`Grid`].
pub(super) struct Column {
    pub feature: Feature,
    pub ordered: bool,
    /// The slots of its values, in order. The slot just past them stands for a missing value.
    pub slots: Range<u32>,
}

/// The training set of one tree: a slot for each row and column. Its order depends on the
/// examples alone, and not on what else the table has held.
pub(super) struct Grid {
    pub columns: Vec<Column>,
    /// The value that each slot stands for.
    pub levels: Vec<Term>,
    cells: Vec<u32>,
}

impl Grid {
    #[inline]
    pub fn row(&self, example: &Example) -> &[u32] {
        &self.cells[example.row as usize * self.columns.len()..][..self.columns.len()]
    }

    fn add_column(&mut self, feature: &Feature, levels: Vec<Term>, options: &Options) {
        let ordered = !options.nominal_numbers && levels.iter().all(|l| l.as_number().is_some());
        let start = self.levels.len() as u32;
        self.levels.extend(levels);
        let slots = start..self.levels.len() as u32;
        self.columns.push(Column { feature: feature.clone(), ordered, slots });
        self.levels.push(Term::Nil);
    }
}

impl Table {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// Adds a world as the next row.
    pub fn push(&mut self, world: &[Term], lists_as_sets: bool) {
        let start = self.cells.len();
        flatten(world, lists_as_sets, |feature, value| {
            let feature = self.features.insert_full(feature).0 as u32;
            self.cells.push(self.facts.insert_full((feature, value)).0 as u32);
        });
        let scalars = (0..).zip(world).filter(|(_, term)| !term.is_list()).map(|(index, _)| index);
        self.rows.push(Row { cells: start..self.cells.len(), scalars: scalars.collect() });
    }

    fn facts_of(&self, row: u32) -> &[u32] {
        &self.cells[self.rows[row as usize].cells.clone()]
    }

    /// The features to weigh, in their own order, each with the facts of it that `rows` hold.
    fn features_in(&self, rows: &[u32]) -> Vec<(&Feature, Vec<usize>)> {
        let mut uses = vec![0_usize; self.facts.len()];
        rows.iter().flat_map(|&row| self.facts_of(row)).for_each(|&fact| uses[fact as usize] += 1);
        let mut features: Vec<_> = self.features.iter().map(|name| (name, Vec::new())).collect();
        for (fact, (feature, _)) in self.facts.iter().enumerate().filter(|&(at, _)| uses[at] > 0) {
            features[*feature as usize].1.push(fact);
        }
        features.retain(|(_, facts)| !facts.is_empty());
        if features.len() > MAX_FEATURES {
            features.select_nth_unstable_by_key(MAX_FEATURES, |(feature, facts)| {
                let member = matches!(feature.part, Part::Member(_));
                (member.then(|| Reverse(uses[facts[0]])), *feature)
            });
            features.truncate(MAX_FEATURES);
        }
        features.sort_unstable();
        features
    }

    /// Lays out the rows that `examples` use, and renumbers the examples to match.
    pub(super) fn grid(&self, examples: &mut [Example], options: &Options) -> Grid {
        let mut rows = Vec::with_capacity(examples.len());
        for example in examples {
            if rows.last() != Some(&example.row) {
                rows.push(example.row);
            }
            example.row = rows.len() as u32 - 1;
        }
        let mut grid = Grid { columns: Vec::new(), levels: Vec::new(), cells: Vec::new() };
        let mut places = vec![None; self.facts.len()];
        let mut members = Vec::new();
        for (column, (feature, mut facts)) in self.features_in(&rows).into_iter().enumerate() {
            facts.sort_unstable_by_key(|&fact| &self.facts[fact].1);
            let mut levels = Vec::new();
            if let Part::Member(_) = feature.part {
                members.push((column, feature.variable as u32, grid.levels.len() as u32));
                levels.push(false.into());
            }
            for fact in facts {
                places[fact] = Some((column, (grid.levels.len() + levels.len()) as u32));
                levels.push(self.facts[fact].1.clone());
            }
            grid.add_column(feature, levels, options);
        }
        let blank: Vec<u32> = grid.columns.iter().map(|column| column.slots.end).collect();
        grid.cells = blank.repeat(rows.len());
        for (cells, &row) in grid.cells.chunks_exact_mut(blank.len().max(1)).zip(&rows) {
            for &(column, variable, absent) in &members {
                if !self.rows[row as usize].scalars.contains(&variable) {
                    cells[column] = absent;
                }
            }
            for (column, slot) in self.facts_of(row).iter().filter_map(|&f| places[f as usize]) {
                cells[column] = slot;
            }
        }
        grid
    }
}

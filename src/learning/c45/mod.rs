//! C4.5 decision trees, as Weka's J48 builds them.
//!
//! A [`Table`] holds worlds, encoded once; [`Tree::build`] fits weighted examples of its rows.
//! An example of weight w counts in every way as w examples.

mod grow;
mod prune;
mod split;
mod table;
#[cfg(test)]
mod tests;
mod tree;
#[cfg(test)]
mod weka;

pub use table::Table;
pub use tree::Tree;

/// J48 takes weights and gains that differ by less than this to be equal.
const TOLERANCE: f64 = 1e-6;

/// The weight of each class.
type Counts = smallvec::SmallVec<[f64; 2]>;

/// A row of a [`Table`], with an outcome that it had.
#[derive(Clone, Copy, Debug)]
pub struct Example {
    /// The row, numbered from zero in the order of [`Table::push`].
    pub row: u32,
    /// The outcome, below [`Options::classes`].
    pub class: u32,
    /// How often; above zero.
    pub weight: f64,
}

/// How to build a tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// The number of outcomes.
    pub classes: usize,
    /// The weight that two branches of a split must each have: J48's `-M`.
    pub min_leaf: f64,
    /// The confidence factor for pruning, J48's `-C`; `None` is its `-U`.
    pub pruning: Option<f64>,
    /// Whether numbers are categories, with no order.
    pub nominal_numbers: bool,
}

fn total(counts: &[f64]) -> f64 {
    counts.iter().sum()
}

/// The weight outside the largest class.
fn errors(counts: &[f64]) -> f64 {
    total(counts) - counts.iter().copied().fold(0.0, f64::max)
}

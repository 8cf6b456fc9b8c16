//! C4.5 decision trees, as Weka's J48 builds them.
//!
//! A [`Table`] holds worlds, encoded once; [`Tree::build`] fits weighted examples of its rows.
//! An example of weight w counts in every way as w examples.

mod features;
mod grow;
mod prune;
mod record;
mod split;
mod table;
#[cfg(test)]
mod tests;
mod tree;
#[cfg(test)]
mod weka;

pub use record::TreeRecord;
pub use table::Table;
pub use tree::Tree;

/// J48 takes weights and gains that differ by less than this to be equal.
const TOLERANCE: f64 = 1e-6;

/// A row of a [`Table`], with an outcome that it had.
#[derive(Clone, Copy, Debug)]
pub struct Example {
    /// The row, numbered from zero in the order of [`Table::push`].
    pub row: u32,
    /// The outcome, numbered from zero.
    pub class: u32,
    /// How often; above zero.
    pub weight: f64,
}

impl Example {
    #[inline]
    fn weight_of(&self, class: usize) -> f64 {
        self.weight * f64::from(self.class as usize == class)
    }
}

/// How to build a tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// The weight that two branches of a split must each have: J48's `-M`.
    pub min_leaf: f64,
    /// The confidence factor for pruning, J48's `-C`; `None` is its `-U`.
    pub pruning: Option<f64>,
    /// Whether numbers are categories, with no order.
    pub nominal_numbers: bool,
}

#[inline]
fn total(counts: &[f64]) -> f64 {
    counts.iter().sum()
}

#[inline]
fn sum<const CLASSES: usize>(left: &[f64; CLASSES], right: &[f64; CLASSES]) -> [f64; CLASSES] {
    std::array::from_fn(|class| left[class] + right[class])
}

/// The weight outside the largest class.
fn errors(counts: &[f64]) -> f64 {
    total(counts) - counts.iter().copied().fold(0.0, f64::max)
}

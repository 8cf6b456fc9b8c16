//! Significance tests, effect sizes and intervals for comparing two variants.
//!
//! [`compare`] chooses between [`welch`] and [`rank_sum`] by [`shapiro_wilk`], as the R-BDI paper
//! does, and [`holm`] corrects a family of p-values. All tests are two-sided. Where a test has no
//! answer, an [`Undefined`] says why.

mod normality;
mod rank_sum;
mod sample;
#[cfg(test)]
mod tests;
mod welch;

use std::fmt;

use statrs::distribution::{ContinuousCDF, Normal};

pub use normality::shapiro_wilk;
pub use rank_sum::{RankSum, rank_sum};
pub use sample::{Estimate, Interval, mean};
pub use welch::{Welch, welch};

/// The paper's level for tests of normality; intervals have a confidence of one minus this.
pub const ALPHA: f64 = 0.05;

/// Why a statistic has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undefined {
    /// A sample is too small.
    #[error("too few values: a sample has {found}, and needs {needed}")]
    TooFew {
        /// How many values it has.
        found: usize,
        /// How many it needs.
        needed: usize,
    },
    /// There is no spread to judge by.
    #[error("the values do not vary")]
    Constant,
    /// A value cannot be computed with.
    #[error("a value is not a number, or is beyond ±1e100")]
    OutOfRange,
}

/// The test that suits two samples, and its result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    /// Both samples pass for normal.
    Welch(Welch),
    /// One does not, or is too small or too uniform to tell.
    RankSum(RankSum),
}

impl Comparison {
    /// The two-sided p-value.
    pub fn p_value(&self) -> f64 {
        match self {
            Self::Welch(test) => test.p_value,
            Self::RankSum(test) => test.p_value,
        }
    }

    /// The first sample less the second: the difference in means, or the median difference.
    pub fn difference(&self) -> Estimate {
        match self {
            Self::Welch(test) => test.difference,
            Self::RankSum(test) => test.shift,
        }
    }

    /// Hedges's g, or the rank-biserial correlation; positive if the first sample is greater.
    pub fn effect_size(&self) -> f64 {
        match self {
            Self::Welch(test) => test.hedges_g,
            Self::RankSum(test) => test.rank_biserial,
        }
    }
}

/// The test's statistic, in the manner of the paper's Tables 6 to 8.
impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Welch(test) => write!(formatter, "t = {:.2}, df = {:.1}", test.t, test.freedom),
            Self::RankSum(test) if test.exact => write!(formatter, "W = {}, exact", test.w),
            Self::RankSum(test) => write!(formatter, "W = {}", test.w),
        }
    }
}

/// Welch's test if Shapiro-Wilk finds both samples normal at [`ALPHA`], and otherwise the rank sum
/// test. It has an answer for any two samples of numbers that are not empty.
pub fn compare(first: &[f64], second: &[f64]) -> Result<Comparison, Undefined> {
    let normal = |sample| shapiro_wilk(sample).is_ok_and(|test| test.passes());
    if normal(first) && normal(second) {
        welch(first, second).map(Comparison::Welch)
    } else {
        rank_sum(first, second).map(Comparison::RankSum)
    }
}

/// Holm's adjusted p-values, in the order given. One that is not a number counts as 1.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut adjusted: Vec<f64> = p_values.iter().map(|p_value| p_value.min(1.0)).collect();
    let mut ascending: Vec<&mut f64> = adjusted.iter_mut().collect();
    ascending.sort_by(|a, b| a.total_cmp(b));
    let mut highest: f64 = 0.0;
    for (rank, p_value) in ascending.into_iter().enumerate() {
        highest = highest.max(*p_value * (p_values.len() - rank) as f64);
        *p_value = highest.min(1.0);
    }
    adjusted
}

fn normal_tail(z: f64) -> f64 {
    Normal::standard().sf(z)
}

fn normal_quantile(probability: f64) -> f64 {
    Normal::standard().inverse_cdf(probability)
}

//! Welch's t-test for two means, which does not assume equal variances.

use statrs::distribution::ContinuousCDF;
use statrs::function::gamma::ln_gamma;

use super::sample::{Moments, critical_t, student};
use super::{Estimate, Undefined};

/// The result of Welch's test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Welch {
    /// The statistic; positive if the first mean is greater.
    pub t: f64,
    /// The degrees of freedom, by the Welch-Satterthwaite equation.
    pub freedom: f64,
    /// The two-sided p-value.
    pub p_value: f64,
    /// The first mean less the second.
    pub difference: Estimate,
    /// The effect size: the difference in pooled standard deviations, corrected for small samples.
    pub hedges_g: f64,
}

/// Tests whether two samples have the same mean. Each needs two values, and one must vary.
pub fn welch(first: &[f64], second: &[f64]) -> Result<Welch, Undefined> {
    let (first, second) = (Moments::of(first, 2)?, Moments::of(second, 2)?);
    let variance = first.squared_error() + second.squared_error();
    let share = |one: &Moments| (one.squared_error() / variance).powi(2) / (one.count - 1.0);
    let freedom = 1.0 / (share(&first) + share(&second));
    let distribution = student(freedom).filter(|_| variance > 0.0).ok_or(Undefined::Constant)?;
    let (difference, error) = (first.mean - second.mean, variance.sqrt());
    let t = difference / error;

    let half = (first.count + second.count - 2.0) / 2.0;
    let pooled = ((first.squares + second.squares) / (2.0 * half)).sqrt();
    let correction = (ln_gamma(half) - ln_gamma(half - 0.5)).exp() / half.sqrt();
    Ok(Welch {
        t,
        freedom,
        p_value: 2.0 * distribution.sf(t.abs()),
        difference: Estimate::within(difference, critical_t(freedom).map(|t| t * error)),
        hedges_g: correction * difference / pooled,
    })
}

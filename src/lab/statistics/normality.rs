//! The Shapiro-Wilk test, by Royston's approximations (algorithm AS R94).

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::sample::{Moments, sorted};
use super::{ALPHA, Undefined, normal_quantile, normal_tail};

/// Corrections to the two outermost weights, as polynomials in 1/√n.
const OUTER_WEIGHTS: [[f64; 6]; 2] = [
    [0.0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056],
    [0.0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633],
];

/// The result of the Shapiro-Wilk test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Normality {
    /// The statistic: 1 for a sample that is perfectly normal.
    pub w: f64,
    /// The chance of so low a statistic from a normal distribution. Past 5,000 values it is rough.
    pub p_value: f64,
}

impl Normality {
    /// Whether the sample passes for normal.
    pub fn passes(&self) -> bool {
        self.p_value >= ALPHA
    }
}

/// Tests whether a sample is normal. It needs three values that are not all the same.
pub fn shapiro_wilk(sample: &[f64]) -> Result<Normality, Undefined> {
    let sorted = sorted(sample, 3)?;
    let squares = Moments::of(&sorted, 3)?.squares;
    if squares == 0.0 {
        return Err(Undefined::Constant);
    }
    let spans = sorted.iter().rev().zip(&sorted).map(|(high, low)| high - low);
    let slope: f64 =
        weights(sorted.len()).iter().zip(spans).map(|(weight, span)| weight * span).sum();
    let w = (slope * slope / squares).min(1.0);
    Ok(Normality { w, p_value: p_value(w, sorted.len()) })
}

/// The weights of the upper half of the sample, outermost first.
fn weights(count: usize) -> Vec<f64> {
    if count == 3 {
        return vec![FRAC_1_SQRT_2];
    }
    let n = count as f64;
    let score = |rank: usize| -normal_quantile((rank as f64 - 0.375) / (n + 0.25));
    let scores: Vec<f64> = (1..=count / 2).map(score).collect();
    let norm = |half: &[f64]| 2.0 * half.iter().map(|value| value * value).sum::<f64>();
    let (outer, inner) = scores.split_at(if count > 5 { 2 } else { 1 });
    let corrected = |(score, correction): (&f64, &[f64; 6])| {
        score / norm(&scores).sqrt() + polynomial(correction, n.sqrt().recip())
    };
    let mut weights: Vec<f64> = outer.iter().zip(&OUTER_WEIGHTS).map(corrected).collect();
    let scale = ((1.0 - norm(&weights)) / norm(inner)).sqrt();
    weights.extend(inner.iter().map(|score| score * scale));
    weights
}

fn p_value(w: f64, count: usize) -> f64 {
    let (n, shortfall) = (count as f64, (1.0 - w).ln());
    let (value, mean, log_deviation) = match count {
        // Two equal values of three give the least W there is, but for rounding.
        3 if w < 0.75 + 1e-14 => return 0.0,
        3 => return 1.0 - 6.0 / PI * w.sqrt().acos(),
        4..=11 => (
            -(polynomial(&[-2.273, 0.459], n) - shortfall).max(0.0).ln(),
            polynomial(&[0.5440, -0.39978, 0.025054, -6.714e-4], n),
            polynomial(&[1.3822, -0.77857, 0.062767, -0.0020322], n),
        ),
        _ => (
            shortfall,
            polynomial(&[-1.5861, -0.31082, -0.083751, 0.0038915], n.ln()),
            polynomial(&[-0.4803, -0.082676, 0.0030302], n.ln()),
        ),
    };
    normal_tail((value - mean) / log_deviation.exp())
}

/// The coefficients start with the constant.
fn polynomial(coefficients: &[f64], x: f64) -> f64 {
    coefficients.iter().rev().fold(0.0, |sum, coefficient| sum * x + coefficient)
}

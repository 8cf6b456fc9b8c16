//! One sample: its checks, its moments, and the interval for its mean.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::{ALPHA, Undefined};

/// Squares of values up to this, and sums of those, stay finite.
const MAX_MAGNITUDE: f64 = 1e100;

/// A 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// A figure measured from samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The best guess.
    pub value: f64,
    /// Its interval, unless there are too few values for one.
    pub interval: Option<Interval>,
}

impl Estimate {
    /// The value and the ends of its interval; with no interval, the value three times.
    pub fn figures(&self) -> [f64; 3] {
        self.interval.map_or([self.value; 3], |it| [self.value, it.low, it.high])
    }

    pub(super) fn within(value: f64, margin: Option<f64>) -> Self {
        let interval = margin.map(|margin| Interval { low: value - margin, high: value + margin });
        Self { value, interval }
    }
}

/// The mean, with Student's interval if there are at least two values.
pub fn mean(sample: &[f64]) -> Result<Estimate, Undefined> {
    let moments = Moments::of(sample, 1)?;
    let error = moments.squared_error().sqrt();
    Ok(Estimate::within(moments.mean, critical_t(moments.count - 1.0).map(|t| t * error)))
}

pub(super) struct Moments {
    pub count: f64,
    pub mean: f64,
    /// The sum of squared deviations from the mean.
    pub squares: f64,
}

impl Moments {
    pub fn of(sample: &[f64], needed: usize) -> Result<Self, Undefined> {
        check(sample, needed)?;
        // Measuring from one of the values makes a constant sample's spread exactly zero.
        let (count, origin) = (sample.len() as f64, sample[0]);
        let offset = sample.iter().map(|value| value - origin).sum::<f64>() / count;
        let squares = sample.iter().map(|value| (value - origin - offset).powi(2)).sum();
        Ok(Self { count, mean: origin + offset, squares })
    }

    /// The squared standard error of the mean.
    pub fn squared_error(&self) -> f64 {
        self.squares / (self.count - 1.0) / self.count
    }
}

fn check(sample: &[f64], needed: usize) -> Result<(), Undefined> {
    if sample.len() < needed {
        return Err(Undefined::TooFew { found: sample.len(), needed });
    }
    sample
        .iter()
        .all(|value| value.abs() <= MAX_MAGNITUDE)
        .then_some(())
        .ok_or(Undefined::OutOfRange)
}

pub(super) fn sorted(sample: &[f64], needed: usize) -> Result<Vec<f64>, Undefined> {
    check(sample, needed)?;
    let mut sorted = sample.to_vec();
    sorted.sort_by(f64::total_cmp);
    Ok(sorted)
}

pub(super) fn student(freedom: f64) -> Option<StudentsT> {
    StudentsT::new(0.0, 1.0, freedom).ok()
}

/// The standard errors on each side of an interval.
pub(super) fn critical_t(freedom: f64) -> Option<f64> {
    let student = student(freedom)?;
    // The library's own quantile loses digits at many degrees of freedom; its tail does not.
    Some(first_where(0.0, 1e3, |t| student.sf(t) <= ALPHA / 2.0))
}

/// The least number between `low` and `high` from which on `holds` is true, by bisection.
pub(super) fn first_where(mut low: f64, mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    if holds(low) {
        return low;
    }
    loop {
        let middle = low.midpoint(high);
        if middle <= low || middle >= high {
            return high;
        }
        *(if holds(middle) { &mut high } else { &mut low }) = middle;
    }
}

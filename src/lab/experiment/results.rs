//! What an experiment found, and its tables.

use std::fmt;

use super::plot::MAX_LINES;
use crate::lab::statistics::{Estimate, mean};
use crate::world::Record;

pub struct Results {
    /// The variant that is tested against the others, if not the first.
    pub reference: Option<String>,
    pub variants: Vec<VariantResults>,
}

pub struct VariantResults {
    pub name: String,
    /// One for each seed.
    pub runs: Vec<Record>,
    /// The page that plays its first run back, if its world has one.
    pub playback: Option<String>,
}

/// The mean of a sample, with its interval; not a number if the sample is empty.
fn summarise(sample: &[f64]) -> Estimate {
    mean(sample).unwrap_or(Estimate { value: f64::NAN, interval: None })
}

/// The mean alone, which costs far less than its interval.
pub fn average(sample: &[f64]) -> f64 {
    statrs::statistics::Statistics::mean(sample)
}

/// A metric's name, for a person to read.
pub fn spaced(metric: &str) -> String {
    metric.replace('_', " ")
}

/// A figure with about four significant digits.
pub struct Figure(pub f64);

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals =
            [1_000.0, 100.0, 10.0].iter().take_while(|&&limit| self.0.abs() < limit).count();
        f.pad(&format!("{:.decimals$}", self.0))
    }
}

impl VariantResults {
    /// A metric's value in each run.
    pub fn sample(&self, metric: &str) -> Vec<f64> {
        self.runs
            .iter()
            .flat_map(|run| &run.metrics)
            .filter(|(name, _)| *name == metric)
            .map(|(_, value)| *value)
            .collect()
    }

    pub fn summary(&self, metric: &str) -> Estimate {
        summarise(&self.sample(metric))
    }

    pub fn playback_file(&self) -> String {
        format!("playback-{}.html", self.name)
    }

    /// The mean of the runs' curves, as far as all of them go.
    pub fn curve(&self) -> Vec<(u64, f64)> {
        let length = self.runs.iter().map(|run| run.curve.len()).min().unwrap_or(0);
        (0..length)
            .map(|point| {
                let successes: Vec<_> = self.runs.iter().map(|run| run.curve[point].1).collect();
                (self.runs[0].curve[point].0, average(&successes))
            })
            .collect()
    }
}

impl Results {
    pub fn metrics(&self) -> Vec<&str> {
        let runs = self.variants.iter().flat_map(|variant| variant.runs.first());
        let names: indexmap::IndexSet<_> =
            runs.flat_map(|run| &run.metrics).map(|(name, _)| name.as_str()).collect();
        names.into_iter().collect()
    }

    pub fn variant(&self, name: &str) -> Option<&VariantResults> {
        self.variants.iter().find(|variant| variant.name == name)
    }

    /// Puts the variants in order of a metric's mean, highest first.
    pub fn sort(&mut self, metric: &str) -> Result<(), String> {
        let known = self.metrics();
        if !known.contains(&metric) {
            return Err(format!("there is no metric `{metric}`; there are {}", known.join(", ")));
        }
        let mean = |variant: &VariantResults| average(&variant.sample(metric));
        self.variants.sort_by(|a, b| mean(b).total_cmp(&mean(a)));
        Ok(())
    }

    /// A header and then rows, with the variants across, or down if there are many.
    pub fn table(&self, cell: impl Fn(Estimate) -> String) -> Vec<Vec<String>> {
        let metrics = self.metrics();
        let header = [""].iter().chain(&metrics).map(|metric| metric.to_string()).collect();
        let row = |variant: &VariantResults| {
            let cells = metrics.iter().map(|metric| cell(variant.summary(metric)));
            [variant.name.clone()].into_iter().chain(cells).collect()
        };
        let down: Vec<Vec<_>> = [header].into_iter().chain(self.variants.iter().map(row)).collect();
        if self.variants.len() > MAX_LINES {
            return down;
        }
        (0..=metrics.len()).map(|at| down.iter().map(|row| row[at].clone()).collect()).collect()
    }
}

/// The means, as a table for the terminal.
impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.table(|mean| Figure(mean.value).to_string());
        let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
        for (index, row) in rows.iter().enumerate() {
            write!(f, "{}{:2$}", if index == 0 { "" } else { "\n" }, row[0], widths[0])?;
            for (cell, &width) in row.iter().zip(&widths).skip(1) {
                write!(f, "  {cell:>0$}", width.max(8))?;
            }
        }
        Ok(())
    }
}

//! What an experiment found, and its tables.

use std::fmt;
use std::io;
use std::path::Path;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::experiment::Design;
use super::report;
use crate::worlds::Record;

pub struct Results {
    pub design: Design,
    pub variants: Vec<VariantResults>,
}

pub struct VariantResults {
    pub name: String,
    /// One for each seed.
    pub runs: Vec<Record>,
}

/// A mean over seeds, with its 95% confidence interval.
#[derive(Clone, Copy)]
pub struct Summary {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Summary {
    fn of(sample: &[f64]) -> Self {
        let (mean, count) = (sample.mean(), sample.len() as f64);
        let margin =
            |student: StudentsT| student.inverse_cdf(0.975) * sample.std_dev() / count.sqrt();
        let margin = StudentsT::new(0.0, 1.0, count - 1.0).map_or(0.0, margin);
        Self { mean, low: mean - margin, high: mean + margin }
    }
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

    pub fn summary(&self, metric: &str) -> Summary {
        Summary::of(&self.sample(metric))
    }

    /// The mean of the runs' curves, as far as all of them go.
    pub fn curve(&self) -> Vec<(u64, f64)> {
        let length = self.runs.iter().map(|run| run.curve.len()).min().unwrap_or(0);
        (0..length)
            .map(|point| {
                (self.runs[0].curve[point].0, self.runs.iter().map(|run| run.curve[point].1).mean())
            })
            .collect()
    }
}

impl Results {
    pub fn metrics(&self) -> Vec<&'static str> {
        let runs = self.variants.iter().flat_map(|variant| variant.runs.first());
        let names: indexmap::IndexSet<_> =
            runs.flat_map(|run| &run.metrics).map(|(name, _)| *name).collect();
        names.into_iter().collect()
    }

    /// Writes `summary.csv`, `curves.csv` and `report.html`.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let mut summary = csv::Writer::from_path(folder.join("summary.csv"))?;
        let mut curves = csv::Writer::from_path(folder.join("curves.csv"))?;
        summary.write_record(["variant", "metric", "mean", "low", "high"])?;
        curves.write_record(["variant", "episode", "success"])?;
        let rounded = |value: f64| (value * 1e6).round() / 1e6;
        for variant in &self.variants {
            for metric in self.metrics() {
                let Summary { mean, low, high } = variant.summary(metric);
                summary.serialize((&variant.name, metric, [mean, low, high].map(rounded)))?;
            }
            for (episode, success) in variant.curve() {
                curves.serialize((&variant.name, episode, rounded(success)))?;
            }
        }
        summary.flush()?;
        curves.flush()?;
        std::fs::write(folder.join("report.html"), report::page(self)?)
    }
}

/// The means, as a table for the terminal.
impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let margin = self.metrics().iter().map(|metric| metric.len()).max().unwrap_or(0);
        let width = |variant: &VariantResults| variant.name.len().max(8);
        write!(f, "{:margin$}", "")?;
        self.variants
            .iter()
            .try_for_each(|variant| write!(f, "  {:>1$}", variant.name, width(variant)))?;
        for metric in self.metrics() {
            write!(f, "\n{metric:margin$}")?;
            self.variants.iter().try_for_each(|variant| {
                write!(f, "  {:>1$}", Figure(variant.summary(metric).mean), width(variant))
            })?;
        }
        Ok(())
    }
}

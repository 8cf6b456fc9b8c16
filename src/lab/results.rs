//! What an experiment found, and its tables.

use std::fmt;
use std::io;
use std::path::Path;

use super::experiment::Design;
use super::plot::MAX_LINES;
use super::report;
use super::significance::{Test, family};
use super::statistics::{Comparison, Estimate, mean};
use crate::worlds::Record;

pub struct Results {
    pub design: Design,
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
    pub fn metrics(&self) -> Vec<&'static str> {
        let runs = self.variants.iter().flat_map(|variant| variant.runs.first());
        let names: indexmap::IndexSet<_> =
            runs.flat_map(|run| &run.metrics).map(|(name, _)| *name).collect();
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

    /// The reference variant, or else the first, and its tests against all the others.
    pub fn tests(&self) -> Option<(&str, Vec<Test<'_>>)> {
        let named = self.design.reference.as_deref().and_then(|name| self.variant(name));
        let subject = named.or(self.variants.first())?;
        let tests = family(subject, self.variants.iter(), &self.metrics(), VariantResults::sample);
        (!tests.is_empty()).then_some((&subject.name, tests))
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

    /// Writes `summary.csv`, `curves.csv`, `tests.csv`, `report.html` and any playbacks.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let mut summary = csv::Writer::from_path(folder.join("summary.csv"))?;
        let mut curves = csv::Writer::from_path(folder.join("curves.csv"))?;
        summary.write_record(["variant", "metric", "mean", "low", "high"])?;
        curves.write_record(["variant", "episode", "success"])?;
        for variant in &self.variants {
            for metric in self.metrics() {
                let figures = variant.summary(metric).figures();
                summary.serialize((&variant.name, metric, figures.map(rounded)))?;
            }
            for (episode, success) in variant.curve() {
                curves.serialize((&variant.name, episode, rounded(success)))?;
            }
            if let Some(page) = &variant.playback {
                std::fs::write(folder.join(variant.playback_file()), page)?;
            }
        }
        summary.flush()?;
        curves.flush()?;
        self.write_tests(&folder.join("tests.csv"))?;
        std::fs::write(folder.join("report.html"), report::page(self)?)
    }

    fn write_tests(&self, path: &Path) -> io::Result<()> {
        let mut file = csv::Writer::from_path(path)?;
        let header = "variant,against,metric,test,difference,low,high,effect_size,p,corrected_p";
        file.write_record(header.split(','))?;
        let (subject, tests) = self.tests().unwrap_or_default();
        for Test { against, metric, comparison, adjusted } in tests {
            let Ok(it) = comparison else { continue };
            let test = if matches!(it, Comparison::Welch(_)) { "welch" } else { "rank_sum" };
            let sizes = (it.difference().figures().map(rounded), rounded(it.effect_size()));
            file.serialize((subject, against, metric, test, sizes, it.p_value(), adjusted))?;
        }
        file.flush()
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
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

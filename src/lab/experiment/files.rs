//! The files that an experiment writes.

use std::io;
use std::path::Path;

use super::design::Design;
use super::report;
use super::results::Results;
use super::significance::Test;
use crate::lab::statistics::Comparison;

/// Writes `summary.csv`, `curves.csv`, `tests.csv`, `report.html` and any playbacks.
pub fn write(design: &Design, results: &Results, folder: &Path) -> io::Result<()> {
    let mut summary = csv::Writer::from_path(folder.join("summary.csv"))?;
    let mut curves = csv::Writer::from_path(folder.join("curves.csv"))?;
    summary.write_record(["variant", "metric", "mean", "low", "high"])?;
    curves.write_record(["variant", "episode", "success"])?;
    for variant in &results.variants {
        for metric in results.metrics() {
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
    write_tests(results, &folder.join("tests.csv"))?;
    std::fs::write(folder.join("report.html"), report::page(design, results)?)
}

fn write_tests(results: &Results, path: &Path) -> io::Result<()> {
    let mut file = csv::Writer::from_path(path)?;
    let header = "variant,against,metric,test,difference,low,high,effect_size,p,corrected_p";
    file.write_record(header.split(','))?;
    let (subject, tests) = results.tests().unwrap_or_default();
    for Test { against, metric, comparison, adjusted } in tests {
        let Ok(it) = comparison else { continue };
        let test = if matches!(it, Comparison::Welch(_)) { "welch" } else { "rank_sum" };
        let sizes = (it.difference().figures().map(rounded), rounded(it.effect_size()));
        file.serialize((subject, against, metric, test, sizes, it.p_value(), adjusted))?;
    }
    file.flush()
}

fn rounded(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

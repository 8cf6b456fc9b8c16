//! `conatus experiment`

use std::path::PathBuf;
use std::process::ExitCode;

use anstream::println;
use indicatif::{ProgressBar, ProgressStyle};

use super::Exit;
use crate::WorldCatalog;
use crate::lab::{Experiment, MAX_SEEDS};

#[derive(clap::Args)]
pub struct Options {
    /// The experiment
    file: PathBuf,
    /// The folder for report.html, summary.csv, curves.csv and tests.csv
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many seeds to run, in place of the file's number
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..=MAX_SEEDS))]
    seeds: Option<u64>,
    /// The first of them, in place of the file's
    #[arg(long, value_name = "SEED")]
    first_seed: Option<u64>,
    /// Run only these variants
    #[arg(long, value_name = "VARIANT", value_delimiter = ',')]
    only: Vec<String>,
    /// Run each point of this variant's `grid`, in place of the variants
    #[arg(long, value_name = "VARIANT", conflicts_with = "only")]
    grid: Option<String>,
    /// List the variants by the mean of this metric, highest first
    #[arg(long, value_name = "METRIC")]
    sort: Option<String>,
}

impl Options {
    pub fn run(self, catalog: &WorldCatalog) -> Exit {
        let experiment = Experiment::load(&self.file, catalog, self.grid.as_deref())?;
        let mut experiment =
            experiment.ok_or(format!("{} has no [experiment] section", self.file.display()))?;
        experiment.keep_only(&self.only)?;
        let design = &mut experiment.design;
        (design.seeds, design.first_seed) =
            (self.seeds.unwrap_or(design.seeds), self.first_seed.unwrap_or(design.first_seed));
        let unwritable = |error| format!("cannot write to {}: {error}", self.out.display());
        std::fs::create_dir_all(&self.out).map_err(unwritable)?;
        let progress = ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} runs, {eta} left")?);
        let mut results = experiment.run(&progress)?;
        progress.finish_and_clear();
        // A mistyped metric should not lose the runs.
        let sorted = self.sort.iter().try_for_each(|metric| results.sort(metric));
        experiment.write(&results, &self.out).map_err(unwritable)?;
        println!(
            "{}\n\n{results}\n\nThe report is {}",
            experiment.design.title,
            self.out.join("report.html").display()
        );
        sorted?;
        Ok(ExitCode::SUCCESS)
    }
}

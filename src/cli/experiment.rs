//! `conatus experiment`

use std::path::PathBuf;
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};

use super::Exit;
use crate::lab::Experiment;

#[derive(clap::Args)]
pub struct Options {
    /// The experiment
    file: PathBuf,
    /// The folder for report.html, summary.csv and curves.csv
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many seeds to run, in place of the file's number
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    seeds: Option<u64>,
    /// The first of them, in place of the file's
    #[arg(long, value_name = "SEED")]
    first_seed: Option<u64>,
    /// Run only these variants
    #[arg(long, value_name = "VARIANT", value_delimiter = ',')]
    only: Vec<String>,
}

impl Options {
    pub fn run(self) -> Exit {
        let mut experiment = Experiment::load(&self.file)?
            .ok_or(format!("{} has no [experiment] section", self.file.display()))?;
        experiment.keep_only(&self.only)?;
        let design = &mut experiment.design;
        (design.seeds, design.first_seed) =
            (self.seeds.unwrap_or(design.seeds), self.first_seed.unwrap_or(design.first_seed));
        let unwritable = |error| format!("cannot write to {}: {error}", self.out.display());
        std::fs::create_dir_all(&self.out).map_err(unwritable)?;
        let progress = ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} runs, {eta} left")?);
        let results = experiment.run(&progress)?;
        progress.finish_and_clear();
        results.write(&self.out).map_err(unwritable)?;
        println!(
            "{}\n\n{results}\n\nThe report is {}",
            results.design.title,
            self.out.join("report.html").display()
        );
        Ok(ExitCode::SUCCESS)
    }
}

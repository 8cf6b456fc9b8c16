//! Experiment files, and running them on all cores.

use std::path::Path;
use std::sync::Mutex;

use indicatif::ProgressBar;
use serde::Deserialize;

use super::results::{Results, VariantResults};
use crate::runtime::read_source;
use crate::service::{Deployment, Document, name_problem};
use crate::worlds::{Problem, Record};
use crate::{Diagnostics, Error, Runtime};

const MAX_SEEDS: u64 = 100_000;

#[derive(Deserialize)]
struct File {
    experiment: Design,
}

/// The `[experiment]` section. The rest of the file is a deployment.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Design {
    pub title: String,
    #[serde(default)]
    pub description: String,
    /// How many runs each variant gets, with the seeds from `first_seed` up.
    pub seeds: u64,
    #[serde(default = "one")]
    pub first_seed: u64,
    /// Points to draw beside the curves.
    #[serde(default)]
    pub published: Vec<(u64, f64)>,
    variants: Vec<Variant>,
}

fn one() -> u64 {
    1
}

/// A variant's other keys override the deployment's.
#[derive(Clone, Deserialize)]
struct Variant {
    name: String,
}

pub struct Experiment {
    pub design: Design,
    variants: Vec<(String, Deployment)>,
}

impl Experiment {
    /// `None` if the file is a plain deployment.
    pub fn load(path: &Path) -> Result<Option<Self>, Error> {
        let source = read_source(path)?;
        let mut base = Document::parse(&source)?;
        let Some(section) = base.split_off("experiment") else { return Ok(None) };
        let File { experiment: design } = section.deserialize()?;
        let mut problems: Vec<Problem> =
            Problem::range("seeds", design.seeds, 1..=MAX_SEEDS).into_iter().collect();
        problems.extend(
            design
                .variants
                .is_empty()
                .then(|| Problem::new("variants", "an experiment needs at least one variant")),
        );
        let mut variants: Vec<(String, Deployment)> = Vec::new();
        for (index, Variant { name }) in design.variants.iter().enumerate() {
            let deployment = Deployment::read(&base.overlaid(
                &section,
                &format!("experiment.variants.{index}"),
                "name",
            ))?;
            let repeated = variants
                .iter()
                .any(|(other, _)| other == name)
                .then(|| Problem::new("name", "another variant has this name"));
            let endless =
                (!deployment.world.as_ref().is_some_and(|world| world.ends())).then(|| {
                    Problem::new(
                        "name",
                        "this variant needs a world that ends, such as a battery with `requests`",
                    )
                });
            let own = [name_problem(name), repeated, endless].into_iter().flatten();
            problems.extend(own.map(|problem| problem.under(format!("variants.{index}"))));
            variants.push((name.clone(), deployment));
        }
        let mistakes: Vec<_> = problems
            .into_iter()
            .map(|problem| section.locate(problem.under("experiment")))
            .collect();
        if mistakes.is_empty() {
            Ok(Some(Self { design, variants }))
        } else {
            Err(Diagnostics(mistakes).into())
        }
    }

    /// Drops the variants that are not named, unless none is.
    pub fn keep_only(&mut self, names: &[String]) -> Result<(), String> {
        let known: Vec<&str> = self.variants.iter().map(|(name, _)| name.as_str()).collect();
        if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
            return Err(format!("there is no variant `{name}`; there are {}", known.join(", ")));
        }
        self.variants.retain(|(name, _)| names.is_empty() || names.contains(name));
        Ok(())
    }

    /// Runs each variant with each seed. The results do not depend on the number of cores.
    pub fn run(&self, progress: &ProgressBar) -> Result<Results, Error> {
        let seeds =
            self.design.first_seed..self.design.first_seed.saturating_add(self.design.seeds);
        let runs: Vec<_> = self
            .variants
            .iter()
            .flat_map(|(_, variant)| seeds.clone().map(move |seed| (variant, seed)))
            .collect();
        progress.set_length(runs.len() as u64);
        let mut records: Vec<Result<Record, Error>> =
            runs.iter().map(|_| Err(Error::Stopped)).collect();
        let pending = Mutex::new(runs.into_iter().zip(&mut records));
        let work = || {
            while let Some(((variant, seed), record)) =
                pending.lock().ok().and_then(|mut pending| pending.next())
            {
                *record = run_once(variant, seed);
                progress.inc(1);
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
        let mut records = records.into_iter();
        let results = self.variants.iter().map(|(name, _)| {
            Ok(VariantResults {
                name: name.clone(),
                runs: records.by_ref().take(seeds.clone().count()).collect::<Result<_, _>>()?,
            })
        });
        Ok(Results {
            design: self.design.clone(),
            variants: results.collect::<Result<_, Error>>()?,
        })
    }
}

fn run_once(deployment: &Deployment, seed: u64) -> Result<Record, Error> {
    let running =
        deployment.start(Runtime::builder().repeatable(seed).on_print(|_, _| {}), true)?;
    running.runtime.wait();
    Ok(running.world.map(|world| world.record()).unwrap_or_default())
}

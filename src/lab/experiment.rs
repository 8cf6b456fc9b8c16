//! Experiment files, and running them on all cores.

use std::path::Path;

use indicatif::ProgressBar;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::results::{Results, VariantResults};
use super::study::Study;
use crate::runtime::read_source;
use crate::service::{Deployment, Document, name_problem};
use crate::worlds::{Problem, Record};
use crate::{Diagnostics, Error, Runtime};

pub const MAX_SEEDS: u64 = 100_000;
/// Each point of a grid is a deployment of its own, compiled before any is run.
const MAX_GRID_POINTS: usize = 2_000;

#[derive(Deserialize)]
struct File {
    experiment: Design,
}

/// The `[experiment]` section. The rest of the file is a deployment.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Design {
    /// The heading of the report.
    pub title: String,
    /// The text under that heading.
    #[serde(default)]
    pub description: String,
    /// How many runs each variant gets, with the seeds from `first_seed` up.
    pub seeds: u64,
    /// The seed of the first run.
    #[serde(default = "one")]
    pub first_seed: u64,
    /// Points to draw beside the curves.
    #[serde(default)]
    pub published: Vec<(u64, f64)>,
    /// The variant that is tested against the others, if not the first.
    pub reference: Option<String>,
    /// A published study to compare the results with.
    pub study: Option<Study>,
    /// What to compare: the deployment, with some of its settings changed.
    variants: Vec<Variant>,
}

fn one() -> u64 {
    1
}

/// A variant's other keys, but for `grid`, override the deployment's.
#[derive(Clone, Deserialize, JsonSchema)]
struct Variant {
    /// What the report calls it.
    name: String,
}

pub struct Experiment {
    pub design: Design,
    variants: Vec<(String, Deployment)>,
    is_grid: bool,
}

impl Experiment {
    /// `None` if the file is a plain deployment.
    pub fn load(path: &Path) -> Result<Option<Self>, Error> {
        Self::read(path, None)
    }

    /// As [`Self::load`], but the variants are the points of the named variant's `grid`.
    pub fn load_grid(path: &Path, variant: &str) -> Result<Option<Self>, Error> {
        Self::read(path, Some(variant))
    }

    fn read(path: &Path, grid: Option<&str>) -> Result<Option<Self>, Error> {
        let source = read_source(path)?;
        let mut base = Document::parse(&source)?;
        let Some(section) = base.split_off("experiment") else { return Ok(None) };
        let File { experiment: mut design } = section.deserialize()?;
        let mut problems: Vec<Problem> =
            Problem::range("seeds", design.seeds, 1..=MAX_SEEDS).into_iter().collect();
        problems.extend(
            design
                .variants
                .is_empty()
                .then(|| Problem::new("variants", "an experiment needs at least one variant")),
        );
        problems.extend(design.problems_of_names(grid));
        let (mut variants, mut points) = (Vec::<(String, Deployment)>::new(), Vec::new());
        for (index, Variant { name }) in design.variants.iter().enumerate() {
            let place = format!("experiment.variants.{index}");
            let document = base.overlaid(&section, &place, &["name", "grid"]);
            let deployment = Deployment::read(&document)?;
            if grid == Some(name) {
                points = grid_points(name, document, &section, format!("{place}.grid"))?;
            }
            let repeated = variants
                .iter()
                .any(|(other, _)| other == name)
                .then(|| Problem::new("name", "another variant has this name"));
            let endless = (!ends(&deployment)).then(|| {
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
        if !mistakes.is_empty() {
            return Err(Diagnostics(mistakes).into());
        }
        if grid.is_some() {
            (variants, design.reference, design.study) = (points, None, None);
        }
        Ok(Some(Self { design, variants, is_grid: grid.is_some() }))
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
            .flat_map(|variant| seeds.clone().map(move |seed| (variant, seed)))
            .collect();
        progress.set_length(runs.len() as u64);
        let mut records: Vec<Result<Run, Error>> =
            runs.iter().map(|_| Err(Error::Stopped)).collect();
        let pending = Mutex::new(runs.into_iter().zip(&mut records));
        let next = || pending.lock().next();
        let work = || {
            while let Some((((name, variant), seed), record)) = next() {
                let watched = seed == seeds.start && !self.is_grid;
                *record = run_once(variant, seed, watched.then(|| format!("{name}, seed {seed}")));
                progress.inc(1);
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
        let mut records = records.into_iter();
        let results = self.variants.iter().map(|(name, _)| {
            let own = records.by_ref().take(seeds.clone().count());
            let (runs, playbacks): (_, Vec<_>) = own.collect::<Result<_, _>>()?;
            let playback = playbacks.into_iter().flatten().next();
            Ok(VariantResults { name: name.clone(), runs, playback })
        });
        Ok(Results {
            design: self.design.clone(),
            variants: results.collect::<Result<_, Error>>()?,
        })
    }
}

impl Design {
    /// Each place that names a variant which is not there.
    fn problems_of_names(&self, grid: Option<&str>) -> Vec<Problem> {
        let unknown = |path: &str, name: &str| {
            let known = self.variants.iter().any(|variant| variant.name == name);
            (!known).then(|| Problem::new(path, format!("there is no variant `{name}`")))
        };
        let named = [("reference", self.reference.as_deref()), ("variants", grid)];
        let named = named.into_iter().filter_map(|(path, name)| unknown(path, name?));
        let study = self.study.iter().flat_map(|study| study.problems(unknown));
        named.chain(study.map(|problem| problem.under("study"))).collect()
    }
}

fn ends(deployment: &Deployment) -> bool {
    deployment.world.as_ref().is_some_and(|world| world.ends())
}

/// A variant with each combination of the values that its grid lists, named after them.
fn grid_points<'a>(
    name: &str,
    variant: Document<'a>,
    section: &Document<'a>,
    path: String,
) -> Result<Vec<(String, Deployment)>, Error> {
    let axes = section.alternatives(&path);
    let count = axes.iter().fold(1, |count: usize, (_, values)| count.saturating_mul(values.len()));
    let refusal = |message: &str| Error::from(section.locate(Problem::new(&path, message)));
    if axes.is_empty() || !(1..=MAX_GRID_POINTS).contains(&count) {
        return Err(refusal(&format!("`{name}` needs a `grid` of 1 to {MAX_GRID_POINTS} points")));
    }
    let point = |mut rest: usize| {
        let (mut name, mut document) = (name.to_owned(), variant.clone());
        for (key, values) in &axes {
            let (text, setting) = &values[rest % values.len()];
            (name, document) = (format!("{name} {key}={text}"), document.with(setting));
            rest /= values.len();
        }
        let deployment = Some(Deployment::read(&document)?).filter(ends);
        Ok((name, deployment.ok_or_else(|| refusal("each point needs a world that ends"))?))
    };
    (0..count).map(point).collect()
}

/// A run's record, and its playback if a title was given for one.
type Run = (Record, Option<String>);

fn run_once(deployment: &Deployment, seed: u64, title: Option<String>) -> Result<Run, Error> {
    let running =
        deployment.start(Runtime::builder().repeatable(seed).on_print(|_, _| {}), true)?;
    running.runtime.wait();
    let world = running.world.ok_or(Error::Stopped)?;
    Ok((world.record(), title.and_then(|title| world.playback(&title))))
}

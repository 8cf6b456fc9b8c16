//! Experiment files, and running them on all cores.

mod html;
mod plot;
mod results;
mod significance;
mod study;

mod design;

mod report;

mod files;

use std::path::Path;

use indicatif::ProgressBar;
use parking_lot::Mutex;
use serde::Deserialize;

pub use self::design::Design;
use self::design::Variant;
use self::results::{Results, VariantResults};
use crate::runtime::read_source;
use crate::service::{Deployment, Document, WorldCatalog, name_problem};
use crate::world::{Problem, Record};
use crate::{Diagnostics, Error, Runtime};

pub const MAX_SEEDS: u64 = 100_000;
/// Each point of a grid is a deployment of its own, compiled before any is run.
const MAX_GRID_POINTS: usize = 2_000;

#[derive(Deserialize)]
struct File {
    experiment: Design,
}

pub struct Experiment {
    pub design: Design,
    variants: Vec<(String, Deployment)>,
    is_grid: bool,
}

impl Experiment {
    /// `None` if the file is a plain deployment. With `grid`, the variants are the points of the grid
    /// of the variant with that name.
    pub fn load(
        path: &Path,
        catalog: &WorldCatalog,
        grid: Option<&str>,
    ) -> Result<Option<Self>, Error> {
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
            let deployment = Deployment::read(&document, catalog)?;
            if grid == Some(name) {
                points = grid_points(name, document, &section, format!("{place}.grid"), catalog)?;
            }
            let repeated = variants
                .iter()
                .any(|(other, _)| other == name)
                .then(|| Problem::new("name", "another variant has this name"));
            let unfit =
                unfit(&deployment).map(|why| Problem::new("name", format!("this variant {why}")));
            let own = [name_problem(name), repeated, unfit].into_iter().flatten();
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

    /// Writes the report and the tables into a folder.
    pub fn write(&self, results: &Results, folder: &Path) -> std::io::Result<()> {
        files::write(&self.design, results, folder)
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
            reference: self.design.reference.clone(),
            variants: results.collect::<Result<_, Error>>()?,
        })
    }
}

/// Why an experiment cannot run a deployment, if it cannot.
fn unfit(Deployment { worlds, .. }: &Deployment) -> Option<String> {
    if !worlds.iter().any(|world| world.settings.ends()) {
        return Some("needs a world that ends, such as a battery with `requests`".into());
    }
    let real = worlds.iter().find(|world| !world.settings.is_simulated())?;
    Some(format!("would act on `{}`, which is not a simulated world", real.name()))
}

/// A variant with each combination of the values that its grid lists, named after them.
fn grid_points<'a>(
    name: &str,
    variant: Document<'a>,
    section: &Document<'a>,
    path: String,
    catalog: &WorldCatalog,
) -> Result<Vec<(String, Deployment)>, Error> {
    let axes = section.alternatives(&path);
    let count = axes.iter().fold(1, |count: usize, (_, values)| count.saturating_mul(values.len()));
    let refusal = |message: &str| Error::from(section.locate(Problem::new(&path, message)));
    if axes.is_empty() || !(1..=MAX_GRID_POINTS).contains(&count) {
        return Err(refusal(&format!("`{name}` needs a `grid` of 1 to {MAX_GRID_POINTS} points")));
    }
    let point = |mut rest: usize| {
        let (mut name, mut document) = (name.to_owned(), variant.clone());
        for (path, values) in &axes {
            let last = |path: &'_ str| path.rsplit('.').next().unwrap_or_default().to_owned();
            let is_clear = axes.iter().filter(|(other, _)| last(other) == last(path)).count() == 1;
            let key = if is_clear { last(path) } else { path.clone() };
            let (text, setting) = &values[rest % values.len()];
            (name, document) = (format!("{name} {key}={text}"), document.with(setting));
            rest /= values.len();
        }
        let deployment = Deployment::read(&document, catalog)?;
        unfit(&deployment)
            .map_or(Ok((name, deployment)), |why| Err(refusal(&format!("a point {why}"))))
    };
    (0..count).map(point).collect()
}

/// A run's record, and its playback if a title was given for one.
type Run = (Record, Option<String>);

fn run_once(deployment: &Deployment, seed: u64, title: Option<String>) -> Result<Run, Error> {
    let running =
        deployment.start(Runtime::builder().repeatable(seed).on_print(|_, _| {}), true)?;
    running.runtime.wait();
    let mut all = Record::default();
    for world in &running.worlds {
        let Record { curve, metrics, episodes, charts, notes } = world.running.record();
        let prefix = world.deployed.own_name.as_ref().map(|name| format!("{name}_"));
        let prefix = prefix.unwrap_or_default();
        all.metrics
            .extend(metrics.into_iter().map(|(name, value)| (prefix.clone() + &name, value)));
        all.episodes.extend(episodes);
        all.charts.extend(charts);
        all.notes.extend(notes);
        if all.curve.is_empty() {
            all.curve = curve;
        }
    }
    let playback = |title: String| running.worlds.iter().find_map(|it| it.running.playback(&title));
    Ok((all, title.and_then(playback)))
}

//! A published study's tables, made again: at the study's own size, and then with every run.

use std::cmp::Ordering;

use schemars::JsonSchema;
use serde::Deserialize;

use super::html::Page;
use super::results::{Figure, Results, VariantResults, average, spaced};
use super::significance::{PValue, Test, family, wording};
use crate::lab::statistics::shapiro_wilk;
use crate::world::{Problem, Record};

/// The most episodes that a table lists.
const MAX_ROWS: usize = 20;

/// The `[experiment.study]` section.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Study {
    /// The variant that the study is about.
    variant: String,
    /// How many runs the study made of each variant.
    runs: usize,
    /// The number of its table of means.
    first_table: u16,
    /// The metrics that it compared.
    metrics: Vec<String>,
    /// What it found, against each other variant.
    published: Vec<Claim>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Claim {
    /// The other variant.
    against: String,
    /// One for each metric.
    found: Vec<Found>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Found {
    Lower = -1,
    Same = 0,
    Higher = 1,
}

/// Which runs a set of tables draws on, and what it takes as one observation.
#[derive(Clone, Copy)]
enum Units {
    EpisodesOfFirst(usize),
    MeansOfAllRuns,
}

fn episodes<'a>(run: &'a Record, metric: &str) -> &'a [f64] {
    run.episodes.iter().find(|(name, _)| *name == metric).map_or(&[], |(_, figures)| figures)
}

impl Units {
    fn sample(self, variant: &VariantResults, metric: &str) -> Vec<f64> {
        let runs = variant.runs.iter().map(|run| episodes(run, metric));
        match self {
            Self::EpisodesOfFirst(count) => runs.take(count).flatten().copied().collect(),
            Self::MeansOfAllRuns => runs.filter(|it| !it.is_empty()).map(average).collect(),
        }
    }

    /// A metric by episode, with a column for each run or one for their mean.
    fn list(self, page: &mut Page, variant: &VariantResults, metric: &str) {
        let runs: Vec<_> = variant.runs.iter().map(|run| episodes(run, metric)).collect();
        let length = runs.iter().map(|run| run.len()).min().unwrap_or(0).min(MAX_ROWS);
        let columns: Vec<(String, Vec<f64>)> = match self {
            Self::EpisodesOfFirst(count) => {
                let column = |(number, run): (_, &&[f64])| (format!("run {number}"), run.to_vec());
                (1..=count).zip(&runs).map(column).collect()
            }
            Self::MeansOfAllRuns => {
                let mean = |at| average(&runs.iter().map(|run| run[at]).collect::<Vec<_>>());
                vec![(format!("mean of {} runs", runs.len()), (0..length).map(mean).collect())]
            }
        };
        let cell =
            |it: f64| if it.fract() == 0.0 { it.to_string() } else { Figure(it).to_string() };
        let row = |at: usize| {
            let cells = columns.iter().map(|(_, figures)| cell(figures[at]));
            [(at + 1).to_string()].into_iter().chain(cells).collect()
        };
        let names = columns.iter().map(|(name, _)| name.as_str());
        page.table(["episode"].into_iter().chain(names), (0..length).map(row));
    }
}

impl Study {
    pub fn problems(&self, unknown: impl Fn(&str, &str) -> Option<Problem>) -> Vec<Problem> {
        let mut problems =
            vec![unknown("variant", &self.variant), Problem::range("runs", self.runs, 1..=100)];
        for (index, Claim { against, found }) in self.published.iter().enumerate() {
            let uneven = (found.len() != self.metrics.len())
                .then(|| Problem::new("found", "expected one finding for each of `metrics`"));
            let own = [unknown("against", against), uneven];
            problems.extend(own.map(|it| Some(it?.under(format!("published.{index}")))));
        }
        problems.into_iter().flatten().collect()
    }

    /// Writes nothing if the study's variant was not run.
    pub fn write(&self, page: &mut Page, results: &Results) {
        let Some(subject) = results.variant(&self.variant) else { return };
        let (few, all) = (self.runs.min(subject.runs.len()), subject.runs.len());
        page.heading(&format!("The study's tables, from {few} runs"));
        page.paragraph(
            "As in the study, every episode counts as one observation. Those of one run are not \
             independent, so these p-values are only a guide.",
        );
        self.tables(page, results, subject, Units::EpisodesOfFirst(few));
        page.heading(&format!("The same tables, from {all} runs"));
        page.paragraph("Here the mean of each run is one observation, and they are independent.");
        self.tables(page, results, subject, Units::MeansOfAllRuns);
    }

    fn tables(&self, page: &mut Page, results: &Results, subject: &VariantResults, units: Units) {
        let mut number = usize::from(self.first_table);
        let mut caption = |page: &mut Page, text: &str| {
            page.subheading(&format!("Table {number}: {text}"));
            number += 1;
        };
        caption(page, "the mean of an episode");
        let recorded = subject.runs.iter().take(1).flat_map(|run| &run.episodes);
        let recorded: Vec<&str> = recorded.map(|(name, _)| *name).collect();
        let row = |variant: &VariantResults| {
            let mean = |metric: &&str| Figure(average(&units.sample(variant, metric))).to_string();
            [variant.name.clone()].into_iter().chain(recorded.iter().map(mean)).collect()
        };
        let header = ["variant"].iter().chain(&recorded).copied().map(spaced);
        page.table(header, results.variants.iter().map(row));

        let metrics: Vec<&str> = self.metrics.iter().map(String::as_str).collect();
        for metric in &metrics {
            caption(page, &format!("{} of {}", spaced(metric), subject.name));
            if !recorded.contains(metric) {
                page.paragraph(&format!("This world records no `{metric}` for each episode."));
                continue;
            }
            units.list(page, subject, metric);
            page.paragraph(&match shapiro_wilk(&units.sample(subject, metric)) {
                Ok(test) => format!(
                    "Shapiro-Wilk: W = {:.5}, p = {}, so {}normal.",
                    test.w,
                    PValue(test.p_value),
                    if test.passes() { "it passes for " } else { "it is not " }
                ),
                Err(why) => format!("Shapiro-Wilk has no answer: {why}."),
            });
        }

        let others = self.published.iter().filter_map(|claim| results.variant(&claim.against));
        let tests = family(subject, others, &metrics, |it, metric| units.sample(it, metric));
        for Claim { against, found } in &self.published {
            caption(page, &format!("{} against {against}", subject.name));
            let row = |(test, &found): (&Test, &Found)| {
                let published: Ordering = (found as i8).cmp(&0);
                let holds = if test.finding() == published { "yes" } else { "no" };
                let verdict = [wording(published), holds].map(String::from);
                [spaced(test.metric)].into_iter().chain(test.cells()).chain(verdict).collect()
            };
            page.table(
                ["metric"].into_iter().chain(Test::COLUMNS).chain(["published", "holds here"]),
                tests.iter().filter(|test| test.against == against).zip(found).map(row),
            );
        }
    }
}

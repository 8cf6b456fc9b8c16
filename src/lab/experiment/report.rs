//! `report.html`

use std::io;

use super::design::Design;
use super::html::Page;
use super::plot::{MAX_LINES, Plot};
use super::results::{Figure, Results, spaced};
use super::significance::Test;
use crate::lab::statistics::ALPHA;
use crate::world::{Chart, Record};

pub fn page(design: &Design, results: &Results) -> io::Result<String> {
    let mut page = Page::new(&design.title);
    page.paragraph(&design.description);

    let drawn = &results.variants[..results.variants.len().min(MAX_LINES)];
    let curves: Vec<_> =
        drawn.iter().map(|variant| (variant.name.as_str(), variant.curve())).collect();
    let points = |curve: &[(u64, f64)]| {
        curve.iter().map(|&(episode, success)| (episode as f64, success)).collect()
    };
    let lines = curves.iter().map(|(name, curve)| (*name, points(curve))).collect();
    page.figure(
        &Plot {
            x_label: "episode",
            y_label: "success",
            lines,
            published: points(&design.published),
        }
        .svg()?,
    );

    if drawn.len() < results.variants.len() {
        page.paragraph(&format!("Only the first {MAX_LINES} variants are drawn."));
    }

    let names = || curves.iter().map(|(name, _)| *name);
    page.heading("Summary");
    page.paragraph(&match (design.seeds, design.first_seed) {
        (1, seed) => format!("The figures of seed {seed} alone, so there are no intervals."),
        (seeds, first) => {
            format!("Means over {seeds} seeds from {first}, with 95% confidence intervals.")
        }
    });
    let mut rows = results.table(|mean| mean.to_string()).into_iter();
    page.table(rows.next().unwrap_or_default(), rows);

    let recorded = || results.variants.iter().filter(|variant| variant.playback.is_some());
    if recorded().next().is_some() {
        page.heading("Playback");
        page.paragraph(&format!("Watch the last episodes of seed {}:", design.first_seed));
        page.links(recorded().map(|variant| (variant.name.as_str(), variant.playback_file())));
    }
    significance(&mut page, results);
    design.study.iter().for_each(|study| study.write(&mut page, results));

    if !design.published.is_empty() {
        page.heading("Beside the published points");
        let row = |&(episode, published): &(u64, f64)| {
            let nearest = curves
                .iter()
                .filter_map(|(_, curve)| curve.iter().min_by_key(|(at, _)| at.abs_diff(episode)));
            let figures = [published].into_iter().chain(nearest.map(|(_, success)| *success));
            [episode.to_string()]
                .into_iter()
                .chain(figures.map(|success| Figure(success).to_string()))
                .collect()
        };
        page.table(
            ["episode", "published"].into_iter().chain(names()),
            design.published.iter().map(row),
        );
    }
    for variant in drawn {
        if let Some(run) = variant.runs.first() {
            details(&mut page, &format!("{}, seed {}", variant.name, design.first_seed), run)?;
        }
    }
    Ok(page.finish())
}

fn significance(page: &mut Page, results: &Results) {
    let Some((subject, tests)) = results.tests() else { return };
    page.heading(&format!("Significance: {subject} against the others"));
    page.paragraph(&format!(
        "Each run is one observation. Where both samples pass Shapiro-Wilk the test is Welch's (t), \
         with the difference in means and Hedges's g. Otherwise it is the Wilcoxon rank sum (W), with \
         the median difference and the rank-biserial r. Intervals are at 95%. A finding needs p < {ALPHA} \
         after Holm's correction for all {} tests.",
        tests.len()
    ));
    for group in tests.chunk_by(|a, b| a.against == b.against) {
        page.subheading(&format!("{subject} against {}", group[0].against));
        let row = |test: &Test| [spaced(test.metric)].into_iter().chain(test.cells()).collect();
        page.table(["metric"].into_iter().chain(Test::COLUMNS), group.iter().map(row));
    }
}

/// The charts and notes of one run.
fn details(page: &mut Page, name: &str, run: &Record) -> io::Result<()> {
    for Chart { title, x_label, y_label, lines } in &run.charts {
        page.heading(&format!("{title} ({name})"));
        page.figure(&Plot { x_label, y_label, lines: lines.clone(), published: Vec::new() }.svg()?);
    }
    for (title, lines) in run.notes.iter().filter(|(_, lines)| !lines.is_empty()) {
        page.heading(&format!("{title} ({name})"));
        lines.iter().for_each(|line| page.paragraph(line));
    }
    Ok(())
}

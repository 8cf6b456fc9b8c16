//! `report.html`

use std::io;

use super::html::Page;
use super::plot::Plot;
use super::results::{Figure, Results, Summary};
use crate::worlds::{Chart, Record};

pub fn page(results: &Results) -> io::Result<String> {
    let design = &results.design;
    let mut page = Page::new(&design.title);
    page.paragraph(&design.description);

    let curves: Vec<_> =
        results.variants.iter().map(|variant| (variant.name.as_str(), variant.curve())).collect();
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

    let names = || curves.iter().map(|(name, _)| *name);
    page.heading("Summary");
    page.paragraph(&format!(
        "Means over {} seeds from {}, with 95% confidence intervals.",
        design.seeds, design.first_seed
    ));
    let interval = |Summary { mean, low, high }| {
        format!("{} ({} to {})", Figure(mean), Figure(low), Figure(high))
    };
    let row = |metric: &str| {
        [metric.replace('_', " ")]
            .into_iter()
            .chain(results.variants.iter().map(|variant| interval(variant.summary(metric))))
            .collect()
    };
    page.table(["metric"].into_iter().chain(names()), results.metrics().into_iter().map(row));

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
    for variant in &results.variants {
        if let Some(run) = variant.runs.first() {
            details(&mut page, &format!("{}, seed {}", variant.name, design.first_seed), run)?;
        }
    }
    Ok(page.finish())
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

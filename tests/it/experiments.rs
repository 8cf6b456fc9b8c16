//! `conatus experiment`, and the first paper's Figure 2.

use std::fs;
use std::path::Path;

use crate::support::{conatus, project, run};

pub fn experiment(file: &Path, out: &Path, arguments: &[&str]) -> String {
    let ended = run(conatus().arg("experiment").arg(file).arg("--out").arg(out).args(arguments));
    assert_eq!(ended.status, Some(0), "{}", ended.stderr);
    ended.stdout
}

/// The rows of a CSV file that start with this text, less that text.
pub fn rows(file: &Path, start: &str) -> Vec<Vec<f64>> {
    let text = fs::read_to_string(file).unwrap();
    text.lines()
        .filter_map(|line| line.strip_prefix(start))
        .map(|row| row.split(',').map(|cell| cell.parse().unwrap()).collect())
        .collect()
}

#[test]
fn an_experiment_repeats_exactly_and_keeps_text_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let (file, program) = (folder.path().join("small.toml"), project("deployments/battery.asl"));
    let text = format!(
        r#"agents = [{{ name = "controller", program = '{}' }}]
        learning.policy = "random"
        battery = {{ requests = 900, requests_per_second = 5, schedule = [{{ at = 600, change = "total-failure" }}] }}
        [experiment]
        title = "<script>alert(1)</script>"
        seeds = 3
        variants = [{{ name = "broken" }}, {{ name = "sound", battery.schedule = [] }}]"#,
        program.display()
    );
    fs::write(&file, text).unwrap();
    let [first, second] = ["first", "second"].map(|name| folder.path().join(name));
    [&first, &second].iter().for_each(|out| drop(experiment(&file, out, &[])));

    let read = |out: &Path, name: &str| fs::read_to_string(out.join(name)).unwrap();
    assert!(["summary.csv", "curves.csv", "tests.csv", "report.html"].iter().all(|name| read(
        &first, name
    ) == read(
        &second, name
    )));
    assert!(read(&first, "summary.csv").starts_with("variant,metric,mean,low,high\n"));
    assert_eq!(rows(&first.join("summary.csv"), "broken,failures,"), [[300.0; 3]]);
    assert_eq!(rows(&first.join("summary.csv"), "sound,failures,"), [[0.0; 3]]);
    assert_eq!(rows(&first.join("curves.csv"), "broken,900,"), [[0.4]]);
    // Two of the 20 ways to deal six ranks are as extreme, and there are four metrics to correct for.
    let test = rows(&first.join("tests.csv"), "broken,sound,failures,rank_sum,");
    assert_eq!(test, [[300.0, 300.0, 300.0, 1.0, 0.1, 0.4]]);
    assert!(
        read(&first, "report.html").contains("<svg")
            && !read(&first, "report.html").contains("<script")
    );
}

#[test]
#[ignore = "runs the three experiments in full, which takes minutes"]
fn policy_paper_reproduces_figure_2() {
    let published = [
        ("deterioration", 0.767, 0.981, 2_160.0),
        ("partial-failure", 0.599, 0.947, 4_030.0),
        ("complete-failure", 0.0, 0.977, 8_370.0),
    ];
    for (name, low, end, failures) in published {
        let out = tempfile::tempdir().unwrap();
        let file = project(&format!("deployments/experiments/{name}.toml"));
        let ended = run(conatus()
            .arg("experiment")
            .arg(file)
            .args(["--only", "paper", "--out"])
            .arg(out.path()));
        assert_eq!(ended.status, Some(0), "{}", ended.stderr);
        let curve: Vec<f64> =
            rows(&out.path().join("curves.csv"), "paper,").iter().map(|row| row[1]).collect();
        let ratio = rows(&out.path().join("summary.csv"), "paper,failures,")[0][0] / failures;
        assert!(
            (curve.iter().copied().fold(1.0, f64::min) - low).abs() <= 0.07,
            "{}",
            ended.stdout
        );
        assert!(
            curve[curve.len() - 1] >= end - 0.03 && (1.0 / 1.5..=1.5).contains(&ratio),
            "{}",
            ended.stdout
        );
    }
}

//! The survival world's experiments and its service.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::tempdir;

use crate::experiments::{experiment, rows};
use crate::server::{Service, eventually};
use crate::support::{conatus, project, run};

/// A file in `folder` that has one of the shipped agents, and then `rest`.
fn written(folder: &Path, agent: &str, rest: &str) -> PathBuf {
    let program = project(&format!("deployments/survival/{agent}.asl"));
    let file = folder.join("survival.toml");
    let text = format!("[[agents]]\nname = 'survivor'\nprogram = {program:?}\n{rest}");
    fs::write(&file, text).unwrap();
    file
}

fn mean(out: &Path, variant: &str, metric: &str) -> f64 {
    rows(&out.join("summary.csv"), &format!("{variant},{metric},"))[0][0]
}

#[test]
fn every_agent_plays_and_the_report_has_the_tables_and_the_playbacks() {
    let folder = tempdir().unwrap();
    let (out, file) = (folder.path(), folder.path().join("small.toml"));
    // The shipped file, with a small world, and the MDP for the POMDP, which is slow to solve.
    let small = "iterations = 4\nhealth = 5\npredators = [{ health = 2, damage = 1 }]";
    let text = fs::read_to_string(project("deployments/experiments/survival.toml")).unwrap();
    let programs = format!("{}/", project("deployments").display());
    let text = text.replace("planner = \"pomdp\"", "planner = \"mdp\"");
    fs::write(&file, text.replace("../", &programs).replace("iterations = 20", small)).unwrap();
    experiment(&file, out, &["--seeds", "3"]);
    let report = fs::read_to_string(out.join("report.html")).unwrap();
    for variant in ["bdi", "r-bdi", "mdp", "pomdp", "hybrid", "adaptive", "no-learning"] {
        let ends = ["wins", "deaths", "timeouts"].map(|metric| mean(out, variant, metric));
        assert!((ends.iter().sum::<f64>() - 4.0).abs() < 1e-3 && ends[0] > 1.0, "{variant}");
        let playback = format!("playback-{variant}.html");
        assert!(report.contains(&playback) && out.join(playback).exists());
    }
    assert!((2..=8).all(|table| report.matches(&format!("Table {table}:")).count() == 2));
    assert!(!report.contains("NaN"));
}

#[test]
fn a_grid_runs_every_combination_and_a_held_threshold_ignores_rewards() {
    let folder = tempdir().unwrap();
    let bdi = project("deployments/survival/bdi.asl");
    let rest = format!(
        "[survival]
        iterations = 10
        [experiment]
        title = 'grid'
        seeds = 1
        [[experiment.variants]]
        name = 'held'
        grid.agents.0.thresholds = {{ health = [4, 10], danger = [3, 9] }}
        [[experiment.variants]]
        name = 'plain'
        agents.0 = {{ program = {bdi:?}, thresholds = {{ health = 10, danger = 3 }} }}"
    );
    let (file, out) = (written(folder.path(), "r-bdi", &rest), folder.path());
    let table = experiment(&file, out, &["--grid", "held", "--sort", "kills"]);
    let points: Vec<_> = table.lines().nth(2).unwrap().split("held ").skip(1).collect();
    assert!(points.len() == 4 && points[0].contains("health=4") && points[3].contains("health=10"));
    let report = fs::read_to_string(out.join("report.html")).unwrap();
    assert!(report.contains("seed 1 alone") && !report.contains("confidence intervals"));
    let held = mean(out, "held danger=3 health=10", "score");
    experiment(&file, out, &[]);
    assert_eq!(mean(out, "plain", "score"), held);
    assert_ne!(mean(out, "held", "score"), held);
}

#[test]
fn mistakes_are_reported_at_their_lines() {
    let folder = tempdir().unwrap();
    let design = "[survival]\niterations = 1\n[experiment]\ntitle = ''\nseeds = 1\n";
    for (rest, line, message) in [
        ("[survival]\npredators = [\n{ health = 0, damage = 1 }]".into(), 6, "out of range"),
        ("[survival]\nsihgt = 3".into(), 5, "`sight`"),
        ("thresholds.helth = 3".into(), 4, "no threshold `helth`"),
        ("thresholds.health = 11".into(), 4, "allows 0 to 10"),
        (format!("{design}reference = 'b'\nvariants = [{{ name = 'a' }}]"), 9, "no variant `b`"),
    ] {
        let ended = run(conatus().arg("check").arg(written(folder.path(), "bdi", &rest)));
        let found =
            [message, &format!("survival.toml:{line}:")].map(|it| ended.stderr.contains(it));
        assert!(ended.status == Some(1) && found == [true; 2], "{}", ended.stderr);
    }
}

#[test]
fn a_program_that_consults_needs_a_planner() {
    let folder = tempdir().unwrap();
    let check = |rest| run(conatus().arg("check").arg(written(folder.path(), "hybrid", rest)));
    let ended = check("[survival]");
    let found = ["needs a `planner`", "survival.toml:3:"].map(|it| ended.stderr.contains(it));
    assert!(ended.status == Some(1) && found == [true; 2], "{}", ended.stderr);
    assert_eq!(check("[survival]\nplanner = 'mdp'").status, Some(0));
}

#[test]
fn the_service_takes_a_change_and_resumes_where_it_stopped() {
    let folder = tempdir().unwrap();
    let file = written(folder.path(), "adaptive", "[survival]\nticks_per_second = 5_000");
    let state = |service: &Service| {
        serde_json::from_str::<Value>(&service.get("/v1/world")).unwrap()["survival"].take()
    };
    let ended = |service: &Service| state(service)["ended"]["iterations"].as_u64().unwrap();
    let mut service = Service::start(folder.path(), &file, &[]);
    let change = |body: &str| {
        let request = ureq::post(format!("http://{}/v1/world/changes", service.address));
        request.content_type("application/json").send(body)
    };
    assert!(matches!(change(r#"{"predators": []}"#), Err(ureq::Error::StatusCode(400))));
    change(r#"{"food": {"sites": 7}}"#).unwrap();
    eventually("it changes", || state(&service)["food"]["sites"] == 7 && ended(&service) >= 5);
    assert!(service.metric("conatus_survival_iterations_total") >= 5.0);
    eventually("the page's history has wins", || {
        let history: Value =
            serde_json::from_str(&service.get("/v1/agents/survivor/history")).unwrap();
        history["samples"].as_array().unwrap().iter().any(|it| it["won"].as_u64() > Some(0))
    });
    let before = ended(&service);
    service.process.signal("-TERM");
    service.process.0.wait().unwrap();

    let service = Service::start(folder.path(), &file, &[]);
    assert!(ended(&service) >= before && state(&service)["food"]["sites"] == 7);
    let resumed = ended(&service);
    eventually("the agent plays on", || ended(&service) > resumed + 1);
}

#[test]
#[ignore = "runs both experiments in full, which takes minutes"]
fn adaptive_beats_the_best_fixed_thresholds_and_its_own_plans_without_learning() {
    let folder = tempdir().unwrap();
    let out = folder.path();
    let compare = |name: &str| {
        experiment(&project(&format!("deployments/experiments/{name}.toml")), out, &[]);
    };
    let planners_play_well =
        || ["mdp", "pomdp", "hybrid"].iter().all(|it| mean(out, it, "success_percent") > 70.0);
    let ratio = |metric| mean(out, "adaptive", metric) / mean(out, "bdi", metric);
    // The difference, and its corrected p-value.
    let tested = |other: &str, metric: &str| {
        let start = |test| format!("adaptive,{other},{metric},{test},");
        let found = ["welch", "rank_sum"].map(|it| rows(&out.join("tests.csv"), &start(it)));
        let row = found.concat().remove(0);
        (row[0], row[5])
    };
    let beats = |other: &str, metric: &str| {
        let (difference, p_value) = tested(other, metric);
        assert!((difference < 0.0) == (metric == "deaths") && p_value < 0.01, "{other} {metric}");
    };

    compare("survival-changing");
    assert!(planners_play_well() && ratio("deaths") <= 0.5 && ratio("kills") >= 1.0);
    ["bdi", "r-bdi", "no-learning-safe"].iter().for_each(|other| beats(other, "wins"));
    beats("no-learning-bold", "deaths");
    ["wins", "deaths", "kills"].iter().for_each(|metric| beats("no-learning", metric));

    compare("survival");
    assert!(planners_play_well());
    beats("bdi", "deaths");
    for metric in ["wins", "kills"] {
        let (difference, p_value) = tested("bdi", metric);
        assert!(ratio(metric) > 0.97 && (difference >= 0.0 || p_value > 0.05), "{metric}");
    }
}

//! The files in `deployments/` for running Conatus, each checked by its own tool.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{project, run};

fn files(folder: &str, prefix: &str, suffix: &str) -> Vec<PathBuf> {
    let names = fs::read_dir(project(folder))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let wanted: Vec<_> = names
        .filter(|name| name.starts_with(prefix) && name.ends_with(suffix))
        .map(|name| project(folder).join(name))
        .collect();
    assert!(!wanted.is_empty());
    wanted
}

fn passes(command: &mut Command) {
    let ended = run(command.current_dir(project("deployments")));
    assert_eq!(ended.status, Some(0), "{command:?}\n{}{}", ended.stdout, ended.stderr);
}

#[test]
fn every_alert_has_a_test_and_advice() {
    let read = |suffix| {
        files("deployments/prometheus", "", suffix)
            .iter()
            .map(|file| fs::read_to_string(file).unwrap())
            .collect::<String>()
    };
    let (rules, tests, guide) = (
        read(".rules.yml"),
        read(".test.yml"),
        fs::read_to_string(project("docs/operations.md")).unwrap(),
    );
    let alerts: Vec<&str> =
        rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")).collect();
    assert!(alerts.len() >= 10);
    for alert in alerts {
        assert!(tests.contains(alert) && guide.contains(alert), "{alert}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn the_prometheus_files_are_valid_and_the_alerts_fire() {
    passes(Command::new("promtool").args(["check", "config", "prometheus/prometheus.yml"]));
    passes(Command::new("promtool").args([
        "check",
        "config",
        "--syntax-only",
        "compose/prometheus.yml",
    ]));
    passes(Command::new("promtool").args(["test", "rules"]).args(files(
        "deployments/prometheus",
        "",
        ".test.yml",
    )));
}

#[test]
#[ignore = "needs systemd-analyze"]
fn the_systemd_unit_is_valid_and_hardened() {
    let folder = tempfile::tempdir().unwrap();
    let (unit, text) = (
        folder.path().join("conatus@.service"),
        fs::read_to_string(project("deployments/systemd/conatus@.service")).unwrap(),
    );
    fs::write(&unit, text.replace("/usr/local/bin/conatus", env!("CARGO_BIN_EXE_conatus")))
        .unwrap();
    passes(Command::new("systemd-analyze").args(["verify", "--recursive-errors=no"]).arg(&unit));
    passes(
        Command::new("systemd-analyze")
            .args(["security", "--offline=true", "--threshold=15"])
            .arg(&unit),
    );
}

#[test]
#[ignore = "needs kubernetes-validate and check-jsonschema"]
fn the_kubernetes_and_compose_files_follow_their_schemas() {
    passes(Command::new("kubernetes-validate").arg("--strict").args(files(
        "deployments/kubernetes",
        "",
        ".yaml",
    )));
    passes(
        Command::new("check-jsonschema")
            .args(["--builtin-schema", "vendor.compose-spec"])
            .args(files("deployments/compose", "", ".yaml")),
    );
}

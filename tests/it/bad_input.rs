//! A mistake gets its file, its line and its text, from `run` and `check` alike, and nothing starts.

use std::fs;

use crate::support::{conatus, project, run};

const AGENT: &str = "[[agents]]\nname = \"controller\"\nprogram = \"empty.asl\"\n";

fn refused(name: &str, text: &str, expected: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), text).unwrap();
    fs::write(folder.path().join("empty.asl"), "").unwrap();
    fs::write(folder.path().join("back.asl"), "\n{ include(\"a.asl\") }").unwrap();
    for command in ["run", "check"] {
        let ended = run(conatus().current_dir(folder.path()).args([command, name]));
        assert_eq!((ended.status, ended.stdout.as_str()), (Some(1), ""), "{}", ended.stderr);
        assert!(
            expected.iter().all(|part| ended.stderr.contains(part)),
            "{expected:?} in\n{}",
            ended.stderr
        );
    }
}

#[test]
fn mistakes_in_a_program() {
    refused(
        "a.asl",
        "!m.\n+!m <- .print(1);\n  .prnit(2).",
        &["a.asl:3:3", ".prnit(2)", "did you mean `.print`"],
    );
    refused("a.asl", "+!m <- .length(1, 2, 3).", &["a.asl:1:8", "takes 2 arguments, not 3"]);
    refused("a.asl", "a(1.\nb.\nc(]).", &["a.asl:1:4", "expected `)`", "a.asl:3:3"]);
    refused("a.asl", "a.\nb(\"open).", &["a.asl:2:3", "not closed"]);
    refused("a.asl", "{ include(\"back.asl\") }", &["back.asl:2:11", "include cycle"]);
    refused("a.asl", "{ include(\"gone.asl\") }", &["a.asl:1:11", "no such file"]);
    refused("a.asl", "+!m <- my.Tool(1).", &["`my.Tool`", "Java"]);
}

#[test]
fn nesting_past_the_limit() {
    let deep = |open: &str, close: &str| {
        format!("\n+!m <- X = {}1{}.", open.repeat(100_000), close.repeat(100_000))
    };
    for text in [
        deep("f(", ")"),
        deep("[", "]"),
        deep("(", ")"),
        deep("-", ""),
        deep("", "+1"),
        deep("", " & a"),
        deep("{ if (a) {", "} }"),
    ] {
        refused("a.asl", &text, &["a.asl:2:", "nested more than 500"]);
    }
}

#[test]
fn mistakes_in_a_deployment() {
    let battery = |lines: &str| format!("{AGENT}[battery]\n{lines}");
    refused(
        "a.toml",
        &battery("modlues = 5"),
        &["a.toml:5:1", "modlues = 5", "did you mean `modules`"],
    );
    refused("a.toml", &battery("modules = 0"), &["a.toml:5:11", "modules = 0", "from 1 to 16"]);
    refused("a.toml", &battery("modules = \"five\""), &["a.toml:5:11", "five"]);
    refused(
        "a.toml",
        &battery("schedule = [\n{ at = 1, change = \"dead\", module = 6 }]"),
        &["a.toml:6:37", "from 1 to 5"],
    );
    refused(
        "a.toml",
        &battery("schedule = [{ at = 1, change = \"fade\" }]"),
        &["a.toml:5:", "`fade` needs a `capacity`"],
    );
    refused(
        "a.toml",
        &format!("{AGENT}[learning.paper]\nalpha = 1.5"),
        &["a.toml:5:9", "from 0 to 1"],
    );
    refused(
        "a.toml",
        &format!("{AGENT}{AGENT}"),
        &["a.toml:5:8", "already an agent called `controller`"],
    );
    refused("a.toml", &AGENT.replace("empty", "gone"), &["a.toml:3:11", "cannot read"]);
    refused("a.toml", "[[agents]\n", &["a.toml:1:"]);
}

#[test]
fn a_wrong_command_line_exits_with_2_and_a_missing_file_with_1() {
    assert_eq!(run(conatus().args(["run", "a.asl", "--policy", "best"])).status, Some(2));
    let ended = run(conatus().args(["run", "gone.asl"]));
    assert!(
        ended.status == Some(1) && ended.stderr.contains("cannot read gone.asl"),
        "{}",
        ended.stderr
    );
}

#[test]
fn files_saved_on_windows_mean_the_same() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["battery.asl", "battery.toml"] {
        let text = fs::read_to_string(project("deployments").join(name)).unwrap();
        fs::write(folder.path().join(name), format!("\u{feff}{}", text.replace('\n', "\r\n")))
            .unwrap();
    }
    let ended = run(conatus().arg("check").arg(folder.path().join("battery.toml")));
    assert_eq!((ended.status, ended.stderr.as_str()), (Some(0), ""));
}

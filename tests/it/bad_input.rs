//! A mistake gets its file, its line and its text, from `run` and `check` alike, and nothing starts.

use std::fs;

use crate::support::{conatus, run};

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
    refused(
        "a.toml",
        &battery("requests = 9\nschedule = [{ at = 9, change = \"repair\" }]"),
        &["a.toml:6:20", "below `requests`, 9"],
    );
}

#[test]
fn a_name_that_is_taken_or_one_agent_too_many() {
    let project = |agents: &str| format!("MAS m {{ agents:\nbob empty #2;\n{agents} }}");
    refused("a.mas2j", &project("bob2 empty;"), &["a.mas2j:3:1", "called `bob2`"]);
    refused("a.mas2j", &project("ann empty #999999;"), &["a.mas2j:3:1", "too many"]);
    let crowd = format!("{AGENT}{}count = 1000000", AGENT.replace("controller", "many"));
    refused("a.toml", &crowd, &["a.toml:7:9", "1000000 agents"]);
}

#[test]
fn includes_count_towards_a_programs_size_and_only_the_first_mistakes_are_shown() {
    let folder = tempfile::tempdir().unwrap();
    let big = folder.path().join("big.asl");
    fs::write(&big, " ".repeat((64 << 20) - 1_000)).unwrap();
    let text = format!("{{ include({big:?}) }}\n").repeat(200);
    refused("a.asl", &text, &["a.asl:1:11", "may have 64 MiB", "\nand 150 more"]);
}

#[test]
fn text_from_a_word_processor_or_another_system_gets_its_cause_named() {
    for (text, help) in [
        ("a(“b”).", "straight quotes"),
        ("a(1 – 2).", "plain `-`"),
        ("```\na.\n```", "Markdown"),
        ("% note\na.", "starts with `//`"),
        ("größe(1).", "single quotes"),
        ("+!a <- .print(a)\n+!b.", "full stop"),
        ("a.\rb.\rc(.", "a.asl:3:3"),
        ("{ include(\"Empty.asl\") }", "there is `empty.asl`"),
        ("{ include(\"lib\\tools.asl\") }", "write `/`"),
    ] {
        refused("a.asl", text, &[help]);
    }
    for (from, to, help) in [
        ("\"controller\"", "“controller”", "straight quotes"),
        ("name ", "name\u{a0}", "plain space"),
        ("empty", "C:\\Users\\empty", "write `/`"),
        ("empty", "lib\\\\empty", "write `/`"),
        ("empty", "EMPTY", "there is `empty.asl`"),
    ] {
        refused("a.toml", &AGENT.replace(from, to), &[help]);
    }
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

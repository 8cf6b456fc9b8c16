//! The language's tools: `conatus test`, `conatus check`, projects and the reference page.

use std::fs;

use conatus::Program;

use crate::support::{Ended, conatus, printed, project, run};

/// Runs a command on the first of these files, in a folder that has them all.
fn on_files(command: &str, files: &[(&str, &str)]) -> Ended {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    run(conatus().arg(command).arg(folder.path().join(files[0].0)))
}

#[test]
fn the_tests_in_agentspeak_pass() {
    let ended = run(conatus().args(["test", "tests/agentspeak"]));
    assert_eq!(ended.stdout.lines().last(), Some("36 passed, 0 failed"), "{}", ended.stdout);
    assert_eq!(ended.status, Some(0));
}

#[test]
fn a_test_that_fails_hangs_or_is_cut_short_does_not_pass() {
    let tests = "@[test] +!hidden <- !assert_equals(1, 2). -!hidden.
        @[test] +!later <- !!check. +!check <- .wait(100); !assert_true(false).
        @[test] +!hangs <- .wait(never).
        @[test] +!cut_short <- !!stuck. +!stuck <- .wait(never); !force_pass.
        @[test] +!twice <- !force_pass.
        @[test] +!twice <- .fail.";
    let ended = on_files("test", &[("tests.asl", tests)]);
    assert_eq!(ended.stdout.lines().last(), Some("1 passed, 5 failed"), "{}", ended.stdout);
    assert!(ended.stdout.contains("tests.asl:1: expected 1, found 2"));
    assert_eq!(ended.status, Some(1));
}

#[test]
fn a_project_gives_counts_beliefs_goals_and_paths() {
    let system = "\u{feff}MAS team {\r\n infrastructure: Local(pool, 2)\r\n agents:\r\n
        hand worker.asl [beliefs=\"role(r, 1), spare\", goals=\"report\"] #2;
        aslSourcePath: \"code\"; }";
    let worker = "+!report : role(R, N) & spare <- .print(R, N).";
    let ended = on_files("run", &[("team.mas2j", system), ("code/worker.asl", worker)]);
    let mut lines: Vec<_> = ended.stdout.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["[hand1] r1", "[hand2] r1"], "{}", ended.stderr);
}

#[test]
fn an_atom_is_a_structure_only_where_it_stands_beside_equals() {
    let program = "colour(red). !go.
        +!go <- ?colour(X); if (X = blue) { .fail }; Y = blue;
                .eval(A, .structure(X)); .eval(B, .structure(Y)); .print([A, B]).";
    assert_eq!(on_files("run", &[("a.asl", program)]).stdout.trim(), "[a] [false,true]");
}

#[test]
fn java_is_refused_by_name() {
    let system = "MAS m { environment: my.World(3) agents: a agentArchClass my.Body; }";
    let ended = on_files("run", &[("m.mas2j", system), ("a.asl", "")]);
    assert_eq!(ended.status, Some(1));
    for expected in ["`my.World`", "`my.Body`", "Builder::environment"] {
        assert!(ended.stderr.contains(expected), "{}", ended.stderr);
    }
}

#[test]
fn a_cycle_through_two_spellings_of_a_path_is_a_cycle() {
    let ended = on_files("check", &[("x/a.asl", "{ include(\"../x/a.asl\") }")]);
    assert!(ended.stderr.contains("include cycle"), "{}", ended.stderr);
}

#[test]
fn likely_mistakes_are_warned_of() {
    for (program, expected) in [
        ("!strat. +!start.", "did you mean `start`?"),
        ("+!a <- !b(1). +!b.", "the plans are for `b/0`"),
        ("stock(a, 1). +!a : stock(X).", "it has `stock/2`"),
        ("@p[lern] +!a.", "did you mean `learn`?"),
        ("+!a[learn].", "`learn` has no effect here"),
        ("@p[learn] +!a <- act; !b. +!b <- !a.", "has no end"),
        ("@p +!a. @p +!b.", "another plan has the label `p`"),
    ] {
        let warnings = Program::parse(program).unwrap().warnings();
        let [warning] = &warnings[..] else { panic!("{program}: {warnings:?}") };
        assert!(warning.to_string().contains(expected), "{warning}");
    }
}

#[test]
fn sound_programs_get_no_warning() {
    for program in [
        "@p[learn] +!a(N) : N > 0 <- act; !a(N - 1). +!a(0).",
        "+!a <- .add_plan({+!b}); !b; .send(other, tellHow, {+!c <- !theirs}).",
        "+!a : percept(X) <- !assert_true(X).",
    ] {
        assert!(Program::parse(program).unwrap().warnings().is_empty(), "{program}");
    }
}

#[test]
fn removed_plans_give_their_places_back() {
    // A plan with no label is named after its place.
    let lines = printed(
        "!main. +!main <-
            for (.range(N, 1, 2000)) {
                .concat(\"@p +!goal\", N, \".\", Plan); .add_plan(Plan); .remove_plan(p) };
            .add_plan({+!last}); .relevant_plans({+!last}, _, [Label[_]]); .print(Label).",
    );
    assert!(lines[0].trim_start_matches("p__").parse::<u32>().unwrap() < 200, "{lines:?}");
}

#[test]
fn printf_formats_as_java_does() {
    let program = r#"!a. +!a <- .printf("%-4s|%05.1f|%,d|%.2e|%%", ab, 2.25, 1234567, 1500)."#;
    assert_eq!(printed(program), ["ab  |002.3|1,234,567|1.50e+03|%"]);
}

#[test]
fn an_agent_hears_of_its_sleep_and_its_end() {
    let program = "!a. +!a <- .wait(10); .stopMAS(20).
        +jag_sleeping <- .print(asleep). +jag_shutting_down(T) <- .print(T).";
    assert_eq!(printed(program), ["asleep", "asleep", "20", "asleep"]);
}

#[test]
fn the_reference_page_is_current() {
    let page = fs::read_to_string(project("docs/actions.md")).unwrap();
    assert!(
        run(conatus().arg("actions")).stdout == page,
        "run `conatus actions > docs/actions.md`"
    );
}

#[test]
fn a_timer_fires_beside_a_loop_of_any_length() {
    for length in 0..6 {
        let steps = ".ground(a); ".repeat(length);
        let program = format!(
            "!spin. !stop. +!spin <- {steps}!!spin. +!stop <- .wait(1); .suspend(spin); .print(stopped)."
        );
        assert_eq!(printed(&program), ["stopped"]);
    }
}

/// The results are those of Java's `String.replaceAll`.
#[test]
fn replace_does_as_java_does_or_fails() {
    for (text, pattern, replacement, result) in [
        ("a.b", "[.]", r"\\", r"a\b"),
        ("a.b", "([.])", r"\$1", "a$1b"),
        ("ab", "a", r"\n", "nb"),
        ("ab", "(a)", "$10", "a0b"),
        ("ab", "(?<n>a)(b$)", "$2${n}", "ba"),
        ("a<b c", r"\<", "-", "a-b c"),
        ("b\nab\n", "b$", "-", "b\na-\n"),
        ("a\r\n", "$", "-", "a-\r\n-"),
        ("a\nb\n", "(?m)^", ">", ">a\n>b\n"),
        ("a\rb", ".", "-", "-\r-"),
        ("baaac", "a*", "-", "-b--c-"),
        ("ab", "(a)", "$2", "failed"),
        ("ab", "a", "$", "failed"),
        ("ab", "a", r"\", "failed"),
        // Java takes these, and the engine underneath would read them in another way.
        ("aa", "a++a", "-", "failed"),
        ("a:", "[[:alpha:]]", "-", "failed"),
        ("a\n", r"\v", "-", "failed"),
        ("a\n", "$\n", "-", "failed"),
    ] {
        let arguments =
            [text, pattern, replacement].map(|it| conatus::Term::string(it).to_string());
        let program = format!(
            "!m. +!m <- .replace({}, R); .print(R). -!m <- .print(failed).",
            arguments.join(", ")
        );
        assert_eq!(printed(&program), [result], "{program}");
    }
}

#[test]
fn arithmetic_without_a_value_makes_a_comparison_false_at_any_depth() {
    let holds = |test: &str| {
        let program = format!("!go. +!go : A = a & {test} <- .print(yes). +!go <- .print(no).");
        crate::support::printed(&program) == ["yes"]
    };
    for test in [
        "f(a + 1) > f(0)",
        "f(0) <= f(A + 1)",
        "[1, g([A * 2])] \\== [1, g([0])]",
        "f(A + 1) == f(A + 1)",
        "f(X + 1) > 0",
        "T = (f(A + 1) > f(0)) & T",
    ] {
        assert!(!holds(test), "{test}");
    }
    for test in
        ["f(1 + 1) > f(0)", "f(A) > f(0)", "[A + 1] \\== []", "{ b(a + 1) } == { b(a + 1) }"]
    {
        assert!(holds(test), "{test}");
    }
}

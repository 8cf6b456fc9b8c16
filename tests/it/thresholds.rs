//! Thresholds, as programs use them.

use conatus::{Program, Runtime};
use futures_executor::block_on;

use crate::support::printed;

/// Trials earn most at the value that `best` names, which moves halfway through.
const SEEKER: &str = "{ threshold(t, between(0, 10)) } !main.
    +!main <- !trials(8); !trials(2).
    +!trials(Best) <-
        for (.range(N, 1, 80)) { ?threshold(t, V); .reward(t, -math.abs(V - Best)); .end_trial };
        ?threshold(t, Last); .print(Last).";

#[test]
fn the_papers_rule_steps_within_bounds() {
    let program = "{ threshold(up, between(0, 3), initial(1), step(1)) }
        { threshold(down, between(-5, 5), step(-2)) } !main.
        +!show : threshold(up, U) & threshold(down, D) <- .print(U, \" \", D).
        +!main <- !show; .reward(1); !show; .reward(up, 9); !show; .reward(down, -1); !show.";
    assert_eq!(printed(program), ["1 0", "2 -2", "3 -2", "3 0"]);
}

#[test]
fn the_default_rule_settles_follows_a_change_and_repeats_under_a_seed() {
    let lines = printed(SEEKER);
    let values: Vec<f64> = lines.iter().map(|line| line.parse().unwrap()).collect();
    assert!((values[0] - 8.0).abs() <= 1.0 && (values[1] - 2.0).abs() <= 1.0, "{values:?}");
    let every_value = format!("{SEEKER} +threshold(t, V) <- .print(V).");
    assert_eq!(printed(&every_value), printed(&every_value));
}

#[test]
fn a_goals_condition_follows_a_threshold() {
    let program = "{ threshold(t, between(0, 9), initial(0), step(1)) }
        { goal(alarm, perform, creation(threshold(t, V) & V >= 2)) } !main.
        +!alarm : threshold(t, V) <- .print(V).
        +!main <- .reward(1); .wait(1); .reward(1); .wait(1); .reward(1).";
    assert_eq!(printed(program), ["2"]);
}

#[test]
fn thresholds_show_in_the_handle_and_the_metrics() {
    let registry = prometheus::Registry::new();
    let builder = Runtime::builder().agent("agent", &Program::parse(SEEKER).unwrap());
    let runtime = builder.on_print(|_, _| ()).metrics(&registry).repeatable(1).start().unwrap();
    runtime.wait();
    let report = &block_on(runtime.agent("agent").unwrap().thresholds()).unwrap()[0];
    assert!(report.reopenings >= 1, "{report:?}");
    let text = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
    let labels = r#"{agent="agent",threshold="t"}"#;
    assert!(text.contains(&format!("conatus_threshold{labels} {}\n", report.value)), "{text}");
    assert!(text.contains(&format!("reopenings_total{labels} {}\n", report.reopenings)), "{text}");
}

#[test]
fn a_wrong_reward_fails_its_plan_and_changes_nothing() {
    let program = "{ threshold(t, between(0, 2), step(1)) } !main.
        +!main <- !try(u, 1); !try(t, x); !try(t, 1e99); ?threshold(t, V); .print(V).
        +!try(Name, Amount) <- .reward(Name, Amount).
        -!try(_, _)[error_msg(Why)] <- .print(Why).";
    let lines = printed(program);
    let expected = ["a declared threshold", "expected a number", "must be a number within", "1"];
    assert_eq!(lines.len(), expected.len());
    assert!(lines.iter().zip(expected).all(|(line, part)| line.contains(part)), "{lines:?}");
}

#[test]
fn feedback_for_an_undeclared_threshold_does_not_compile() {
    let declared = "{ threshold(health, between(0, 2)) }";
    for (declaration, call, why) in [
        (declared, ".reward(helth, 1)", "did you mean `health`?"),
        (declared, "if (true) { .end_trial(danger) }", "no threshold `danger`"),
        ("", ".reward(1)", "declares no threshold"),
        ("", ".end_trial", "declares no threshold"),
    ] {
        let program = format!("+!main <- {call}. {declaration}");
        let message = Program::parse(&program).unwrap_err().to_string();
        assert!(message.contains(why), "{call}: {message}");
    }
}

#[test]
fn a_wrong_declaration_says_why() {
    for (declaration, why) in [
        ("threshold(t, 1, 2)", "expected `threshold(Name, between"),
        ("threshold(t, between(a, 2))", "must be numbers"),
        ("threshold(t, between(2, 1))", "low < high"),
        ("threshold(t, between(1, 2), initial(3))", "between them"),
        ("threshold(t, between(1, 2), steps(3))", "step(Number)"),
    ] {
        let message = Program::parse(&format!("{{ {declaration} }}")).unwrap_err().to_string();
        assert!(message.contains(why), "{declaration}: {message}");
    }
}

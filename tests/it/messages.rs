//! Several agents: `.delegate`, and what happens when a sender is faster than its receiver.

use conatus::{Program, Runtime};

use crate::support::{conatus, printed_by, project, run};

fn printed(agents: &[(&str, &str)]) -> Vec<String> {
    printed_by(agents.iter().fold(Runtime::builder(), |builder, (name, text)| {
        builder.agent(*name, &Program::parse(text).unwrap())
    }))
}

#[test]
fn a_delegated_goal_brings_back_its_bindings_or_its_failure() {
    let boss = "!m. +!m <- .delegate(worker, double(4, X)); .print(X); .delegate(worker, nothing).
                -!m[error(E)] <- .print(E).";
    assert_eq!(
        printed(&[("boss", boss), ("worker", "+!double(X, Y)[source(boss)] <- Y = 2 * X.")]),
        ["8", "no_relevant"]
    );
}

#[test]
fn another_agent_is_tried_after_a_refusal_but_not_after_a_commit_or_a_timeout() {
    let boss = "@[retry] +!job(Kind) : .member(A, [first, second]) <- .delegate(A, Kind, 100).
                -!job(Kind)[error(E)] <- .print(Kind, \" \", E).
                !m. +!m <- !job(refused); !job(spoilt); !job(slow).";
    let first = "+!refused <- .fail. @[commit] +!spoilt <- .fail. +!slow <- .wait(200).";
    let lines =
        printed(&[("boss", boss), ("first", first), ("second", "+!Any <- .print(second).")]);
    assert_eq!(lines, ["second", "spoilt ia_failed", "slow delegate_timeout"]);
}

#[test]
fn a_fast_sender_loses_nothing_and_keeps_its_order() {
    let sender = "!m. +!m <- for (.range(N, 1, 50000)) { .send(slow, achieve, take(N)) }; .send(slow, achieve, report).";
    let slow =
        "last(0). @[atomic] +!take(N) : last(N - 1) <- -+last(N); for (.range(_, 1, 10)) { true }.
                +!report : last(N) <- .print(N).";
    assert_eq!(printed(&[("fast", sender), ("slow", slow)]), ["50000"]);
}

#[test]
fn sending_to_a_full_inbox_fails_and_two_full_agents_do_not_deadlock() {
    let flood = |other| {
        format!(
            "!m. @[atomic] +!m <- !send(0).
             +!send(N) <- .send({other}, signal, note); !send(N + 1).
             -!send(N)[error_msg(Why)] <- .print(N, \": \", Why); .stopMAS."
        )
    };
    let lines = printed(&[("a", &flood("b")), ("b", &flood("a"))]);
    assert!(
        lines[0].starts_with("10000: .send: cannot send to")
            && lines[0].ends_with("its inbox is full"),
        "{lines:?}"
    );
}

#[test]
fn an_answer_overtakes_the_requests_that_an_atomic_plan_holds_up() {
    let asker = "!m. @[atomic] +!m <- .wait(10); .send(other, askOne, value(X), value(X)); .print(X). +note <- .print(note).";
    assert_eq!(
        printed(&[("asker", asker), ("other", "value(7). !m. +!m <- .send(asker, tell, note).")]),
        ["7", "note"]
    );
}

#[test]
fn the_dispatcher_learns_whom_to_ask_as_the_readme_shows() {
    let ended = run(conatus().args(["run", "examples/dispatch/dispatch.mas2j", "--seed", "1"]));
    let readme = std::fs::read_to_string(project("README.md")).unwrap();
    assert!(ended.stdout.contains("day 4: 0 refusals"), "{}{}", ended.stdout, ended.stderr);
    assert!(readme.contains(&format!("--seed 1\n{}```", ended.stdout)), "{}", ended.stdout);
}

#[test]
fn agents_that_pass_a_message_for_ever_do_not_hold_up_a_timer_or_lose_their_own() {
    let player = "+!ball(N)[source(From)] <- .send(From, achieve, ball(N + 1)).
                  +!nap <- .wait(20); .print(woke); .send(clock, tell, woke).";
    let server = format!("!m. +!m <- .send(b, achieve, nap); .send(b, achieve, ball(0)). {player}");
    let clock = "+woke <- .wait(20); .print(done); .stopMAS.";
    assert_eq!(printed(&[("b", player), ("a", &server), ("clock", clock)]), ["woke", "done"]);
}

#[test]
fn an_agent_that_is_killed_with_a_message_in_hand_takes_no_more() {
    let boss =
        "!m. +!m <- .wait(1); .send(old, tell, a); .kill_agent(old); .send(other, achieve, try).";
    let other = "+!try <- .send(old, tell, b); .print(sent). -!try <- .print(nobody).";
    assert_eq!(printed(&[("boss", boss), ("old", ""), ("other", other)]), ["nobody"]);
}

#[test]
fn a_message_reaches_the_agent_that_has_the_name_now() {
    let boss =
        "!m. +!m <- .wait(1); .send(old, achieve, greet); .wait(1); .kill_agent(old); !greet;
                           .create_agent(old); .send(old, tellHow, \"+!greet <- .print(second).\");
                           .wait(1); !greet.
                +!greet <- .send(old, achieve, greet). -!greet <- .print(nobody).";
    let lines = printed(&[("boss", boss), ("old", "+!greet <- .print(first).")]);
    assert_eq!(lines, ["first", "nobody", "second"]);
}

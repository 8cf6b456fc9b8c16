//! The agent alone, through a fake host.

mod fast_paths;
mod host;
mod short_cut;

use std::time::Duration;

use self::host::{Fixture, term};
use super::{Failure, Input, Percepts, Status, Ticket};
use crate::term::Term;

const PAYER: &str = "bank(a). bank(b). @[retry] +!pay(Id) : bank(B) <- transfer(B, Id).";

#[test]
fn a_goal_comes_back_with_its_bindings_or_its_failure() {
    let mut it = Fixture::new("a", "+!double(X, Y) : X > 0 <- !add(X, X, Y). +!add(A, B, A + B).");
    it.achieve("double(4, Y)");
    assert_eq!(it.answer().unwrap(), term("double(4, 8)"));
    it.achieve("double(0, Y)");
    assert_eq!(it.answer().unwrap_err().error.as_str(), "no_applicable");
    it.achieve("halve(4)");
    assert_eq!(it.answer().unwrap_err().error.as_str(), "no_relevant");
    assert_eq!(it.agent.intention_count(), 0);
}

#[test]
fn a_declared_subgoal_has_its_own_intention_and_returns_its_bindings() {
    let text = "{ goal(fetch(X), perform) } +!fetch(X) <- look(X). +!job(X) <- !fetch(X).";
    let mut it = Fixture::new("a", text);
    it.achieve("job(X)");
    assert_eq!(it.agent.intention_count(), 2);
    it.end_action(Ok(term("look(7)")));
    assert_eq!(it.answer().unwrap(), term("job(7)"));
}

#[test]
fn a_delegated_goal_brings_back_its_bindings() {
    let mut boss = Fixture::new("boss", "+!job(Y) <- .delegate(worker, double(4, Y)).");
    let mut worker = Fixture::new("worker", "+!double(X, Y)[source(boss)] <- Y = 2 * X.");
    boss.achieve("job(Y)");
    boss.pass_to(&mut worker);
    assert!(boss.host.answers.is_empty());
    worker.pass_to(&mut boss);
    assert_eq!(boss.answer().unwrap(), term("job(8)"));
}

#[test]
fn a_delegated_goal_that_fails_is_retried_unless_it_has_committed() {
    for (label, retries) in [("", 1), ("@[commit]", 0)] {
        let text = "@[retry] +!job : .member(N, [1, 2]) <- .delegate(worker, try(N)).";
        let mut boss = Fixture::new("boss", text);
        let mut worker = Fixture::new("worker", &format!("{label} +!try(_) <- .fail."));
        boss.achieve("job");
        boss.pass_to(&mut worker);
        worker.pass_to(&mut boss);
        assert_eq!((boss.host.sent.len(), boss.host.answers.len()), (retries, 1 - retries));
    }
}

#[test]
fn an_outcome_in_released_cluster_mail_still_decodes() {
    // The variant, the ticket, a failure with its error, message and flags, and `committed`.
    let bytes = [1, 3, 9, 1, 1, b'e', 1, b'm', 1, 1];
    let input: Input = postcard::from_bytes(&bytes).unwrap();
    assert_eq!(postcard::to_stdvec(&input).unwrap(), bytes);
    let Input::Outcome(ticket, event) = input else { panic!("{input:?}") };
    assert_eq!((ticket, event.committed), (Ticket { index: 3, serial: 9 }, true));
    assert_eq!(event.outcome.unwrap_err().to_string(), "m (e)");
}

#[test]
fn a_failed_action_leads_to_the_next_option_whose_outcome_binds() {
    let mut it = Fixture::new("a", PAYER);
    it.achieve("pay(Id)");
    it.end_action(Err(Failure::new("declined")));
    it.end_action(Ok(term("transfer(b, 17)")));
    assert_eq!(it.answer().unwrap(), term("pay(17)"));
    assert_eq!(it.agent.counts().retries, 1);
}

#[test]
fn an_action_in_doubt_commits_its_goal() {
    let mut it = Fixture::new("a", PAYER);
    it.achieve("pay(1)");
    it.end_action(Err(Failure::in_doubt("no answer")));
    assert!(it.answer().unwrap_err().in_doubt);
    assert_eq!(it.actions(), ["transfer(a,1)"]);
}

#[test]
fn dropping_a_waiting_intention_cancels_its_action() {
    for (action, in_doubt) in [("transfer", true), ("look", false)] {
        let text = format!("+!job <- {action}; .print(went_on). +stop <- .drop_intention(job).");
        let mut it = Fixture::new("a", &text);
        it.achieve("job");
        let ticket = it.host.actions[0].1;
        assert!(it.agent.awaits(ticket));
        it.give(Input::Believe(term("stop"), 1));
        assert_eq!(it.host.cancelled, [ticket]);
        assert!(!it.agent.awaits(ticket));
        it.host.answers.retain(|(token, _)| *token == 0);
        assert_eq!(it.answer().unwrap_err().in_doubt, in_doubt);
        it.end_action(Ok(term(action)));
        assert!(it.host.printed.is_empty());
    }
}

#[test]
fn the_percepts_of_two_sources_are_kept_apart() {
    let mut it = Fixture::new("a", "-at(X) <- .print(X).");
    let mut perceive = |source, current: &[&str]| {
        let current = current.iter().map(|text| term(text)).collect();
        it.give(Input::Percepts(Percepts { source, current, replace_all: true }));
        let held = it.agent.beliefs().map(|it| it.with_annotations(Term::Nil).to_string());
        let mut held = Vec::from_iter(held);
        held.sort();
        held
    };
    perceive(0, &["at(1)", "at(2)"]);
    assert_eq!(perceive(1, &["at(2)", "at(3)"]), ["at(1)", "at(2)", "at(3)"]);
    assert_eq!(perceive(0, &[]), ["at(2)", "at(3)"]);
    assert_eq!(perceive(1, &["at(3)"]), ["at(3)"]);
    assert_eq!(it.host.printed, ["1", "2"]);
}

#[test]
fn timers_fire_in_order_and_not_before_their_time() {
    let mut it = Fixture::new("a", "!nap(30). !nap(10). +!nap(T) <- .wait(T); .print(T).");
    for (now, next, printed) in
        [(0, Some(10), 0), (9, Some(10), 0), (10, Some(30), 1), (99, None, 2)]
    {
        it.host.now = Duration::from_millis(now);
        assert_eq!((it.run(), it.host.printed.len()), (next.map(Duration::from_millis), printed));
    }
    assert_eq!(it.host.printed, ["10", "30"]);
}

#[test]
fn a_query_goes_on_across_slices() {
    let text = "down(0). down(N) :- N > 0 & down(N - 1). +!job <- ?down(5000).";
    let mut it = Fixture::new("a", text);
    it.agent.deliver(Input::Goal(term("job"), 0));
    let mut slices = 1;
    while it.agent.run(&mut it.host, &mut 1_000) == Status::Busy {
        slices += 1;
    }
    assert!((5..100).contains(&slices), "{slices}");
    assert_eq!(it.answer().unwrap(), term("job"));
}

#[test]
fn the_clock_ends_a_slice_and_an_endless_loop_does_not_keep_goals_out() {
    let mut it = Fixture::new("a", "!spin. +!spin <- !spin. +!job.");
    it.host.is_overdue = true;
    assert_eq!(it.agent.run(&mut it.host, &mut { u32::MAX }), Status::Busy);
    it.host.is_overdue = false;
    it.agent.deliver(Input::Goal(term("job"), 0));
    assert_eq!(it.agent.run(&mut it.host, &mut 1_000), Status::Busy);
    assert_eq!(it.answer().unwrap(), term("job"));
}

#[test]
fn nested_learned_choices_are_one_episode() {
    let mut it = Fixture::new("a", "@[learn] +!outer <- !inner. @[learn] +!inner <- push.");
    it.achieve("outer");
    assert!(it.host.episodes.is_empty());
    it.end_action(Err(Failure::new("stuck")));
    let [episode] = &it.host.episodes[..] else { panic!("not one episode") };
    let choices = Vec::from_iter(episode.choices.iter().map(|it| (it.parent, it.succeeded)));
    assert_eq!(choices, [(None, Some(false)), (Some(0), Some(false))]);
}

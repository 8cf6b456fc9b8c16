//! Many episodes at once, waiting for the learner, and options that never answer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use conatus::{Failure, Fault};
use futures_executor::block_on;
use futures_util::future::{join, join_all};
use prometheus::Registry;
use tokio::time::{Instant, sleep};

use crate::storage::{LEARNER, agent_with, within};
use crate::support::{metric, printed};

#[test]
fn only_the_intention_that_chooses_waits_for_the_learner() {
    let runtime = agent_with(&format!("{LEARNER} +!ping.")).repeatable(1).start().unwrap();
    let agent = runtime.agent("agent").unwrap();
    let (choice, ping) = within(&runtime, async move {
        agent.achieve("one").await.unwrap();
        agent.inject(Fault::LearnerStall(Duration::from_millis(200))).unwrap();
        agent.achieve("one").await.unwrap();
        let (start, agent) = (Instant::now(), &agent);
        let timed =
            |goal| async move { agent.achieve(goal).await.map(|_| start.elapsed()).unwrap() };
        join(timed("one"), timed("ping")).await
    });
    assert!(choice.as_millis() >= 190 && ping.as_millis() < 10, "{choice:?} {ping:?}");
}

#[test]
fn a_busy_intention_does_not_keep_one_that_learns_waiting_for_whole_slices() {
    let lines = printed(
        "!spin(0). !go. @g[learn] +!g. +!go <- for (.range(_, 1, 100)) { !g }; +done.
         +!spin(N) : done <- .print(N). +!spin(N) <- !spin(N + 1).",
    );
    let rounds: u32 = lines[0].parse().unwrap();
    assert!((100..50_000).contains(&rounds), "{rounds}");
}

#[test]
fn two_hundred_loops_take_turns_and_repeat_exactly() {
    let program = "o(1). o(2). o(3). !go. +!go <- for (.range(W, 1, 200)) { !!work(W) }; +started.
        +!work(W) <- .wait(started); for (.range(_, 1, 10)) { !g; .print(W) }.
        @g[learn] +!g : o(O) <- .random(X); X < O / 3.";
    let lines = printed(program);
    assert_eq!(lines.len(), 2_000);
    let early: std::collections::BTreeSet<_> = lines[..1_000].iter().collect();
    assert_eq!(early.len(), 200);
    assert_eq!(printed(program), lines);
}

#[test]
fn no_episode_is_dropped_when_thousands_end_at_once() {
    let registry = Registry::new();
    let program =
        "!go. +!go <- for (.range(_, 1, 5000)) { !!twice }. +!twice <- !g; !g. @g[learn] +!g.";
    let runtime = agent_with(program).metrics(&registry).repeatable(1).start().unwrap();
    runtime.wait();
    block_on(runtime.agent("agent").unwrap().plans()).unwrap();
    assert_eq!(metric(&registry, &["episodes_total"]), 10_000.0);
}

#[test]
fn two_hundred_episodes_in_flight_do_not_all_make_one_guess() {
    let lines = printed(
        "o(1). o(2). o(3). o(4). !go. +!go <- for (.range(_, 1, 200)) { !!g }.
         @g[learn] +!g : o(O) <- .print(O); .wait(1000).",
    );
    for option in ["1", "2", "3", "4"] {
        assert!(lines.iter().filter(|line| *line == option).count() >= 25, "{option}");
    }
}

/// Runs goals in `rounds` of so many at once, while the options for which `hangs` holds time out.
/// Gives the options tried in each round, the episodes counted, and the rules.
fn with_hanging(
    label: &str,
    (rounds, at_once): (usize, usize),
    hangs: fn(&str) -> bool,
) -> (Vec<Vec<String>>, f64, usize) {
    let program = format!("o(a). o(b). o(c). o(d). @g[{label}] +!g : o(O) <- call(O).");
    let (tried, registry) = (Arc::new(Mutex::new(Vec::new())), Registry::new());
    let (log, calls) = (tried.clone(), Arc::new(Mutex::new(0)));
    let call = move |option: String| {
        log.lock().unwrap().push(option.clone());
        // The others fail now and then, so an option that has never failed looks better.
        let works = calls.lock().map(|mut it| (*it += 1, *it % 5 != 0).1).unwrap();
        async move {
            sleep(Duration::from_millis(if hangs(&option) { 5_000 } else { 10 })).await;
            if hangs(&option) { Err(Failure::unavailable("no answer")) } else { Ok(works) }
        }
    };
    let runtime = agent_with(&program).async_action("call", call).metrics(&registry);
    let runtime = runtime.repeatable(1).start().unwrap();
    let agent = runtime.agent("agent").unwrap();
    let (tries, rules) = within(&runtime, async move {
        let mut tries = Vec::new();
        for _ in 0..rounds {
            join_all((0..at_once).map(|_| agent.achieve("g"))).await;
            tries.push(std::mem::take(&mut *tried.lock().unwrap()));
        }
        (tries, agent.rules().await.unwrap().len())
    });
    (tries, metric(&registry, &["episodes_total"]), rules)
}

#[test]
fn an_option_that_hangs_while_the_others_answer_is_avoided_within_ten_tries() {
    for label in ["learn, commit", "learn"] {
        let count = |rounds: &[Vec<String>]| rounds.concat().iter().filter(|it| *it == "b").count();
        let (tries, episodes, _) = with_hanging(label, (300, 1), |option| option == "b");
        assert!((1..=10).contains(&count(&tries)), "{label}: {}", count(&tries));
        assert_eq!(episodes as usize, tries.concat().len() - count(&tries));
        // The first round is under way before anything is known.
        let (tries, ..) = with_hanging(label, (15, 20), |option| option == "b");
        assert!(count(&tries[1..]) <= 10, "{label}, at once: {}", count(&tries[1..]));
    }
}

#[test]
fn nothing_is_learnt_while_the_whole_world_is_down() {
    for (label, shape) in
        [("learn, commit", (60, 1)), ("learn", (20, 1)), ("learn, commit", (3, 20))]
    {
        let (tries, episodes, rules) = with_hanging(label, shape, |_| true);
        assert!(tries.concat().len() >= 60);
        assert_eq!((episodes, rules), (0.0, 0));
    }
}

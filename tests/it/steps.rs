//! A run of belief tests and changes is one step, which nothing sees half done.

use std::time::Duration;

use conatus::{AgentHandle, Disk, Runtime, Store, World};

use crate::storage::{agent_with, beliefs, within};
use crate::support::printed;

/// A test that takes several slices, and outlasts their overtime.
const SLOW: &str = ".count(.range(_, 1, 100000), _)";

/// Runs `!add` from four intentions, five times in each, and gives all that `n/1` then holds.
fn total(plans: &str) -> Vec<String> {
    printed(&format!(
        "n(0). !client. !client. !client. !client. !show. {plans}
         +!client <- for (.range(_, 1, 5)) {{ !add }}.
         +!show <- .wait(60000); .findall(N, n(N), All); .print(All)."
    ))
}

#[test]
fn concurrent_goals_lose_no_update() {
    for plans in [
        "+!add : n(N) <- -+n(N + 1).",
        "+!add : n(N) <- -n(N); +n(N + 1).",
        "+!add <- .wait(1); ?n(N); M = N + 1; -+n(M); .wait(1).",
        "+!add <- !other; ?n(N); .abolish(n(_)); .max([0, N], M); .asserta(n(M + 1)). +!other.",
        "+!add : n(N) <- -n(N); if (N mod 2 == 0) { +n(N + 1) } else { M = N + 1; +n(M) }.",
        "+!add : n(N) <- if (N < 0) { .print(never) }; -+n(N + 1).",
        "+!add <- while (n(N) & N < 20) { -n(N); +n(N + 1) }.",
        "@[retry] +!add : n(N) <- -n(N); +n(N + 1).",
        "@[learn, commit] +!add : n(N) <- -n(N); +n(N + 1).",
        "+!add : n(N) <: false <- -n(N); +n(N + 1); .done.",
        "+!add : n(N) <- -n(N); +n(N + 1). { +!unused. }",
        "+!add <- .wait(not busy); +busy; ?n(N); .wait(1); -+n(N + 1); -busy.",
        &format!("+!add : n(N) & {SLOW} <- -n(N); {SLOW}; +n(N + 1)."),
    ] {
        assert_eq!(total(plans), ["[20]"], "{plans}");
    }
}

#[test]
fn the_plans_that_a_step_triggers_are_part_of_it() {
    for plans in [
        "+!add : n(N) <- -n(N); +n(N + 1). -n(_) <- .log(fine, gone); !note. +!note <- .log(fine, noted).",
        "+!add : n(N) <- -n(N); +n(N + 1). -n(_) : false.",
        "+!add : n(N) <- -n(N); ?next(N, M); +n(M). +?next(N, M) <- .log(fine, N); M = N + 1.",
        "+!add : n(N) <- +old(N); -n(N); +n(N + 1). +old(N) <- -old(N); .log(fine, N). -old(_).",
    ] {
        assert_eq!(total(plans), ["[20]"], "{plans}");
    }
}

#[test]
fn no_condition_sees_a_step_half_done() {
    let change = "-stock(N); if (N > 99) { .print(never) }; +stock(N + 10)";
    for watcher in [
        "{ goal(restock, achieve, target(not low)) } !restock. +!restock : stock(N) <- CHANGE.",
        "{ goal(restock, achieve, context(stock(_)), target(stock(13))) } !restock. +!restock : stock(N) <- CHANGE.",
        "!restock. +!restock : stock(N) <: not low <- CHANGE.",
        "!watch. !restock. +!watch <- .wait(not stock(_)); .print(seen). +!restock <- .wait(1); ?stock(N); CHANGE.",
    ] {
        for handler in ["", "-stock(_) <- .log(fine, gone)."] {
            let program = format!(
                "stock(3). low :- stock(N) & N < 5. {} {handler}
                 !show. +!show <- .wait(100); .findall(N, stock(N), All); .print(All).",
                watcher.replace("CHANGE", change)
            );
            assert_eq!(printed(&program), ["[13]"], "{program}");
        }
    }
}

#[test]
fn a_condition_sees_a_step_before_the_statement_that_follows_it() {
    for body in ["+done; .print(late)", "+done; if (false) { +never } else { .print(late) }"] {
        let program = format!("{{ goal(g, achieve, target(done)) }} !g. +!g <- {body}.");
        assert_eq!(printed(&program), [""; 0], "{body}");
    }
    assert_eq!(printed("done. !m. +!m <- !g; .print(.count(late)). +!g <: done <- +late."), ["0"]);
}

#[test]
fn an_endless_loop_of_changes_lets_other_intentions_run() {
    for plans in [
        "+!spin <- while (n(N)) { -+n(N + 1) }.",
        "+!spin <- while (true) { if (false) { .print(never) } }.",
        "+!spin : n(N) <- -+n(N + 1); !spin.",
        "+!spin <- -+n(1). +n(N) : N > 0 <- -+n(N + 1).",
        "+!spin <- +go; +gone. +go <- !loop. +!loop : n(N) <- -+n(N + 1); !loop.",
        "+!spin <- +go; +gone. +go <- while (true) { +tick; -tick }. +tick.",
    ] {
        let program = format!(
            "n(0). !spin. !other. {plans} +!other <- .wait(5); .print(ran); .drop_desire(spin)."
        );
        assert_eq!(printed(&program), ["ran"], "{plans}");
    }
}

/// An agent that is nearly always between removing a fact and adding the next.
fn start_counting(disk: &Disk, pause: &str, running: bool) -> (Runtime, AgentHandle) {
    let start = if running { "!count." } else { "" };
    let program = format!("n(0). {start} +!count : n(N) <- -n(N); {pause}; +n(N + 1); !count.");
    let store = Store::on_disk(disk).unwrap();
    let runtime = agent_with(&program).store(store).repeatable(1).start().unwrap();
    let agent = runtime.agent("agent").unwrap();
    (runtime, agent)
}

#[test]
fn neither_a_crash_nor_a_stop_stores_a_step_half_done() {
    for pause in [".count(.range(_, 1, 1000), _)", SLOW] {
        for crashes in [true, false] {
            let disk = Disk::default();
            let (runtime, _) = start_counting(&disk, pause, true);
            let (world, plug) = (World::clone(&runtime), disk.clone());
            within(&runtime, async move {
                tokio::time::sleep(Duration::from_millis(300)).await;
                if crashes {
                    world.flush().await.unwrap();
                    plug.crash(1);
                } else {
                    world.drain(Duration::from_secs(1)).await.unwrap();
                }
            });
            drop(runtime);

            let (_runtime, agent) = start_counting(&disk, pause, false);
            let stored = beliefs(&agent);
            assert!(stored.len() == 1 && stored != ["n(0)"], "{stored:?} with {pause}");
        }
    }
}

#[test]
fn a_reader_sees_a_step_whole_though_it_crosses_the_end_of_a_slice() {
    let (runtime, agent) = start_counting(&Disk::default(), ".count(.range(_, 1, 1000), _)", true);
    let counts = within(&runtime, async move {
        let mut counts = Vec::new();
        for _ in 0..20 {
            counts.push(agent.beliefs().await.unwrap().len());
        }
        counts
    });
    assert_eq!(counts, [1; 20]);
}

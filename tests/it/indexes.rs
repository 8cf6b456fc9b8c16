//! What is indexed once it is large answers as it does when it is small.

use conatus::{Disk, Store, Term};
use futures_executor::block_on;
use proptest::prelude::*;

use crate::properties::config;
use crate::storage::{agent_with, beliefs};
use crate::support::printed;

/// Three arguments, from so few parts that many unify. `_` is `open` times as likely as a constant.
fn arguments(open: u32) -> impl Strategy<Value = String> {
    let leaf = prop_oneof![4 => "[ab1]", open => "_", 1 => "a\\[(x|_)\\]"];
    let term = leaf.prop_recursive(2, 6, 2, |inner| {
        prop_oneof![
            (inner.clone(), inner.clone()).prop_map(|(one, other)| format!("f({one}, {other})")),
            inner.clone().prop_map(|only| format!("f({only})")),
            inner.clone().prop_map(|only| format!("[{only}]")),
            inner.prop_map(|head| format!("[{head} | _]")),
        ]
    });
    [term.clone(), term.clone(), term].prop_map(|terms| terms.join(", "))
}

proptest! {
    #![proptest_config(config(12))]

    /// There are more kinds of query than a table keeps indexes for, and beliefs come and go.
    #[test]
    fn a_query_finds_what_a_scan_finds(
        rows in prop::collection::vec(arguments(1), 60),
        queries in prop::collection::vec(arguments(8), 40),
        is_named: bool,
    ) {
        let add = |(number, row)| format!("!add([{row}, {number}]); ");
        let ask = |query| format!("!ask([{query}, _]); ");
        let rows: Vec<String> = rows.iter().enumerate().map(|(number, row)| add((number, row))).collect();
        let (early, late, asks) = (rows[..40].concat(), rows[40..].concat(), queries.iter().map(ask).collect::<String>());
        let program = format!("
            {} +!add(Row) <- Fact =.. [row, Row, []]; +Fact; +copy(Row).
            +!ask([A, B, C, N]) <- Query =.. [row, [A, B, C, N], []]; .findall(N, Query, Found);
                .findall(Row, copy(Row), Rows); .findall(N, .member([A, B, C, N], Rows), Scanned);
                .print(Found, \" \", Scanned).
            +!drop(N) <- Fact =.. [row, [_, _, _, N], []]; -Fact; -copy([_, _, _, N]).
            !m. +!m <- {early} {asks} {late} for (.range(N, 0, 59, 3)) {{ !drop(N) }}; {asks} true.",
            if is_named { "+!never <- ?row(_, _, _, _)." } else { "" });
        let lines = printed(&program);
        prop_assert_eq!(lines.len(), 80);
        for line in &lines {
            let (found, scanned) = line.split_once(' ').unwrap();
            prop_assert_eq!(found, scanned);
        }
        prop_assert!(lines.iter().any(|line| line != "[] []"));
    }
}

#[test]
fn a_change_wakes_just_those_who_wait_for_it_oldest_first() {
    let program = "
        settled(I) :- paid(order(I, _)).
        +!formula(I) <- .wait(settled(I)); .print(formula, I).
        +!event(I) <- .wait({+paid(order(I, How))}); .print(event, I, How).
        +!any <- .wait({+paid(_)}); .print(any).
        +!wide <- .wait(.range(I, 1, 40) & seen(I)); .print(wide, I).
        +!fact <- .wait(.belief(quiet(2))); .print(fact).
        !m. +!m <- for (.range(I, 1, 30)) { !!formula(I); !!event(I) }; !!any; !!wide; !!fact; .wait(1);
            +paid(order(7, cash)); .wait(1); .asserta(paid(order(9, card))); .wait(1);
            +seen(39); .wait(1); +quiet(1); +quiet(2); .wait(1);
            .add_plan({+!unheard_of}); +paid(order(3, _))[late]; .wait(1); .print(end).";
    let woken = ["formula7", "event7cash", "any", "formula9", "wide39", "fact", "formula3"];
    let lines = printed(program);
    assert_eq!(lines[..7], woken);
    assert!(lines.len() == 9 && lines[7].starts_with("event3"), "{lines:?}");
}

#[test]
fn goals_are_found_among_many_intentions_as_they_move_on_and_end() {
    let program = "
        +!job(I) <- !first(I, _); !second(I); true.
        +!first(I, _) <- .wait({+go(I)}).
        +!second(I) <- .wait({+stop(I)}).
        +!tally <- for (.range(_, 1, 6)) { .count(.intend(job(_)), _) };
            .findall(I, .intend(second(I)), Second);
            .print(.count(.intend(job(_))), \" \", .count(.intend(first(_, a))), \" \", Second).
        !m. +!m <- for (.range(I, 1, 100)) { !!job(I) }; .wait(1); !tally;
            +go(5); +go(3); .wait(1); .intend(second(5)); not .intend(first(5, _)); !tally;
            +stop(5); .drop_intention(first(8, _)); .wait(1); !!job(200); .wait(1); .succeed_goal(first(200, _));
            .wait(1); not .intend(job(8)); !tally;
            for (.range(I, 10, 70)) { .drop_desire(job(I)) }; !tally.";
    assert_eq!(printed(program), ["100 100 []", "100 98 [3,5]", "99 97 [3,200]", "38 36 [3,200]"]);
}

#[test]
fn a_belief_keeps_each_of_many_sources_until_the_last_is_gone() {
    let program = "
        +ready[source(7)] <- .print(seven).
        !m. +!m <- for (.range(_, 1, 2) & .range(I, 1, 50)) { +ready[source((I * 7) mod 50)] };
            .findall(S, ready[source(S)], All); .findall(I, .range(I, 0, 49), All);
            for (.range(I, 1, 49)) { -ready[source(I)]; .count(ready[source(_)], 50 - I) };
            ?ready[source(Last)]; -ready[source(Last)]; not ready;
            for (.range(I, 10, 50)) { +ready[source(I)] }; .abolish(ready); not ready; .print(Last).";
    assert_eq!(printed(program), ["seven", "0"]);
}

#[test]
fn long_lists_are_read_by_index_in_any_order() {
    let program = "
        !m. +!m <- .findall(L, .range(K, 1, 6) & .findall(X * K, .range(X, 0, 95), L), Lists);
            for (.range(I, 0, 95) & .nth(K, Lists, L)) { J = (I * 37) mod 96; .nth(J, L, J * (K + 1)) };
            .nth(0, Lists, L); not .nth(96, L, _); not .nth(1e18, L, _); .nth(95, L, Last); .print(Last).";
    assert_eq!(printed(program), ["95"]);
}

#[test]
fn many_percepts_go_in_the_order_in_which_they_came() {
    let runtime = agent_with("-P[source(percept)] <- P =.. [_, [N | _], _]; +gone(N). +!ping.")
        .repeatable(1)
        .start()
        .unwrap();
    let agent = runtime.agent("agent").unwrap();
    let percept =
        |number: i32| Term::structure(["even", "odd"][number as usize % 2], [number.into()]);
    let gone = || {
        runtime.wait();
        let all = beliefs(&agent);
        all.iter()
            .rev()
            .filter_map(|it| it.strip_prefix("gone(")?.strip_suffix(')')?.parse().ok())
            .collect::<Vec<i32>>()
    };
    agent.perceive((0..60).map(percept)).unwrap();
    agent.perceive((3..60).step_by(2).map(percept)).unwrap();
    assert_eq!(gone(), [1]);
    agent.perceive_only([percept(0)]).unwrap();
    assert_eq!(gone(), (1..60).collect::<Vec<_>>());
}

#[test]
fn a_predicate_that_was_named_at_run_time_is_freed_with_its_shelf() {
    let program = "
        +!come(I) <- .concat(\"@own +!use <- +name\", I, \"(1).\", Plan); .add_plan(Plan); !use.
        +!go(I) <- .concat(\"name\", I, \"(_)\", Text); .term2string(Fact, Text); -Fact; .remove_plan(own).";
    let (disk, mut exported) = (Disk::default(), Vec::new());
    let runtime = agent_with(program).store(Store::on_disk(&disk).unwrap()).start().unwrap();
    let agent = runtime.agent("agent").unwrap();
    for goal in (0..60)
        .flat_map(|it| [format!("come({it})"), format!("go({it})")])
        .chain(["come(60)".into()])
    {
        block_on(agent.achieve(goal)).unwrap();
        block_on(runtime.flush()).unwrap();
    }
    assert_eq!(beliefs(&agent), ["name60(1)"]);
    drop((agent, runtime));
    Store::on_disk(&disk).unwrap().export(&mut exported).unwrap();
    let exported = String::from_utf8(exported).unwrap();
    assert!(
        exported.contains("name60(1)") && exported.matches("\"name").count() < 15,
        "{exported}"
    );
}

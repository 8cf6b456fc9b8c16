//! The engine's fast paths agree with its general ones.

use std::collections::VecDeque;

use rand::{RngExt, SeedableRng};

use super::host::{Fixture, term};
use crate::agent::beliefs::{Annotations, Belief, Table};
use crate::learning::Random;
use crate::term::Term;

/// The values that a goal gives its last two arguments.
fn results(it: &mut Fixture, goal: &str) -> [Term; 2] {
    it.achieve(goal);
    it.answer().unwrap().arguments().last_chunk().unwrap().clone()
}

#[test]
fn counting_facts_agrees_with_listing_them() {
    let facts = r#"p(1, 1). p(1, 2)[source(a), source(b)]. p(a, 2)[hot]. p(a[x], 3). p("a", f(1)).
        p(Z, 4). p(2, Y) :- .member(Y, [2, 5])."#;
    let queries = [
        ("p(_, _)", 8),
        ("p(1, _)", 3),
        ("p(a, _)", 3),
        ("p(X, X)", 3),
        ("p(_, f(_))", 1),
        ("p(_, 9)", 0),
        ("p(1, _)[source(_)]", 4),
        ("p(_, 2)[source(a)]", 1),
        ("p(S, _)[source(S)]", 1),
        ("p(_, _)[hot]", 1),
    ];
    for (query, count) in queries {
        let plan = format!(
            "+!both(C, L) <- .count({query}, C); .findall(0, {query}, All); .length(All, L)."
        );
        let mut it = Fixture::new("a", &format!("{facts} {plan}"));
        assert_eq!(results(&mut it, "both(C, L)"), [count.into(), count.into()], "{query}");
    }
}

#[test]
fn a_count_goes_on_past_a_checkpoint() {
    let text = "+!both(A, B) <- for (.range(N, 1, 999)) { +p(N, N mod 3) }; .count(p(_, _), A); .count(p(_, 0), B).";
    assert_eq!(results(&mut Fixture::new("a", text), "both(A, B)"), [999.into(), 333.into()]);
}

#[test]
fn the_instruction_for_nth_agrees_with_the_action() {
    let text = "+!both(I, L, A, B)
        <- .findall(X, .nth(I, L, f(X)), A); F = .nth(I, L, f(Y)); .findall(Y, F, B).";
    let mut it = Fixture::new("a", text);
    for (index, found) in [
        ("0", "[1]"),
        ("0.5", "[1]"),
        ("1", "[]"),
        ("2", "[3]"),
        ("3", "[]"),
        ("-1", "[]"),
        ("I", "[1, 3]"),
    ] {
        let goal = format!("both({index}, [f(1), g(2), f(3)[a]], A, B)");
        assert_eq!(results(&mut it, &goal), [term(found), term(found)], "{index}");
    }
}

#[test]
fn a_tail_call_computes_all_its_arguments_before_it_changes_any() {
    let text = "+!fib(0, A, _, A). +!fib(N, A, B, R) <- !fib(N - 1, B, A + B, R).";
    assert_eq!(results(&mut Fixture::new("a", text), "fib(10, 0, 1, R)"), [1.into(), 55.into()]);
}

#[test]
fn a_table_keeps_its_order_and_ranks_through_changes_at_both_ends() {
    let mut random = Random::seed_from_u64(1);
    let (mut table, mut expected) = (Table::default(), VecDeque::new());
    for step in 0..4_000 {
        // It is by turns a queue, a stack, and a queue the other way round.
        let (adds_in_front, takes_in_front) =
            [(false, true), (true, true), (true, false)][step / 200 % 3];
        if random.random_bool(0.5) {
            let arguments = [(step % 5).into(), step.into()].into_iter().collect();
            let rank = table.insert(Belief::fact(arguments, Annotations::own()), adds_in_front);
            expected.insert(if adds_in_front { 0 } else { expected.len() }, (rank, step));
        } else if let Some((rank, number)) =
            if takes_in_front { expected.pop_front() } else { expected.pop_back() }
        {
            assert_eq!(table.remove(rank).unwrap().arguments[1], number.into());
            assert!(table.get(rank).is_none());
        }
        assert!(table.iter().map(|(rank, _)| rank).eq(expected.iter().map(|(rank, _)| *rank)));
        let found =
            table.candidates(&[3.into(), term("X")]).filter(|(_, it)| it.arguments[0] == 3.into());
        assert!(
            found
                .map(|(rank, _)| rank)
                .eq(expected.iter().filter(|it| it.1 % 5 == 3).map(|it| it.0))
        );
    }
}

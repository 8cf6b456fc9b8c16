//! Asking about the belief base, and changing it wholesale.

use super::{Action, Reply, pure, statement, wrong};
use crate::agent::beliefs::Table;
use crate::agent::machine::{Flow, Machine};
use crate::language::code::PredicateId;
use crate::term::{Term, symbol};

pub const ACTIONS: &[Action] = &[
    pure(
        ".findall",
        3..=3,
        "(Template, Formula, List) The template's value in each solution.",
        compiled,
    ),
    pure(
        ".setof",
        3..=3,
        "(Template, Formula, List) As `.findall`, sorted and without repeats.",
        compiled,
    ),
    pure(".count", 2..=2, "(Formula, Count) The number of solutions; also a function.", compiled),
    statement(
        ".abolish",
        1..=1,
        "(Pattern) Removes all beliefs that match, whatever their source.",
        |machine, arguments| {
            let pattern = machine.bindings().detach(&arguments[0]);
            machine.mind.abolish(machine.library, machine.host, &pattern, None);
            Ok(Flow::Next)
        },
    ),
    pure(".namespace", 1..=1, "(Name) Each namespace that holds a belief.", namespace),
];

/// These have instructions of their own, and are declared for their arity and help.
fn compiled(_: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    wrong("a formula", &arguments[0])
}

fn namespace(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let beliefs = &machine.mind.beliefs;
    let used = machine
        .library
        .predicates()
        .rev()
        .filter(|(id, _)| beliefs.table(*id).is_some_and(|table| !table.is_empty()));
    let unnamed =
        beliefs.table(PredicateId::UNKNOWN).into_iter().flat_map(Table::iter).filter_map(
            |(_, fact)| fact.arguments[0].as_literal()?.namespace.as_ref()?.to_symbol(),
        );
    let named = used.filter_map(|(_, predicate)| predicate.namespace.clone());
    let all: indexmap::IndexSet<_> =
        [symbol!("default")].into_iter().chain(named).chain(unnamed).collect();
    // A local namespace can be named, but not found.
    let searching = !arguments[0].is_ground();
    let visible =
        all.into_iter().filter(move |name| !(searching && name.as_str().starts_with('#')));
    Ok(machine.each(&arguments[0], visible.map(Term::Atom)))
}

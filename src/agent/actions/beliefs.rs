//! Asking about the belief base, and changing it wholesale.

use super::messages::name;
use super::rules::{abolish_rules, is_rule};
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
        "(Pattern) Removes all facts that match, whatever their source; or all rules that match `{Head :- Formula}`.",
        |machine, arguments| {
            let pattern = machine.bindings().detach(&arguments[0].or_default_namespace());
            if is_rule(&pattern) {
                abolish_rules(machine, &pattern);
            } else {
                machine.state.abolish(machine.library, machine.host, &pattern, None);
            }
            Ok(Flow::Next)
        },
    ).in_step(),
    pure(
        ".eval",
        2..=2,
        "(Truth, Formula) `true` if the formula holds, and `false` if not.",
        compiled,
    ),
    pure(".belief", 1..=1, "(Literal) Each fact that matches; rules are not used.", belief),
    pure(".namespace", 1..=1, "(Name) Each namespace that holds a belief.", namespace),
    statement(
        ".namespace_set_prop",
        3..=3,
        "(Namespace, Key, Value) Sets a property of a namespace.",
        |machine, arguments| {
            let [key, value] = [1, 2].map(|index| machine.bindings().detach(&arguments[index]));
            machine
                .state
                .extras()
                .properties
                .entry(name(&arguments[0])?)
                .or_default()
                .insert(key, value);
            Ok(Flow::Next)
        },
    ),
    pure(
        ".namespace_get_prop",
        2..=4,
        "(Namespace, Key, Value, Default) Each property that matches, or else the default.",
        property,
    ),
];

/// These have instructions of their own, and are declared for their arity and help.
fn compiled(_: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    wrong("a formula", &arguments[0])
}

fn namespace(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let beliefs = &machine.state.beliefs;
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

fn belief(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let Some((predicate, values)) = machine.library.split(&arguments[0]) else {
        return match &arguments[0] {
            open @ (Term::Variable(_) | Term::Structure(_)) => Ok(machine.each_fact(open)),
            other => wrong("a literal", other),
        };
    };
    machine.state.solver.reads(predicate, values.iter());
    let facts = machine.state.beliefs.candidates(predicate, &values).filter(|it| !it.is_rule);
    let facts = facts.map(|fact| fact.literal(machine.library, predicate)).collect();
    Ok(machine.each_alone(&arguments[0], facts))
}

fn property(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let (wanted, namespace) = (&arguments[1..arguments.len().min(3)], name(&arguments[0])?);
    let all = machine.state.extras().properties.get(&namespace).into_iter().flatten();
    let found = all.filter(|(key, _)| !wanted[0].is_ground() || **key == wanted[0]);
    let rows: Vec<Term> = found
        .map(|(key, value)| Term::list([key, value].into_iter().take(wanted.len()).cloned()))
        .collect();
    Ok(match arguments.get(3) {
        Some(default) if rows.is_empty() => machine.unify(&arguments[2], default),
        _ => machine.each_alone(&Term::list(wanted.to_vec()), rows),
    })
}

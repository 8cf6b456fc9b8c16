//! Adding facts and rules without events, and reading rules.

use super::messages::without_sources;
use super::plans::{edit, is_plan};
use super::{Action, Actions, Reply, effect, pure, statement, wrong};
use crate::agent::beliefs::{Belief, predicate_bit};
use crate::agent::machine::{Flow, Machine};
use crate::language::{Library, compile_quoted};
use crate::term::{Code, Term, symbol};

pub const ACTIONS: &[Action] = &[
    statement(
        ".asserta",
        1..=1,
        "(Belief or Rule) Adds it at the front, with no event.",
        |machine, arguments| assert(machine, &arguments[0], true),
    )
    .in_step(),
    statement(
        ".assertz",
        1..=1,
        "(Belief or Rule) Adds it at the end, with no event.",
        |machine, arguments| assert(machine, &arguments[0], false),
    )
    .in_step(),
    pure(
        ".relevant_rules",
        2..=2,
        "(Head, Rules) The rules whose head matches.",
        |machine, arguments| {
            let (wanted, mut found) = (arguments[0].with_annotations(Term::Nil), Vec::new());
            for rule in rules(machine) {
                if machine.bindings().matches_alone(&wanted, &rule.arguments()[0]) {
                    found.push(machine.bindings().attach(&rule));
                }
            }
            Ok(machine.unify(&arguments[1], &Term::list(found)))
        },
    ),
    effect(".list_rules", 0..=0, "() Prints all rules.", |machine, _| {
        rules(machine).iter().for_each(|rule| machine.host.print(&format!("{}.", Code(rule))));
        Ok(Flow::Next)
    })
    .ends_step(),
];

pub fn is_rule(term: &Term) -> bool {
    term.arguments().len() == 2 && term.functor() == Some(&symbol!("{:-}"))
}

/// The text of one of the program's own rules, without sources.
fn text(library: &Library, belief: &Belief) -> Option<Term> {
    let clause = library.clause(belief.clause.filter(|_| belief.is_rule)?);
    let [head, formula] = clause.term.arguments() else { return None };
    (!clause.hidden)
        .then(|| Term::structure(symbol!("{:-}"), [without_sources(head), formula.clone()]))
}

fn rules(machine: &Machine<'_>) -> Vec<Term> {
    machine.state.beliefs.iter().filter_map(|(_, belief)| text(machine.library, belief)).collect()
}

fn assert(machine: &mut Machine<'_>, belief: &Term, front: bool) -> Reply {
    let belief = machine.bindings().detach(belief);
    if is_plan(&belief) {
        let position = Term::atom(if front { "begin" } else { "end" });
        let plan = machine.bindings().attach(&belief);
        return Ok(machine.internal_by_name(".add_plan", &[plan, Term::atom("self"), position]));
    }
    if !is_rule(&belief) {
        let Some((predicate, fact)) = Belief::of(machine.library, &belief) else {
            return wrong("a literal or a rule", &belief);
        };
        machine.state.recheck_formulas(predicate_bit(predicate), &fact.arguments);
        machine.state.beliefs.add(predicate, fact, front);
        return Ok(Flow::Next);
    }
    let (head, formula) = (&belief.arguments()[0], belief.arguments()[1].clone());
    let head = head.with_annotations(head.annotations().union(belief.annotations()));
    let rule = Term::structure(symbol!("{:-}"), [head, formula]);
    Ok(edit(machine, move |library, state, _| {
        let id = compile_quoted(library, &Actions, &rule)?;
        let rule = &library.clause(id).term;
        let (predicate, head) =
            Belief::of(library, &rule.arguments()[0]).ok_or("it has no head")?;
        state.beliefs.add(predicate, head.with_code(library, Some(id), true), front);
        Ok(())
    }))
}

/// Removes the rules that match one that stands alone.
pub(super) fn abolish_rules(machine: &mut Machine<'_>, pattern: &Term) {
    let Some((predicate, _)) = machine.library.split(&pattern.arguments()[0]) else { return };
    let pattern = machine.bindings().attach(&pattern.with_annotations(Term::Nil));
    // Each removal may renumber the others.
    while let Some((rank, annotations)) = machine.state.beliefs.table(predicate).and_then(|table| {
        let bindings = &mut machine.intention.bindings;
        let mut matches = |rule| {
            text(machine.library, rule).is_some_and(|it| bindings.matches_alone(&pattern, &it))
        };
        table
            .iter()
            .find(|(_, rule)| matches(rule))
            .map(|(rank, rule)| (rank, rule.annotations.clone()))
    }) {
        machine.state.beliefs.remove(predicate, rank, &annotations);
    }
}

//! Reading and changing the agent's plans.

use std::sync::Arc;

use super::control::quoted;
use super::messages::{name, without_sources};
use super::{Action, Actions, Reply, effect, one_or_many, pure, statement, wrong};
use crate::agent::beliefs::{Annotations, Belief};
use crate::agent::interface::{Failure, Host};
use crate::agent::machine::{Flow, Machine};
use crate::agent::state::MentalState;
use crate::language::code::{Clause, ClauseId, Trigger};
use crate::language::{Library, Position, compile_included, compile_quoted};
use crate::term::{Code, Literal, Symbol, Term, symbol};

/// Past this many plans no more can be added, so that `tellHow` cannot use up memory.
const MAX_PLANS: usize = 20_000;
/// How the label of a plan that has none starts.
const UNLABELLED: &str = "p__";

pub const ACTIONS: &[Action] = &[
    statement(
        ".add_plan",
        1..=3,
        "(Plans, Source, begin or end) Adds a plan, or a list of them, in braces or in a string.",
        add_plan,
    ),
    statement(
        ".remove_plan",
        1..=2,
        "(Labels, Source) Removes the plans with these labels that came from the source, or from `self`.",
        remove_plan,
    ),
    pure(
        ".relevant_plans",
        2..=3,
        "(Trigger, Plans, Labels) The plans for an event such as `{+!go(_)}`.",
        |machine, arguments| {
            let plans = relevant(machine, &arguments[0])?;
            let labels = Term::list(plans.iter().map(|plan| plan.arguments()[0].clone()));
            let found = [Term::list(plans), labels].into_iter().take(arguments.len() - 1);
            Ok(machine.unify(&Term::list(arguments[1..].to_vec()), &Term::list(found)))
        },
    ),
    pure(
        ".relevant_plan",
        2..=2,
        "(Trigger, Plan) Each plan for the event.",
        |machine, arguments| {
            let plans = relevant(machine, &arguments[0])?;
            Ok(machine.each(&arguments[1], plans))
        },
    ),
    pure(
        ".plan_label",
        2..=2,
        "(Plan, Label) The plan with this label, or each plan.",
        |machine, arguments| {
            let wanted = arguments[1].to_symbol().map_or(arguments[1].clone(), Term::Atom);
            let rows = perhaps_called(machine.library, &wanted)
                .into_iter()
                .map(|(id, clause)| Term::list([label(id, clause), view(id, clause)]));
            Ok(machine
                .each_alone(&Term::list([wanted.clone(), arguments[0].clone()]), rows.collect()))
        },
    ),
    effect(
        ".list_plans",
        0..=1,
        "(Trigger) Prints the plans for an event, or all plans.",
        |machine, arguments| {
            let all = || Ok(own(machine.library).map(|(id, clause)| view(id, clause)).collect());
            let plans = if let [trigger] = arguments { relevant(machine, trigger) } else { all() }?;
            plans.iter().for_each(|plan| machine.host.print(&format!("{}.", Code(plan))));
            Ok(Flow::Next)
        },
    )
    .ends_step(),
    statement(
        ".include",
        1..=2,
        "(File, Namespace) Adds the beliefs, goals and plans of a `.asl` file.",
        include,
    ),
    statement(".put_first", 1..=1, "", |machine, arguments| {
        let wanted = arguments[0].clone();
        let found = own(machine.library).find(|(id, _)| Term::from(id.0 as usize) == wanted);
        let Some((id, _)) = found else { return wrong("a plan's number", &wanted) };
        Ok(edit(machine, move |library, _, _| {
            library.remove_plan(id);
            library.add_plan(id, Position::First);
            Ok(())
        }))
    }),
];

/// Requests a change to the library. An error fails the statement.
pub(super) fn edit(
    machine: &mut Machine<'_>,
    change: impl FnOnce(&mut Library, &mut MentalState, &mut dyn Host) -> Result<(), String>
    + Send
    + 'static,
) -> Flow {
    machine.edit(Box::new(|library, state, host| {
        change(library, state, host).map_err(|why| Failure::named(symbol!("ia_failed"), why))
    }))
}

fn own(library: &Library) -> impl Iterator<Item = (ClauseId, &Clause)> {
    library.plans().filter(|(_, clause)| !clause.hidden)
}

/// The label that a plan was given, without annotations.
fn given_label(plan: &Term) -> Option<Term> {
    let label = &plan.arguments()[0];
    let made_up = |name: &str| name == "undefined" || name.starts_with(UNLABELLED);
    (!made_up(label.functor()?.as_str())).then(|| label.with_annotations(Term::Nil))
}

/// The plans that may have this label: all, unless it is one that a program can give.
fn perhaps_called<'l>(library: &'l Library, label: &Term) -> Vec<(ClauseId, &'l Clause)> {
    let is_open = |name: &str| name.starts_with(UNLABELLED) || name.starts_with('{');
    match label.functor().filter(|name| !is_open(name.as_str())) {
        Some(name) => library.plans_like(name.fingerprint()).filter(|it| !it.1.hidden).collect(),
        None => own(library).collect(),
    }
}

/// A plan's label as a program sees it: with a name, and with a source.
pub(super) fn label(id: ClauseId, clause: &Clause) -> Term {
    let name =
        given_label(&clause.term).unwrap_or_else(|| Term::atom(format!("{UNLABELLED}{}", id.0)));
    name.with_annotations(Annotations::sourced(clause.term.arguments()[0].annotations()).list())
}

fn view(id: ClauseId, clause: &Clause) -> Term {
    relabel(&clause.term, label(id, clause))
}

fn relabel(plan: &Term, label: Term) -> Term {
    let parts = [label].into_iter().chain(plan.arguments()[1..].iter().cloned());
    Term::structure(symbol!("{<-}"), parts)
}

pub(super) fn is_plan(term: &Term) -> bool {
    term.functor() == Some(&symbol!("{<-}")) && term.arguments().len() == 5
}

/// The kind and the literal of a quoted trigger.
pub(super) fn as_trigger(term: &Term) -> Option<(Trigger, &Term)> {
    let [literal] = term.arguments() else { return None };
    Some((Trigger::named(term.functor()?.as_str())?, literal))
}

fn relevant(machine: &mut Machine<'_>, trigger: &Term) -> Result<Vec<Term>, String> {
    let trigger = quoted(machine, trigger)?;
    let Some((kind, wanted)) = as_trigger(&trigger) else {
        return wrong("a trigger, such as `{+!goal}`", &trigger);
    };
    let wanted = wanted.with_annotations(Term::Nil);
    let mut plans = Vec::new();
    for (id, clause) in own(machine.library).filter(|(_, it)| it.plan.trigger == Some(kind)) {
        let head = clause.term.arguments()[1].arguments()[0].with_annotations(Term::Nil);
        if machine.bindings().matches_alone(&wanted, &head) {
            plans.push(machine.bindings().attach(&view(id, clause)));
        }
    }
    Ok(plans)
}

/// A whole plan that stands alone, from one in braces or in a string, or from a trigger.
fn plan_from(machine: &mut Machine<'_>, code: &Term) -> Result<Term, String> {
    let code = quoted(machine, code)?;
    let code = machine.bindings().detach(&code);
    if as_trigger(&code).is_some() {
        let parts = [Term::Nil, code, true.into(), Term::Nil, Term::sequence(Default::default())];
        return Ok(Term::structure(symbol!("{<-}"), parts));
    }
    if is_plan(&code) { Ok(code) } else { wrong("a plan", &code) }
}

fn source(arguments: &[Term]) -> Term {
    let name = arguments.get(1).cloned().unwrap_or(Term::Atom(symbol!("self")));
    Term::structure(symbol!("source"), [name])
}

fn add_plan(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let position = match arguments.get(2) {
        Some(word) if word.as_str() == Some("begin") => Position::First,
        Some(word) if word.as_str() != Some("end") => return wrong("`begin` or `end`", word),
        _ => Position::Last,
    };
    let source = source(arguments);
    if !source.is_ground() {
        return wrong("a source", &arguments[1]);
    }
    let mut plans = Vec::new();
    for code in one_or_many(&arguments[0]) {
        let plan = plan_from(machine, code)?;
        let marks = without_sources(&plan.arguments()[0]).annotations().clone();
        let name = given_label(&plan).unwrap_or(Term::Atom(symbol!("undefined")));
        plans.push(relabel(&plan, name.with_annotations(Term::cons(source.clone(), marks))));
    }
    if position == Position::First {
        plans.reverse();
    }
    Ok(edit(machine, move |library, _, _| {
        plans.iter().try_for_each(|plan| add(library, plan, position))
    }))
}

/// A plan that is there already is not added again, so teaching it twice takes no more room.
fn add(library: &mut Library, plan: &Term, position: Position) -> Result<(), String> {
    let new = compile_quoted(library, &Actions, plan)?;
    let (text, name) = (&library.clause(new).term, given_label(plan));
    let fingerprint =
        name.as_ref().and_then(Term::functor).map_or(text.fingerprint(), Symbol::fingerprint);
    let rival = library.plans_like(fingerprint).find(|(_, known)| {
        !known.hidden && (known.term == *text || name.is_some() && given_label(&known.term) == name)
    });
    let id = match (rival, name) {
        (Some((_, known)), Some(name)) if known.term.arguments()[1..] != text.arguments()[1..] => {
            return Err(format!("another plan has the label `{name}`"));
        }
        (Some(_), _) if position == Position::Last => return Ok(()),
        (Some((known, _)), _) => {
            library.remove_plan(known);
            known
        }
        (None, _) => check_room(library).map(|()| new)?,
    };
    library.add_plan(id, position);
    Ok(())
}

fn check_room(library: &Library) -> Result<(), String> {
    let has_room = library.plans().len() < MAX_PLANS;
    has_room.then_some(()).ok_or_else(|| format!("the agent already has {MAX_PLANS} plans"))
}

fn remove_plan(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let (source, mut matching) = (source(arguments), Vec::new());
    for named in one_or_many(&arguments[0]) {
        let named = machine.bindings().detach(named);
        let wanted = named.to_symbol().map_or(named.with_annotations(Term::Nil), Term::Atom);
        if wanted.functor().is_none() {
            return wrong("a label", &named);
        }
        matching.extend(perhaps_called(machine.library, &wanted).into_iter().filter_map(
            |(id, clause)| {
                let label = label(id, clause);
                let is_meant = if is_plan(&wanted) {
                    wanted.arguments()[1..] == clause.term.arguments()[1..]
                } else {
                    wanted == label.with_annotations(Term::Nil)
                };
                (is_meant && label.annotations().items().any(|it| *it == source)).then_some(id)
            },
        ));
    }
    Ok(edit(machine, move |library, _, _| {
        matching.into_iter().for_each(|id| library.remove_plan(id));
        Ok(())
    }))
}

fn include(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let namespace: Symbol = arguments.get(1).map_or(Ok(symbol!("default")), name)?;
    let program = machine.host.program().clone();
    let source = program.find(name(&arguments[0])?.as_str())?;
    Ok(edit(machine, move |library, state, host| {
        check_room(library)?;
        let (beliefs, goals) = (library.beliefs.len(), library.goals.len());
        *library = compile_included(library, &Actions, source, &*program.files, namespace)
            .map_err(|errors| errors.to_string())?;
        state.beliefs.follow(library);
        for initial in Arc::make_mut(&mut library.beliefs).split_off(beliefs) {
            let Some((predicate, fact)) = Belief::of(library, &initial.literal) else { continue };
            let belief = fact.with_code(library, initial.clause, initial.is_rule);
            if state.beliefs.add(predicate, belief, false).is_some() && !initial.is_rule {
                state.post_literal(library, host, Trigger::BeliefAdded, &initial.literal);
            }
        }
        for goal in Arc::make_mut(&mut library.goals).split_off(goals) {
            state.post_literal(library, host, Trigger::Achieve, &goal);
        }
        Ok(())
    }))
}

/// `=..` for a plan: its label, trigger, context and body.
pub(super) fn parts_of(plan: &Literal) -> Term {
    Term::list([0, 1, 2, 4].map(|index| plan.arguments[index].clone()))
}

//! Asking what the agent desires and intends.

use std::collections::BTreeMap;

use super::plans::label;
use super::{Action, Reply, pure};
use crate::agent::bindings::Bindings;
use crate::agent::intentions::{Awaited, Frame, Intention, Stage, Wait};
use crate::agent::interface::Place;
use crate::agent::machine::{Flow, Machine};
use crate::language::Library;
use crate::language::code::{Clause, Trigger};
use crate::term::{Symbol, Term, symbol};

pub const ACTIONS: &[Action] = &[
    pure(
        ".desire",
        1..=2,
        "(Goal, Id) Each goal that has been posted and has not ended.",
        |machine, arguments| goals(machine, arguments, false),
    ),
    pure(
        ".intend",
        1..=2,
        "(Goal, Id) Each goal that a plan is running for, unless it is suspended, and its intention's number.",
        |machine, arguments| goals(machine, arguments, true),
    ),
    pure(
        ".intention",
        2..=4,
        "(Id, State, Stack, current) Each intention, or this one. `Stack` has `im(Label, Trigger, Body, Bindings)` for each plan, top first.",
        intention,
    ),
    pure(
        ".current_intention",
        1..=1,
        "(Intention) This one, as `intention(Id, Stack)`.",
        |machine, arguments| {
            let described = describe(machine, machine.intention, &mut Bindings::default());
            Ok(machine.each_alone(&arguments[0], vec![described]))
        },
    ),
    pure(
        ".suspended",
        2..=2,
        "(Goal, Reason) Whether an intention with the goal is suspended or waits, and why.",
        |machine, arguments| {
            machine.reads_intentions();
            let found = machine.find_goals(&arguments[0]);
            let why = found.iter().find_map(|found| reason(machine.intention_with(found.id)?));
            Ok(why.map_or(Flow::Fail, |why| machine.unify(&arguments[1], &why)))
        },
    ),
];

fn goals(machine: &mut Machine<'_>, arguments: &[Term], only_intended: bool) -> Reply {
    machine.reads_intentions();
    let rows = machine.find_goals(&arguments[0]).into_iter().filter_map(|found| {
        let holder = machine.intention_with(found.id)?;
        let counts = !only_intended || (found.intended && !holder.suspended);
        counts.then(|| Term::list([found.goal, number(holder)].into_iter().take(arguments.len())))
    });
    let rows = rows.collect();
    Ok(machine.each_alone(&Term::list(arguments.to_vec()), rows))
}

fn intention(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    machine.reads_intentions();
    let only_this = arguments.get(3).and_then(Term::as_atom) == Some("current");
    let wanted = &arguments[..arguments.len().min(3)];
    let candidates = if only_this { vec![&*machine.intention] } else { machine.intentions() };
    let has_plan = |intention: &&Intention| {
        only_this || intention.visible(machine.library).any(|(_, it)| it.stage != Stage::Selecting)
    };
    let rows = candidates.into_iter().filter(has_plan).map(|intention| {
        let stack =
            (wanted.len() == 3).then(|| stack(machine, intention, &mut Bindings::default()));
        Term::list([number(intention), state(intention)].into_iter().chain(stack))
    });
    let rows = rows.collect();
    Ok(machine.each_alone(&Term::list(wanted.to_vec()), rows))
}

fn number(intention: &Intention) -> Term {
    f64::from(intention.id.serial).into()
}

fn state(intention: &Intention) -> Term {
    match reason(intention) {
        None => Term::Atom(symbol!("running")),
        Some(_) if intention.suspended => Term::Atom(symbol!("suspended")),
        Some(why) => annotate(Term::Atom(symbol!("waiting")), [(symbol!("reason"), why)]),
    }
}

/// Why an intention cannot run, in Jason's words.
fn reason(intention: &Intention) -> Option<Term> {
    let Some(wait) = &intention.wait else {
        return intention.suspended.then_some(Term::Atom(symbol!("suspend_ia")));
    };
    Some(match wait.awaited {
        Awaited::Action(_) => Term::Atom(symbol!("act")),
        Awaited::Deliberation => Term::Atom(symbol!("deliberation")),
        Awaited::Answer | Awaited::Delegation => Term::Atom(symbol!("reply")),
        Awaited::Branches { .. } => Term::Atom(symbol!("fork")),
        Awaited::Time | Awaited::Event(..) | Awaited::Formula(_) => wait_reason(intention, wait),
    })
}

/// `wait(Id)[time(Milliseconds)]`
pub fn wait_reason(intention: &Intention, wait: &Wait) -> Term {
    let time = wait.milliseconds.map(|time| (symbol!("time"), time.into()));
    annotate(Term::structure(symbol!("wait"), [number(intention)]), time)
}

fn annotate(literal: Term, more: impl IntoIterator<Item = (Symbol, Term)>) -> Term {
    let more = more.into_iter().map(|(name, value)| Term::structure(name, [value]));
    literal.with_annotations(literal.annotations().union(&Term::list(more.collect::<Vec<_>>())))
}

fn describe(machine: &Machine<'_>, intention: &Intention, scratch: &mut Bindings) -> Term {
    Term::structure(symbol!("intention"), [number(intention), stack(machine, intention, scratch)])
}

/// The plans that an intention is running, top first, with their variables in `scratch`.
fn stack(machine: &Machine<'_>, intention: &Intention, scratch: &mut Bindings) -> Term {
    let is_running = intention.id == machine.intention.id;
    let top = if is_running { machine.place_in_plan() } else { intention.top().place };
    plans(machine, intention, 0, top, scratch)
}

/// The running intention's plans from this depth up, top first, as a list that stands alone.
pub fn plans_from(machine: &Machine<'_>, depth: usize) -> Term {
    plans(
        machine,
        machine.intention,
        depth,
        machine.intention.top().place,
        &mut Bindings::default(),
    )
}

fn plans(
    machine: &Machine<'_>,
    intention: &Intention,
    from: usize,
    top: Place,
    scratch: &mut Bindings,
) -> Term {
    let mut plans = Vec::new();
    for (depth, frame) in intention.visible(machine.library).rev().take_while(|it| it.0 >= from) {
        if frame.stage != Stage::Selecting {
            let place = if depth == intention.depth() { top } else { frame.place };
            plans.push(intended_means(machine, intention, frame, place, scratch));
        }
        let mut kept = intention.exception.iter().flat_map(|exception| exception.failed_plans());
        if matches!(frame.trigger, Trigger::AchieveFailed | Trigger::TestFailed)
            && let Some((_, failed)) = kept.find(|(handler, _)| *handler == depth)
        {
            plans.extend(scratch.attach(failed).items().cloned());
        }
    }
    Term::list(plans)
}

fn intended_means(
    machine: &Machine<'_>,
    intention: &Intention,
    frame: &Frame,
    place: Place,
    scratch: &mut Bindings,
) -> Term {
    let clause = machine.library.clause(place.clause);
    let origin = [
        (symbol!("code_line"), clause.source.line(clause.span.start).into()),
        (symbol!("code_src"), Term::string(format!("file:{}", clause.source.name))),
    ];
    let values = values(clause, place.base, &intention.bindings);
    let done = clause.plan.statements.partition_point(|&start| start < place.next);
    let body = clause.term.arguments()[4].statements().iter().skip(done.saturating_sub(1));
    let body = Term::sequence(body.cloned().collect()).substitute(0, &mut |variable| {
        let value = variable.name().and_then(|name| values.get(&name).cloned());
        value.unwrap_or(Term::Variable(variable))
    });
    let pair =
        |(name, value): (String, Term)| Term::structure(symbol!("map"), [name.into(), value]);
    let parts = [
        annotate(label(place.clause, clause), origin),
        trigger(machine.library, frame, &intention.bindings),
        body,
        Term::list(values.into_iter().map(pair)),
    ];
    Term::structure(symbol!("im"), parts.map(|part| scratch.attach(&part)))
}

fn trigger(library: &Library, frame: &Frame, bindings: &Bindings) -> Term {
    Term::structure(frame.trigger.functor(), [bindings.detach(&frame.literal(library, bindings))])
}

/// The variables of a running plan's body that have ground values, by name.
fn values(clause: &Clause, base: u32, bindings: &Bindings) -> BTreeMap<String, Term> {
    let mut values = BTreeMap::new();
    for site in &clause.sites {
        site.code.substitute(0, &mut |variable| {
            let value = bindings.resolve(&Term::Variable(variable.at(base + variable.slot)));
            values.extend(variable.name().filter(|_| value.is_ground()).map(|name| (name, value)));
            Term::Nil
        });
    }
    values
}

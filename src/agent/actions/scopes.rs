//! Sub-plans and goal conditions, as they run. `language::subplans` says how they are compiled.

use super::stacks::from_handle;
use super::{Action, Reply, pure, statement};
use crate::agent::intention::{Frame, Intention, IntentionId, Stage};
use crate::agent::machine::Machine;
use crate::language::SCOPE;
use crate::term::Term;

pub const ACTIONS: &[Action] = &[
    statement(
        ".done",
        0..=0,
        "() Achieves the nearest goal whose plan has a goal condition; also from a sub-plan.",
        done,
    ),
    pure(".in_scope", 2..=2, "", in_scope),
];

/// The owner and the scopes of a frame that runs a scope's goal.
fn scope(machine: &Machine<'_>, intention: &Intention, frame: &Frame) -> Option<(Term, Term)> {
    let name = machine.library.predicate(frame.predicate).functor.as_str();
    let argument =
        |slot| intention.bindings.detach(intention.bindings.slot(frame.arguments + slot));
    (name.starts_with(SCOPE) && frame.stage == Stage::Running).then(|| (argument(0), argument(1)))
}

/// A sub-plan for a goal looks down its own stack. One for an event looks at all, and notes its owner.
fn in_scope(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let is_event = !arguments[1].is_nil();
    let intentions =
        if is_event { machine.intentions() } else { machine.lineage(machine.intention).collect() };
    let mut rows = Vec::new();
    for intention in intentions {
        for (depth, frame) in intention.frames.iter().enumerate().rev() {
            let Some((_, scopes)) = scope(machine, intention, frame) else { continue };
            let wanted = arguments[0].functor();
            let is_own = wanted == Some(&machine.library.predicate(frame.predicate).functor);
            let Some(scope) = scopes.items().find(|scope| scope.functor() == wanted) else {
                continue;
            };
            if is_event && is_own {
                rows.push(Term::list([scope.clone(), intention.handle(depth)]));
            } else if !is_event && rows.is_empty() {
                rows.push(Term::list([scope.clone(), Term::Nil]));
            }
        }
    }
    Ok(machine.each_alone(&Term::list(arguments.to_vec()), rows))
}

fn done(machine: &mut Machine<'_>, _: &[Term]) -> Reply {
    let (mut goals, mut from) = (Vec::new(), Some((machine.intention.id, usize::MAX)));
    // An owner is older than the intention that names it, so this comes to an end.
    while let Some((goal, owner)) = from.and_then(|from| nearest(machine, from)) {
        goals.push(goal);
        from = owner;
    }
    if goals.is_empty() {
        return Err("no running plan has a goal condition".into());
    }
    Ok(machine.end_goals(goals, None))
}

/// An intention, and a depth in it.
type Level = (IntentionId, usize);

/// From a frame down, the first plan that has a goal condition, or that has an owner to go on from.
fn nearest(machine: &Machine<'_>, (id, top): Level) -> Option<(Level, Option<Level>)> {
    machine.lineage(machine.intention_with(id)?).find_map(|intention| {
        let frames = intention.frames.iter().enumerate().rev();
        frames.filter(|(depth, _)| intention.id != id || *depth <= top).find_map(
            |(depth, frame)| {
                // Such a plan runs its body in a branch, and is itself waiting.
                let plan = machine.library.clause(frame.place.clause).term.arguments();
                let is_waiting = intention.wait.is_some() && depth == intention.depth();
                if is_waiting
                    && frame.stage == Stage::Running
                    && plan.get(3).is_some_and(|condition| !condition.is_nil())
                {
                    return Some(((intention.id, depth), None));
                }
                let owner = from_handle(&scope(machine, intention, frame)?.0)?;
                Some(((intention.id, depth), Some(owner)))
            },
        )
    })
}

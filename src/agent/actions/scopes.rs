//! Sub-plans and goal conditions, as they run. `language::subplans` says how they are compiled.

use super::stacks::from_handle;
use super::{Action, Reply, pure, statement};
use crate::agent::intention::{Frame, Intention, Stage};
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
    let mut goals = Vec::new();
    let mut next = Some((machine.intention.id, usize::MAX));
    // An owner is older than the intention that names it, so this comes to an end.
    'owners: while let Some((id, top)) = next.take() {
        let Some(start) = machine.intention_with(id) else { break };
        for intention in machine.lineage(start) {
            let frames = intention.frames.iter().enumerate().rev();
            for (depth, frame) in frames.filter(|(depth, _)| intention.id != id || *depth <= top) {
                let is_running = intention.id == machine.intention.id && depth == intention.depth();
                let plan = &machine.library.clause(frame.place.clause).term;
                let has_condition = plan.arguments().get(3).is_some_and(|it| !it.is_nil());
                if has_condition && frame.stage == Stage::Running && !is_running {
                    goals.push((intention.id, depth));
                    return Ok(machine.end_goals(goals, None));
                }
                next = scope(machine, intention, frame).and_then(|(owner, _)| from_handle(&owner));
                if next.is_some() {
                    goals.push((intention.id, depth));
                    continue 'owners;
                }
            }
        }
    }
    if goals.is_empty() {
        return Err("no running plan has a goal condition".into());
    }
    Ok(machine.end_goals(goals, None))
}

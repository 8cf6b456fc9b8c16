//! Sub-plans and goal conditions, as they run. `language::subplans` says how they are compiled.

use rustc_hash::FxHashSet;

use super::stacks::from_handle;
use super::{Action, Reply, effect, pure, statement};
use crate::agent::beliefs::Belief;
use crate::agent::intentions::{Awaited, Frame, Intention, IntentionId, Stage};
use crate::agent::interface::{GoalEvent, ReplyTo};
use crate::agent::machine::{Flow, Machine};
use crate::agent::state::too_many_intentions;
use crate::language::code::Fork;
use crate::language::{FOR_EVENTS, SCOPE, SUBPLAN};
use crate::term::{Term, symbol};

pub const ACTIONS: &[Action] = &[
    statement(
        ".done",
        0..=0,
        "() Achieves the nearest goal whose plan has a goal condition; also from a sub-plan.",
        done,
    ),
    pure(".in_scope", 3..=3, "", in_scope),
    statement(".offer_to_subplans", 1..=1, "", offer).in_step(),
    effect(".ends_with", 1..=1, "", ends_with),
];

/// The owner and the scopes of a frame that runs a scope's goal.
fn scope(machine: &Machine<'_>, intention: &Intention, frame: &Frame) -> Option<(Term, Term)> {
    let name = machine.library.predicate(frame.predicate).functor.as_str();
    let argument =
        |slot| intention.bindings.detach(intention.bindings.slot(frame.arguments + slot));
    (name.starts_with(SCOPE) && frame.stage == Stage::Running).then(|| (argument(0), argument(1)))
}

/// Looks for a scope down the running intention's stack, or down that of the one that an event is
/// offered to. There it also gives the scope's frame as the owner.
fn in_scope(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let (wanted, offered) = (arguments[0].functor(), from_handle(&arguments[1]));
    let start = machine.intention_with(offered.map_or(machine.intention.id, |(id, _)| id));
    let mut rows = Vec::new();
    for intention in start.into_iter().flat_map(|start| machine.with_ancestors(start)) {
        for (depth, frame) in intention.frames.iter().enumerate().rev() {
            let Some((_, scopes)) = scope(machine, intention, frame) else { continue };
            let is_own = wanted == Some(&machine.library.predicate(frame.predicate).functor);
            let Some(scope) = scopes.items().find(|scope| scope.functor() == wanted) else {
                continue;
            };
            if offered.is_some() && is_own {
                rows.push(Term::list([scope.clone(), intention.handle(depth)]));
            } else if offered.is_none() && rows.is_empty() {
                rows.push(Term::list([scope.clone(), Term::Nil]));
            }
        }
    }
    Ok(machine.each_alone(&Term::list([&arguments[0], &arguments[2]].map(Term::clone)), rows))
}

/// Offers an event to each intention that runs a plan with sub-plans. A branch that does stands for
/// the intentions that it was forked from too.
fn offer(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let has_subplans = |frame: &Frame| {
        let name = machine.library.predicate(frame.predicate).functor.as_str();
        frame.stage == Stage::Running && name.starts_with(SCOPE) && name.ends_with(FOR_EVENTS)
    };
    let mut owners = machine.intentions();
    owners.retain(|intention| intention.frames.iter().any(has_subplans));
    let parents: FxHashSet<IntentionId> =
        owners.iter().flat_map(|it| machine.with_ancestors(it).skip(1)).map(|it| it.id).collect();
    let handles: Vec<Term> =
        owners.iter().filter(|it| !parents.contains(&it.id)).map(|it| it.handle(0)).collect();
    for handle in handles {
        if machine.state.agenda.is_full() {
            return Ok(machine.fail_statement(Some(too_many_intentions())));
        }
        let goal =
            Term::structure(symbol!(SUBPLAN), [machine.bindings().detach(&arguments[0]), handle]);
        let Some((predicate, content)) = Belief::of(machine.library, &goal) else { continue };
        let is_reaction = matches!(machine.intention.reply_to, ReplyTo::Reaction);
        let reply_to = if is_reaction { ReplyTo::Reaction } else { ReplyTo::Nobody };
        let goal = GoalEvent::new(predicate, &content.arguments, content.annotations, reply_to);
        machine.state.post_goal(machine.library, machine.host, goal);
    }
    Ok(Flow::Next)
}

/// Arranges for this intention to be dropped when the plan that owns it ends, if that plan has a goal condition.
fn ends_with(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let agenda = &mut machine.state.agenda;
    let Some((id, depth)) = from_handle(&arguments[0]) else { return Ok(Flow::Fail) };
    let Some(mut owner) = agenda.take(id.index) else { return Ok(Flow::Next) };
    if owner.depth() == depth
        && let Some(Awaited::Branches { running, kind: Fork::Until, .. }) =
            owner.wait.as_mut().map(|wait| &mut wait.awaited)
    {
        // Those that have ended are taken out whenever the list would have to grow.
        if running.len() == running.capacity() {
            running.retain(|id| agenda.get(id.index).is_some_and(|it| it.id == *id));
        }
        running.push(machine.intention.id);
    }
    agenda.put(owner);
    Ok(Flow::Next)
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
    machine.with_ancestors(machine.intention_with(id)?).find_map(|intention| {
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

//! Dropping, ending, suspending and resuming goals.

use super::control::{failure_from, with_details};
use super::stacks::{Found, from_handle};
use super::{Action, MANY, Reply, statement, wrong};
use crate::agent::intentions::{Intention, IntentionId};
use crate::agent::interface::{Exception, Failure, ReplyTo};
use crate::agent::machine::{Flow, Machine};
use crate::language::SUBPLAN;
use crate::term::{Term, symbol};

pub const ACTIONS: &[Action] = &[
    statement(
        ".drop_desire",
        1..=1,
        "(Goal) Drops each intention and event that has the goal. No `-!g` plan runs.",
        |machine, arguments| drop_matching(machine, &arguments[0], |_| true),
    ),
    statement(
        ".drop_intention",
        0..=1,
        "(Goal) Drops each intention that runs a plan for the goal; with no goal, this one.",
        |machine, arguments| match arguments {
            [goal] => drop_matching(machine, goal, |found| found.intended),
            _ => Ok(machine.drop_intentions(vec![machine.intention.id])),
        },
    ),
    statement(
        ".drop_event",
        1..=1,
        "(Goal) Drops each event for the goal that has no plan yet.",
        |machine, arguments| drop_matching(machine, &arguments[0], |found| !found.intended),
    ),
    statement(
        ".drop_all_desires",
        0..=0,
        "() Drops all other intentions, and all events.",
        |machine, _| drop_others(machine, |_| true),
    ),
    statement(".drop_all_intentions", 0..=0, "() Drops all other intentions.", |machine, _| {
        drop_others(machine, |intention| !intention.is_event())
    }),
    statement(
        ".drop_all_events",
        0..=0,
        "() Drops all events that have no plan yet.",
        |machine, _| drop_others(machine, Intention::is_event),
    ),
    statement(
        ".succeed_goal",
        1..=1,
        "(Goal) Ends the goal as achieved, wherever it is. Its caller carries on.",
        |machine, arguments| end_matching(machine, &arguments[0], None),
    ),
    statement(
        ".fail_goal",
        1..=MANY,
        "(Goal, Detail, …) Ends the goal as failed, wherever it is. The details are those of `.fail`.",
        |machine, arguments| {
            let plain = || Failure::named(symbol!("fail_goal"), "it was ended by .fail_goal");
            let exception = Exception::new(failure_from(&arguments[1..]).unwrap_or_else(plain));
            end_matching(machine, &arguments[0], Some(with_details(exception, &arguments[1..])))
        },
    ),
    statement(
        ".suspend",
        0..=1,
        "(Goal) Suspends each intention that has the goal; with no goal, this one. It fails if several different goals match, or an `atomic` plan would be suspended.",
        suspend,
    ),
    statement(
        ".resume",
        1..=1,
        "(Goal) Resumes each intention that has the goal. If several different goals match it fails, unless they suspended themselves: then it takes the oldest.",
        |machine, arguments| {
            let goals = one_goal(machine, &arguments[0], true)?;
            Ok(machine.set_suspended(&goals, false))
        },
    ),
    statement(".deadline_reached", 1..=1, "", deadline_reached),
];

fn matching(machine: &mut Machine<'_>, goal: &Term) -> Result<Vec<Found>, String> {
    if goal.functor().is_none() && !matches!(goal, Term::Variable(_)) {
        return wrong("a goal", goal);
    }
    Ok(machine.find_goals(goal))
}

fn suspend(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let own = vec![(machine.intention.id, machine.intention.depth())];
    let goals = arguments.first().map_or(Ok(own), |goal| one_goal(machine, goal, false))?;
    let mut holders = goals.iter().filter_map(|(id, _)| machine.intention_with(*id));
    if holders.any(|it| it.atomic_depth.is_some()) {
        return Err("an atomic plan lets nothing else run, so nothing could resume it".into());
    }
    let flow = machine.set_suspended(&goals, true);
    machine.intention.suspended_itself = arguments.is_empty();
    Ok(flow)
}

/// Binds a pattern to the oldest goal that matches, and finds that goal in each intention that is
/// `suspended`, or is not. Jason picks an arbitrary one of several matches, so here several are an
/// error. The exception is intentions that suspended themselves, which Jason programs use as a queue.
fn one_goal(
    machine: &mut Machine<'_>,
    pattern: &Term,
    suspended: bool,
) -> Result<Vec<(IntentionId, usize)>, String> {
    let mut goals = Vec::new();
    for found in matching(machine, pattern)?.chunk_by(|one, other| one.id == other.id) {
        let holder = machine.intention_with(found[0].id).filter(|it| it.suspended == suspended);
        let Some(is_queued) = holder.map(|it| suspended && it.suspended_itself) else { continue };
        let same = found.iter().rev().find(|found| {
            let goal = machine.bindings().attach(&found.goal);
            machine.bindings().try_unify(pattern, &goal)
        });
        if same.is_none() && !is_queued {
            return Err(format!(
                "`{}` matches different goals; take them one by one with `for (.desire(…))`",
                pattern.brief()
            ));
        }
        goals.extend(same.map(|found| (found.id, found.depth)));
    }
    Ok(goals)
}

fn drop_matching(machine: &mut Machine<'_>, goal: &Term, wanted: fn(&Found) -> bool) -> Reply {
    let ids = matching(machine, goal)?.into_iter().filter(wanted).map(|found| found.id).collect();
    Ok(machine.drop_intentions(ids))
}

/// Mail that is being read stays, and a branch goes or stays with the intention that forked.
fn drop_others(machine: &mut Machine<'_>, wanted: fn(&Intention) -> bool) -> Reply {
    let own: Vec<IntentionId> = machine.with_ancestors(machine.intention).map(|it| it.id).collect();
    let is_from_program = |intention: &Intention| {
        let root = intention.frames[0].predicate;
        !machine.library.is_hidden_goal(root)
            || [symbol!("{at}"), symbol!(SUBPLAN)]
                .contains(&machine.library.predicate(root).functor)
    };
    let roots =
        machine.intentions().into_iter().filter(|it| !matches!(it.reply_to, ReplyTo::Intention(_)));
    let ids = roots.filter(|it| wanted(it) && is_from_program(it) && !own.contains(&it.id));
    let ids = ids.map(|intention| intention.id).collect();
    Ok(machine.drop_intentions(ids))
}

fn end_matching(
    machine: &mut Machine<'_>,
    goal: &Term,
    exception: Option<Box<Exception>>,
) -> Reply {
    let goals = matching(machine, goal)?.iter().map(|found| (found.id, found.depth)).collect();
    Ok(machine.end_goals(goals, exception))
}

fn deadline_reached(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let Some(goal @ (id, depth)) = from_handle(&arguments[0]) else { return Ok(Flow::Fail) };
    machine.state.extras().deadlines.remove(&goal);
    let still_there = |it: &Intention| it.visible(machine.library).any(|(its, _)| its == depth);
    if !machine.intention_with(id).is_some_and(still_there) {
        return Ok(Flow::Next);
    }
    let failure =
        Failure::named(symbol!("deadline_reached"), "the goal's hard deadline has passed");
    Ok(machine.end_goals(vec![goal], Some(Exception::new(failure))))
}

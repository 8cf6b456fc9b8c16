//! Costs, and outcomes that come late.

use std::time::Duration;

use super::{Action, Reply, pure, statement, wrong};
use crate::agent::interface::{Failure, FeedbackRefusal};
use crate::agent::machine::{Flow, Machine};
use crate::learning::{EpisodeOutcome, LateOutcome};
use crate::term::{Term, symbol};

/// Room for any usual identifier, such as a UUID or a hash.
const MAX_ID_BYTES: usize = 255;

pub const ACTIONS: &[Action] = &[
    pure(
        ".cost",
        1..=1,
        "(Amount) Adds to the cost of the episode; a negative amount is a gain. It must be a statement.",
        |machine, arguments| {
            if !machine.is_statement() {
                return Err("it must be a statement of its own, not part of a condition".into());
            }
            Ok(machine.add_cost(finite(&arguments[0])?))
        },
    ),
    statement(
        ".defer_outcome",
        2..=2,
        "(Id, Milliseconds) Lets the goal end, but holds its episode open for feedback.",
        defer_outcome,
    )
    .in_step(),
    statement(
        ".feedback",
        2..=3,
        "(Id, Outcome, Cost) Closes an open episode as `achieved` or `failed`, and adds to its cost.",
        feedback,
    )
    .in_step(),
];

/// An id as the text by which it is matched, so that `17` and `"17"` are the same id.
pub fn episode_id(id: &Term) -> Result<String, String> {
    let text = match (id, id.as_str()) {
        (_, Some(text)) => text.to_owned(),
        (Term::Number(_), _) => (finite(id)? + 0.0).to_string(),
        _ if id.is_ground() => id.to_string(),
        _ => return wrong("an id with no unbound variable", id),
    };
    if !(1..=MAX_ID_BYTES).contains(&text.len()) {
        return wrong(&format!("an id of 1 to {MAX_ID_BYTES} bytes"), id);
    }
    Ok(text)
}

fn finite(term: &Term) -> Result<f64, String> {
    term.as_number().filter(|it| it.is_finite()).map_or_else(|| wrong("a finite number", term), Ok)
}

fn defer_outcome(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let (id, milliseconds) = (episode_id(&arguments[0])?, finite(&arguments[1])?);
    if milliseconds < 0.0 {
        return wrong("a time of at least 0", &arguments[1]);
    }
    machine.defer_outcome(&id, machine.after(milliseconds).unwrap_or(Duration::MAX))?;
    Ok(Flow::Next)
}

fn feedback(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let id = episode_id(&arguments[0])?;
    let outcome = match arguments[1].as_str() {
        Some("achieved") => EpisodeOutcome::Achieved,
        Some("failed") => EpisodeOutcome::Failed,
        _ => return wrong("`achieved` or `failed`", &arguments[1]),
    };
    let cost = arguments.get(2).map_or(Ok(0.0), finite)?;
    let Err(refusal) = machine.host.feedback(&id, LateOutcome { outcome, cost }) else {
        return Ok(Flow::Next);
    };
    let error = match refusal {
        FeedbackRefusal::Unknown => symbol!("unknown_episode"),
        FeedbackRefusal::Closed(_) => symbol!("episode_closed"),
    };
    Ok(machine.fail_statement(Some(Failure::named(error, refusal.explain(&id)))))
}

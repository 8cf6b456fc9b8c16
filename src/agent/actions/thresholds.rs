//! Rewards for thresholds.

use super::{Action, Reply, number, statement, wrong};
use crate::agent::intentions::{Awaited, Wait};
use crate::agent::interface::Request;
use crate::agent::machine::Machine;
use crate::learning::threshold::Feedback;
use crate::term::Term;

/// After this long a plan goes on with the old values, as a learned choice does with an old model.
const LEARNER_DEADLINE_MILLISECONDS: f64 = 500.0;

pub const ACTIONS: &[Action] = &[
    statement(
        ".reward",
        1..=2,
        "(Name, Amount) Rewards a threshold, or with no name all. A negative amount punishes.",
        |machine, arguments| {
            let (name, amount) = arguments.split_at(arguments.len() - 1);
            reinforce(machine, name.first(), Feedback::Reward(number(&amount[0])?))
        },
    ),
    statement(
        ".end_trial",
        0..=1,
        "(Name) Ends the trial of a threshold's value, or with no name of all.",
        |machine, arguments| reinforce(machine, arguments.first(), Feedback::EndTrial),
    ),
];

fn reinforce(machine: &mut Machine<'_>, name: Option<&Term>, feedback: Feedback) -> Reply {
    let declared = &machine.library.declarations.thresholds;
    let threshold = match name {
        Some(name) => match name.to_symbol().filter(|name| declared.contains_key(name)) {
            None => return wrong("the name of a declared threshold", name),
            found => found,
        },
        None if declared.is_empty() => return Err("the program declares no threshold".into()),
        None => None,
    };
    let (ticket, deadline) = (machine.ticket(), machine.after(LEARNER_DEADLINE_MILLISECONDS));
    machine.host.request(Request::Reinforce { threshold, feedback, ticket })?;
    Ok(machine.wait(Wait { deadline, ..Wait::new(ticket, Awaited::Time) }))
}

//! The actions behind the prelude's assert goals.

use super::output::joined;
use super::{Action, MANY, Reply, statement};
use crate::agent::interface::Failure;
use crate::agent::machine::{Flow, Machine};
use crate::term::{Term, symbol};

pub const ACTIONS: &[Action] = &[
    statement(".assertion_holds", 0..=0, "", |machine, _| {
        machine.state.extras().verdict.assertions += 1;
        Ok(Flow::Next)
    }),
    statement(".assertion_fails", 1..=MANY, "", fails),
];

/// The failure is noted first, so that no `-!g` plan can hide it from the test.
fn fails(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let caller = machine.intention.frames.iter().rev().nth(1).map(|frame| frame.place);
    let place = caller.map(|it| machine.library.clause(it.clause).place(it.next.saturating_sub(1)));
    let message = place.map_or(String::new(), |place| place + ": ") + &joined(machine, arguments);
    let verdict = &mut machine.state.extras().verdict;
    verdict.assertions += 1;
    verdict.failure.get_or_insert_with(|| message.clone());
    Ok(machine.fail_statement(Some(Failure::named(symbol!("assertion_failed"), message))))
}

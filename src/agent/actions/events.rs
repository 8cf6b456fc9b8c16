//! Posting events, now or later, and reading the calendar.

use super::control::quoted;
use super::plans::as_trigger;
use super::{Action, Reply, effect, statement, wrong};
use crate::agent::interface::Request;
use crate::agent::machine::{Flow, Machine};
use crate::agent::state::too_many_intentions;
use crate::language::code::Trigger;
use crate::term::{Term, symbol};

pub const ACTIONS: &[Action] = &[
    statement(
        ".signal",
        1..=2,
        "(Event) Posts an event such as `{+alarm}`, and changes no belief.",
        |machine, arguments| {
            let (trigger, literal) = event(machine, &arguments[0])?;
            Ok(post(machine, trigger, &literal))
        },
    ),
    statement(
        ".at",
        2..=2,
        "(When, Event) Posts an event later. `When` is `\"now +3 s\"`, in `ms`, `s`, `m`, `h` or `d`.",
        at,
    ),
    effect(".date", 3..=3, "(Year, Month, Day) The local date.", |machine, arguments| {
        calendar(machine, arguments, 0)
    }),
    effect(
        ".time",
        3..=4,
        "(Hour, Minute, Second, Millisecond) The local time.",
        |machine, arguments| calendar(machine, arguments, 3),
    ),
];

/// The kind of a quoted event, and its literal standing alone.
fn event(machine: &mut Machine<'_>, code: &Term) -> Result<(Trigger, Term), String> {
    let code = quoted(machine, code)?;
    match as_trigger(&code).filter(|(_, literal)| machine.library.split(literal).is_some()) {
        Some((trigger, literal)) => Ok((trigger, machine.bindings().detach(literal))),
        None => wrong("an event, such as `{+!goal}`", &code),
    }
}

fn post(machine: &mut Machine<'_>, trigger: Trigger, literal: &Term) -> Flow {
    if machine.state.agenda.is_full() {
        return machine.fail_statement(Some(too_many_intentions()));
    }
    machine.state.post_literal(machine.library, machine.host, trigger, literal);
    Flow::Next
}

fn at(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let Some(milliseconds) = arguments[0].as_str().and_then(delay_ms) else {
        return wrong("a time such as \"now +3 s\"", &arguments[0]);
    };
    let (trigger, literal) = event(machine, &arguments[1])?;
    let event = Term::structure(trigger.functor(), [literal]);
    let timer = Term::structure(symbol!("{at}"), [milliseconds.into(), event]);
    Ok(post(machine, Trigger::Achieve, &timer))
}

fn delay_ms(when: &str) -> Option<f64> {
    let rest = when.trim().strip_prefix("now")?.trim_start();
    if rest.is_empty() {
        return Some(0.0);
    }
    let rest = rest.strip_prefix('+')?;
    let (amount, unit) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
    let unit_ms = match unit {
        "" | "ms" | "millisecond" | "milliseconds" => 1.0,
        "s" | "second" | "seconds" => 1e3,
        "m" | "minute" | "minutes" => 60e3,
        "h" | "hour" | "hours" => 3_600e3,
        "d" | "day" | "days" => 86_400e3,
        _ => return None,
    };
    Some(amount.trim().parse::<f64>().ok()? * unit_ms)
}

fn calendar(machine: &mut Machine<'_>, arguments: &[Term], first: usize) -> Reply {
    let fields = machine.host.request(Request::Calendar)?;
    let fields: Vec<Term> = fields.items().skip(first).take(arguments.len()).cloned().collect();
    Ok(machine.unify(&Term::list(arguments.to_vec()), &Term::list(fields)))
}

//! Printing and logging.

use std::borrow::Cow;

use super::format::format;
use super::{Action, MANY, Reply, collections, effect, wrong};
use crate::agent::interface::Level;
use crate::agent::machine::{Flow, Machine};
use crate::term::Term;

pub const ACTIONS: &[Action] = &[
    effect(
        ".print",
        0..=MANY,
        "(Term, …) Prints its arguments on one line, after the agent's name.",
        print,
    ).ends_step(),
    effect(".println", 0..=MANY, "(Term, …) The same as `.print`.", print).ends_step(),
    effect(
        ".printf",
        1..=MANY,
        "(Format, Term, …) Prints by a format with `%s`, `%d`, `%f` and `%e`, as in `%-8s` or `%.2f`.",
        |machine, arguments| {
            machine
                .host
                .print(format(&arguments[0].text(), &arguments[1..])?.trim_end_matches('\n'));
            Ok(Flow::Next)
        },
    ).ends_step(),
    effect(
        ".log",
        1..=MANY,
        "(Level, Term, …) Logs at `severe`, `warning`, `info` or `fine`.",
        log,
    ).ends_step(),
];

/// A term as `.print` shows it.
pub(super) fn shown<'t>(machine: &mut Machine<'_>, term: &'t Term) -> Cow<'t, str> {
    collections::find(machine, term).map_or_else(|| term.text(), |it| it.text().into())
}

pub(super) fn joined(machine: &mut Machine<'_>, terms: &[Term]) -> String {
    terms.iter().map(|term| shown(machine, term)).collect()
}

fn print(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let text = joined(machine, arguments);
    machine.host.print(&text);
    Ok(Flow::Next)
}

fn log(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let level = match arguments[0].as_str() {
        Some("severe") => Level::Error,
        Some("warning") => Level::Warning,
        Some("info") => Level::Info,
        Some("fine" | "finer" | "finest") => Level::Debug,
        _ => return wrong("`severe`, `warning`, `info` or `fine`", &arguments[0]),
    };
    let text = joined(machine, &arguments[1..]);
    machine.host.log(level, &text);
    Ok(Flow::Next)
}

//! Printing and logging.

use super::{Action, MANY, Reply, effect, wrong};
use crate::agent::host::Level;
use crate::agent::machine::{Flow, Machine};
use crate::term::Term;

pub const ACTIONS: &[Action] = &[
    effect(
        ".print",
        0..=MANY,
        "(Term, …) Prints its arguments on one line, after the agent's name.",
        print,
    ),
    effect(".println", 0..=MANY, "(Term, …) The same as `.print`.", print),
    effect(
        ".log",
        1..=MANY,
        "(Level, Term, …) Logs at `severe`, `warning`, `info` or `fine`.",
        log,
    ),
];

fn joined(terms: &[Term]) -> String {
    terms.iter().map(Term::text).collect()
}

fn print(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    machine.host.print(&joined(arguments));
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
    machine.host.log(level, &joined(&arguments[1..]));
    Ok(Flow::Next)
}

//! Strings.

use super::{Action, MANY, Reply, list, pure};
use crate::agent::machine::Machine;
use crate::term::Term;

/// The longest string, in bytes, or list that one action may make. Doubling reaches it quickly.
pub(super) const MAX_LENGTH: usize = 1 << 26;

pub const ACTIONS: &[Action] = &[pure(
    ".concat",
    2..=MANY,
    "(Part, …, Whole) Joins lists into a list, or anything else into a string.",
    concat,
)];

fn concat(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let (parts, whole) = (&arguments[..arguments.len() - 1], &arguments[arguments.len() - 1]);
    let too_long = || format!("the result would be longer than {MAX_LENGTH}");
    let joined = if let [first, .., last] | [first @ last] = parts
        && first.is_list()
        && last.is_list()
    {
        let items =
            parts[..parts.len() - 1].iter().map(list).collect::<Result<Vec<_>, _>>()?.concat();
        (items.len() <= MAX_LENGTH / 8)
            .then(|| Term::list_with_tail(items, last.clone()))
            .ok_or_else(too_long)?
    } else {
        let text: String = parts.iter().map(Term::text).collect();
        (text.len() <= MAX_LENGTH).then(|| Term::string(text)).ok_or_else(too_long)?
    };
    Ok(machine.unify(whole, &joined))
}

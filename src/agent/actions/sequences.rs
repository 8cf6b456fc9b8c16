//! Parts of lists and strings, and lists as sets.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::regex::replace_all;
use super::{Action, Reply, collections, list, number, pure, wrong};
use crate::agent::machine::Machine;
use crate::term::Term;

pub const ACTIONS: &[Action] = &[
    pure(
        ".empty",
        1..=1,
        "(List or String) Whether it has nothing in it.",
        |machine, arguments| {
            if collections::is_handle(&arguments[0]) {
                return Ok((collections::get(machine, &arguments[0])?.len() == 0).into());
            }
            Ok((arguments[0].is_nil() || arguments[0] == Term::string("")).into())
        },
    ),
    pure(
        ".delete",
        3..=4,
        "(What, List or String, Rest) Without the matches of an element or a regular expression, the element at an index, or those `From, To`.",
        delete,
    ),
    pure(
        ".prefix",
        2..=2,
        "(Prefix, List or String) Each prefix, the longest first.",
        |machine, arguments| {
            parts(machine, arguments, |length, wanted| lengths(length, wanted).map(|part| 0..part))
        },
    ),
    pure(
        ".suffix",
        2..=2,
        "(Suffix, List or String) Each suffix, the longest first.",
        |machine, arguments| {
            parts(machine, arguments, |length, wanted| {
                lengths(length, wanted).map(move |part| length - part..length)
            })
        },
    ),
    pure(
        ".sublist",
        2..=2,
        "(Part, List) Each run of neighbouring elements, and last `[]`.",
        |machine, arguments| {
            parts(machine, arguments, |length, wanted| {
                let from = move |start| {
                    lengths(length - start, wanted).map(move |part| start..start + part)
                };
                (0..length)
                    .flat_map(from)
                    .filter(|run| !run.is_empty())
                    .chain(std::iter::once(0..0))
            })
        },
    ),
    pure(
        ".union",
        3..=3,
        "(List, List, Union) The elements of either, sorted.",
        |machine, arguments| combine(machine, arguments, |left, right| left | right),
    ),
    pure(
        ".intersection",
        3..=3,
        "(List, List, Shared) The elements of both, sorted.",
        |machine, arguments| combine(machine, arguments, |left, right| left & right),
    ),
    pure(
        ".difference",
        3..=3,
        "(List, List, Rest) The elements of the first alone, sorted.",
        |machine, arguments| combine(machine, arguments, |left, right| left - right),
    ),
];

/// The elements of a list, or the characters of a string.
enum Sequence {
    List(Vec<Term>),
    Text(Vec<char>),
}

impl Sequence {
    fn of(term: &Term) -> Result<Self, String> {
        match term {
            Term::String(text) => Ok(Self::Text(text.as_str().chars().collect())),
            _ if term.is_list() => list(term).map(Self::List),
            _ => wrong("a list or a string", term),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::List(items) => items.len(),
            Self::Text(characters) => characters.len(),
        }
    }

    /// These ranges of it, one after the other.
    fn pick<const N: usize>(&self, ranges: [Range<usize>; N]) -> Term {
        match self {
            Self::List(items) => Term::list(ranges.into_iter().flat_map(|it| &items[it]).cloned()),
            Self::Text(text) => {
                Term::string(ranges.into_iter().flat_map(|it| &text[it]).collect::<String>())
            }
        }
    }
}

/// The lengths that a part may have, the greatest first.
fn lengths(most: usize, wanted: Option<usize>) -> impl Iterator<Item = usize> + Send {
    wanted.map_or(0..=most, |wanted| wanted..=wanted.min(most)).rev()
}

fn parts<Ranges: Iterator<Item = Range<usize>> + Send + 'static>(
    machine: &mut Machine<'_>,
    arguments: &[Term],
    ranges: impl FnOnce(usize, Option<usize>) -> Ranges,
) -> Reply {
    let whole = Arc::new(Sequence::of(&arguments[1])?);
    let ranges = ranges(whole.len(), crate::language::arithmetic::length(&arguments[0]));
    Ok(machine.each(&arguments[0], ranges.map(move |range| whole.pick([range]))))
}

fn delete(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let [what @ .., whole, result] = arguments else { return wrong("more", &arguments[0]) };
    let rest = match (what, whole) {
        ([Term::Number(_)] | [_, _], _) => {
            let sequence = Sequence::of(whole)?;
            let from = number(&what[0])?;
            let to = what.get(1).map_or(Ok(from + 1.0), number)?;
            if matches!(sequence, Sequence::Text(_)) && (from < 0.0 || to > sequence.len() as f64) {
                return Ok(machine.unify(result, whole));
            }
            let [from, to] = [from, to.max(from)].map(|index| (index as usize).min(sequence.len()));
            sequence.pick([0..from, to..sequence.len()])
        }
        ([Term::String(pattern)], _) if !whole.is_list() => {
            replace_all(&whole.text(), pattern.as_str(), "")?.into()
        }
        _ => {
            let mut items = list(whole)?;
            items.retain(|item| !machine.bindings().unifiable(&what[0], item));
            Term::list(items)
        }
    };
    Ok(machine.unify(result, &rest))
}

fn combine(
    machine: &mut Machine<'_>,
    arguments: &[Term],
    operation: fn(&BTreeSet<Term>, &BTreeSet<Term>) -> BTreeSet<Term>,
) -> Reply {
    let [left, right] = [list(&arguments[0])?, list(&arguments[1])?].map(BTreeSet::from_iter);
    Ok(machine.unify(&arguments[2], &Term::list(operation(&left, &right))))
}

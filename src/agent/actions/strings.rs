//! Strings.

use std::borrow::Cow;

use super::output::shown;
use super::regex::replace_all;
use super::{Action, MANY, Reply, list, number, pure, wrong};
use crate::agent::machine::{Flow, Machine};
use crate::term::{Code, Term};

/// The longest string, in bytes, or list that one action may make. Doubling reaches it quickly.
pub(super) const MAX_LENGTH: usize = 1 << 26;

pub const ACTIONS: &[Action] = &[
    pure(
        ".concat",
        2..=MANY,
        "(Part, …, Whole) Joins lists into a list, or anything else into a string.",
        concat,
    ),
    pure(
        ".substring",
        2..=4,
        "(Part, Whole, From, To) Each index at which the part starts, and its last; or an unbound part from `From` up to `To`.",
        substring,
    ),
    pure(
        ".replace",
        4..=4,
        "(Text, Pattern, Replacement, Result) Replaces each match of a regular expression, as Java's `replaceAll` does; `$1` is a group.",
        |machine, arguments| {
            let [text, pattern, replacement] = [0, 1, 2].map(|index| arguments[index].text());
            Ok(machine.unify(&arguments[3], &replace_all(&text, &pattern, &replacement)?.into()))
        },
    ),
    pure(
        ".lower_case",
        2..=2,
        "(Text, Lower) In lower case, as a string.",
        |machine, arguments| {
            Ok(machine.unify(&arguments[1], &arguments[0].text().to_lowercase().into()))
        },
    ),
    pure(
        ".upper_case",
        2..=2,
        "(Text, Upper) In upper case, as a string.",
        |machine, arguments| {
            Ok(machine.unify(&arguments[1], &arguments[0].text().to_uppercase().into()))
        },
    ),
    pure(
        ".term2string",
        2..=2,
        "(Term, String) Prints a term, or reads one. Text that is no term becomes an atom.",
        term_and_string,
    ),
];

fn concat(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let (parts, whole) = (&arguments[..arguments.len() - 1], &arguments[arguments.len() - 1]);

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
        let mut plain = |part| Term::as_str(part).map_or_else(|| shown(machine, part), Cow::from);
        let text: String = parts.iter().map(&mut plain).collect();
        if whole.is_ground() {
            return Ok((plain(whole) == text).into());
        }
        (text.len() <= MAX_LENGTH).then(|| Term::string(text)).ok_or_else(too_long)?
    };
    Ok(machine.unify(whole, &joined))
}

pub(super) fn too_long() -> String {
    format!("the result would be longer than {MAX_LENGTH}")
}

/// The text of a term; for code, what stands between its braces.
fn searchable(term: &Term) -> Cow<'_, str> {
    if term.is_code() { Code(term).to_string().into() } else { term.text() }
}

fn substring(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    match arguments {
        [part, whole] => Ok(searchable(whole).contains(&*searchable(part)).into()),
        [part @ Term::Variable(_), whole, Term::Number(from), to @ ..]
        | [whole, part @ Term::Variable(_), Term::Number(from), to @ ..] => {
            let characters: Vec<char> = searchable(whole).chars().collect();
            let to = to.first().map_or(Ok(characters.len() as f64), number)?;
            let found = characters.get(*from as usize..to as usize).filter(|_| *from >= 0.0);
            Ok(found
                .map_or(Flow::Fail, |it| machine.unify(part, &Term::string(String::from_iter(it)))))
        }
        _ => {
            let (part, whole, wanted) =
                (searchable(&arguments[0]), searchable(&arguments[1]), &arguments[2..]);
            let length = part.chars().count();
            let starts = whole
                .char_indices()
                .enumerate()
                .filter(|(_, (at, _))| whole[*at..].starts_with(&*part));
            let row = |start: usize| {
                let ends = [start as f64, (start + length) as f64 - 1.0];
                Term::list(ends.into_iter().take(wanted.len()).map(Term::Number))
            };
            let rows: Vec<Term> = starts.map(|(start, _)| row(start)).collect();
            Ok(machine.each(&Term::list(wanted.to_vec()), rows))
        }
    }
}

fn term_and_string(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    match arguments {
        [Term::Variable(_), Term::Variable(_)] => wrong("a term or a string", &arguments[0]),
        [variable @ Term::Variable(_), text] => {
            let term = text.text().parse().unwrap_or_else(|_| Term::atom(&*text.text()));
            let term = machine.bindings().attach(&term);
            Ok(machine.unify(variable, &term))
        }
        [string @ Term::String(_), text] => Ok(machine.unify(text, &string.to_string().into())),
        _ => {
            let text = Term::string(shown(machine, &arguments[0]));
            Ok(machine.unify(&arguments[1], &text))
        }
    }
}

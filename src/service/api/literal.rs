//! Text from the network as a goal, a belief or a pattern. It is only ever data.

use super::refusal::{Answer, Cause, Refusal};
use crate::language::parse_exact;
use crate::term::{Symbol, Term, symbol};

/// Deeper than any data that people write, and shallow enough to walk on any stack.
const MAX_NESTING: usize = 64;
/// Keeps the memory of one term to about a megabyte.
const MAX_PARTS: usize = 10_000;
/// About what one part of a term takes in memory, beside its text.
const PART_BYTES: usize = 64;
/// A term counts against a limit once for each so many bytes of memory that it takes.
const UNIT_BYTES: usize = 512;
/// The engine gives these a meaning of its own.
const RESERVED: [&str; 5] = ["not", "div", "mod", "true", "false"];

pub fn goal(text: &str) -> Answer<Term> {
    read(text, "goal", |source| source == "self")
}

pub fn belief(text: &str) -> Answer<Term> {
    let belief = read(text, "belief", |source| source == "self")?;
    if !belief.is_ground() {
        return Err(refuse(&belief, "has a variable, and a belief must be ground"));
    }
    Ok(belief)
}

/// A pattern of the agent's own beliefs, or of those from the agent that it names as their source.
pub fn pattern(text: &str) -> Answer<Term> {
    let pattern = read(text, "pattern", |source| source != "percept")?;
    if sources(&pattern).next().is_some() {
        return Ok(pattern);
    }
    let own = Term::structure(symbol!("source"), [Term::Atom(symbol!("self"))]);
    Ok(pattern.with_annotations(Term::cons(own, pattern.annotations().clone())))
}

/// How many ordinary terms this one counts as.
pub fn weight(term: &Term) -> usize {
    let text_bytes = |part: &Term| name(part).or(part.as_str()).map_or(0, str::len);
    let bytes = term.parts().take(MAX_PARTS).map(|(part, _)| PART_BYTES + text_bytes(part));
    bytes.sum::<usize>().div_ceil(UNIT_BYTES)
}

fn read(text: &str, role: &str, may_be_source: fn(&str) -> bool) -> Answer<Term> {
    let term = parse_exact(text).map_err(|mistake| {
        let hint = if text.starts_with(['!', '+']) { "; leave out the sign" } else { "" };
        Cause::BadRequest.because(format!("the {role} is not a term: {}{hint}", mistake.message))
    })?;
    for (count, (part, nesting)) in term.parts().enumerate() {
        if count >= MAX_PARTS || nesting > MAX_NESTING {
            return Err(Cause::TooLarge.because(format!(
                "a {role} may have {MAX_PARTS} parts, nested {MAX_NESTING} deep"
            )));
        }
        if let Some(objection) = objection(part, may_be_source) {
            return Err(refuse(part, objection));
        }
    }
    let is_name = |name: &str| name.starts_with(char::is_alphanumeric) && !RESERVED.contains(&name);
    if !name(&term).is_some_and(is_name) {
        return Err(refuse(
            &term,
            &format!("is not a {role}: write one literal, as in stock(a, 3)"),
        ));
    }
    Ok(term)
}

fn objection(part: &Term, may_be_source: fn(&str) -> bool) -> Option<&'static str> {
    let allowed = |source: &Term| source.as_atom().is_some_and(may_be_source);
    Some(match part.why_not_data() {
        Some(objection) => objection,
        _ if !part.annotations().is_ground() => "has a variable among its annotations",
        _ if !sources(part).all(allowed) => "names a source that a request cannot speak for",
        _ if namespace(part).is_some_and(|namespace| !is_public(namespace)) => {
            "is in a namespace that is not a plain name"
        }
        _ => return None,
    })
}

fn refuse(part: &Term, objection: &str) -> Refusal {
    Cause::BadRequest.because(format!("`{}` {objection}", part.brief()))
}

fn name(term: &Term) -> Option<&str> {
    term.functor().map(Symbol::as_str)
}

fn namespace(term: &Term) -> Option<&Term> {
    if let Term::Structure(literal) = term { literal.namespace.as_ref() } else { None }
}

/// A file's local namespaces have names that a program cannot spell.
fn is_public(namespace: &Term) -> bool {
    let plain = |name: &str| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    namespace.as_atom().is_some_and(plain)
}

fn sources(term: &Term) -> impl Iterator<Item = &Term> {
    let annotations = term.annotations().items();
    annotations.filter(|it| name(it) == Some("source")).flat_map(Term::arguments)
}

#[cfg(test)]
#[test]
fn a_value_that_would_change_on_the_way_in_is_refused() {
    assert!(belief("o(9007199254740992, -0012, 0.1, 1e300, \"2024-01-05\")").is_ok());
    assert!(belief("o(9007199254740993)").is_err() && belief("o([2024-01-05])").is_err());
    assert!(belief("o(1e400)").is_err() && belief("o(-1e400)").is_err());
}

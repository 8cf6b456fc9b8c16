//! Lists.

use super::bookmarks::STRIDE;
use super::{Action, Reply, collections, elements, list, number, pure, wrong};
use crate::agent::machine::{Flow, Machine};
use crate::language::arithmetic::length;
use crate::term::Term;

pub const ACTIONS: &[Action] = &[
    pure(".member", 2..=2, "(Element, List) Each element of a list, a set or a queue.", member),
    pure(
        ".length",
        2..=2,
        "(List or String, Length) The length, of a set, a queue or a map too; also a function.",
        |machine, arguments| {
            let length = length(&arguments[0])
                .or_else(|| collections::find(machine, &arguments[0]).map(|it| it.len()))
                .map_or_else(|| wrong("a list or a string", &arguments[0]), Ok)?;
            Ok(machine.unify(&arguments[1], &length.into()))
        },
    ),
    pure(".nth", 3..=3, "(Index, List or String, Element) The element at an index, from 0.", nth),
    pure(".range", 3..=4, "(Number, From, To, Step) Each number from `From` to `To`.", range),
    pure(
        ".sort",
        2..=2,
        "(List, Sorted) Sorts: numbers, strings, lists, literals, variables.",
        |machine, arguments| {
            let mut items = list(&arguments[0])?;
            items.sort();
            Ok(machine.unify(&arguments[1], &Term::list(items)))
        },
    ),
    pure(".min", 2..=2, "(List, Least) The least element.", |machine, arguments| {
        Ok(list(&arguments[0])?
            .iter()
            .min()
            .map_or(Flow::Fail, |least| machine.unify(&arguments[1], least)))
    }),
    pure(".max", 2..=2, "(List, Greatest) The greatest element.", |machine, arguments| {
        Ok(list(&arguments[0])?
            .iter()
            .max()
            .map_or(Flow::Fail, |greatest| machine.unify(&arguments[1], greatest)))
    }),
    pure(".reverse", 2..=2, "(List or String, Reversed) Reverses.", |machine, arguments| {
        let reversed = match &arguments[0] {
            Term::String(text) => Term::string(text.as_str().chars().rev().collect::<String>()),
            items if items.is_list() => {
                let mut items = items.items();
                let heads: Vec<Term> = items.by_ref().cloned().collect();
                Term::list_with_tail(heads.into_iter().rev(), items.rest().clone())
            }
            other => return wrong("a list or a string", other),
        };
        Ok(machine.unify(&arguments[1], &reversed))
    }),
];

fn member(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    if !arguments[1].is_list() {
        return collections::member(machine, &arguments[0], &arguments[1]);
    }
    Ok(machine.each(&arguments[0], elements(&arguments[1])))
}

fn nth(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let [index, items, element] = arguments else { return Ok(Flow::Fail) };
    let found = match (index, items) {
        (Term::Variable(_), _) => {
            let numbered = elements(items)
                .enumerate()
                .map(|(position, item)| Term::list([position.into(), item]));
            return Ok(machine.each(&Term::list([index.clone(), element.clone()]), numbered));
        }
        _ if number(index)? < 0.0 => None,
        (_, Term::String(text)) => {
            text.as_str().chars().nth(number(index)? as usize).map(Term::string)
        }
        _ if items.is_list() => match number(index)? as usize {
            near @ ..STRIDE => items.items().nth(near).cloned(),
            far => machine.state.extras().bookmarks.nth(items, far),
        },
        _ => return wrong("a list or a string", items),
    };
    Ok(found.map_or(Flow::Fail, |found| machine.unify(element, &found)))
}

fn range(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let (from, to, step) =
        (number(&arguments[1])?, number(&arguments[2])?, arguments.get(3).map_or(Ok(1.0), number)?);
    if step == 0.0 {
        return wrong("a step other than zero", &arguments[3]);
    }
    let within = move |value: &f64| (to - value) * step.signum() >= 0.0;
    if let Term::Number(value) = arguments[0] {
        return Ok((within(&value)
            && (value - from) / step >= 0.0
            && ((value - from) / step).fract() == 0.0)
            .into());
    }
    let values = (0_u64..).map(move |count| from + count as f64 * step).take_while(within);
    Ok(machine.each(&arguments[0], values.map(Term::Number)))
}

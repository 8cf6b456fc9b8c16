//! Telling kinds of term apart, and taking terms to pieces.

use super::{Action, Reply, pure, wrong};
use crate::agent::machine::Machine;
use crate::term::{Literal, Term};

pub const ACTIONS: &[Action] = &[
    pure(
        "=..",
        2..=2,
        "(Literal, Parts) Between a literal and `[Functor, Arguments, Annotations]`, or those after its namespace.",
        parts,
    ),
    pure(".ground", 1..=1, "(Term) Whether it has no unbound variable.", |_, arguments| {
        Ok(arguments[0].is_ground().into())
    }),
    pure(".number", 1..=1, "(Term) Whether it is a number.", |_, arguments| {
        Ok(arguments[0].as_number().is_some().into())
    }),
    pure(".string", 1..=1, "(Term) Whether it is a string.", |_, arguments| {
        Ok(matches!(arguments[0], Term::String(_)).into())
    }),
    pure(".list", 1..=1, "(Term) Whether it is a list.", |_, arguments| {
        Ok(arguments[0].is_list().into())
    }),
    pure(".atom", 1..=1, "(Term) Whether it is an atom.", |_, arguments| {
        Ok(arguments[0].as_atom().is_some().into())
    }),
    pure(".literal", 1..=1, "(Term) Whether it is a literal.", |_, arguments| {
        Ok(arguments[0].functor().is_some().into())
    }),
];

fn parts(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let given: Vec<&Term> = arguments[1].items().collect();
    if let Some(literal) =
        arguments[0].to_literal().filter(|literal| !literal.is_decorated_variable())
    {
        let functor = Literal {
            negated: literal.negated,
            ..Literal::new(literal.functor.clone(), Default::default())
        };
        let parts = [
            literal.namespace_term(),
            functor.into(),
            Term::list(literal.arguments),
            literal.annotations,
        ];
        return Ok(machine.unify(
            &Term::list(parts.into_iter().skip(usize::from(given.len() == 3))),
            &arguments[1],
        ));
    }
    let ([namespace @ .., functor, terms, annotations], 3..=4) = (&given[..], given.len()) else {
        return wrong("`[Functor, Arguments, Annotations]`", &arguments[1]);
    };
    let Some(name) = functor.to_symbol().map(Term::Atom).unwrap_or((*functor).clone()).to_literal()
    else {
        return wrong("a functor", functor);
    };
    let (namespace, annotations) = (namespace.first().copied().cloned(), (*annotations).clone());
    let literal =
        Literal { namespace, arguments: terms.items().cloned().collect(), annotations, ..name };
    Ok(machine.unify(&arguments[0], &literal.into()))
}

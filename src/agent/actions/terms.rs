//! Telling kinds of term apart, and taking terms to pieces.

use super::plans::{as_trigger, is_plan, parts_of};
use super::rules::is_rule;
use super::{Action, Reply, collections, list, pure, wrong};
use crate::agent::machine::Machine;
use crate::language::arithmetic::is_expression;
use crate::term::{Literal, Term};

pub const ACTIONS: &[Action] = &[
    pure(
        "=..",
        2..=2,
        "(Literal, Parts) Between a literal and `[Functor, Arguments, Annotations]`, or those after its namespace; or a plan and `[Label, Trigger, Context, Body]`.",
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
    pure(".atom", 1..=1, "(Term) Whether it is an atom, in any namespace.", |_, arguments| {
        Ok(is_atom(&arguments[0]).into())
    }),
    pure(".literal", 1..=1, "(Term) Whether it is a literal.", |machine, arguments| {
        Ok(is_literal(machine, &arguments[0]).into())
    }),
    pure(
        ".structure",
        1..=1,
        "(Term) Whether it is a list, or a literal that is no atom.",
        |machine, arguments| Ok(is_structure(machine, &arguments[0]).into()),
    ),
    pure(
        ".type",
        2..=2,
        "(Term, Type) Each that fits of `set`, `queue`, `map`, `number`, `atom`, `literal`, `string`, `list`, `structure`, `rule`, `plan`, `ground` and `free`.",
        types,
    ),
    pure(
        ".add_annot",
        3..=3,
        "(Literal or List, Annotation, Result) Adds an annotation to it, or to each element, in inner lists too.",
        |machine, arguments| {
            let more = Term::list([arguments[1].clone()]);
            let add = |literal: &Term| literal.with_annotations(literal.annotations().union(&more));
            Ok(machine.unify(&arguments[2], &arguments[0].map_leaves(&add)))
        },
    ),
    pure(".copy_term", 2..=2, "(Term, Copy) The same term with new variables.", copy),
    pure(".rename_apart", 2..=2, "(Term, Copy) The same as `.copy_term`.", copy),
];

fn copy(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let alone = machine.bindings().detach(&arguments[0]);
    Ok(machine.each_alone(&arguments[1], vec![alone]))
}

fn is_atom(term: &Term) -> bool {
    term.as_literal()
        .is_some_and(|it| it.arguments.is_empty() && !it.negated && it.annotations.is_nil())
}

fn is_literal(machine: &mut Machine<'_>, term: &Term) -> bool {
    term.functor().is_some() && !is_expression(term) && collections::find(machine, term).is_none()
}

fn is_structure(machine: &mut Machine<'_>, term: &Term) -> bool {
    term.is_list() || is_literal(machine, term) && !is_atom(term)
}

fn types(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let term = &arguments[0];
    let collection = collections::find(machine, term).map(|it| it.kind());
    let tests = [
        ("number", term.as_number().is_some()),
        ("atom", is_atom(term)),
        ("literal", is_literal(machine, term)),
        ("string", matches!(term, Term::String(_))),
        ("list", term.is_list()),
        ("structure", is_structure(machine, term)),
        ("rule", is_rule(term)),
        ("plan", term.is_code() && !is_rule(term)),
        ("ground", term.is_ground()),
        ("free", matches!(term, Term::Variable(_))),
    ];
    let fitting = tests.into_iter().filter_map(|(name, fits)| fits.then_some(name));
    Ok(machine.each(&arguments[1], collection.into_iter().chain(fitting).map(Term::atom)))
}

fn parts(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let given: Vec<&Term> = arguments[1].items().collect();
    if let (Term::Structure(plan), true) = (&arguments[0], is_plan(&arguments[0])) {
        return Ok(machine.unify(&arguments[1], &parts_of(plan)));
    }
    if let [label, trigger, context, body] = given[..]
        && as_trigger(trigger).is_some()
    {
        let plan =
            Term::structure("{<-}", [label, trigger, context, &Term::Nil, body].map(Term::clone));
        return Ok(machine.unify(&arguments[0], &plan));
    }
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
    let (namespace, functor, terms, annotations) = match given[..] {
        [functor] => (None, functor, &Term::Nil, &Term::Nil),
        [functor, terms] => (None, functor, terms, &Term::Nil),
        [functor, terms, annotations] => (None, functor, terms, annotations),
        [namespace, functor, terms, annotations] => (Some(namespace), functor, terms, annotations),
        _ => return wrong("`[Functor, Arguments, Annotations]`", &arguments[1]),
    };
    let Some(name) = functor.to_symbol().map_or(functor.clone(), Term::Atom).to_literal() else {
        return wrong("a functor", functor);
    };
    if let Some(other) = namespace.filter(|it| !matches!(it, Term::Atom(_) | Term::Variable(_))) {
        return wrong("a namespace", other);
    }
    if !annotations.is_list() {
        return wrong("a list", annotations);
    }
    let (namespace, annotations) = (namespace.cloned(), annotations.clone());
    let literal = Literal { namespace, arguments: list(terms)?.into(), annotations, ..name };
    Ok(machine.unify(&arguments[0], &literal.into()))
}

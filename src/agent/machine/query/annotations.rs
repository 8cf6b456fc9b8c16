//! Matching the annotations of a query or a trigger. Nearly all ask for a source and no more.

use super::Goal;
use crate::agent::actions::elements;
use crate::agent::beliefs::{Annotations, is_source};
use crate::agent::machine::{Flow, Machine};
use crate::language::code::{Pattern, Side};
use crate::term::{Term, symbol};

/// What a goal wants of a belief's annotations. It is in the slot below the goal's arguments.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Nothing,
    /// The `X` of `[source(X)]`.
    Source,
    List,
}

/// The `X` of `source(X)`, whatever is nested in it.
pub(super) fn source_in(annotation: &Term) -> Option<&Term> {
    let Term::Structure(source) = annotation else { return None };
    (is_source(annotation) && source.namespace.is_none() && !source.negated)
        .then(|| &source.arguments[0])
}

/// The `X` of `[source(X)]`.
fn only_source(list: &Term) -> Option<&Term> {
    let Term::Cons(cell) = list else { return None };
    source_in(&cell.head).filter(|_| cell.tail.is_nil() && cell.head.annotations().is_nil())
}

impl Pattern {
    /// As [`only_source`], for a list that has yet to be built.
    fn only_source(&self) -> Option<&Pattern> {
        let Pattern::List(items, tail) = self else { return None };
        let ([Pattern::Structure(functor, arguments)], Pattern::Constant(Term::Nil)) =
            (&items[..], &**tail)
        else {
            return None;
        };
        arguments.first().filter(|_| arguments.len() == 1 && *functor == symbol!("source"))
    }
}

impl Machine<'_> {
    /// Puts what a query's annotations ask for in a new slot.
    pub(super) fn push_wanted(&mut self, list: &Pattern) -> Wanted {
        match list.only_source() {
            Some(source) => self.push(std::slice::from_ref(source)),
            None => return self.push_wanted_term(&self.build(list)),
        }
        Wanted::Source
    }

    pub(super) fn push_wanted_term(&mut self, list: &Term) -> Wanted {
        let source = only_source(list);
        self.bindings().push(source.unwrap_or(list).clone());
        match source {
            Some(_) => Wanted::Source,
            None if list.is_nil() => Wanted::Nothing,
            None => Wanted::List,
        }
    }

    /// Matches a trigger's annotations against the event's.
    #[inline(never)]
    pub(in crate::agent::machine) fn match_annotations(&mut self, list: &Pattern) -> Flow {
        let Annotations::Source(name) = &self.intention.top().annotations else {
            return self.match_all_annotations(list);
        };
        let (name, base) = (Term::Atom(name.clone()), self.place.base);
        match (list.only_source(), list) {
            (Some(source), _) => self.bindings().matches(base, source, Side::Left, &name).into(),
            (None, Pattern::Constant(list)) if let Some(source) = only_source(list) => {
                self.unify(source, &name)
            }
            _ => self.match_all_annotations(list),
        }
    }

    fn match_all_annotations(&mut self, list: &Pattern) -> Flow {
        let (wanted, present) = (self.build(list), self.intention.top().annotations.list());
        self.check_clock_if_large(&present);
        self.bindings().unify_annotations(&wanted, &present).into()
    }

    /// Each way of finding the wanted annotations among those present is a solution of its own.
    pub(super) fn choose_annotations(&mut self, goal: Goal, present: &Term) -> Flow {
        let bindings = self.bindings();
        let wanted = bindings.resolve(bindings.slot(goal.arguments - 1));
        if goal.wanted == Wanted::Source {
            return self.each(&wanted, elements(present).filter_map(|it| source_in(&it).cloned()));
        }
        let mut items = wanted.items();
        let choices: Vec<Vec<Term>> = (items.by_ref())
            .map(|item| {
                present.items().filter(|other| bindings.unifiable(item, other)).cloned().collect()
            })
            .collect();
        if !items.rest().is_nil() {
            return bindings.unify_annotations(&wanted, present).into();
        }
        let combinations =
            choices.iter().fold(1_usize, |product, choice| product.saturating_mul(choice.len()));
        let combination = move |mut number: usize| {
            let picked = choices.iter().map(|choice| {
                let digit = number % choice.len();
                number /= choice.len();
                choice[digit].clone()
            });
            Term::list(picked.collect::<Vec<_>>())
        };
        self.each(&wanted, (0..combinations).map(combination))
    }
}

//! Equality and the standard order: numbers, strings, lists, literals, variables.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::compound::SHALLOW;
use super::{Literal, Term, deep};

impl PartialEq for Term {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Term::Number(left), Term::Number(right)) => same_number(*left, *right),
            (Term::Atom(left), Term::Atom(right)) => left == right,
            _ => are_equal(self, other),
        }
    }
}

fn are_equal(left: &Term, right: &Term) -> bool {
    left.fingerprint() == right.fingerprint() && left.cmp(right).is_eq()
}

impl Eq for Term {}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.fingerprint());
    }
}

impl PartialOrd for Term {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Term {
    fn cmp(&self, other: &Self) -> Ordering {
        let (mut left, mut right) = (self, other);
        while let (Term::Cons(first), Term::Cons(second)) = (left, right) {
            if Arc::ptr_eq(first, second) {
                return Ordering::Equal;
            }
            match deep(|| first.head.cmp(&second.head)) {
                Ordering::Equal => (left, right) = (&first.tail, &second.tail),
                unequal => return unequal,
            }
        }
        match (left, right) {
            (Term::Number(left), Term::Number(right)) => {
                left.partial_cmp(right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
            }
            (Term::String(left), Term::String(right)) => left.as_str().cmp(right.as_str()),
            (Term::Atom(left), Term::Atom(right)) => left.cmp(right),
            (Term::Variable(left), Term::Variable(right)) => left.slot.cmp(&right.slot),
            (Term::Structure(left), Term::Structure(right)) if Arc::ptr_eq(left, right) => {
                Ordering::Equal
            }
            (Term::Structure(first), Term::Structure(second)) if left.size() <= SHALLOW => {
                compare_literals(first, second)
            }
            _ => match (left.as_literal(), right.as_literal()) {
                (Some(left), Some(right)) => deep(|| compare_literals(&left, &right)),
                _ => rank(left).cmp(&rank(right)),
            },
        }
    }
}

/// NaN equals itself, so that a belief that holds one can be found again.
#[inline]
pub(crate) fn same_number(left: f64, right: f64) -> bool {
    left == right || (left.is_nan() && right.is_nan())
}

fn compare_literals(left: &Literal, right: &Literal) -> Ordering {
    (left.namespace.cmp(&right.namespace))
        .then_with(|| left.functor.cmp(&right.functor))
        .then_with(|| left.negated.cmp(&right.negated))
        .then_with(|| left.arguments.cmp(&right.arguments))
        .then_with(|| left.annotations.cmp(&right.annotations))
}

fn rank(term: &Term) -> u8 {
    match term {
        Term::Number(_) => 0,
        Term::String(_) => 1,
        Term::Nil => 2,
        Term::Cons(_) => 3,
        Term::Atom(_) | Term::Structure(_) => 4,
        Term::Variable(_) => 5,
    }
}

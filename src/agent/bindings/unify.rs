//! Unification, with the occurs check. The left's annotations must be among the right's.

use super::Bindings;
use crate::term::{Literal, Term, Variable, deep, same_number, symbol};

impl Bindings {
    /// Unifies, and after a failure leaves no binding behind.
    pub fn try_unify(&mut self, left: &Term, right: &Term) -> bool {
        let mark = self.mark();
        let unified = self.unify(left, right);
        if !unified {
            self.rewind(mark);
        }
        unified
    }

    /// Whether they would unify. Nothing is bound.
    pub fn unifiable(&mut self, left: &Term, right: &Term) -> bool {
        let mark = self.mark();
        let unified = self.unify(left, right);
        self.rewind(mark);
        unified
    }

    /// Whether a pattern would unify with a term that stands alone. Nothing is bound.
    pub fn matches_alone(&mut self, pattern: &Term, term: &Term) -> bool {
        let (mark, term) = (self.mark(), self.attach(term));
        let unified = self.unify(pattern, &term);
        self.rewind(mark);
        unified
    }

    /// Unifies. After a failure the caller must rewind.
    #[inline]
    pub fn unify(&mut self, left: &Term, right: &Term) -> bool {
        match (self.value(left), self.value(right)) {
            (Term::Number(left), Term::Number(right)) => same_number(*left, *right),
            (Term::Atom(left), Term::Atom(right)) => left == right,
            (Term::Variable(variable), value) | (value, Term::Variable(variable)) => {
                let (variable, value) = (*variable, value.clone());
                self.assign(variable, value)
            }
            (left, right) => {
                let (left, right) = (left.clone(), right.clone());
                self.unify_compound(left, right)
            }
        }
    }

    /// Unifies what an argument's slot holds, on the left, with a term.
    #[inline(always)]
    pub fn unify_slot(&mut self, slot: u32, right: &Term) -> bool {
        match (self.slot(slot), right) {
            (Term::Number(left), Term::Number(right)) => same_number(*left, *right),
            (Term::Atom(left), Term::Atom(right)) => left == right,
            (&Term::Variable(Variable { slot, .. }), _)
                if right.is_ground() && self.slots[slot as usize].is_none() =>
            {
                self.bind(slot, right);
                true
            }
            _ => self.unify_slot_fully(slot, right),
        }
    }

    #[inline(never)]
    pub fn unify_slot_fully(&mut self, slot: u32, right: &Term) -> bool {
        self.unify(&Term::Variable(Variable::unnamed(slot)), right)
    }

    /// Binds an unbound variable to a value that has been followed to its end.
    #[inline(always)]
    pub(super) fn assign(&mut self, variable: Variable, value: Term) -> bool {
        let (slot, value) = match value {
            _ if value.is_ground() => (variable.slot, value),
            Term::Variable(other) if other.slot == variable.slot => return true,
            // The newer points to the older, so that the newer can be dropped first.
            Term::Variable(other) if other.slot > variable.slot => {
                (other.slot, Term::Variable(variable))
            }
            _ if self.may_occur(variable.slot, &value) && self.occurs(variable.slot, &value) => {
                return false;
            }
            _ => (variable.slot, value),
        };
        self.fill(slot, value);
        self.trail.push(slot);
        true
    }

    /// Rules out the usual case: a new list cell whose tail is another unbound variable.
    #[inline(always)]
    fn may_occur(&self, slot: u32, term: &Term) -> bool {
        let Term::Cons(cell) = term else { return true };
        let Term::Variable(tail) = cell.tail else { return true };
        tail.slot == slot || self.slots[tail.slot as usize].is_some() || !cell.head.is_ground()
    }

    fn occurs(&self, slot: u32, term: &Term) -> bool {
        let mut rest = self.value(term);
        while let Term::Cons(cell) = rest
            && !rest.is_ground()
        {
            if !cell.head.is_ground() && deep(|| self.occurs(slot, &cell.head)) {
                return true;
            }
            rest = self.value(&cell.tail);
        }
        match rest {
            Term::Variable(variable) => variable.slot == slot,
            Term::Structure(literal) if !rest.is_ground() => {
                let mut parts = literal
                    .arguments
                    .iter()
                    .chain(&literal.namespace)
                    .chain([&literal.annotations]);
                deep(|| parts.any(|part| self.occurs(slot, part)))
            }
            _ => false,
        }
    }

    fn unify_compound(&mut self, mut left: Term, mut right: Term) -> bool {
        if left.is_ground() && right.is_ground() && left.fingerprint() != right.fingerprint() {
            return false;
        }
        while let (Term::Cons(first), Term::Cons(second)) = (&left, &right) {
            if std::sync::Arc::ptr_eq(first, second) {
                return true;
            }
            if !deep(|| self.unify(&first.head, &second.head)) {
                return false;
            }
            (left, right) = (self.value(&first.tail).clone(), self.value(&second.tail).clone());
        }
        match (&left, &right) {
            (Term::Variable(_), _) | (_, Term::Variable(_)) => self.unify(&left, &right),
            (Term::Structure(first), Term::Structure(second))
                if std::sync::Arc::ptr_eq(first, second) =>
            {
                true
            }
            (Term::Structure(_), _) | (_, Term::Structure(_))
                if let Some(same) = self.same_value(&left, &right) =>
            {
                same
            }
            _ => match (left.as_literal(), right.as_literal()) {
                (Some(first), Some(second)) => deep(|| self.unify_literals(&first, &second)),
                _ => left == right,
            },
        }
    }

    /// Whether two terms are the same number, if both are numbers by now.
    #[inline]
    fn same_value(&self, left: &Term, right: &Term) -> Option<bool> {
        let value = |term: &Term| match term {
            Term::Structure(open) if !open.is_ground() => self.late_number(term),
            _ => term.as_number(),
        };
        Some(same_number(value(left)?, value(right)?))
    }

    fn unify_literals(&mut self, left: &Literal, right: &Literal) -> bool {
        if left.is_decorated_variable() || right.is_decorated_variable() {
            return self.unify_decorated(left, right);
        }
        if left.functor == symbol!("{;}") || right.functor == symbol!("{;}") {
            return self.unify_bodies(&left.clone().into(), &right.clone().into());
        }
        left.functor == right.functor
            && left.negated == right.negated
            && left.arguments.len() == right.arguments.len()
            && self.unify_namespaces(left, right)
            && left
                .arguments
                .iter()
                .zip(&right.arguments)
                .all(|(left, right)| self.unify(left, right))
            && self.unify_annotations(&left.annotations, &right.annotations)
    }

    fn unify_namespaces(&mut self, left: &Literal, right: &Literal) -> bool {
        (left.namespace.is_none() && right.namespace.is_none())
            || self.unify(&left.namespace_term(), &right.namespace_term())
    }

    /// In `{ First; Rest }` the last variable takes all the statements that are left, even none.
    #[cold]
    fn unify_bodies(&mut self, left: &Term, right: &Term) -> bool {
        if !(left.is_code() && right.is_code()) {
            return false;
        }
        let is_open = |body: &[Term]| matches!(body.last(), Some(Term::Variable(_)));
        let (mut open, mut other) = (left.statements(), right.statements());
        if is_open(other) && (!is_open(open) || other.len() < open.len()) {
            (open, other) = (other, open);
        }
        let fixed = open.len() - usize::from(is_open(open));
        let fits = if is_open(open) { other.len() >= fixed } else { other.len() == fixed };
        fits && open[..fixed].iter().zip(other).all(|(one, another)| self.unify(one, another))
            && open.get(fixed).is_none_or(|rest| match &other[fixed..] {
                [variable @ Term::Variable(_)] => self.unify(rest, variable),
                statements => {
                    self.unify(rest, &Term::sequence(statements.iter().cloned().collect()))
                }
            })
    }

    /// `X[a]`, `~X` or `ns::X` takes the other literal, less whatever it spells out itself.
    fn unify_decorated(&mut self, left: &Literal, right: &Literal) -> bool {
        let (open, other) =
            if left.is_decorated_variable() { (left, right) } else { (right, left) };
        if !matches!(self.value(&open.arguments[0]), Term::Variable(_)) {
            let [left, right] = [left, right].map(|literal| self.resolve(&literal.clone().into()));
            return self.unify(&left, &right);
        }
        let mut bare = other.clone();
        bare.negated &= !open.negated;
        bare.namespace.take_if(|_| open.namespace.is_some());
        let spells_annotations = !open.annotations.is_nil();
        if spells_annotations {
            bare.annotations = Term::Nil;
        }
        (other.negated || !open.negated)
            && (open.namespace.is_none() || self.unify_namespaces(left, right))
            && (!spells_annotations
                || self.unify_annotations(&left.annotations, &right.annotations))
            && self.unify(&open.arguments[0], &bare.into())
    }

    /// Finds each of `wanted` among `present`. An open tail on either takes what the other has over.
    pub fn unify_annotations(&mut self, wanted: &Term, present: &Term) -> bool {
        if wanted.is_nil() && present.is_ground() {
            return true;
        }
        let (wanted, present) = (self.resolve(wanted), self.resolve(present));
        let (mut wanted, mut present) = (wanted.items(), present.items());
        let mut unclaimed: Vec<&Term> = present.by_ref().collect();
        let mut missing = Vec::new();
        for annotation in wanted.by_ref() {
            match unclaimed.iter().position(|other| self.try_unify(annotation, other)) {
                Some(position) => drop(unclaimed.remove(position)),
                None => missing.push(annotation.clone()),
            }
        }
        (wanted.rest().is_nil()
            || self.unify(wanted.rest(), &Term::list(unclaimed.into_iter().cloned())))
            && self.unify(present.rest(), &Term::list(missing))
    }
}

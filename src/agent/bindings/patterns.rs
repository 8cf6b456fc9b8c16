//! Building and matching compiled patterns, whose variables count from a frame's `base`.

use super::{Bindings, put};
use crate::language::code::{Pattern, Side};
use crate::term::{Arguments, Literal, Symbol, Term, Variable, collect_arguments};

impl Bindings {
    /// The pattern as a term in which no bound variable is left.
    #[inline(always)]
    pub fn evaluate(&self, base: u32, pattern: &Pattern) -> Term {
        match pattern {
            Pattern::Constant(constant) if constant.is_ground() => constant.clone(),
            Pattern::Variable(variable)
                if let Some(value) = &self.slots[(base + variable.slot) as usize] =>
            {
                self.resolve(value)
            }
            _ => self.work_out(base, pattern),
        }
    }

    fn work_out(&self, base: u32, pattern: &Pattern) -> Term {
        match self.build(base, pattern) {
            Term::Structure(ground) if ground.is_ground() => Term::Structure(ground),
            Term::Number(number) => Term::Number(number),
            term => self.resolve(&term),
        }
    }

    /// The pattern as a term. Arithmetic over what is not a number stays as it is written.
    #[inline(always)]
    pub fn build(&self, base: u32, pattern: &Pattern) -> Term {
        match pattern {
            Pattern::Constant(constant) => constant.clone(),
            Pattern::Variable(variable)
            | Pattern::Fresh(variable)
            | Pattern::Anonymous(variable) => {
                let slot = base + variable.slot;
                match &self.slots[slot as usize] {
                    Some(value) => self.value(value).clone(),
                    None => Term::Variable(variable.at(slot)),
                }
            }
            Pattern::Arithmetic(..) | Pattern::Function(..)
                if let Some(number) = self.calculate(base, pattern) =>
            {
                Term::Number(number)
            }
            _ => self.build_compound(base, pattern),
        }
    }

    /// Matches a pattern against the argument in a slot.
    #[inline(always)]
    pub fn matches_slot(&mut self, base: u32, pattern: &Pattern, side: Side, slot: u32) -> bool {
        match (pattern, self.argument(slot)) {
            (Pattern::Constant(Term::Number(own)), Term::Number(given)) => own == given,
            (Pattern::Constant(Term::Atom(own)), Term::Atom(given)) => own == given,
            (Pattern::Constant(Term::Nil), Term::Nil) => true,
            (Pattern::List(..) | Pattern::Structure(..), &Term::Variable(variable)) => {
                self.bind_to_compound(variable, base, pattern)
            }
            _ => self.matches_any_slot(base, pattern, side, slot),
        }
    }

    #[inline(never)]
    fn bind_to_compound(&mut self, variable: Variable, base: u32, pattern: &Pattern) -> bool {
        self.assign(variable, self.build_compound(base, pattern))
    }

    #[inline(never)]
    fn matches_any_slot(&mut self, base: u32, pattern: &Pattern, side: Side, slot: u32) -> bool {
        self.matches(base, pattern, side, &self.argument(slot).clone())
    }

    /// Copies the parts of the argument in `slot` to the new slots from `first` up. It does nothing and
    /// gives `false` unless the argument is plainly of the pattern's kind.
    #[inline(always)]
    pub fn unpack(&mut self, slot: u32, first: u32, pattern: &Pattern) -> bool {
        let (older, new) = self.slots.split_at_mut(first as usize);
        match (pattern, older[slot as usize].as_ref().map(|it| follow(older, it)), new) {
            (Pattern::List(..), Some(Term::Cons(cell)), [head, tail, ..]) => {
                fill_part(head, older, &cell.head);
                fill_part(tail, older, &cell.tail);
            }
            (Pattern::Structure(functor, parts), Some(Term::Structure(literal)), new)
                if literal.functor == *functor
                    && literal.arguments.len() == parts.len()
                    && literal.is_plain() =>
            {
                for (place, part) in new.iter_mut().zip(&literal.arguments) {
                    fill_part(place, older, part);
                }
            }
            _ => return false,
        }
        true
    }

    /// Unifies a pattern with the value of another.
    #[inline]
    pub fn matches_pattern(
        &mut self,
        base: u32,
        pattern: &Pattern,
        side: Side,
        value: &Pattern,
    ) -> bool {
        if let Pattern::Variable(variable) = pattern
            && let Some(slot) = self.unbound_end(base + variable.slot)
            && let Some(number) = self.number(base, value)
        {
            self.fill_number(slot, number);
            self.trail.push(slot);
            return true;
        }
        self.matches_built(base, pattern, side, value)
    }

    #[inline(never)]
    fn matches_built(&mut self, base: u32, pattern: &Pattern, side: Side, value: &Pattern) -> bool {
        self.matches(base, pattern, side, &self.build(base, value))
    }

    /// The unbound slot that this one is, or leads to.
    #[inline(always)]
    fn unbound_end(&self, mut slot: u32) -> Option<u32> {
        loop {
            match &self.slots[slot as usize] {
                None => return Some(slot),
                Some(Term::Variable(next)) => slot = next.slot,
                Some(_) => return None,
            }
        }
    }

    /// Builds over `[]`. As with [`Bindings::fill_number`], a number goes straight to its place.
    #[inline(always)]
    fn build_at(&self, place: &mut Term, base: u32, pattern: &Pattern) {
        match self.quick_number(base, pattern) {
            Some(number) => std::mem::forget(std::mem::replace(place, Term::Number(number))),
            None => std::mem::forget(std::mem::replace(place, self.build(base, pattern))),
        }
    }

    #[inline(always)]
    fn build_compound(&self, base: u32, pattern: &Pattern) -> Term {
        match pattern {
            Pattern::List(items, tail) if let [head] = &items[..] => {
                self.build_cell(base, head, tail)
            }
            _ => self.build_any(base, pattern),
        }
    }

    #[inline(never)]
    fn build_cell(&self, base: u32, head: &Pattern, tail: &Pattern) -> Term {
        Term::cons(self.build(base, head), self.build(base, tail))
    }

    #[inline(never)]
    fn build_any(&self, base: u32, pattern: &Pattern) -> Term {
        let parts =
            |parts: &[Pattern]| collect_arguments(parts.iter().map(|part| self.build(base, part)));
        let literal = match pattern {
            Pattern::List(items, tail) => {
                return Term::list_with_tail(
                    items.iter().map(|item| self.build(base, item)),
                    self.build(base, tail),
                );
            }
            Pattern::Structure(functor, arguments) => {
                let mut few = [const { Term::Nil }; 3];
                if let Some(places) = few.get_mut(..arguments.len()) {
                    places
                        .iter_mut()
                        .zip(arguments)
                        .for_each(|(to, it)| self.build_at(to, base, it));
                    let arguments = Arguments::from_buf_and_len(few, arguments.len());
                    return Literal::new(functor.clone(), arguments).into();
                }
                Literal::new(functor.clone(), parts(arguments))
            }
            Pattern::Arithmetic(operator, operands) => {
                Literal::new(operator.symbol(), parts(&operands[..]))
            }
            Pattern::Function(function, arguments) => {
                Literal::new(Symbol::intern(function.name), parts(arguments))
            }
            Pattern::Decorated(literal) => Literal {
                namespace: literal.namespace.as_ref().map(|namespace| self.build(base, namespace)),
                negated: literal.negated,
                functor: literal.functor.clone(),
                arguments: parts(&literal.arguments),
                annotations: self.build(base, &literal.annotations),
            },
            _ => return self.build(base, pattern),
        };
        literal.into()
    }

    /// Unifies a pattern with a term, building only those parts that meet an unbound variable.
    #[inline(always)]
    pub fn matches(&mut self, base: u32, pattern: &Pattern, side: Side, term: &Term) -> bool {
        if let (Pattern::Variable(variable), &Term::Number(number)) = (pattern, term)
            && self.slots[(base + variable.slot) as usize].is_none()
        {
            self.fill_number(base + variable.slot, number);
            self.trail.push(base + variable.slot);
            return true;
        }
        self.matches_any(base, pattern, side, term)
    }

    fn matches_any(&mut self, base: u32, pattern: &Pattern, side: Side, term: &Term) -> bool {
        match pattern {
            Pattern::Anonymous(_) => true,
            Pattern::Fresh(variable) => {
                let (older, new) = self.slots.split_at_mut((base + variable.slot) as usize);
                fill_part(&mut new[0], older, term);
                true
            }
            Pattern::Variable(variable)
                if term.is_ground() && self.slots[(base + variable.slot) as usize].is_none() =>
            {
                self.bind(base + variable.slot, term);
                true
            }
            Pattern::Variable(variable) => {
                self.unify_on(side, &Term::Variable(variable.at(base + variable.slot)), term)
            }
            Pattern::Constant(constant) => self.unify_on(side, constant, term),
            _ => self.matches_compound(base, pattern, side, term),
        }
    }

    fn matches_compound(&mut self, base: u32, pattern: &Pattern, side: Side, term: &Term) -> bool {
        match (pattern, term) {
            (_, Term::Variable(variable))
                if let Some(value) = &self.slots[variable.slot as usize] =>
            {
                let value = self.value(value).clone();
                self.matches_compound(base, pattern, side, &value)
            }
            (Pattern::List(items, tail), Term::Cons(_)) => {
                let mut rest = term;
                for (position, item) in items.iter().enumerate() {
                    let Term::Cons(cell) = rest else {
                        let built = items[position..].iter().map(|item| self.build(base, item));
                        let built = Term::list_with_tail(built, self.build(base, tail));
                        return self.unify_on(side, &built, rest);
                    };
                    if !self.matches(base, item, side, &cell.head) {
                        return false;
                    }
                    rest = &cell.tail;
                }
                self.matches(base, tail, side, rest)
            }
            (Pattern::Structure(functor, arguments), Term::Structure(literal))
                if literal.functor == *functor
                    && literal.arguments.len() == arguments.len()
                    && literal.is_plain() =>
            {
                arguments
                    .iter()
                    .zip(&literal.arguments)
                    .all(|(part, term)| self.matches(base, part, side, term))
            }
            (
                Pattern::List(..) | Pattern::Structure(..),
                Term::Nil | Term::Number(_) | Term::Atom(_),
            ) => false,
            _ => self.unify_on(side, &self.build(base, pattern), term),
        }
    }

    #[inline]
    fn unify_on(&mut self, side: Side, own: &Term, other: &Term) -> bool {
        let (left, right) = if side == Side::Left { (own, other) } else { (other, own) };
        self.unify(left, right)
    }
}

/// As [`Bindings::value`], as far as these slots go.
#[inline(always)]
fn follow<'a>(slots: &'a [Option<Term>], mut term: &'a Term) -> &'a Term {
    while let Term::Variable(variable) = term
        && let Some(Some(value)) = slots.get(variable.slot as usize)
    {
        term = value;
    }
    term
}

#[inline(always)]
fn fill_part(unbound: &mut Option<Term>, older: &[Option<Term>], part: &Term) {
    match follow(older, part) {
        Term::Number(number) => put(unbound, Term::Number(*number)),
        Term::Cons(cell) => put(unbound, Term::Cons(cell.clone())),
        other => put(unbound, other.clone()),
    }
}

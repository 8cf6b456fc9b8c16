//! Building and matching compiled patterns, whose variables count from a frame's `base`.

use std::cmp::Ordering;

use super::Bindings;
use crate::language::arithmetic::{Formula, Function};
use crate::language::code::{Pattern, Side};
use crate::term::{Arguments, Literal, Symbol, Term, collect_arguments};

impl Bindings {
    /// The pattern's value if it is a number, without making a term.
    #[inline(always)]
    pub fn number(&self, base: u32, pattern: &Pattern) -> Option<f64> {
        match pattern {
            Pattern::Variable(variable)
                if let Some(Term::Number(number)) = self.slots[(base + variable.slot) as usize] =>
            {
                Some(number)
            }
            Pattern::Constant(constant) => constant.as_number(),
            _ => self.calculate(base, pattern),
        }
    }

    fn calculate(&self, base: u32, pattern: &Pattern) -> Option<f64> {
        match pattern {
            Pattern::Arithmetic(operator, operands) => Some(
                operator.apply(self.number(base, &operands[0])?, self.number(base, &operands[1])?),
            ),
            Pattern::Variable(variable) => match self.argument(base + variable.slot) {
                Term::Number(number) => Some(*number),
                term @ Term::Structure(_) => self.late_number(term),
                _ => None,
            },
            Pattern::Function(function, arguments) => self.apply(base, function, arguments),
            _ => None,
        }
    }

    #[inline(never)]
    fn apply(&self, base: u32, function: &Function, arguments: &[Pattern]) -> Option<f64> {
        match (&function.formula, arguments) {
            (Formula::OfNumber(formula), _) => self.number(base, &arguments[0]).map(formula),
            (Formula::OfTerms(formula), [only]) => formula(&[self.evaluate(base, only)]),
            (Formula::OfTerms(formula), [left, right]) => {
                formula(&[self.evaluate(base, left), self.evaluate(base, right)])
            }
            _ => function.apply(&[]),
        }
    }

    /// How the values of two patterns compare, if both are numbers.
    #[inline(always)]
    pub fn order(&self, base: u32, left: &Pattern, right: &Pattern) -> Option<Ordering> {
        self.number(base, left)?.partial_cmp(&self.number(base, right)?)
    }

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

    /// Puts the value of each pattern in a new slot.
    #[inline(always)]
    pub fn push_patterns(&mut self, base: u32, patterns: &[Pattern]) {
        let first = self.len();
        self.reserve(first + patterns.len() as u32);
        for (slot, pattern) in (first..).zip(patterns) {
            match self.known_number(base, pattern) {
                Some(number) => self.fill_number(slot, number),
                None => self.build_into(slot, base, pattern),
            }
        }
    }

    fn build_into(&mut self, slot: u32, base: u32, pattern: &Pattern) {
        let value = self.build(base, pattern);
        self.largest = self.largest.max(value.size());
        self.fill(slot, value);
    }

    /// Matches a pattern against the argument in a slot.
    #[inline]
    pub fn matches_slot(&mut self, base: u32, pattern: &Pattern, side: Side, slot: u32) -> bool {
        match (pattern, self.argument(slot)) {
            (Pattern::Constant(Term::Number(own)), Term::Number(given)) => own == given,
            (Pattern::Constant(Term::Atom(own)), Term::Atom(given)) => own == given,
            (Pattern::Constant(Term::Nil), Term::Nil) => true,
            (_, argument) => self.matches(base, pattern, side, &argument.clone()),
        }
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
            self.bind(slot, &Term::Number(number));
            return true;
        }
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
        match self.known_number(base, pattern) {
            Some(number) => std::mem::forget(std::mem::replace(place, Term::Number(number))),
            None => std::mem::forget(std::mem::replace(place, self.build(base, pattern))),
        }
    }

    /// As [`Bindings::number`], but it gives up on a variable that is bound to another.
    #[inline(always)]
    fn known_number(&self, base: u32, pattern: &Pattern) -> Option<f64> {
        match pattern {
            Pattern::Variable(variable) => {
                self.slots[(base + variable.slot) as usize].as_ref()?.as_number()
            }
            Pattern::Constant(constant) => constant.as_number(),
            Pattern::Arithmetic(..) | Pattern::Function(..) => self.calculate(base, pattern),
            _ => None,
        }
    }

    fn build_compound(&self, base: u32, pattern: &Pattern) -> Term {
        let parts =
            |parts: &[Pattern]| collect_arguments(parts.iter().map(|part| self.build(base, part)));
        let literal = match pattern {
            Pattern::List(items, tail) if let [head] = &items[..] => {
                return Term::cons(self.build(base, head), self.build(base, tail));
            }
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
    #[inline]
    pub fn matches(&mut self, base: u32, pattern: &Pattern, side: Side, term: &Term) -> bool {
        match pattern {
            Pattern::Anonymous(_) => true,
            Pattern::Fresh(variable) => {
                self.fill(base + variable.slot, self.value(term).clone());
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

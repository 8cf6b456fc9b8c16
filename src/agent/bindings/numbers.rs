//! Arithmetic and comparisons on compiled patterns, without making terms.

use super::Bindings;
use crate::language::arithmetic::{Formula, Function, Relation};
use crate::language::code::{Comparison, Operand, Pattern};
use crate::term::Term;

impl Bindings {
    /// The pattern's value if it is a number, without making a term.
    #[inline(always)]
    pub fn number(&self, base: u32, pattern: &Pattern) -> Option<f64> {
        self.quick_number(base, pattern).or_else(|| self.calculate(base, pattern))
    }

    /// The usual cases of [`Bindings::number`]: a number, or one operation on two.
    #[inline(always)]
    pub(super) fn quick_number(&self, base: u32, pattern: &Pattern) -> Option<f64> {
        if let Pattern::Arithmetic(operator, operands) = pattern {
            let [left, right] = &**operands;
            return Some(
                operator.apply(self.plain_number(base, left)?, self.plain_number(base, right)?),
            );
        }
        self.plain_number(base, pattern)
    }

    #[inline(always)]
    fn plain_number(&self, base: u32, pattern: &Pattern) -> Option<f64> {
        match pattern {
            Pattern::Variable(variable) => self.number_at(base + variable.slot),
            Pattern::Constant(constant) => constant.as_number(),
            _ => None,
        }
    }

    #[inline(always)]
    fn number_at(&self, slot: u32) -> Option<f64> {
        if let Some(Some(Term::Number(number))) = self.slots.get(slot as usize) {
            Some(*number)
        } else {
            None
        }
    }

    #[inline(never)]
    pub(super) fn calculate(&self, base: u32, pattern: &Pattern) -> Option<f64> {
        match pattern {
            Pattern::Arithmetic(operator, operands) => {
                let [left, right] = &**operands;
                let left = self.plain_number(base, left).or_else(|| self.calculate(base, left))?;
                let right =
                    self.plain_number(base, right).or_else(|| self.calculate(base, right))?;
                Some(operator.apply(left, right))
            }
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

    /// Whether a relation holds of two patterns, if both are numbers.
    #[inline(always)]
    pub fn compare(
        &self,
        base: u32,
        relation: Relation,
        left: &Pattern,
        right: &Pattern,
    ) -> Option<bool> {
        relation.holds_of_numbers(self.number(base, left)?, self.number(base, right)?)
    }

    /// As [`Bindings::compare`], for the arguments from slot `base` up.
    #[inline(always)]
    pub fn compare_arguments(&self, base: u32, comparison: &Comparison) -> Option<bool> {
        let value = |operand: &Operand| match operand {
            Operand::Argument(offset) => self.number_at(base + offset),
            Operand::Number(number) => Some(*number),
        };
        comparison.relation.holds_of_numbers(value(&comparison.left)?, value(&comparison.right)?)
    }
}

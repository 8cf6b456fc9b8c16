//! Passing arguments to a goal or a query.

use super::{Bindings, Mark, is_older, put};
use crate::language::code::Pattern;
use crate::term::{Term, Variable};

/// How a variable whose value is a list or a structure is passed as an argument.
#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    ByValue,
    /// As the variable that holds it, which saves counting a reference. A query can do this, since
    /// its slots are freed before its caller's change.
    ByReference,
}

impl Bindings {
    /// Puts the value of each pattern in a new slot.
    #[inline(always)]
    pub fn push_patterns(&mut self, base: u32, patterns: &[Pattern], passing: Passing) {
        let first = self.len();
        let end = first + patterns.len() as u32;
        self.make_room(end);
        self.len = end;
        for (slot, pattern) in (first..).zip(patterns) {
            match self.quick_number(base, pattern) {
                Some(number) => self.fill_number(slot, number),
                None if let Pattern::Variable(variable) = pattern => {
                    self.pass_variable(slot, variable.at(base + variable.slot), passing)
                }
                None => self.build_into(slot, base, pattern),
            }
        }
    }

    /// Gives the arguments at `floor` their next values in place, and frees the slots above them. It does
    /// nothing and gives `false` unless each is a number or stays the same, as in most loops.
    #[inline(always)]
    pub fn update_arguments(&mut self, floor: Mark, patterns: &[Pattern]) -> bool {
        let (base, mut numbers, mut changed) = (floor.slots, [0.0; 4], 0_u32);
        if patterns.len() > numbers.len() || self.trail.len() != floor.trail as usize {
            return false;
        }
        for (offset, (number, pattern)) in (0..).zip(numbers.iter_mut().zip(patterns)) {
            let stays = matches!(pattern, Pattern::Variable(it) if it.slot == offset)
                && is_older(&self.slots[(base + offset) as usize], floor);
            if !stays {
                let Some(value) = self.quick_number(base, pattern) else { return false };
                (*number, changed) = (value, changed | 1 << offset);
            }
        }
        self.truncate(base + patterns.len() as u32);
        while changed != 0 {
            let offset = changed.trailing_zeros();
            changed &= changed - 1;
            match &mut self.slots[(base + offset) as usize] {
                Some(Term::Number(old)) => *old = numbers[offset as usize],
                slot => *slot = Some(Term::Number(numbers[offset as usize])),
            }
        }
        true
    }

    /// Puts the value of a variable in a slot that is unbound.
    #[inline(always)]
    fn pass_variable(&mut self, slot: u32, mut variable: Variable, passing: Passing) {
        let (older, new) = self.slots.split_at_mut(slot as usize);
        let place = &mut new[0];
        while let Some(Term::Variable(next)) = older[variable.slot as usize] {
            variable = next;
        }
        // Each arm writes to the slot itself, for the reason given at `fill_number`.
        match &older[variable.slot as usize] {
            None => put(place, Term::Variable(variable)),
            Some(Term::Atom(name)) => put(place, Term::Atom(name.clone())),
            Some(value @ (Term::Cons(_) | Term::Structure(_))) => {
                self.largest = self.largest.max(value.size());
                match value {
                    _ if passing == Passing::ByReference => put(place, Term::Variable(variable)),
                    Term::Cons(cell) => put(place, Term::Cons(cell.clone())),
                    other => put(place, other.clone()),
                }
            }
            Some(other) => put(place, other.clone()),
        }
    }

    #[inline(never)]
    fn build_into(&mut self, slot: u32, base: u32, pattern: &Pattern) {
        let value = self.build(base, pattern);
        self.largest = self.largest.max(value.size());
        self.fill(slot, value);
    }
}

//! Values as integers, and the tests that can be made on them.

use smallvec::SmallVec;

use crate::learning::stable_hash;
use crate::term::Term;

/// A value as an integer: missing, then the categories, then the numbers in their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Code(pub u64);

impl Code {
    pub const MISSING: Self = Self(0);
    const ZERO: u64 = 1 << 63;
    const LEAST: Self = Self(Self::ZERO - f64::MAX.to_bits());

    #[inline]
    pub fn of(term: &Term) -> Self {
        match term {
            Term::Number(number) if number.is_finite() => Self::number(*number),
            Term::Number(_) | Term::Variable(_) => Self::MISSING,
            Term::Atom(name) => Self::category(stable_hash(name.as_str())),
            _ => Self::category(term.parts().fold(0, |hash, (part, depth)| {
                let own = match part {
                    Term::Number(number) => (number + 0.0).to_bits(),
                    Term::String(text) => !stable_hash(text.as_str()),
                    Term::Atom(_) | Term::Structure(_) => {
                        let literal = part.as_literal().expect("it has a functor");
                        let namespace = literal.namespace.as_ref().map_or(Self::MISSING, Self::of);
                        namespace.mix(stable_hash(literal.functor.as_str()))
                            ^ u64::from(literal.negated)
                    }
                    Term::Cons(_) | Term::Nil => 1,
                    Term::Variable(_) => 2,
                };
                Self(own).mix(Self(depth as u64 + 1).mix(hash))
            })),
        }
    }

    #[inline]
    pub fn number(number: f64) -> Self {
        let size = number.abs().to_bits();
        Self(if number < 0.0 { Self::ZERO - size } else { Self::ZERO + size })
    }

    /// A category keeps 52 bits of its hash, since numbers take the rest of the range.
    #[inline]
    pub fn category(hash: u64) -> Self {
        Self((scramble(hash) >> 12).max(1))
    }

    pub fn is_number(self) -> bool {
        self >= Self::LEAST
    }

    pub fn is_category(self) -> bool {
        self != Self::MISSING && !self.is_number()
    }

    pub fn as_number(self) -> Option<f64> {
        let size = f64::from_bits(self.0.abs_diff(Self::ZERO));
        self.is_number().then_some(if self.0 < Self::ZERO { -size } else { size })
    }

    /// The number with the fewest digits that is above `lower` and no more than this one.
    pub fn rounded_down_towards(self, lower: Self) -> Self {
        let (Some(number), Some(lower)) = (self.as_number(), lower.as_number()) else {
            return self;
        };
        let coarsest = (number - lower).log10().ceil().clamp(-15.0, 15.0) as i32;
        let rounded = |power: i32| match 10.0_f64.powi(power.abs()) {
            unit if power < 0 => (number * unit).floor() / unit,
            unit => (number / unit).floor() * unit,
        };
        let fits = |it: &f64| lower < *it && *it <= number;
        (coarsest - 1..=coarsest).rev().map(rounded).find(fits).map_or(self, Self::number)
    }

    /// Folds this code into a hash.
    #[inline]
    pub fn mix(self, hash: u64) -> u64 {
        scramble(hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ self.0)
    }
}

/// A hash of an integer that is the same on every platform and in every release.
#[inline]
pub fn scramble(bits: u64) -> u64 {
    let bits = (bits ^ (bits >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    let bits = (bits ^ (bits >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    bits ^ (bits >> 32)
}

/// An option's features, by column.
pub type Row = SmallVec<[Code; 32]>;

/// The column that says which plan an option belongs to.
pub const PLAN: usize = 0;

/// How a feature is compared with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Relation {
    Is,
    IsNot,
    AtLeast,
    AtMost,
    /// Any element of the list whose own column this is.
    Holds,
    Lacks,
}

/// A test on one feature. The codes that pass are a range, which may wrap around.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Test {
    pub column: usize,
    pub relation: Relation,
    low: u64,
    width: u64,
}

/// Tests that must all hold; the first is on the plan.
pub type Condition = SmallVec<[Test; 3]>;

impl Test {
    pub fn new(column: usize, relation: Relation, Code(value): Code) -> Self {
        let (low, width) = match relation {
            Relation::Is | Relation::Holds | Relation::Lacks => (value, 0),
            Relation::IsNot => (value.wrapping_add(1), u64::MAX - 1),
            Relation::AtLeast => (value, u64::MAX - value),
            Relation::AtMost => (Code::LEAST.0, value.saturating_sub(Code::LEAST.0)),
        };
        Self { column, relation, low, width }
    }

    /// The value that the feature is compared with.
    pub fn value(&self) -> Code {
        Code(match self.relation {
            Relation::IsNot => self.low.wrapping_sub(1),
            Relation::AtMost => self.low.wrapping_add(self.width),
            _ => self.low,
        })
    }

    pub fn fingerprint(&self) -> u64 {
        self.value().mix(scramble(self.column as u64 * 8 + self.relation as u64))
    }

    /// Whether the test is on a list's elements, and not on its own column.
    #[inline]
    pub fn is_on_set(&self) -> bool {
        matches!(self.relation, Relation::Holds | Relation::Lacks)
    }

    /// Whether `code` passes; for a test on a set, whether it is the element sought.
    #[inline]
    pub fn accepts(&self, code: Code) -> bool {
        code.0.wrapping_sub(self.low) <= self.width
    }
}

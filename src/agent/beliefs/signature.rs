//! A filter of one word, which rules out most entries of a table with one instruction.

use crate::language::code::shape;
use crate::term::Term;

/// How many arguments count. Each has a byte.
const ARGUMENTS: u32 = 4;

/// For each hash, one of the 70 bytes with four bits set. None of those contains another.
const CODES: [u8; 256] = {
    let (mut codes, mut code, mut hash) = ([0; 256], 0_u8, 0);
    while hash < codes.len() {
        if code.count_ones() == 4 {
            codes[hash] = code;
            hash += 1;
        }
        code = code.wrapping_add(1);
    }
    codes
};

#[inline(always)]
fn code(shape: u32) -> u8 {
    CODES[usize::from((shape ^ shape >> 16) as u8)]
}

/// The bits that a query must not have if it is to match an entry. A query has the code of each bound
/// argument's shape, and an entry forbids all other bits for each argument that it binds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signature(u32);

impl Signature {
    /// For an entry whose arguments at these offsets have these shapes.
    #[inline]
    pub fn of_entry(shapes: impl Iterator<Item = (u32, u32)>) -> Self {
        let shapes = shapes.take_while(|(offset, _)| *offset < ARGUMENTS);
        Self(shapes.fold(0, |bits, (offset, shape)| bits | u32::from(!code(shape)) << (8 * offset)))
    }

    /// What either forbids.
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The bits of a query, for the arguments of which this forbids anything.
    #[inline(always)]
    pub fn query_bits<'a>(self, mut arguments: impl Iterator<Item = &'a Term>) -> u32 {
        let (mut rest, mut bits, mut shift) = (self.0, 0, 0);
        while rest != 0
            && let Some(argument) = arguments.next()
        {
            if rest as u8 != 0
                && let Some(shape) = shape(argument)
            {
                bits |= u32::from(code(shape)) << shift;
            }
            (rest, shift) = (rest >> 8, shift + 8);
        }
        bits
    }

    #[inline(always)]
    pub fn admits(self, query_bits: u32) -> bool {
        self.0 & query_bits == 0
    }
}

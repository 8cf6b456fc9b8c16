//! Fingerprints of the parts of a query that are bound, by which to find what may unify with it.

use crate::language::code::unifies_with_other_shapes;
use crate::term::{Term, mix};

/// How far into an argument a mask looks. Deeper parts seldom narrow a search any further.
const MAX_DEPTH: u32 = 4;

const STEP_BITS: u32 = 2;
const SKIP: u64 = 0;
/// Takes a ground part.
const WHOLE: u64 = 1;
/// Takes a part's functor. The steps for its own parts come next.
const INSIDE: u64 = 2;

/// Which parts of some arguments count: a step for each of the first 32, from the lowest bits up.
///
/// Under one mask, arguments that unify have the same fingerprint, unless one of them has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mask(u64);

/// The functor's fingerprint and the parts of a term that unifies only with its like, part by part.
fn layer(term: &Term) -> Option<(u32, impl Iterator<Item = &Term>)> {
    let (functor, halves) = match term {
        Term::Variable(_) => return None,
        Term::Cons(cell) => (0, Some([&cell.head, &cell.tail])),
        Term::Structure(literal) if unifies_with_other_shapes(literal) => return None,
        Term::Structure(literal) => (literal.functor.fingerprint(), None),
        constant => (constant.fingerprint(), None),
    };
    Some((functor, halves.into_iter().flatten().chain(term.arguments())))
}

impl Mask {
    /// All that is bound in these arguments.
    #[inline]
    pub fn of<'a>(arguments: impl Iterator<Item = &'a Term>) -> Self {
        Self::shared(arguments.map(|argument| (argument, argument)))
    }

    /// All that is bound on both sides of these pairs of arguments.
    #[inline]
    pub fn shared<'a>(pairs: impl Iterator<Item = (&'a Term, &'a Term)>) -> Self {
        let (mut mask, mut used_bits) = (Self::default(), 0);
        pairs.for_each(|(one, other)| mask.add(one, other, 0, &mut used_bits));
        mask
    }

    fn add(&mut self, one: &Term, other: &Term, depth: u32, used_bits: &mut u32) {
        let shift = *used_bits;
        if shift >= u64::BITS {
            return;
        }
        *used_bits += STEP_BITS;
        if one.is_ground() && other.is_ground() {
            self.0 |= WHOLE << shift;
        } else if depth < MAX_DEPTH
            && let Some(((_, parts), (_, others))) = layer(one).zip(layer(other))
        {
            self.0 |= INSIDE << shift;
            // Each part takes a step, even where the other side has fewer.
            let mut others = others.fuse();
            for part in parts {
                self.add(part, others.next().unwrap_or(part), depth + 1, used_bits);
            }
        }
    }

    /// The next in order.
    pub fn successor(self) -> Option<Self> {
        self.0.checked_add(1).map(Self)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// `None` if the arguments leave open a part that counts.
    #[inline]
    pub fn fingerprint<'a>(mut self, arguments: impl Iterator<Item = &'a Term>) -> Option<u32> {
        self.fold(0, arguments)
    }

    #[inline]
    fn fold<'a>(&mut self, mut state: u32, parts: impl Iterator<Item = &'a Term>) -> Option<u32> {
        for part in parts {
            if self.is_empty() {
                break;
            }
            let step = self.0 % (1 << STEP_BITS);
            self.0 >>= STEP_BITS;
            state = match step {
                SKIP => state,
                WHOLE => mix(state, part.is_ground().then(|| part.fingerprint())?),
                _ => self.fold_inside(state, part)?,
            };
        }
        Some(state)
    }

    fn fold_inside(&mut self, state: u32, term: &Term) -> Option<u32> {
        let (functor, parts) = layer(term)?;
        self.fold(mix(state, functor), parts)
    }
}

//! A set of predicates in one word, by which to tell quickly whether a change may matter.

use crate::language::code::PredicateId;

/// Several predicates share each bit, so a test for membership can give a false positive.
pub type PredicateSet = u64;

#[inline]
pub fn predicate_bit(predicate: PredicateId) -> PredicateSet {
    1 << (predicate.0 % (PredicateSet::BITS - 1))
}

/// The bit for a formula such as `not .intend(g)`, which any turn of any intention may change.
pub const INTENTIONS: PredicateSet = 1 << (PredicateSet::BITS - 1);

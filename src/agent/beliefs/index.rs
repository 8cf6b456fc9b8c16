//! The entries of a table, by their fingerprint under one mask.

use std::collections::BTreeSet;

use super::{Belief, Mask, Rank};
use crate::term::Term;

#[derive(Clone, Debug)]
pub struct Index {
    pub mask: Mask,
    closed: BTreeSet<(u32, Rank)>,
    /// The entries that have no fingerprint, and so may match any query.
    pub open: BTreeSet<Rank>,
}

impl Belief {
    /// Its arguments, as far as they tell what it matches. A rule's head may call a function.
    pub(super) fn outline(&self) -> impl Iterator<Item = &Term> {
        let is_plain = |argument: &Term| !self.is_rule || argument.is_ground();
        self.arguments.iter().map(move |it| if is_plain(it) { it } else { &super::ANYTHING })
    }
}

impl Index {
    pub fn new<'a>(mask: Mask, entries: impl Iterator<Item = (Rank, &'a Belief)>) -> Self {
        let mut open = BTreeSet::new();
        let closed = entries.filter_map(|(rank, belief)| {
            let fingerprint = mask.fingerprint(belief.outline());
            open.extend(fingerprint.is_none().then_some(rank));
            Some((fingerprint?, rank))
        });
        Self { mask, closed: closed.collect(), open }
    }

    pub fn insert(&mut self, rank: Rank, belief: &Belief) {
        match self.mask.fingerprint(belief.outline()) {
            Some(fingerprint) => self.closed.insert((fingerprint, rank)),
            None => self.open.insert(rank),
        };
    }

    pub fn remove(&mut self, rank: Rank, belief: &Belief) {
        match self.mask.fingerprint(belief.outline()) {
            Some(fingerprint) => self.closed.remove(&(fingerprint, rank)),
            None => self.open.remove(&rank),
        };
    }

    /// The entries from rank `from` on that a query with this fingerprint may match, in order.
    pub fn ranks(&self, fingerprint: u32, from: Rank) -> impl Iterator<Item = Rank> {
        let closed = self.closed.range((fingerprint, from)..);
        let mut closed =
            closed.map_while(move |it| (it.0 == fingerprint).then_some(it.1)).peekable();
        let mut open = self.open.range(from..).copied().peekable();
        std::iter::from_fn(move || match (closed.peek(), open.peek()) {
            (Some(first), Some(second)) if first < second => closed.next(),
            _ => open.next().or_else(|| closed.next()),
        })
    }
}

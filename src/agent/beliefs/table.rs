//! The facts and rules of one predicate, in order, with indexes that are built when first needed.

use std::collections::VecDeque;
use std::sync::OnceLock;

use super::index::Index;
use super::{Belief, Mask};
use crate::term::Term;

/// Up to this many entries a scan beats an index, which every change has to keep up as well.
const SCAN_LIMIT: usize = 32;
/// So many entries that match any query are no reason to look for a better index.
const FEW_OPEN: usize = 12;
/// Each index slows every change. Further kinds of query make do with the best of these.
const MAX_INDEXES: usize = 16;
/// Indexes that leave more entries than this to try count as equally poor.
const POOR_MATCHES: usize = 64;

/// An entry's place in the order. It stays valid while others come and go at either end.
pub type Rank = i64;

/// Narrows a search to the entries that may match a fingerprint in one of the indexes.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    index: u32,
    fingerprint: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// `None` where an entry was removed from the middle.
    entries: VecDeque<Option<Belief>>,
    first: Rank,
    live: usize,
    /// How many of the live entries are rules.
    rules: usize,
    /// One for each mask that a query has had, filled from the front.
    indexes: OnceLock<Box<[OnceLock<Index>; MAX_INDEXES]>>,
}

/// How many places, empty ones included, a table with so many live entries may take up.
fn most_entries(live: usize) -> usize {
    4 * live + 12
}

impl Table {
    pub fn is_empty(&self) -> bool {
        self.live == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = (Rank, &Belief)> {
        (self.first..).zip(&self.entries).filter_map(|(rank, entry)| Some((rank, entry.as_ref()?)))
    }

    pub fn fact_count(&self) -> usize {
        self.live - self.rules
    }

    /// Its facts, less so many at the front.
    pub fn facts_after(&self, skipped: usize) -> impl Iterator<Item = &Belief> {
        let leap = if self.entries.len() == self.fact_count() { skipped } else { 0 };
        let entries = self.entries.iter().skip(leap).flatten();
        entries.filter(|belief| !belief.is_rule).skip(skipped - leap)
    }

    #[inline]
    pub fn get(&self, rank: Rank) -> Option<&Belief> {
        self.entries.get(usize::try_from(rank.checked_sub(self.first)?).ok()?)?.as_ref()
    }

    /// Its entry, if it has just one.
    #[inline]
    pub fn only(&self) -> Option<(Rank, &Belief)> {
        Some((self.first, self.entries.front().filter(|_| self.live == 1)?.as_ref()?))
    }

    /// As [`Table::only`], to change in any way.
    #[inline]
    pub fn only_mut(&mut self) -> Option<(Rank, &mut Belief)> {
        self.indexes.take();
        Some((self.first, self.entries.front_mut().filter(|_| self.live == 1)?.as_mut()?))
    }

    pub fn get_mut(&mut self, rank: Rank) -> Option<&mut Belief> {
        self.entries.get_mut(usize::try_from(rank - self.first).ok()?)?.as_mut()
    }

    /// The key for a query with these arguments, if an index is worth using.
    #[inline]
    pub fn key<'a>(&self, query: impl Iterator<Item = &'a Term> + Clone) -> Option<Key> {
        if self.live <= SCAN_LIMIT { None } else { self.best_key(query) }
    }

    fn best_key<'a>(&self, query: impl Iterator<Item = &'a Term> + Clone) -> Option<Key> {
        let key = self.key_under(Mask::of(query.clone()), query.clone())?;
        let open = &self.index(key)?.open;
        if open.len() <= FEW_OPEN {
            return Some(key);
        }
        // Many entries have variables where the query is bound. What they do bind may tell more.
        let sample = self.get(*open.iter().nth(FEW_OPEN)?)?;
        let shared = Mask::shared(query.clone().map(|it| -> &Term { it }).zip(sample.outline()));
        let other = self.key_under(shared, query);
        other.filter(|&other| self.matches(other, open.len()) < open.len()).or(Some(key))
    }

    fn key_under<'a>(
        &self,
        mask: Mask,
        query: impl Iterator<Item = &'a Term> + Clone,
    ) -> Option<Key> {
        if mask.is_empty() {
            return None;
        }
        let slots = (0..).zip(self.indexes.get_or_init(Box::default).iter());
        let indexes =
            slots.map(|(number, it)| (number, it.get_or_init(|| Index::new(mask, self.iter()))));
        let key = |(number, index): (u32, &Index)| {
            Some(Key { index: number, fingerprint: index.mask.fingerprint(query.clone())? })
        };
        match indexes.clone().find(|(_, index)| index.mask == mask) {
            Some(own) => key(own),
            None => indexes.filter_map(key).min_by_key(|&key| self.matches(key, POOR_MATCHES)),
        }
    }

    fn index(&self, key: Key) -> Option<&Index> {
        self.indexes.get()?[key.index as usize].get()
    }

    /// How many entries are under a key, up to `most`.
    fn matches(&self, key: Key, most: usize) -> usize {
        self.index(key).map_or(most, |it| it.ranks(key.fingerprint, Rank::MIN).take(most).count())
    }

    /// The entries that might unify with these arguments.
    pub fn candidates(&self, query: &[Term]) -> impl Iterator<Item = (Rank, &Belief)> + use<'_> {
        let key = self.key(query.iter());
        let from = move |rank| self.find(key, rank, |_| true);
        std::iter::successors(from(Rank::MIN), move |rank| from(rank + 1))
            .filter_map(|rank| Some((rank, self.get(rank)?)))
    }

    /// The first entry from rank `from` on that is under the key and is `wanted`.
    #[inline(always)]
    pub fn find(
        &self,
        key: Option<Key>,
        from: Rank,
        mut wanted: impl FnMut(&Belief) -> bool,
    ) -> Option<Rank> {
        if let Some(key) = key {
            return self.look_up(key, from, &mut wanted);
        }
        let mut index = usize::try_from(from.saturating_sub(self.first)).unwrap_or(0);
        while !self.entries.get(index)?.as_ref().is_some_and(&mut wanted) {
            index += 1;
        }
        Some(self.first + index as Rank)
    }

    fn look_up(
        &self,
        key: Key,
        from: Rank,
        mut wanted: &mut dyn FnMut(&Belief) -> bool,
    ) -> Option<Rank> {
        let from = from.max(self.first);
        if from - self.first >= self.entries.len() as Rank {
            return None;
        }
        let index = self.index(key)?;
        // Entries with one key are often neighbours.
        let is_under_key =
            |belief: &&Belief| index.mask.fingerprint(belief.outline()) == Some(key.fingerprint);
        if self.get(from).filter(is_under_key).is_some_and(&mut wanted) {
            return Some(from);
        }
        index.ranks(key.fingerprint, from).find(|&rank| self.get(rank).is_some_and(&mut wanted))
    }

    #[inline]
    fn built_indexes(&mut self) -> impl Iterator<Item = &mut Index> {
        let indexes = self.indexes.get_mut().map_or(&mut [][..], |indexes| &mut indexes[..]);
        indexes.iter_mut().filter_map(OnceLock::get_mut)
    }

    /// Adds one of `count` stored entries at the back: at `rank`, unless that would leave the table
    /// sparse. Gives the rank that it got.
    pub fn place(&mut self, rank: Rank, belief: Belief, count: usize) -> Rank {
        if self.entries.is_empty() {
            self.first = rank;
        }
        let offset = rank.abs_diff(self.first) as usize;
        if (self.entries.len()..most_entries(count)).contains(&offset) {
            self.entries.resize(offset, None);
        }
        self.insert(belief, false)
    }

    pub fn insert(&mut self, belief: Belief, front: bool) -> Rank {
        let rank = if front { self.first - 1 } else { self.first + self.entries.len() as Rank };
        self.built_indexes().for_each(|index| index.insert(rank, &belief));
        self.rules += usize::from(belief.is_rule);
        self.live += 1;
        if self.entries.capacity() == 0 {
            // Most predicates hold one belief, and there may be a great many agents.
            self.entries.reserve_exact(1);
        }
        if front {
            self.first = rank;
            self.entries.push_front(Some(belief));
        } else {
            self.entries.push_back(Some(belief));
        }
        rank
    }

    pub fn remove(&mut self, rank: Rank) -> Option<Belief> {
        let belief = self.entries.get_mut(usize::try_from(rank - self.first).ok()?)?.take()?;
        self.built_indexes().for_each(|index| index.remove(rank, &belief));
        self.rules -= usize::from(belief.is_rule);
        self.live -= 1;
        while self.entries.pop_front_if(|entry| entry.is_none()).is_some() {
            self.first += 1;
        }
        while self.entries.pop_back_if(|entry| entry.is_none()).is_some() {}
        Some(belief)
    }

    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.entries.len() > most_entries(self.live)
    }

    /// Closes the gaps, which changes ranks and makes keys void.
    pub fn compact(&mut self) {
        self.entries.retain(Option::is_some);
        self.indexes = OnceLock::new();
    }
}

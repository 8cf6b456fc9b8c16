//! The facts and rules of one predicate, in order, with indexes that are built when first needed.

use std::collections::{BTreeSet, VecDeque};
use std::sync::OnceLock;

use super::Belief;
use crate::term::{Term, mix};

/// Up to this many entries a scan beats an index.
const SCAN_LIMIT: usize = 12;

/// An entry's place in the order. It stays valid while others come and go at either end.
pub type Rank = i64;

/// Ranks by the fingerprint of one argument, or of all. What is not ground comes under `None`.
type Index = BTreeSet<(Option<u32>, Rank)>;

/// Narrows a search to the entries with a fingerprint in a column; column `arity` is all arguments.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    column: u32,
    fingerprint: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// `None` where an entry was removed from the middle.
    entries: VecDeque<Option<Belief>>,
    first: Rank,
    live: usize,
    indexes: OnceLock<Box<[OnceLock<Index>]>>,
}

/// How many places, empty ones included, a table with so many live entries may take up.
fn most_entries(live: usize) -> usize {
    4 * live + SCAN_LIMIT
}

fn fingerprint<'a>(
    mut arguments: impl Iterator<Item = &'a Term>,
    column: usize,
    arity: usize,
) -> Option<u32> {
    let of = |term: &Term| term.is_ground().then(|| term.fingerprint());
    if column < arity {
        of(arguments.nth(column)?)
    } else {
        arguments.try_fold(0, |all, it| Some(mix(all, of(it)?)))
    }
}

impl Belief {
    fn fingerprint(&self, column: usize) -> Option<u32> {
        // A rule's head may hold arithmetic, which matches numbers; it is then not ground either.
        fingerprint(self.arguments.iter(), column, self.arguments.len())
    }
}

impl Table {
    pub fn is_empty(&self) -> bool {
        self.live == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = (Rank, &Belief)> {
        (self.first..).zip(&self.entries).filter_map(|(rank, entry)| Some((rank, entry.as_ref()?)))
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

    /// The most selective key for a query with these arguments, if an index is worth using.
    #[inline]
    pub fn key<'a>(
        &self,
        arguments: impl ExactSizeIterator<Item = &'a Term> + Clone,
    ) -> Option<Key> {
        if self.live <= SCAN_LIMIT { None } else { self.best_key(arguments) }
    }

    fn best_key<'a>(
        &self,
        arguments: impl ExactSizeIterator<Item = &'a Term> + Clone,
    ) -> Option<Key> {
        let arity = arguments.len();
        let key = |column| {
            Some(Key {
                column: column as u32,
                fingerprint: fingerprint(arguments.clone(), column, arity)?,
            })
        };
        key(arity).or_else(|| {
            let mut keys = (0..arity).filter_map(key).peekable();
            let first = keys.next()?;
            let matches = |key: &Key| {
                self.ranks(key.column, Some(key.fingerprint), Rank::MIN).take(64).count()
            };
            if keys.peek().is_none() {
                Some(first)
            } else {
                [first].into_iter().chain(keys).min_by_key(matches)
            }
        })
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
        // Entries with one key are often neighbours.
        let is_under_key =
            |belief: &&Belief| belief.fingerprint(key.column as usize) == Some(key.fingerprint);
        if self.get(from).filter(is_under_key).is_some_and(&mut wanted) {
            return Some(from);
        }
        let mut exact = self.ranks(key.column, Some(key.fingerprint), from).peekable();
        let mut open = self.ranks(key.column, None, from).peekable();
        let mut merged = std::iter::from_fn(|| match (exact.peek(), open.peek()) {
            (Some(first), Some(second)) if first < second => exact.next(),
            _ => open.next().or_else(|| exact.next()),
        });
        merged.find(|&rank| self.get(rank).is_some_and(&mut wanted))
    }

    fn ranks(
        &self,
        column: u32,
        fingerprint: Option<u32>,
        from: Rank,
    ) -> impl Iterator<Item = Rank> {
        let columns = || self.iter().next().map_or(0, |(_, belief)| belief.arguments.len() + 1);
        let indexes = self.indexes.get_or_init(|| vec![OnceLock::new(); columns()].into());
        let build = move || {
            self.iter().map(|(rank, belief)| (belief.fingerprint(column as usize), rank)).collect()
        };
        let entries = indexes
            .get(column as usize)
            .into_iter()
            .flat_map(move |index| index.get_or_init(build).range((fingerprint, from)..));
        entries.take_while(move |entry| entry.0 == fingerprint).map(|entry| entry.1)
    }

    #[inline]
    fn built_indexes(&mut self) -> impl Iterator<Item = (usize, &mut Index)> {
        let indexes = self.indexes.get_mut().map_or(&mut [][..], |indexes| indexes);
        indexes
            .iter_mut()
            .enumerate()
            .filter_map(|(column, index)| Some((column, index.get_mut()?)))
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
        for (column, index) in self.built_indexes() {
            index.insert((belief.fingerprint(column), rank));
        }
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
        for (column, index) in self.built_indexes() {
            index.remove(&(belief.fingerprint(column), rank));
        }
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

    /// Closes the gaps, which changes ranks.
    pub fn compact(&mut self) {
        self.entries.retain(Option::is_some);
        self.indexes = OnceLock::new();
    }
}

//! The facts and rules of one predicate, in order, with indexes that are built when first needed.

use std::sync::OnceLock;

use super::index::Index;
use super::{Belief, Mask, Signature};
use crate::language::code::shape;
use crate::term::{Arguments, Term};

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

/// Narrows a search to the entries that may match a query. The default takes all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Key {
    /// For [`Signature::admits`].
    bits: u32,
    indexed: Option<IndexKey>,
}

/// A fingerprint in one of the indexes.
#[derive(Clone, Copy, Debug)]
struct IndexKey {
    index: u32,
    fingerprint: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// `None` for the room at the front, and where an entry was removed from the middle.
    places: Vec<Option<Belief>>,
    /// How many places are kept free at the front.
    room: usize,
    /// The rank of the first place after those.
    first: Rank,
    /// The union of the signatures of all that it has held.
    signatures: Signature,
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
    #[inline(always)]
    fn entries(&self) -> &[Option<Belief>] {
        &self.places[self.room..]
    }

    pub fn is_empty(&self) -> bool {
        self.live == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = (Rank, &Belief)> {
        (self.first..).zip(self.entries()).filter_map(|(rank, entry)| Some((rank, entry.as_ref()?)))
    }

    pub fn fact_count(&self) -> usize {
        self.live - self.rules
    }

    /// Its facts after the first `skipped`.
    pub fn facts_after(&self, skipped: usize) -> impl Iterator<Item = &Belief> {
        let leap = if self.entries().len() == self.fact_count() { skipped } else { 0 };
        let entries = self.entries().iter().skip(leap).flatten();
        entries.filter(|belief| !belief.is_rule).skip(skipped - leap)
    }

    /// A rank that has no place gives a number that is out of range, or is in the room at the front.
    #[inline(always)]
    fn place_of(&self, rank: Rank) -> usize {
        (rank.wrapping_sub(self.first) as usize).wrapping_add(self.room)
    }

    #[inline(always)]
    pub fn get(&self, rank: Rank) -> Option<&Belief> {
        self.places.get(self.place_of(rank))?.as_ref()
    }

    /// An entry, to change its annotations.
    pub fn get_mut(&mut self, rank: Rank) -> Option<&mut Belief> {
        let place = self.place_of(rank);
        self.places.get_mut(place)?.as_mut()
    }

    /// Its entry, if it has just one.
    #[inline(always)]
    pub fn only(&self) -> Option<&Belief> {
        if self.live == 1 { self.places.last()?.as_ref() } else { None }
    }

    /// Gives its only entry other ground arguments, and gives that entry's rank.
    #[inline]
    pub fn overwrite_only(&mut self, arguments: Arguments) -> Option<Rank> {
        self.indexes.take();
        let only = self.places.last_mut()?.as_mut()?;
        (only.arguments, only.signature) = (arguments, Signature::default());
        Some(self.first)
    }

    /// The key for a query with these arguments.
    #[inline(always)]
    pub fn key<'a>(&self, query: impl Iterator<Item = &'a Term> + Clone) -> Key {
        let indexed = if self.live <= SCAN_LIMIT { None } else { self.best_key(query.clone()) };
        Key { bits: if self.live > 1 { self.signatures.query_bits(query) } else { 0 }, indexed }
    }

    #[inline(never)]
    fn best_key<'a>(&self, query: impl Iterator<Item = &'a Term> + Clone) -> Option<IndexKey> {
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
    ) -> Option<IndexKey> {
        if mask.is_empty() {
            return None;
        }
        let slots = (0..).zip(self.indexes.get_or_init(Box::default).iter());
        let indexes =
            slots.map(|(number, it)| (number, it.get_or_init(|| Index::new(mask, self.iter()))));
        let key = |(number, index): (u32, &Index)| {
            Some(IndexKey { index: number, fingerprint: index.mask.fingerprint(query.clone())? })
        };
        match indexes.clone().find(|(_, index)| index.mask == mask) {
            Some(own) => key(own),
            None => indexes.filter_map(key).min_by_key(|&key| self.matches(key, POOR_MATCHES)),
        }
    }

    fn index(&self, key: IndexKey) -> Option<&Index> {
        self.indexes.get()?[key.index as usize].get()
    }

    /// How many entries are under a key, up to `most`.
    fn matches(&self, key: IndexKey, most: usize) -> usize {
        self.index(key).map_or(most, |it| it.ranks(key.fingerprint, Rank::MIN).take(most).count())
    }

    /// The entries that might unify with these arguments.
    pub fn candidates(&self, query: &[Term]) -> impl Iterator<Item = (Rank, &Belief)> + use<'_> {
        let key = self.key(query.iter());
        let from = move |rank| self.find(key, rank, |_| true);
        std::iter::successors(from(Rank::MIN), move |rank| from(rank + 1))
            .filter_map(|rank| Some((rank, self.get(rank)?)))
    }

    /// The first entry from rank `from` on that is under the key and is `wanted`. No entry is asked twice.
    #[inline(always)]
    pub fn find(
        &self,
        key: Key,
        from: Rank,
        mut wanted: impl FnMut(&Belief) -> bool,
    ) -> Option<Rank> {
        if let Some(indexed) = key.indexed {
            return self.look_up(indexed, from, &mut wanted);
        }
        let mut place = self.place_of(from.max(self.first));
        loop {
            if let Some(belief) = self.places.get(place)?
                && belief.signature.admits(key.bits)
                && wanted(belief)
            {
                return Some(self.first + (place - self.room) as Rank);
            }
            place += 1;
        }
    }

    #[inline(never)]
    fn look_up(
        &self,
        key: IndexKey,
        from: Rank,
        mut wanted: &mut dyn FnMut(&Belief) -> bool,
    ) -> Option<Rank> {
        let mut from = from.max(self.first);
        if from - self.first >= self.entries().len() as Rank {
            return None;
        }
        let index = self.index(key)?;
        // Entries with one key are often neighbours.
        let is_under_key =
            |belief: &&Belief| index.mask.fingerprint(belief.outline()) == Some(key.fingerprint);
        if let Some(belief) = self.get(from).filter(is_under_key) {
            if wanted(belief) {
                return Some(from);
            }
            from += 1;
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
        if self.is_empty() {
            self.first = rank;
        }
        let offset = rank.abs_diff(self.first) as usize;
        if (self.entries().len()..most_entries(count)).contains(&offset) {
            self.places.resize(self.room + offset, None);
        }
        self.insert(belief, false)
    }

    pub fn insert(&mut self, mut belief: Belief, front: bool) -> Rank {
        if belief.clause.is_none() {
            belief.is_ground = belief.arguments.iter().all(Term::is_ground);
            let shapes = (0..).zip(&belief.arguments).filter_map(|(at, it)| Some((at, shape(it)?)));
            belief.signature = Signature::of_entry(shapes);
        }
        self.signatures = self.signatures.union(belief.signature);
        let rank = if front { self.first - 1 } else { self.first + self.entries().len() as Rank };
        self.built_indexes().for_each(|index| index.insert(rank, &belief));
        self.rules += usize::from(belief.is_rule);
        self.live += 1;
        if self.places.capacity() == 0 {
            // Most predicates hold one belief, and there may be a great many agents.
            self.places.reserve_exact(1);
        }
        self.first = self.first.min(rank);
        if !front || self.places.is_empty() {
            self.places.push(Some(belief));
            return rank;
        }
        if self.room == 0 {
            self.room = self.places.len();
            self.places.splice(..0, std::iter::repeat_with(|| None).take(self.room));
        }
        self.room -= 1;
        self.places[self.room] = Some(belief);
        rank
    }

    pub fn remove(&mut self, rank: Rank) -> Option<Belief> {
        let place = self.place_of(rank);
        let belief = self.places.get_mut(place)?.take()?;
        self.built_indexes().for_each(|index| index.remove(rank, &belief));
        self.rules -= usize::from(belief.is_rule);
        self.live -= 1;
        while self.places.get(self.room).is_some_and(Option::is_none) {
            self.room += 1;
            self.first += 1;
        }
        while self.places.pop_if(|place| place.is_none()).is_some() {}
        self.room = self.room.min(self.places.len());
        // A table that is used as a queue gains room at the front without end.
        if self.room > most_entries(self.entries().len()) {
            self.places.drain(..std::mem::take(&mut self.room));
        }
        Some(belief)
    }

    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.entries().len() > most_entries(self.live)
    }

    /// Closes the gaps, which changes ranks and makes keys void.
    pub fn compact(&mut self) {
        self.places.retain(Option::is_some);
        self.room = 0;
        self.indexes = OnceLock::new();
    }
}

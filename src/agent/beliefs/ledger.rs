//! Which beliefs have changed since they were last stored, and putting stored ones back.
//!
//! A predicate's facts come from the program until the agent changes one. From then on the agent
//! has *claimed* it, and its stored facts take the place of the program's.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Annotations, Belief, Beliefs, Rank, Table};
use crate::language::code::{PredicateId, Trigger};
use crate::language::{Library, Predicate};
use crate::term::Term;

/// What is stored of one predicate.
#[derive(Debug)]
pub struct Shelf {
    /// As `functor/arity`.
    pub predicate: String,
    /// In order. `None` is the place of a rule, which itself comes from the program.
    pub entries: Vec<(Rank, Option<Term>)>,
}

/// A change to a [`Shelf`].
#[derive(Debug)]
pub enum BeliefChange {
    /// The shelf exists, even with nothing on it.
    Claim,
    /// The shelf, which is empty, is gone.
    Release,
    Put(Rank, Option<Term>),
    Remove(Rank),
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    claimed: FxHashSet<PredicateId>,
    /// Claimed, but not yet stored.
    new_claims: Vec<PredicateId>,
    /// The places that changed, and whether each held something before.
    changed: FxHashMap<(PredicateId, Rank), bool>,
    /// Where facts were stored that belong elsewhere under this program, and with no rank, the
    /// shelves of predicates that have been freed.
    misplaced: Vec<(String, Option<Rank>)>,
    /// Whether it only serves to start an agent that has no store.
    temporary: bool,
}

impl Ledger {
    fn claim(&mut self, predicate: PredicateId) {
        if self.claimed.insert(predicate) {
            self.new_claims.push(predicate);
        }
    }

    /// Notes whether a place held something to store before a change, and whether it does after.
    #[inline(never)]
    pub(super) fn note(&mut self, predicate: PredicateId, rank: Rank, before: bool, after: bool) {
        match self.changed.entry((predicate, rank)) {
            // What came and went between two saves costs nothing.
            Entry::Occupied(place) if !after && !place.get() => drop(place.remove()),
            Entry::Vacant(place) if before || after => drop(place.insert(before)),
            _ => {}
        }
    }
}

impl Belief {
    /// Its annotations as they are stored; `None` if it is only a percept.
    fn lasting_annotations(&self) -> Option<Annotations> {
        match &self.annotations {
            only @ Annotations::Source(_) => {
                (*only != Annotations::percept()).then(|| only.clone())
            }
            list => list.without(&Annotations::percept()).filter(Annotations::has_source),
        }
    }

    pub(super) fn lasts(&self) -> bool {
        self.lasting_annotations().is_some()
    }

    /// Its entry on a [`Shelf`], if it has one.
    fn entry(&self, library: &Library, predicate: PredicateId) -> Option<Option<Term>> {
        let annotations = self.lasting_annotations()?.list();
        Some((!self.is_rule).then(|| library.join(predicate, self.arguments.clone(), annotations)))
    }
}

/// The stored beliefs of one predicate: those on its own shelf, and those found on another.
type Found = (Vec<(Rank, Option<Belief>)>, Vec<Belief>);

impl Beliefs {
    /// Notes that all of a table's entries have left their places, or have `arrived` at new ones.
    pub(super) fn note_all(&mut self, predicate: PredicateId, arrived: bool) {
        let table = self.tables.get(predicate.0 as usize).and_then(Option::as_ref);
        let Some((ledger, table)) = self.ledger.as_mut().zip(table) else { return };
        for (rank, _) in table.iter().filter(|(_, belief)| belief.lasts()) {
            ledger.note(predicate, rank, !arrived, arrived);
        }
    }

    #[inline]
    pub fn has_unsaved(&self) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| {
            !(ledger.changed.is_empty()
                && ledger.new_claims.is_empty()
                && ledger.misplaced.is_empty())
        })
    }

    /// The predicates that have beliefs, or changes that are not stored yet.
    pub fn in_use(&self) -> impl Iterator<Item = PredicateId> {
        let unsaved = self.ledger.iter().flat_map(|ledger| {
            ledger.changed.keys().map(|(id, _)| *id).chain(ledger.new_claims.iter().copied())
        });
        self.tables().filter(|(_, table)| !table.is_empty()).map(|(id, _)| id).chain(unsaved)
    }

    /// Forgets a predicate that is not in use, since its number will go to another.
    pub fn release(&mut self, id: PredicateId, predicate: &Predicate) {
        self.tables.get_mut(id.0 as usize).and_then(Option::take);
        if let Some(ledger) = &mut self.ledger
            && ledger.claimed.remove(&id)
        {
            ledger.misplaced.push((predicate.to_string(), None));
        }
    }

    /// Gives each change since the last call, with the name of its shelf.
    pub fn take_unsaved(&mut self, library: &Library, mut take: impl FnMut(&str, BeliefChange)) {
        let Some(mut ledger) = self.ledger.take() else { return };
        for (predicate, rank) in std::mem::take(&mut ledger.misplaced) {
            take(&predicate, rank.map_or(BeliefChange::Release, BeliefChange::Remove));
        }
        let mut names = FxHashMap::default();
        for (predicate, rank) in std::mem::take(&mut ledger.changed).into_keys() {
            let name = names.entry(predicate).or_insert_with(|| {
                ledger.claim(predicate);
                library.predicate(predicate).to_string()
            });
            let entry =
                self.table(predicate).and_then(|it| it.get(rank)?.entry(library, predicate));
            take(name, entry.map_or(BeliefChange::Remove(rank), |it| BeliefChange::Put(rank, it)));
        }
        for predicate in std::mem::take(&mut ledger.new_claims) {
            let Shelf { predicate: name, entries } = self.shelf(library, predicate);
            take(&name, BeliefChange::Claim);
            entries
                .into_iter()
                .for_each(|(rank, entry)| take(&name, BeliefChange::Put(rank, entry)));
        }
        self.ledger = Some(ledger);
    }

    fn shelf(&self, library: &Library, predicate: PredicateId) -> Shelf {
        let entries = self.table(predicate).into_iter().flat_map(Table::iter);
        let entries = entries.filter_map(|(rank, it)| Some((rank, it.entry(library, predicate)?)));
        Shelf { predicate: library.predicate(predicate).to_string(), entries: entries.collect() }
    }

    /// What a store would hold once all changes were taken, for an agent that began with `initial`.
    pub fn shelves(&self, library: &Library, initial: &Self) -> Vec<Shelf> {
        let facts =
            |beliefs: &Self, id| beliefs.shelf(library, id).entries.into_iter().map(|it| it.1);
        let is_claimed = |&id: &PredicateId| match &self.ledger {
            Some(ledger) => ledger.claimed.contains(&id),
            None => initial.raises_events(library, id) || facts(self, id).ne(facts(initial, id)),
        };
        let claimed = library.predicates().map(|(id, _)| id).filter(is_claimed);
        claimed.map(|id| self.shelf(library, id)).collect()
    }

    /// Puts stored facts in place of the initial ones. With `stored`, it notes changes from now on.
    pub fn restore(&mut self, library: &Library, shelves: Vec<Shelf>, stored: bool) {
        let mut ledger = Box::new(Ledger { temporary: !stored, ..Ledger::default() });
        let mut found: BTreeMap<u32, Found> = BTreeMap::new();
        for Shelf { predicate: name, entries } in shelves {
            let mut alike =
                library.predicates().filter(|(_, it)| name.contains(it.functor.as_str()));
            let home = alike.find(|(_, it)| it.to_string() == name).map(|(id, _)| id);
            if let Some(home) = home {
                ledger.claimed.insert(home);
                found.entry(home.0).or_default();
            }
            for (rank, literal) in entries {
                let (owner, fact) = literal.and_then(|it| Belief::of(library, &it)).unzip();
                if let Some(home) = home.filter(|&home| owner.is_none_or(|owner| owner == home)) {
                    found.entry(home.0).or_default().0.push((rank, fact));
                    continue;
                }
                ledger.misplaced.push((name.clone(), Some(rank)));
                if let Some(owner) = owner {
                    found.entry(owner.0).or_default().1.extend(fact);
                }
            }
        }
        found.keys().for_each(|&predicate| ledger.claim(PredicateId(predicate)));
        self.ledger = Some(ledger);
        found.into_iter().for_each(|(predicate, found)| self.refill(PredicateId(predicate), found));
    }

    /// Facts get their old ranks back where they can, so that a restart need not write them again.
    fn refill(&mut self, predicate: PredicateId, (own, others): Found) {
        let initial = self.tables.get_mut(predicate.0 as usize).and_then(Option::take);
        let initial: Arc<Table> = initial.unwrap_or_default();
        let mut rules = initial.iter().filter(|(_, it)| it.is_rule).map(|(_, rule)| rule.clone());
        let count = own.len();
        for (rank, fact) in own {
            let entry = fact.or_else(|| rules.next());
            let placed = entry.map(|entry| self.table_mut(predicate).place(rank, entry, count));
            if let Some(ledger) = self.ledger.as_mut().filter(|_| placed != Some(rank)) {
                let ranks = placed.into_iter().chain([rank]);
                ledger.changed.extend(ranks.map(|rank| ((predicate, rank), true)));
            }
        }
        others.into_iter().chain(rules).for_each(|entry| drop(self.add(predicate, entry, false)));
    }

    /// Whether the program's initial facts of this predicate are news that a plan waits for.
    pub fn raises_events(&self, library: &Library, predicate: PredicateId) -> bool {
        self.table(predicate).is_some()
            && !library.relevant(Trigger::BeliefAdded, predicate).is_empty()
            && self.ledger.as_ref().is_none_or(|ledger| !ledger.claimed.contains(&predicate))
    }

    /// The initial events have been raised. Claiming their facts keeps that from happening twice.
    pub fn started(&mut self, library: &Library) {
        self.ledger.take_if(|ledger| ledger.temporary);
        if self.ledger.is_none() {
            return;
        }
        for (predicate, _) in library.predicates() {
            if self.raises_events(library, predicate) {
                self.ledger.iter_mut().for_each(|ledger| ledger.claim(predicate));
            }
        }
    }
}

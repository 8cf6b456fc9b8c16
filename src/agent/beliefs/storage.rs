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
pub struct StoredPredicate {
    /// As `functor/arity`.
    pub predicate: String,
    /// In order. `None` is the place of a rule, which itself comes from the program.
    pub entries: Vec<(Rank, Option<Term>)>,
}

/// A change to a [`StoredPredicate`].
#[derive(Debug)]
pub enum BeliefChange {
    /// The predicate is stored from now on, even while it has no facts.
    Claim,
    /// The predicate, which has no facts, is no longer stored.
    Release,
    Put(Rank, Option<Term>),
    Remove(Rank),
}

#[derive(Clone, Debug, Default)]
pub struct ChangeTracker {
    claimed: FxHashSet<PredicateId>,
    /// Claimed, but not yet stored.
    new_claims: Vec<PredicateId>,
    /// The places that changed, and whether each held something before.
    changed: FxHashMap<(PredicateId, Rank), bool>,
    /// Stored entries to delete: facts that this program files under another predicate, and, with
    /// no rank, whole predicates that have been freed.
    misplaced: Vec<(String, Option<Rank>)>,
    /// Whether it only serves to start an agent that has no store.
    temporary: bool,
}

impl ChangeTracker {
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
    fn persistent_annotations(&self) -> Option<Annotations> {
        match &self.annotations {
            only @ Annotations::Source(_) => {
                (*only != Annotations::percept()).then(|| only.clone())
            }
            list => list.without(&Annotations::percept()).filter(Annotations::has_source),
        }
    }

    pub(super) fn is_persistent(&self) -> bool {
        self.persistent_annotations().is_some()
    }

    /// Its entry in a [`StoredPredicate`], if it has one.
    fn entry(&self, library: &Library, predicate: PredicateId) -> Option<Option<Term>> {
        let annotations = self.persistent_annotations()?.list();
        Some((!self.is_rule).then(|| library.join(predicate, self.arguments.clone(), annotations)))
    }
}

/// The stored beliefs of one predicate: those stored under its name, and those stored under another.
type Found = (Vec<(Rank, Option<Belief>)>, Vec<Belief>);

impl Beliefs {
    /// Notes that all of a table's entries have left their places, or have `arrived` at new ones.
    pub(super) fn note_all(&mut self, predicate: PredicateId, arrived: bool) {
        let table = self.tables.get(predicate.0 as usize).and_then(Option::as_ref);
        let Some((tracker, table)) = self.tracker.as_mut().zip(table) else { return };
        for (rank, _) in table.iter().filter(|(_, belief)| belief.is_persistent()) {
            tracker.note(predicate, rank, !arrived, arrived);
        }
    }

    #[inline]
    pub fn has_unsaved(&self) -> bool {
        self.tracker.as_ref().is_some_and(|tracker| {
            !(tracker.changed.is_empty()
                && tracker.new_claims.is_empty()
                && tracker.misplaced.is_empty())
        })
    }

    /// The predicates that have beliefs, or changes that are not stored yet.
    pub fn in_use(&self) -> impl Iterator<Item = PredicateId> {
        let unsaved = self.tracker.iter().flat_map(|tracker| {
            tracker.changed.keys().map(|(id, _)| *id).chain(tracker.new_claims.iter().copied())
        });
        self.tables().filter(|(_, table)| !table.is_empty()).map(|(id, _)| id).chain(unsaved)
    }

    /// Forgets a predicate that is not in use, since its number will go to another.
    pub fn release(&mut self, id: PredicateId, predicate: &Predicate) {
        self.tables.get_mut(id.0 as usize).and_then(Option::take);
        if let Some(tracker) = &mut self.tracker
            && tracker.claimed.remove(&id)
        {
            tracker.misplaced.push((predicate.to_string(), None));
        }
    }

    /// Gives each change since the last call, with the name of its predicate.
    pub fn take_unsaved(&mut self, library: &Library, mut take: impl FnMut(&str, BeliefChange)) {
        let Some(mut tracker) = self.tracker.take() else { return };
        for (predicate, rank) in std::mem::take(&mut tracker.misplaced) {
            take(&predicate, rank.map_or(BeliefChange::Release, BeliefChange::Remove));
        }
        let mut names = FxHashMap::default();
        for (predicate, rank) in std::mem::take(&mut tracker.changed).into_keys() {
            let name = names.entry(predicate).or_insert_with(|| {
                tracker.claim(predicate);
                library.predicate(predicate).to_string()
            });
            let entry =
                self.table(predicate).and_then(|it| it.get(rank)?.entry(library, predicate));
            take(name, entry.map_or(BeliefChange::Remove(rank), |it| BeliefChange::Put(rank, it)));
        }
        for predicate in std::mem::take(&mut tracker.new_claims) {
            let StoredPredicate { predicate: name, entries } =
                self.stored_predicate(library, predicate);
            take(&name, BeliefChange::Claim);
            entries
                .into_iter()
                .for_each(|(rank, entry)| take(&name, BeliefChange::Put(rank, entry)));
        }
        self.tracker = Some(tracker);
    }

    fn stored_predicate(&self, library: &Library, predicate: PredicateId) -> StoredPredicate {
        let entries = self.table(predicate).into_iter().flat_map(Table::iter);
        let entries = entries.filter_map(|(rank, it)| Some((rank, it.entry(library, predicate)?)));
        StoredPredicate {
            predicate: library.predicate(predicate).to_string(),
            entries: entries.collect(),
        }
    }

    /// What a store would hold once all changes were taken, for an agent that began with `initial`.
    pub fn stored_predicates(&self, library: &Library, initial: &Self) -> Vec<StoredPredicate> {
        let facts = |beliefs: &Self, id| {
            beliefs.stored_predicate(library, id).entries.into_iter().map(|it| it.1)
        };
        let is_claimed = |&id: &PredicateId| match &self.tracker {
            Some(tracker) => tracker.claimed.contains(&id),
            None => initial.raises_events(library, id) || facts(self, id).ne(facts(initial, id)),
        };
        let claimed = library.predicates().map(|(id, _)| id).filter(is_claimed);
        claimed.map(|id| self.stored_predicate(library, id)).collect()
    }

    /// Puts stored facts in place of the initial ones. With `stored`, it notes changes from now on.
    pub fn restore(
        &mut self,
        library: &Library,
        stored_predicates: Vec<StoredPredicate>,
        stored: bool,
    ) {
        let mut tracker =
            Box::new(ChangeTracker { temporary: !stored, ..ChangeTracker::default() });
        let mut found: BTreeMap<u32, Found> = BTreeMap::new();
        for StoredPredicate { predicate: name, entries } in stored_predicates {
            let mut alike =
                library.predicates().filter(|(_, it)| name.contains(it.functor.as_str()));
            let home = alike.find(|(_, it)| it.to_string() == name).map(|(id, _)| id);
            if let Some(home) = home {
                tracker.claimed.insert(home);
                found.entry(home.0).or_default();
            }
            for (rank, literal) in entries {
                let (owner, fact) = literal.and_then(|it| Belief::of(library, &it)).unzip();
                if let Some(home) = home.filter(|&home| owner.is_none_or(|owner| owner == home)) {
                    found.entry(home.0).or_default().0.push((rank, fact));
                    continue;
                }
                tracker.misplaced.push((name.clone(), Some(rank)));
                if let Some(owner) = owner {
                    found.entry(owner.0).or_default().1.extend(fact);
                }
            }
        }
        found.keys().for_each(|&predicate| tracker.claim(PredicateId(predicate)));
        self.tracker = Some(tracker);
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
            if let Some(tracker) = self.tracker.as_mut().filter(|_| placed != Some(rank)) {
                let ranks = placed.into_iter().chain([rank]);
                tracker.changed.extend(ranks.map(|rank| ((predicate, rank), true)));
            }
        }
        others.into_iter().chain(rules).for_each(|entry| drop(self.add(predicate, entry, false)));
    }

    /// Whether the program's initial facts of this predicate should trigger plans at the start.
    pub fn raises_events(&self, library: &Library, predicate: PredicateId) -> bool {
        self.table(predicate).is_some()
            && !library.relevant(Trigger::BeliefAdded, predicate).is_empty()
            && self.tracker.as_ref().is_none_or(|tracker| !tracker.claimed.contains(&predicate))
    }

    /// The initial events have been raised. Claiming their facts keeps that from happening twice.
    pub fn started(&mut self, library: &Library) {
        self.tracker.take_if(|tracker| tracker.temporary);
        if self.tracker.is_none() {
            return;
        }
        for (predicate, _) in library.predicates() {
            if self.raises_events(library, predicate) {
                self.tracker.iter_mut().for_each(|tracker| tracker.claim(predicate));
            }
        }
    }
}

//! Keeping beliefs in step with what the environment reports.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Mind;
use super::beliefs::{ANYTHING, Annotations, Belief, Key, Rank, Table};
use super::bindings::Bindings;
use super::host::{Host, Level, Percepts};
use crate::language::code::PredicateId;
use crate::language::{Library, Predicate};
use crate::term::Term;

/// The percepts as they were given, from which to tell what has gone.
#[derive(Debug, Default)]
pub struct Perceived {
    /// Each row has a percept, and how many came before it.
    tables: FxHashMap<Predicate, Table>,
    arrivals: usize,
}

/// A percept, behind the number of those that came before it.
type Arrival = (usize, Term);

fn arrival(row: &Belief) -> Arrival {
    (row.arguments[1].as_number().unwrap_or_default() as usize, row.arguments[0].clone())
}

fn in_order(mut arrivals: Vec<Arrival>) -> impl Iterator<Item = Term> {
    arrivals.sort_unstable_by_key(|(number, _)| *number);
    arrivals.into_iter().map(|(_, percept)| percept)
}

/// Removes the rows under a key that are `doomed`.
fn remove_rows(table: &mut Table, key: Option<Key>, mut doomed: impl FnMut(&Belief) -> bool) {
    let mut from = Rank::MIN;
    while let Some(rank) = table.find(key, from, &mut doomed) {
        table.remove(rank);
        from = rank + 1;
    }
    if table.is_sparse() {
        table.compact();
    }
}

impl Perceived {
    /// All of them, the oldest first.
    pub fn iter(&self) -> impl Iterator<Item = Term> + use<> {
        in_order(self.tables.values().flat_map(Table::iter).map(|(_, row)| arrival(row)).collect())
    }

    fn insert(&mut self, percept: &Term) {
        let Some(predicate) = Predicate::of(percept) else { return };
        let table = self.tables.entry(predicate).or_default();
        let key = table.key([percept, &ANYTHING].into_iter());
        if table.find(key, Rank::MIN, |row| row.arguments[0] == *percept).is_none() {
            let row = [percept.clone(), self.arrivals.into()].into_iter().collect();
            table.insert(Belief::fact(row, Annotations::percept()), false);
            self.arrivals += 1;
        }
    }

    /// Takes out those that are not `current`: all, or only those that share a predicate with one.
    fn take_stale(&mut self, current: &[Term], all: bool) -> Vec<Arrival> {
        let (still, mut gone) = (current.iter().collect::<FxHashSet<_>>(), Vec::new());
        let mut is_stale = |row: &Belief| {
            let stale = !still.contains(&row.arguments[0]);
            gone.extend(stale.then(|| arrival(row)));
            stale
        };
        let mut sift = |table: &mut Table| remove_rows(table, None, &mut is_stale);
        if all {
            // A table that was empty already has been out of use since the last time.
            self.tables.retain(|_, table| !table.is_empty());
            self.tables.values_mut().for_each(sift);
        } else {
            for predicate in current.iter().filter_map(Predicate::of).collect::<FxHashSet<_>>() {
                self.tables.get_mut(&predicate).into_iter().for_each(&mut sift);
            }
        }
        gone
    }

    fn remove(&mut self, pattern: &Term) {
        let matches = |row: &Belief| {
            let mut bindings = Bindings::default();
            bindings.reserve(pattern.ceiling());
            bindings.unify(pattern, &row.arguments[0])
        };
        let is_emptied = |table: &mut Table| {
            remove_rows(table, table.key([pattern, &ANYTHING].into_iter()), matches);
            table.is_empty()
        };
        match Predicate::of(pattern) {
            Some(predicate) if self.tables.get_mut(&predicate).is_some_and(is_emptied) => {
                self.tables.remove(&predicate);
            }
            Some(_) => {}
            None => self.tables.retain(|_, table| !is_emptied(table)),
        }
    }
}

impl Mind {
    pub(super) fn perceive(&mut self, library: &Library, host: &mut dyn Host, percepts: Percepts) {
        let (current, whole) = match percepts {
            Percepts::Replace(current) => (current, true),
            Percepts::Update(current) => (current, false),
            Percepts::Add(percept) => return self.add_percept(library, host, &percept),
            Percepts::Remove(pattern) => {
                self.abolish(library, host, &pattern, Some(&Annotations::percept()));
                return self.percepts.remove(&pattern);
            }
        };
        for percept in in_order(self.percepts.take_stale(&current, whole)) {
            if let Some((predicate, fact)) = as_percept(library, &percept) {
                self.disbelieve(library, host, predicate, fact);
            }
        }
        current.iter().for_each(|percept| self.add_percept(library, host, percept));
    }

    fn add_percept(&mut self, library: &Library, host: &mut dyn Host, percept: &Term) {
        let Some((predicate, fact)) = as_percept(library, percept) else {
            return host
                .log(Level::Warning, &format!("the percept `{percept}` is not a ground literal"));
        };
        self.percepts.insert(percept);
        self.believe(library, host, predicate, fact);
    }
}

pub(super) fn as_percept(library: &Library, percept: &Term) -> Option<(PredicateId, Belief)> {
    let (predicate, arguments) = library.split(percept).filter(|_| percept.is_ground())?;
    Some((predicate, Belief::fact(arguments, Annotations::percept().with(percept.annotations()))))
}

//! Keeping beliefs in step with what the environment reports.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Mind;
use super::beliefs::{ANYTHING, Annotations, Belief, Rank, Table};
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

/// A row of [`Perceived`], with its arrival first.
type Arrival = (Term, Term);

fn in_order(mut rows: Vec<Arrival>) -> impl Iterator<Item = Term> {
    rows.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    rows.into_iter().map(|(_, percept)| percept)
}

/// Moves the percepts that are `doomed` out of a table, among those that may match a pattern.
fn extract(
    table: &mut Table,
    pattern: &Term,
    doomed: impl Fn(&Term) -> bool,
    gone: &mut Vec<Arrival>,
) {
    let query = [pattern.clone(), ANYTHING.clone()];
    let rows = table.candidates(&query).filter(|(_, row)| doomed(&row.arguments[0]));
    let ranks: smallvec::SmallVec<[Rank; 4]> = rows.map(|(rank, _)| rank).collect();
    gone.extend(ranks.into_iter().filter_map(|rank| table.remove(rank)).map(|row| arrival(&row)));
    if table.is_sparse() {
        table.compact();
    }
}

fn arrival(row: &Belief) -> Arrival {
    (row.arguments[1].clone(), row.arguments[0].clone())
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
        let mut sift =
            |table: &mut Table| extract(table, &ANYTHING, |it| !still.contains(it), &mut gone);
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
        let matches = |percept: &Term| {
            let mut bindings = Bindings::default();
            bindings.reserve(pattern.ceiling());
            bindings.unify(pattern, percept)
        };
        let is_emptied = |table: &mut Table| {
            extract(table, pattern, matches, &mut Vec::new());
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

//! Keeping beliefs in step with what the environment reports.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::agent::beliefs::{ANYTHING, Annotations, Belief, Key, Rank, Table};
use crate::agent::interface::{Host, Level, Percepts};
use crate::agent::state::MentalState;
use crate::language::code::PredicateId;
use crate::language::{Library, Predicate};
use crate::term::Term;

/// The percepts as they were given, from which to tell what has gone.
#[derive(Debug, Default)]
pub struct PerceptTables {
    /// The tables of each source. A row has a percept and its sequence number.
    sources: Vec<FxHashMap<Predicate, Table>>,
    arrivals: usize,
}

/// A percept with its sequence number.
type Arrival = (usize, Term);

fn arrival(row: &Belief) -> Arrival {
    (row.arguments[1].as_number().unwrap_or_default() as usize, row.arguments[0].clone())
}

fn in_order(mut arrivals: Vec<Arrival>) -> impl Iterator<Item = Term> {
    arrivals.sort_unstable_by_key(|(number, _)| *number);
    arrivals.into_iter().map(|(_, percept)| percept)
}

fn contains(table: &mut Table, percept: &Term) -> bool {
    let key = table.key([percept, &ANYTHING].into_iter());
    table.find(key, Rank::MIN, |row| row.arguments[0] == *percept).is_some()
}

impl PerceptTables {
    /// All of them, the oldest first.
    pub fn iter(&self) -> impl Iterator<Item = Term> + use<> {
        let rows = self.sources.iter().flat_map(|tables| tables.values()).flat_map(Table::iter);
        in_order(rows.map(|(_, row)| arrival(row)).collect())
    }

    fn tables(&mut self, source: usize) -> &mut FxHashMap<Predicate, Table> {
        if self.sources.len() <= source {
            self.sources.resize_with(source + 1, Default::default);
        }
        &mut self.sources[source]
    }

    fn insert(&mut self, source: usize, percept: &Term) {
        let Some(predicate) = Predicate::of(percept) else { return };
        let number = self.arrivals.into();
        let table = self.tables(source).entry(predicate).or_default();
        if !contains(table, percept) {
            let row = [percept.clone(), number].into_iter().collect();
            table.insert(Belief::fact(row, Annotations::percept()), false);
            self.arrivals += 1;
        }
    }

    /// Takes out the percepts that new ones replace, and gives those that no other source reports.
    fn take_replaced(&mut self, new: &Percepts) -> Vec<Arrival> {
        let (current, mut gone) = (new.current.iter().collect::<FxHashSet<_>>(), Vec::new());
        let mut remove_stale = |table: &mut Table| {
            let mut is_stale = |row: &Belief| {
                let stale = !current.contains(&row.arguments[0]);
                gone.extend(stale.then(|| arrival(row)));
                stale
            };
            let mut from = Rank::MIN;
            while let Some(rank) = table.find(Key::default(), from, &mut is_stale) {
                table.remove(rank);
                from = rank + 1;
            }
            if table.is_sparse() {
                table.compact();
            }
        };
        let tables = self.tables(new.source);
        if new.replace_all {
            // Frees the tables that have stayed empty since the previous update.
            tables.retain(|_, table| !table.is_empty());
            tables.values_mut().for_each(remove_stale);
        } else {
            let predicates: FxHashSet<_> = new.current.iter().filter_map(Predicate::of).collect();
            for predicate in predicates {
                tables.get_mut(&predicate).into_iter().for_each(&mut remove_stale);
            }
        }
        for (source, tables) in self.sources.iter_mut().enumerate() {
            if source != new.source && !tables.is_empty() {
                gone.retain(|(_, percept)| {
                    let table = Predicate::of(percept).and_then(|it| tables.get_mut(&it));
                    !table.is_some_and(|table| contains(table, percept))
                });
            }
        }
        gone
    }
}

impl MentalState {
    pub fn perceive(&mut self, library: &Library, host: &mut dyn Host, new: Percepts) {
        for percept in in_order(self.percepts.take_replaced(&new)) {
            if let Some((predicate, fact)) = as_percept(library, &percept) {
                self.disbelieve(library, host, predicate, fact);
            }
        }
        for percept in &new.current {
            if let Some((predicate, fact)) = as_percept(library, percept) {
                self.percepts.insert(new.source, percept);
                self.believe(library, host, predicate, fact);
            } else {
                let text = format!("the percept `{percept}` is not a ground literal");
                host.log(Level::Warning, &text);
            }
        }
    }
}

pub fn as_percept(library: &Library, percept: &Term) -> Option<(PredicateId, Belief)> {
    let (predicate, arguments) = library.split(percept).filter(|_| percept.is_ground())?;
    Some((predicate, Belief::fact(arguments, Annotations::percept().with(percept.annotations()))))
}

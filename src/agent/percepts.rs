//! Keeping beliefs in step with what the environment reports.

use rustc_hash::FxHashSet;

use super::Mind;
use super::beliefs::{Annotations, Belief};
use super::bindings::Bindings;
use super::host::{Host, Level, Percepts};
use crate::language::code::PredicateId;
use crate::language::{Library, Predicate};
use crate::term::Term;

impl Mind {
    pub(super) fn perceive(&mut self, library: &Library, host: &mut dyn Host, percepts: Percepts) {
        let (current, whole) = match percepts {
            Percepts::Replace(current) => (current, true),
            Percepts::Update(current) => (current, false),
            Percepts::Add(percept) => return self.add_percept(library, host, &percept),
            Percepts::Remove(pattern) => {
                self.abolish(library, host, &pattern, Some(&Annotations::percept()));
                return self.percepts.retain(|percept| !matches_alone(&pattern, percept));
            }
        };
        let still: FxHashSet<&Term> = current.iter().collect();
        let updated: FxHashSet<Option<Predicate>> =
            if whole { FxHashSet::default() } else { current.iter().map(Predicate::of).collect() };
        let stale = |percept: &Term| {
            !still.contains(percept) && (whole || updated.contains(&Predicate::of(percept)))
        };
        for percept in self.percepts.extract_if(.., stale).collect::<Vec<_>>() {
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
        self.percepts.insert(percept.clone());
        self.believe(library, host, predicate, fact);
    }
}

pub(super) fn as_percept(library: &Library, percept: &Term) -> Option<(PredicateId, Belief)> {
    let (predicate, arguments) = library.split(percept).filter(|_| percept.is_ground())?;
    Some((predicate, Belief::fact(arguments, Annotations::percept().with(percept.annotations()))))
}

fn matches_alone(pattern: &Term, ground: &Term) -> bool {
    let mut bindings = Bindings::default();
    bindings.reserve(pattern.ceiling());
    bindings.unify(pattern, ground)
}

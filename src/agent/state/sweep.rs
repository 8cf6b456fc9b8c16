//! Freeing the code and the predicates that an agent's edits have left unused.

use rustc_hash::FxHashSet;

use super::MentalState;
use crate::agent::intentions::Intention;
use crate::language::Library;
use crate::language::code::ClauseId;

/// A sweep visits every plan, frame and belief. To spread that cost, the next sweep waits for one
/// edit for every so many items that the last one visited.
const SEEN_PER_EDIT: usize = 8;

impl MentalState {
    /// Called after each edit. A removed plan may still be running, so its code is only freed here.
    pub fn sweep(&mut self, library: &mut Library, editor: &Intention) {
        if let Some(left) = self.extras().edits_until_sweep.checked_sub(1) {
            self.extras().edits_until_sweep = left;
            return;
        }
        let (mut clauses, mut predicates) = (FxHashSet::default(), FxHashSet::default());
        let mut seen = library.plans().len();
        for intention in self.agenda.iter().chain([editor]) {
            clauses.extend(intention.clauses());
            predicates.extend(intention.frames.iter().map(|frame| frame.predicate));
            seen += intention.frames.len();
        }
        for (_, belief) in self.beliefs.iter() {
            clauses.extend(belief.clause);
            seen += 1;
        }
        predicates.extend(self.beliefs.in_use());
        for (id, predicate) in library.keep_only(clauses, predicates) {
            self.beliefs.release(id, &predicate);
        }
        self.extras().edits_until_sweep = seen / SEEN_PER_EDIT;
    }
}

impl Intention {
    /// All the code that it refers to.
    fn clauses(&self) -> impl Iterator<Item = ClauseId> {
        let options = self.attempts.iter().flat_map(|it| it.failed.iter().chain(&it.current));
        let exceptions = self.attempts.iter().flat_map(|it| &it.exception).chain(&self.exception);
        let places =
            self.frames.iter().map(|it| it.place).chain(exceptions.filter_map(|it| it.place));
        places.map(|place| place.clause).chain(options.map(|(clause, _)| *clause))
    }
}

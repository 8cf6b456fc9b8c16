//! Freeing the code and the predicates that an agent's edits have left unused.

use rustc_hash::FxHashSet;

use super::Mind;
use super::intention::Intention;
use crate::language::Library;
use crate::language::code::ClauseId;

/// A sweep looks at everything, so it waits for one edit for every so many things that it last saw.
const SEEN_PER_EDIT: usize = 8;

impl Mind {
    /// Follows an edit. A removed plan may still be running, so only this can tell when it is gone.
    pub(super) fn sweep(&mut self, library: &mut Library, editor: &Intention) {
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
        let faults = self.attempts.iter().flat_map(|it| &it.fault).chain(&self.fault);
        let places = self.frames.iter().map(|it| it.place).chain(faults.filter_map(|it| it.place));
        places.map(|place| place.clause).chain(options.map(|(clause, _)| *clause))
    }
}

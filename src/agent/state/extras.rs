//! The state of features that most agents never use. It takes no room until one of them is.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::MentalState;
use crate::agent::actions::{Bookmarks, Collections};
use crate::agent::intentions::{Intention, IntentionId};
use crate::term::{Symbol, Term};

#[derive(Default)]
pub struct Extras {
    /// For the goal at a depth of an intention, the intention that waits out its `hard_deadline`.
    pub deadlines: FxHashMap<(IntentionId, usize), IntentionId>,
    pub collections: Collections,
    pub bookmarks: Bookmarks,
    /// The properties of each namespace.
    pub properties: BTreeMap<Symbol, BTreeMap<Term, Term>>,
    /// How often it has compared arithmetic that has no value.
    pub bad_comparisons: u64,
    /// The branch that takes over the turn of the intention that has just forked.
    pub next_branch: Option<Box<Intention>>,
    pub edits_until_sweep: usize,
    /// Whether `+jag_sleeping` was posted last, and not `+jag_awaking`.
    pub asleep: bool,
    pub verdict: Verdict,
}

/// What a test runner needs to know of the time since it last asked.
#[derive(Debug, Default)]
pub struct Verdict {
    pub assertions: usize,
    /// The first assertion that did not hold, or failure that nothing handled.
    pub failure: Option<String>,
}

impl MentalState {
    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }
}

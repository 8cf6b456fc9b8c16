//! The state of features that most agents never use. It takes no room until one of them is.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Mind;
use super::actions::{Bookmarks, Collections};
use super::intention::IntentionId;
use crate::term::{Symbol, Term};

#[derive(Default)]
pub struct Extras {
    /// For the goal at a depth of an intention, the intention that waits out its `hard_deadline`.
    pub deadlines: FxHashMap<(IntentionId, usize), IntentionId>,
    pub collections: Collections,
    pub bookmarks: Bookmarks,
    /// The properties of each namespace.
    pub properties: BTreeMap<Symbol, BTreeMap<Term, Term>>,
    /// The files that `.include` has brought in, and into which namespace.
    pub included: FxHashSet<(String, Symbol)>,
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

impl Mind {
    pub(super) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }
}

//! The plans for one event, and an index for when there are many.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use super::Library;
use super::code::ClauseId;

/// Up to this many plans, looking at each beats an index.
const SCAN_LIMIT: usize = 16;

/// The plans that may handle an event, in the order to try them.
#[derive(Clone, Debug, Default)]
pub struct Relevant {
    plans: Vec<ClauseId>,
    /// How many are `learn` plans. Those come first.
    pub learned: usize,
    index: OnceLock<Box<Index>>,
}

/// The plans' positions, sorted by the shape that each wants of one argument, if it wants any.
#[derive(Clone, Debug)]
struct Index {
    argument: Option<u32>,
    positions: Vec<(Option<u32>, usize)>,
}

impl std::ops::Deref for Relevant {
    type Target = [ClauseId];

    #[inline]
    fn deref(&self) -> &[ClauseId] {
        &self.plans
    }
}

impl Relevant {
    pub(super) fn insert(&mut self, position: usize, plan: ClauseId, learns: bool) {
        self.plans.insert(position, plan);
        self.learned += usize::from(learns);
        self.index.take();
    }

    pub(super) fn remove(&mut self, plan: ClauseId) {
        if let Some(position) = self.plans.iter().position(|&other| other == plan) {
            self.plans.remove(position);
            self.learned -= usize::from(position < self.learned);
            self.index.take();
        }
    }

    /// A position at or after `from`, before which no plan fits arguments with these shapes.
    #[inline(always)]
    pub fn skip_mismatches(
        &self,
        library: &Library,
        from: usize,
        shape_at: impl Fn(u32) -> Option<u32>,
    ) -> usize {
        if self.is_indexed() { self.look_up(library, from, &shape_at) } else { from }
    }

    #[inline(always)]
    pub fn is_indexed(&self) -> bool {
        self.len() > SCAN_LIMIT
    }

    fn look_up(
        &self,
        library: &Library,
        from: usize,
        shape_at: &dyn Fn(u32) -> Option<u32>,
    ) -> usize {
        let Index { argument, positions } = &**self.index.get_or_init(|| self.index(library));
        let Some(shape) = argument.and_then(shape_at) else { return from };
        let first = |wanted| {
            let next = positions.get(positions.partition_point(|&entry| entry < (wanted, from)));
            next.filter(|entry| entry.0 == wanted).map_or(self.len(), |entry| entry.1)
        };
        first(Some(shape)).min(first(None))
    }

    /// Indexes the argument in which the plans differ most.
    fn index(&self, library: &Library) -> Box<Index> {
        let shapes = |&id| library.clause(id).shapes.iter().copied();
        let distinct: FxHashSet<(u32, u32)> = self.iter().flat_map(shapes).collect();
        let variety = |argument: &u32| distinct.iter().filter(|it| it.0 == *argument).count();
        let last = distinct.iter().map(|it| it.0).max();
        let argument = last.and_then(|last| (0..=last).max_by_key(variety));
        let wanted = |id| shapes(id).find(|it| Some(it.0) == argument).map(|it| it.1);
        let mut positions: Vec<_> = self.iter().map(wanted).zip(0..).collect();
        positions.sort_unstable();
        Box::new(Index { argument, positions })
    }
}

//! An index of the goals on an agent's stacks, for an agent that searches among many intentions.

use smallvec::SmallVec;

use super::Agenda;
use crate::agent::beliefs::{ANYTHING, Annotations, Belief, Rank, Table};
use crate::language::Library;
use crate::term::Term;

/// Up to this many intentions, looking at each is quicker than keeping an index.
const SCAN_LIMIT: usize = 32;
/// Indexing an intention costs about as much as scanning it this many times. So it is indexed only
/// after it has stayed unchanged for that many searches.
const SEARCHES_BEFORE_INDEXING: u8 = 4;

#[derive(Clone, Debug, Default)]
struct Entry {
    /// Its goals' places in the table.
    ranks: SmallVec<[Rank; 2]>,
    /// While it is not indexed: how many searches there have been since it last changed.
    searches: Option<u8>,
}

#[derive(Debug, Default)]
pub struct GoalIndex {
    /// Each goal, with the index of its intention.
    goals: Table,
    /// By the intention's index.
    entries: Vec<Entry>,
    /// The intentions that have changed lately. Every search looks at them.
    unindexed: Vec<u32>,
}

impl GoalIndex {
    /// Notes that an intention may have other goals now.
    #[inline(never)]
    pub fn touch(&mut self, index: u32) {
        let length = self.entries.len().max(index as usize + 1);
        self.entries.resize_with(length, Entry::default);
        if self.entries[index as usize].searches.replace(0).is_none() {
            self.unindexed.push(index);
        }
    }

    fn of(agenda: &Agenda) -> Box<Self> {
        let mut goal_index = Box::<Self>::default();
        agenda.iter().for_each(|intention| goal_index.touch(intention.id.index));
        goal_index
    }

    /// Removes stale entries, and indexes the intentions that have stopped changing.
    fn refresh(&mut self, library: &Library, agenda: &Agenda) {
        self.unindexed.retain(|&index| {
            let entry = &mut self.entries[index as usize];
            entry.ranks.drain(..).for_each(|rank| drop(self.goals.remove(rank)));
            let searches = entry.searches.take().map_or(0, |searches| searches + 1);
            let Some(intention) = agenda.get(index) else { return false };
            if searches < SEARCHES_BEFORE_INDEXING {
                entry.searches = Some(searches);
                return true;
            }
            for (_, frame) in intention.visible(library) {
                let goal = frame.literal(library, &intention.bindings).with_annotations(Term::Nil);
                let row = [goal, (index as usize).into()].into_iter().collect();
                entry.ranks.push(self.goals.insert(Belief::fact(row, Annotations::own()), false));
            }
            false
        });
    }

    fn holders(&self, pattern: &Term) -> Vec<u32> {
        let query = [pattern.clone(), ANYTHING.clone()];
        let filed =
            self.goals.candidates(&query).filter_map(|(_, row)| row.arguments[1].as_number());
        let mut all: Vec<u32> =
            filed.map(|index| index as u32).chain(self.unindexed.clone()).collect();
        all.sort_unstable();
        all.dedup();
        all
    }
}

impl Agenda {
    /// The indexes of the intentions that may have a goal that matches.
    pub fn holders(&mut self, library: &Library, pattern: &Term) -> Vec<u32> {
        let known = self.goal_index.take().filter(|goal_index| !goal_index.goals.is_sparse());
        if self.len() <= SCAN_LIMIT {
            return self.iter().map(|intention| intention.id.index).collect();
        }
        let mut goal_index = known.unwrap_or_else(|| GoalIndex::of(self));
        goal_index.refresh(library, self);
        let holders = goal_index.holders(pattern);
        // The index is not told when an intention ends, so its entries are marked stale here.
        holders.iter().filter(|&&it| self.get(it).is_none()).for_each(|&it| goal_index.touch(it));
        self.goal_index = Some(goal_index);
        holders
    }
}

//! The goals that a deliberation has to look at.
//!
//! An agent with many goals sets aside those that cannot affect a decision: the idle, those that run
//! with no rival, and those that queue. So the cost of a change does not grow with their number.

use std::collections::BTreeSet;

use super::{Goals, Instance, Need};
use crate::agent::beliefs::{Details, PredicateSet};
use crate::agent::intentions::{IntentionId, QueryLog, Watchers};
use crate::agent::interface::Ticket;
use crate::language::declarations::Declarations;

/// So few goals cost less to look at than to set aside.
pub(super) const FEW_GOALS: usize = 16;

/// The goals of one type that call for work, and have been set aside because none may start.
#[derive(Default)]
pub(super) struct Queue {
    pub goals: BTreeSet<usize>,
    /// A goal that inhibits them all.
    pub inhibitor: Option<IntentionId>,
    /// Whether that goal or the type's cardinality kept out all newcomers at the last decision.
    pub closed: bool,
}

impl Goals {
    /// Calls for a new decision, because something has happened to this goal.
    pub(super) fn mark_changed(&mut self, id: IntentionId) {
        self.needs_decision = true;
        if let Some(index) = self.instances.get_index_of(&id) {
            self.make_candidate(index);
        }
    }

    fn make_candidate(&mut self, index: usize) {
        let goal = &mut self.instances[index];
        if std::mem::take(&mut goal.aside) {
            self.queues[goal.declared].goals.remove(&index);
            self.aside_topics.remove(ticket(index));
            self.candidates.push(index);
        }
    }

    /// Makes the oldest goals of a queue candidates again.
    pub(super) fn promote_queued(&mut self, declared: usize, count: usize) {
        for _ in 0..count {
            let Some(&index) = self.queues[declared].goals.first() else { return };
            self.make_candidate(index);
        }
    }

    /// Sorts the candidates by age, and removes those that have ended.
    pub(super) fn compact_candidates(&mut self) {
        // This renumbers all goals, so it waits until it removes a good share of them.
        if self.ended * 2 > self.instances.len() {
            self.instances.retain(|_, goal| !goal.ended);
            self.instances.values_mut().for_each(|goal| goal.aside = false);
            self.queues.iter_mut().for_each(|queue| queue.goals.clear());
            (self.ended, self.aside_read, self.aside_topics) = (0, 0, Watchers::default());
            self.candidates.clear();
            self.candidates.extend(0..self.instances.len());
        } else {
            self.candidates.retain(|&index| !self.instances[index].ended);
            self.candidates.sort_unstable();
        }
    }

    /// Called after a decision. A subgoal stays a candidate, since it is exempt from some inhibitions
    /// and its commitment protects its parent.
    pub(super) fn set_aside(&mut self, declarations: &Declarations) {
        if self.candidates.len() <= FEW_GOALS {
            return;
        }
        self.candidates.retain(|&index| {
            let goal = &mut self.instances[index];
            let (declared, queue) = (goal.declared, &mut self.queues[goal.declared]);
            let is_wanted = goal.is_wanted();
            goal.aside = goal.parent.is_none()
                && !goal.ended
                && goal.read.is_some()
                && match (goal.running, is_wanted) {
                    (true, _) => is_wanted && has_no_rival(declarations, declared),
                    (false, true) => queue.closed && queue.goals.insert(index),
                    (false, false) => true,
                };
            if goal.aside {
                goal.inhibitor = None;
                self.aside_read |= goal.interest();
                goal.listen(index, &mut self.aside_topics);
            }
            !goal.aside
        });
    }

    /// Called after a review, in which a goal that is still aside may have looked at other beliefs.
    pub(super) fn reviewed(&mut self, index: usize) {
        let goal = &self.instances[index];
        if goal.aside {
            self.aside_read |= goal.interest();
            self.aside_topics.remove(ticket(index));
            goal.listen(index, &mut self.aside_topics);
        }
    }

    /// The goals to review after these changes, oldest first; `None` if those are just the candidates.
    pub(super) fn concerned(
        &self,
        changed: PredicateSet,
        details: Option<Details>,
    ) -> Option<Vec<usize>> {
        (self.aside_read & changed != 0).then(|| {
            let Some(details) = details.filter(|it| it.others & self.aside_read == 0) else {
                return (0..self.instances.len()).collect();
            };
            let facts = details.facts.iter();
            let aside =
                facts.flat_map(|(channel, fact)| self.aside_topics.concerned(*channel, fact));
            let mut all =
                Vec::from_iter(aside.map(|it| it.index as usize).chain(self.candidates.clone()));
            all.sort_unstable();
            all.dedup();
            all
        })
    }

    /// The beliefs whose change calls for a deliberation.
    pub(super) fn watched(&self) -> PredicateSet {
        let creations = self.creations.iter().filter_map(|creation| creation.read);
        let all = creations.chain(self.candidates.iter().map(|&it| self.instances[it].interest()));
        all.fold(self.arcs_read | self.aside_read, |all, read| all | read)
    }
}

impl Instance {
    fn listen(&self, index: usize, watchers: &mut Watchers) {
        let exact = self.topics.clone().filter(|_| !matches!(self.need, Need::Paused(_)));
        let topics = exact.unwrap_or_else(|| QueryLog::default().topics(self.interest()));
        watchers.add(ticket(index), topics);
    }
}

/// A goal's key in [`Watchers`].
fn ticket(index: usize) -> Ticket {
    Ticket { index: index as u32, serial: 0 }
}

fn has_no_rival(declarations: &Declarations, declared: usize) -> bool {
    let goal = &declarations.goals[declared];
    let mut arcs = declarations.goals.values().flat_map(|other| &other.inhibited_by);
    goal.cardinality.is_none() && goal.inhibited_by.is_empty() && arcs.all(|arc| arc.by != declared)
}

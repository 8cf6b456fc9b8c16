//! The goals that a deliberation has to look at.
//!
//! An agent with many goals sets aside those that cannot sway a decision: the idle, those that run
//! with no rival, and those that queue. So the cost of a change does not grow with their number.

use std::collections::BTreeSet;

use super::{Goals, Instance, Need};
use crate::agent::beliefs::Details;
use crate::agent::host::Ticket;
use crate::agent::intention::IntentionId;
use crate::agent::topics::{Asked, Watchers};
use crate::agent::waiting::Interest;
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
    pub(super) fn stir(&mut self, id: IntentionId) {
        self.unsettled = true;
        if let Some(index) = self.instances.get_index_of(&id) {
            self.recall(index);
        }
    }

    fn recall(&mut self, index: usize) {
        let goal = &mut self.instances[index];
        if std::mem::take(&mut goal.aside) {
            self.queues[goal.declared].goals.remove(&index);
            self.aside_topics.remove(ticket(index));
            self.front.push(index);
        }
    }

    /// Brings the oldest goals of a queue to the front.
    pub(super) fn recall_queued(&mut self, declared: usize, count: usize) {
        for _ in 0..count {
            let Some(&index) = self.queues[declared].goals.first() else { return };
            self.recall(index);
        }
    }

    /// Leaves the front in order of age, with no goal that has ended.
    pub(super) fn tidy(&mut self) {
        // This renumbers all goals, so it waits until it removes a good share of them.
        if self.ended * 2 > self.instances.len() {
            self.instances.retain(|_, goal| !goal.ended);
            self.instances.values_mut().for_each(|goal| goal.aside = false);
            self.queues.iter_mut().for_each(|queue| queue.goals.clear());
            (self.ended, self.aside_read, self.aside_topics) = (0, 0, Watchers::default());
            self.front.clear();
            self.front.extend(0..self.instances.len());
        } else {
            self.front.retain(|&index| !self.instances[index].ended);
            self.front.sort_unstable();
        }
    }

    /// Follows a decision. A subgoal stays, since it is exempt from some arcs and passes on a commitment.
    pub(super) fn set_aside(&mut self, declarations: &Declarations) {
        if self.front.len() <= FEW_GOALS {
            return;
        }
        self.front.retain(|&index| {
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

    /// Follows a review, in which a goal that is still aside may have looked at other beliefs.
    pub(super) fn reviewed(&mut self, index: usize) {
        let goal = &self.instances[index];
        if goal.aside {
            self.aside_read |= goal.interest();
            self.aside_topics.remove(ticket(index));
            goal.listen(index, &mut self.aside_topics);
        }
    }

    /// The goals to review after these changes, oldest first; `None` if the front is enough.
    pub(super) fn concerned(
        &self,
        changed: Interest,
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
                Vec::from_iter(aside.map(|it| it.index as usize).chain(self.front.clone()));
            all.sort_unstable();
            all.dedup();
            all
        })
    }

    /// The beliefs whose change calls for a deliberation.
    pub(super) fn watched(&self) -> Interest {
        let creations = self.creations.iter().filter_map(|creation| creation.read);
        let all = creations.chain(self.front.iter().map(|&it| self.instances[it].interest()));
        all.fold(self.arcs_read | self.aside_read, |all, read| all | read)
    }
}

impl Instance {
    fn listen(&self, index: usize, watchers: &mut Watchers) {
        let exact = self.topics.clone().filter(|_| !matches!(self.need, Need::Paused(_)));
        let topics = exact.unwrap_or_else(|| Asked::default().topics(self.interest()));
        watchers.add(ticket(index), topics);
    }
}

/// What a goal is known by among watchers.
fn ticket(index: usize) -> Ticket {
    Ticket { index: index as u32, serial: 0 }
}

fn has_no_rival(declarations: &Declarations, declared: usize) -> bool {
    let goal = &declarations.goals[declared];
    let mut arcs = declarations.goals.values().flat_map(|other| &other.inhibited_by);
    goal.cardinality.is_none() && goal.inhibited_by.is_empty() && arcs.all(|arc| arc.by != declared)
}

//! Finding goals on the stacks of an agent's intentions, and acting on those intentions.

use crate::agent::bindings::Bindings;
use crate::agent::intentions::{Awaited, Intention, IntentionId, Stage, Wait};
use crate::agent::interface::{Exception, Host, ReplyTo};
use crate::agent::machine::{Flow, Machine, Stop};
use crate::agent::state::{MentalState, Progress};
use crate::language::code::{Op, Trigger};
use crate::term::Term;

/// A goal on a stack.
pub struct Found {
    pub id: IntentionId,
    pub depth: usize,
    /// It stands alone.
    pub goal: Term,
    /// Whether it has a plan yet.
    pub intended: bool,
}

/// The reverse of [`Intention::handle`].
pub fn from_handle(handle: &Term) -> Option<(IntentionId, usize)> {
    let mut numbers = handle.items().filter_map(Term::as_number);
    let id = IntentionId { index: numbers.next()? as u32, serial: numbers.next()? as u32 };
    Some((id, numbers.next()? as usize))
}

impl Machine<'_> {
    /// All intentions, the oldest first.
    pub(super) fn intentions(&self) -> Vec<&Intention> {
        let mut all: Vec<_> = self.state.agenda.iter().chain([&*self.intention]).collect();
        all.sort_unstable_by_key(|intention| intention.id.serial);
        all
    }

    pub fn intention_with(&self, id: IntentionId) -> Option<&Intention> {
        self.state.agenda.get(id.index).or(Some(self.intention)).filter(|found| found.id == id)
    }

    /// An intention, the one that it is a branch of, and so on.
    pub fn with_ancestors<'s>(&'s self, of: &'s Intention) -> impl Iterator<Item = &'s Intention> {
        std::iter::successors(Some(of), |intention| {
            let ReplyTo::Intention(ticket) = intention.reply_to else { return None };
            let parent = self.state.agenda.get(ticket.index)?;
            parent.wait.as_ref().is_some_and(|wait| wait.ticket == ticket).then_some(parent)
        })
    }

    /// The achievement goals that match a pattern; those of one intention from the bottom up.
    pub(super) fn find_goals(&mut self, pattern: &Term) -> Vec<Found> {
        let wanted = self.library.split(pattern).map(|(predicate, _)| predicate);
        let mut scratch = Bindings::default();
        let pattern = scratch.attach(&self.intention.bindings.detach(pattern));
        let mut found = Vec::new();
        let holders = self.state.agenda.holders(self.library, &pattern);
        let pattern = pattern.or_default_namespace();
        let others = holders.into_iter().filter_map(|index| self.state.agenda.get(index));
        for intention in others.chain([&*self.intention]) {
            for (depth, frame) in intention.visible(self.library) {
                let is_goal = matches!(frame.trigger, Trigger::Achieve | Trigger::AchieveFailed);
                if !is_goal
                    || frame.stage == Stage::Branch
                    || wanted.is_some_and(|it| it != frame.predicate)
                    || (depth == intention.depth() && self.is_finishing(intention))
                {
                    continue;
                }
                let goal =
                    intention.bindings.detach(&frame.literal(self.library, &intention.bindings));
                if scratch.matches_alone(&pattern, &goal) {
                    let intended =
                        frame.stage == Stage::Running || frame.trigger != Trigger::Achieve;
                    found.push(Found { id: intention.id, depth, goal, intended });
                }
            }
        }
        found.sort_by_key(|found| found.id.serial);
        found
    }

    /// Whether its top plan has run its last statement, and waits only for a turn in which to end.
    fn is_finishing(&self, intention: &Intention) -> bool {
        let place = intention.top().place;
        intention.id != self.intention.id
            && intention.wait.is_none()
            && !intention.suspended
            && intention.resume.is_next_statement()
            && matches!(
                self.library.clause(place.clause).ops.get(place.next as usize),
                Some(Op::Finish)
            )
    }

    /// Changes an intention, if it is still there. It may be the running one.
    fn change(
        &mut self,
        id: IntentionId,
        change: impl FnOnce(&mut MentalState, &mut dyn Host, &mut Intention),
    ) {
        if id == self.intention.id {
            change(self.state, self.host, self.intention);
        } else if self.intention_with(id).is_some()
            && let Some(mut other) = self.state.agenda.take(id.index)
        {
            change(self.state, self.host, &mut other);
            self.state.agenda.put(other);
        }
    }

    fn report_goals(&mut self, id: IntentionId, from: usize, progress: Progress) {
        let library = self.library;
        if library.watches_goals {
            self.change(id, |state, host, it| {
                state.report_goal_states(library, host, it, from, progress, None)
            });
        }
    }

    /// Drops intentions, of which the running one may be one, or a branch of one.
    pub(super) fn drop_intentions(&mut self, mut ids: Vec<IntentionId>) -> Flow {
        ids.dedup();
        for &id in &ids {
            self.report_goals(id, 0, Progress::Dropped);
            self.state.drop_intention(self.host, id);
        }
        if ids.contains(&self.intention.id) || self.is_orphan() {
            self.drop_self()
        } else {
            Flow::Next
        }
    }

    /// Ends goals as achieved, or with a failure: in each intention, the first that is given.
    pub(super) fn end_goals(
        &mut self,
        mut goals: Vec<(IntentionId, usize)>,
        exception: Option<Box<Exception>>,
    ) -> Flow {
        goals.dedup_by_key(|(id, _)| *id);
        let mut own = None;
        for (id, depth) in goals {
            self.report_goals(id, depth + 1, Progress::Dropped);
            if id == self.intention.id {
                own = Some(depth);
            } else if self.intention_with(id).is_some() {
                self.state.end_goal(self.host, id, depth, exception.clone());
            }
        }
        match own {
            _ if self.is_orphan() => self.drop_self(),
            Some(depth) => {
                self.intention.top_mut().place = self.place_in_plan();
                self.end_goal(depth, exception)
            }
            None => Flow::Next,
        }
    }

    /// Suspends or resumes the intentions that have these goals, with their branches.
    pub(super) fn set_suspended(
        &mut self,
        goals: &[(IntentionId, usize)],
        suspended: bool,
    ) -> Flow {
        let mut ids: Vec<IntentionId> = goals.iter().map(|(id, _)| *id).collect();
        let mut next = 0;
        while let Some(&id) = ids.get(next) {
            let named = goals.get(next).map(|(_, depth)| *depth);
            next += 1;
            let Some(intention) = self.intention_with(id).filter(|it| it.suspended != suspended)
            else {
                continue;
            };
            if let Some(Wait { awaited: Awaited::Branches { running, .. }, .. }) =
                intention.wait.as_deref()
            {
                ids.extend(running);
            }
            self.change(id, |_, _, intention| {
                (intention.suspended, intention.suspended_itself) = (suspended, false)
            });
            match named {
                _ if !self.library.watches_goals => {}
                _ if !suspended => self.report_resumption(id),
                Some(depth) => self.report_suspension(id, depth),
                None => {}
            }
        }
        if self.intention.suspended { Flow::Stop(Stop::Yield) } else { Flow::Next }
    }

    /// Whether the running intention is a branch that nothing waits for any more.
    fn is_orphan(&self) -> bool {
        matches!(self.intention.reply_to, ReplyTo::Intention(_))
            && self.with_ancestors(self.intention).count() == 1
    }

    fn drop_self(&mut self) -> Flow {
        self.intention.exception = None;
        Flow::Stop(Stop::Failed)
    }
}

//! What keeps a goal that is to be done once from starting again: work that may have been done.

use smallvec::SmallVec;

use super::Instance;
use crate::agent::intentions::{Intention, IntentionId, Wait};
use crate::agent::interface::{Failure, Host, Level, Ticket};
use crate::agent::state::MentalState;
use crate::language::Library;

type GoalIds = SmallVec<[IntentionId; 2]>;

/// An action or a delegation whose outcome has not come.
pub(super) struct Effect {
    /// The goals that are to be done once, and whose plans it is part of.
    goals: GoalIds,
    /// Its deadline, once no plan waits for it any more.
    deadline: Option<std::time::Duration>,
}

impl Instance {
    /// Whether its plans have stopped, and may not start again as things stand.
    pub(super) fn is_held_back(&self) -> bool {
        !self.running && (self.in_doubt || !self.effects.is_empty())
    }
}

impl MentalState {
    /// The goals that are to be done once, and that an intention works for.
    fn once_only_goals(&mut self, library: &Library, intention: &Intention) -> GoalIds {
        let served = self.goals.is_some().then(|| self.served_goal(intention)).flatten();
        let (Some(served), Some(goals)) = (served, &self.goals) else { return GoalIds::new() };
        let is_once_only =
            |id: &IntentionId| self.goal_type(library, *id).is_some_and(|goal| goal.is_once_only());
        goals.with_ancestors(served).filter(is_once_only).collect()
    }

    /// An intention has begun work that may change something.
    pub(in crate::agent) fn begin_effect(
        &mut self,
        library: &Library,
        intention: &Intention,
        ticket: Ticket,
    ) {
        let goals = self.once_only_goals(library, intention);
        if !goals.is_empty() {
            goals.iter().for_each(|&id| self.instance(id).effects.push(ticket));
            self.goals().effects.insert(ticket, Effect { goals, deadline: None });
        }
    }

    /// A plan has stopped waiting for such work. Its deadline stays, since the goals still wait for it.
    pub(in crate::agent) fn abandon_effect(&mut self, wait: &Wait) {
        if let Some(effect) = self.goals.as_mut().and_then(|it| it.effects.get_mut(&wait.ticket)) {
            effect.deadline = wait.deadline;
            self.waiting.add_deadline(wait.ticket, wait.deadline);
        }
    }

    /// The outcome under this ticket has come, or never will.
    #[inline]
    pub(in crate::agent) fn end_effect(&mut self, ticket: Ticket, in_doubt: bool) {
        let Some(effect) = self.goals.as_mut().and_then(|it| it.effects.remove(&ticket)) else {
            return;
        };
        self.waiting.remove_deadline(ticket, effect.deadline);
        for id in effect.goals {
            self.instance(id).effects.retain(|it| *it != ticket);
            self.instance(id).in_doubt |= in_doubt;
            self.reconsider_stopped(id);
        }
    }

    /// An intention has met a failure that is in doubt. That stays so even if a plan handles it.
    pub(in crate::agent) fn note_doubt(&mut self, library: &Library, intention: &Intention) {
        for id in self.once_only_goals(library, intention) {
            self.instance(id).in_doubt = true;
        }
    }

    /// Has a goal reviewed, unless its plans are under way.
    pub(super) fn reconsider_stopped(&mut self, id: IntentionId) {
        if !self.instance(id).running {
            self.instance(id).read = None;
            self.goals().mark_changed(id);
        }
    }

    /// A goal has ended, so these outcomes no longer matter to it.
    pub(super) fn forget_effects(&mut self, id: IntentionId, tickets: Vec<Ticket>) {
        for ticket in tickets {
            let Some(effect) = self.goals().effects.get_mut(&ticket) else { continue };
            effect.goals.retain(|it| *it != id);
            if effect.goals.is_empty() {
                self.end_effect(ticket, false);
            }
        }
    }

    /// Whether a goal waits for the outcome under this ticket, to know if it may start again.
    pub(in crate::agent) fn decides_restart(&self, ticket: Ticket) -> bool {
        let Some(goals) = &self.goals else { return false };
        let ids = goals.effects.get(&ticket).into_iter().flat_map(|effect| &effect.goals);
        ids.filter_map(|&id| goals.live(id)).any(|goal| !goal.running && !goal.in_doubt)
    }

    pub(in crate::agent) fn is_goal_held_back(&self, id: IntentionId) -> bool {
        self.goals.as_ref().and_then(|goals| goals.live(id)).is_some_and(Instance::is_held_back)
    }

    /// A goal would start again, but is in doubt. It waits for its target, or else fails.
    pub(super) fn stop_in_doubt(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        intention: Box<Intention>,
        failure: Failure,
    ) {
        let instance = self.instance(intention.id);
        let (goal, failure) =
            (library.predicate(instance.predicate), Failure { in_doubt: true, ..failure });
        if library.declarations.goals[instance.declared].target.is_some() {
            host.log(Level::Warning, &format!("{goal} only waits for its target now: {failure}"));
            self.park(host, intention, None);
        } else {
            host.log(
                Level::Warning,
                &format!("{goal} failed, and will not start again: {failure}"),
            );
            self.end_intention(host, intention, Some(failure));
        }
    }
}

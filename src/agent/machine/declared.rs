//! Where running plans meet declared goals.

use super::Machine;
use crate::agent::beliefs::PredicateSet;
use crate::agent::bindings::Renaming;
use crate::agent::interface::{Failure, Level};
use crate::language::code::ClauseId;
use crate::language::declarations::GoalKind;
use crate::term::{Arguments, symbol};

pub fn target_missed() -> Failure {
    Failure::named(symbol!("target_missed"), "the plan ended, but the goal's target does not hold")
}

impl Machine<'_> {
    /// Tests a condition on the top frame's arguments, and gives them as it bound them.
    pub fn test(&mut self, condition: ClauseId, read: &mut PredicateSet) -> Option<Arguments> {
        let (frame, mark) = (self.intention.top(), self.intention.bindings.mark());
        let slots = frame.arguments..frame.start.slots;
        for slot in slots.clone() {
            let argument = self.bindings().slot(slot).clone();
            self.bindings().push(argument);
        }
        let (holds, looked_at) = self.ask(condition, mark.slots);
        *read |= looked_at;
        if holds.is_none() {
            let place = self.library.clause(condition).place(0);
            let text =
                format!("{place}: the condition takes too long to test, and counts as false");
            self.host.log(Level::Warning, &text);
        }
        let (bindings, mut renaming) = (self.bindings(), Renaming::new(0, 0));
        let answer = (holds == Some(true))
            .then(|| slots.map(|slot| bindings.copy(bindings.slot(slot), &mut renaming)).collect());
        bindings.rewind(mark);
        answer
    }

    /// The target has come true under the running plans, so their learned choices have succeeded.
    pub fn credit_choices(&mut self) {
        while self.intention.episode.open.is_some() && !self.intention.frames.is_empty() {
            self.close_choice(true);
            let depth = self.intention.depth();
            self.intention.truncate(depth);
        }
    }

    /// Whether the plan that has just ended is a declared goal's, and has left its target unmet.
    pub(super) fn misses_target(&mut self) -> bool {
        if self.intention.depth() > 0 || self.in_lookahead {
            return false;
        }
        let goal = self.state.goal_type(self.library, self.intention.id);
        let Some((goal, target)) = goal.and_then(|goal| Some((goal, goal.target?))) else {
            return false;
        };
        let is_answered = goal.kind == GoalKind::Query
            && self.intention.top().literal(self.library, &self.intention.bindings).is_ground();
        !goal.repeat && !is_answered && self.test(target, &mut 0).is_none()
    }
}

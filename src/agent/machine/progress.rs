//! Which goal each `^!goal` event is about, and its reason. Both are as in Jason.
//!
//! None of this runs unless the program mentions these events.

use super::{Flow, Machine};
use crate::agent::actions::wait_reason;
use crate::agent::intentions::{Awaited, Frame, Intention, IntentionId, Stage, Wait};
use crate::agent::interface::Failure;
use crate::agent::state::Progress;
use crate::language::code::Trigger;
use crate::term::{Symbol, Term, symbol};

impl Machine<'_> {
    /// Reports on the top frame's goal. Gives a flow if look-ahead switches to another path instead.
    #[cold]
    pub(super) fn observe(&mut self, progress: Progress) -> Option<Flow> {
        let recovers = progress == Progress::Executing
            && self.intention.top().trigger == Trigger::AchieveFailed;
        self.observe_with(progress, recovers.then(|| symbol!("has_failure_plan")))
    }

    /// As [`Machine::observe`], for a goal that has failed. `cause` is given only for the goal that failed first.
    #[cold]
    pub(super) fn observe_failure(
        &mut self,
        is_handled: bool,
        cause: Option<&Failure>,
    ) -> Option<Flow> {
        let reason = cause.map(|failure| match failure.error.as_str() {
            "no_applicable" => symbol!("no_applicable_plan"),
            "no_relevant" => symbol!("no_relevant_plan"),
            "fail_goal" | "deadline_reached" => symbol!("drop_by_fail_goal"),
            _ => failure.error.clone(),
        });
        self.observe_with(if is_handled { Progress::Recovering } else { Progress::Failed }, reason)
    }

    fn observe_with(&mut self, progress: Progress, reason: Option<Symbol>) -> Option<Flow> {
        if !self.state.observes(self.library, self.intention.top()) {
            return None;
        }
        let (reason, mut reported) = (reason.map(Term::Atom), false);
        let elsewhere = self.effect(|machine| {
            let Self { library, state, intention, host, .. } = machine;
            state.report_goal_states(
                library,
                *host,
                intention,
                intention.depth(),
                progress,
                reason.as_ref(),
            );
            reported = true;
            Flow::Next
        });
        (!reported).then_some(elsewhere)
    }

    /// Reports that the running intention begins to wait, and says whether there was anything to report.
    #[cold]
    pub(super) fn report_wait(&mut self, wait: &Wait) -> bool {
        let Some(reason) = why_waiting(self.intention, wait) else { return false };
        self.report_innermost(self.intention.id, Progress::Waiting, Some(reason));
        true
    }

    #[cold]
    pub(super) fn report_end_of_wait(&mut self, wait: &Wait) {
        let reason = match (&wait.awaited, &wait.target) {
            (Awaited::Action(_), Some(action)) => {
                let reason =
                    Term::structure(symbol!("action_executed"), [self.bindings().resolve(action)]);
                let Self { library, state, intention, host, .. } = self;
                return state.report_goal_states(
                    library,
                    *host,
                    intention,
                    0,
                    Progress::Executing,
                    Some(&reason),
                );
            }
            (Awaited::Answer | Awaited::Delegation, _) => {
                Some(Term::structure(symbol!("ask_answer"), [wait.ticket.to_term()]))
            }
            _ => None,
        };
        self.report_innermost(self.intention.id, Progress::Executing, reason);
    }

    /// An intention that was waiting reports the goal that `.suspend` named, at this depth.
    #[cold]
    pub fn report_suspension(&mut self, id: IntentionId, named: usize) {
        let reason = Term::Atom(symbol!("suspend_ia"));
        let Some(intention) = self.intention_with(id) else { return };
        if intention.wait.as_ref().is_none_or(|wait| matches!(wait.awaited, Awaited::Action(_))) {
            return self.report_innermost(id, Progress::Suspended, Some(reason));
        }
        let goal = self.goal_of(intention, &intention.frames[named]);
        self.state.post_state(self.library, self.host, &goal, Progress::Suspended, Some(&reason));
    }

    #[cold]
    pub fn report_resumption(&mut self, id: IntentionId) {
        let Some(intention) = self.intention_with(id) else { return };
        let then = match (intention.wait.as_deref(), &intention.resume) {
            (Some(Wait { awaited: Awaited::Branches { .. }, .. }), _) => return,
            (Some(wait), _) => why_waiting(intention, wait).map(|it| (Progress::Waiting, Some(it))),
            (None, resume) if resume.is_next_statement() => Some((Progress::Executing, None)),
            // It reports for itself, once it has a plan or has ended its wait.
            (None, _) => None,
        };
        let resumed = (Progress::Resumed, Some(Term::Atom(symbol!("resume_ia"))));
        for (progress, reason) in [resumed].into_iter().chain(then) {
            self.report_innermost(id, progress, reason);
        }
    }

    /// Reports on the goal whose plan an intention is running, which a branch shares with its parent.
    fn report_innermost(&mut self, id: IntentionId, progress: Progress, reason: Option<Term>) {
        let Some(intention) = self.intention_with(id) else { return };
        // The branch that watches a goal condition stands for no goal, and the search ends there.
        let is_own = |frame: &Frame| {
            !self.library.is_hidden_goal(frame.predicate)
                || frame.stage == Stage::Branch && frame.trigger == Trigger::GoalState
        };
        let innermost = (self.with_ancestors(intention))
            .find_map(|it| Some((it, it.frames.iter().rfind(|frame| is_own(frame))?)));
        if let Some((holder, frame)) = innermost.filter(|it| it.1.trigger == Trigger::Achieve) {
            let goal = self.goal_of(holder, frame);
            self.state.post_state(self.library, self.host, &goal, progress, reason.as_ref());
        }
    }

    fn goal_of(&self, intention: &Intention, frame: &Frame) -> Term {
        intention.bindings.detach(&frame.literal(self.library, &intention.bindings))
    }
}

/// `None` if it is only for its own branches or goals, which report for themselves.
fn why_waiting(intention: &Intention, wait: &Wait) -> Option<Term> {
    let reason = match &wait.awaited {
        Awaited::Branches { .. } | Awaited::Deliberation => return None,
        Awaited::Action(_) => Term::structure(symbol!("action"), wait.target.clone()),
        Awaited::Answer | Awaited::Delegation => Term::Atom(symbol!("waiting_ask")),
        Awaited::Time => wait_reason(intention, wait),
        Awaited::Event(_, subject) | Awaited::Formula(subject) => {
            wait_reason(intention, wait).with_annotations(Term::list([subject.clone()]))
        }
    };
    Some(intention.bindings.resolve(&reason))
}

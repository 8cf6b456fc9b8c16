//! Subgoals as events.
//!
//! `!g` posts a [`GoalEvent`] to the agent itself. The event waits for its turn in the agent's queue,
//! and the goal's end comes back to the plan as an [`OutcomeEvent`]. A declared goal gets an intention
//! of its own, as a goal from outside does. Any other goes on top of the plan that waits for it.
//!
//! [`Machine::takes_short_cut`] alone decides when both events are taken up at once, without being built.

use super::{Flow, MAX_DEPTH, MAX_SLOTS, Machine, Stop};
use crate::agent::beliefs::Annotations;
use crate::agent::bindings::Mark;
use crate::agent::intentions::{Awaited, Intention, Resume, Wait};
use crate::agent::interface::{Event, Exception, GoalEvent, OutcomeEvent, ReplyTo};
use crate::agent::state::{Progress, too_many_intentions};
use crate::language::SCOPE;
use crate::language::code::{Focus, Fork, PredicateId, Subject, Trigger};
use crate::term::{Arguments, Term, collect_arguments};

impl Machine<'_> {
    /// Whether an event for this intention would be the next thing to happen anyway: nothing else is
    /// waiting, or nothing else may run, as in look-ahead and in a step that is half done.
    #[inline(always)]
    pub(super) fn takes_short_cut(&self) -> bool {
        self.alone
            || self.in_lookahead
            || self.state.step.has_effect
            || self.state.allows_short_cut && !self.has_other_work()
    }

    /// `!g`, `!!g`, or a `?g` that no belief answers.
    #[inline(never)]
    pub(super) fn post(&mut self, trigger: Trigger, goal: &Subject, focus: Focus) -> Flow {
        if focus == Focus::New {
            return self.effect(|machine| machine.spawn(trigger, goal));
        }
        self.end_query();
        if trigger == Trigger::Test {
            self.extend_step();
        }
        let floor = self.bindings().mark();
        match goal {
            Subject::Known { predicate, arguments, annotations: None }
                if self.state.goals.is_none() && self.takes_short_cut() =>
            {
                self.push(arguments);
                self.push_frame(trigger, *predicate, floor, Annotations::own)
            }
            _ => self.post_goal_event(trigger, goal, floor),
        }
    }

    #[inline(never)]
    fn post_goal_event(&mut self, trigger: Trigger, goal: &Subject, floor: Mark) -> Flow {
        let Some((predicate, annotations)) = self.push_subject(goal) else { return Flow::Fail };
        if trigger == Trigger::Achieve && self.needs_own_intention(predicate) {
            return self.effect(|machine| machine.post_declared(predicate, &annotations, floor));
        }
        if self.is_past_limit() {
            return self.refuse_goal();
        }
        let arguments = &self.pop_arguments(floor);
        self.intention.top_mut().place = self.place;
        self.intention.adopt(GoalEvent {
            trigger,
            predicate,
            arguments,
            annotations,
            reply_to: ReplyTo::Plan,
        });
        self.posted(predicate)
    }

    fn pop_arguments(&mut self, floor: Mark) -> Arguments {
        let bindings = self.bindings();
        let arguments = collect_arguments(
            (floor.slots..bindings.len()).map(|slot| bindings.slot(slot).clone()),
        );
        bindings.rewind(floor);
        arguments
    }

    /// A declared goal does, unless it is posted by an atomic plan or by a plan for the same goal.
    fn needs_own_intention(&mut self, predicate: PredicateId) -> bool {
        self.state.goals.is_some()
            && self.library.declarations.goal(predicate).is_some()
            && self.intention.atomic_depth.is_none()
            && !self
                .state
                .served_goal(self.intention)
                .is_some_and(|parent| self.state.is_goal_of(parent, predicate))
    }

    /// Posts a declared goal whose arguments are above `floor`, and waits for its outcome.
    fn post_declared(
        &mut self,
        predicate: PredicateId,
        annotations: &Annotations,
        floor: Mark,
    ) -> Flow {
        let (content, ticket) = (self.detach(floor.slots, annotations), self.ticket());
        let target = Some(self.library.join(predicate, self.pop_arguments(floor), Term::Nil));
        let parent = self.state.served_goal(self.intention);
        let goal = GoalEvent::new(
            predicate,
            &content.arguments,
            content.annotations,
            ReplyTo::Intention(ticket),
        );
        let id = self.state.post_goal(self.library, self.host, goal);
        self.state.set_parent_goal(id, parent);
        let awaited = Awaited::Branches { running: vec![id], kind: Fork::All, exception: None };
        self.wait(Wait { target, ..Wait::new(ticket, awaited) })
    }

    #[inline(never)]
    fn spawn(&mut self, trigger: Trigger, goal: &Subject) -> Flow {
        if self.state.agenda.is_full() {
            return self.fail_statement(Some(too_many_intentions()));
        }
        let floor = self.bindings().len();
        let Some((predicate, annotations)) = self.push_subject(goal) else { return Flow::Fail };
        let content = self.detach(floor, &annotations);
        self.state.post(self.library, self.host, Event { trigger, predicate, content });
        Flow::Next
    }

    #[inline(always)]
    fn is_past_limit(&self) -> bool {
        let Intention { frames, bindings, .. } = &*self.intention;
        frames.len() >= MAX_DEPTH || bindings.len() >= MAX_SLOTS || self.has_oversized_term()
    }

    /// Adds a frame for an event whose arguments are in place above `floor`.
    #[inline(always)]
    pub(super) fn push_frame(
        &mut self,
        trigger: Trigger,
        predicate: PredicateId,
        floor: Mark,
        annotations: impl FnOnce() -> Annotations,
    ) -> Flow {
        if self.is_past_limit() {
            return self.refuse_goal();
        }
        self.intention.top_mut().place = self.place;
        self.intention.push_frame(trigger, predicate, floor, annotations);
        self.posted(predicate)
    }

    #[cold]
    fn refuse_goal(&mut self) -> Flow {
        if self.has_oversized_term() {
            return self.refuse_oversized_term();
        }
        self.fail_on_limit(format!(
            "goals nest more than {MAX_DEPTH} plans, or {MAX_SLOTS} variables, deep"
        ))
    }

    /// The top frame is a new event. Tells whatever watches for it, and has a plan selected.
    #[inline(always)]
    pub(super) fn posted(&mut self, predicate: PredicateId) -> Flow {
        if self.library.watches_goals
            && let Some(elsewhere) = self.observe(Progress::Pending)
        {
            return elsewhere;
        }
        if self.state.is_watched(predicate) {
            return self.effect(Self::announce);
        }
        self.await_selection()
    }

    pub(super) fn announce(&mut self) -> Flow {
        let frame = self.intention.top();
        let content = self.detach(frame.arguments, &frame.annotations);
        self.state.notify(
            self.library,
            &Event { trigger: frame.trigger, predicate: frame.predicate, content },
        );
        self.await_selection()
    }

    #[inline(always)]
    fn await_selection(&mut self) -> Flow {
        if self.may_go_on() { self.open_next_plan() } else { self.queue_goal() }
    }

    #[inline(never)]
    fn queue_goal(&mut self) -> Flow {
        // The goal of a scope only leads to the body of its plan, which is in one step with the context.
        let yields = self.should_yield()
            && !self
                .library
                .predicate(self.intention.top().predicate)
                .functor
                .as_str()
                .starts_with(SCOPE);
        if !yields && self.takes_short_cut() {
            return self.select();
        }
        self.intention.resume = Resume::Select;
        Flow::Stop(if yields { Stop::Yield } else { Stop::Dispatch })
    }

    /// Tells the top plan that its subgoal is achieved. The two shared their variables, so no value goes back.
    #[inline(never)]
    pub(super) fn post_success(&mut self) -> Flow {
        let yields = self.end_turn() != Flow::Next;
        self.intention.resume = Resume::Outcome(None, Box::new(Ok(Term::Nil).into()));
        Flow::Stop(if yields { Stop::Yield } else { Stop::Dispatch })
    }

    /// Tells the top plan that its subgoal has failed. As in Jason, nothing else runs meanwhile.
    #[inline(never)]
    pub(super) fn post_failure(&mut self, cause: Box<Exception>) -> Flow {
        let (outcome, committed) = (Err(cause.failure.clone()), self.intention.committed_depth > 0);
        let event = OutcomeEvent { outcome, committed, cause: Some(cause) };
        self.go_to(self.intention.top().place);
        self.intention.resume = Resume::Outcome(None, Box::new(event));
        Flow::Stop(Stop::Dispatch)
    }
}

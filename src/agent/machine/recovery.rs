//! Failure: other options first, then `-!g` plans, and so on down the stack.

use std::borrow::Cow;
use std::fmt::Write;

use super::{Flow, Machine, Stop};
use crate::agent::actions::plans_from;
use crate::agent::bindings::shift;
use crate::agent::host::{Failure, Level};
use crate::agent::intention::{Fault, Frame, Origin, Place, Stage};
use crate::agent::watching::Progress;
use crate::language::code::Trigger;
use crate::term::{Symbol, Term, symbol};

/// How many options one goal tries before its failure goes up.
const MAX_ATTEMPTS: usize = 1_000;
/// How many goals of a stack go into the log.
const LOGGED_GOALS: usize = 12;

impl Machine<'_> {
    /// No alternative is left: a context is false, or a statement has failed.
    #[inline]
    pub(super) fn exhausted(&mut self) -> Flow {
        if self.is_overgrown() {
            return self.refuse_overgrown();
        }
        if self.intention.top().stage != Stage::Selecting {
            return self.fail_statement(None);
        }
        if let Some(complaint) = self.mind.solver.complaint.take() {
            self.warn(&complaint);
        }
        self.mind.solver.clear();
        self.next_plan()
    }

    /// Logs a likely mistake in the running clause. Look-ahead leaves no trace, not even this.
    pub fn warn(&mut self, text: &str) {
        if !self.looking {
            let place = self.clause().place(self.place.next.saturating_sub(1));
            self.host.log(Level::Warning, &format!("{place}: {text}"));
        }
    }

    /// A stated limit is passed. No other option is tried, for each might run away as far.
    #[cold]
    pub fn exceed(&mut self, limit: String) -> Flow {
        if self.asking {
            return Flow::Stop(Stop::Pause);
        }
        self.effect(|machine| {
            machine.intention.committed_depth = machine.intention.frames.len();
            machine.fail_statement(Some(Failure::named(symbol!("resource_limit"), limit)))
        })
    }

    /// Fails the statement being run, for this reason or for the one that goes with its kind.
    pub fn fail_statement(&mut self, failure: Option<Failure>) -> Flow {
        let fault = self.blame_statement(failure);
        self.fail(fault)
    }

    /// The fault of the statement being run.
    #[inline(always)]
    pub fn blame_statement(&mut self, failure: Option<Failure>) -> Box<Fault> {
        let place = self.mind.solver.place_in_plan(self.place);
        let site = self.library.clause(place.clause).site(place.next.saturating_sub(1));
        let code = site.map_or(Term::Nil, |site| {
            self.intention.bindings.detach(&shift(&site.code, place.base))
        });
        let failure = failure.unwrap_or_else(|| {
            let error = site.map_or(symbol!("constraint_failed"), |site| site.error.clone());
            let message = self
                .mind
                .solver
                .complaint
                .take()
                .map_or(Cow::Borrowed(explain(&error)), Cow::Owned);
            Failure::named(error, message)
        });
        self.intention.top_mut().place = place;
        Fault::at(failure, code, Some(place))
    }

    /// The top frame's event has no applicable plan, or none that is untried.
    pub(super) fn no_plan(&mut self) -> Flow {
        let frame = self.intention.top();
        let (trigger, relevant) =
            (frame.trigger, !self.library.relevant(frame.trigger, frame.predicate).is_empty());
        let (error, message): (_, std::borrow::Cow<str>) = match trigger {
            Trigger::BeliefAdded | Trigger::BeliefRemoved | Trigger::GoalState => {
                return self.pop_frame();
            }
            Trigger::AchieveFailed | Trigger::TestFailed => return self.effect(Self::abandon),
            _ if let Some(fault) =
                self.intention.top_attempts().and_then(|attempts| attempts.fault.take()) =>
            {
                return self.fail(fault);
            }
            Trigger::Test => (
                symbol!("test_goal_failed"),
                "no belief, rule or plan answers the test goal".into(),
            ),
            Trigger::Achieve if relevant => {
                (symbol!("no_applicable"), "no plan for the goal is applicable".into())
            }
            Trigger::Achieve => {
                let goal = self.intention.top().literal(self.library, &self.intention.bindings);
                let (name, arity) =
                    (goal.functor().map_or("", |it| it.as_str()), goal.arguments().len());
                (
                    symbol!("no_relevant"),
                    format!("there is no plan for the goal {name}/{arity}").into(),
                )
            }
        };
        let (frames, bindings) = (&self.intention.frames, &self.intention.bindings);
        let goal = bindings.detach(&self.intention.top().literal(self.library, bindings));
        let code = if trigger == Trigger::Test { goal.with_annotations(Term::Nil) } else { goal };
        let place = frames.iter().rev().nth(1).map(|caller| caller.place);
        self.fail(Fault::at(Failure::named(error, message), code, place))
    }

    /// As in Jason, a `-!g` plan that exists but does not apply ends the whole intention.
    fn abandon(&mut self) -> Flow {
        if let Some(mut fault) = self.intention.fault.take() {
            fault.stack = self.goal_stack();
            let goal = self.library.predicate(self.intention.top().predicate);
            self.report(&fault, &format!("no -!{goal} plan applies, so the intention is dropped"));
            self.intention.fault = Some(fault);
        }
        if self.library.watches_goals {
            self.mind.goals_are(self.library, self.host, self.intention, 0, Progress::Failed, None);
        }
        Flow::Stop(Stop::Failed)
    }

    /// Carries a failure down the stack, to the first goal that can do something about it.
    pub fn fail(&mut self, mut fault: Box<Fault>) -> Flow {
        self.mind.solver.abandon();
        if fault.failure.in_doubt && !self.looking {
            self.intention.commit();
            self.mind.note_doubt(self.library, self.intention);
        }
        if self.mind.chooser.as_ref().is_some_and(|chooser| chooser.has_offers()) {
            self.chooser().take_offers();
        }
        let is_unanswered = !fault.failure.informative;
        self.intention.episode.spoilt |=
            fault.failure.excused && self.intention.episode.open.is_some();
        let goal = self.mind.goal_type(self.library, self.intention.id);
        let unseen = matches!(self.intention.origin, Origin::Own | Origin::Reaction)
            && goal.is_none_or(|goal| !goal.recur.is_set());
        let is_branch = self.intention.frames[0].stage == Stage::Branch;
        if (unseen || is_branch) && !self.looking && !self.can_recover(&fault.failure) {
            fault.stack += &self.goal_stack();
        }
        if self.library.shows_plans {
            self.keep_failed_plans(&mut fault);
        }
        let origin = self.intention.depth();
        while !self.intention.frames.is_empty() {
            if self.looking
                && self
                    .intention
                    .top_attempts()
                    .is_some_and(|attempts| attempts.is_learned(self.library))
            {
                return self.dead_end();
            }
            if let Some(index) = self.intention.top_attempts().and_then(|it| it.choice) {
                let is_late = is_unanswered || fault.failure.error == symbol!("deadline_reached");
                let retriable = !is_late && self.can_retry(&fault.failure);
                let choice = &mut self.intention.episode.choices[index];
                (choice.unanswered, choice.retriable) = (is_unanswered, retriable);
            }
            self.close_choice(false);
            // A `-!g` plan that fails has not settled the doubt that it was run for.
            fault.failure.in_doubt |= self.intention.top().handles_doubt;
            let (depth, committed_depth) = (self.intention.depth(), self.intention.committed_depth);
            if let Some(attempts) = self.intention.top_attempts()
                && attempts.retries_on(self.library, &fault.failure.error)
                && let Some(option) = attempts.current.take()
                && depth >= committed_depth
                && attempts.failed.len() + 1 < MAX_ATTEMPTS
            {
                attempts.failed.insert(option);
                attempts.fault = Some(fault);
                if !self.looking {
                    self.mind.counts.retries += 1;
                    self.host.retrying(attempts.since);
                }
                self.intention.release(depth);
                return self.select();
            }
            let handler = self.handler(self.intention.top());
            if self.library.watches_goals
                && let Some(elsewhere) = self
                    .observe_failure(handler.is_some(), (depth == origin).then_some(&fault.failure))
            {
                return elsewhere;
            }
            if let Some(trigger) = handler {
                return self.handle(trigger, fault);
            }
            self.intention.truncate(depth);
        }
        if unseen {
            self.report(&fault, "no -! plan handles it, so the intention is dropped");
        }
        self.intention.fault = Some(fault);
        Flow::Stop(Stop::Failed)
    }

    /// A `-!g` plan takes the place of the plans that failed, but `.intention` still shows them.
    #[cold]
    fn keep_failed_plans(&mut self, fault: &mut Fault) {
        let frames = &self.intention.frames;
        let Some(depth) = frames.iter().rposition(|it| self.handler(it).is_some()) else { return };
        let earlier = self.intention.fault.iter().flat_map(|handled| handled.failed_plans());
        let below = earlier.filter(|(handler, _)| *handler < depth).cloned();
        fault.extras.get_or_insert_default().failed_plans =
            below.chain([(depth, plans_from(self, depth))]).collect();
    }

    /// The event for the failure of this frame's goal, if any plan is relevant to it.
    fn handler(&self, frame: &Frame) -> Option<Trigger> {
        let trigger = frame.trigger.failure().filter(|_| frame.stage != Stage::Branch)?;
        // A plan such as `-!Goal` is not for the engine's own goals.
        let is_meant = |&id| {
            self.library.clause(id).predicate.is_some()
                || !self.library.is_hidden_goal(frame.predicate)
        };
        self.library.relevant(trigger, frame.predicate).iter().any(is_meant).then_some(trigger)
    }

    fn can_retry(&self, failure: &Failure) -> bool {
        let mut open = self
            .intention
            .attempts
            .iter()
            .rev()
            .take_while(|it| it.depth >= self.intention.committed_depth);
        open.any(|attempts| attempts.retries_on(self.library, &failure.error))
    }

    fn can_recover(&self, failure: &Failure) -> bool {
        self.can_retry(failure)
            || self.intention.frames.iter().rev().any(|frame| self.handler(frame).is_some())
    }

    /// Turns the failed goal's frame into its handler's. If that succeeds, the caller carries on.
    fn handle(&mut self, trigger: Trigger, fault: Box<Fault>) -> Flow {
        self.intention.reuse_top();
        self.mind.counts.handlers += u64::from(!self.looking);
        let handlers = self.library.relevant(trigger, self.intention.top().predicate);
        if handlers.iter().any(|&id| self.library.clause(id).plan.reads_annotations) {
            let details = self.details(&fault);
            let frame = self.intention.top_mut();
            frame.annotations = frame.annotations.with(&details);
        }
        let frame = self.intention.top_mut();
        (frame.trigger, frame.handles_doubt) = (trigger, fault.failure.in_doubt);
        self.intention.fault = Some(fault);
        if self.mind.is_watched(self.intention.top().predicate) {
            self.effect(Self::announce)
        } else {
            self.select()
        }
    }

    fn details(&self, fault: &Fault) -> Term {
        let (file, line) = fault.place.map_or(("", 0), |Place { clause, next, .. }| {
            let clause = self.library.clause(clause);
            (&clause.source.name, clause.line(next.saturating_sub(1)))
        });
        let details = [
            (symbol!("error"), Term::Atom(fault.failure.error.clone())),
            (symbol!("error_msg"), Term::string(&*fault.failure.message)),
            (symbol!("code"), fault.code.clone()),
            (symbol!("code_src"), Term::string(format!("file:{file}"))),
            (symbol!("code_line"), line.into()),
        ];
        let given = fault.extras.as_ref().map_or(Term::Nil, |extras| extras.details.clone());
        let is_given = |name: &Symbol| given.items().any(|it| it.functor() == Some(name));
        let details = details.into_iter().filter(|(name, _)| !is_given(name));
        let details = details.map(|(name, value)| Term::structure(name, [value]));
        let in_doubt = fault.failure.in_doubt.then(|| Term::Atom(symbol!("in_doubt")));
        Term::list_with_tail(details.chain(in_doubt), given.clone()).grounded()
    }

    /// Ends the goal at `depth` at another's word. The plans above it are cut off.
    pub fn end_goal(&mut self, depth: usize, fault: Option<Box<Fault>>) -> Flow {
        if depth == 0 {
            self.mind.release_goal(self.intention.id);
        }
        self.intention.truncate(depth + 1);
        if fault.as_ref().is_some_and(|fault| fault.failure.informative) {
            self.close_choice(false);
        }
        let committed_depth = self.intention.committed_depth;
        self.intention.forget_goals(depth);
        let Some(fault) = fault else { return self.pop_frame() };
        self.intention.committed_depth = committed_depth;
        self.fail(fault)
    }

    fn goal_stack(&self) -> String {
        let frames = &self.intention.frames;
        let mut stack = String::new();
        for frame in frames.iter().rev().take(LOGGED_GOALS).filter(|it| it.stage != Stage::Branch) {
            let goal =
                frame.literal(self.library, &self.intention.bindings).with_annotations(Term::Nil);
            let _ = write!(stack, "\n    in {}{}", frame.trigger.sign(), goal.brief());
            if frame.stage != Stage::Selecting {
                let _ = write!(
                    stack,
                    " at {}",
                    self.library
                        .clause(frame.place.clause)
                        .place(frame.place.next.saturating_sub(1))
                );
            }
        }
        if frames.len() > LOGGED_GOALS {
            let _ = write!(stack, "\n    and {} more", frames.len() - LOGGED_GOALS);
        }
        stack
    }

    fn report(&mut self, fault: &Fault, consequence: &str) {
        let place = fault
            .place
            .map(|place| self.library.clause(place.clause).place(place.next.saturating_sub(1)));
        let place = place.map_or(String::new(), |place| format!(" at {place}"));
        let code =
            if fault.code.is_nil() { "a goal".into() } else { format!("`{}`", fault.code.brief()) };
        let text = format!("{code} failed{place}: {}; {consequence}{}", fault.failure, fault.stack);
        self.host.log(Level::Warning, &text);
        self.mind.extras().verdict.failure.get_or_insert(text);
    }
}

fn explain(error: &Symbol) -> &'static str {
    match error.as_str() {
        "ia_failed" => "the internal action failed",
        "test_goal_failed" => "the test goal has no solution",
        "action_failed" => "the action failed",
        _ => "the condition is false",
    }
}

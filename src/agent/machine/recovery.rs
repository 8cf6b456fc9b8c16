//! Failure: other options first, then `-!g` plans, and so on down the stack.

use std::borrow::Cow;
use std::fmt::Write;

use super::{Flow, Machine, Stop};
use crate::agent::actions::plans_from;
use crate::agent::bindings::shift;
use crate::agent::intentions::{Frame, Stage};
use crate::agent::interface::{Exception, Failure, Level, Place, ReplyTo};
use crate::agent::state::Progress;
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
        if self.has_oversized_term() {
            return self.refuse_oversized_term();
        }
        if self.intention.top().stage != Stage::Selecting {
            return self.fail_statement(None);
        }
        if let Some(error_message) = self.state.solver.error_message.take() {
            self.warn(&error_message);
        }
        self.state.solver.clear();
        self.next_plan()
    }

    /// Logs a likely mistake in the running clause. Look-ahead logs nothing.
    pub fn warn(&mut self, text: &str) {
        if !self.in_lookahead {
            let place = self.clause().place(self.place.next.saturating_sub(1));
            self.host.log(Level::Warning, &format!("{place}: {text}"));
        }
    }

    /// A stated limit is passed. No other option is tried, since each might reach the same limit.
    #[cold]
    pub fn fail_on_limit(&mut self, limit: String) -> Flow {
        if self.in_condition {
            return Flow::Stop(Stop::Pause);
        }
        self.effect(|machine| {
            machine.intention.committed_depth = machine.intention.frames.len();
            machine.fail_statement(Some(Failure::named(symbol!("resource_limit"), limit)))
        })
    }

    /// Fails the statement being run, for this reason or for the one that goes with its kind.
    pub fn fail_statement(&mut self, failure: Option<Failure>) -> Flow {
        let exception = self.statement_exception(failure);
        self.fail(exception)
    }

    /// The exception of the statement being run.
    #[inline(always)]
    pub fn statement_exception(&mut self, failure: Option<Failure>) -> Box<Exception> {
        let place = self.state.solver.place_in_plan(self.place);
        let site = self.library.clause(place.clause).site(place.next.saturating_sub(1));
        let code = site.map_or(Term::Nil, |site| {
            self.intention.bindings.detach(&shift(&site.code, place.base))
        });
        let failure = failure.unwrap_or_else(|| {
            let error = site.map_or(symbol!("constraint_failed"), |site| site.error.clone());
            let message = self
                .state
                .solver
                .error_message
                .take()
                .map_or(Cow::Borrowed(explain(&error)), Cow::Owned);
            Failure::named(error, message)
        });
        self.intention.top_mut().place = place;
        Exception::at(failure, code, Some(place))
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
            _ if let Some(exception) =
                self.intention.top_attempts().and_then(|attempts| attempts.exception.take()) =>
            {
                return self.fail(exception);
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
        self.fail(Exception::at(Failure::named(error, message), code, place))
    }

    /// As in Jason, a `-!g` plan that exists but does not apply ends the whole intention.
    fn abandon(&mut self) -> Flow {
        if let Some(mut exception) = self.intention.exception.take() {
            exception.stack = self.goal_stack();
            let goal = self.library.predicate(self.intention.top().predicate);
            self.report(
                &exception,
                &format!("no -!{goal} plan applies, so the intention is dropped"),
            );
            self.intention.exception = Some(exception);
        }
        if self.library.watches_goals {
            self.state.report_goal_states(
                self.library,
                self.host,
                self.intention,
                0,
                Progress::Failed,
                None,
            );
        }
        Flow::Stop(Stop::Failed)
    }

    /// Carries a failure down the stack, to the first goal that can do something about it.
    pub fn fail(&mut self, mut exception: Box<Exception>) -> Flow {
        self.state.solver.abandon();
        if exception.failure.in_doubt && !self.in_lookahead {
            self.intention.commit();
            self.state.note_doubt(self.library, self.intention);
        }
        if self.state.chooser.as_ref().is_some_and(|chooser| chooser.has_offers()) {
            self.chooser().take_offers();
        }

        self.intention.episode.is_excused |=
            exception.failure.excused && self.intention.episode.open.is_some();
        let is_branch = self.intention.frames[0].stage == Stage::Branch;
        if (self.is_unawaited() || is_branch)
            && !self.in_lookahead
            && !self.can_recover(&exception.failure)
        {
            exception.stack += &self.goal_stack();
        }
        if self.library.shows_plans {
            self.keep_failed_plans(&mut exception);
        }
        self.unwind(exception, Some(self.intention.depth()))
    }

    /// Whether only the log would tell of this intention's failure.
    fn is_unawaited(&self) -> bool {
        let goal = self.state.goal_type(self.library, self.intention.id);
        matches!(self.intention.reply_to, ReplyTo::Nobody | ReplyTo::Reaction)
            && goal.is_none_or(|goal| !goal.recur.is_set())
    }

    /// The loop of [`Machine::fail`]. `origin` is the depth where the failure began, if that is the top.
    pub(super) fn unwind(&mut self, mut exception: Box<Exception>, origin: Option<usize>) -> Flow {
        let is_unanswered = !exception.failure.informative;
        while !self.intention.frames.is_empty() {
            if self.in_lookahead
                && self
                    .intention
                    .top_attempts()
                    .is_some_and(|attempts| attempts.is_learned(self.library))
            {
                return self.dead_end();
            }
            if let Some(index) = self.intention.top_attempts().and_then(|it| it.choice) {
                let is_late =
                    is_unanswered || exception.failure.error == symbol!("deadline_reached");
                let retriable = !is_late && self.can_retry(&exception.failure);
                let choice = &mut self.intention.episode.choices[index];
                (choice.unanswered, choice.retriable) = (is_unanswered, retriable);
            }
            self.close_choice(false);
            // A `-!g` plan that fails has not settled the doubt that it was run for.
            exception.failure.in_doubt |= self.intention.top().handles_doubt;
            let (depth, committed_depth) = (self.intention.depth(), self.intention.committed_depth);
            if let Some(attempts) = self.intention.top_attempts()
                && attempts.retries_on(self.library, &exception.failure.error)
                && let Some(option) = attempts.current.take()
                && depth >= committed_depth
                && attempts.failed.len() + 1 < MAX_ATTEMPTS
            {
                attempts.failed.insert(option);
                attempts.exception = Some(exception);
                if !self.in_lookahead {
                    self.state.counts.retries += 1;
                    self.host.retrying(attempts.since);
                }
                self.intention.release(depth);
                return self.select();
            }
            let handler = self.handler(self.intention.top());
            if self.library.watches_goals
                && let Some(elsewhere) = self.observe_failure(
                    handler.is_some(),
                    (Some(depth) == origin).then_some(&exception.failure),
                )
            {
                return elsewhere;
            }
            if let Some(trigger) = handler {
                return self.handle(trigger, exception);
            }
            self.intention.truncate(depth);
            if depth > 0 && !self.takes_short_cut() {
                return self.post_failure(exception);
            }
        }
        if self.is_unawaited() {
            self.report(&exception, "no -! plan handles it, so the intention is dropped");
        }
        self.intention.exception = Some(exception);
        Flow::Stop(Stop::Failed)
    }

    /// A `-!g` plan takes the place of the plans that failed, but `.intention` still shows them.
    #[cold]
    fn keep_failed_plans(&mut self, exception: &mut Exception) {
        let frames = &self.intention.frames;
        let Some(depth) = frames.iter().rposition(|it| self.handler(it).is_some()) else { return };
        let earlier = self.intention.exception.iter().flat_map(|handled| handled.failed_plans());
        let below = earlier.filter(|(handler, _)| *handler < depth).cloned();
        exception.extras.get_or_insert_default().failed_plans =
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
    fn handle(&mut self, trigger: Trigger, exception: Box<Exception>) -> Flow {
        self.intention.reuse_top();
        self.state.counts.handlers += u64::from(!self.in_lookahead);
        let handlers = self.library.relevant(trigger, self.intention.top().predicate);
        if handlers.iter().any(|&id| self.library.clause(id).plan.reads_annotations) {
            let details = self.details(&exception);
            let frame = self.intention.top_mut();
            frame.annotations = frame.annotations.with(&details);
        }
        let frame = self.intention.top_mut();
        (frame.trigger, frame.handles_doubt) = (trigger, exception.failure.in_doubt);
        self.intention.exception = Some(exception);
        if self.state.is_watched(self.intention.top().predicate) {
            self.effect(Self::announce)
        } else {
            self.select()
        }
    }

    fn details(&self, exception: &Exception) -> Term {
        let (file, line) = exception.place.map_or(("", 0), |Place { clause, next, .. }| {
            let clause = self.library.clause(clause);
            (&clause.source.name, clause.line(next.saturating_sub(1)))
        });
        let details = [
            (symbol!("error"), Term::Atom(exception.failure.error.clone())),
            (symbol!("error_msg"), Term::string(&*exception.failure.message)),
            (symbol!("code"), exception.code.clone()),
            (symbol!("code_src"), Term::string(format!("file:{file}"))),
            (symbol!("code_line"), line.into()),
        ];
        let given = exception.extras.as_ref().map_or(Term::Nil, |extras| extras.details.clone());
        let is_given = |name: &Symbol| given.items().any(|it| it.functor() == Some(name));
        let details = details.into_iter().filter(|(name, _)| !is_given(name));
        let details = details.map(|(name, value)| Term::structure(name, [value]));
        let in_doubt = exception.failure.in_doubt.then(|| Term::Atom(symbol!("in_doubt")));
        Term::list_with_tail(details.chain(in_doubt), given.clone()).grounded()
    }

    /// Ends the goal at `depth`, as `.succeed_goal` and `.fail_goal` do. The plans above it are cut off.
    pub fn end_goal(&mut self, depth: usize, exception: Option<Box<Exception>>) -> Flow {
        if depth == 0 {
            self.state.release_goal(self.intention.id);
        }
        self.intention.truncate(depth + 1);
        if exception.as_ref().is_some_and(|exception| exception.failure.informative) {
            self.close_choice(false);
        }
        let committed_depth = self.intention.committed_depth;
        self.intention.forget_goals(depth);
        let Some(exception) = exception else { return self.pop_frame() };
        self.intention.committed_depth = committed_depth;
        self.fail(exception)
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

    fn report(&mut self, exception: &Exception, consequence: &str) {
        let place = exception
            .place
            .map(|place| self.library.clause(place.clause).place(place.next.saturating_sub(1)));
        let place = place.map_or(String::new(), |place| format!(" at {place}"));
        let code = if exception.code.is_nil() {
            "a goal".into()
        } else {
            format!("`{}`", exception.code.brief())
        };
        let text = format!(
            "{code} failed{place}: {}; {consequence}{}",
            exception.failure, exception.stack
        );
        self.host.log(Level::Warning, &text);
        self.state.extras().verdict.failure.get_or_insert(text);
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

//! How intentions begin and end.

use super::{MentalState, Progress};
use crate::agent::beliefs::{Annotations, Belief};
use crate::agent::intentions::{Awaited, Intention, IntentionId, MAX_INTENTIONS, Resume, Wait};
use crate::agent::interface::{
    Event, Exception, Failure, GoalEvent, Host, Input, Level, OutcomeEvent, ReplyTo, Ticket,
};
use crate::language::Library;
use crate::language::code::{Fork, PredicateId, Trigger};
use crate::term::{Term, symbol};

pub fn too_many_intentions() -> Failure {
    Failure::named(
        symbol!("resource_limit"),
        format!("the agent already has {MAX_INTENTIONS} intentions"),
    )
}

pub fn dropped() -> Failure {
    Failure::named(symbol!("dropped"), "the goal was dropped").excused()
}

/// Whether a goal was dropped, by an action or by its own condition.
fn is_drop(failure: &Failure) -> bool {
    failure.error == symbol!("dropped") || failure.error == symbol!("goal_dropped")
}

/// What work that was cut off may have left behind. In order of how much recovery each forbids.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PartialWork {
    Harmless,
    Committed,
    /// An action or a delegated goal was under way, and its outcome will never be known.
    InDoubt,
}

impl PartialWork {
    fn mark(self, failure: Option<&mut Failure>) {
        failure.into_iter().for_each(|failure| failure.in_doubt |= self == Self::InDoubt);
    }
}

impl MentalState {
    /// Queues a goal, to be pursued by an intention of its own.
    pub fn post_goal(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        goal: GoalEvent<'_>,
    ) -> IntentionId {
        let GoalEvent { trigger, predicate, arguments, .. } = goal;
        let content = || Belief::fact(arguments.into(), goal.annotations.clone());
        if self.is_watched(predicate) {
            self.notify(library, &Event { trigger, predicate, content: content() });
        }
        let mut intention = self.agenda.create();
        let id = intention.id;
        if !library.is_hidden_goal(predicate) {
            let unknown = symbol!("unknown");
            let is_named = predicate != PredicateId::UNKNOWN;
            intention.is_goal = true;
            host.goal_began(
                id.index,
                if is_named { &library.predicate(predicate).functor } else { &unknown },
            );
        }
        if !matches!(goal.reply_to, ReplyTo::Nobody) {
            intention.result = library.join(predicate, arguments.into(), Term::Nil);
        }
        if self.goals.is_some() {
            self.adopt_goal(library, &mut intention, predicate, &content());
        }
        let is_observed = library.watches_goals || matches!(goal.annotations, Annotations::List(_));
        intention.adopt(goal);
        if is_observed {
            self.report_goal_states(library, host, &intention, 0, Progress::Pending, None);
        }
        self.agenda.put(intention);
        id
    }

    /// Queues an event whose end nobody waits for, to be handled by an intention of its own.
    pub fn post(&mut self, library: &Library, host: &mut dyn Host, event: Event) {
        let (trigger, predicate) = (event.trigger, event.predicate);
        if trigger == Trigger::Achieve {
            let Belief { arguments, annotations, .. } = event.content;
            self.post_goal(
                library,
                host,
                GoalEvent::new(predicate, &arguments, annotations, ReplyTo::Nobody),
            );
            return;
        }
        if self.is_watched(predicate) {
            self.notify(library, &event);
        }
        if library.relevant(trigger, predicate).is_empty() {
            return;
        }
        // Requests and `!!` stop at the limit; events that cannot be refused get some room past it.
        if self.agenda.len() >= 2 * MAX_INTENTIONS {
            return self.lose_event(host);
        }
        if library.has_subplans {
            self.offer_to_subplans(library, host, &event);
        }
        let mut intention = self.agenda.create();
        intention.begin(trigger, predicate, &event.content.arguments, event.content.annotations);
        self.agenda.put(intention);
    }

    /// A change of belief goes to the sub-plans of each intention too, apart from its top-level plan.
    #[cold]
    fn offer_to_subplans(&mut self, library: &Library, host: &mut dyn Host, event: &Event) {
        let mut plans = library.relevant(event.trigger, event.predicate).iter();
        if matches!(event.trigger, Trigger::BeliefAdded | Trigger::BeliefRemoved)
            && plans.any(|&plan| library.clause(plan).plan.is_subplan)
        {
            let quoted = Term::structure(
                event.trigger.functor(),
                [event.content.literal(library, event.predicate)],
            );
            let offer = Term::structure(symbol!("{offer}"), [quoted]);
            self.post_literal(library, host, Trigger::Achieve, &offer);
        }
    }

    #[cold]
    fn lose_event(&mut self, host: &mut dyn Host) {
        self.counts.events_lost += 1;
        let lost = self.counts.events_lost;
        if lost.is_power_of_two() {
            let why = too_many_intentions().message;
            host.log(Level::Error, &format!("{lost} events lost: {why}"));
        }
    }

    /// Retires an intention that is taken out of the agenda, and tells whoever waits for it.
    pub fn end_intention(
        &mut self,
        host: &mut dyn Host,
        mut intention: Box<Intention>,
        mut failure: Option<Failure>,
    ) {
        if intention.wait.is_some() || intention.resume.is_in_doubt() {
            self.cancel_wait(host, &mut intention).mark(failure.as_mut());
        }
        if let Some(failure) = &mut failure {
            failure.in_doubt |= self.is_goal_held_back(intention.id);
        }
        self.release_goal(intention.id);
        if intention.is_goal {
            host.goal_ended(intention.id.index, failure.is_none());
        }
        if let ReplyTo::Nobody = intention.reply_to {
            return self.agenda.retire(intention);
        }
        let (id, committed) = (intention.id, intention.ever_committed);
        let reply_to = std::mem::take(&mut intention.reply_to);
        // The delegator cannot know how far a goal had got when it was dropped.
        if let (ReplyTo::Agent(..), Some(failure)) = (&reply_to, &mut failure) {
            failure.in_doubt |= is_drop(failure);
        }
        let ended_it = |exception: &Exception| {
            failure.as_ref().is_some_and(|it| it.error == exception.failure.error)
        };
        let cause = intention.exception.take().filter(|exception| ended_it(exception));
        let outcome = failure.map_or_else(|| Ok(intention.bindings.detach(&intention.result)), Err);
        self.agenda.retire(intention);
        let event = OutcomeEvent { outcome, committed, cause };
        match reply_to {
            ReplyTo::Nobody | ReplyTo::Reaction | ReplyTo::Plan => {}
            ReplyTo::Host(token) => host.answer(token, event.outcome),
            ReplyTo::Intention(ticket) => self.join(host, ticket, id, event),
            ReplyTo::Agent(agent, ticket) => {
                let agent = if agent == symbol!("self") { self.name.clone() } else { agent };
                let event = Box::new(OutcomeEvent { cause: None, ..event });
                if let Err(why) = host.send(&agent, Input::Outcome(ticket, event)) {
                    let text = format!("cannot tell {agent} the outcome of its goal: {why}");
                    host.log(Level::Warning, &text);
                }
            }
        }
    }

    /// Ends an intention at once. Nothing is learnt from it, and no `-!g` plan runs.
    pub fn drop_intention(&mut self, host: &mut dyn Host, id: IntentionId) {
        if let Some(intention) = self.take_live(id) {
            self.end_intention(host, intention, Some(dropped()));
        }
    }

    /// Has the goal at `depth` of another intention end, as achieved or with a failure.
    pub fn end_goal(
        &mut self,
        host: &mut dyn Host,
        id: IntentionId,
        depth: usize,
        mut exception: Option<Box<Exception>>,
    ) {
        if let Some(mut intention) = self.agenda.take(id.index) {
            self.cancel_wait(host, &mut intention)
                .mark(exception.as_mut().map(|it| &mut it.failure));
            if depth == 0 {
                self.release_goal(id);
            }
            intention.resume = Resume::EndGoal(depth, exception);
            intention.suspended = false;
            self.agenda.put(intention);
        }
    }

    /// Stops waiting. If what it waited for may have had an effect, the intention commits.
    pub fn cancel_wait(&mut self, host: &mut dyn Host, intention: &mut Intention) -> PartialWork {
        let wait = self.waiting.end(intention).inspect(|wait| self.abandon_effect(wait));
        if let Some(Wait { ticket, awaited: Awaited::Action(_), .. }) = wait.as_deref() {
            host.cancel(*ticket);
        }
        let partial = match wait.map(|wait| wait.awaited) {
            Some(Awaited::Branches { running, .. }) => self.drop_branches(host, running),
            Some(awaited) if awaited.may_have_effect() => PartialWork::InDoubt,
            // The wait may have ended in doubt since the intention's last turn.
            _ if intention.resume.is_in_doubt() => PartialWork::InDoubt,
            _ => PartialWork::Harmless,
        };
        if partial > PartialWork::Harmless {
            intention.commit();
        }
        partial
    }

    /// Drops branches that nothing waits for any more.
    fn drop_branches(&mut self, host: &mut dyn Host, branches: Vec<IntentionId>) -> PartialWork {
        let mut partial = PartialWork::Harmless;
        for id in branches {
            if let Some(mut branch) = self.take_live(id) {
                partial = partial.max(self.cancel_wait(host, &mut branch));
                if branch.ever_committed {
                    partial = partial.max(PartialWork::Committed);
                }
                self.end_intention(host, branch, Some(dropped()));
            }
        }
        partial
    }

    fn take_live(&mut self, id: IntentionId) -> Option<Box<Intention>> {
        self.agenda.get_mut(id.index).filter(|intention| intention.id == id)?;
        self.agenda.take(id.index)
    }

    /// A branch or a declared subgoal has ended. Its bindings pass to the intention that forked.
    fn join(
        &mut self,
        host: &mut dyn Host,
        ticket: Ticket,
        branch: IntentionId,
        OutcomeEvent { outcome, committed, cause }: OutcomeEvent,
    ) {
        let Some(parent) = self.waiter(ticket) else { return };
        if committed {
            parent.commit();
        }
        let parent_id = parent.id;
        let Intention { wait: Some(wait), bindings, .. } = parent else { return };
        let Wait {
            awaited: Awaited::Branches { running, kind, exception },
            target: Some(variables),
            ..
        } = &mut **wait
        else {
            return;
        };
        if !running.contains(&branch) {
            return;
        }
        running.retain(|&other| other != branch);
        // A branch whose delegate was dropped has the same error, but it also has a cause.
        let is_dropped =
            cause.is_none() && outcome.as_ref().is_err_and(|it| it.error == dropped().error);
        let mut outcome = outcome.and_then(|values| {
            let values = bindings.attach(&values);
            let disagree = || {
                Failure::named(
                    symbol!("constraint_failed"),
                    "the branches bound a variable differently",
                )
            };
            if bindings.unify(variables, &values) { Ok(Term::Nil) } else { Err(disagree()) }
        });
        if let Err(failure) = &mut outcome {
            // A doubt that one branch has left remains when another branch fails.
            failure.in_doubt |= exception.as_ref().is_some_and(|earlier| earlier.failure.in_doubt);
            *exception =
                cause.map(|cause| Box::new(Exception { failure: failure.clone(), ..*cause }));
        }
        match outcome {
            Ok(_) if *kind == Fork::All && !running.is_empty() => {}
            Err(failure) if *kind == Fork::Any && !running.is_empty() => {
                if !is_dropped {
                    let stack = exception.as_ref().map_or("", |exception| &exception.stack);
                    host.log(
                        Level::Warning,
                        &format!(
                            "a branch of `|||` failed, and the other goes on: {failure}{stack}"
                        ),
                    );
                }
            }
            Err(_) if is_dropped => self.drop_intention(host, parent_id),
            mut outcome => {
                let (losers, cause) = (std::mem::take(running), exception.take());
                wait.target = None;
                let partial = self.drop_branches(host, losers);
                partial.mark(outcome.as_mut().err());
                let committed = partial > PartialWork::Harmless;
                self.wake(ticket, Box::new(OutcomeEvent { outcome, committed, cause }));
            }
        }
    }
}

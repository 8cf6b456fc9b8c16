//! How intentions begin and end.

use super::Mind;
use super::agenda::MAX_INTENTIONS;
use super::beliefs::{Annotations, Belief};
use super::host::{Failure, Host, Input, Level, Outcome, Ticket};
use super::intention::{Event, Fault, Intention, IntentionId, Origin, Resume};
use super::waiting::{Awaited, Wait};
use super::watching::Progress;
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

/// What work that was cut off may have left behind. Each rules out more than the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unfinished {
    Harmless,
    Committed,
    /// An action or a delegated goal was under way, and its outcome will never be known.
    InDoubt,
}

impl Unfinished {
    fn mark(self, failure: Option<&mut Failure>) {
        failure.into_iter().for_each(|failure| failure.in_doubt |= self == Self::InDoubt);
    }
}

impl Mind {
    /// Queues an event, to be handled by an intention of its own.
    pub(super) fn post(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        Event { trigger, predicate, content }: Event,
        origin: Origin,
    ) {
        let Belief { arguments, annotations, .. } = content;
        self.post_parts(library, host, (trigger, predicate), &arguments, annotations, origin);
    }

    /// As [`Mind::post`], for arguments that are part of something else.
    pub(super) fn post_parts(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        (trigger, predicate): (Trigger, PredicateId),
        arguments: &[Term],
        annotations: Annotations,
        origin: Origin,
    ) {
        let content = || Belief::fact(arguments.into(), annotations.clone());
        if self.is_watched(predicate) {
            self.notify(library, &Event { trigger, predicate, content: content() });
        }
        let is_goal = trigger == Trigger::Achieve;
        if !is_goal && library.relevant(trigger, predicate).is_empty() {
            return;
        }
        // Requests and `!!` stop at the limit; events that cannot be refused get some room past it.
        if !is_goal && self.agenda.len() >= 2 * MAX_INTENTIONS {
            return self.lose_event(host);
        }
        if !is_goal && library.has_subplans {
            self.offer_to_subplans(
                library,
                host,
                &Event { trigger, predicate, content: content() },
            );
        }
        let mut intention = self.agenda.create();
        if is_goal && !library.is_hidden_goal(predicate) {
            let unknown = symbol!("unknown");
            let name = if predicate == PredicateId::UNKNOWN {
                &unknown
            } else {
                &library.predicate(predicate).functor
            };
            intention.is_goal = true;
            host.goal_began(intention.id.index, name);
        }
        if !matches!(origin, Origin::Own) {
            intention.result = library.join(predicate, arguments.into(), Term::Nil);
            intention.origin = origin;
        }
        if is_goal && self.goals.is_some() {
            self.adopt_goal(library, &mut intention, predicate, &content());
        }
        let is_observed = library.watches_goals || matches!(annotations, Annotations::List(_));
        intention.begin(trigger, predicate, arguments, annotations);
        if is_goal && is_observed {
            self.goals_are(library, host, &intention, 0, Progress::Pending, None);
        }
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

    /// Retires an intention that is lent out, and tells whoever waits for it.
    pub(super) fn conclude(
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
        if let Origin::Own = intention.origin {
            return self.agenda.retire(intention);
        }
        let (id, committed) = (intention.id, intention.ever_committed);
        let origin = std::mem::take(&mut intention.origin);
        // The delegator cannot know how far a goal had got when it was dropped.
        if let (Origin::Delegator(..), Some(failure)) = (&origin, &mut failure) {
            failure.in_doubt |= is_drop(failure);
        }
        let ended_it =
            |fault: &Fault| failure.as_ref().is_some_and(|it| it.error == fault.failure.error);
        let fault = intention.fault.take().filter(|fault| ended_it(fault));
        let outcome = failure.map_or_else(|| Ok(intention.bindings.detach(&intention.result)), Err);
        self.agenda.retire(intention);
        match origin {
            Origin::Own | Origin::Reaction => {}
            Origin::Host(token) => host.answer(token, outcome),
            Origin::Fork(ticket) => self.join(host, ticket, id, (outcome, fault), committed),
            Origin::Delegator(agent, ticket) => {
                let agent = if agent == symbol!("self") { self.name.clone() } else { agent };
                if let Err(why) = host
                    .send(&agent, Input::Outcome { ticket, outcome: Box::new(outcome), committed })
                {
                    host.log(
                        Level::Warning,
                        &format!("cannot tell {agent} the outcome of its goal: {why}"),
                    );
                }
            }
        }
    }

    /// Ends an intention at once. Nothing is learnt from it, and no `-!g` plan runs.
    pub(super) fn drop_intention(&mut self, host: &mut dyn Host, id: IntentionId) {
        if let Some(intention) = self.take_live(id) {
            self.conclude(host, intention, Some(dropped()));
        }
    }

    /// Has the goal at `depth` of another intention end, as achieved or with a failure.
    pub(super) fn end_goal(
        &mut self,
        host: &mut dyn Host,
        id: IntentionId,
        depth: usize,
        mut fault: Option<Box<Fault>>,
    ) {
        if let Some(mut intention) = self.agenda.take(id.index) {
            self.cancel_wait(host, &mut intention).mark(fault.as_mut().map(|it| &mut it.failure));
            if depth == 0 {
                self.release_goal(id);
            }
            intention.resume = Resume::EndGoal(depth, fault);
            intention.suspended = false;
            self.agenda.put(intention);
        }
    }

    /// Stops waiting. If what it waited for may have had an effect, the intention commits.
    pub(super) fn cancel_wait(
        &mut self,
        host: &mut dyn Host,
        intention: &mut Intention,
    ) -> Unfinished {
        let wait = self.waiting.end(intention).inspect(|wait| self.abandon_effect(wait));
        if let Some(Wait { ticket, awaited: Awaited::Action(_), .. }) = wait.as_deref() {
            host.cancel(*ticket);
        }
        let unfinished = match wait.map(|wait| wait.awaited) {
            Some(Awaited::Branches { running, .. }) => self.drop_branches(host, running),
            Some(awaited) if awaited.may_have_effect() => Unfinished::InDoubt,
            // The wait may have ended in doubt since the intention's last turn.
            _ if intention.resume.is_in_doubt() => Unfinished::InDoubt,
            _ => Unfinished::Harmless,
        };
        if unfinished > Unfinished::Harmless {
            intention.commit();
        }
        unfinished
    }

    /// Drops branches that nothing waits for any more.
    fn drop_branches(&mut self, host: &mut dyn Host, branches: Vec<IntentionId>) -> Unfinished {
        let mut unfinished = Unfinished::Harmless;
        for id in branches {
            if let Some(mut branch) = self.take_live(id) {
                unfinished = unfinished.max(self.cancel_wait(host, &mut branch));
                if branch.ever_committed {
                    unfinished = unfinished.max(Unfinished::Committed);
                }
                self.conclude(host, branch, Some(dropped()));
            }
        }
        unfinished
    }

    fn take_live(&mut self, id: IntentionId) -> Option<Box<Intention>> {
        self.agenda.get_mut(id.index).filter(|intention| intention.id == id)?;
        self.agenda.take(id.index)
    }

    /// A branch has ended. Its bindings pass to the intention that forked.
    fn join(
        &mut self,
        host: &mut dyn Host,
        ticket: Ticket,
        branch: IntentionId,
        (outcome, cause): (Outcome, Option<Box<Fault>>),
        committed: bool,
    ) {
        let Some(parent) = self.waiter(ticket) else { return };
        if committed {
            parent.commit();
        }
        let parent_id = parent.id;
        let Intention { wait: Some(wait), bindings, .. } = parent else { return };
        let Wait {
            awaited: Awaited::Branches { running, kind, fault },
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
        // A branch whose delegate was dropped has the same error, but as a fault of its own.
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
            // A doubt that one branch has left is not settled by the failure of another.
            failure.in_doubt |= fault.as_ref().is_some_and(|earlier| earlier.failure.in_doubt);
            *fault = cause.map(|cause| Box::new(Fault { failure: failure.clone(), ..*cause }));
        }
        match outcome {
            Ok(_) if *kind == Fork::All && !running.is_empty() => {}
            Err(failure) if *kind == Fork::Any && !running.is_empty() => {
                if !is_dropped {
                    let stack = fault.as_ref().map_or("", |fault| &fault.stack);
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
                let losers = std::mem::take(running);
                wait.target = None;
                let unfinished = self.drop_branches(host, losers);
                unfinished.mark(outcome.as_mut().err());
                if unfinished > Unfinished::Harmless {
                    self.agenda.get_mut(parent_id.index).into_iter().for_each(Intention::commit);
                }
                self.wake(ticket, outcome);
            }
        }
    }
}

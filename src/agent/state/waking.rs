//! Ending waits: by an outcome, a deadline, an event, or a change in what a formula reads.

use std::time::Duration;

use super::MentalState;
use crate::agent::beliefs::{PredicateSet, predicate_bit};
use crate::agent::intentions::{Awaited, Intention, Resume, Wait};
use crate::agent::interface::{Event, OutcomeEvent, Ticket};
use crate::language::Library;
use crate::language::code::{PredicateId, Trigger};
use crate::term::Term;

impl MentalState {
    /// The intention that still waits under this ticket.
    pub fn waiter(&mut self, ticket: Ticket) -> Option<&mut Intention> {
        let intention = self.agenda.get_mut(ticket.index)?;
        intention.wait.as_ref().is_some_and(|wait| wait.ticket == ticket).then_some(intention)
    }

    /// Hands an outcome to the intention that waits for it, unless the wait has ended already.
    pub fn wake(&mut self, ticket: Ticket, event: Box<OutcomeEvent>) {
        self.waiter(ticket).filter(|_| event.committed).into_iter().for_each(Intention::commit);
        self.end_effect(ticket, event.outcome.as_ref().is_err_and(|failure| failure.in_doubt));
        self.resume(ticket, |wait| Resume::Outcome(Some(wait), event));
    }

    fn resume(&mut self, ticket: Ticket, resume: impl FnOnce(Box<Wait>) -> Resume) {
        if self.waiter(ticket).is_some()
            && let Some(intention) = self.agenda.get_mut(ticket.index)
            && let Some(wait) = self.waiting.end(intention)
        {
            intention.resume = resume(wait);
            // At once, for its goal may be inhibited before its next turn.
            if intention.resume.is_in_doubt() {
                intention.commit();
            }
            self.agenda.schedule(ticket.index);
        }
    }

    pub fn expire_deadlines(&mut self, now: Duration) {
        while let Some(ticket) = self.waiting.pop_expired(now) {
            self.end_effect(ticket, true);
            self.resume(ticket, |wait| {
                let event = Box::new(wait.timed_out().into());
                Resume::Outcome(Some(wait), event)
            });
        }
    }

    #[inline]
    pub fn is_watched(&self, predicate: PredicateId) -> bool {
        self.waiting.interest != 0 && self.waiting.interest & predicate_bit(predicate) != 0
    }

    /// Wakes the intentions that wait for this event, or for a formula that it may have made true.
    pub fn notify(&mut self, library: &Library, event: &Event) {
        let (channel, arguments) = (predicate_bit(event.predicate), &event.content.arguments);
        if matches!(event.trigger, Trigger::BeliefAdded | Trigger::BeliefRemoved) {
            self.recheck_formulas(channel, arguments);
        }
        let literal = event.content.literal(library, event.predicate);
        for ticket in self.waiting.concerned(channel, arguments) {
            if let Some(Intention { wait: Some(wait), bindings, .. }) = self.waiter(ticket)
                && let Awaited::Event(trigger, pattern) = &wait.awaited
                && *trigger == event.trigger
            {
                let (mark, literal) = (bindings.mark(), bindings.attach(&literal));
                if bindings.unify(pattern, &literal) {
                    self.wake(ticket, Box::new(Ok(Term::Nil).into()));
                } else {
                    bindings.rewind(mark);
                }
            }
        }
    }

    /// Has the awaited formulas tested again that depend on a belief, or on [`INTENTIONS`].
    pub fn recheck_formulas(&mut self, channel: PredicateSet, arguments: &[Term]) {
        for ticket in self.waiting.concerned(channel, arguments) {
            let wait = self.waiter(ticket).and_then(|intention| intention.wait.as_deref());
            if matches!(wait, Some(Wait { awaited: Awaited::Formula(_), .. })) {
                self.resume(ticket, Resume::Recheck);
            }
        }
    }
}

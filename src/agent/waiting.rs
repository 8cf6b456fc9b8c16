//! Intentions that wait: for time, an event, a formula, an answer, or their own branches.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Mind;
use super::host::{ActionKind, Failure, Outcome, Ticket};
use super::intention::{Event, Fault, Intention, IntentionId, Resume};
use super::topics::{Topic, Watchers};
use crate::language::Library;
use crate::language::code::{Fork, PredicateId, Trigger};
use crate::term::{Term, symbol};

/// A set of predicates that may have false members: one bit stands for many.
pub type Interest = u64;

#[inline]
pub fn interest(predicate: PredicateId) -> Interest {
    1 << (predicate.0 % (Interest::BITS - 1))
}

/// The interest of a formula such as `not .intend(g)`, which any turn of any intention may change.
pub const INTENTIONS: Interest = 1 << (Interest::BITS - 1);

#[derive(Debug)]
pub enum Awaited {
    Time,
    Event(Trigger, Term),
    /// It is tested again whenever a belief changes that the last test looked at.
    Formula(Term),
    /// A declared goal's turn to be worked on.
    Deliberation,
    Action(ActionKind),
    Answer,
    /// The outcome of a delegated goal.
    Delegation,
    /// These branches. The sub-plans of a plan with a goal condition are among them, and end with it.
    Branches {
        running: Vec<IntentionId>,
        kind: Fork,
        /// How the last branch to fail did so.
        fault: Option<Box<Fault>>,
    },
}

impl Awaited {
    /// Whether it is work that may change something outside the intention.
    pub fn may_have_effect(&self) -> bool {
        match self {
            Self::Action(kind) => *kind != ActionKind::ReadOnly,
            other => matches!(other, Self::Delegation),
        }
    }
}

#[derive(Debug)]
pub struct Wait {
    pub ticket: Ticket,
    pub awaited: Awaited,
    /// The events that may end it. [`Waiting::begin`] takes them.
    pub topics: Box<[Topic]>,
    /// What the outcome is unified with, if it is wanted.
    pub target: Option<Term>,
    pub deadline: Option<Duration>,
    /// The time that `.wait` was given.
    pub milliseconds: Option<f64>,
    /// A variable for the milliseconds that the wait took, and when it began.
    pub elapsed: Option<(Term, Duration)>,
    /// Whether a `^!goal` event has told of it.
    pub reported: bool,
}

impl Wait {
    pub fn new(ticket: Ticket, awaited: Awaited) -> Self {
        Self {
            ticket,
            awaited,
            topics: Box::default(),
            target: None,
            deadline: None,
            milliseconds: None,
            elapsed: None,
            reported: false,
        }
    }

    fn timed_out(&self) -> Outcome {
        match self.awaited {
            Awaited::Answer => Ok(Term::Atom(symbol!("timeout"))),
            Awaited::Delegation => Err(Failure {
                in_doubt: true,
                ..Failure::named(symbol!("delegate_timeout"), "no outcome came before the deadline")
            }),
            Awaited::Event(..) | Awaited::Formula(_) if self.elapsed.is_none() => {
                Err(Failure::named(symbol!("wait_timeout"), "timeout in .wait"))
            }
            _ => Ok(Term::Nil),
        }
    }
}

#[derive(Debug, Default)]
pub struct Waiting {
    serial: u32,
    deadlines: BTreeSet<(Duration, u32, Ticket)>,
    watchers: Option<Box<Watchers>>,
    /// All that any watcher is interested in.
    pub interest: Interest,
}

impl Waiting {
    /// Tickets start at `serial`, so that those of an earlier life mean nothing.
    pub fn new(serial: u32) -> Self {
        Self { serial, ..Self::default() }
    }

    /// With nothing waiting, and tickets that follow on from these.
    pub fn successor(&self) -> Self {
        Self::new(self.serial)
    }

    pub fn ticket(&mut self, intention: IntentionId) -> Ticket {
        self.serial = self.serial.wrapping_add(1);
        Ticket { index: intention.index, serial: self.serial }
    }

    /// Has each watcher look at every event, since predicates may have been given other numbers.
    pub fn widen(&mut self) {
        self.change_watchers(Watchers::widen);
    }

    #[inline(never)]
    fn change_watchers(&mut self, change: impl FnOnce(&mut Watchers)) {
        let watchers = self.watchers.get_or_insert_default();
        change(watchers);
        self.interest = watchers.interest();
    }

    fn concerned(&self, channel: Interest, arguments: &[Term]) -> Vec<Ticket> {
        self.watchers.as_ref().map_or(Vec::new(), |it| it.concerned(channel, arguments))
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.deadlines.first().map(|(deadline, ..)| *deadline)
    }

    #[inline]
    pub fn add_deadline(&mut self, ticket: Ticket, deadline: Option<Duration>) {
        self.deadlines.extend(deadline.map(|deadline| (deadline, ticket.serial, ticket)));
    }

    #[inline]
    pub fn remove_deadline(&mut self, ticket: Ticket, deadline: Option<Duration>) {
        if let Some(deadline) = deadline {
            self.deadlines.remove(&(deadline, ticket.serial, ticket));
        }
    }

    pub fn begin(&mut self, intention: &mut Intention, mut wait: Box<Wait>) {
        self.add_deadline(wait.ticket, wait.deadline);
        if !wait.topics.is_empty() {
            self.change_watchers(|it| it.add(wait.ticket, std::mem::take(&mut wait.topics)));
        }
        intention.wait = Some(wait);
    }

    pub fn end(&mut self, intention: &mut Intention) -> Option<Box<Wait>> {
        let wait = intention.wait.take()?;
        self.remove_deadline(wait.ticket, wait.deadline);
        if matches!(wait.awaited, Awaited::Event(..) | Awaited::Formula(_)) {
            self.change_watchers(|watchers| watchers.remove(wait.ticket));
        }
        Some(wait)
    }
}

impl Mind {
    /// The intention that still waits under this ticket.
    pub(super) fn waiter(&mut self, ticket: Ticket) -> Option<&mut Intention> {
        let intention = self.agenda.get_mut(ticket.index)?;
        intention.wait.as_ref().is_some_and(|wait| wait.ticket == ticket).then_some(intention)
    }

    /// Ends a wait, unless it has ended already.
    pub(super) fn wake(&mut self, ticket: Ticket, outcome: Outcome) {
        self.end_effect(ticket, outcome.as_ref().is_err_and(|failure| failure.in_doubt));
        self.resume(ticket, |wait| Resume::Wake(wait, Box::new(outcome)));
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

    pub(super) fn expire_deadlines(&mut self, now: Duration) {
        while self.waiting.next_deadline().is_some_and(|deadline| deadline <= now)
            && let Some((.., ticket)) = self.waiting.deadlines.pop_first()
        {
            self.end_effect(ticket, true);
            self.resume(ticket, |wait| {
                let outcome = Box::new(wait.timed_out());
                Resume::Wake(wait, outcome)
            });
        }
    }

    #[inline]
    pub(super) fn is_watched(&self, predicate: PredicateId) -> bool {
        self.waiting.interest != 0 && self.waiting.interest & interest(predicate) != 0
    }

    /// Wakes the intentions that wait for this event, or for a formula that it may have made true.
    pub(super) fn notify(&mut self, library: &Library, event: &Event) {
        let (channel, arguments) = (interest(event.predicate), &event.content.arguments);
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
                    self.wake(ticket, Ok(Term::Nil));
                } else {
                    bindings.rewind(mark);
                }
            }
        }
    }

    /// Has the awaited formulas tested again that depend on a belief, or on [`INTENTIONS`].
    pub(super) fn recheck_formulas(&mut self, channel: Interest, arguments: &[Term]) {
        for ticket in self.waiting.concerned(channel, arguments) {
            let wait = self.waiter(ticket).and_then(|intention| intention.wait.as_deref());
            if matches!(wait, Some(Wait { awaited: Awaited::Formula(_), .. })) {
                self.resume(ticket, Resume::Recheck);
            }
        }
    }
}

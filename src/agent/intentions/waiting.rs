//! Intentions that wait: for time, an event, a formula, an answer, or their own branches.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Intention, IntentionId, Topic, Watchers};
use crate::agent::beliefs::PredicateSet;
use crate::agent::interface::{ActionKind, Exception, Failure, Outcome, Ticket};
use crate::language::code::{Fork, Trigger};
use crate::term::{Term, symbol};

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
        exception: Option<Box<Exception>>,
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
    /// Whether a `^!goal` event has reported it.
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

    pub fn timed_out(&self) -> Outcome {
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
    pub interest: PredicateSet,
}

impl Waiting {
    /// Tickets start at `serial`, so that those from before a restart match no wait.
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

    pub fn concerned(&self, channel: PredicateSet, arguments: &[Term]) -> Vec<Ticket> {
        self.watchers.as_ref().map_or(Vec::new(), |it| it.concerned(channel, arguments))
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.deadlines.first().map(|(deadline, ..)| *deadline)
    }

    /// Takes the earliest wait whose deadline has passed.
    pub fn pop_expired(&mut self, now: Duration) -> Option<Ticket> {
        self.next_deadline().filter(|deadline| *deadline <= now)?;
        self.deadlines.pop_first().map(|(.., ticket)| ticket)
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

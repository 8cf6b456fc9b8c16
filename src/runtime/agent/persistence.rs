//! An agent's dealings with the store: what it writes, when, and who waits for that.
//!
//! A delegate's changes must be durable no later than the outcome of the goal that they served. So
//! its report waits until they are staged in the delegator's store, or durable in another.

use std::pin::Pin;
use std::task::Context;

use futures_util::FutureExt;
use tokio::time::{Sleep, sleep};

use super::host::{AgentHost, Caller};
use super::journal::Journal;
use super::{AgentState, Storage};
use crate::agent::{Input, Token, Undelivered};
use crate::runtime::Error;
use crate::runtime::messages::{GoalId, Message, Reply, Stored, answer, refuse};
use crate::store::{Batch, GoalStatus, StoreError, Writer};
use crate::term::{Symbol, Term};

/// An agent has one from the first time that it has something to store.
pub struct Persistence {
    pub journal: Journal,
    /// Answers to give once the beliefs are durable.
    acknowledgements: Vec<(Reply<Term>, Term)>,
    /// Outcomes to tell once they are durable.
    outcomes: Vec<(GoalId, GoalStatus)>,
    /// The outcomes of delegated goals, with their delegators, until the end of the slice.
    reports: Vec<(Symbol, Input)>,
    /// Those for another shard, which wait until the beliefs are durable.
    remote_reports: Vec<(Symbol, Input)>,
    /// Whether changes have been staged since the last save.
    pub staged: bool,
    /// Whether someone waits for the next save.
    urgent: bool,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Persistence {
    pub fn conclude(&mut self, id: GoalId, status: GoalStatus) {
        self.outcomes.push((id, status));
        self.urgent = true;
    }

    pub fn report(&mut self, delegator: Symbol, outcome: Input) {
        self.reports.push((delegator, outcome));
    }

    fn needs_save(&self) -> bool {
        let has_reports = !(self.reports.is_empty() && self.remote_reports.is_empty());
        self.staged || has_reports || !self.outcomes.is_empty()
    }
}

impl AgentHost {
    pub fn persistence(&mut self) -> &mut Persistence {
        self.persistence.get_or_insert_with(|| {
            Box::new(Persistence {
                journal: Journal::new(self.system.storage.journals.clone(), self.inbox.clone()),
                acknowledgements: Vec::new(),
                outcomes: Vec::new(),
                reports: Vec::new(),
                remote_reports: Vec::new(),
                staged: false,
                urgent: false,
                timer: None,
            })
        })
    }

    pub fn store(&self) -> Option<&Writer> {
        self.system.storage.writer.as_deref().filter(|_| self.kind.stored)
    }

    /// Calls `done` when a batch is durable or has failed; with no store, at once.
    fn write(&self, batch: Batch, done: impl FnOnce(Result<(), StoreError>) + Send + 'static) {
        match self.store() {
            Some(store) => store.write(batch, done),
            None => done(Ok(())),
        }
    }

    /// Has a batch go with the store's next write.
    pub fn stage(&self, batch: Batch) {
        if let Some(store) = self.store() {
            store.stage(batch);
        }
    }

    /// Answers a caller after the next save, or at once if there is no store.
    pub fn answer_when_durable(&mut self, reply: Reply<Term>, value: Term) {
        if self.store().is_none() {
            return answer(reply, value);
        }
        self.persistence().acknowledgements.push((reply, value));
        self.persistence().urgent = true;
    }

    /// Journals a goal and then starts it, unless its key has been seen before.
    pub fn post(&mut self, goal: Term, key: Option<GoalId>, poster: Reply<String>) {
        let (inbox, now) = (self.inbox.clone(), self.system.executor.clock.now());
        let (admitted, mut batch) = (self.system.admit_write(), Batch::default());
        self.system.storage.journals.make_room();
        let journal = &mut self.persistence().journal;
        if let Some(key) = key.as_ref().filter(|key| journal.knows(key)) {
            return journal.repeat(key, &goal, poster);
        }
        if let Err(error) = admitted {
            return refuse(poster, error);
        }
        if !journal.make_room(inbox.name.as_str(), now, &mut batch) {
            self.write(batch, drop);
            return refuse(poster, Error::Overloaded(inbox.name.to_string()));
        }
        let (id, record) = journal.begin(key, goal, now, poster);
        batch.goal(inbox.name.as_str(), &id, Some(&record));
        self.write(batch, move |result| {
            inbox.notify(Message::Stored(Box::new(Stored::Posted {
                id,
                goal: record.goal,
                result,
            })));
        });
    }

    /// Forgets an ended goal, to make room for other agents' goals.
    pub fn forget_goal(&mut self, sequence: u64) {
        let (name, mut batch) = (self.inbox.name.clone(), Batch::default());
        self.persistence().journal.forget(name.as_str(), sequence, &mut batch);
        self.stage(batch);
    }
}

fn warn_of_lost_report(agent: &Symbol, delegator: &Symbol, why: Undelivered) {
    tracing::warn!(%agent, "cannot tell {delegator} the outcome of its goal: {why}");
}

impl AgentState {
    /// Gives a new agent what is stored under its name.
    pub(super) fn restore(&mut self) -> Result<(), StoreError> {
        let Some(store) = self.host.store().map(|writer| writer.store()) else { return Ok(()) };
        let name = self.host.inbox.name.as_str();
        self.agent.restore(store.beliefs(name)?);
        let (goals, episodes) = (store.goals(name)?, store.episodes(name)?);
        self.host.restore_episodes(episodes);
        if !goals.is_empty() {
            self.host.persistence().journal.restore(goals);
        }
        Ok(())
    }

    /// Saves at once if someone waits for it, and otherwise after a while.
    pub(super) fn save_when_due(&mut self, context: &mut Context<'_>) {
        if self.host.store().is_some_and(Writer::can_stage) {
            self.send_reports();
        }
        while !self.host.persistence().urgent {
            let persistence = self.host.persistence();
            if !self.agent.has_unsaved() && !persistence.needs_save() {
                return;
            }
            let timer =
                persistence.timer.get_or_insert_with(|| Box::pin(sleep(Storage::SAVE_DELAY)));
            if timer.poll_unpin(context).is_pending() {
                return;
            }
            persistence.timer = None;
            self.host.persistence().urgent = self.host.store().is_none_or(|it| it.check().is_ok());
        }
        self.save();
    }

    fn take_changes(&mut self) -> Batch {
        let (name, mut batch) = (self.host.inbox.name.as_str(), Batch::default());
        self.agent.take_unsaved(|predicate, change| batch.belief(name, predicate, change));
        batch
    }

    /// Answers the delegators that share this store, and has the next save answer the others.
    fn send_reports(&mut self) {
        if self.host.persistence().reports.is_empty() {
            return;
        }
        if self.agent.has_unsaved() {
            let changes = self.take_changes();
            self.host.stage(changes);
            self.host.persistence().staged = true;
        }
        for (to, outcome) in std::mem::take(&mut self.host.persistence().reports) {
            let system = &self.host.system;
            if system.directory.remote.is_some() && system.directory.get(&to).is_none() {
                let persistence = self.host.persistence();
                persistence.remote_reports.push((to, outcome));
                persistence.urgent = true;
            } else if let Err(why) = system.directory.send(&to, Message::Input(outcome)) {
                warn_of_lost_report(&self.host.inbox.name, &to, why);
            }
        }
    }

    /// Saves now, or else as soon as the step that is half done has ended.
    pub(super) fn save(&mut self) {
        if !self.agent.is_mid_step() {
            self.write_changes();
        } else if self.host.store().is_some() {
            self.host.persistence().urgent = true;
        }
    }

    /// Writes the changed beliefs together with the outcomes of the goals that changed them.
    pub(super) fn write_changes(&mut self) {
        if !self.agent.has_unsaved() && self.host.persistence.is_none() {
            return;
        }
        self.send_reports();
        let (name, mut batch) = (self.host.inbox.name.clone(), self.take_changes());
        let remote = self.host.system.directory.remote.clone();
        let persistence = self.host.persistence();
        (persistence.urgent, persistence.staged, persistence.timer) = (false, false, None);
        let reports = std::mem::take(&mut persistence.remote_reports);
        let acknowledgements = std::mem::take(&mut persistence.acknowledgements);
        let outcomes = std::mem::take(&mut persistence.outcomes);
        for (id, status) in &outcomes {
            batch.goal(name.as_str(), id, persistence.journal.ending(id, status.clone()).as_ref());
        }
        let inbox = self.host.inbox.clone();
        let has_outcomes = !(outcomes.is_empty() && reports.is_empty());
        self.host.write(batch, move |written| {
            for (reply, answer) in acknowledgements {
                drop(reply.send(written.clone().map(|()| answer).map_err(Error::Store)));
            }
            let stored = match (written, remote) {
                (Err(_), _) => Stored::Failed(outcomes, reports),
                (Ok(()), remote) => {
                    for (to, outcome) in reports {
                        if let Some(Err(why)) = remote.as_ref().map(|it| it.send(&to, outcome)) {
                            warn_of_lost_report(&name, &to, why);
                        }
                    }
                    Stored::Outcomes(outcomes)
                }
            };
            if has_outcomes {
                inbox.notify(Message::Stored(Box::new(stored)));
            }
        });
    }

    pub(super) fn stored(&mut self, stored: Stored) {
        let persistence = self.host.persistence();
        match stored {
            Stored::Posted { id, goal, result: Ok(()) } => {
                persistence.journal.accepted(&id);
                let token = self.host.callers.insert(Caller::Journal(id)) as Token;
                self.agent.deliver(Input::Goal(goal, token));
            }
            Stored::Posted { id, result: Err(error), .. } => {
                // The writer would otherwise journal it when it catches up.
                let mut batch = Batch::default();
                batch.goal(self.host.inbox.name.as_str(), &id, None);
                self.host.write(batch, drop);
                self.host.persistence().journal.refused(&id, || error.clone().into());
            }
            Stored::Outcomes(outcomes) => {
                outcomes.into_iter().for_each(|(id, status)| persistence.journal.end(id, status));
            }
            // An outcome that a crash could still take back is told to no one, but saved again later.
            Stored::Failed(outcomes, reports) => {
                persistence.outcomes.extend(outcomes);
                persistence.remote_reports.extend(reports);
            }
        }
    }
}

//! An agent's dealings with the store: what it writes, when, and who waits for that.
//!
//! A delegate's changes must be durable no later than the outcome of the goal that they served. So
//! its report waits until they are staged in the delegator's store, or durable in another.

use std::pin::Pin;
use std::task::Context;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Sleep;

use super::Error;
use super::agent_actor::Resident;
use super::host::{AgentHost, Caller};
use super::journal::{GoalId, Journal};
use super::mailbox::{Letter, Reply};
use crate::agent::{Input, Token, Undelivered};
use crate::store::{Batch, GoalStatus, StoreError, Writer};
use crate::term::{Symbol, Term};

/// How long changes that no one waits for are gathered. It leaves most of a second for the disk.
pub(super) const SAVE_DELAY: Duration = Duration::from_millis(250);

/// An agent has one from the first time that it has something to keep.
pub(super) struct Keeper {
    pub journal: Journal,
    /// Answers to give once the beliefs are durable.
    acknowledgements: Vec<(Reply<Term>, Term)>,
    /// Outcomes to tell once they are durable.
    outcomes: Vec<(GoalId, GoalStatus)>,
    /// The outcomes of delegated goals, with their delegators, until the end of the slice.
    reports: Vec<(Symbol, Input)>,
    /// Those for another shard, which wait until the beliefs are durable.
    distant_reports: Vec<(Symbol, Input)>,
    /// Whether changes have been staged since the last save.
    pub staged: bool,
    /// Whether someone waits for the next save.
    urgent: bool,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Keeper {
    pub fn acknowledge(&mut self, reply: Reply<Term>, answer: Term) {
        self.acknowledgements.push((reply, answer));
        self.urgent = true;
    }

    pub fn conclude(&mut self, id: GoalId, status: GoalStatus) {
        self.outcomes.push((id, status));
        self.urgent = true;
    }

    pub fn report(&mut self, delegator: Symbol, outcome: Input) {
        self.reports.push((delegator, outcome));
    }

    fn owes_a_save(&self) -> bool {
        let has_reports = !(self.reports.is_empty() && self.distant_reports.is_empty());
        self.staged || has_reports || !self.outcomes.is_empty()
    }
}

impl AgentHost {
    pub fn keeper(&mut self) -> &mut Keeper {
        self.keeper.get_or_insert_with(|| {
            Box::new(Keeper {
                journal: Journal::new(self.system.journals.clone(), self.mailbox.clone()),
                acknowledgements: Vec::new(),
                outcomes: Vec::new(),
                reports: Vec::new(),
                distant_reports: Vec::new(),
                staged: false,
                urgent: false,
                timer: None,
            })
        })
    }
}

fn warn_of_lost_report(agent: &Symbol, delegator: &Symbol, why: Undelivered) {
    tracing::warn!(%agent, "cannot tell {delegator} the outcome of its goal: {why}");
}

impl Resident {
    /// Gives a new agent what is stored under its name.
    pub fn restore(&mut self) -> Result<(), StoreError> {
        let Some(store) = self.host.store().map(|writer| writer.store()) else { return Ok(()) };
        let name = self.host.mailbox.name.as_str();
        self.agent.restore(store.beliefs(name)?);
        let (goals, episodes) = (store.goals(name)?, store.episodes(name)?);
        self.host.restore_episodes(episodes);
        if !goals.is_empty() {
            self.host.keeper().journal.restore(goals);
        }
        Ok(())
    }

    /// Saves at once if someone waits for it, and otherwise after a while.
    pub fn keep(&mut self, context: &mut Context<'_>) {
        if self.host.store().is_some_and(Writer::can_stage) {
            self.send_reports();
        }
        while !self.host.keeper().urgent {
            let keeper = self.host.keeper();
            if !self.agent.has_unsaved() && !keeper.owes_a_save() {
                return;
            }
            let timer =
                keeper.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(SAVE_DELAY)));
            if timer.poll_unpin(context).is_pending() {
                return;
            }
            keeper.timer = None;
            self.host.keeper().urgent = self.host.store().is_none_or(|it| it.check().is_ok());
        }
        self.save();
    }

    fn take_changes(&mut self) -> Batch {
        let (name, mut batch) = (self.host.mailbox.name.as_str(), Batch::default());
        self.agent.take_unsaved(|predicate, change| batch.belief(name, predicate, change));
        batch
    }

    /// Answers the delegators that share this store, and has the next save answer the others.
    fn send_reports(&mut self) {
        if self.host.keeper().reports.is_empty() {
            return;
        }
        if self.agent.has_unsaved() {
            let changes = self.take_changes();
            self.host.stage(changes);
            self.host.keeper().staged = true;
        }
        for (to, outcome) in std::mem::take(&mut self.host.keeper().reports) {
            let system = &self.host.system;
            if system.options.remote.is_some() && !system.directory.contains_key(&to) {
                let keeper = self.host.keeper();
                keeper.distant_reports.push((to, outcome));
                keeper.urgent = true;
            } else if let Err(why) = system.send(&to, Letter::Input(outcome)) {
                warn_of_lost_report(&self.host.mailbox.name, &to, why);
            }
        }
    }

    /// Saves now, or else as soon as the step that is half done has ended.
    pub fn save(&mut self) {
        if !self.agent.is_mid_step() {
            self.write_changes();
        } else if self.host.store().is_some() {
            self.host.keeper().urgent = true;
        }
    }

    /// Writes the changed beliefs together with the outcomes of the goals that changed them.
    pub fn write_changes(&mut self) {
        if !self.agent.has_unsaved() && self.host.keeper.is_none() {
            return;
        }
        self.send_reports();
        let (name, mut batch) = (self.host.mailbox.name.clone(), self.take_changes());
        let remote = self.host.system.options.remote.clone();
        let keeper = self.host.keeper();
        (keeper.urgent, keeper.staged, keeper.timer) = (false, false, None);
        let reports = std::mem::take(&mut keeper.distant_reports);
        let acknowledgements = std::mem::take(&mut keeper.acknowledgements);
        let outcomes = std::mem::take(&mut keeper.outcomes);
        for (id, status) in &outcomes {
            batch.goal(name.as_str(), id, keeper.journal.ending(id, status.clone()).as_ref());
        }
        let mailbox = self.host.mailbox.clone();
        self.host.write(batch, move |written| {
            for (reply, answer) in acknowledgements {
                drop(reply.send(written.clone().map(|()| answer).map_err(Error::Store)));
            }
            if let Some(remote) = remote.filter(|_| written.is_ok()) {
                for (to, outcome) in reports {
                    if let Err(why) = remote.send(&to, outcome) {
                        warn_of_lost_report(&name, &to, why);
                    }
                }
            } else if !reports.is_empty() {
                mailbox.visit(|resident| resident.host.keeper().distant_reports.extend(reports));
            }
            if !outcomes.is_empty() {
                mailbox.visit(move |resident| resident.tell(outcomes, written.is_ok()));
            }
        });
    }

    /// An outcome that a crash could still take back is told to no one, but saved again later.
    fn tell(&mut self, outcomes: Vec<(GoalId, GoalStatus)>, durable: bool) {
        #[cfg(test)]
        let durable = durable || super::planted::Bug::TellsEarly.is_planted();
        let keeper = self.host.keeper();
        if durable {
            outcomes.into_iter().for_each(|(id, status)| keeper.journal.end(id, status));
        } else {
            keeper.outcomes.extend(outcomes);
        }
    }

    /// Journals a goal and then starts it, unless its key has been seen before.
    pub fn post(&mut self, goal: Term, key: Option<GoalId>, poster: Reply<String>) {
        let (name, now) = (self.host.mailbox.name.clone(), self.host.system.clock.now());
        #[cfg(test)]
        if super::planted::Bug::IgnoresKeys.is_planted() {
            self.read(Letter::Request(
                Input::Goal,
                goal.clone(),
                Caller::Goal(tokio::sync::oneshot::channel().0),
            ));
        }
        let (admitted, mut batch) = (self.host.system.admit_write(), Batch::default());
        self.host.system.journals.make_room();
        let journal = &mut self.host.keeper().journal;
        if let Some(key) = key.as_ref().filter(|key| journal.knows(key)) {
            return journal.repeat(key, &goal, poster);
        }
        if let Err(error) = admitted {
            return drop(poster.send(Err(error)));
        }
        if !journal.make_room(name.as_str(), now, &mut batch) {
            self.host.write(batch, drop);
            return drop(poster.send(Err(Error::Overloaded(name.to_string()))));
        }
        let (id, record) = journal.begin(key, goal, now, poster);
        batch.goal(name.as_str(), &id, Some(&record));
        let mailbox = self.host.mailbox.clone();
        self.host.write(batch, move |written| {
            mailbox.visit(move |resident| resident.start_posted(id, record.goal, written));
        });
    }

    /// Forgets an ended goal, to make room for other agents' goals.
    pub fn forget_goal(&mut self, sequence: u64) {
        let (name, mut batch) = (self.host.mailbox.name.clone(), Batch::default());
        self.host.keeper().journal.forget(name.as_str(), sequence, &mut batch);
        self.host.stage(batch);
    }

    fn start_posted(&mut self, id: GoalId, goal: Term, written: Result<(), StoreError>) {
        if let Err(error) = written {
            // The writer would otherwise journal it when it catches up.
            let mut batch = Batch::default();
            batch.goal(self.host.mailbox.name.as_str(), &id, None);
            self.host.write(batch, drop);
            return self.host.keeper().journal.refused(&id, || error.clone().into());
        }
        self.host.keeper().journal.accepted(&id);
        let token = self.host.callers.insert(Caller::Journal(id)) as Token;
        self.agent.deliver(Input::Goal(goal, token));
    }
}

//! The runtime as one agent sees it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use slab::Slab;

use super::calls::{Call, Calls};
use super::events::Event;
use super::journal::GoalId;
use super::keeper::Keeper;
use super::late_outcomes::LateOutcomes;
use super::learner_link::LearnerLink;
use super::mailbox::{Letter, Mailbox, Reply};
use super::metrics::AgentMeters;
use super::system::{Kind, System};
use super::{Error, neighbours};
use crate::agent::{
    ActionKind, Congestion, Deferral, Failure, FeedbackRefusal, Host, Input, Level, Outcome,
    Program, Request, Ticket, Token, Tries, Undelivered,
};
use crate::learning::{LateOutcome, Trace};
use crate::store::{Batch, GoalStatus, StoreError, Writer};
use crate::term::{Symbol, Term};

/// A slice ends after this time even if it has fuel left, since an instruction may walk a large term.
pub(super) const LONGEST_SLICE: Duration = Duration::from_micros(500);

/// Who waits for the agent's answer.
pub(super) enum Caller {
    Goal(Reply<Term>),
    /// It changed beliefs, and hears once that is durable.
    Change(Reply<Term>),
    Journal(GoalId),
}

pub(super) struct AgentHost {
    pub system: Arc<System>,
    pub kind: Arc<Kind>,
    pub mailbox: Arc<Mailbox>,
    pub meters: AgentMeters,
    pub learner: Option<LearnerLink>,
    /// Callers that wait for an answer, by token.
    pub callers: Slab<Caller>,
    pub keeper: Option<Box<Keeper>>,
    pub late: Option<Box<LateOutcomes>>,
    pub calls: Calls,
    /// When the agent first asked whether its present slice was overdue.
    pub stopwatch: Option<Instant>,
    /// Set by `.stopMAS`. It takes effect when the slice ends, or the exit would race the rest of it.
    pub exit_status: Option<i32>,
}

impl AgentHost {
    /// The agent's learner, which starts on this arbiter if there is none yet.
    pub fn learner(&mut self) -> &mut LearnerLink {
        self.learner.get_or_insert_with(|| {
            LearnerLink::connect(&self.system, &self.kind, &self.mailbox, self.meters.kind())
        })
    }

    /// Has an episode learnt, whose outcome is final. It may have a record in the store.
    pub fn teach(&mut self, trace: Trace, tries: Tries, record: Option<u64>) {
        let event = || trace.is_answered().then(|| Event::episode(&self.mailbox.name, &trace));
        self.system.events.publish(event);
        if let Some(remote) = self.system.options.remote.as_ref()
            && self.kind.shares_learner
        {
            remote.teach(&self.kind.name, &trace);
        }
        self.learner().teach(trace, tries, record);
    }

    pub fn store(&self) -> Option<&Writer> {
        self.system.store.as_ref().filter(|_| self.kind.stored)
    }

    /// Calls `done` when a batch is durable or has failed; with no store, at once.
    pub fn write(&self, batch: Batch, done: impl FnOnce(Result<(), StoreError>) + Send + 'static) {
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

    /// Tells a caller that what it asked for was cut off.
    pub fn interrupt(&mut self, token: Token) {
        #[cfg(test)]
        if super::planted::Bug::ForgetsCallers.is_planted() {
            return std::mem::forget(self.callers.try_remove(token as usize));
        }
        match self.callers.try_remove(token as usize) {
            Some(Caller::Journal(id)) => self.keeper().conclude(id, GoalStatus::Interrupted),
            Some(Caller::Goal(reply)) => drop(reply.send(Err(Error::Interrupted))),
            Some(Caller::Change(_)) | None => {}
        }
    }

    /// Lets all callers go, because the agent will run no more.
    pub fn dismiss_callers(&mut self) {
        for (_, caller) in std::mem::take(&mut self.callers) {
            if let Caller::Journal(id) = caller {
                self.keeper().conclude(id, GoalStatus::Interrupted);
            }
        }
    }
}

impl Host for AgentHost {
    fn now(&self) -> Duration {
        self.system.clock.now()
    }

    fn is_overdue(&mut self) -> bool {
        !self.system.clock.is_virtual() && {
            let now = Instant::now();
            now - *self.stopwatch.get_or_insert(now) > LONGEST_SLICE
        }
    }

    fn program(&self) -> &Program {
        &self.kind.program
    }

    fn print(&mut self, text: &str) {
        self.system.events.publish(|| Event::print(&self.mailbox.name, text));
        (self.system.options.printer)(self.mailbox.name.as_str(), text);
    }

    fn log(&mut self, level: Level, text: &str) {
        let agent = &self.mailbox.name;
        match level {
            Level::Error => tracing::error!(%agent, "{text}"),
            Level::Warning => tracing::warn!(%agent, "{text}"),
            Level::Info => tracing::info!(%agent, "{text}"),
            Level::Debug => tracing::debug!(%agent, "{text}"),
        }
    }

    fn send(&mut self, to: &Symbol, input: Input) -> Result<Congestion, Undelivered> {
        if matches!(input, Input::Outcome(..)) && self.store().is_some() {
            self.keeper().report(to.clone(), input);
            return Ok(Congestion::Clear);
        }
        let Some(neighbour) = neighbours::find(to) else {
            return self.system.send(to, Letter::Input(input));
        };
        neighbour.hand(input);
        Ok(Congestion::Clear)
    }

    fn act(&mut self, action: Term, ticket: Ticket) -> Result<ActionKind, Failure> {
        let call = Call::new(&self.system, &self.mailbox.name, action, ticket)?;
        let kind = call.kind;
        self.calls.start(call);
        Ok(kind)
    }

    fn cancel(&mut self, _: Ticket) {}

    fn retrying(&mut self, since: Ticket) {
        if let Some(observer) = &self.system.options.on_retry {
            observer(self.mailbox.name.as_str(), since);
        }
    }

    fn request(&mut self, request: Request) -> Result<Term, String> {
        self.system.permit(&request)?;
        match request {
            Request::Names => return Ok(self.system.roll_call().list()),
            Request::Reinforce { threshold, feedback, ticket } => {
                self.learner().reinforce(threshold, feedback, ticket)
            }
            Request::Calendar => return self.system.clock.calendar(),
            Request::Create { name, file } => {
                return self.system.create_from_file(name, file, &self.kind.program);
            }
            Request::Clone(name, program) => {
                return self.system.launch(name, self.kind.name.as_str(), &program);
            }
            Request::Kill { name, after } => self.system.kill(&name, after)?,
            Request::Directory(listing, service) => {
                return self.system.consult(&self.mailbox, listing, service);
            }
            Request::Stop { after, status } if after.is_zero() => {
                _ = self.exit_status.get_or_insert(status)
            }
            Request::Stop { after, status } => {
                let system = self.system.clone();
                system.names().iter().for_each(|name| system.warn_of_end(name, after));
                system.activity.begin();
                actix::spawn(tokio::time::sleep(after).map(move |()| system.stop(status)));
            }
        }
        Ok(Term::Nil)
    }

    fn learn(&mut self, trace: Trace, tries: Tries, deferral: Option<Deferral>) {
        match deferral {
            Some(deferral) => self.hold(trace, tries, deferral),
            None => self.teach(trace, tries, None),
        }
    }

    fn answers_due(&mut self) -> u64 {
        self.learner().answers_due
    }

    fn learner_is_late(&mut self) {
        self.meters.kind().iter().for_each(|meters| meters.learner_late.inc());
    }

    fn defer(&mut self, id: &str, deadline: Duration) -> Arc<str> {
        self.claim_id(id, deadline)
    }

    fn feedback(&mut self, id: &str, late: LateOutcome) -> Result<(), FeedbackRefusal> {
        self.take_feedback(id, late)
    }

    fn answer(&mut self, token: Token, outcome: Outcome) {
        let Some(caller) = self.callers.try_remove(token as usize) else { return };
        match (caller, outcome) {
            (Caller::Journal(id), outcome) => {
                let status = outcome.map_or_else(GoalStatus::Failed, GoalStatus::Achieved);
                self.keeper().conclude(id, status);
            }
            (Caller::Change(reply), Ok(answer)) if self.store().is_some() => {
                self.keeper().acknowledge(reply, answer);
            }
            // The caller may have stopped waiting.
            (Caller::Goal(reply) | Caller::Change(reply), outcome) => {
                drop(reply.send(outcome.map_err(Error::Failed)));
            }
        }
    }

    fn goal_began(&mut self, index: u32, goal: &Symbol) {
        self.meters.goal_began(&self.mailbox.name, index, goal);
    }

    fn goal_ended(&mut self, index: u32, achieved: bool) {
        self.system.events.publish(|| self.meters.goal_event(&self.mailbox.name, index, achieved));
        self.meters.goal_ended(index, achieved);
    }
}

//! The runtime as one agent sees it.

use std::sync::Arc;
use std::time::Duration;

use slab::Slab;

use super::System;
use super::late_outcomes::LateOutcomes;
use super::persistence::Persistence;
use crate::agent::{
    ActionKind, Congestion, Deferral, Failure, FeedbackRefusal, Host, Input, Level, Outcome,
    Program, Request, Ticket, Token, Tries, Undelivered,
};
use crate::learning::{LateOutcome, Trace};
use crate::runtime::Error;
use crate::runtime::environments::Calls;
use crate::runtime::executor::scheduler;
use crate::runtime::learner::{LearnerLink, Origin, Setup};
use crate::runtime::loading::AgentKind;
use crate::runtime::messages::{GoalId, Inbox, Message, Reply, local, refuse};
use crate::runtime::telemetry::{AgentMeters, Event, GroupMeters, LearnerMeters};
use crate::store::GoalStatus;
use crate::term::{Symbol, Term};

/// Who waits for the agent's answer.
pub enum Caller {
    Goal(Reply<Term>),
    /// It changed beliefs, and hears once that is durable.
    Change(Reply<Term>),
    Journal(GoalId),
}

pub struct AgentHost {
    pub system: Arc<System>,
    pub kind: Arc<AgentKind>,
    pub inbox: Arc<Inbox>,
    pub meters: AgentMeters,
    pub learner: Option<LearnerLink>,
    /// Callers that wait for an answer, by token.
    pub callers: Slab<Caller>,
    pub persistence: Option<Box<Persistence>>,
    pub late: Option<Box<LateOutcomes>>,
    pub calls: Option<Box<Calls>>,
    /// Set by `.stopMAS`. It takes effect when the slice ends, or the exit would race the rest of it.
    pub exit_status: Option<i32>,
}

impl AgentHost {
    pub fn new(
        system: Arc<System>,
        kind: Arc<AgentKind>,
        inbox: Arc<Inbox>,
        meters: Option<Arc<GroupMeters>>,
    ) -> Self {
        let (learner, callers, persistence, late, calls, exit_status) = Default::default();
        let meters = AgentMeters::new(meters);
        Self {
            system,
            kind,
            inbox,
            meters,
            learner,
            callers,
            persistence,
            late,
            calls,
            exit_status,
        }
    }

    /// The agent's learner, which starts on this thread if there is none yet.
    pub fn learner(&mut self) -> &mut LearnerLink {
        let Self { system, kind, inbox, meters, .. } = self;
        self.learner.get_or_insert_with(|| {
            let name = kind.learner_of(&inbox.name);
            let address = system.learners.get_or_start(name, || Setup {
                name: name.clone(),
                program: kind.program.clone(),
                settings: system.learning.clone(),
                threshold_seed: system.executor.seed_for(&format!("thresholds {name}")),
                store: system.storage.writer.clone().filter(|_| kind.stored),
                meters: meters.kind().map(LearnerMeters::new),
                telemetry: system.telemetry.clone(),
            });
            LearnerLink::new(address, &kind.program, inbox.clone(), meters.kind())
        })
    }

    /// Has an episode learnt, whose outcome is final.
    pub fn teach(&mut self, trace: Trace, tries: Tries, origin: Origin) {
        let event = || trace.is_answered().then(|| Event::episode(&self.inbox.name, &trace));
        self.system.telemetry.events.publish(event);
        if let Some(remote) = &self.system.directory.remote
            && self.kind.shares_learner
        {
            remote.teach(&self.kind.name, &trace);
        }
        self.learner().teach(trace, tries, origin);
    }

    /// Tells a caller that what it asked for was cut off.
    pub fn interrupt(&mut self, token: Token) {
        match self.callers.try_remove(token as usize) {
            Some(Caller::Journal(id)) => self.persistence().conclude(id, GoalStatus::Interrupted),
            Some(Caller::Goal(reply)) => refuse(reply, Error::Interrupted),
            Some(Caller::Change(_)) | None => {}
        }
    }

    /// Lets all callers go, because the agent will run no more.
    pub fn dismiss_callers(&mut self) {
        for (_, caller) in std::mem::take(&mut self.callers) {
            if let Caller::Journal(id) = caller {
                self.persistence().conclude(id, GoalStatus::Interrupted);
            }
        }
    }
}

impl Host for AgentHost {
    fn now(&self) -> Duration {
        self.system.executor.clock.now()
    }

    fn is_overdue(&mut self) -> bool {
        !self.system.executor.clock.is_virtual() && scheduler::is_overdue()
    }

    fn program(&self) -> &Program {
        &self.kind.program
    }

    fn print(&mut self, text: &str) {
        self.system.telemetry.events.publish(|| Event::print(&self.inbox.name, text));
        (self.system.telemetry.printer)(self.inbox.name.as_str(), text);
    }

    fn log(&mut self, level: Level, text: &str) {
        let agent = &self.inbox.name;
        match level {
            Level::Error => tracing::error!(%agent, "{text}"),
            Level::Warning => tracing::warn!(%agent, "{text}"),
            Level::Info => tracing::info!(%agent, "{text}"),
            Level::Debug => tracing::debug!(%agent, "{text}"),
        }
    }

    fn send(&mut self, to: &Symbol, input: Input) -> Result<Congestion, Undelivered> {
        if matches!(input, Input::Outcome(..)) && self.store().is_some() {
            self.persistence().report(to.clone(), input);
            return Ok(Congestion::Clear);
        }
        match local::send(to, input) {
            Ok(()) => Ok(Congestion::Clear),
            Err(input) => self.system.directory.send(to, Message::Input(input)),
        }
    }

    fn act(&mut self, action: Term, ticket: Ticket) -> Result<ActionKind, Failure> {
        let call = self.system.environments.call(&self.inbox.name, action, ticket)?;
        Ok(self.calls.get_or_insert_default().start(call))
    }

    fn cancel(&mut self, ticket: Ticket) {
        self.calls.iter_mut().for_each(|calls| calls.cancel(ticket));
    }

    fn retrying(&mut self, since: Ticket) {
        if let Some(observer) = &self.system.telemetry.on_retry {
            observer(self.inbox.name.as_str(), since);
        }
    }

    fn request(&mut self, request: Request) -> Result<Term, String> {
        let (system, directory) = (&self.system, &self.system.directory);
        match request {
            Request::Names => return Ok(directory.everyone().list()),
            Request::Reinforce { threshold, feedback, ticket } => {
                self.learner().reinforce(threshold, feedback, ticket)
            }
            Request::Calendar => return system.executor.clock.calendar(),
            // The rest would silently reach only this part of a cluster.
            _ if directory.remote.as_ref().is_some_and(|it| it.everyone().is_some()) => {
                return Err("in a cluster this needs --together".into());
            }
            Request::Create { name, file } => {
                return system.create_from_file(name, file, &self.kind.program);
            }
            Request::Clone(name, program) => {
                return system.create(name, self.kind.name.as_str(), &program);
            }
            Request::Kill { name, after } => system.kill(&name, after)?,
            Request::Directory(listing, service) => {
                return Ok(directory.list_service(&self.inbox, listing, service));
            }
            Request::Stop { after, status } if after.is_zero() => {
                _ = self.exit_status.get_or_insert(status)
            }
            Request::Stop { after, status } => {
                system.after_warning(&directory.names(), after, move |it| it.executor.stop(status));
            }
        }
        Ok(Term::Nil)
    }

    fn learn(&mut self, trace: Trace, tries: Tries, deferral: Option<Deferral>) {
        match deferral {
            Some(deferral) => self.hold(trace, tries, deferral),
            None => self.teach(trace, tries, Origin::Local),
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
                self.persistence().conclude(id, status);
            }
            (Caller::Change(reply), Ok(answer)) => self.answer_when_durable(reply, answer),
            // The caller may have stopped waiting.
            (Caller::Goal(reply) | Caller::Change(reply), outcome) => {
                drop(reply.send(outcome.map_err(Error::Failed)));
            }
        }
    }

    fn goal_began(&mut self, index: u32, goal: &Symbol) {
        self.meters.goal_began(&self.inbox.name, index, goal);
    }

    fn goal_ended(&mut self, index: u32, achieved: bool) {
        self.system
            .telemetry
            .events
            .publish(|| self.meters.goal_event(&self.inbox.name, index, achieved));
        self.meters.goal_ended(index, achieved);
    }
}

//! Putting a new agent in the place of a running one: after a panic, or for a new program.

use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Context;
use std::time::Duration;

use futures_util::FutureExt;
use rustc_hash::FxHashSet;
use tokio::time::{Instant, Sleep, sleep, sleep_until};

use super::AgentState;
use crate::agent::Token;
use crate::runtime::executor::{Backoff, contain};
use crate::runtime::loading::AgentKind;
use crate::runtime::messages::{AfterDrain, Done, Message};

/// How soon an agent whose lease has run out looks whether it has been renewed.
const LEASE_PAUSE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct RestartState {
    backoff: Backoff,
    pause: Option<Pin<Box<Sleep>>>,
}

/// The wait for an agent's posted goals to end, during which it starts no others.
pub struct Drain {
    deadline: Pin<Box<Sleep>>,
    then: Vec<(AfterDrain, Done)>,
    /// The goals that came meanwhile. They still count as being in the inbox.
    pub held: Vec<Message>,
}

impl AgentState {
    /// Runs no plan until then. It still takes messages.
    pub(super) fn pause_until(&mut self, end: Instant) {
        self.restart.get_or_insert_default().pause = Some(Box::pin(sleep_until(end)));
    }

    #[inline]
    pub(super) fn is_paused(&mut self, context: &mut Context<'_>) -> bool {
        if !self.host.system.directory.may_act() {
            self.pause_until(Instant::now() + LEASE_PAUSE);
        }
        self.restart.as_mut().is_some_and(|restart| {
            restart.pause.take_if(|pause| pause.poll_unpin(context).is_ready());
            restart.pause.is_some()
        })
    }

    #[cold]
    pub(super) fn recover(&mut self, panic: &(dyn Any + Send)) {
        let (system, name) = (self.host.system.clone(), self.host.inbox.name.clone());
        system.telemetry.report_panic("agent", name.as_str(), panic);
        // The panic may have left its intentions half changed, so ending them may panic again.
        drop(contain(|| self.interrupt()));
        if contain(|| self.restart_as(self.host.kind.clone())).is_err() {
            tracing::error!(agent = %name, "the agent cannot be restarted, so everything stops");
            self.killed = true;
            return system.executor.stop(1);
        }
        let end = self.restart.get_or_insert_default().backoff.pause();
        self.pause_until(end);
        // It has its initial goals to run after the pause, so the runtime is not idle.
        self.host.inbox.end_slice(0, 0, false);
    }

    /// Ends all that the agent has begun. Whoever posted a goal hears that it was interrupted.
    pub(super) fn interrupt(&mut self) {
        let unstarted: FxHashSet<Token> = self.agent.unstarted().collect();
        let begun = self.host.callers.iter().map(|(token, _)| token as Token);
        for token in begun.filter(|token| !unstarted.contains(token)).collect::<Vec<_>>() {
            self.host.interrupt(token);
        }
        self.agent.abandon(&mut self.host);
    }

    /// Starts again from the initial goals of `kind`, with the beliefs that the agent has now.
    fn restart_as(&mut self, kind: Arc<AgentKind>) {
        self.write_changes();
        let stored = self.host.store().is_some();
        self.agent = self.agent.successor(&self.host.kind.program, &kind.program, stored);
        self.host.kind = kind;
        if let Some(learner) = &mut self.host.learner {
            learner.reload(&self.host.kind.program);
        } else if self.host.kind.learns {
            self.host.learner();
        }
    }

    pub(super) fn begin_drain(&mut self, time: Duration, then: AfterDrain, done: Done) {
        let new = || Drain { deadline: Box::pin(sleep(time)), then: Vec::new(), held: Vec::new() };
        let drain = self.drain.get_or_insert_with(|| Box::new(new()));
        let deadline = drain.deadline.deadline().min(sleep(time).deadline());
        drain.deadline.as_mut().reset(deadline);
        drain.then.push((then, done));
    }

    /// Ends the drain at its deadline, or when no posted goal and no plan for a posted belief is
    /// left running. Says whether it did.
    pub(super) fn poll_drain(&mut self, context: &mut Context<'_>) -> bool {
        let (host, agent) = (&self.host, &self.agent);
        let is_due = |drain: &mut Box<Drain>| {
            let is_busy = host.persistence.as_ref().is_some_and(|it| it.journal.running() > 0)
                || !host.callers.is_empty()
                || agent.is_reacting()
                || agent.is_mid_step();
            !is_busy || drain.deadline.poll_unpin(context).is_ready()
        };
        let Some(drain) = self.drain.take_if(is_due) else { return false };
        for (then, _done) in drain.then {
            match then {
                AfterDrain::Resume => {}
                AfterDrain::Reload(kind) => {
                    self.interrupt();
                    self.restart_as(kind);
                }
                AfterDrain::Unload => {
                    self.interrupt();
                    self.save();
                    self.killed = true;
                }
            }
        }
        if !self.killed {
            drain.held.into_iter().for_each(|message| self.receive(message));
        }
        true
    }
}

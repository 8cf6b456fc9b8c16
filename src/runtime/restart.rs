//! Putting a new agent in the place of a running one: after a panic, or for a new program.

use std::pin::Pin;
use std::sync::Arc;
use std::task::Context;
use std::time::Duration;

use futures_util::FutureExt;
use rustc_hash::FxHashSet;
use tokio::time::{Instant, Sleep, sleep, sleep_until};

use super::agent_actor::Resident;
use super::mailbox::{Errand, Letter};
use super::supervision::{Backoff, Panic, contain};
use super::system::Kind;
use crate::agent::Token;

/// How soon an agent whose lease has run out looks whether it has been renewed.
const LEASE_PAUSE: Duration = Duration::from_millis(200);

/// What an agent remembers of its panics.
#[derive(Default)]
pub(super) struct Upset {
    backoff: Backoff,
    pause: Option<Pin<Box<Sleep>>>,
}

/// The wait for an agent's posted goals to end, during which it starts no others.
pub(super) struct Settling {
    deadline: Pin<Box<Sleep>>,
    then: Vec<Errand>,
    pub held: Vec<Letter>,
}

impl Resident {
    /// Runs no plan until then. It still reads its letters.
    pub fn pause_until(&mut self, end: Instant) {
        self.upset.get_or_insert_default().pause = Some(Box::pin(sleep_until(end)));
    }

    pub fn is_paused(&mut self, context: &mut Context<'_>) -> bool {
        if !self.host.system.may_act() {
            self.pause_until(Instant::now() + LEASE_PAUSE);
        }
        self.upset.as_mut().is_some_and(|upset| {
            upset.pause.take_if(|pause| pause.poll_unpin(context).is_ready());
            upset.pause.is_some()
        })
    }

    pub fn recover(&mut self, panic: &Panic) {
        let (system, name) = (self.host.system.clone(), self.host.mailbox.name.clone());
        system.note_panic("agent", name.as_str(), panic);
        // Its intentions may be half changed, and telling their delegators is only a courtesy.
        drop(contain(|| self.interrupt()));
        if contain(|| self.succeed(self.host.kind.clone())).is_err() {
            tracing::error!(agent = %name, "the agent cannot be restarted, so everything stops");
            self.killed = true;
            return system.stop(1);
        }
        let end = self.upset.get_or_insert_default().backoff.pause();
        #[cfg(test)]
        let end = if super::planted::Bug::NeverRestarts.is_planted() {
            end + Duration::from_secs(1 << 24)
        } else {
            end
        };
        self.pause_until(end);
    }

    /// Ends all that the agent has begun. Whoever posted a goal hears that it was interrupted.
    pub fn interrupt(&mut self) {
        let unstarted: FxHashSet<Token> = self.agent.unstarted().collect();
        let begun = self.host.callers.iter().map(|(token, _)| token as Token);
        for token in begun.filter(|token| !unstarted.contains(token)).collect::<Vec<_>>() {
            self.host.interrupt(token);
        }
        self.agent.abandon(&mut self.host);
    }

    /// Starts again from the initial goals of `kind`, with the beliefs that the agent has now.
    pub fn succeed(&mut self, kind: Arc<Kind>) {
        self.write_changes();
        let stored = self.host.store().is_some();
        self.agent = self.agent.successor(&self.host.kind.program, &kind.program, stored);
        self.host.kind = kind;
        if let Some(link) = &mut self.host.learner {
            let program = self.host.kind.program.clone();
            link.visit(|learner, _| learner.follow(program));
            link.ask(&self.host.kind.program);
        } else if self.host.kind.learns {
            self.host.learner();
        }
        self.host.mailbox.wake();
    }

    /// Does something when no posted goal, and no plan for a posted belief, is left running, or else
    /// at the deadline.
    pub fn settle(&mut self, patience: Duration, then: Errand) {
        let deadline = Box::pin(sleep(patience));
        match &mut self.settling {
            Some(settling) => {
                if deadline.deadline() < settling.deadline.deadline() {
                    settling.deadline = deadline;
                }
                settling.then.push(then);
            }
            none => {
                *none = Some(Box::new(Settling { deadline, then: vec![then], held: Vec::new() }))
            }
        }
    }

    pub fn poll_settled(&mut self, context: &mut Context<'_>) {
        let (host, agent) = (&self.host, &self.agent);
        let is_due = |settling: &mut Box<Settling>| {
            let is_busy = host.keeper.as_ref().is_some_and(|keeper| keeper.journal.running() > 0)
                || !host.callers.is_empty()
                || agent.is_reacting()
                || agent.is_mid_step();
            !is_busy || settling.deadline.poll_unpin(context).is_ready()
        };
        let Some(settling) = self.settling.take_if(is_due) else { return };
        self.host.mailbox.wake();
        settling.then.into_iter().for_each(|then| then(self));
        if !self.killed {
            settling.held.into_iter().for_each(|letter| self.read(letter));
        }
    }
}

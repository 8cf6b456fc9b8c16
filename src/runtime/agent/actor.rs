//! The actor that runs one agent, a short slice at a time.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use actix::{Actor, ActorFuture, AsyncContext, Context, Handler};
use futures_util::FutureExt;
use tokio::time::{Sleep, sleep_until};

use super::System;
use super::host::AgentHost;
use super::restart::{Drain, RestartState};
use crate::agent::{Agent, Status};
use crate::runtime::executor::contain;
use crate::runtime::executor::scheduler::{self, SLICE_FUEL};
use crate::runtime::loading::AgentKind;
use crate::runtime::messages::{Inbox, Message, local};
use crate::runtime::telemetry::GroupMeters;

/// What it costs to pass an input on, so that a slice of mere inputs ends too.
const ROUND_FUEL: u32 = 50;
/// After this many full slices in a row, an agent counts as busy.
const BUSY_SLICES: u8 = 4;

struct AgentActor {
    /// Taken when the agent moves to another thread, upon which this actor stops.
    state: Option<Box<AgentState>>,
    local: local::Receiver,
}

/// An agent with all that it needs to run.
pub struct AgentState {
    pub(super) agent: Agent,
    pub(super) host: AgentHost,
    /// Inputs that have been given to the agent, but still count as being in its inbox.
    pub(super) counted_inputs: usize,
    pub(super) killed: bool,
    pub(super) restart: Option<Box<RestartState>>,
    pub(super) drain: Option<Box<Drain>>,
    timer: Option<Pin<Box<Sleep>>>,
    thread: usize,
    full_slices: u8,
}

/// How a slice ended.
#[derive(Clone, Copy, PartialEq)]
enum Slice {
    /// Nothing will happen until a message comes.
    Idle,
    Waiting,
    UsedUp,
}

impl Actor for AgentActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        if self.state().host.kind.learns {
            self.state().host.learner();
        }
        // Unlike `spawn`, this spares actix a look at its own mailbox, which nothing sends to.
        context.wait(Slices { is_listening: false });
    }
}

impl Handler<Message> for AgentActor {
    type Result = ();

    fn handle(&mut self, message: Message, _: &mut Context<Self>) {
        self.state().receive(message);
    }
}

/// Runs a slice whenever the actor is woken. When it ends, the actor does.
struct Slices {
    is_listening: bool,
}

impl ActorFuture<AgentActor> for Slices {
    type Output = ();

    fn poll(
        mut self: Pin<&mut Self>,
        actor: &mut AgentActor,
        context: &mut Context<AgentActor>,
        task: &mut task::Context<'_>,
    ) -> Poll<()> {
        if !std::mem::replace(&mut self.is_listening, true) {
            actor.state().host.inbox.listen(task.waker());
        }
        actor.local.close();
        let mut fuel = SLICE_FUEL;
        let slice = contain(|| actor.slice(context, task, &mut fuel));
        // A slice may end early so that the learner can run, and then counts in full.
        scheduler::spend(if matches!(slice, Ok(Slice::UsedUp)) {
            SLICE_FUEL
        } else {
            SLICE_FUEL - fuel
        });
        let state = actor.state();
        if let Some(status) = state.host.exit_status.take() {
            state.host.system.executor.stop(status);
        }
        let slice = slice.unwrap_or_else(|panic| {
            state.recover(&*panic);
            Slice::UsedUp
        });
        if state.killed {
            return Poll::Ready(());
        }
        if let Some(thread) = state.rebalance(slice) {
            actor.state.take().into_iter().for_each(|state| state.start_on(thread));
            return Poll::Ready(());
        }
        if slice == Slice::UsedUp {
            task.waker().wake_by_ref();
        } else {
            let backlog = state.agent.backlog();
            actor.local.open(backlog);
        }
        Poll::Pending
    }
}

impl AgentActor {
    #[inline]
    fn state(&mut self) -> &mut AgentState {
        self.state.as_mut().expect("an actor whose agent has moved has stopped")
    }

    #[inline]
    fn read_inbox(&mut self, context: &mut Context<Self>) {
        while self.state().host.inbox.has_messages()
            && let Some(message) = self.state().host.inbox.next()
        {
            self.handle(message, context);
        }
    }

    #[inline]
    fn slice(
        &mut self,
        context: &mut Context<Self>,
        task: &mut task::Context<'_>,
        fuel: &mut u32,
    ) -> Slice {
        while let Some(input) = self.local.next() {
            self.state().agent.deliver(input);
        }
        self.state().expire_episodes();
        self.read_inbox(context);
        // The learner's answers may have made room for episodes that were closed before.
        self.state().expire_episodes();
        let slice = loop {
            let state = self.state();
            if state.has_ended() {
                state.host.dismiss_callers();
                break Slice::Waiting;
            }
            if state.is_paused(task) {
                break Slice::Waiting;
            }
            let status = state.agent.run(&mut state.host, fuel);
            *fuel = fuel.saturating_sub(ROUND_FUEL);
            let had_outcomes = self.take_outcomes(context, task);
            match status {
                Status::Busy => break Slice::UsedUp,
                _ if self.state().host.exit_status.is_some() => break Slice::UsedUp,
                _ if had_outcomes => {}
                Status::Idle(deadline) if let Some(end) = self.state().sleep(deadline, task) => {
                    break end;
                }
                Status::Idle(_) => {}
            }
        };
        self.state().end_slice(slice, task, SLICE_FUEL - *fuel);
        slice
    }

    /// Passes on the outcomes of actions, each after the percepts that were sent before it.
    #[inline]
    fn take_outcomes(&mut self, context: &mut Context<Self>, task: &mut task::Context<'_>) -> bool {
        let mut any = false;
        while let AgentState { agent, host, .. } = self.state()
            && let Some(calls) = &mut host.calls
            && let Some(outcome) = calls.poll(agent, task)
        {
            self.read_inbox(context);
            self.state().agent.deliver(outcome);
            any = true;
        }
        any
    }
}

impl AgentState {
    pub(super) fn new(
        agent: Agent,
        system: Arc<System>,
        kind: Arc<AgentKind>,
        inbox: Arc<Inbox>,
        meters: Option<Arc<GroupMeters>>,
    ) -> Box<Self> {
        Box::new(Self {
            agent,
            host: AgentHost::new(system, kind, inbox, meters),
            counted_inputs: 0,
            killed: false,
            restart: None,
            drain: None,
            timer: None,
            thread: 0,
            full_slices: 0,
        })
    }

    /// Starts a new agent's actor. It must be called on one of the runtime's threads.
    pub fn start(self: Box<Self>) {
        let threads = &self.host.system.executor.threads;
        let thread = if self.host.kind.learns { threads.for_learning_agent() } else { 0 };
        self.start_on(thread);
    }

    fn start_on(mut self: Box<Self>, thread: usize) {
        (self.thread, self.timer) = (thread, None);
        self.host.system.clone().executor.threads.spawn_agent(thread, move |task| {
            let local = local::Receiver::new(self.host.inbox.clone(), task);
            Box::pin(Context::new().into_future(AgentActor { state: Some(self), local }))
        });
    }

    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        self.killed || self.host.system.executor.is_stopping()
    }

    #[inline]
    fn expire_episodes(&mut self) {
        if self.host.late.is_some() && !self.has_ended() {
            self.host.expire_episodes();
        }
    }

    /// Sets the timer for an agent with nothing to do. `None` if the deadline has come already.
    #[inline]
    fn sleep(&mut self, deadline: Option<Duration>, task: &mut task::Context<'_>) -> Option<Slice> {
        let Some(deadline) = deadline.and_then(|it| self.host.system.executor.clock.instant(it))
        else {
            self.timer = None;
            let has_calls = self.host.calls.as_ref().is_some_and(|calls| !calls.is_empty());
            return Some(if has_calls { Slice::Waiting } else { Slice::Idle });
        };
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(deadline)));
        if timer.deadline() != deadline {
            timer.as_mut().reset(deadline);
        }
        timer.poll_unpin(task).is_pending().then_some(Slice::Waiting)
    }

    #[inline]
    fn end_slice(&mut self, mut slice: Slice, task: &mut task::Context<'_>, fuel_used: u32) {
        if self.host.late.is_some() && !self.has_ended() {
            self.host.watch_episodes(task);
        }
        let may_have_changes = self.agent.has_unsaved() || self.host.persistence.is_some();
        if may_have_changes && !self.agent.is_mid_step() {
            self.save_when_due(task);
        }
        if self.drain.is_some() && self.poll_drain(task) {
            slice = Slice::Waiting;
            task.waker().wake_by_ref();
        }
        let backlog = self.agent.backlog();
        let counted = std::mem::replace(&mut self.counted_inputs, backlog);
        self.host.inbox.end_slice(counted, backlog, slice == Slice::Idle);
        self.host.meters.observe(&self.agent);
        self.host.system.executor.clock.spend(fuel_used);
    }

    /// Notes whether the slice was used up, and gives a thread to move to if that keeps happening.
    #[inline]
    fn rebalance(&mut self, slice: Slice) -> Option<usize> {
        let threads = &self.host.system.executor.threads;
        let was_busy = self.full_slices == BUSY_SLICES;
        self.full_slices =
            if slice == Slice::UsedUp { BUSY_SLICES.min(self.full_slices + 1) } else { 0 };
        let is_busy = self.full_slices == BUSY_SLICES;
        if is_busy != was_busy {
            threads.set_busy(self.thread, is_busy);
        }
        (is_busy && self.host.learner.is_none()).then(|| threads.rebalance(self.thread))?
    }
}

impl Drop for AgentState {
    fn drop(&mut self) {
        self.rebalance(Slice::Idle);
        self.host.inbox.close();
    }
}

//! The actor that runs one agent, a short slice at a time.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use actix::{Actor, ActorFuture, AsyncContext, Context};
use futures_util::FutureExt;
use tokio::time::{Instant, Sleep};

use super::host::{AgentHost, Caller, LONGEST_SLICE};
use super::mailbox::{Letter, Mailbox};
use super::metrics::{AgentMeters, KindMeters};
use super::neighbours::Seat;
use super::restart::{Settling, Upset};
use super::supervision::contain;
use super::system::{Kind, System};
use crate::agent::{Agent, Input, Status, Token};

/// The instructions in one slice: about a quarter of a millisecond.
pub(super) const SLICE_FUEL: u32 = 30_000;
/// What it costs to pass an input on, so that a slice of mere inputs ends too.
const ROUND_FUEL: u32 = 50;
/// After this many full slices in a row, an agent counts as busy.
const BUSY_SLICES: u8 = 4;
/// How many inputs an agent may be handed by its neighbours before more must go through its inbox.
const HANDED_INPUTS: usize = 64;

/// An agent with all that it needs to run. It can move from one actor to another.
pub(super) struct Resident {
    pub agent: Agent,
    pub host: AgentHost,
    /// Inputs that have been handed to the agent, but still count as being in its inbox.
    handed_over: usize,
    timer: Option<Pin<Box<Sleep>>>,
    arbiter: usize,
    full_slices: u8,
    /// How long its actor has run it since it last paused for breath, leaving out the briefest slices.
    worked: Duration,
    pub killed: bool,
    pub upset: Option<Box<Upset>>,
    pub settling: Option<Box<Settling>>,
}

/// How a slice ended.
#[derive(PartialEq)]
enum Slice {
    /// Nothing will happen until a letter comes.
    Idle,
    Waiting,
    UsedUp,
}

impl Resident {
    pub fn new(
        agent: Agent,
        system: Arc<System>,
        kind: Arc<Kind>,
        mailbox: Arc<Mailbox>,
        meters: Option<Arc<KindMeters>>,
    ) -> Box<Self> {
        let host = AgentHost {
            system,
            kind,
            mailbox,
            meters: AgentMeters::new(meters),
            learner: None,
            callers: Default::default(),
            keeper: None,
            late: None,
            calls: Default::default(),
            stopwatch: None,
            exit_status: None,
        };
        Box::new(Self {
            agent,
            host,
            handed_over: 0,
            timer: None,
            arbiter: 0,
            full_slices: 0,
            worked: Duration::ZERO,
            killed: false,
            upset: None,
            settling: None,
        })
    }

    /// Starts a new agent's actor. It must be called on an arbiter.
    pub fn start(self: Box<Self>) {
        let arbiter =
            if self.host.kind.learns { self.host.system.arbiters.for_learning_agent() } else { 0 };
        self.move_to(arbiter);
    }

    fn move_to(mut self: Box<Self>, arbiter: usize) {
        (self.arbiter, self.timer) = (arbiter, None);
        self.host
            .system
            .clone()
            .arbiters
            .run(arbiter, move || drop(AgentActor(Some(self)).start()));
    }

    #[inline]
    fn read_letters(&mut self) {
        while self.host.mailbox.has_letters()
            && let Some(letter) = self.host.mailbox.next()
        {
            self.read(letter);
        }
    }

    pub fn read(&mut self, letter: Letter) {
        if let Some(settling) = &mut self.settling
            && matches!(letter, Letter::Request(_, _, Caller::Goal(_)) | Letter::Post(..))
        {
            return settling.held.push(letter);
        }
        match letter {
            Letter::Input(input) => self.hand_over(input),
            Letter::Request(input, term, caller) => {
                let token = self.host.callers.insert(caller) as Token;
                self.hand_over(input(term, token));
            }
            Letter::Post(goal, key, poster) => {
                self.handed_over += 1;
                self.post(goal, key, poster);
            }
            Letter::Model(model) => {
                self.host.count_restored_tries(&*model);
                let (answers, caught_up) = self.host.learner().answered();
                self.agent.learnt(model, answers, caught_up);
            }
            Letter::Visit(visit) => visit(self),
        }
    }

    fn hand_over(&mut self, input: Input) {
        self.handed_over += 1;
        self.agent.deliver(input);
    }

    /// Whether a neighbour may hand it an input without that passing another, or piling up.
    #[inline]
    pub fn is_receptive(&self) -> bool {
        !self.host.mailbox.has_letters()
            && !self.killed
            && self.full_slices == 0
            && self.agent.backlog() < HANDED_INPUTS
    }

    /// Runs a slice, and gives the fuel that is left. After a panic the agent starts afresh.
    pub fn run(&mut self, context: &mut task::Context<'_>) -> u32 {
        let mut fuel = SLICE_FUEL;
        let slice = contain(|| self.slice(context, &mut fuel));
        if let Some(status) = self.host.exit_status.take() {
            self.host.system.stop(status);
        }
        match slice {
            Ok(Slice::UsedUp) => return 0,
            Ok(Slice::Idle | Slice::Waiting) => {}
            Err(panic) => self.recover(&panic),
        }
        fuel.max(1)
    }

    #[inline]
    fn slice(&mut self, context: &mut task::Context<'_>, fuel: &mut u32) -> Slice {
        self.expire_episodes();
        self.read_letters();
        // The learner's answers may have made room for episodes that were closed before.
        self.expire_episodes();
        let slice = loop {
            if self.killed || self.host.system.is_stopping() {
                self.host.dismiss_callers();
                break Slice::Waiting;
            }
            if self.is_paused(context) {
                break Slice::Waiting;
            }
            let status = self.agent.run(&mut self.host, fuel);
            *fuel = fuel.saturating_sub(ROUND_FUEL);
            let had_outcomes = self.take_outcomes(context);
            match status {
                Status::Busy => break Slice::UsedUp,
                _ if self.host.exit_status.is_some() => break Slice::UsedUp,
                _ if had_outcomes => {}
                Status::Idle(deadline) if let Some(end) = self.await_work(deadline, context) => {
                    break end;
                }
                Status::Idle(_) => {}
            }
        };
        if self.host.late.is_some() && self.may_learn() {
            self.host.watch_episodes(context);
        }
        if (self.agent.has_unsaved() || self.host.keeper.is_some()) && !self.agent.is_mid_step() {
            self.keep(context);
        }
        if self.settling.is_some() {
            self.poll_settled(context);
        }
        let backlog = self.agent.backlog();
        let counted = std::mem::replace(&mut self.handed_over, backlog);
        self.host.mailbox.end_slice(counted, backlog, slice == Slice::Idle);
        self.host.meters.observe(&self.agent);
        self.host.system.clock.spend(SLICE_FUEL - *fuel);
        slice
    }

    /// Passes on the outcomes of actions, each after the percepts that were sent before it.
    fn take_outcomes(&mut self, context: &mut task::Context<'_>) -> bool {
        let mut any = false;
        while let Some(outcome) = self.host.calls.poll(&mut self.agent, context) {
            self.read_letters();
            self.agent.deliver(outcome);
            any = true;
        }
        any
    }

    fn may_learn(&self) -> bool {
        !self.killed && !self.host.system.is_stopping()
    }

    #[inline]
    fn expire_episodes(&mut self) {
        if self.host.late.is_some() && self.may_learn() {
            self.host.expire_episodes();
        }
    }

    /// How the slice ends, unless the deadline has come already.
    fn await_work(
        &mut self,
        deadline: Option<Duration>,
        context: &mut task::Context<'_>,
    ) -> Option<Slice> {
        if let Some(deadline) =
            deadline.and_then(|deadline| self.host.system.clock.instant(deadline))
        {
            return self.sleep_until(deadline, context).is_pending().then_some(Slice::Waiting);
        }
        self.timer = None;
        Some(if self.host.calls.is_empty() { Slice::Idle } else { Slice::Waiting })
    }

    fn sleep_until(&mut self, deadline: Instant, context: &mut task::Context<'_>) -> Poll<()> {
        let timer = self.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline)));
        if timer.deadline() != deadline {
            timer.as_mut().reset(deadline);
        }
        timer.poll_unpin(context)
    }

    /// Notes whether the slice was used up, and gives the arbiter to move to if that keeps happening.
    fn balance(&mut self, used_up: bool) -> Option<usize> {
        let (arbiters, was_busy) = (&self.host.system.arbiters, self.full_slices == BUSY_SLICES);
        self.full_slices = if used_up { BUSY_SLICES.min(self.full_slices + 1) } else { 0 };
        let is_busy = self.full_slices == BUSY_SLICES;
        if is_busy != was_busy {
            arbiters.set_busy(self.arbiter, is_busy);
        }
        (is_busy && self.host.learner.is_none()).then(|| arbiters.relieve(self.arbiter))?
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        self.balance(false);
        self.host.mailbox.close();
    }
}

struct AgentActor(Option<Box<Resident>>);

impl Actor for AgentActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        if let Some(resident) = self.0.as_mut().filter(|resident| resident.host.kind.learns) {
            resident.host.learner();
        }
        context.spawn(Slices(None));
    }
}

/// Runs a slice whenever the agent is woken. When it ends, the actor does.
struct Slices(Option<Seat>);

impl ActorFuture<AgentActor> for Slices {
    type Output = ();

    fn poll(
        mut self: Pin<&mut Self>,
        actor: &mut AgentActor,
        _: &mut Context<AgentActor>,
        context: &mut task::Context<'_>,
    ) -> Poll<()> {
        if let Some(resident) = actor.0.take() {
            resident.host.mailbox.listen(context.waker());
            self.0 = Some(Seat::take(resident, context.waker()));
        }
        let Some(seat) = &self.0 else { return Poll::Ready(()) };
        if seat.is_pausing() {
            return Poll::Pending;
        }
        let mut occupant = seat.occupant();
        let Some(resident) = occupant.as_mut() else { return Poll::Ready(()) };
        resident.host.stopwatch = None;
        let used_up = resident.run(context) == 0;
        if resident.killed {
            return Poll::Ready(());
        }
        if let Some(arbiter) = resident.balance(used_up) {
            occupant.take().into_iter().for_each(|resident| resident.move_to(arbiter));
            return Poll::Ready(());
        }
        resident.worked += resident.host.stopwatch.map_or(Duration::ZERO, |it| it.elapsed());
        if resident.worked > LONGEST_SLICE {
            resident.worked = Duration::ZERO;
            seat.pause_for_breath();
        }
        if used_up {
            resident.host.system.arbiters.beat(resident.arbiter);
            // Unlike a plain wake-up, this lets timers and sockets have their turn first.
            let _ = std::pin::pin!(tokio::task::yield_now()).poll(context);
        }
        Poll::Pending
    }
}

//! An agent's actions from their start to their outcome: ids, deadlines, cancelling and sending again.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::Environment;
use crate::agent::{ActionKind, Agent, Failure, Input, Outcome, Ticket};
use crate::runtime::executor::contain;
use crate::runtime::telemetry::Telemetry;
use crate::term::{Symbol, Term};

/// How often an idempotent action is sent before it is left in doubt.
const MAX_SENDS: u32 = 10;
/// The pause before it is sent again doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

tokio::task_local! {
    static CURRENT: ActionId;
}

/// Names one action. Sending it again keeps the id, and no other action has it, even after a restart.
///
/// Its text is fit for use as an idempotency key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ActionId {
    run: u64,
    number: u64,
    pub(crate) ticket: Ticket,
}

impl ActionId {
    /// The id of the action whose function or future calls this; `None` anywhere else.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|id| *id).ok()
    }

    /// Counts the actions since the runtime started, from 1.
    pub fn number(self) -> u64 {
        self.number
    }
}

impl fmt::Display for ActionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{}", self.run, self.number)
    }
}

/// A runtime's environments, in the order in which they are offered an action.
pub struct Environments {
    all: RwLock<Vec<Arc<dyn Environment>>>,
    /// The kinds that were declared by name, which go before an environment's own.
    kinds: BTreeMap<String, ActionKind>,
    deadline: Duration,
    /// Tells this runtime's action ids from those of any other.
    run: u64,
    next_number: AtomicU64,
    telemetry: Arc<Telemetry>,
}

impl Environments {
    pub fn new(
        kinds: BTreeMap<String, ActionKind>,
        deadline: Duration,
        run: u64,
        telemetry: Arc<Telemetry>,
    ) -> Self {
        Self { all: RwLock::default(), kinds, deadline, run, next_number: 1.into(), telemetry }
    }

    pub fn set(&self, environments: Vec<Arc<dyn Environment>>) {
        *self.all.write() = environments;
    }

    /// Finds the environment for an action, and gives the action its id.
    pub fn call(&self, agent: &Symbol, action: Term, ticket: Ticket) -> Result<Call, Failure> {
        let (name, arity) = (action.functor().map_or("", Symbol::as_str), action.arguments().len());
        let takes =
            |it: &&Arc<dyn Environment>| it.offers(name, arity) && it.serves(agent.as_str());
        let Some(environment) = self.all.read().iter().find(takes).cloned() else {
            return Err(Failure::new(format!("no environment has the action {name}/{arity}")));
        };
        Ok(Call {
            id: ActionId { run: self.run, number: self.next_number.fetch_add(1, Relaxed), ticket },
            kind: self.kinds.get(name).copied().unwrap_or_else(|| environment.kind(name, arity)),
            deadline: environment.deadline(name, arity).unwrap_or(self.deadline),
            environment,
            agent: agent.clone(),
            action,
            sends: 0,
            telemetry: self.telemetry.clone(),
        })
    }
}

/// One action of one agent.
pub struct Call {
    id: ActionId,
    kind: ActionKind,
    deadline: Duration,
    environment: Arc<dyn Environment>,
    agent: Symbol,
    action: Term,
    sends: u32,
    telemetry: Arc<Telemetry>,
}

enum Progress {
    Ended(Ticket, Outcome),
    /// It has ended without an answer, so the environment may still be at work on it.
    Unanswered(Ticket, Failure),
    /// It is in doubt, and its pause before the next send is over.
    Due(Call),
}

/// Tells an environment that an action is no longer wanted.
pub struct Canceller(ActionId, Arc<dyn Environment>, Arc<Telemetry>);

impl Canceller {
    pub fn cancel(self) {
        let Self(id, environment, telemetry) = self;
        if let Err(panic) = contain(|| environment.cancel(id)) {
            telemetry.report_panic("action", &id.to_string(), &*panic);
        }
    }
}

impl Call {
    /// Takes the id that an agent in another process gave the action, if `key` is the text of one.
    pub fn with_key(self, key: &str) -> Self {
        let parts = key.split_once('-');
        let parts = parts
            .and_then(|(run, number)| u64::from_str_radix(run, 16).ok().zip(number.parse().ok()));
        let (run, number) = parts.unwrap_or((self.id.run, self.id.number));
        Self { id: ActionId { run, number, ..self.id }, ..self }
    }

    pub fn canceller(&self) -> Canceller {
        Canceller(self.id, self.environment.clone(), self.telemetry.clone())
    }

    async fn send(mut self) -> Progress {
        let mut failure = match self.perform().await {
            // That it could not be sent again says nothing about the first time.
            Err(failure) if failure.in_doubt || self.sends > 0 && !failure.informative => failure,
            outcome => return Progress::Ended(self.id.ticket, outcome),
        };
        self.sends += 1;
        if self.kind == ActionKind::Idempotent && self.sends < MAX_SENDS {
            tokio::time::sleep(LONGEST_PAUSE.min(FIRST_PAUSE * (1 << (self.sends - 1)))).await;
            return Progress::Due(self);
        }
        failure.in_doubt = self.kind != ActionKind::ReadOnly;
        Progress::Unanswered(self.id.ticket, failure)
    }

    /// Runs the action to its end, its deadline or its panic.
    pub async fn perform(&self) -> Outcome {
        let Self { deadline, agent, .. } = self;
        let acting = async { self.environment.act(agent.as_str(), self.action.clone()).await };
        match tokio::time::timeout(
            *deadline,
            AssertUnwindSafe(CURRENT.scope(self.id, acting)).catch_unwind(),
        )
        .await
        {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(panic)) => {
                self.telemetry.report_panic("action", agent.as_str(), &*panic);
                Err(Failure::in_doubt("the action panicked"))
            }
            Err(_) => Err(Failure::in_doubt(format!("the action did not end within {deadline:?}"))),
        }
    }
}

/// The actions that an agent has under way.
#[derive(Default)]
pub struct Calls {
    /// Those that their environments have yet to see, each with whether it has been cancelled.
    new: VecDeque<(Call, bool)>,
    running: FuturesUnordered<BoxFuture<'static, Progress>>,
    /// For the running ones that have not been cancelled.
    cancellers: FxHashMap<Ticket, Canceller>,
}

impl Calls {
    pub fn start(&mut self, call: Call) -> ActionKind {
        let kind = call.kind;
        // Most agents start one action at a time.
        self.new.reserve_exact(usize::from(self.new.capacity() == 0));
        self.new.push_back((call, false));
        kind
    }

    pub fn is_empty(&self) -> bool {
        self.new.is_empty() && self.running.is_empty()
    }

    /// An environment is never told of a cancellation before it has been given the action.
    pub fn cancel(&mut self, ticket: Ticket) {
        if let Some(canceller) = self.cancellers.remove(&ticket) {
            canceller.cancel();
        } else if let Some((_, is_cancelled)) =
            self.new.iter_mut().rfind(|it| it.0.id.ticket == ticket)
        {
            *is_cancelled = true;
        }
    }

    fn poll_progress(&mut self, context: &mut Context<'_>) -> Option<Progress> {
        while let Some((call, is_cancelled)) = self.new.pop_front() {
            let (ticket, canceller) = (call.id.ticket, call.canceller());
            let mut sending = call.send().boxed();
            let progress = sending.poll_unpin(context);
            if let Poll::Ready(ended @ Progress::Ended(..)) = progress {
                return Some(ended);
            }
            if is_cancelled {
                canceller.cancel();
            } else {
                self.cancellers.insert(ticket, canceller);
            }
            match progress {
                Poll::Ready(progress) => return Some(progress),
                Poll::Pending => self.running.push(sending),
            }
        }
        let Poll::Ready(progress) = self.running.poll_next_unpin(context) else { return None };
        progress
    }

    /// The outcome of an action that has ended, if one has. One that is due is sent again, unless
    /// the agent has stopped waiting for it.
    pub fn poll(&mut self, agent: &mut Agent, context: &mut Context<'_>) -> Option<Input> {
        loop {
            match self.poll_progress(context)? {
                Progress::Due(call) if agent.awaits(call.id.ticket) => {
                    self.running.push(call.send().boxed());
                }
                Progress::Due(call) => self.cancel(call.id.ticket),
                Progress::Ended(ticket, outcome) => {
                    self.cancellers.remove(&ticket);
                    return Some(Input::outcome(ticket, outcome));
                }
                Progress::Unanswered(ticket, failure) => {
                    self.cancel(ticket);
                    return Some(Input::outcome(ticket, Err(failure)));
                }
            }
        }
    }
}

//! An agent's actions from their start to their outcome: ids, deadlines, cancelling and sending again.

use std::collections::BTreeMap;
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

impl Call {
    async fn send(mut self) -> Progress {
        let mut failure = match CURRENT.scope(self.id, self.perform()).await {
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
    async fn perform(&self) -> Outcome {
        let Self { deadline, agent, .. } = self;
        let acting = async { self.environment.act(agent.as_str(), self.action.clone()).await };
        match tokio::time::timeout(*deadline, AssertUnwindSafe(acting).catch_unwind()).await {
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
    running: FuturesUnordered<BoxFuture<'static, Progress>>,
    /// Those that have not been cancelled.
    wanted: FxHashMap<Ticket, (ActionId, Arc<dyn Environment>)>,
}

impl Calls {
    pub fn start(&mut self, call: Call) -> ActionKind {
        let kind = call.kind;
        self.wanted.insert(call.id.ticket, (call.id, call.environment.clone()));
        self.running.push(call.send().boxed());
        kind
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn cancel(&mut self, ticket: Ticket, telemetry: &Telemetry) {
        if let Some((id, environment)) = self.wanted.remove(&ticket)
            && let Err(panic) = contain(|| environment.cancel(id))
        {
            telemetry.report_panic("action", &id.to_string(), &*panic);
        }
    }

    /// The outcome of an action that has ended, if one has. One that is due is sent again, unless
    /// the agent has stopped waiting for it.
    pub fn poll(
        &mut self,
        agent: &mut Agent,
        telemetry: &Telemetry,
        context: &mut Context<'_>,
    ) -> Option<Input> {
        loop {
            let Poll::Ready(progress) = self.running.poll_next_unpin(context) else { return None };
            let (ticket, outcome) = match progress? {
                Progress::Due(call) => {
                    if agent.awaits(call.id.ticket) {
                        self.running.push(call.send().boxed());
                    } else {
                        self.cancel(call.id.ticket, telemetry);
                    }
                    continue;
                }
                Progress::Ended(ticket, outcome) => {
                    self.wanted.remove(&ticket);
                    (ticket, outcome)
                }
                Progress::Unanswered(ticket, failure) => {
                    self.cancel(ticket, telemetry);
                    (ticket, Err(failure))
                }
            };
            return Some(Input::outcome(ticket, outcome));
        }
    }
}

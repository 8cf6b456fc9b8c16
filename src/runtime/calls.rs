//! An agent's actions from their start to their outcome: ids, deadlines, panics and sending again.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::Environment;
use super::system::System;
use crate::agent::{ActionKind, Agent, Failure, Input, Outcome, Ticket};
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ActionId {
    run: u64,
    /// Counts the runtime's actions from 1.
    pub(crate) number: u64,
    pub(crate) ticket: Ticket,
}

impl ActionId {
    /// The id of the action whose function or future calls this; `None` anywhere else.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|id| *id).ok()
    }
}

impl fmt::Display for ActionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{}", self.run, self.number)
    }
}

/// One action of one agent.
pub(super) struct Call {
    system: Arc<System>,
    environment: Arc<dyn Environment>,
    agent: Symbol,
    action: Term,
    id: ActionId,
    pub kind: ActionKind,
    sends: u32,
}

enum Progress {
    Ended(Ticket, Outcome),
    /// It is in doubt, and its pause is over.
    Due(Call),
}

impl Call {
    pub fn new(
        system: &Arc<System>,
        agent: &Symbol,
        action: Term,
        ticket: Ticket,
    ) -> Result<Self, Failure> {
        let (name, arity) = (action.functor().map_or("", Symbol::as_str), action.arguments().len());
        let Some(environment) = system.environment(name, arity) else {
            return Err(Failure::new(format!("no environment has the action {name}/{arity}")));
        };
        let declared = system.options.action_kinds.get(name).copied();
        let kind = declared.unwrap_or_else(|| environment.kind(name, arity));
        let id = ActionId { run: system.run, number: system.actions.fetch_add(1, Relaxed), ticket };
        Ok(Self {
            system: system.clone(),
            environment,
            agent: agent.clone(),
            action,
            id,
            kind,
            sends: 0,
        })
    }

    async fn send(mut self) -> Progress {
        let mut outcome = CURRENT.scope(self.id, self.perform()).await;
        self.sends += 1;
        if let Err(failure) = &mut outcome {
            // That it could not be sent again says nothing about the first time.
            failure.in_doubt |= self.sends > 1 && !failure.informative;
            failure.in_doubt &= self.kind != ActionKind::ReadOnly;
            #[cfg(test)]
            if super::planted::Bug::ForgetsDoubt.is_planted() {
                failure.in_doubt = false;
            }
            if failure.in_doubt && self.kind == ActionKind::Idempotent && self.sends < MAX_SENDS {
                tokio::time::sleep(LONGEST_PAUSE.min(FIRST_PAUSE * (1 << (self.sends - 1)))).await;
                return Progress::Due(self);
            }
        }
        Progress::Ended(self.id.ticket, outcome)
    }

    /// Runs the action to its end, its deadline or its panic.
    async fn perform(&self) -> Outcome {
        let deadline = self.system.options.action_deadline;
        let acting = async { self.environment.act(self.agent.as_str(), self.action.clone()).await };
        match tokio::time::timeout(deadline, AssertUnwindSafe(acting).catch_unwind()).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(panic)) => {
                self.system.note_panic("action", self.agent.as_str(), &panic);
                Err(Failure::in_doubt("the action panicked"))
            }
            Err(_) => Err(Failure::in_doubt(format!("the action did not end within {deadline:?}"))),
        }
    }
}

/// The actions that an agent has under way.
#[derive(Default)]
pub(super) struct Calls(Option<FuturesUnordered<BoxFuture<'static, Progress>>>);

impl Calls {
    pub fn start(&mut self, call: Call) {
        self.0.get_or_insert_default().push(call.send().boxed());
    }

    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(FuturesUnordered::is_empty)
    }

    /// The outcome of an action that has ended, if one has. One that is due is sent again, unless
    /// the agent has stopped waiting for it.
    pub fn poll(&mut self, agent: &mut Agent, context: &mut Context<'_>) -> Option<Input> {
        loop {
            let Poll::Ready(progress) = self.0.as_mut()?.poll_next_unpin(context) else {
                return None;
            };
            match progress? {
                Progress::Due(call) if agent.awaits(call.id.ticket) => self.start(call),
                Progress::Due(_) => {}
                Progress::Ended(ticket, outcome) => return Some(Input::outcome(ticket, outcome)),
            }
        }
    }
}

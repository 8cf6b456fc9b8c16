//! The runtime as one agent sees it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt, future::BoxFuture};
use slab::Slab;
use tokio::sync::oneshot;

use super::Environment;
use super::events::Event;
use super::learner_actor::LearnerLink;
use super::mailbox::{Letter, Mailbox};
use super::metrics::AgentMeters;
use super::system::{Kind, System};
use crate::agent::{
    Congestion, Failure, Host, Input, Level, Outcome, Request, Ticket, Token, Undelivered,
};
use crate::learning::Trace;
use crate::term::{Symbol, Term};

pub(super) struct AgentHost {
    pub system: Arc<System>,
    pub kind: Arc<Kind>,
    pub mailbox: Arc<Mailbox>,
    pub meters: AgentMeters,
    pub learner: Option<LearnerLink>,
    /// Callers that wait for an answer, by token.
    pub callers: Slab<oneshot::Sender<Outcome>>,
    pub actions: Option<FuturesUnordered<BoxFuture<'static, Input>>>,
}

impl AgentHost {
    /// The agent's learner, which starts on this arbiter if there is none yet.
    pub fn learner(&mut self) -> &mut LearnerLink {
        self.learner.get_or_insert_with(|| {
            let name = if self.kind.shares_learner { &self.kind.name } else { &self.mailbox.name };
            LearnerLink::connect(
                &self.system,
                name,
                &self.kind.program,
                &self.mailbox,
                self.meters.kind(),
            )
        })
    }

    pub fn has_actions(&self) -> bool {
        self.actions.as_ref().is_some_and(|actions| !actions.is_empty())
    }

    /// The outcome of an action that has ended, if one has.
    pub fn poll_action(&mut self, context: &mut Context<'_>) -> Option<Input> {
        if let Poll::Ready(ended) = self.actions.as_mut()?.poll_next_unpin(context) {
            ended
        } else {
            None
        }
    }
}

/// What a panic said.
pub(super) fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    panic
        .downcast_ref::<&str>()
        .copied()
        .or(panic.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("no message")
}

/// Runs an action to its end, its deadline or its panic.
async fn perform(
    system: Arc<System>,
    environment: Arc<dyn Environment>,
    agent: Symbol,
    action: Term,
) -> Outcome {
    let deadline = system.options.action_deadline;
    let acting = async { environment.act(agent.as_str(), action).await };
    match tokio::time::timeout(deadline, AssertUnwindSafe(acting).catch_unwind()).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(panic)) => {
            system
                .metrics
                .iter()
                .for_each(|metrics| metrics.panics.with_label_values(&["action"]).inc());
            tracing::error!(%agent, "an action panicked: {}", panic_message(&*panic));
            Err(Failure::unavailable("the action panicked"))
        }
        Err(_) => Err(Failure::unavailable(format!("the action did not end within {deadline:?}"))),
    }
}

impl Host for AgentHost {
    fn now(&self) -> Duration {
        self.system.clock.now()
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
        self.system.send(to, Letter::Input(input))
    }

    fn act(&mut self, action: Term, ticket: Ticket) -> Result<(), Failure> {
        let (name, arity) = (action.functor().map_or("", Symbol::as_str), action.arguments().len());
        let Some(environment) = self.system.environment(name, arity) else {
            return Err(Failure::new(format!("no environment has the action {name}/{arity}")));
        };
        let performing =
            perform(self.system.clone(), environment, self.mailbox.name.clone(), action);
        let input =
            move |outcome| Input::Outcome { ticket, outcome: Box::new(outcome), committed: false };
        self.actions.get_or_insert_default().push(performing.map(input).boxed());
        Ok(())
    }

    fn request(&mut self, request: Request) -> Result<Term, String> {
        match request {
            Request::Names => {
                return Ok(Term::list(self.system.names().into_iter().map(Term::Atom)));
            }
            Request::Reinforce { threshold, feedback, ticket } => {
                self.learner().reinforce(threshold, feedback, ticket)
            }
            Request::Stop { after, status } if after.is_zero() => self.system.stop(status),
            Request::Stop { after, status } => {
                let system = self.system.clone();
                system.activity.begin();
                actix::spawn(tokio::time::sleep(after).map(move |()| system.stop(status)));
            }
        }
        Ok(Term::Nil)
    }

    fn learn(&mut self, trace: Trace) {
        self.system.events.publish(|| Event::episode(&self.mailbox.name, &trace));
        self.learner().teach(trace);
    }

    fn answer(&mut self, token: Token, outcome: Outcome) {
        // The caller may have stopped waiting.
        self.callers.try_remove(token as usize).map(|caller| caller.send(outcome));
    }

    fn goal_began(&mut self, index: u32, goal: &Symbol) {
        self.meters.goal_began(&self.mailbox.name, index, goal);
    }

    fn goal_ended(&mut self, index: u32, achieved: bool) {
        self.system.events.publish(|| self.meters.goal_event(&self.mailbox.name, index, achieved));
        self.meters.goal_ended(index, achieved);
    }
}

//! All that an agent's actor can be sent, and the ways by which it gets there.

mod directory;
mod inbox;
pub mod local;
mod remote;
mod services;

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

pub use self::directory::{Directory, Names};
pub use self::inbox::{CROWDED_INBOX, FULL_INBOX, Inbox};
pub use self::remote::Remote;
use crate::agent::{GoalReport, Input, Verdict};
use crate::learning::threshold::ThresholdReport;
use crate::learning::{LateOutcome, Model, PlanReport, Rule, Trace};
use crate::runtime::Error;
use crate::runtime::loading::AgentKind;
use crate::runtime::telemetry::Decision;
use crate::store::{GoalStatus, StoreError};
use crate::term::{Symbol, Term};

/// Where an answer goes.
pub type Reply<T> = oneshot::Sender<Result<T, Error>>;
/// The id of a journalled goal, which may be its idempotency key.
pub type GoalId = Arc<str>;
/// Dropped when a command has been carried out. Its sender waits until all copies are gone.
pub type Done = Option<mpsc::Sender<()>>;

/// Gives `send` a [`Done`] to copy, and waits until all the copies have been dropped.
pub async fn all_done(send: impl FnOnce(Done)) {
    let (done, mut dropped) = mpsc::channel(1);
    send(Some(done));
    dropped.recv().await;
}

/// Answers a caller, who may have stopped waiting.
pub fn answer<T>(reply: Reply<T>, value: T) {
    drop(reply.send(Ok(value)));
}

pub fn refuse<T>(reply: Reply<T>, error: Error) {
    drop(reply.send(Err(error)));
}

pub enum Message {
    /// From another agent, an environment or the learner.
    Input(Input),
    Request(Request),
    Query(Query),
    Command(Command, Done),
    /// The learner's answer to one episode.
    Model(Arc<dyn Model>),
    Stored(Box<Stored>),
}

impl actix::Message for Message {
    type Result = ();
}

/// Work from outside. It waits its turn among the agent's inputs.
pub enum Request {
    Achieve(Term, Reply<Term>),
    /// A goal to journal, perhaps under an idempotency key. The answer is its id.
    Post(Term, Option<GoalId>, Reply<String>),
    Believe(Term, Reply<Term>),
    /// The answer is the number of beliefs that matched.
    Forget(Term, Reply<Term>),
}

/// Taken up between two slices, however much work is waiting.
pub enum Query {
    Summary(Reply<Summary>),
    IntentionCount(Reply<usize>),
    Beliefs(Reply<Vec<Term>>),
    Goals(Reply<Vec<GoalReport>>),
    /// A page by offset and limit, and the length of the whole list.
    #[cfg(feature = "service")]
    SomeBeliefs(usize, usize, Reply<(Vec<Term>, usize)>),
    #[cfg(feature = "service")]
    SomeIntentions(usize, usize, Reply<(Vec<crate::agent::IntentionReport>, usize)>),
    #[cfg(feature = "service")]
    Outline(Reply<Vec<crate::agent::PlanOutline>>),
    /// How a journalled goal stands: now or, with `wait`, when it has ended.
    Status {
        id: String,
        wait: bool,
        reply: Reply<GoalStatus>,
    },
    /// Closes the open episode with this id.
    Feedback(String, LateOutcome, Reply<Term>),
    /// The assertions and unhandled failures since this was last asked.
    Verdict(Reply<Verdict>),
    /// It goes by way of the agent, so the learner has seen all the episodes that had ended by then.
    Learner(LearnerQuery),
}

pub enum LearnerQuery {
    Rules(Reply<Vec<Rule>>),
    Plans(Reply<Vec<PlanReport>>),
    Decisions(Reply<Vec<Decision>>),
    Thresholds(Reply<Vec<ThresholdReport>>),
    /// Forgets all about the plans with this label.
    Reset(String, Reply<()>),
}

impl LearnerQuery {
    /// Answers with nothing learnt, or with an error.
    pub fn answer_without_learner(self, result: Result<(), Error>) {
        match self {
            Self::Rules(reply) => drop(reply.send(result.map(|()| Vec::new()))),
            Self::Plans(reply) => drop(reply.send(result.map(|()| Vec::new()))),
            Self::Decisions(reply) => drop(reply.send(result.map(|()| Vec::new()))),
            Self::Thresholds(reply) => drop(reply.send(result.map(|()| Vec::new()))),
            Self::Reset(_, reply) => drop(reply.send(result)),
        }
    }
}

/// From the runtime itself.
#[derive(Clone)]
pub enum Command {
    Save,
    /// Start no more posted goals, and give the running ones so long to end.
    Drain(Duration, AfterDrain),
    /// End all intentions.
    Interrupt,
    Kill,
    /// Forget the ended goal with this sequence number, to make room in the node's journals.
    ForgetGoal(u64),
    /// Have the learner learn from an episode that ran on another node.
    Learn(Box<Trace>),
    Inject(Fault),
}

#[derive(Clone)]
pub enum AfterDrain {
    Resume,
    Reload(Arc<AgentKind>),
    Unload,
}

/// The store's answer to one of the agent's writes.
pub enum Stored {
    Posted {
        id: GoalId,
        goal: Term,
        result: Result<(), StoreError>,
    },
    /// The outcomes of journalled goals are durable.
    Outcomes(Vec<(GoalId, GoalStatus)>),
    /// A save failed, so these outcomes, and these reports to delegators, wait for the next.
    Failed(Vec<(GoalId, GoalStatus)>, Vec<(Symbol, Input)>),
}

/// Something to go wrong on purpose, for [`AgentHandle::inject`](crate::AgentHandle::inject).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The agent panics.
    AgentPanic,
    /// The agent runs no plan for so long.
    AgentStall(Duration),
    /// Its learner panics.
    LearnerPanic,
    /// Its learner answers nothing for so long.
    LearnerStall(Duration),
    /// The thread that it runs on is blocked for so long, in real time.
    Block(Duration),
}

impl Fault {
    /// Unwinds as a panic does, without the report that would bury real ones.
    pub fn panic() -> ! {
        std::panic::resume_unwind(Box::new("it was injected"))
    }
}

/// An agent at a glance.
#[derive(Serialize)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
pub struct Summary {
    pub name: String,
    /// The name of its group.
    pub kind: String,
    /// The `agent` label of its metrics: its own name, or that of a large group.
    pub label: String,
    /// Whether its program has `learn` plans or thresholds.
    pub learns: bool,
    /// How many beliefs it has, percepts included.
    pub beliefs: usize,
    pub intentions: usize,
    /// Messages and requests that it has yet to take in.
    pub waiting: usize,
}

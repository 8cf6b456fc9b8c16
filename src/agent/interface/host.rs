//! What passes between an agent and the world: [`Input`]s in, and calls on the [`Host`] out.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::events::{OutcomeEvent, Ticket, Token};
use super::outcome::{ActionKind, Failure, Outcome};
use crate::agent::program::Program;
use crate::learning::threshold::Feedback;
use crate::learning::{LateOutcome, PendingTry, Trace};
use crate::term::{Symbol, Term};

/// A message from one agent to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub from: Symbol,
    /// `tell`, `achieve` and so on; or `delegate`.
    pub performative: Symbol,
    pub content: Term,
    /// Set if the sender waits for an answer.
    pub reply_with: Option<Ticket>,
    pub in_reply_to: Option<Ticket>,
}

/// What an agent now perceives of one environment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Percepts {
    /// The number of the environment. Its percepts never replace those of another.
    pub source: usize,
    pub current: Vec<Term>,
    /// Whether they replace all of the source's percepts, or only those of the same name and arity.
    pub replace_all: bool,
}

/// Everything that reaches an agent from outside. Its terms stand alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Input {
    Message(Message),
    /// The end of an action or of a delegated goal, for the wait with this ticket.
    Outcome(Ticket, Box<OutcomeEvent>),
    Percepts(Percepts),
    /// The values of its thresholds, from its learner.
    Thresholds(Vec<(Symbol, f64)>),
    /// A goal to achieve; [`Host::answer`] gets its outcome.
    Goal(Term, Token),
    /// A belief to add; [`Host::answer`] is told when it is held.
    Believe(Term, Token),
    /// A pattern of beliefs to remove; [`Host::answer`] gets how many there were.
    Forget(Term, Token),
}

impl Input {
    /// The outcome of an action, or of a request to the learner.
    pub fn outcome(ticket: Ticket, outcome: Outcome) -> Self {
        Self::Outcome(ticket, Box::new(outcome.into()))
    }

    /// Whether it brings new work. Other inputs end work, and must never queue behind it.
    pub fn is_request(&self) -> bool {
        match self {
            Input::Message(message) => message.in_reply_to.is_none(),
            Input::Goal(..) | Input::Believe(..) | Input::Forget(..) => true,
            Input::Outcome(..) | Input::Percepts(_) | Input::Thresholds(_) => false,
        }
    }
}

/// How full a receiver's inbox is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Congestion {
    Clear,
    /// The sender should let others run.
    Busy,
    /// The sender should pause.
    Crowded,
}

/// Why an input did not reach an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undelivered {
    #[error("there is no such agent")]
    NoSuchAgent,
    #[error("its inbox is full")]
    InboxFull,
    #[cfg(feature = "cli")]
    #[error("the message is too large to send to another node")]
    TooLarge,
}

/// The rarer things that an agent asks of the system that it lives in.
#[derive(Debug)]
pub enum Request {
    /// A list of all agents.
    Names,
    /// Feedback for a threshold, or for all. The new values come as an input, and then an outcome.
    Reinforce {
        threshold: Option<Symbol>,
        feedback: Feedback,
        ticket: Ticket,
    },
    /// The local year, month, day, hour, minute, second and millisecond, as a list.
    Calendar,
    /// Starts an agent from a file, or with no program, and gives its name.
    Create {
        name: Option<Symbol>,
        file: Option<Symbol>,
    },
    Clone(Symbol, Program),
    Kill {
        name: Symbol,
        after: Duration,
    },
    /// Something to do with the providers of a service.
    Directory(Listing, String),
    /// Stops the whole system, with an exit status.
    Stop {
        after: Duration,
        status: i32,
    },
}

/// What an agent wants of the directory of services.
#[derive(Clone, Copy, Debug)]
pub enum Listing {
    Register,
    Deregister,
    Search,
    Subscribe,
}

/// The tries of one episode, which other choices take into account until its result is learnt.
pub type Tries = SmallVec<[PendingTry; 1]>;

/// A running episode's claim to an id. The host keeps a copy, and can tell when this one is dropped.
#[derive(Debug)]
pub struct Deferral {
    pub id: Arc<str>,
    /// The choice whose plan deferred the outcome.
    pub choice: usize,
}

/// Why feedback was not taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FeedbackRefusal {
    Unknown,
    /// The episode is no longer open, for this reason.
    Closed(&'static str),
}

impl FeedbackRefusal {
    pub fn explain(&self, id: &str) -> String {
        match self {
            Self::Unknown => format!("no open episode has the id `{id}`"),
            Self::Closed(why) => format!("the episode `{id}` is closed: {why}"),
        }
    }
}

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Error,
    Warning,
    Info,
    Debug,
}

/// An agent's only way to the clock, to other agents and to its environment.
pub trait Host {
    /// The time since the Unix epoch. It never goes back.
    fn now(&self) -> Duration;
    /// Whether this slice has gone on for too long since the question was first put in it.
    fn is_overdue(&mut self) -> bool;
    /// The program that the agent started from.
    fn program(&self) -> &Program;
    fn print(&mut self, text: &str);
    fn log(&mut self, level: Level, text: &str);
    fn send(&mut self, to: &Symbol, input: Input) -> Result<Congestion, Undelivered>;
    /// Starts an action, whose outcome comes later as an [`Input`].
    fn act(&mut self, action: Term, ticket: Ticket) -> Result<ActionKind, Failure>;
    /// The plan that started this action no longer waits for it. Its outcome is still to be delivered.
    fn cancel(&mut self, ticket: Ticket);
    /// An option has failed and its goal goes on to another. Its actions' tickets follow `since`.
    fn retrying(&mut self, since: Ticket);
    fn request(&mut self, request: Request) -> Result<Term, String>;
    /// Takes a finished episode, to be learnt now or, if it is deferred, when it closes.
    fn learn(&mut self, trace: Trace, tries: Tries, deferral: Option<Deferral>);
    /// How many answers the learner must have given for its model to reflect all that it was sent.
    fn answers_due(&mut self) -> u64;
    /// A choice is made without the model that it should have had.
    fn learner_is_late(&mut self);
    /// Takes feedback under an id from now until the deadline. Gives the id for a [`Deferral`].
    fn defer(&mut self, id: &str, deadline: Duration) -> Arc<str>;
    fn feedback(&mut self, id: &str, late: LateOutcome) -> Result<(), FeedbackRefusal>;
    fn answer(&mut self, token: Token, outcome: Outcome);
    /// A top-level goal was posted, as the intention at `index`.
    fn goal_began(&mut self, index: u32, goal: &Symbol);
    fn goal_ended(&mut self, index: u32, achieved: bool);
}

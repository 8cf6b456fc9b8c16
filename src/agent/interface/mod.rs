//! What passes in and out of an agent, and between its plans.

mod events;
mod host;
mod outcome;

pub use events::{Event, Exception, GoalEvent, OutcomeEvent, Place, ReplyTo};
pub use events::{Ticket, Token};
pub use host::{
    Congestion, Deferral, FeedbackRefusal, Host, Input, Level, Listing, Message, Percepts, Request,
    Tries, Undelivered,
};
pub use outcome::{ActionKind, Failure, Outcome};

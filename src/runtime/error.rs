//! All that can go wrong for a caller of the library.

use std::path::PathBuf;

use crate::agent::{Failure, FeedbackRefusal, Undelivered};
use crate::language::{Diagnostic, Diagnostics};
use crate::store::StoreError;

/// Why a call on the library did not work.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A program, a term or a file has mistakes.
    #[error(transparent)]
    Invalid(#[from] Diagnostics),
    /// A file cannot be read.
    #[error("cannot read {}: {source}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// The reason.
        source: std::io::Error,
    },
    /// Two agents were given this name.
    #[error("there is already an agent called `{0}`")]
    DuplicateAgent(String),
    /// No agent has this name, or it has been killed.
    #[error("there is no agent called `{0}`")]
    NoSuchAgent(String),
    /// The agent's inbox is full. Nothing was done, so it is safe to try again.
    #[error("the inbox of `{0}` is full")]
    Overloaded(String),
    /// The agent tried, and the goal failed.
    #[error("the goal failed: {0}")]
    Failed(#[from] Failure),
    /// The agent stopped before it answered.
    #[error("the agent has stopped")]
    Stopped,
    /// The runtime is draining, and takes no more requests. Nothing was done.
    #[error("the runtime is shutting down")]
    Draining,
    /// A crash, a panic, a stop or a reload cut the goal off. It may have been partly done.
    #[error("the goal was interrupted")]
    Interrupted,
    /// No goal has this id, or the journal has forgotten it.
    #[error("there is no goal with the id `{0}`")]
    NoSuchGoal(String),
    /// An idempotency key came again with another goal. Nothing was done.
    #[error("the key `{key}` was already used for another goal, `{goal}`")]
    KeyReused {
        /// The key.
        key: String,
        /// The goal that it first came with.
        goal: String,
    },
    /// The agent has no `learn` plan with this label.
    #[error("there is no learning plan called `{0}`")]
    NoSuchPlan(String),
    /// No open episode has this id, and none is remembered to have had it.
    #[error("{}", FeedbackRefusal::Unknown.explain(.0))]
    NoSuchEpisode(String),
    /// Feedback came again, or too late. Nothing was done.
    #[error("{}", FeedbackRefusal::Closed(why).explain(id))]
    EpisodeClosed {
        /// The episode's id.
        id: String,
        /// What closed it.
        why: &'static str,
    },
    /// A request makes no sense, for this reason. Nothing was done.
    #[error("{0}")]
    Refused(String),
    /// State could not be read or kept.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The runtime could not be started.
    #[error("cannot start: {0}")]
    Start(String),
}

// As `Display`, because this is what `main` and `unwrap` print.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(diagnostic.into())
    }
}

impl From<prometheus::Error> for Error {
    fn from(error: prometheus::Error) -> Self {
        Self::Start(error.to_string())
    }
}

impl Error {
    pub(crate) fn undelivered(why: Undelivered, agent: impl ToString) -> Self {
        match why {
            Undelivered::NoSuchAgent => Self::NoSuchAgent(agent.to_string()),
            Undelivered::InboxFull => Self::Overloaded(agent.to_string()),
            #[cfg(feature = "cli")]
            Undelivered::TooLarge => Self::Refused(why.to_string()),
        }
    }
}

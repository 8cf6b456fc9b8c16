//! How actions and goals end, and what may be done about an action whose end is unknown.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::term::{Symbol, Term, symbol};

/// How a goal or an action ended: itself with its variables bound, or why it failed.
pub type Outcome = Result<Term, Failure>;

/// Why a plan or a goal failed.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message} ({error}{})", if *.in_doubt { ", in doubt" } else { "" })]
#[serde(from = "Encoded", into = "Encoded")]
pub struct Failure {
    /// The `error` annotation that `-!g` plans see, such as `action_failed`.
    pub error: Symbol,
    /// The same for a person.
    pub message: Cow<'static, str>,
    /// Whether it says anything about the plan by itself. A lost link does not, and is learnt only
    /// if the same option keeps failing so while others answer.
    pub informative: bool,
    /// Whether it is not learnt even then.
    pub excused: bool,
    /// Whether the work may have been done all the same. No other option is tried after it.
    pub in_doubt: bool,
}

impl Failure {
    /// An action was tried, and did not work.
    pub fn new(message: impl Into<Cow<'static, str>>) -> Self {
        Self::named(symbol!("action_failed"), message)
    }

    /// An action was certainly not begun, so another option may be tried.
    pub fn unavailable(message: impl Into<Cow<'static, str>>) -> Self {
        Self { informative: false, ..Self::named(symbol!("unavailable"), message) }
    }

    /// An action may have been done, so no other option is tried.
    pub fn in_doubt(message: impl Into<Cow<'static, str>>) -> Self {
        Self { in_doubt: true, ..Self::unavailable(message) }
    }

    /// The same failure, as one that is never held against any option.
    pub fn excused(self) -> Self {
        Self { informative: false, excused: true, ..self }
    }

    /// The same failure under another name, for `retry_on` and `-!g` plans to tell it by.
    pub fn with_error(self, error: &str) -> Self {
        Self { error: Symbol::new(error), ..self }
    }

    pub(crate) fn named(error: Symbol, message: impl Into<Cow<'static, str>>) -> Self {
        Self { error, message: message.into(), informative: true, excused: false, in_doubt: false }
    }
}

/// A failure as it is stored. Format 1 had only `informative`, as a byte that reads as the same flag.
#[derive(Serialize, Deserialize)]
struct Encoded {
    error: Symbol,
    message: Cow<'static, str>,
    flags: u8,
}

const INFORMATIVE: u8 = 1;
const IN_DOUBT: u8 = 2;
const EXCUSED: u8 = 4;

impl From<Failure> for Encoded {
    fn from(Failure { error, message, informative, excused, in_doubt }: Failure) -> Self {
        let flags = u8::from(informative) * INFORMATIVE
            + u8::from(in_doubt) * IN_DOUBT
            + u8::from(excused) * EXCUSED;
        Self { error, message, flags }
    }
}

impl From<Encoded> for Failure {
    fn from(Encoded { error, message, flags }: Encoded) -> Self {
        let (informative, in_doubt) = (flags & INFORMATIVE != 0, flags & IN_DOUBT != 0);
        Self { error, message, informative, excused: flags & EXCUSED != 0, in_doubt }
    }
}

/// What is safe when an action may or may not have been done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ActionKind {
    /// Nothing is: it is not sent again, and no other option is tried.
    #[default]
    Ordinary,
    /// Sending it again under the same [`ActionId`](crate::ActionId) does it at most once.
    Idempotent,
    /// It changes nothing, so it is never in doubt.
    ReadOnly,
}

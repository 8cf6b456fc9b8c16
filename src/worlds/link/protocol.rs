//! The link's messages, one JSON object to a line. docs/link.md describes them.

use std::time::Duration;

use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use crate::term::{Symbol, Term};
use crate::{ActionId, Failure, Outcome};

pub const VERSION: u32 = 1;
/// Room for some ten thousand percepts, and little enough to parse without holding anyone up.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// How many actions, and how many goals, may wait for their results.
pub const MAX_OPEN_REQUESTS: usize = 1_024;
/// How much of the other side's text goes into a log or a failure.
const MAX_QUOTED_CHARACTERS: usize = 300;
/// Lists within lists deeper than this go into `arguments` as text.
const MAX_JSON_NESTING: usize = 32;

/// Fields that a side does not know are ignored, so that later versions can add some.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Message {
    Hello {
        protocol: u32,
        agents: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        token: Option<String>,
        /// A world refuses one that is lower than the highest that it has accepted.
        #[serde(default)]
        fence: u64,
    },
    Welcome {
        /// Whether the world understands `cancel`.
        #[serde(default)]
        cancel: bool,
    },
    Percepts {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        agent: Option<String>,
        percepts: Vec<String>,
        #[serde(default)]
        replace: bool,
        /// A result follows at once, and the agent is to get both in one step.
        #[serde(default)]
        more: bool,
    },
    Action {
        id: u64,
        agent: String,
        action: String,
        /// Unlike `id`, no action of an earlier run has had it.
        #[serde(default)]
        key: String,
        /// These two spare a world that is not written in Rust from parsing terms.
        #[serde(default)]
        name: String,
        #[serde(default)]
        arguments: Vec<Value>,
    },
    Cancel {
        id: u64,
    },
    Goal {
        id: u64,
        agent: String,
        goal: String,
    },
    Result(Report),
    Ping,
    Pong,
    Stop,
    Close {
        reason: String,
    },
}

/// How an action or a goal ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub id: u64,
    outcome: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    /// Whether it may have been done, although it did not succeed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_doubt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Succeeded,
    Failed,
    Unavailable,
}

impl Report {
    pub fn new(id: u64, outcome: Outcome) -> Self {
        match outcome {
            Ok(value) => {
                let value = Some(value.to_string());
                Self {
                    id,
                    outcome: Verdict::Succeeded,
                    value,
                    error: None,
                    message: None,
                    in_doubt: false,
                }
            }
            Err(Failure { error, message, informative, in_doubt, .. }) => Self {
                id,
                outcome: if informative { Verdict::Failed } else { Verdict::Unavailable },
                value: None,
                error: Some(error.as_str().into()),
                message: Some(message.into()),
                in_doubt,
            },
        }
    }

    /// The outcome of the request `asked`, or what is wrong with the report.
    pub fn outcome(self, asked: Term) -> Result<Outcome, String> {
        let message = quote(self.message.as_deref().unwrap_or("the other side gave no reason"));
        let failure = match self.outcome {
            Verdict::Succeeded => return self.value.map_or(Ok(asked), |it| literal(&it)).map(Ok),
            Verdict::Failed => Failure::new(message),
            Verdict::Unavailable => Failure::unavailable(message),
        };
        let error = self.error.map_or(failure.error.clone(), Symbol::new);
        Ok(Err(Failure { error, in_doubt: self.in_doubt, ..failure }))
    }
}

impl Message {
    pub fn action(id: ActionId, agent: &str, action: &Term) -> Self {
        Self::Action {
            id: id.number(),
            key: id.to_string(),
            agent: agent.into(),
            action: action.to_string(),
            name: action.functor().map_or("", Symbol::as_str).into(),
            arguments: action.arguments().iter().map(|it| json(it, MAX_JSON_NESTING)).collect(),
        }
    }

    #[cfg(feature = "cli")]
    pub fn percepts(agent: &Symbol, percepts: &[Term], replace: bool, more: bool) -> Self {
        let percepts = percepts.iter().map(Term::to_string).collect();
        Self::Percepts { agent: Some(agent.as_str().into()), percepts, replace, more }
    }

    /// The message as a line, with its end.
    pub fn line(&self) -> Result<Vec<u8>, String> {
        let mut line = serde_json::to_vec(self).map_err(|error| error.to_string())?;
        if line.len() > MAX_LINE_BYTES {
            return Err(too_long());
        }
        line.push(b'\n');
        Ok(line)
    }

    /// Why a connection ends when this message comes at the wrong time, or is a `close`.
    pub fn objection(&self) -> String {
        if let Self::Close { reason } = self {
            return format!("the other side closed the link: {}", quote(reason));
        }
        let kind = serde_json::to_value(self).unwrap_or_default()["type"].take();
        format!("a message of type {kind} is out of place here")
    }
}

fn too_long() -> String {
    format!("a message may have at most {MAX_LINE_BYTES} bytes")
}

fn json(term: &Term, nesting: usize) -> Value {
    match term {
        Term::Number(whole) if *whole == *whole as i64 as f64 => (*whole as i64).into(),
        Term::Number(number) => (*number).into(),
        Term::Variable(_) => Value::Null,
        _ if term.is_list() && nesting > 0 => {
            term.items().map(|it| json(it, nesting - 1)).collect()
        }
        _ => term.as_str().map_or_else(|| term.to_string(), str::to_owned).into(),
    }
}

/// Reads a percept, a goal or an action. It is only ever data.
pub fn literal(text: &str) -> Result<Term, String> {
    only_data(text, crate::world::parse_exact(text))
}

/// An action as an agent has printed it, in which arithmetic over unbound variables may be left.
#[cfg(feature = "cli")]
pub fn action(text: &str) -> Result<Term, String> {
    only_data(text, text.parse())
}

fn only_data(text: &str, parsed: Result<Term, crate::Diagnostic>) -> Result<Term, String> {
    let term = parsed.map_err(|mistake| {
        format!("`{}` is not a term: {}", quote(text), quote(&mistake.message))
    })?;
    if !term.functor().is_some_and(|name| name.as_str().starts_with(char::is_alphanumeric)) {
        return Err(format!("`{}` is not a literal, such as level(3)", quote(text)));
    }
    let objection =
        term.parts().find_map(|(part, _)| part.why_not_data().map(|why| (part.brief(), why)));
    objection.map_or(Ok(term), |(part, why)| Err(format!("`{}` {why}", quote(&part))))
}

/// The other side's text, made short and kept to one line.
pub fn quote(text: &str) -> String {
    let plain = |character: char| if character.is_control() { ' ' } else { character };
    text.chars().take(MAX_QUOTED_CHARACTERS).map(plain).collect()
}

pub struct Reader(FramedRead<OwnedReadHalf, LinesCodec>);

pub struct Writer {
    socket: OwnedWriteHalf,
    deadline: Duration,
}

/// The two ends of a connection. A write that takes longer than `deadline` fails.
pub fn split(socket: TcpStream, deadline: Duration) -> (Reader, Writer) {
    // Without this an answer may be held back for 40 ms; it works either way.
    let _ = socket.set_nodelay(true);
    let (incoming, socket) = socket.into_split();
    let lines = FramedRead::new(incoming, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
    (Reader(lines), Writer { socket, deadline })
}

impl Reader {
    /// The next message, or why there will be none. It may be cancelled and called again.
    pub async fn next(&mut self) -> Result<Message, String> {
        loop {
            let line = match self.0.next().await {
                Some(Ok(line)) => line,
                Some(Err(LinesCodecError::MaxLineLengthExceeded)) => return Err(too_long()),
                Some(Err(LinesCodecError::Io(error))) => return Err(error.to_string()),
                None => return Err("the other side hung up".into()),
            };
            let line = line.trim_start_matches('\u{feff}').trim();
            if !line.is_empty() {
                let mistake = |error| quote(&format!("a line is not a message: {error}"));
                return serde_json::from_str(line).map_err(mistake);
            }
        }
    }

    pub async fn within(&mut self, deadline: Duration) -> Result<Message, String> {
        let silence = |_| format!("the other side said nothing for {deadline:?}");
        tokio::time::timeout(deadline, self.next()).await.map_err(silence)?
    }
}

impl Writer {
    pub async fn write(&mut self, lines: &[u8]) -> Result<(), String> {
        let written = tokio::time::timeout(self.deadline, self.socket.write_all(lines)).await;
        let stuck = |_| format!("the other side read nothing for {:?}", self.deadline);
        written.map_err(stuck)?.map_err(|error| error.to_string())
    }

    pub async fn send(&mut self, message: &Message) -> Result<(), String> {
        self.write(&message.line()?).await
    }

    /// Says why the connection ends, if that takes no waiting.
    pub fn close(self, reason: &str) {
        let line = Message::Close { reason: reason.into() }.line();
        let _ = self.socket.try_write(&line.unwrap_or_default());
    }
}

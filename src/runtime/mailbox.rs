//! An agent's bounded inbox. actix's own mailbox has no bound that senders respect, so letters go
//! through a channel, and all that reaches the actor is one wake-up.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Waker;

use crossbeam_channel::{Receiver, Sender};
use futures_util::task::AtomicWaker;
use tokio::sync::{Notify, oneshot};

use super::Error;
use super::agent_actor::Resident;
use super::host::Caller;
use super::journal::GoalId;
use crate::agent::{Congestion, Input, Token, Undelivered};
use crate::learning::Model;
use crate::term::{Symbol, Term};

/// From this many waiting inputs on, a sender gives up the rest of its slice after each message.
const BUSY_INBOX: usize = 1_000;
/// From this many on, it pauses after each.
const CROWDED_INBOX: usize = 9_000;
/// From this many on, requests are refused.
const FULL_INBOX: usize = 10_000;
/// Answers and percepts are refused only here: someone waits for them, and so bounds their number.
const FULL_EVEN_FOR_ANSWERS: usize = 500_000;

/// Where the answer to a call goes.
pub(super) type Reply<T> = oneshot::Sender<Result<T, Error>>;
/// Something to do at an agent, between two slices.
pub(super) type Errand = Box<dyn FnOnce(&mut Resident) + Send>;

pub(super) enum Letter {
    Input(Input),
    /// An input for which the sender wants an answer.
    Request(fn(Term, Token) -> Input, Term, Caller),
    /// A goal to journal, perhaps under an idempotency key.
    Post(Term, Option<GoalId>, Reply<String>),
    /// The learner's answer to one episode.
    Model(Arc<dyn Model>),
    Visit(Errand),
}

/// Counts the agents that have something to do, or will have without anyone's help.
#[derive(Default)]
pub(super) struct Activity {
    awake: AtomicUsize,
    quiet: Notify,
}

impl Activity {
    pub fn begin(&self) {
        self.awake.fetch_add(1, SeqCst);
    }

    pub fn end(&self) {
        if self.awake.fetch_sub(1, SeqCst) == 1 {
            self.quiet.notify_waiters();
        }
    }

    pub async fn quiet(&self) {
        loop {
            let notified = self.quiet.notified();
            if self.awake.load(SeqCst) == 0 {
                return;
            }
            notified.await;
        }
    }
}

pub(super) struct Mailbox {
    pub name: Symbol,
    /// Its place in the order of creation.
    pub number: u64,
    letters: Sender<Letter>,
    /// Inputs sent and not yet taken in by the agent.
    waiting: AtomicUsize,
    /// Whether the agent is counted in `activity`.
    awake: AtomicBool,
    waker: AtomicWaker,
    activity: Arc<Activity>,
}

impl Mailbox {
    pub fn new(
        name: Symbol,
        number: u64,
        activity: Arc<Activity>,
    ) -> (Arc<Self>, Receiver<Letter>) {
        let (letters, receiver) = crossbeam_channel::unbounded();
        activity.begin();
        let (waiting, waker) = Default::default();
        (
            Arc::new(Self { name, number, letters, waiting, awake: true.into(), waker, activity }),
            receiver,
        )
    }

    pub fn send(&self, letter: Letter) -> Result<Congestion, Undelivered> {
        let limit = match &letter {
            Letter::Input(input) if !input.is_request() => Some(FULL_EVEN_FOR_ANSWERS),
            Letter::Input(_) | Letter::Request(..) | Letter::Post(..) => Some(FULL_INBOX),
            Letter::Model(_) | Letter::Visit(_) => None,
        };
        let admit = |limit| {
            self.waiting
                .fetch_update(Relaxed, Relaxed, |waiting| (waiting < limit).then_some(waiting + 1))
        };
        let waiting = limit.map_or(Ok(0), admit).map_err(|_| Undelivered::InboxFull)?;
        self.letters.send(letter).map_err(|_| Undelivered::NoSuchAgent)?;
        self.wake();
        Ok(match waiting {
            ..BUSY_INBOX => Congestion::Clear,
            BUSY_INBOX..CROWDED_INBOX => Congestion::Busy,
            _ => Congestion::Crowded,
        })
    }

    /// Sends an errand, which is dropped if the agent is gone.
    pub fn visit(&self, errand: impl FnOnce(&mut Resident) + Send + 'static) {
        let _ = self.send(Letter::Visit(Box::new(errand)));
    }

    /// Has the agent run another slice.
    pub fn wake(&self) {
        self.rouse();
        self.waker.wake();
    }

    fn rouse(&self) {
        if !self.awake.load(SeqCst) {
            // Counted first, so that the count is never too low.
            self.activity.begin();
            if self.awake.swap(true, SeqCst) {
                self.activity.end();
            }
        }
    }

    pub fn listen(&self, waker: &Waker) {
        self.waker.register(waker);
    }

    /// The agent has taken in so many inputs.
    pub fn taken(&self, count: usize) {
        self.waiting.fetch_sub(count, Relaxed);
    }

    /// The agent has nothing left to do, unless a letter has just come.
    pub fn rest(&self) {
        if self.awake.swap(false, SeqCst) {
            if !self.letters.is_empty() {
                self.rouse();
            }
            self.activity.end();
        }
    }

    /// The agent is gone. A letter that was on its way must not count as activity.
    pub fn close(&self) {
        if self.awake.swap(true, SeqCst) {
            self.activity.end();
        }
    }
}

//! An agent's bounded inbox. actix's own mailbox has no bound that senders respect, so messages wait
//! here until the actor takes them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;

use parking_lot::Mutex;

use super::{Command, Message};
use crate::agent::{Congestion, Undelivered};
use crate::runtime::executor::Activity;
use crate::term::Symbol;

/// From this many waiting inputs on, a sender gives up the rest of its slice after each message.
const BUSY_INBOX: usize = 1_000;
/// From this many on, it pauses after each.
pub const CROWDED_INBOX: usize = 9_000;
/// From this many on, requests are refused. Queries are counted apart, up to the same number.
pub const FULL_INBOX: usize = 10_000;
/// Answers, percepts and commands are refused only here: their senders have lower bounds of their own.
const FULL_EVEN_FOR_ANSWERS: usize = 500_000;
/// The room that an idle inbox keeps after a flood.
const SPARE_MESSAGES: usize = 64;

pub struct Inbox {
    pub name: Symbol,
    /// Its agent's place in the order of creation.
    pub number: u64,
    queue: Mutex<Queue>,
    /// These two change only under the lock, and save taking it when there is nothing to do.
    has_messages: AtomicBool,
    /// Whether the agent is left out of the count of activity.
    is_idle: AtomicBool,
    activity: Arc<Activity>,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Message>,
    /// Inputs and requests that were sent, and that the agent has not begun on.
    inputs: usize,
    /// The other messages in the queue.
    others: usize,
    closed: bool,
    waker: Option<Waker>,
}

impl Message {
    pub fn is_input(&self) -> bool {
        matches!(self, Self::Input(_) | Self::Request(_))
    }

    fn limit(&self) -> usize {
        match self {
            Self::Input(input) if input.is_request() => FULL_INBOX,
            Self::Request(_) | Self::Query(_) | Self::Command(Command::Learn(_), _) => FULL_INBOX,
            _ => FULL_EVEN_FOR_ANSWERS,
        }
    }
}

impl Inbox {
    pub fn new(name: Symbol, number: u64, activity: Arc<Activity>) -> Arc<Self> {
        activity.begin();
        let (queue, has_messages, is_idle) = Default::default();
        Arc::new(Self { name, number, queue, has_messages, is_idle, activity })
    }

    pub fn send(&self, message: Message) -> Result<Congestion, Undelivered> {
        let mut queue = self.queue.lock();
        let congestion = match queue.inputs {
            _ if queue.closed => return Err(Undelivered::NoSuchAgent),
            ..BUSY_INBOX => Congestion::Clear,
            BUSY_INBOX..CROWDED_INBOX => Congestion::Busy,
            _ => Congestion::Crowded,
        };
        let count = if message.is_input() { &mut queue.inputs } else { &mut queue.others };
        if *count >= message.limit() {
            return Err(Undelivered::InboxFull);
        }
        *count += 1;
        if queue.messages.capacity() == 0 {
            queue.messages.reserve_exact(1);
        }
        queue.messages.push_back(message);
        self.has_messages.store(true, Relaxed);
        self.set_idle(&queue, false);
        // The lock is released first, or the thread that wakes would at once have to wait for it.
        let waker = queue.waker.clone();
        drop(queue);
        waker.into_iter().for_each(Waker::wake);
        Ok(congestion)
    }

    /// Sends a message that no longer matters if the agent is gone.
    pub fn notify(&self, message: Message) {
        if self.send(message) == Err(Undelivered::InboxFull) {
            tracing::error!(agent = %self.name, "its inbox is too full even for an answer");
        }
    }

    fn set_idle(&self, queue: &Queue, is_idle: bool) {
        if is_idle != self.is_idle.load(Relaxed) && !queue.closed {
            self.is_idle.store(is_idle, Relaxed);
            if is_idle { self.activity.end() } else { self.activity.begin() }
        }
    }

    /// Names the task that runs the agent.
    pub fn listen(&self, waker: &Waker) {
        self.queue.lock().waker = Some(waker.clone());
    }

    #[inline]
    pub fn has_messages(&self) -> bool {
        self.has_messages.load(Relaxed)
    }

    pub fn next(&self) -> Option<Message> {
        let mut queue = self.queue.lock();
        self.has_messages.store(queue.messages.len() > 1, Relaxed);
        queue.messages.pop_front().inspect(|it| queue.others -= usize::from(!it.is_input()))
    }

    /// A slice is over. Of the inputs that the agent has been given, `counted` were counted as
    /// waiting, and `backlog` still are. It may have nothing left to do.
    #[inline]
    pub fn end_slice(&self, counted: usize, backlog: usize, is_idle: bool) {
        if counted == backlog && is_idle == self.is_idle.load(Relaxed) {
            return;
        }
        let mut queue = self.queue.lock();
        queue.inputs = queue.inputs + backlog - counted;
        let is_idle = is_idle && queue.messages.is_empty();
        if is_idle {
            queue.messages.shrink_to(SPARE_MESSAGES);
        }
        self.set_idle(&queue, is_idle);
    }

    /// The agent is gone. Whoever waits for the answer to a message that is still here learns so.
    pub fn close(&self) {
        let mut queue = self.queue.lock();
        self.set_idle(&queue, true);
        let last = std::mem::replace(&mut *queue, Queue { closed: true, ..Queue::default() });
        drop(queue);
        drop(last);
    }
}

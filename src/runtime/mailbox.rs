//! An agent's bounded inbox. actix's own mailbox has no bound that senders respect, so letters go
//! through this queue, and all that reaches the actor is one wake-up.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::task::Waker;

use parking_lot::{Mutex, MutexGuard};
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
pub(crate) const CROWDED_INBOX: usize = 9_000;
/// From this many on, requests are refused.
pub(crate) const FULL_INBOX: usize = 10_000;
/// Answers and percepts are refused only here: someone waits for them, and so bounds their number.
const FULL_EVEN_FOR_ANSWERS: usize = 500_000;
/// The room that an idle inbox keeps after a flood.
const SPARE_LETTERS: usize = 64;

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
    inbox: Mutex<Inbox>,
    /// These two change only under the lock, and save taking it when there is nothing to do.
    has_letters: AtomicBool,
    /// Whether the agent is left out of the count of activity.
    resting: AtomicBool,
    activity: Arc<Activity>,
}

#[derive(Default)]
struct Inbox {
    letters: VecDeque<Letter>,
    /// Inputs sent and not yet taken in by the agent.
    waiting: usize,
    closed: bool,
    waker: Option<Waker>,
}

impl Mailbox {
    pub fn new(name: Symbol, number: u64, activity: Arc<Activity>) -> Arc<Self> {
        activity.begin();
        let (has_letters, resting) = (false.into(), false.into());
        Arc::new(Self { name, number, inbox: Mutex::default(), has_letters, resting, activity })
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock()
    }

    pub fn send(&self, letter: Letter) -> Result<Congestion, Undelivered> {
        let limit = match &letter {
            Letter::Input(input) if !input.is_request() => Some(FULL_EVEN_FOR_ANSWERS),
            Letter::Input(_) | Letter::Request(..) | Letter::Post(..) => Some(FULL_INBOX),
            Letter::Model(_) | Letter::Visit(_) => None,
        };
        #[cfg(test)]
        let limit = limit.map(|it| {
            if super::planted::Bug::BottomlessInbox.is_planted() { usize::MAX } else { it }
        });
        let mut inbox = self.inbox();
        let congestion = match inbox.waiting {
            _ if inbox.closed => return Err(Undelivered::NoSuchAgent),
            waiting if limit.is_some_and(|limit| waiting >= limit) => {
                return Err(Undelivered::InboxFull);
            }
            ..BUSY_INBOX => Congestion::Clear,
            BUSY_INBOX..CROWDED_INBOX => Congestion::Busy,
            _ => Congestion::Crowded,
        };
        inbox.waiting += usize::from(limit.is_some());
        if inbox.letters.capacity() == 0 {
            inbox.letters.reserve_exact(1);
        }
        inbox.letters.push_back(letter);
        self.has_letters.store(true, Relaxed);
        self.rouse(inbox);
        Ok(congestion)
    }

    /// Sends an errand, which is dropped if the agent is gone.
    pub fn visit(&self, errand: impl FnOnce(&mut Resident) + Send + 'static) {
        let _ = self.send(Letter::Visit(Box::new(errand)));
    }

    /// Has the agent run another slice.
    pub fn wake(&self) {
        self.rouse(self.inbox());
    }

    /// The lock goes first, or the thread that wakes would at once have to wait for it.
    fn rouse(&self, inbox: MutexGuard<'_, Inbox>) {
        self.set_resting(&inbox, false);
        let waker = inbox.waker.clone();
        drop(inbox);
        waker.into_iter().for_each(Waker::wake);
    }

    fn set_resting(&self, inbox: &Inbox, resting: bool) {
        if resting != self.resting.load(Relaxed) && !inbox.closed {
            self.resting.store(resting, Relaxed);
            if resting { self.activity.end() } else { self.activity.begin() }
        }
    }

    /// Names the task that runs the agent.
    pub fn listen(&self, waker: &Waker) {
        self.inbox().waker = Some(waker.clone());
    }

    #[inline]
    pub fn has_letters(&self) -> bool {
        self.has_letters.load(Relaxed)
    }

    pub fn next(&self) -> Option<Letter> {
        let mut inbox = self.inbox();
        self.has_letters.store(inbox.letters.len() > 1, Relaxed);
        inbox.letters.pop_front()
    }

    /// A slice is over. Of the inputs that the agent has been given, `counted` were counted as
    /// waiting, and `backlog` still are. It may have nothing left to do.
    #[inline]
    pub fn end_slice(&self, counted: usize, backlog: usize, idle: bool) {
        if counted == backlog && idle == self.resting.load(Relaxed) {
            return;
        }
        let mut inbox = self.inbox();
        inbox.waiting = inbox.waiting + backlog - counted;
        let rests = idle && inbox.letters.is_empty();
        if rests {
            inbox.letters.shrink_to(SPARE_LETTERS);
        }
        self.set_resting(&inbox, rests);
    }

    /// The agent is gone. Whoever waits on a letter that is still here learns so.
    pub fn close(&self) {
        let mut inbox = self.inbox();
        self.set_resting(&inbox, true);
        let last = std::mem::replace(&mut *inbox, Inbox { closed: true, ..Inbox::default() });
        drop(inbox);
        drop(last);
    }
}

//! The threads that actors run on.
//!
//! A message across threads costs several times one within a thread. So agents start together on the
//! home arbiter, and one moves only when it keeps using up its slices beside another that does too.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use actix::{Arbiter, ArbiterHandle};
use parking_lot::{Mutex, MutexGuard};

const HEARTBEAT_PERIOD: Duration = Duration::from_millis(250);
/// A thread with no heartbeat for this long is blocked: a slice takes a fraction of a millisecond.
const BLOCKED_AFTER: Duration = Duration::from_secs(2);

/// When a thread last showed that it gets round to its tasks; `None` if it is not being watched.
#[derive(Clone, Default)]
struct Heart(Arc<Mutex<Option<Instant>>>);

impl Heart {
    fn last(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock()
    }

    fn start(&self, arbiter: ArbiterHandle) -> ArbiterHandle {
        let heart = self.clone();
        *heart.last() = Some(Instant::now());
        arbiter.spawn(async move {
            loop {
                *heart.last() = Some(Instant::now());
                tokio::time::sleep(HEARTBEAT_PERIOD).await;
            }
        });
        arbiter
    }
}

#[derive(Default)]
struct Thread {
    arbiter: OnceLock<ArbiterHandle>,
    busy_agents: AtomicUsize,
    heart: Heart,
}

pub(super) struct Arbiters {
    threads: Vec<Thread>,
    learning_agents: AtomicUsize,
}

impl Arbiters {
    /// The current arbiter is home. The others start when they are first needed.
    pub fn new(count: usize) -> Self {
        let home = Thread { arbiter: Arbiter::current().into(), ..Thread::default() };
        let threads =
            [home].into_iter().chain(std::iter::repeat_with(Thread::default)).take(count.max(1));
        Self { threads: threads.collect(), learning_agents: AtomicUsize::new(0) }
    }

    /// Runs a job on an arbiter. Only an arbiter's thread may be the first to name another than home.
    pub fn run(&self, index: usize, job: impl FnOnce() + Send + 'static) {
        let Thread { arbiter, heart, .. } = &self.threads[index];
        arbiter.get_or_init(|| heart.start(Arbiter::new().handle())).spawn_fn(job);
    }

    /// Starts the heartbeat of the current arbiter, home. In virtual time it would never rest.
    pub fn watch_home(&self) {
        self.threads[0].heart.start(Arbiter::current());
    }

    /// Busy agents beat too, since behind enough of them the timer's turn is long in coming.
    pub fn beat(&self, index: usize) {
        self.threads[index].heart.last().iter_mut().for_each(|last| *last = Instant::now());
    }

    /// For how long the worst thread has been blocked, if any is.
    pub fn blocked_for(&self) -> Option<Duration> {
        let silences =
            self.threads.iter().filter_map(|it| Some(it.heart.last().as_ref()?.elapsed()));
        silences.max().filter(|&silence| silence >= BLOCKED_AFTER)
    }

    /// An agent that learns stays beside its learner for good, so such agents are spread from the start.
    pub fn for_learning_agent(&self) -> usize {
        self.learning_agents.fetch_add(1, Relaxed) % self.threads.len()
    }

    pub fn set_busy(&self, index: usize, busy: bool) {
        let count = &self.threads[index].busy_agents;
        if busy {
            count.fetch_add(1, Relaxed)
        } else {
            count.fetch_sub(1, Relaxed)
        };
    }

    /// Where a busy agent on `from` would have more room. It is then counted there.
    pub fn relieve(&self, from: usize) -> Option<usize> {
        let load = |index: usize| self.threads[index].busy_agents.load(Relaxed);
        let to = (0..self.threads.len())
            .min_by_key(|&index| load(index))
            .filter(|&to| load(to) + 1 < load(from))?;
        self.set_busy(from, false);
        self.set_busy(to, true);
        Some(to)
    }
}

//! The threads that actors run on.
//!
//! A message across threads costs several times one within a thread. So agents start together on the
//! home arbiter, and one moves only when it keeps using up its slices beside another that does too.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use actix::{Arbiter, ArbiterHandle};

#[derive(Default)]
struct Thread {
    arbiter: OnceLock<ArbiterHandle>,
    busy_agents: AtomicUsize,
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
        self.threads[index].arbiter.get_or_init(|| Arbiter::new().handle()).spawn_fn(job);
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

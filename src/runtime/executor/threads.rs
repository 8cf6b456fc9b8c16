//! The threads that actors run on. Each is an actix arbiter.
//!
//! A message across threads costs several times one within a thread. So agents start together on the
//! first thread, and one moves only when it keeps using up its slices beside another that does too.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use actix::{Arbiter, ArbiterHandle};
use parking_lot::Mutex;

use super::Activity;
use super::scheduler::{Scheduler, Task, TaskId};

const HEARTBEAT_PERIOD: Duration = Duration::from_millis(250);
/// A thread with no heartbeat for this long is blocked: a slice takes a fraction of a millisecond.
const BLOCKED_AFTER: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Thread {
    arbiter: OnceLock<ArbiterHandle>,
    scheduler: OnceLock<Scheduler>,
    busy_agents: AtomicUsize,
    /// When its timers last ran; `None` if it is not being watched.
    heartbeat: Arc<Mutex<Option<Instant>>>,
}

impl Thread {
    fn start_heartbeat(&self, arbiter: ArbiterHandle) -> ArbiterHandle {
        let heartbeat = self.heartbeat.clone();
        *heartbeat.lock() = Some(Instant::now());
        arbiter.spawn(async move {
            loop {
                *heartbeat.lock() = Some(Instant::now());
                tokio::time::sleep(HEARTBEAT_PERIOD).await;
            }
        });
        arbiter
    }
}

pub struct Threads {
    threads: Vec<Thread>,
    learning_agents: AtomicUsize,
    activity: Arc<Activity>,
    is_virtual: bool,
}

impl Threads {
    /// The current arbiter is the first. The others start when they are needed.
    pub fn new(count: usize, activity: &Arc<Activity>, is_virtual: bool) -> Self {
        let first = Thread { arbiter: Arbiter::current().into(), ..Thread::default() };
        let others = (1..count).map(|_| Thread::default());
        let (threads, activity) = ([first].into_iter().chain(others).collect(), activity.clone());
        Self { threads, learning_agents: AtomicUsize::new(0), activity, is_virtual }
    }

    /// Runs a job on a thread. actix lets only one of its own threads start another.
    pub fn run(&self, index: usize, job: impl FnOnce() + Send + 'static) {
        let thread = &self.threads[index];
        thread
            .arbiter
            .get_or_init(|| thread.start_heartbeat(Arbiter::new().handle()))
            .spawn_fn(job);
    }

    /// Has a thread's scheduler run the agent's actor that `make` gives there.
    pub fn spawn_agent(&self, index: usize, make: impl FnOnce(TaskId) -> Task + Send + 'static) {
        let start = || {
            let (scheduler, activity) = (Scheduler::default(), self.activity.clone());
            let (own, is_virtual) = (scheduler.clone(), self.is_virtual);
            self.run(index, move || drop(actix::spawn(own.run(activity, is_virtual))));
            scheduler
        };
        self.threads[index].scheduler.get_or_init(start).spawn(Box::new(make));
    }

    /// Starts the first thread's heartbeat, unless time is virtual: that would then never stop.
    pub fn watch_first(&self) {
        if !self.is_virtual {
            self.threads[0].start_heartbeat(Arbiter::current());
        }
    }

    /// For how long the worst thread has been blocked, if any is.
    pub fn blocked_for(&self) -> Option<Duration> {
        let silences = self.threads.iter().filter_map(|it| Some((*it.heartbeat.lock())?.elapsed()));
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

    /// A thread on which a busy agent from `from` would have more time. It is then counted there.
    pub fn rebalance(&self, from: usize) -> Option<usize> {
        let load = |index: usize| self.threads[index].busy_agents.load(Relaxed);
        let to = (0..self.threads.len())
            .min_by_key(|&index| load(index))
            .filter(|&to| load(to) + 1 < load(from))?;
        self.set_busy(from, false);
        self.set_busy(to, true);
        Some(to)
    }
}

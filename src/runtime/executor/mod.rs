//! Where and when actors run: threads, time, and the start and end of a run.

mod activity;
mod clock;
pub mod scheduler;
mod supervision;
mod threads;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::watch;

pub use self::activity::Activity;
pub use self::clock::Clock;
pub use self::supervision::{Backoff, contain};
use self::threads::Threads;
use crate::learning::stable_hash;
use crate::runtime::Error;

pub struct Executor {
    pub clock: Clock,
    pub threads: Threads,
    pub activity: Arc<Activity>,
    seed: u64,
    draining: AtomicBool,
    stopping: AtomicBool,
    exit_status: watch::Sender<Option<i32>>,
}

impl Executor {
    /// The current arbiter becomes the first of at most so many threads.
    pub fn new(clock: Clock, threads: usize, seed: u64) -> Self {
        let activity = Arc::<Activity>::default();
        let threads = Threads::new(threads, &activity, clock.is_virtual());
        let (draining, stopping, exit_status) = Default::default();
        Self { clock, threads, activity, seed, draining, stopping, exit_status }
    }

    /// A seed of its own for an agent or a world, that does not depend on who else there is.
    pub fn seed_for(&self, name: &str) -> u64 {
        stable_hash(&format!("{} {name}", self.seed))
    }

    /// Whether requests from outside are being taken.
    pub fn admit(&self) -> Result<(), Error> {
        match (self.is_stopping(), self.draining.load(Relaxed)) {
            (_, true) => Err(Error::Draining),
            (true, false) => Err(Error::Stopped),
            (false, false) => Ok(()),
        }
    }

    pub fn begin_drain(&self) {
        self.draining.store(true, Relaxed);
    }

    pub fn stop(&self, status: i32) {
        if !self.stopping.swap(true, Relaxed) {
            self.exit_status.send_replace(Some(status));
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    /// 0 until it has been stopped.
    pub fn exit_status(&self) -> i32 {
        self.exit_status.borrow().unwrap_or_default()
    }

    pub async fn stopped(&self) -> i32 {
        drop(self.exit_status.subscribe().wait_for(Option::is_some).await);
        self.exit_status()
    }
}

//! Containing panics, and the pause before whoever panicked starts again.
//!
//! actix's own `Supervisor` restarts an actor that stops, never one that panics.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tokio::time::Instant;

/// The pause after a first panic. It doubles with each one that follows.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// After running this long without a panic, the next pause is the first again.
const BACKOFF_RESET: Duration = Duration::from_secs(60);

/// Runs work whose state the caller will discard or rebuild if it panics.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Box<dyn Any + Send>> {
    catch_unwind(AssertUnwindSafe(work))
}

#[derive(Default)]
pub struct Backoff {
    /// The last pause, and its end.
    last: Option<(Duration, Instant)>,
}

impl Backoff {
    /// Begins the next pause, and gives its end.
    pub fn pause(&mut self) -> Instant {
        let recent = self.last.filter(|(_, end)| end.elapsed() < BACKOFF_RESET);
        let pause = recent.map_or(FIRST_PAUSE, |(pause, _)| LONGEST_PAUSE.min(2 * pause));
        self.last.insert((pause, Instant::now() + pause)).1
    }

    pub fn is_pausing(&self) -> bool {
        self.last.is_some_and(|(_, end)| Instant::now() < end)
    }
}

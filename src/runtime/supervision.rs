//! Containing panics, and the pause before whoever panicked starts again.
//!
//! actix's own `Supervisor` restarts an actor that stops, never one that panics.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::World;
use super::system::System;
use crate::agent::Failure;

/// The pause after a first panic. It doubles with each one that follows.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// After running this long without a panic, an actor starts with a clean record.
const CALM: Duration = Duration::from_secs(60);

pub(super) type Panic = Box<dyn Any + Send>;

/// Runs work whose state the caller will discard or rebuild if it panics.
pub(super) fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    catch_unwind(AssertUnwindSafe(work))
}

impl System {
    /// Logs and counts a panic that was contained.
    pub fn note_panic(&self, component: &str, name: &str, panic: &Panic) {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let message = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        tracing::error!(component, name, "contained a panic: {message}");
        self.metrics.iter().for_each(|it| it.panics.with_label_values(&[component]).inc());
    }
}

#[derive(Default)]
pub(super) struct Backoff {
    /// The last pause, and its end.
    last: Option<(Duration, Instant)>,
}

impl Backoff {
    /// Begins the next pause, and gives its end.
    pub fn pause(&mut self) -> Instant {
        let recent = self.last.filter(|(_, end)| end.elapsed() < CALM);
        let pause = recent.map_or(FIRST_PAUSE, |(pause, _)| LONGEST_PAUSE.min(2 * pause));
        self.last.insert((pause, Instant::now() + pause)).1
    }

    fn is_pausing(&self) -> bool {
        self.last.is_some_and(|(_, end)| Instant::now() < end)
    }
}

/// Guards one of an environment's own actors, as the runtime guards agents and learners.
pub struct Supervisor {
    system: Arc<System>,
    component: &'static str,
    name: String,
    backoff: Backoff,
}

impl Supervisor {
    /// `component` is the kind of actor, and labels its panics in metrics. `name` is for the log.
    pub fn new(world: &World, component: &'static str, name: impl Into<String>) -> Self {
        world.system.metrics.iter().for_each(|it| drop(it.panics.with_label_values(&[component])));
        let (system, name) = (world.system.clone(), name.into());
        Self { system, component, name, backoff: Backoff::default() }
    }

    /// Does one piece of work. If it panics, that is logged and counted, the state is put back as
    /// it was, and work is refused for a pause that grows with each panic. The work that
    /// panicked is [`Failure::in_doubt`], and work that is refused is [`Failure::unavailable`].
    pub fn run<S: Clone, T>(
        &mut self,
        state: &mut S,
        work: impl FnOnce(&mut S) -> T,
    ) -> Result<T, Failure> {
        if self.backoff.is_pausing() {
            return Err(Failure::unavailable(format!("{} is restarting after a panic", self.name)));
        }
        let sound = state.clone();
        contain(|| work(state)).map_err(|panic| {
            self.system.note_panic(self.component, &self.name, &panic);
            *state = sound;
            self.backoff.pause();
            Failure::in_doubt(format!("{} panicked", self.name))
        })
    }
}

/// Something to go wrong on purpose, for [`AgentHandle::inject`](super::AgentHandle::inject).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The agent panics.
    AgentPanic,
    /// The agent runs no plan for so long.
    AgentStall(Duration),
    /// Its learner panics.
    LearnerPanic,
    /// Its learner answers nothing for so long.
    LearnerStall(Duration),
    /// The thread that it runs on is blocked for so long, in real time.
    Block(Duration),
}

impl Fault {
    /// Unwinds as a panic does, without the report that would bury real ones.
    pub(crate) fn panic() -> ! {
        std::panic::resume_unwind(Box::new("it was injected"))
    }
}

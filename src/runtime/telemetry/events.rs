//! What happens in a runtime, told to whoever listens. With no listener, an event is never made.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use tokio::sync::broadcast;

use crate::learning::Trace;
use crate::term::Symbol;

/// A listener that falls further behind than this loses the oldest events. No agent waits for it.
const BACKLOG: usize = 4_096;
/// With these two, the backlog stays within a few megabytes.
const MAX_TEXT_BYTES: usize = 1_000;
const MAX_PLANS: usize = 32;
/// How many of the world's changes are remembered, to mark them on a chart.
const RECENT_CHANGES: usize = 256;

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// A top-level goal has ended.
    Goal { agent: Symbol, goal: Symbol, outcome: &'static str, seconds: f64 },
    /// An episode has ended, in which these plans were chosen.
    Episode { agent: Symbol, succeeded: bool, plans: Vec<String> },
    /// An agent has called `.print`.
    Print { agent: Symbol, text: String },
    /// A learner has noticed changes.
    Noticed { agent: Symbol, changes: u64 },
    /// The world has announced a change.
    Change { text: String },
}

impl Event {
    pub const KINDS: [&str; 5] = ["goal", "episode", "print", "noticed", "change"];

    pub fn episode(agent: &Symbol, trace: &Trace) -> Self {
        let plans = trace.choices.iter().take(MAX_PLANS).map(|it| it.taken().plan.name.clone());
        Self::Episode { agent: agent.clone(), succeeded: trace.succeeded(), plans: plans.collect() }
    }

    pub fn print(agent: &Symbol, text: &str) -> Self {
        Self::Print { agent: agent.clone(), text: shortened(text) }
    }

    /// Its kind, and the agent that it is about.
    pub fn subject(&self) -> (&'static str, Option<&Symbol>) {
        match self {
            Self::Goal { agent, .. } => ("goal", Some(agent)),
            Self::Episode { agent, .. } => ("episode", Some(agent)),
            Self::Print { agent, .. } => ("print", Some(agent)),
            Self::Noticed { agent, .. } => ("noticed", Some(agent)),
            Self::Change { .. } => ("change", None),
        }
    }
}

fn shortened(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].into()
}

pub struct Events {
    sender: broadcast::Sender<Arc<Event>>,
    /// The channel counts them too, but under a lock.
    listeners: Arc<AtomicUsize>,
    changes: Mutex<VecDeque<(Duration, String)>>,
}

impl Default for Events {
    fn default() -> Self {
        Self {
            sender: broadcast::Sender::new(BACKLOG),
            listeners: Arc::default(),
            changes: Mutex::default(),
        }
    }
}

impl Events {
    #[inline]
    pub fn publish<E: Into<Option<Event>>>(&self, event: impl FnOnce() -> E) {
        if self.listeners.load(Relaxed) > 0
            && let Some(event) = event().into()
        {
            // The last listener may have just left.
            let _ = self.sender.send(Arc::new(event));
        }
    }

    pub fn listen(&self) -> Listener {
        self.listeners.fetch_add(1, Relaxed);
        Listener { events: self.sender.subscribe(), listeners: self.listeners.clone() }
    }

    pub fn announce(&self, time: Duration, change: &str) {
        self.publish(|| Event::Change { text: shortened(change) });
        let mut changes = self.changes();
        if changes.len() == RECENT_CHANGES {
            changes.pop_front();
        }
        changes.push_back((time, shortened(change)));
    }

    /// The world's last changes, oldest first, each with its time since the Unix epoch.
    pub fn changes(&self) -> MutexGuard<'_, VecDeque<(Duration, String)>> {
        self.changes.lock()
    }
}

pub struct Listener {
    pub events: broadcast::Receiver<Arc<Event>>,
    listeners: Arc<AtomicUsize>,
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.listeners.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
#[test]
fn an_event_is_made_only_while_someone_listens() {
    let (events, made) = (Events::default(), std::cell::Cell::new(0));
    let publish = || {
        events.publish(|| {
            made.set(made.get() + 1);
            Event::Change { text: String::new() }
        });
    };
    publish();
    let listener = events.listen();
    publish();
    drop(listener);
    publish();
    assert_eq!(made.get(), 1);
}

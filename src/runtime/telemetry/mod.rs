//! What a runtime tells the people who watch it: metrics, events, printed lines and decisions.

mod decisions;
mod events;
mod metrics;
mod registries;

use std::any::Any;

pub use decisions::{Decision, RecentEpisodes, Weighed};
pub use events::{Event, Events, Listener};
pub use metrics::{AgentMeters, GroupMeters, LearnerMeters, Metrics, OpenEpisodeMeters, register};
pub use registries::Registries;

use crate::agent::Ticket;

/// Takes the name of an agent, and a line that it printed.
pub type Printer = Box<dyn Fn(&str, &str) + Send + Sync>;

/// Takes the name of an agent that tries another option, and a ticket from before the last one.
pub type RetryObserver = Box<dyn Fn(&str, Ticket) + Send + Sync>;

pub struct Telemetry {
    pub metrics: Option<Metrics>,
    pub events: Events,
    pub printer: Printer,
    pub on_retry: Option<RetryObserver>,
}

impl Telemetry {
    /// Logs and counts a panic that was contained.
    pub fn report_panic(&self, component: &str, name: &str, panic: &(dyn Any + Send)) {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let message = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        tracing::error!(component, name, "contained a panic: {message}");
        self.metrics.iter().for_each(|it| it.panics.with_label_values(&[component]).inc());
    }
}

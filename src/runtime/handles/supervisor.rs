//! Containing the panics of an environment's own actors.

use std::sync::Arc;

use super::World;
use crate::agent::Failure;
use crate::runtime::executor::{Backoff, contain};
use crate::runtime::telemetry::Telemetry;

/// Guards one of an environment's own actors, as the runtime guards agents and learners.
pub struct Supervisor {
    telemetry: Arc<Telemetry>,
    component: &'static str,
    name: String,
    backoff: Backoff,
}

impl Supervisor {
    /// `component` is the kind of actor, and labels its panics in metrics. `name` is for the log.
    pub fn new(world: &World, component: &'static str, name: impl Into<String>) -> Self {
        let (telemetry, name) = (world.system.telemetry.clone(), name.into());
        telemetry.metrics.iter().for_each(|it| drop(it.panics.with_label_values(&[component])));
        Self { telemetry, component, name, backoff: Backoff::default() }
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
            self.telemetry.report_panic(self.component, &self.name, &*panic);
            *state = sound;
            self.backoff.pause();
            Failure::in_doubt(format!("{} panicked", self.name))
        })
    }
}

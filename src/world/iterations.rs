//! A world's own count of wins and losses.

use prometheus::{IntCounter, IntCounterVec, Opts};

use super::register;
use crate::{Error, World};

/// For a world that an agent plays in iterations, each of which it wins or loses. The page then
/// charts those, and not the agent's goals.
pub struct Iterations([IntCounter; 2]);

impl Iterations {
    pub(crate) const METRIC: &str = "conatus_iterations_total";

    /// Starts the count for the world's agent.
    pub fn new(world: &World, agent: &str) -> Result<Self, Error> {
        let help = "Iterations of a world that an agent has won or lost.";
        let options = Opts::new(Self::METRIC, help).const_label("agent", agent);
        let counters = IntCounterVec::new(options, &["outcome"])?;
        world.registry().map(|registry| register(registry, Ok(counters.clone()))).transpose()?;
        Ok(Self(["lost", "won"].map(|outcome| counters.with_label_values(&[outcome]))))
    }

    /// Counts one that has ended.
    pub fn count(&self, won: bool) {
        self.0[usize::from(won)].inc();
    }
}

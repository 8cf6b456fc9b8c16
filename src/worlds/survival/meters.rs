//! The survival world's Prometheus metrics.

use prometheus::{IntCounter, IntCounterVec, IntGauge, Opts, Registry};

use super::{Metrics, Outcome};
use crate::world::register;

pub struct Meters {
    pub health: IntGauge,
    iterations: IntCounterVec,
    kills: IntCounter,
}

impl Meters {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let options = |name: &str, help: &str| {
            Opts::new(name, help).namespace("conatus").subsystem("survival")
        };
        let iterations = options("iterations_total", "Iterations that have ended.");
        let iterations = register(registry, IntCounterVec::new(iterations, &["outcome"]))?;
        for outcome in [Outcome::Won, Outcome::Died, Outcome::TimedOut] {
            iterations.with_label_values(&[outcome.name()]);
        }
        let kills = options("kills_total", "Predators killed in those iterations.");
        let health = options("health", "The agent's health.");
        Ok(Self {
            health: register(registry, IntGauge::with_opts(health))?,
            iterations,
            kills: register(registry, IntCounter::with_opts(kills))?,
        })
    }

    pub fn count(&self, ended: &Metrics) {
        self.kills.inc_by(ended.kills.into());
        ended.outcome.inspect(|it| self.iterations.with_label_values(&[it.name()]).inc());
    }
}

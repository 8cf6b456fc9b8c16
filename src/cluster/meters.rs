//! A node's Prometheus metrics: its own, and those of the shards that it runs.

use prometheus::{IntCounter, IntGauge, Registry};

use crate::runtime::{Registries, register};

#[derive(Clone)]
pub struct Meters {
    pub nodes: IntGauge,
    pub agents: IntGauge,
    pub lease_held: IntGauge,
    pub programs_differ: IntGauge,
    pub mail_waiting: IntGauge,
    pub mail_received: IntCounter,
    pub takeovers: IntCounter,
    pub shard_failures: IntCounter,
    /// Each running shard has a registry of its own.
    pub shards: Registries,
}

impl Meters {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let name = |name: &str| format!("conatus_cluster_{name}");
        let gauge = |it, help: &str| register(registry, IntGauge::new(name(it), help));
        let counter = |it, help: &str| register(registry, IntCounter::new(name(it), help));
        Ok(Self {
            nodes: gauge("nodes", "Nodes in the lease table.")?,
            agents: gauge("agents", "Agents that this node is running.")?,
            lease_held: gauge("lease_held", "Whether this node's lease runs.")?,
            programs_differ: gauge("programs_differ", "Whether the cluster runs other programs.")?,
            mail_waiting: gauge("mail_waiting", "Messages that other shards have yet to take.")?,
            mail_received: counter("mail_received_total", "Messages taken from other shards.")?,
            takeovers: counter("takeovers_total", "Shards taken from a node that fell silent.")?,
            shard_failures: counter(
                "shard_failures_total",
                "Shards lost, or that failed to start.",
            )?,
            shards: register(registry, Ok(Registries::default()))?,
        })
    }
}

//! A node's Prometheus metrics: its own, and those of the shards that it runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{IntCounter, IntGauge, Registry};

use super::Shard;
use crate::runtime::register;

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
    pub shards: ShardMeters,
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
            mail_waiting: gauge("mail_waiting", "Letters that other shards have yet to take.")?,
            mail_received: counter("mail_received_total", "Letters taken from other shards.")?,
            takeovers: counter("takeovers_total", "Shards taken from a node that fell silent.")?,
            shard_failures: counter(
                "shard_failures_total",
                "Shards lost, or that failed to start.",
            )?,
            shards: register(registry, Ok(ShardMeters::default()))?,
        })
    }
}

/// Each running shard has a registry of its own, which labels its series with `shard`.
#[derive(Clone, Default)]
pub struct ShardMeters(Arc<Mutex<BTreeMap<Shard, Registry>>>);

impl ShardMeters {
    pub fn open(&self, shard: Shard) -> prometheus::Result<Registry> {
        let registry =
            Registry::new_custom(None, Some([("shard".into(), shard.to_string())].into()))?;
        self.0.lock().insert(shard, registry.clone());
        Ok(registry)
    }

    pub fn close(&self, shard: Shard) {
        self.0.lock().remove(&shard);
    }
}

impl Collector for ShardMeters {
    fn desc(&self) -> Vec<&Desc> {
        Vec::new()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        self.0.lock().clone().values().flat_map(Registry::gather).collect()
    }
}

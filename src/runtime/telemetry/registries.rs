//! Registries within a registry, so that several shards or worlds can have the same metrics.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus::Registry;
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;

#[derive(Clone, Default)]
pub struct Registries(Arc<Mutex<BTreeMap<String, Registry>>>);

impl Registries {
    /// A registry whose series all get `label` with the value `name`.
    pub fn open(&self, label: &str, name: &str) -> prometheus::Result<Registry> {
        let registry = Registry::new_custom(None, Some([(label.into(), name.into())].into()))?;
        self.0.lock().insert(name.into(), registry.clone());
        Ok(registry)
    }

    pub fn close(&self, name: &str) {
        self.0.lock().remove(name);
    }
}

impl Collector for Registries {
    fn desc(&self) -> Vec<&Desc> {
        Vec::new()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        self.0.lock().clone().values().flat_map(Registry::gather).collect()
    }
}

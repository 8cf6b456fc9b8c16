//! Reading a deployment's metrics, as an operator would.

use prometheus::{Registry, TextEncoder};

use super::life::WITNESS;

pub const EPISODES: &str = "conatus_episodes_total";
pub const GOALS: &str = "conatus_goals_total";
const RESIDENT_BYTES: &str = "process_resident_memory_bytes";

/// One scrape, in Prometheus's text format.
pub struct Scrape(pub String);

impl Scrape {
    pub fn of(registry: &Registry) -> Self {
        Self(TextEncoder::new().encode_to_string(&registry.gather()).unwrap_or_default())
    }

    /// The sum of a metric's series that have this text among their labels, less the witnesses'.
    pub fn sum(&self, metric: &str, label: &str) -> u64 {
        let series = self.0.lines().filter_map(|line| line.strip_prefix(metric)?.rsplit_once(' '));
        let wanted = series.filter(|(labels, _)| {
            (labels.is_empty() || labels.starts_with('{'))
                && labels.contains(label)
                && !labels.contains(WITNESS)
        });
        wanted.filter_map(|(_, value)| value.parse::<f64>().ok()).sum::<f64>() as u64
    }

    /// The process's resident memory, which only Linux reports.
    pub fn resident_bytes(&self) -> Option<u64> {
        Some(self.sum(RESIDENT_BYTES, "")).filter(|&bytes| bytes > 0)
    }
}

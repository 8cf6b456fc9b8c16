//! The series of an agent that defers outcomes.

use prometheus::{IntCounter, IntGauge};

use super::GroupMeters;

pub struct OpenEpisodeMeters {
    /// One for each reason for closing an episode.
    pub closed: Vec<IntCounter>,
    open: IntGauge,
    reported: usize,
}

impl OpenEpisodeMeters {
    pub fn new(GroupMeters { label, metrics, .. }: &GroupMeters, reasons: &[&str]) -> Self {
        let closed = |&by| metrics.closed_episodes.with_label_values(&[label.as_str(), by]);
        let open = metrics.open_episodes.with_label_values(&[label]);
        Self { closed: reasons.iter().map(closed).collect(), open, reported: 0 }
    }

    /// Many agents may share the series, so each adds only its own change.
    pub fn set_open(&mut self, count: usize) {
        self.open.add(count as i64 - std::mem::replace(&mut self.reported, count) as i64);
    }
}

impl Drop for OpenEpisodeMeters {
    fn drop(&mut self) {
        self.set_open(0);
    }
}

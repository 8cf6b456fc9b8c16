//! The series of an agent that defers outcomes.

use prometheus::{IntCounter, IntGauge};

use super::KindMeters;
use crate::runtime::open_episodes::Closure;

pub struct OpenEpisodeMeters {
    /// By [`Closure`].
    pub closed: [IntCounter; Closure::LABELS.len()],
    open: IntGauge,
    reported: usize,
}

impl OpenEpisodeMeters {
    pub fn new(KindMeters { label, metrics, .. }: &KindMeters) -> Self {
        let closed = |by| metrics.closed_episodes.with_label_values(&[label.as_str(), by]);
        let open = metrics.open_episodes.with_label_values(&[label]);
        Self { closed: Closure::LABELS.map(closed), open, reported: 0 }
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

//! How well a simulated site was served, counted from the plant's side.

use serde::{Deserialize, Serialize};

use super::plant::Flow;
use super::{Direction, HOUR_S};

/// Totals over a run. Charging and discharging both count as positive energy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The energy that the mode asked for.
    pub requested_kwh: f64,
    /// The part of it that the modules delivered.
    pub delivered_kwh: f64,
    /// The part that they could have delivered, and did not.
    pub unserved_kwh: f64,
    /// Energy moved beyond the request or against it, so that asking for too much is not free.
    pub excess_kwh: f64,
    /// The highest mean import over one recorded span.
    pub peak_import_w: f64,
}

impl Score {
    /// Adds one span. `deliverable_w` is [`Plant::deliverable_w`](super::plant::Plant::deliverable_w)
    /// for the same request, taken before the span.
    pub fn record(&mut self, request_w: f64, deliverable_w: f64, flow: Flow) {
        let kwh_per_w = flow.span_s / HOUR_S / 1000.0;
        let along_w = flow.battery_w * Direction::of(request_w).sign();
        let served_w = along_w.max(0.0).min(request_w.abs());
        self.requested_kwh += request_w.abs() * kwh_per_w;
        self.delivered_kwh += served_w * kwh_per_w;
        self.unserved_kwh += (deliverable_w - served_w).max(0.0) * kwh_per_w;
        self.excess_kwh += (along_w - served_w).abs() * kwh_per_w;
        self.peak_import_w = self.peak_import_w.max(flow.grid_w);
    }
}

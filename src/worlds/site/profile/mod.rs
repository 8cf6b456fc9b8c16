//! A building's load and solar power over time: read from an export, or generated.

mod columns;
mod generated;
mod numbers;
mod stamps;
mod table;
#[cfg(test)]
mod tests;
mod timeline;

use std::f64::consts::TAU;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

pub use columns::Columns;
use columns::{DateOrder, Decimal, Unit};
pub use table::MAX_BYTES;

use super::plant::Conditions;

/// Why an export could not be read. The message names the line or the setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ProfileError(String);

impl ProfileError {
    fn at(line: u64, message: impl std::fmt::Display) -> Self {
        Self(format!("line {line}: {message}"))
    }
}

impl Columns {
    /// The time zone that `zone` names.
    pub fn time_zone(&self) -> Result<TimeZone, ProfileError> {
        TimeZone::get(&self.zone).map_err(|_| {
            ProfileError(format!(
                "`zone` is {:?}, which is not a time zone such as \"Europe/Zurich\"",
                self.zone
            ))
        })
    }
}

/// Mean powers over one step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// What the building used.
    pub load_w: f64,
    /// What it generated.
    pub solar_w: f64,
}

/// Samples at even steps of real time, whatever the local clocks did.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// The start of the first step.
    pub start: Timestamp,
    /// The length of a step.
    pub step_s: u32,
    /// The site's time zone.
    pub zone: TimeZone,
    /// One for each step; `None` in a gap, since an unknown load is not zero.
    pub samples: Vec<Option<Sample>>,
}

impl Profile {
    /// Reads the bytes of a CSV export.
    pub fn from_csv(bytes: &[u8], columns: &Columns) -> Result<Self, ProfileError> {
        let zone = columns.time_zone()?;
        timeline::arrange(table::read(bytes, columns)?, columns.unit, zone)
    }

    /// The time that it covers.
    pub fn length_s(&self) -> f64 {
        self.samples.len() as f64 * f64::from(self.step_s)
    }

    /// When a step starts.
    pub fn time(&self, step: usize) -> Timestamp {
        let elapsed = SignedDuration::from_secs((step as i64).saturating_mul(self.step_s.into()));
        self.start.checked_add(elapsed).unwrap_or(Timestamp::MAX)
    }

    /// What a simulated plant meets during a step. Exports hold no temperatures, so the room is
    /// that of a northern site without cooling: warmest on July afternoons.
    pub fn conditions(&self, step: usize) -> Conditions {
        let local = self.zone.to_datetime(self.time(step));
        let hour = f64::from(local.hour()) + f64::from(local.minute()) / 60.0;
        let season = (TAU * (f64::from(local.day_of_year()) - 200.0) / 365.0).cos();
        let ambient_c = 21.0 + 7.0 * season + 5.0 * (TAU * (hour - 16.0) / 24.0).cos();
        let sample = self.samples.get(step).copied().flatten();
        Conditions {
            net_load_w: sample.map(|sample| sample.load_w - sample.solar_w),
            ambient_c,
            hour,
        }
    }
}

//! A building's load and solar power over time: read from an export, or generated.
//!
//! An export passes through [`table`] (rows), [`series`] (the named values), [`instants`] (real
//! time), [`timeline`] (even steps) and [`sums`] (load and solar power).

mod columns;
mod generated;
mod instants;
mod labels;
mod numbers;
mod placeholders;
mod resets;
mod series;
mod sources;
mod stamps;
mod sums;
mod table;
#[cfg(test)]
mod tests;
mod timeline;
mod totals;
mod units;

use std::f64::consts::TAU;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

pub use columns::Columns;
use columns::{DateOrder, Decimal};
pub use table::MAX_BYTES;
use table::Table;
use timeline::Spacing;
use units::Unit;

use super::plant::Conditions;

/// Nobody fits a battery that the site's peak would empty or fill in about a minute.
const MAX_PEAK_PER_CAPACITY: f64 = 50.0;
/// A lower peak than this suggests that kilowatts were read as watts.
const MIN_PEAK_W: f64 = 20.0;
/// A battery that lasts fewer hours than this at the peak may really serve so small a load.
const MAX_HOURS_AT_PEAK: f64 = 200.0;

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
        let table = Table::open(bytes, columns)?;
        let series = series::read(&table, columns, &zone)?;
        let placed = instants::place(&series, &zone)
            .map_err(|conflict| labels::explain(conflict, &table, columns))?;
        labels::refuse_numbered(&placed.repeats, &table, columns)?;
        let spacing = Spacing::of(&placed.series)?;
        if !spacing.is_even() || placed.is_mostly_repeated() {
            series.iter().try_for_each(|series| labels::refuse_mixed(series, &table, columns))?;
        }
        drop(series);
        let (grid, powers) = timeline::arrange(placed, &spacing, columns)?;
        let start = Timestamp::from_millisecond(grid.start_ms)
            .map_err(|error| ProfileError(error.to_string()))?;
        let mut profile =
            Self { start, step_s: (grid.step_ms / 1000) as u32, zone, samples: Vec::new() };
        profile.samples = sums::samples(&powers, &profile, columns)?;
        Ok(profile)
    }

    /// Refuses powers that no site with a battery of this size has.
    pub fn suited_to(self, capacity_wh: f64) -> Result<Self, ProfileError> {
        let size = |sample: Sample| sample.load_w.abs().max(sample.solar_w.abs());
        let steps = self.samples.iter().enumerate();
        let sizes = steps.filter_map(|(step, sample)| Some((step, size((*sample)?))));
        let (step, peak_w) = sizes.rev().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        let (peak, fix) = if peak_w > MAX_PEAK_PER_CAPACITY * capacity_wh && capacity_wh > 0.0 {
            let fix = "the value at that time, and whether the column is a running total";
            (format!("{:.0} kW, too much", peak_w / 1000.0), fix)
        } else if peak_w > 0.0 && peak_w < MIN_PEAK_W.min(capacity_wh / MAX_HOURS_AT_PEAK) {
            (format!("{peak_w:.2} W, too little"), "and `decimal`")
        } else {
            return Ok(self);
        };
        Err(ProfileError(format!(
            "the highest power, at {}, is {peak} for a site with a battery of {} kWh; \
             check `unit`, `capacity_wh`, {fix}",
            self.zone.to_datetime(self.time(step)),
            capacity_wh / 1000.0
        )))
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

//! A building with a bank of battery modules, simulated or real.
//!
//! Each cycle, the [`guard`] turns the latest readings into a survey, a [`Mode`] turns the survey's
//! net load into a request, a controller splits the request among the modules, and the guard turns
//! that wish into commands. Only [`sunspec`] does I/O.
//!
//! Battery power is positive for discharge, and grid power for import. Charge is a fraction of
//! capacity. Times are seconds on one clock that never goes back.

mod actions;
mod actor;
mod baseline;
mod battery_checks;
mod control;
mod device;
mod dispatch;
mod guard;
mod hardware;
#[cfg(test)]
mod harness;
mod log;
mod meters;
mod mode;
mod plant;
mod power;
mod profile;
mod release;
mod report;
mod saved;
mod scenarios;
mod score;
mod settings;
mod simulation;
mod soak_faults;
pub mod sunspec;
#[cfg(test)]
mod tests;
mod world;

pub use device::{Availability, Command, CommandCost, Device, DeviceError, MeterReading, Reading};
pub use mode::Mode;
pub use power::{ChargeWindow, Direction, Directions, Share, split};
pub use score::Score;
pub use settings::SiteSettings;

/// The most modules at one site; the cost of a decision is measured at this size.
pub const MAX_MODULES: usize = 200;

const HOUR_S: f64 = 3600.0;
const DAY_S: f64 = 24.0 * HOUR_S;

/// A setting that cannot be right. The message names it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SettingError(String);

impl SettingError {
    /// The setting that its message names first.
    fn key(&self) -> &str {
        self.0.split('`').nth(1).unwrap_or_default()
    }
}

/// Refuses a setting outside `low..=high`, or one that is not a number.
fn within(name: &str, value: f64, low: f64, high: f64) -> Result<(), SettingError> {
    let problem = crate::world::Problem::range(name, value, low..=high);
    problem.map_or(Ok(()), |problem| Err(SettingError(format!("`{name}`: {}", problem.message))))
}

fn at_least(name: &str, value: f64, low: f64) -> Result<(), SettingError> {
    let finite = if value.is_finite() { "" } else { "a finite number, " };
    within(name, value, low, f64::MAX).map_err(|_| {
        SettingError(format!("`{name}` is {value}, but must be {finite}at least {low}"))
    })
}

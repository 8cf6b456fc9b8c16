//! The survival world of the R-BDI paper: kill every predator without dying.
//!
//! A pure, seeded simulation takes actions and gives views; `environment` puts it before an agent.
//! `docs/survival.md` has its rules.

mod adviser;
mod environment;
mod interface;
mod iteration;
mod meters;
mod model;
mod planner;
mod planning;
mod playback;
mod score;
mod settings;
mod simulation;
mod terrain;
#[cfg(test)]
mod tests;

use self::interface::{Action, Sighting, View};
use self::score::{Metrics, Outcome};
pub use self::settings::SurvivalSettings;
use self::settings::{Predator, SurvivalSettings as Settings};

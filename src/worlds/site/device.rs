//! What simulated and real devices have in common: commands in, readings out.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ChargeWindow, Directions};

/// What a module says about itself. `None` is unknown, which is never the same as zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// The module's identity, which changes when it is replaced.
    pub serial: Arc<str>,
    /// When it was read.
    pub at_s: f64,
    /// Its measured power; unknown where only the site's total is metered.
    pub power_w: Option<f64>,
    /// The setpoint that it says it holds.
    pub setpoint_w: Option<f64>,
    /// Whether it says that no setpoint is in force, which leaves it to its own control.
    pub released: bool,
    pub charge: Option<f64>,
    pub temperature_c: Option<f64>,
    /// The energy that it holds when full.
    pub capacity_wh: Option<f64>,
    /// The most power that it declares it can move now. A faulty module may deliver less.
    pub limit_w: Directions<f64>,
    /// The power below which it does not run.
    pub minimum_w: f64,
    /// The range of charge that its own reserves leave.
    pub usable: ChargeWindow,
    /// Whether it may not be charged from the grid.
    pub surplus_only: bool,
    /// Whether it can run, and take commands.
    pub availability: Availability,
    /// The writes that a command takes.
    pub cost: CommandCost,
}

/// What a module's state allows, with the reason if that is not everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Availability {
    /// It can be commanded, and can run.
    #[default]
    Ready,
    /// It cannot run. It is held at zero, so that it does not start by itself.
    Unable(&'static str),
    /// It must not be commanded, and may be running.
    Uncontrolled(&'static str),
}

/// How many writes one command takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CommandCost {
    /// While the module holds an earlier command.
    pub usual: u32,
    /// At worst.
    pub most: u32,
}

impl Default for CommandCost {
    fn default() -> Self {
        Self { usual: 1, most: 1 }
    }
}

/// What the site's meter says.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MeterReading {
    /// When the value appeared. It may describe an earlier moment.
    pub at_s: f64,
    /// The power drawn from the grid.
    pub grid_w: f64,
    /// The power of all modules together, where that is metered. A real site reads it apart from the grid.
    pub battery_w: Option<f64>,
    /// When that value appeared, if it comes from a meter of its own. A simulated meter, the only
    /// kind whose readings are stored, has none, and format 1 has no place for it.
    #[serde(skip)]
    pub battery_at_s: Option<f64>,
}

/// A setpoint that ends by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Command {
    /// The power to hold.
    pub power_w: f64,
    /// How long the device holds it unless it is renewed.
    pub revert_s: f64,
    /// Whether the site's mode needs it to charge from the grid.
    pub from_grid: bool,
}

impl Command {
    /// A command that needs no power from the grid.
    pub fn new(power_w: f64, revert_s: f64) -> Self {
        Self { power_w, revert_s, from_grid: false }
    }
}

/// Why a device could not be read or commanded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DeviceError {
    /// No answer came. A command may or may not have been carried out.
    #[error("no link: {0}")]
    Link(String),
    /// The device answered, and said no.
    #[error("the device refused: {0}")]
    Refused(String),
    /// The device lacks something that the request needs.
    #[error("{0}")]
    Unsupported(String),
    /// Nothing was written, because what it would overwrite could not be stored.
    #[error("its owner's settings cannot be stored, and so are not changed: {0}")]
    Unsaved(String),
    /// Nothing was written, because the device is only being watched.
    #[error("shadow mode writes nothing; set `live = true` to command this device")]
    Shadow,
}

/// One battery module.
pub trait Device {
    /// Reads the module. `now_s` stamps the reading.
    fn read(&mut self, now_s: f64) -> impl Future<Output = Result<Reading, DeviceError>> + Send;

    /// Sets its power and arms its reversion timer.
    fn command(&mut self, command: Command)
    -> impl Future<Output = Result<(), DeviceError>> + Send;

    /// Ends its setpoint, and puts back the settings that commands have changed.
    fn release(&mut self) -> impl Future<Output = Result<(), DeviceError>> + Send {
        std::future::ready(Ok(()))
    }

    /// How many writes it has been sent, whether or not they succeeded.
    fn writes(&self) -> u64;
}

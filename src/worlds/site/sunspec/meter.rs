//! A SunSpec meter at the grid connection.

use serde::{Deserialize, Serialize};

use super::battery::signed;
use super::link::{Link, default_deadline_s, default_unit};
use super::points::{GRID_POWER, Registers};
use crate::worlds::site::{DeviceError, MeterReading, SettingError};

/// How to reach a meter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MeterSettings {
    /// Its host and port.
    pub address: String,
    /// Its Modbus unit id.
    #[serde(default = "default_unit")]
    pub unit: u8,
    /// How long it has to answer one request.
    #[serde(default = "default_deadline_s")]
    pub deadline_s: f64,
    /// Whether it reports export as positive power.
    #[serde(default)]
    pub invert_power: bool,
}

/// A real meter, which is never written to.
pub struct GridMeter {
    link: Link,
    invert_power: bool,
    /// The latest registers, and when they were first seen. SunSpec values have no timestamps.
    shown: Option<(Registers, f64)>,
}

impl GridMeter {
    /// Checks the settings, and connects to nothing yet.
    pub fn new(settings: &MeterSettings) -> Result<Self, SettingError> {
        let link = Link::new(&settings.address, settings.unit, settings.deadline_s, false)?;
        Ok(Self { link, invert_power: settings.invert_power, shown: None })
    }

    /// Reads the meter. A value that has changed is stamped with `now_s`.
    pub async fn read(&mut self, now_s: f64) -> Result<MeterReading, DeviceError> {
        let registers = registers(&mut self.link).await?;
        let why = "the meter gives no power in models 201 to 204 or 211 to 214";
        self.reading(registers, now_s).ok_or_else(|| DeviceError::Unsupported(why.into()))
    }

    pub(super) fn reading(&mut self, registers: Registers, now_s: f64) -> Option<MeterReading> {
        let grid_w = signed(registers.first(GRID_POWER)?, self.invert_power);
        self.shown.take_if(|(shown, _)| shown.0 != registers.0);
        let &mut (_, at_s) = self.shown.get_or_insert((registers, now_s));
        Some(MeterReading { at_s, grid_w, battery_w: None, battery_at_s: None })
    }
}

async fn registers(link: &mut Link) -> Result<Registers, DeviceError> {
    let models: Vec<u16> = GRID_POWER.iter().map(|point| point.model).collect();
    link.read(&models).await
}

#[cfg(feature = "cli")]
pub(super) async fn grid_power_w(link: &mut Link) -> Result<Option<f64>, DeviceError> {
    Ok(registers(link).await?.first(GRID_POWER))
}

//! A SunSpec battery as a [`Device`].

use serde::{Deserialize, Serialize};

use super::control::Control;
use super::link::{Link, default_deadline_s, default_unit};
use super::points::*;
use crate::worlds::site::{
    Command, Device, DeviceError, Direction, Directions, Reading, SettingError, at_least,
};

const READ_MODELS: &[u16] = &[1, 701, 702, 704, 713, 802, 124, 101, 102, 103, 111, 112, 113];
const CONTROL_MODELS: &[u16] = &[702, 704, 124];

/// How to reach a battery, and what its registers do not say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct BatterySettings {
    /// Its host and port.
    pub address: String,
    /// Its Modbus unit id.
    #[serde(default = "default_unit")]
    pub unit: u8,
    /// How long it has to answer one request.
    #[serde(default = "default_deadline_s")]
    pub deadline_s: f64,
    /// Whether it may be written to. Otherwise it is in shadow mode.
    #[serde(default)]
    pub live: bool,
    /// Whether it takes a positive setpoint to mean charge.
    #[serde(default)]
    pub invert_setpoint: bool,
    /// Whether it reports charging as positive power.
    #[serde(default)]
    pub invert_power: bool,
    /// Whether to command it even if it has no reversion timer.
    #[serde(default)]
    pub allow_no_reversion: bool,
    /// Its capacity, in place of the one that it reports. Model 124 has none.
    #[serde(default)]
    pub capacity_wh: Option<f64>,
    /// The power below which it does not run.
    #[serde(default)]
    pub minimum_w: f64,
}

impl BatterySettings {
    /// The defaults, which write nothing.
    #[cfg(feature = "cli")]
    pub fn new(address: impl Into<String>) -> Self {
        Self {
            address: address.into(),
            unit: default_unit(),
            deadline_s: default_deadline_s(),
            live: false,
            invert_setpoint: false,
            invert_power: false,
            allow_no_reversion: false,
            capacity_wh: None,
            minimum_w: 0.0,
        }
    }
}

/// A real battery. It connects when it is first used, and again after any failure. Dropping it
/// writes nothing: a last write could land after a successor's first, and the timer stops it anyway.
pub struct Battery {
    pub(super) settings: BatterySettings,
    pub(super) link: Link,
    may_write: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Battery {
    /// Checks the settings, and connects to nothing yet.
    pub fn new(settings: BatterySettings) -> Result<Self, SettingError> {
        at_least("capacity_wh", settings.capacity_wh.unwrap_or(1.0), 1.0)?;
        at_least("minimum_w", settings.minimum_w, 0.0)?;
        Ok(Self {
            link: Link::new(&settings.address, settings.unit, settings.deadline_s, settings.live)?,
            settings,
            may_write: Box::new(|| true),
        })
    }

    /// Has it ask before each write, since a device cannot itself refuse a controller that is stale.
    pub fn only_while(self, may_write: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { may_write: Box::new(may_write), ..self }
    }

    pub(super) async fn registers(&mut self) -> Result<Registers, DeviceError> {
        self.link.read(READ_MODELS).await
    }

    pub(super) fn reading(&self, registers: &Registers, now_s: f64) -> Reading {
        let settings = &self.settings;
        let [.., serial] = registers.identity();
        let health = registers
            .first(HEALTH_PERCENT)
            .filter(|&percent| percent > 0.0)
            .map_or(1.0, |percent| (percent / 100.0).min(1.0));
        let setpoint_w = Control::of(registers).and_then(|control| control.setpoint_w(registers));
        Reading {
            serial: if serial.is_empty() {
                format!("{}/{}", settings.address, settings.unit)
            } else {
                serial
            }
            .into(),
            at_s: now_s,
            power_w: registers.first(POWER).map(|power_w| signed(power_w, settings.invert_power)),
            setpoint_w: setpoint_w.map(|power_w| signed(power_w, settings.invert_setpoint)),
            charge: registers.first(CHARGE_PERCENT).map(|percent| percent / 100.0),
            temperature_c: registers.first(TEMPERATURE),
            capacity_wh: settings
                .capacity_wh
                .or(registers.first(CAPACITY).map(|rated_wh| rated_wh * health)),
            limit_w: Directions::from_fn(|direction| limit_w(registers, direction)),
            minimum_w: settings.minimum_w,
        }
    }
}

impl Device for Battery {
    async fn read(&mut self, now_s: f64) -> Result<Reading, DeviceError> {
        let registers = self.registers().await?;
        Ok(self.reading(&registers, now_s))
    }

    async fn command(&mut self, command: Command) -> Result<(), DeviceError> {
        self.link.require_live()?;
        // Scale factors change, so they are read again for each command.
        let registers = self.link.read(CONTROL_MODELS).await?;
        let unsupported =
            |why| DeviceError::Unsupported(format!("{} {why}", self.settings.address));
        let control = Control::of(&registers)
            .ok_or_else(|| unsupported("takes no setpoint in model 704 or 124"))?;
        if registers.get(control.timer()).is_none() && !self.settings.allow_no_reversion {
            return Err(unsupported(
                "has no reversion timer, so a dead controller would leave it running; set `allow_no_reversion = true` to accept that",
            ));
        }
        let power_w = signed(command.power_w, self.settings.invert_setpoint);
        for (point, words) in control.writes(&registers, power_w, command.revert_s)? {
            if !(self.may_write)() {
                return Err(DeviceError::Link("this node's lease has run out".into()));
            }
            self.link.write(point.model, point.offset, &words).await?;
        }
        Ok(())
    }
}

pub(super) fn signed(power_w: f64, invert: bool) -> f64 {
    if invert { -power_w } else { power_w }
}

/// The lowest limit that the device declares. With none, or in a state that cannot run, it has no room.
fn limit_w(registers: &Registers, direction: Direction) -> f64 {
    if UNAVAILABLE
        .iter()
        .any(|(point, states)| registers.get(*point).is_some_and(|state| states.contains(&state)))
    {
        return 0.0;
    }
    let (limits, current) = match direction {
        Direction::Charge => (CHARGE_LIMITS, CHARGE_CURRENT),
        Direction::Discharge => (DISCHARGE_LIMITS, DISCHARGE_CURRENT),
    };
    let live_w =
        registers.get(current).zip(registers.get(VOLTAGE)).map(|(amperes, volts)| amperes * volts);
    let declared = limits
        .iter()
        .chain(MAX_POWER)
        .chain([&STORAGE_MAX])
        .filter_map(|&point| registers.get(point));
    declared.chain(live_w).reduce(f64::min).unwrap_or(0.0)
}

//! A SunSpec battery as a [`Device`].

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::control::Control;
use super::declared;
use super::link::{Link, default_deadline_s, default_unit};
use super::owner::OwnerSettings;
use super::points::*;
use super::writes::{self, Assignment};
use crate::worlds::site::{
    Availability, Command, CommandCost, Device, DeviceError, Directions, Reading, SettingError,
    at_least,
};

const READ_MODELS: &[u16] = &[1, 701, 702, 704, 713, 715, 802, 124, 101, 102, 103, 111, 112, 113];
const CONTROL_MODELS: &[u16] = &[1, 702, 704, 124];

/// Makes an owner's settings durable, or says why it cannot.
type Store = Box<dyn Fn(OwnerSettings) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// How to reach a battery, and what its registers do not say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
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
    /// Whether its ban on charging from the grid may be lifted while the mode needs that.
    #[serde(default)]
    pub allow_grid_charging: bool,
    /// Its capacity, in place of the one that it reports. Model 124 has none.
    #[serde(default)]
    pub capacity_wh: Option<f64>,
    /// The power below which it does not run.
    #[serde(default)]
    pub minimum_w: f64,
}

impl BatterySettings {
    /// Its address and unit, which no other battery at the site has.
    pub fn place(&self) -> String {
        format!("{}/{}", self.address, self.unit)
    }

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
            allow_grid_charging: false,
            capacity_wh: None,
            minimum_w: 0.0,
        }
    }
}

/// A real battery. It connects when it is first used, and again after any failure. Dropping it
/// writes nothing: its timer ends the setpoint, and only [`Device::release`] puts settings back.
pub struct Battery {
    pub(super) settings: BatterySettings,
    pub(super) link: Link,
    may_write: Box<dyn Fn() -> bool + Send + Sync>,
    owner: OwnerSettings,
    store: Option<Store>,
    /// Whether neighbouring points go in one write. That ends when the device refuses one.
    joins_writes: bool,
    /// Whether the deployment allows its ban on grid charging to be lifted, and it has not refused.
    may_lift_ban: bool,
}

impl Battery {
    /// Checks the settings, and connects to nothing yet.
    pub fn new(settings: BatterySettings) -> Result<Self, SettingError> {
        at_least("capacity_wh", settings.capacity_wh.unwrap_or(1.0), 1.0)?;
        at_least("minimum_w", settings.minimum_w, 0.0)?;
        Ok(Self {
            link: Link::new(&settings.address, settings.unit, settings.deadline_s, settings.live)?,
            may_write: Box::new(|| true),
            owner: OwnerSettings::default(),
            store: None,
            joins_writes: true,
            may_lift_ban: settings.allow_grid_charging,
            settings,
        })
    }

    /// Makes each write conditional, since a device cannot refuse a stale controller by itself.
    pub fn only_while(self, may_write: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { may_write: Box::new(may_write), ..self }
    }

    /// Stores the owner's settings before they are changed. `owner` is what an earlier run stored.
    pub fn storing(
        self,
        owner: OwnerSettings,
        store: impl Fn(OwnerSettings) -> BoxFuture<'static, Result<(), String>> + Send + Sync + 'static,
    ) -> Self {
        Self { owner, store: Some(Box::new(store)), ..self }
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
        let control = Control::of(registers);
        let setpoint_w = control.and_then(|control| control.setpoint_w(registers));
        let limit_w = Directions::from_fn(|direction| declared::limit_w(registers, direction));
        let availability = match (self.control(registers), declared::availability(registers)) {
            (Err(why), _) if settings.live => Availability::Uncontrolled(why),
            (_, Availability::Ready) if limit_w == Directions::default() => {
                Availability::Unable("it declares no power limit in model 702, 802 or 124")
            }
            (_, declared) => declared,
        };
        let is_banned = self.owner.of_device(registers).bans_grid_charging(registers);
        let mut cost =
            control.map_or_else(CommandCost::default, |it| it.cost(registers, self.joins_writes));
        cost.most += u32::from(is_banned && self.may_lift_ban);
        Reading {
            serial: if serial.is_empty() { settings.place() } else { serial }.into(),
            at_s: now_s,
            power_w: registers.first(POWER).map(|power_w| signed(power_w, settings.invert_power)),
            setpoint_w: setpoint_w.map(|power_w| signed(power_w, settings.invert_setpoint)),
            released: control.is_some_and(|control| control.is_released(registers)),
            charge: registers.first(CHARGE_PERCENT).map(|percent| percent / 100.0),
            temperature_c: registers.first(TEMPERATURE),
            capacity_wh: settings
                .capacity_wh
                .or(registers.first(CAPACITY).map(|rated_wh| rated_wh * health)),
            limit_w: Directions::from_fn(|direction| limit_w[direction].unwrap_or(0.0)),
            minimum_w: settings.minimum_w,
            usable: declared::usable(registers),
            surplus_only: is_banned && !self.may_lift_ban,
            availability,
            cost,
        }
    }

    /// How it is commanded, or why it cannot be commanded safely.
    fn control(&self, registers: &Registers) -> Result<Control, &'static str> {
        let control = Control::of(registers).ok_or("it takes no setpoint in model 704 or 124")?;
        if registers.get(control.timer()).is_none() && !self.settings.allow_no_reversion {
            return Err("it has no reversion timer, so a dead controller would leave it running; \
                 set `allow_no_reversion = true` to accept that");
        }
        Ok(control)
    }

    async fn remember(&mut self, owner: OwnerSettings) -> Result<(), DeviceError> {
        if let Some(store) = self.store.as_ref().filter(|_| owner != self.owner) {
            store(owner.clone()).await.map_err(DeviceError::Unsaved)?;
        }
        self.owner = owner;
        Ok(())
    }

    async fn write(
        &mut self,
        registers: &Registers,
        groups: Vec<Vec<Assignment>>,
    ) -> Result<(), DeviceError> {
        for (point, words) in writes::encode(registers, groups)? {
            if !(self.may_write)() {
                return Err(DeviceError::Link("this node's lease has run out".into()));
            }
            self.link.write(point.model, point.offset, &words).await?;
        }
        Ok(())
    }

    async fn set(&mut self, now: &Registers, point: Point, value: f64) -> Result<(), DeviceError> {
        self.write(now, vec![vec![Assignment::if_different(point, value)]]).await
    }

    /// Lifts the ban on grid charging. A device that refuses is from then on charged only from a surplus.
    async fn lift_ban(&mut self, registers: &Registers) -> Result<(), DeviceError> {
        let lifted = self.set(registers, STORAGE_FROM_GRID, 1.0).await;
        if let Err(DeviceError::Refused(why)) = lifted {
            self.may_lift_ban = false;
            return Err(DeviceError::Refused(format!("{why}, when ChaGriSet was written")));
        }
        lifted
    }

    /// Puts the ban on grid charging back, if it was lifted.
    async fn restore_ban(&mut self, registers: &Registers) -> Result<(), DeviceError> {
        let Some(value) = self.owner.get(STORAGE_FROM_GRID) else { return Ok(()) };
        self.set(registers, STORAGE_FROM_GRID, value).await?;
        let mut owner = self.owner.clone();
        owner.forget(STORAGE_FROM_GRID);
        self.remember(owner).await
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
        let control =
            self.control(&registers).map_err(|why| DeviceError::Unsupported(why.into()))?;
        let mut owner = self.owner.of_device(&registers);
        let lifts_ban =
            command.from_grid && self.may_lift_ban && owner.bans_grid_charging(&registers);
        owner.note_control(&registers, control);
        if lifts_ban {
            owner.note(&registers, STORAGE_FROM_GRID);
        }
        self.remember(owner).await?;
        if lifts_ban {
            self.lift_ban(&registers).await?;
        }
        let power_w = signed(command.power_w, self.settings.invert_setpoint);
        let groups = control.groups(&registers, (power_w, command.revert_s), self.joins_writes);
        let written = self.write(&registers, groups).await;
        self.joins_writes &= !matches!(written, Err(DeviceError::Refused(_)));
        let restored = if lifts_ban { Ok(()) } else { self.restore_ban(&registers).await };
        written.and(restored)
    }

    async fn release(&mut self) -> Result<(), DeviceError> {
        if !self.settings.live || self.owner.is_empty() {
            return Ok(());
        }
        let registers = self.link.read(CONTROL_MODELS).await?;
        self.remember(self.owner.of_device(&registers)).await?;
        if let Some(control) = Control::of(&registers).filter(|_| !self.owner.is_empty()) {
            // The setpoint ends before its timer is put back, which may switch the timer off.
            self.set(&registers, control.switch(), 0.0).await?;
            self.restore_ban(&registers).await?;
            let registers = self.link.read(CONTROL_MODELS).await?;
            let groups = writes::groups(&registers, self.owner.assignments(control), false);
            self.write(&registers, groups).await?;
        }
        self.remember(OwnerSettings::default()).await
    }

    fn writes(&self) -> u64 {
        self.link.writes
    }
}

pub(super) fn signed(power_w: f64, invert: bool) -> f64 {
    if invert { -power_w } else { power_w }
}

//! A simulated site: modules, a meter and a schedule of faults. Pure, seeded and storable.

mod fault;
mod meter;
mod module;
mod shared;
mod spec;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use fault::{PlantFault, Scheduled};
pub use module::Module;
pub use shared::SharedPlant;
pub use spec::{Chemistry, ModuleSpec};

use super::{
    Availability, ChargeWindow, Command, CommandCost, Direction, MAX_MODULES, MeterReading,
    Reading, SettingError, within,
};
use meter::GridMeter;

/// The largest relative error of a module's power reading: that of a class 0.5 meter.
const READING_ERROR: f64 = 0.005;

/// Where battery power is measured.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Metering {
    /// Each module reports its own.
    #[default]
    PerModule,
    /// Only the sum is known, from the site's meter.
    TotalOnly,
}

/// What the world outside the battery is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    /// The load less the solar power. In a gap in the data it is unknown, and the meter is silent.
    pub net_load_w: Option<f64>,
    /// The temperature of the battery room.
    pub ambient_c: f64,
    /// The local time of day, from 0 to 24.
    pub hour: f64,
}

/// Mean powers over a span.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flow {
    /// The length of the span.
    pub span_s: f64,
    /// All modules together.
    pub battery_w: f64,
    /// The grid connection; only the battery's part of it where the load is unknown.
    pub grid_w: f64,
}

/// The simulated hardware. Controllers see only its readings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plant {
    seed: u64,
    now_s: f64,
    metering: Metering,
    conditions: Conditions,
    clock_shift_hours: f64,
    modules: Vec<Module>,
    meter: GridMeter,
    /// Faults to come, the next one last.
    pending: Vec<Scheduled>,
    active: Vec<Scheduled>,
}

impl Plant {
    /// A healthy plant at time 0, half charged.
    pub fn new(
        specs: Vec<ModuleSpec>,
        metering: Metering,
        seed: u64,
    ) -> Result<Self, SettingError> {
        within("modules", specs.len() as f64, 1.0, MAX_MODULES as f64)?;
        for (slot, spec) in specs.iter().enumerate() {
            spec.check()?;
            if specs[..slot].iter().any(|other| other.serial == spec.serial) {
                return Err(SettingError(format!("two modules have the serial {:?}", spec.serial)));
            }
        }
        Ok(Self {
            seed,
            now_s: 0.0,
            metering,
            conditions: Conditions::default(),
            clock_shift_hours: 0.0,
            modules: specs.into_iter().map(Module::new).collect(),
            meter: GridMeter::default(),
            pending: Vec::new(),
            active: Vec::new(),
        })
    }

    /// Adds a fault to the schedule. One that is already due starts now.
    pub fn schedule(&mut self, entry: Scheduled) -> Result<(), SettingError> {
        entry.check(self.modules.len())?;
        let place = self.pending.partition_point(|other| other.at_s > entry.at_s);
        self.pending.insert(place, entry);
        self.follow_schedule();
        Ok(())
    }

    /// Seconds since the start.
    pub fn now_s(&self) -> f64 {
        self.now_s
    }

    /// The local time of day.
    pub fn hour(&self) -> f64 {
        (self.conditions.hour + self.clock_shift_hours).rem_euclid(24.0)
    }

    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// The power of all modules together at this instant.
    pub fn battery_w(&self) -> f64 {
        self.modules.iter().map(|module| module.power_w).sum()
    }

    /// Sets the conditions, which hold until they are set again.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.conditions = conditions;
        self.sample_meter();
    }

    /// Reads a module, unless it cannot be reached.
    pub fn read(&self, slot: usize) -> Option<Reading> {
        let module = self.modules.get(slot).filter(|module| module.is_reachable())?;
        let metered = self.metering == Metering::PerModule;
        Some(Reading {
            serial: module.serial.clone(),
            at_s: self.now_s,
            power_w: metered.then(|| module.power_w * (1.0 + READING_ERROR * self.noise(slot))),
            setpoint_w: Some(module.setpoint_w),
            released: module.revert_at_s.is_none() && module.setpoint_w == 0.0,
            charge: Some(module.charge),
            temperature_c: Some(module.temperature_c),
            capacity_wh: Some(module.spec.capacity_wh),
            limit_w: module.spec.rating_w,
            minimum_w: module.minimum_w(),
            usable: ChargeWindow::WHOLE,
            surplus_only: false,
            availability: Availability::Ready,
            cost: CommandCost::default(),
        })
    }

    /// Reads the meter, unless it is silent.
    pub fn read_meter(&self) -> Option<MeterReading> {
        self.conditions.net_load_w.and(self.meter.shown(self.now_s))
    }

    /// Commands a module, and says whether it acknowledged.
    pub fn command(&mut self, slot: usize, command: Command) -> bool {
        let valid = command.power_w.is_finite() && command.revert_s > 0.0;
        let Some(module) =
            self.modules.get_mut(slot).filter(|module| valid && module.is_reachable())
        else {
            return false;
        };
        module.writes += 1;
        if !module.faults.contains(&PlantFault::LostCommands) {
            module.setpoint_w = command.power_w;
            module.revert_at_s = Some(self.now_s + command.revert_s);
        }
        true
    }

    /// Lets time pass. Faults and reversion timers act at their own moments within the span.
    pub fn advance(&mut self, span_s: f64) -> Flow {
        let span_s = if span_s.is_finite() { span_s.max(0.0) } else { 0.0 };
        let end_s = self.now_s + span_s;
        let mut energy_ws = 0.0;
        while self.now_s < end_s {
            let reversion_s = self.modules.iter().map(Module::reversion_s).fold(end_s, f64::min);
            let until_s = reversion_s.min(self.next_fault_s()).max(self.now_s);
            if until_s > self.now_s {
                energy_ws += self.run(until_s - self.now_s);
            }
            self.now_s = until_s;
            for module in self.modules.iter_mut().filter(|module| module.reversion_s() <= until_s) {
                (module.setpoint_w, module.revert_at_s) = (0.0, None);
            }
            self.follow_schedule();
        }
        self.sample_meter();
        let battery_w = if span_s > 0.0 { energy_ws / span_s } else { 0.0 };
        Flow { span_s, battery_w, grid_w: self.conditions.net_load_w.unwrap_or(0.0) - battery_w }
    }

    /// How much of a request, as a magnitude, a controller that knew every fault could have the
    /// modules hold for `span_s` within the window.
    pub fn deliverable_w(&self, request_w: f64, window: ChargeWindow, span_s: f64) -> f64 {
        let (direction, hour) = (Direction::of(request_w), self.hour());
        let most_w = |module: &Module| {
            let room_w = window.room_w(direction, module.charge, module.spec.capacity_wh, span_s);
            let can_start = module.minimum_w() <= room_w.min(request_w.abs());
            let obeys = module.is_reachable() && !module.faults.contains(&PlantFault::LostCommands);
            if can_start && obeys { module.capability_w(direction, hour).min(room_w) } else { 0.0 }
        };
        let mut powers: Vec<f64> = self.modules.iter().map(most_w).collect();
        self.overloaded(&mut powers, |limit_w, pull_w| limit_w / pull_w);
        powers.iter().sum::<f64>().min(request_w.abs())
    }

    /// Runs the modules for a span in which nothing else happens, and returns their energy.
    fn run(&mut self, span_s: f64) -> f64 {
        let (hour, ambient_c) = (self.hour(), self.conditions.ambient_c);
        let mut pulls: Vec<f64> = self.modules.iter().map(|module| module.pull_w(hour)).collect();
        self.overloaded(&mut pulls, |_, _| 0.0);
        let means = self
            .modules
            .iter_mut()
            .zip(pulls)
            .map(|(module, pull_w)| module.run(pull_w, span_s, ambient_c));
        means.sum::<f64>() * span_s
    }

    /// Multiplies the powers behind each overloaded breaker by `factor(limit, pull)`.
    fn overloaded(&self, powers: &mut [f64], factor: impl Fn(f64, f64) -> f64) {
        for entry in &self.active {
            let PlantFault::SharedBreaker { limit_w } = entry.fault else { continue };
            let pull_w = entry.modules.iter().map(|&slot| powers[slot]).sum::<f64>().abs();
            if pull_w > limit_w {
                entry.modules.iter().for_each(|&slot| powers[slot] *= factor(limit_w, pull_w));
            }
        }
    }

    fn next_fault_s(&self) -> f64 {
        let start_s = self.pending.last().map_or(f64::INFINITY, |entry| entry.at_s);
        self.active.iter().map(Scheduled::end_s).fold(start_s, f64::min)
    }

    fn follow_schedule(&mut self) {
        let now_s = self.now_s;
        if self.next_fault_s() > now_s {
            return;
        }
        while let Some(entry) = self.pending.pop_if(|entry| entry.at_s <= now_s) {
            entry.modules.iter().for_each(|&slot| self.modules[slot].apply(entry.fault, now_s));
            if entry.fault == PlantFault::Replace {
                for old in self.active.iter_mut().filter(|old| !old.fault.outlasts_replacement()) {
                    old.modules.retain(|slot| !entry.modules.contains(slot));
                }
            }
            if !entry.fault.happens_once() {
                self.active.push(entry);
            }
        }
        self.active.retain(|entry| entry.end_s() > now_s && entry.has_target());
        self.apply_active_faults();
    }

    fn apply_active_faults(&mut self) {
        self.modules.iter_mut().for_each(|module| module.faults.clear());
        (self.meter.period_s, self.meter.delay_s, self.meter.down) = (0.0, 0.0, false);
        self.clock_shift_hours = 0.0;
        for entry in &self.active {
            match entry.fault {
                PlantFault::SlowMeter { period_s, delay_s } => {
                    (self.meter.period_s, self.meter.delay_s) = (period_s, delay_s)
                }
                PlantFault::MeterDown => self.meter.down = true,
                PlantFault::ClockShift { hours } => self.clock_shift_hours += hours,
                fault => {
                    entry.modules.iter().for_each(|&slot| self.modules[slot].faults.push(fault))
                }
            }
        }
    }

    fn sample_meter(&mut self) {
        let Some(net_load_w) = self.conditions.net_load_w else { return };
        let battery_w = self.battery_w();
        self.meter.sample(MeterReading {
            at_s: self.now_s,
            grid_w: net_load_w - battery_w,
            battery_w: (self.metering == Metering::TotalOnly).then_some(battery_w),
            battery_at_s: None,
        });
    }

    /// A number from -1 to 1. It is a hash, not a draw, so that two controllers meet the same
    /// errors however often each of them reads.
    fn noise(&self, slot: usize) -> f64 {
        let mix = |bits: u64| (bits ^ (bits >> 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let bits = mix(mix(mix(self.seed ^ self.now_s.to_bits()) ^ slot as u64));
        f64::from((bits >> 32) as i32) / f64::from(i32::MAX)
    }
}

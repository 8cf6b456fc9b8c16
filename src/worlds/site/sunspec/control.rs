//! The three ways in which a device takes a setpoint, and the points that each sets.

use super::points::*;
use super::writes::{Assignment, groups};
use crate::worlds::site::CommandCost;

/// The bits of `StorCtl_Mod` that put the charge and the discharge rate in force.
const CHARGE_RATE: u16 = 1;
const DISCHARGE_RATE: u16 = 2;
const BOTH_RATES: u16 = CHARGE_RATE | DISCHARGE_RATE;

/// How a device is commanded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Control {
    /// Model 704, in watts.
    Watts,
    /// Model 704, as a percentage of this power.
    Percent(f64),
    /// Model 124, whose rates are percentages of this power. A negative limit one way forces power the other.
    Storage(f64),
}

impl Control {
    /// The best way that the device implements.
    pub fn of(registers: &Registers) -> Option<Self> {
        let has = |point| registers.get(point).is_some();
        let positive = |power_w: &f64| *power_w > 0.0;
        let watts = (has(SET_ENABLED) && has(SET_WATTS)).then_some(Self::Watts);
        let percent = registers
            .first(MAX_POWER)
            .filter(positive)
            .filter(|_| has(SET_ENABLED) && has(SET_PERCENT));
        let storage = registers
            .get(STORAGE_MAX)
            .filter(positive)
            .filter(|_| has(STORAGE_OUT) && has(STORAGE_IN));
        watts.or(percent.map(Self::Percent)).or(storage.map(Self::Storage))
    }

    pub fn timer(self) -> Point {
        if matches!(self, Self::Storage(_)) { STORAGE_TIMER } else { SET_TIMER }
    }

    /// The point that puts a setpoint in force, unless it is zero.
    pub fn switch(self) -> Point {
        if matches!(self, Self::Storage(_)) { STORAGE_MODE } else { SET_ENABLED }
    }

    /// Whether the device is free to choose its own power.
    pub fn is_released(self, registers: &Registers) -> bool {
        let switch = registers.get(self.switch());
        let Self::Storage(_) = self else { return switch == Some(0.0) };
        let rates = registers.get(STORAGE_OUT).zip(registers.get(STORAGE_IN));
        switch.is_some_and(|mode| mode as u16 & BOTH_RATES != BOTH_RATES)
            || rates.is_some_and(|(out, into)| out + into > 1.0)
    }

    /// The setpoint in force, in the device's own sign.
    pub fn setpoint_w(self, registers: &Registers) -> Option<f64> {
        if let Self::Storage(max_w) = self {
            let mode = registers.get(STORAGE_MODE)? as u16;
            let forced = |bit: u16, rate| {
                registers.get(rate).map(|rate| if mode & bit == 0 { 0.0 } else { rate.min(0.0) })
            };
            let percent = forced(DISCHARGE_RATE, STORAGE_OUT)? - forced(CHARGE_RATE, STORAGE_IN)?;
            return Some(percent / 100.0 * max_w);
        }
        if registers.get(SET_ENABLED)? == 0.0 {
            return Some(0.0);
        }
        match (self, registers.get(SET_MODE)) {
            (Self::Percent(_), None) | (_, Some(0.0)) => {
                Some(registers.get(SET_PERCENT)? / 100.0 * registers.first(MAX_POWER)?)
            }
            _ => registers.get(SET_WATTS),
        }
    }

    /// What a command sets. Devices differ in whether the setpoint or the timer restarts the timer,
    /// so both are always written.
    pub fn assignments(self, power_w: f64, revert_s: f64) -> Vec<Assignment> {
        // Zero would switch the timer off.
        let timer = Assignment::always(self.timer(), revert_s.ceil().max(1.0));
        let (point, after, mode, value) = match self {
            Self::Watts => (SET_WATTS, SET_WATTS_AFTER, 1.0, power_w),
            Self::Percent(max_w) => (SET_PERCENT, SET_PERCENT_AFTER, 0.0, percent(power_w, max_w)),
            Self::Storage(max_w) => {
                let out = percent(power_w, max_w);
                return vec![
                    timer,
                    Assignment::always(STORAGE_OUT, out),
                    Assignment::always(STORAGE_IN, -out),
                    Assignment::if_different(STORAGE_MODE, BOTH_RATES.into()),
                ];
            }
        };
        let fixed = [(after, 0.0), (SET_ENABLED_AFTER, 0.0), (SET_MODE, mode), (SET_ENABLED, 1.0)];
        let fixed = fixed.map(|(point, value)| Assignment::if_different(point, value));
        [timer, Assignment::always(point, value)].into_iter().chain(fixed).collect()
    }

    /// A command's points, by the write that carries them. With `join`, the points that lie between
    /// them are written with the values that they hold, so that one write can carry it all.
    pub fn groups(
        self,
        registers: &Registers,
        (power_w, revert_s): (f64, f64),
        join: bool,
    ) -> Vec<Vec<Assignment>> {
        let between: &[Point] = match self {
            Self::Watts => &[SET_PERCENT, SET_PERCENT_AFTER],
            Self::Percent(_) => &[SET_WATTS, SET_WATTS_AFTER],
            Self::Storage(_) => &[STORAGE_WINDOW],
        };
        let unchanged = |&point| Some(Assignment::if_different(point, registers.get(point)?));
        let mut assignments = self.assignments(power_w, revert_s);
        assignments.extend(between.iter().filter(|_| join).filter_map(unchanged));
        groups(registers, assignments, join)
    }

    pub fn cost(self, registers: &Registers, join: bool) -> CommandCost {
        let groups = self.groups(registers, (0.0, 0.0), join);
        let usual = groups.iter().filter(|group| group.iter().any(|it| it.always)).count();
        CommandCost { usual: usual as u32, most: groups.len() as u32 }
    }
}

fn percent(power_w: f64, max_w: f64) -> f64 {
    (100.0 * power_w / max_w).clamp(-100.0, 100.0)
}

//! The three ways in which a device takes a setpoint, as lists of writes.

use super::points::*;
use crate::worlds::site::DeviceError;

/// The bits of `StorCtl_Mod` that put the charge and the discharge rate in force.
const CHARGE_RATE: u16 = 1;
const DISCHARGE_RATE: u16 = 2;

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

/// Registers to write, from a point onwards.
pub(super) type Write = (Point, Vec<u16>);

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

    /// The writes for a command. The timer is armed before the setpoint is written, so a link that
    /// fails part of the way through leaves nothing running without one.
    pub fn writes(
        self,
        registers: &Registers,
        power_w: f64,
        revert_s: f64,
    ) -> Result<Vec<Write>, DeviceError> {
        let write = |point, value| Ok((point, registers.encode(point, value)?));
        let if_different = |point, value| {
            registers.get(point).filter(|&now| now != value).map(|_| write(point, value))
        };
        // Zero would switch the timer off.
        let timer =
            registers.get(self.timer()).map(|_| write(self.timer(), revert_s.ceil().max(1.0)));
        let (point, after, mode, value) = match self {
            Self::Watts => (SET_WATTS, SET_WATTS_AFTER, 1.0, power_w),
            Self::Percent(max_w) => (SET_PERCENT, SET_PERCENT_AFTER, 0.0, percent(power_w, max_w)),
            Self::Storage(max_w) => {
                // The rates are neighbours, and go in one write because they must never contradict each other.
                let out = percent(power_w, max_w);
                let rates =
                    [registers.encode(STORAGE_OUT, out)?, registers.encode(STORAGE_IN, -out)?]
                        .concat();
                let from_grid = if_different(STORAGE_FROM_GRID, 1.0).filter(|_| power_w < 0.0);
                let writes = [
                    timer,
                    from_grid,
                    Some(Ok((STORAGE_OUT, rates))),
                    Some(write(STORAGE_MODE, (CHARGE_RATE | DISCHARGE_RATE).into())),
                ];
                return writes.into_iter().flatten().collect();
            }
        };
        let prepare = [if_different(after, 0.0), if_different(SET_ENABLED_AFTER, 0.0), timer];
        let set = [
            Some(write(point, value)),
            if_different(SET_MODE, mode),
            Some(write(SET_ENABLED, 1.0)),
        ];
        prepare.into_iter().chain(set).flatten().collect()
    }
}

fn percent(power_w: f64, max_w: f64) -> f64 {
    (100.0 * power_w / max_w).clamp(-100.0, 100.0)
}

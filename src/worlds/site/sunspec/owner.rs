//! The settings of a battery's owner that commands overwrite, kept so that they can be put back.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::control::Control;
use super::points::{Point, Registers, STORAGE_FROM_GRID};
use super::writes::Assignment;

/// What one battery's points held before they were first written to. This is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OwnerSettings {
    serial: String,
    /// Scaled values by the name of their point, so that they outlast a change of scale factor.
    values: BTreeMap<String, f64>,
}

impl OwnerSettings {
    /// Whether there is nothing to put back.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The same, unless the device has been replaced by another.
    pub(super) fn of_device(&self, registers: &Registers) -> Self {
        let [.., serial] = registers.identity();
        if serial == self.serial { self.clone() } else { Self { serial, ..Self::default() } }
    }

    pub(super) fn get(&self, point: Point) -> Option<f64> {
        self.values.get(point.name).copied()
    }

    /// Notes what a point holds, unless it has been overwritten already.
    pub(super) fn note(&mut self, registers: &Registers, point: Point) {
        if let Some(value) = registers.get(point) {
            self.values.entry(point.name.into()).or_insert(value);
        }
    }

    /// Notes all the points that a command sets.
    pub(super) fn note_control(&mut self, registers: &Registers, control: Control) {
        // A setpoint on a timer was never meant to last, and may be one that a crash left behind.
        // On a device with no timer there is no telling, so it is not switched on again either.
        if registers.get(control.timer()) != Some(0.0) {
            self.values.entry(control.switch().name.into()).or_insert(0.0);
        }
        control.assignments(0.0, 0.0).iter().for_each(|it| self.note(registers, it.point));
    }

    pub(super) fn forget(&mut self, point: Point) {
        self.values.remove(point.name);
    }

    /// What puts back the points that a command sets.
    pub(super) fn assignments(&self, control: Control) -> Vec<Assignment> {
        let points = control.assignments(0.0, 0.0).into_iter().map(|it| it.point);
        points.filter_map(|point| Some(Assignment::if_different(point, self.get(point)?))).collect()
    }

    /// Whether the owner has banned charging from the grid, even if that is lifted just now.
    pub(super) fn bans_grid_charging(&self, registers: &Registers) -> bool {
        self.get(STORAGE_FROM_GRID).or(registers.get(STORAGE_FROM_GRID)) == Some(0.0)
    }
}

impl fmt::Display for OwnerSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values: Vec<_> =
            self.values.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        f.write_str(&values.join(", "))
    }
}

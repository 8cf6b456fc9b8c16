//! Turning values for points into as few Modbus writes as the device takes.

use super::points::{Point, Registers, STORAGE_IN};
use crate::worlds::site::DeviceError;

/// A value for a point.
#[derive(Clone, Copy, Debug)]
pub(super) struct Assignment {
    pub point: Point,
    pub value: f64,
    /// Whether it is written even if the device holds that value already.
    pub always: bool,
}

impl Assignment {
    pub fn always(point: Point, value: f64) -> Self {
        Self { point, value, always: true }
    }

    pub fn if_different(point: Point, value: f64) -> Self {
        Self { point, value, always: false }
    }
}

/// Registers to write, from a point onwards.
pub(super) type Write = (Point, Vec<u16>);

/// The points of one model, grouped by the write that carries them. Points that the device does not
/// implement are left out. The last register comes first, which in both models puts the timer before
/// the setpoint and the switch last: a link that fails midway leaves nothing running without a timer.
pub(super) fn groups(
    registers: &Registers,
    mut assignments: Vec<Assignment>,
    join: bool,
) -> Vec<Vec<Assignment>> {
    assignments.retain(|it| registers.get(it.point).is_some());
    assignments.sort_by_key(|it| it.point.offset);
    // The two rates of model 124 always go together, because they must never contradict each other.
    let joined = |before: &Assignment, next: &Assignment| {
        before.point.end() == next.point.offset && (join || next.point == STORAGE_IN)
    };
    assignments.chunk_by(joined).rev().map(<[_]>::to_vec).collect()
}

/// The writes for those groups that have something to change.
pub(super) fn encode(
    registers: &Registers,
    groups: Vec<Vec<Assignment>>,
) -> Result<Vec<Write>, DeviceError> {
    let is_due = |it: &Assignment| it.always || registers.get(it.point) != Some(it.value);
    let write = |group: Vec<Assignment>| {
        let words = group.iter().map(|it| registers.encode(it.point, it.value));
        Ok((group[0].point, words.collect::<Result<Vec<_>, DeviceError>>()?.concat()))
    };
    groups.into_iter().filter(|group| group.iter().any(is_due)).map(write).collect()
}

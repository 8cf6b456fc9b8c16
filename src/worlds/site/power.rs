//! The arithmetic of power that the plant, the guard and the controllers share.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::HOUR_S;

/// No chemistry loses more on discharge, so a bound that assumes this holds for all of them.
const WORST_EFFICIENCY: f64 = 0.88;

/// Which way power flows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// Into the module: negative power.
    Charge,
    /// Out of the module: positive power.
    Discharge,
}

impl Direction {
    /// The direction of a signed power. Zero counts as discharge.
    pub fn of(power_w: f64) -> Self {
        if power_w < 0.0 { Self::Charge } else { Self::Discharge }
    }

    /// The sign of power in this direction.
    pub fn sign(self) -> f64 {
        match self {
            Self::Charge => -1.0,
            Self::Discharge => 1.0,
        }
    }

    pub fn opposite(self) -> Self {
        Self::of(-self.sign())
    }
}

/// One value for each direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Directions<T> {
    /// The value for charging.
    pub charge: T,
    /// The value for discharging.
    pub discharge: T,
}

impl<T> Directions<T> {
    pub fn from_fn(mut value: impl FnMut(Direction) -> T) -> Self {
        Self { charge: value(Direction::Charge), discharge: value(Direction::Discharge) }
    }
}

impl<T> Index<Direction> for Directions<T> {
    type Output = T;

    fn index(&self, direction: Direction) -> &T {
        match direction {
            Direction::Charge => &self.charge,
            Direction::Discharge => &self.discharge,
        }
    }
}

impl<T> IndexMut<Direction> for Directions<T> {
    fn index_mut(&mut self, direction: Direction) -> &mut T {
        match direction {
            Direction::Charge => &mut self.charge,
            Direction::Discharge => &mut self.discharge,
        }
    }
}

/// The range of charge that modules are kept in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChargeWindow {
    /// No discharging below this.
    pub low: f64,
    /// No charging above this.
    pub high: f64,
}

impl Default for ChargeWindow {
    fn default() -> Self {
        Self { low: 0.1, high: 0.95 }
    }
}

impl ChargeWindow {
    /// From empty to full.
    pub const WHOLE: Self = Self { low: 0.0, high: 1.0 };

    /// The range that lies within both.
    pub fn intersection(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// The most power that a module can hold for `span_s` without leaving the window.
    pub fn room_w(self, direction: Direction, charge: f64, capacity_wh: f64, span_s: f64) -> f64 {
        let room = match direction {
            Direction::Charge => self.high - charge,
            Direction::Discharge => (charge - self.low) * WORST_EFFICIENCY,
        };
        room.max(0.0) * capacity_wh * HOUR_S / span_s
    }
}

/// A module's part in a [`split`], as magnitudes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Share {
    /// The least that it can take, other than nothing.
    pub minimum_w: f64,
    /// The most that it can take.
    pub most_w: f64,
}

/// Divides up to `total_w` in proportion to each share's most. A part that would fall below its
/// minimum goes to the others, so a small total runs a few modules instead of none.
pub fn split(total_w: f64, shares: &[Share]) -> Vec<f64> {
    let usable_w = |share: &Share| if share.most_w >= share.minimum_w { share.most_w } else { 0.0 };
    let mut rest_w: f64 = shares.iter().map(usable_w).sum();
    let mut left_w = total_w.max(0.0);
    let mut parts: Vec<f64> = Vec::with_capacity(shares.len());
    for share in shares {
        let most_w = usable_w(share);
        let part_w = if left_w >= rest_w { most_w } else { most_w * left_w / rest_w }.min(left_w);
        let part_w = if part_w >= share.minimum_w { part_w } else { 0.0 };
        rest_w -= most_w;
        left_w -= part_w;
        parts.push(part_w);
    }
    // What the last modules were too large to start for goes back to the earlier ones.
    for (part_w, share) in parts.iter_mut().zip(shares) {
        let more_w = left_w.min(usable_w(share) - *part_w);
        if *part_w + more_w >= share.minimum_w {
            *part_w += more_w;
            left_w -= more_w;
        }
    }
    parts
}

//! The limits, reserves and states that a battery declares.

use super::points::*;
use crate::worlds::site::{Availability, ChargeWindow, Direction};

/// The values of `ChaSt` for an empty and a full battery, and of model 802's `State` at either end.
const EMPTY: f64 = 2.0;
const FULL: f64 = 5.0;
const CHARGE_PROTECTION: f64 = 5.0;

pub(super) fn availability(registers: &Registers) -> Availability {
    let reason = |states: &[State]| {
        let holds = |(point, values, _): &&State| {
            registers.get(*point).is_some_and(|value| values.contains(&value))
        };
        states.iter().find(holds).map(|&(.., why)| why)
    };
    let unable = || reason(UNABLE).map(Availability::Unable);
    reason(UNCONTROLLED).map(Availability::Uncontrolled).or_else(unable).unwrap_or_default()
}

/// The range of charge that its reserves leave, and that its state does not rule out.
pub(super) fn usable(registers: &Registers) -> ChargeWindow {
    let fractions = |points: &'static [Point]| {
        let percents = points.iter().filter_map(|&point| registers.get(point));
        // No battery is kept below 0%, so that value is one that was never set.
        percents.filter(|&percent| percent > 0.0).map(|percent| percent / 100.0)
    };
    let is = |state| CHARGE_STATUS.iter().any(|&point| registers.get(point) == Some(state));
    let protects = registers.get(BANK_STATE) == Some(CHARGE_PROTECTION);
    let is_low = registers.first(CHARGE_PERCENT).is_some_and(|percent| percent < 50.0);
    let (is_empty, is_full) =
        (is(EMPTY) || (protects && is_low), is(FULL) || (protects && !is_low));
    ChargeWindow {
        low: if is_empty { 1.0 } else { fractions(LOWEST_CHARGE).fold(0.0, f64::max) },
        high: if is_full { 0.0 } else { fractions(HIGHEST_CHARGE).fold(1.0, f64::min) },
    }
}

/// The lowest limit that the device declares, if it declares any.
pub(super) fn limit_w(registers: &Registers, direction: Direction) -> Option<f64> {
    let (limits, current) = match direction {
        Direction::Charge => (CHARGE_LIMITS, CHARGE_CURRENT),
        Direction::Discharge => (DISCHARGE_LIMITS, DISCHARGE_CURRENT),
    };
    let live_w =
        registers.get(current).zip(registers.get(VOLTAGE)).map(|(amperes, volts)| amperes * volts);
    let is_curtailed = direction == Direction::Discharge && registers.get(CURTAILED) == Some(1.0);
    let curtailment = registers.get(CURTAILED_PERCENT).zip(registers.first(MAX_POWER));
    let curtailed_w =
        curtailment.filter(|_| is_curtailed).map(|(percent, max_w)| percent / 100.0 * max_w);
    let declared = limits.iter().chain(MAX_POWER).chain([&STORAGE_MAX]);
    let declared = declared.filter_map(|&point| registers.get(point));
    declared.chain(live_w).chain(curtailed_w).reduce(f64::min)
}

//! The engineered controller that learning is compared with.
//!
//! It splits a request in one direction, in proportion to the power that each module has available;
//! corrects the measured sum with a bounded PI loop; keeps a moving average of delivered over
//! commanded power for each module and direction; and quarantines a module that fails, with timed probes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::guard::{ModuleView, Survey};
use super::{Direction, Directions, SettingError, Share, at_least, split, within};

/// Delivery this close to the command is full delivery, measured with error.
const FULL_DELIVERY: f64 = 0.97;

/// A probe asks for this fraction of a module's room: enough to judge, and little to lose.
const PROBE_FRACTION: f64 = 0.1;

/// The baseline's tuning. The defaults come from a search that `docs/site.md` describes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tuning {
    /// The PI loop's proportional gain.
    pub proportional: f64,
    /// Its integral gain for each settled cycle.
    pub integral: f64,
    /// The largest correction, as a fraction of the request.
    pub bound: f64,
    /// The same where modules do not report their power, and the loop alone covers for a weak one.
    pub total_only_bound: f64,
    /// The weight in the moving average of a delivery worse than the average.
    pub fall: f64,
    /// The weight of one that is better.
    pub rise: f64,
    /// A module whose average falls below this is quarantined.
    pub quarantine_below: f64,
    /// The time between probes of a quarantined module.
    pub probe_s: f64,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            proportional: 0.1,
            integral: 1.0,
            bound: 0.03,
            total_only_bound: 0.3,
            fall: 0.3,
            rise: 0.05,
            quarantine_below: 0.4,
            probe_s: 600.0,
        }
    }
}

/// What is known of one module in one direction.
#[derive(Clone, Copy, Debug, Default)]
struct Record {
    /// One less the moving average of delivered over commanded power.
    shortfall: f64,
    /// When it is next probed, while it is in quarantine.
    probe_at_s: Option<f64>,
}

/// The controller's state.
#[derive(Clone, Debug)]
pub struct Baseline {
    tuning: Tuning,
    /// By position, with the serial number that the records belong to.
    records: Vec<(Arc<str>, Directions<Record>)>,
    /// The PI loop's integral, as a fraction of the request, so that it carries over to the next one.
    integral: Directions<f64>,
    /// The part of the last request that the modules had room for.
    expected_w: f64,
}

impl Baseline {
    /// A controller that trusts every module.
    pub fn new(tuning: Tuning) -> Result<Self, SettingError> {
        within("proportional", tuning.proportional, 0.0, 1.0)?;
        within("integral", tuning.integral, 0.0, 1.0)?;
        within("bound", tuning.bound, 0.0, 10.0)?;
        within("total_only_bound", tuning.total_only_bound, 0.0, 10.0)?;
        within("fall", tuning.fall, 0.0, 1.0)?;
        within("rise", tuning.rise, 0.0, 1.0)?;
        within("quarantine_below", tuning.quarantine_below, 0.0, 1.0)?;
        at_least("probe_s", tuning.probe_s, 0.0)?;
        Ok(Self { tuning, records: Vec::new(), integral: Directions::default(), expected_w: 0.0 })
    }

    /// The power wished of each module, for the guard to admit.
    pub fn decide(&mut self, request_w: f64, survey: &Survey) -> Vec<f64> {
        self.judge(survey);
        let direction = Direction::of(request_w);
        let total_w = request_w.abs() * (1.0 + self.correction(direction, survey));
        let (mut trusted, mut whole) = (Vec::new(), Vec::new());
        for (view, (_, records)) in survey.modules.iter().zip(&self.records) {
            let share = view.as_ref().map(|view| Share {
                minimum_w: view.reading.minimum_w,
                most_w: view.room_w[direction],
            });
            let (share, record) = (share.unwrap_or_default(), records[direction]);
            let trust = if record.probe_at_s.is_some() { 0.0 } else { 1.0 - record.shortfall };
            trusted.push(Share { most_w: share.most_w * trust, ..share });
            whole.push(share);
        }
        let mut wishes_w = split(total_w, &trusted);

        // When the trusted power is not enough, there is nothing to lose in asking the rest.
        let spare = |(share, &wish_w): (&Share, &f64)| Share {
            minimum_w: (share.minimum_w - wish_w).max(0.0),
            most_w: share.most_w - wish_w,
        };
        let spares: Vec<_> = whole.iter().zip(&wishes_w).map(spare).collect();
        let extras_w = split(total_w - wishes_w.iter().sum::<f64>(), &spares);
        for (index, wish_w) in wishes_w.iter_mut().enumerate() {
            *wish_w += extras_w[index];
            let probe_w = (PROBE_FRACTION * whole[index].most_w).max(whole[index].minimum_w);
            let due = self.records[index].1[direction]
                .probe_at_s
                .is_some_and(|at_s| at_s <= survey.now_s);
            if due && probe_w <= whole[index].most_w.min(total_w) {
                *wish_w = wish_w.max(probe_w);
            }
            *wish_w *= direction.sign();
        }
        let room_w: f64 = whole.iter().map(|share| share.most_w).sum();
        self.expected_w = request_w.abs().min(room_w) * direction.sign();
        wishes_w
    }

    /// Whether the module at a position is in quarantine for either direction.
    pub fn is_quarantined(&self, slot: usize) -> bool {
        self.records.get(slot).is_some_and(|(_, records)| {
            records.charge.probe_at_s.or(records.discharge.probe_at_s).is_some()
        })
    }

    fn judge(&mut self, survey: &Survey) {
        self.records.resize_with(survey.modules.len(), Default::default);
        let tuning = self.tuning;
        for (view, (serial, records)) in survey.modules.iter().zip(&mut self.records) {
            let Some(ModuleView { reading, setpoint_w, delivery, .. }) = view else { continue };
            if *serial != reading.serial {
                (*serial, *records) = (reading.serial.clone(), Directions::default());
            }
            let Some(delivery) = *delivery else { continue };
            let record = &mut records[Direction::of(*setpoint_w)];
            let shortfall = if delivery >= FULL_DELIVERY { 0.0 } else { 1.0 - delivery.max(0.0) };
            let weight = match record.probe_at_s {
                Some(_) => 1.0,
                None if shortfall > record.shortfall => tuning.fall,
                None => tuning.rise,
            };
            record.shortfall += weight * (shortfall - record.shortfall);
            record.probe_at_s = (1.0 - record.shortfall < tuning.quarantine_below)
                .then_some(survey.now_s + tuning.probe_s);
        }
    }

    /// The PI loop. It moves only on a settled measurement, so ramp lag does not wind it up.
    fn correction(&mut self, direction: Direction, survey: &Survey) -> f64 {
        let Tuning { proportional, integral, .. } = self.tuning;
        let total_only = survey.modules.iter().flatten().any(|view| view.reading.power_w.is_none());
        let bound = if total_only { self.tuning.total_only_bound } else { self.tuning.bound };
        let running = || survey.modules.iter().flatten().filter(|view| view.setpoint_w != 0.0);
        let settled = running().next().is_some() && running().all(|view| view.settled);
        let mut error = 0.0;
        if let Some(battery_w) = survey.battery_w.filter(|_| settled && self.expected_w != 0.0) {
            error = (1.0 - battery_w / self.expected_w).clamp(-1.0, 1.0);
            let sum = &mut self.integral[Direction::of(self.expected_w)];
            // Modules fall short but do not overshoot, so there is never cause to ask for less.
            *sum = (*sum + integral * error).clamp(0.0, bound);
        }
        let error = if Direction::of(self.expected_w) == direction { error } else { 0.0 };
        (self.integral[direction] + proportional * error).clamp(0.0, bound)
    }
}

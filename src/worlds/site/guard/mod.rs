//! The guard stands between any controller and any device. Pure: readings and wishes in, commands out.
//!
//! A controller only ever states wishes. The guard cuts them down to what the limits allow, and
//! never turns one into more power than was wished for or is already running.

mod admission;
mod coulomb;
mod freshness;
mod limits;
mod net_load;
mod slot;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use admission::{Refusal, Verdict};
pub use limits::Limits;

use super::{Directions, MAX_MODULES, MeterReading, Reading, SettingError, within};
use freshness::Freshness;
use net_load::NetLoad;
use slot::Slot;

/// No cycle is longer than a day, so no setpoint can be left running for longer.
const MAX_CYCLE_S: f64 = 86_400.0;

/// A total within this fraction of one module's setpoint shows that the module delivers.
const MATCHING_TOTAL: f64 = 0.03;

/// The site as a controller may see it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    /// When it was taken.
    pub now_s: f64,
    /// How long until the next one, at most.
    pub cycle_s: f64,
    /// The load less the solar power. While it is unknown, the site is in its safe state: stopped.
    pub net_load_w: Option<f64>,
    /// The metered total; or else the sum of the modules that can be seen, with the others counted as load.
    pub battery_w: Option<f64>,
    /// Each module, unless its reading is missing, stale or incomplete.
    pub modules: Vec<Option<ModuleView>>,
}

/// A module with a fresh reading.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModuleView {
    /// The reading.
    pub reading: Reading,
    /// The most that the guard allows it, as magnitudes.
    pub room_w: Directions<f64>,
    /// The setpoint in force.
    pub setpoint_w: f64,
    /// Whether it holds something other than its last command.
    pub astray: bool,
    /// Whether it holds that setpoint and has had the time to follow it.
    pub settled: bool,
    /// Delivered over commanded power, only when that is a fair judgement of the module.
    pub delivery: Option<f64>,
}

/// The guard of one site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guard {
    limits: Limits,
    slots: Vec<Slot>,
    net_load: NetLoad,
    survey: Survey,
    admitted_s: Option<f64>,
    /// Whether the meter gives the battery's total, which then covers silent modules too.
    total_is_metered: bool,
    total_freshness: Freshness,
}

impl Guard {
    /// A guard in the safe state, which it leaves once it has readings.
    pub fn new(limits: Limits, module_count: usize) -> Result<Self, SettingError> {
        limits.check()?;
        within("modules", module_count as f64, 1.0, MAX_MODULES as f64)?;
        let survey = Survey { modules: vec![None; module_count], ..Survey::default() };
        let slots = vec![Slot::default(); module_count];
        Ok(Self {
            limits,
            slots,
            net_load: NetLoad::default(),
            survey,
            admitted_s: None,
            total_is_metered: false,
            total_freshness: Freshness::default(),
        })
    }

    /// Marks a module whose commands are reported and never sent. It gets the verdicts that it would
    /// get if it obeyed, and is never settled, so nothing is learnt from it.
    pub fn shadow(&mut self, slot: usize) {
        if let Some(slot) = self.slots.get_mut(slot) {
            slot.shadow = true;
        }
    }

    /// Marks the meter as one that is polled, whose values are dated by their last change.
    pub fn poll_meter(&mut self) {
        self.net_load.polled = true;
    }

    /// The survey that started this cycle.
    pub fn last_survey(&self) -> &Survey {
        &self.survey
    }

    /// Starts a cycle that lasts up to `cycle_s`, from the latest reading of each device.
    pub fn survey(
        &mut self,
        now_s: f64,
        cycle_s: f64,
        meter: Option<MeterReading>,
        readings: &[Option<Reading>],
    ) -> &Survey {
        let now_s = now_s.max(self.survey.now_s);
        let cycle_s = if cycle_s > 0.0 { cycle_s.min(MAX_CYCLE_S) } else { 0.0 };
        let elapsed_s = now_s - self.survey.now_s;
        for (index, (slot, view)) in self.slots.iter_mut().zip(&mut self.survey.modules).enumerate()
        {
            slot.earn_writes(elapsed_s, &self.limits);
            let reading = readings.get(index).and_then(Option::as_ref);
            let reading = reading
                .filter(|reading| (0.0..=self.limits.stale_s).contains(&(now_s - reading.at_s)));
            slot.silent = reading.is_none();
            *view = reading.and_then(|reading| {
                slot.observe(reading, now_s, cycle_s + self.limits.revert_s, &self.limits)
            });
        }
        let total_w = meter.and_then(|meter| self.metered_total_w(meter, now_s));
        self.total_is_metered = total_w.is_some();
        total_w.into_iter().for_each(|total_w| self.judge_by_total(total_w));
        let battery_w = total_w.or_else(|| self.measured_sum_w());
        self.survey.net_load_w = self.net_load.update(meter, battery_w, now_s, &self.limits);
        (self.survey.now_s, self.survey.cycle_s, self.survey.battery_w) =
            (now_s, cycle_s, battery_w);
        &self.survey
    }

    /// Whether the last survey could use the meter's total.
    pub fn total_is_metered(&self) -> bool {
        self.total_is_metered
    }

    /// The battery's total, unless its meter has stood still while the modules moved. Where a module
    /// does not report its power, its setpoint stands in.
    fn metered_total_w(&mut self, meter: MeterReading, now_s: f64) -> Option<f64> {
        let total_w = meter.battery_w.filter(|total_w| total_w.is_finite())?;
        let Some(at_s) = meter.battery_at_s else { return Some(total_w) };
        let powers_w = self.slots.iter().zip(&self.survey.modules).filter_map(|(slot, view)| {
            let reported_w = view.as_ref().and_then(|view| view.reading.power_w);
            reported_w.or((!slot.shadow).then(|| slot.held_w(now_s)))
        });
        let expected_w = Some(powers_w.sum());
        self.total_freshness.holds(at_s, expected_w, now_s, &self.limits).then_some(total_w)
    }

    /// A total that matches the setpoints clears each module whose shortfall would have shown in it.
    fn judge_by_total(&mut self, total_w: f64) {
        let views = &mut self.survey.modules;
        let gap_w =
            (views.iter().flatten().map(|view| view.setpoint_w).sum::<f64>() - total_w).abs();
        for view in
            views.iter_mut().flatten().filter(|view| view.settled && view.reading.power_w.is_none())
        {
            if gap_w < MATCHING_TOTAL * view.setpoint_w.abs() {
                view.delivery = Some(1.0);
            }
        }
    }

    /// With no meter for the total, a module that does not report its power is left out.
    fn measured_sum_w(&mut self) -> Option<f64> {
        for view in &mut self.survey.modules {
            view.take_if(|view| view.reading.power_w.is_none());
        }
        self.survey
            .modules
            .iter()
            .flatten()
            .filter_map(|view| view.reading.power_w)
            .reduce(|sum_w, power_w| sum_w + power_w)
    }
}

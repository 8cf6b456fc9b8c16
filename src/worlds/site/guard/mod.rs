//! The guard stands between any controller and any device. Pure: readings and wishes in, commands out.
//!
//! A controller only ever states wishes. The guard cuts them down to what the limits allow, and
//! never turns one into more power than was wished for or is already running.

mod admission;
mod budget;
mod causes;
mod coulomb;
mod excursion;
mod freshness;
mod limits;
mod net_load;
mod runaway;
mod scale;
mod sign;
#[cfg(test)]
mod sign_tests;
mod slot;
#[cfg(test)]
mod tests;

pub use admission::{Refusal, Verdict};
pub use causes::{Exclusion, Halt};
pub use limits::Limits;

use super::{Direction, Directions, MAX_MODULES, MeterReading, Reading, SettingError, within};
use excursion::ExcursionCheck;
use freshness::Freshness;
use net_load::NetLoad;
use sign::{Sample, SignCheck};
use slot::{NOISE_FRACTION, Slot, size_w};

/// No cycle is longer than a day, so no setpoint can be left running for longer.
const MAX_CYCLE_S: f64 = 86_400.0;

/// A total within this fraction of one module's setpoint shows that the module delivers.
const MATCHING_TOTAL: f64 = 0.03;

/// The site as a controller may see it.
#[derive(Clone, Debug, Default)]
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
    /// Why the net load counts as unknown, if it is not for want of readings.
    pub halt: Option<Halt>,
}

impl Survey {
    /// The solar power that the building does not use.
    pub fn surplus_w(&self) -> f64 {
        self.net_load_w.map_or(0.0, |net_load_w| (-net_load_w).max(0.0))
    }
}

/// A module with a fresh reading.
#[derive(Clone, Debug)]
pub struct ModuleView {
    pub reading: Reading,
    /// The most that the guard allows it, as magnitudes.
    pub room_w: Directions<f64>,
    /// The setpoint in force.
    pub setpoint_w: f64,
    /// Whether it holds something other than its last command.
    pub mismatched: bool,
    /// Whether it holds that setpoint and has had the time to follow it.
    pub settled: bool,
    /// Delivered over commanded power, only when that is a fair judgement of the module.
    pub delivery: Option<f64>,
}

/// The guard of one site.
#[derive(Clone, Debug, Default)]
pub struct Guard {
    limits: Limits,
    slots: Vec<Slot>,
    net_load: NetLoad,
    survey: Survey,
    admitted_s: Option<f64>,
    /// Whether the meter gives the battery's total, which then covers silent modules too.
    total_is_metered: bool,
    total_freshness: Freshness,
    total_excursions: ExcursionCheck,
    sign: SignCheck,
}

impl Guard {
    /// A guard in the safe state, which it leaves once it has readings.
    pub fn new(limits: Limits, module_count: usize) -> Result<Self, SettingError> {
        limits.check()?;
        within("modules", module_count as f64, 1.0, MAX_MODULES as f64)?;
        let survey = Survey { modules: vec![None; module_count], ..Survey::default() };
        let slots = vec![Slot::default(); module_count];
        Ok(Self { limits, slots, survey, ..Self::default() })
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

    /// Takes in how many writes a module has been sent in all. Until then, each command is taken
    /// to have cost the most that it can.
    pub fn count_writes(&mut self, slot: usize, total: u64) {
        self.slots[slot].budget.count(total);
    }

    /// Why a module is not counted on, as of its last reading.
    pub fn exclusion(&self, slot: usize) -> Option<Exclusion> {
        self.slots[slot].exclusion(self.survey.now_s)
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
            slot.budget.earn(elapsed_s, &self.limits);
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
        total_w.into_iter().for_each(|total_w| self.check_total(total_w, now_s));
        self.check_sign(now_s, meter, battery_w);
        if std::mem::replace(&mut self.survey.halt, self.sign.halt(now_s)).is_some() {
            self.net_load.forget();
        }
        let net_load_w = self.net_load.update(meter, battery_w, now_s, &self.limits);
        self.survey.net_load_w = net_load_w.filter(|_| self.survey.halt.is_none());
        (self.survey.now_s, self.survey.cycle_s, self.survey.battery_w) =
            (now_s, cycle_s, battery_w);
        &self.survey
    }

    /// Whether a cycle is so long that the load would hide the meter's response by its end.
    pub fn needs_follow_up(&self) -> bool {
        self.survey.cycle_s > 2.0 * self.limits.response_s()
    }

    /// Takes in readings from within such a cycle, only to check the meter's sign. If that calls
    /// for the modules to stop, it says so, and the next cycle must start at once.
    pub fn follow_up(
        &mut self,
        now_s: f64,
        meter: Option<MeterReading>,
        readings: &[Option<Reading>],
    ) -> bool {
        let surveyed = readings.iter().zip(&self.survey.modules).filter(|(_, view)| view.is_some());
        let battery_w = if self.total_is_metered {
            meter.and_then(|meter| meter.battery_w)
        } else {
            surveyed.map(|(reading, _)| reading.as_ref()?.power_w).sum()
        };
        self.check_sign(now_s, meter, battery_w);
        self.survey.halt.is_none() && self.sign.halt(now_s).is_some()
    }

    fn check_sign(&mut self, now_s: f64, meter: Option<MeterReading>, battery_w: Option<f64>) {
        let Some((MeterReading { at_s: meter_s, grid_w, .. }, battery_w)) = meter.zip(battery_w)
        else {
            return;
        };
        let (commanded_w, size_w) = (self.commanded_w(now_s), self.size_w());
        if (grid_w + battery_w).is_finite() && size_w > 0.0 {
            let views =
                self.slots.iter().zip(&self.survey.modules).filter(|(slot, _)| !slot.shadow);
            let rooms_w = views.filter_map(|(_, view)| Some(view.as_ref()?.room_w));
            let room_w = rooms_w.map(|room_w| room_w[Direction::of(commanded_w)]).sum();
            let sample = Sample { now_s, meter_s, grid_w, battery_w, commanded_w, room_w, size_w };
            self.sign.observe(sample, &self.limits);
        }
    }

    /// Stops the site if the total runs against the setpoints, and no module's reading can say why.
    fn check_total(&mut self, total_w: f64, now_s: f64) {
        let mut modules = self.slots.iter().zip(&self.survey.modules);
        let is_explained = modules.any(|(slot, view)| slot.is_unchecked(now_s) || view.is_none());
        let (commanded_w, tolerance_w) = (self.commanded_w(now_s), NOISE_FRACTION * self.size_w());
        if is_explained || total_w * commanded_w >= 0.0 {
            self.total_excursions.skip(now_s, total_w);
        } else if self.total_excursions.persists(
            (now_s, total_w),
            commanded_w,
            tolerance_w,
            self.limits.settle_s,
        ) {
            self.sign.stop(Halt::TotalSign, now_s, &self.limits);
        }
    }

    /// The sum of the setpoints that have been sent and are in force.
    fn commanded_w(&self, now_s: f64) -> f64 {
        self.slots.iter().filter(|slot| !slot.shadow).map(|slot| slot.held_w(now_s)).sum()
    }

    fn size_w(&self) -> f64 {
        self.survey.modules.iter().flatten().map(|view| size_w(&view.reading)).sum()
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

    /// If the total matches the setpoints, each module whose shortfall would have shown has
    /// delivered.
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
        let views = self.survey.modules.iter().flatten();
        views.filter_map(|view| view.reading.power_w).reduce(|sum_w, power_w| sum_w + power_w)
    }
}

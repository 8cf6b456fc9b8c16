//! A plant, a guard and the baseline in a loop, for tests.

use super::baseline::{Baseline, Tuning};
use super::guard::{Guard, Limits, Survey};
use super::plant::{Conditions, Metering, Plant, PlantFault, Scheduled};
use super::profile::Profile;
use super::{Mode, Score};

pub fn plant(count: usize, metering: Metering) -> Plant {
    super::scenarios::identical_modules(count, metering, 1).unwrap()
}

pub fn inject(plant: &mut Plant, modules: &[usize], for_s: Option<f64>, fault: PlantFault) {
    plant
        .schedule(Scheduled { at_s: plant.now_s(), for_s, modules: modules.into(), fault })
        .unwrap();
}

pub fn survey<'a>(guard: &'a mut Guard, plant: &Plant, cycle_s: f64) -> &'a Survey {
    let readings: Vec<_> = (0..plant.modules().len()).map(|slot| plant.read(slot)).collect();
    guard.survey(plant.now_s(), cycle_s, plant.read_meter(), &readings)
}

pub struct Harness {
    pub plant: Plant,
    pub guard: Guard,
    pub baseline: Baseline,
    pub score: Score,
}

impl Harness {
    pub fn new(plant: Plant) -> Self {
        let guard = Guard::new(Limits::default(), plant.modules().len()).unwrap();
        Self {
            plant,
            guard,
            baseline: Baseline::new(Tuning::default()).unwrap(),
            score: Score::default(),
        }
    }

    /// One cycle of self-consumption.
    pub fn cycle(&mut self, conditions: Conditions, cycle_s: f64) {
        self.plant.set_conditions(conditions);
        let survey = survey(&mut self.guard, &self.plant, cycle_s);
        let request_w =
            survey.net_load_w.map_or(0.0, |net_load_w| Mode::SelfConsumption.request_w(net_load_w));
        let wishes_w = self.baseline.decide(request_w, survey);
        for (slot, verdict) in self.guard.admit(&wishes_w).into_iter().enumerate() {
            verdict.command.map(|command| self.plant.command(slot, command));
        }
        let (request_w, limits) = (conditions.net_load_w.unwrap_or(0.0), Limits::default());
        let deliverable_w =
            self.plant.deliverable_w(request_w, limits.charge, cycle_s + limits.revert_s);
        self.score.record(request_w, deliverable_w, self.plant.advance(cycle_s));
    }

    /// Holds a load with a cycle each second, and returns the battery's power after each.
    pub fn hold(&mut self, net_load_w: f64, seconds: usize) -> Vec<f64> {
        let conditions = Conditions { net_load_w: Some(net_load_w), ambient_c: 20.0, hour: 12.0 };
        let cycle = |_| {
            self.cycle(conditions, 1.0);
            self.plant.battery_w()
        };
        (0..seconds).map(cycle).collect()
    }

    pub fn replay(&mut self, profile: &Profile) -> Score {
        (0..profile.samples.len())
            .for_each(|step| self.cycle(profile.conditions(step), profile.step_s.into()));
        self.score
    }
}

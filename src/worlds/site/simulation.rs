//! A simulated site: a profile of load and solar power, replayed through a plant.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

use super::actor::Bank;
use super::control::{CycleTime, DECISION_DEADLINE, Site};
use super::plant::{Conditions, Metering, ModuleSpec, Plant, Scheduled, SharedPlant};
use super::profile::{Columns, MAX_BYTES, Profile};
use super::report::Journal;
use super::saved::Saved;
use super::scenarios::Scenario;
use super::settings::{SiteSettings, problem};
use super::{DAY_S, SettingError, within};
use crate::world::Problem;
use crate::{Error, World};

/// The generated profile repeats after this many days, which are whole weeks.
const GENERATED_DAYS: u16 = 364;
const MAX_DAYS: u16 = 36_500;
/// A profile with longer steps is still controlled this often.
const DEFAULT_CYCLE_S: f64 = 900.0;

/// The `[site.simulation]` section.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Simulation {
    /// How many modules the seed makes up.
    modules: usize,
    /// What those hold together.
    capacity_wh: f64,
    /// Particular modules, in place of those.
    fleet: Vec<ModuleSpec>,
    metering: Metering,
    /// Simulated seconds for each real one. Experiments do not wait.
    speed: f64,
    /// How long to run: otherwise to the end of the export, or for ever.
    days: Option<u16>,
    /// What goes wrong, and when.
    faults: Vec<Scheduled>,
    /// A CSV file of real load and solar power, in place of generated ones.
    export: Option<Columns>,
    /// A field fault to stage, in place of all the above.
    scenario: Option<String>,
    #[serde(skip)]
    profile: Option<Result<Arc<Profile>, String>>,
}

impl Default for Simulation {
    fn default() -> Self {
        Self {
            modules: 20,
            capacity_wh: 200_000.0,
            speed: 9_000.0,
            fleet: Vec::new(),
            metering: Metering::PerModule,
            days: None,
            faults: Vec::new(),
            export: None,
            scenario: None,
            profile: None,
        }
    }
}

impl Simulation {
    pub(super) fn for_scenario(scenario: &str) -> Result<Self, String> {
        Ok(Self { scenario: Some(Scenario::named(scenario)?.name.into()), ..Self::default() })
    }

    pub(super) fn read_export(&mut self, folder: &Path) {
        let fleet_wh = self.fleet.iter().map(|module| module.capacity_wh).reduce(|a, b| a + b);
        let capacity_wh = fleet_wh.unwrap_or(self.capacity_wh);
        self.profile = self.export.as_ref().map(|columns| {
            let (path, mut bytes) = (folder.join(&columns.file), Vec::new());
            std::fs::File::open(&path)
                .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            let profile =
                Profile::from_csv(&bytes, columns).and_then(|it| it.suited_to(capacity_wh));
            profile.map(Arc::new).map_err(|error| format!("{}: {error}", path.display()))
        });
    }

    pub(super) fn ends(&self) -> bool {
        self.days.is_some() || self.export.is_some() || self.scenario.is_some()
    }

    pub(super) fn problems(&self) -> Vec<Problem> {
        let unread = self.profile.as_ref().and_then(|profile| profile.as_ref().err());
        let unzoned = self.export.as_ref().and_then(|columns| columns.time_zone().err());
        let unknown = self.scenario.as_deref().and_then(|name| Scenario::named(name).err());
        let own = [
            Problem::range("speed", self.speed, 1.0..=f64::INFINITY),
            self.days.and_then(|days| Problem::range("days", days, 1..=MAX_DAYS)),
            unzoned
                .map(|error| Problem::new("export.zone", error.to_string()))
                .or(unread.map(|message| Problem::new("export.file", message))),
            unknown.map(|message| Problem::new("scenario", message)),
        ];
        let mut problems: Vec<_> = own.into_iter().flatten().collect();
        let specs = self.fleet.iter().enumerate();
        let flaws: Vec<_> = specs
            .filter_map(|(slot, spec)| problem(format!("fleet.{slot}"), spec.check()))
            .collect();
        match self.healthy_plant(0) {
            _ if !flaws.is_empty() => problems.extend(flaws),
            Ok(plant) => {
                problems.extend(self.faults.iter().enumerate().filter_map(|(index, fault)| {
                    problem(format!("faults.{index}"), fault.check(plant.modules().len()))
                }))
            }
            Err(error) => {
                let key = if self.fleet.is_empty() { error.key() } else { "fleet" };
                problems.push(Problem::new(key, error.to_string()));
            }
        }
        problems
    }

    /// All that shapes the plant.
    fn recipe(&self) -> String {
        let Self { modules, capacity_wh, fleet, metering, faults, export, scenario, .. } = self;
        let columns = export.as_ref().map(|columns| (&columns.file, &columns.load));
        serde_json::json!([
            modules,
            capacity_wh,
            fleet,
            metering,
            faults,
            format!("{columns:?}"),
            scenario
        ])
        .to_string()
    }

    fn healthy_plant(&self, seed: u64) -> Result<Plant, SettingError> {
        if !self.fleet.is_empty() {
            return Plant::new(self.fleet.clone(), self.metering, seed);
        }
        within("capacity_wh", self.capacity_wh, 10.0 * self.modules as f64, 1e12)?;
        Plant::new(ModuleSpec::fleet(self.modules, self.capacity_wh, seed)?, self.metering, seed)
    }

    fn plant(&self, seed: u64) -> Result<Plant, SettingError> {
        let mut plant = self.healthy_plant(seed)?;
        self.faults.iter().try_for_each(|fault| plant.schedule(fault.clone()))?;
        Ok(plant)
    }
}

impl Site {
    pub(super) fn simulate(
        settings: &SiteSettings,
        simulation: &Simulation,
        world: World,
        recording: bool,
    ) -> Result<Self, Error> {
        let scenario = simulation
            .scenario
            .as_deref()
            .map(Scenario::named)
            .transpose()
            .map_err(Error::Start)?;
        let mut saved = Saved::load(&world, &simulation.recipe())?;
        let seed = saved.origin.seed;
        let plant = match (scenario, saved.plant.take()) {
            (Some(scenario), _) => scenario.plant(seed)?,
            (None, Some(plant)) => plant,
            (None, None) => simulation.plant(seed)?,
        };
        let (now_s, plant) = (plant.now_s(), SharedPlant::new(plant));
        let bank = Bank::start(plant.devices(), DECISION_DEADLINE);
        let site = Self::new(settings, world.clone(), bank, Some(plant.clone()), saved, now_s)?;
        site.lock().journal = (recording || scenario.is_some()).then(Journal::default);
        if let Some(scenario) = scenario {
            world.spawn(site.clone().play(scenario, plant));
            return Ok(site);
        }
        let profile = simulation.profile.clone().transpose().map_err(Error::Start)?;
        let length_s = profile.as_ref().map_or(f64::INFINITY, |profile| profile.length_s());
        let replay = Replay {
            end_s: simulation.days.map_or(length_s, |days| length_s.min(f64::from(days) * DAY_S)),
            profile: profile.unwrap_or_else(|| Arc::new(Profile::generated(GENERATED_DAYS, !seed))),
            speed: if recording { f64::INFINITY } else { simulation.speed },
        };
        world.spawn(site.clone().replay(replay, plant));
        Ok(site)
    }

    async fn replay(self, Replay { profile, end_s, speed }: Replay, plant: SharedPlant) {
        let (step_s, mut due) = (f64::from(profile.step_s), Instant::now());
        let cycle_s = self.0.settings.cycle_s.unwrap_or(DEFAULT_CYCLE_S);
        // Whole cycles fit into a step, so each sees one load.
        let cycles_per_step = (step_s / cycle_s).ceil();
        let cycle_s = step_s / cycles_per_step;
        let first = (plant.lock().now_s() / cycle_s).round() as u64;
        for cycle in first..(end_s / cycle_s).round() as u64 {
            let step = (cycle / cycles_per_step as u64) as usize;
            let conditions = profile.conditions(step % profile.samples.len());
            if self.0.world.is_stopped()
                || self.step(&plant, conditions, cycle_s, step).await.is_err()
            {
                return;
            }
            self.save();
            if speed.is_finite() {
                due = (due + Duration::from_secs_f64(cycle_s / speed)).max(Instant::now());
                tokio::time::sleep_until(due).await;
            }
        }
        self.conclude(step_s).await;
    }

    /// One cycle, and the time that passes after it. `step` is its place in the journal.
    pub(super) async fn step(
        &self,
        plant: &SharedPlant,
        conditions: Conditions,
        cycle_s: f64,
        step: usize,
    ) -> Result<(), Error> {
        let (moment, meter) = {
            let mut plant = plant.lock();
            plant.set_conditions(conditions);
            (CycleTime { now_s: plant.now_s(), cycle_s, hour: plant.hour() }, plant.read_meter())
        };
        self.cycle(moment, meter, &self.read(moment.now_s).await).await?;
        let (mut state, mut plant, limits) = (self.lock(), plant.lock(), &self.0.settings.limits);
        let mode = state.mode(&self.0.settings);
        let request_w = conditions.net_load_w.map_or(0.0, |net_load_w| mode.request_w(net_load_w));
        let deliverable_w =
            plant.deliverable_w(request_w, limits.charge, cycle_s + limits.revert_s);
        let flow = plant.advance(cycle_s);
        // The load holds for the whole cycle, so its end is as good a time for this as any.
        if state.guard.needs_follow_up() {
            let readings: Vec<_> = (0..self.0.bank.len()).map(|slot| plant.read(slot)).collect();
            state.guard.follow_up(plant.now_s(), plant.read_meter(), &readings);
        }
        if let Some(journal) = &mut state.journal {
            journal.record(step, conditions.net_load_w, request_w, deliverable_w, flow);
        }
        Ok(())
    }

    /// Finishes the journal, and ends the choices that will now never be judged.
    pub(super) async fn conclude(&self, step_s: f64) {
        self.lock().trials = super::actions::Trials::new(self.0.bank.len());
        let rules = self.0.controller.rules().await.unwrap_or_default();
        match &mut self.lock().journal {
            Some(journal) => journal.conclude(step_s, &rules),
            None => tracing::info!("the simulation has come to its end"),
        }
    }
}

struct Replay {
    profile: Arc<Profile>,
    end_s: f64,
    speed: f64,
}

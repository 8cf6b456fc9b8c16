//! The first paper's battery: a few modules, each of which charges, discharges or rests in a period.
//!
//! Its one action is `operate(Settings)`, with a rate of 1, 0 or -1 for each module.

mod demand;
mod faults;
mod meters;
mod module;
mod saved;
mod settings;

use std::sync::Arc;

use actix::Addr;
use futures_util::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use rand::{RngExt, SeedableRng};
use serde::Serialize;

pub use settings::BatterySettings;

use self::meters::Meters;
use self::module::{Command, Module, ModuleActor, Reading};
use self::saved::Saved;
use self::settings::{Change, Kind};
use crate::term::{Term, symbol};
use crate::world::Random;
use crate::world::{Record, RunningWorld, WorldFault, WorldFaultKind};
use crate::{ActionFuture, AgentHandle, Error, Failure, FromTerm, Outcome, World};

#[derive(Clone)]
struct Battery(Arc<Shared>);

struct Shared {
    settings: BatterySettings,
    world: World,
    controller: AgentHandle,
    modules: Vec<Addr<ModuleActor>>,
    meters: Option<Meters>,
    state: Mutex<State>,
}

#[derive(Serialize)]
struct State {
    /// As each last reported itself.
    modules: Vec<Module>,
    total_failure: bool,
    noise: f64,
    requests: u64,
    operations: u64,
    /// Whether the meter's last reading was wrong.
    misread: bool,
    #[serde(skip)]
    meter_random: Random,
    /// Whether each request was met, if that is being recorded.
    #[serde(skip)]
    outcomes: Option<Vec<bool>>,
}

impl Battery {
    fn start(settings: BatterySettings, world: World, recording: bool) -> Result<Self, Error> {
        let Saved { modules, total_failure, noise, requests, operations } =
            Saved::load(&world, &settings)?;
        // A resumed battery does not replay the draws that it began with.
        let seed = |stream| world.seed(stream).wrapping_add(requests);
        let state = State {
            modules,
            total_failure,
            noise,
            requests,
            operations,
            misread: false,
            meter_random: Random::seed_from_u64(seed("meter")),
            outcomes: recording.then(Vec::new),
        };
        let meters =
            world.registry().map(|registry| Meters::new(registry, settings.modules)).transpose()?;
        for (index, &state) in state.modules.iter().enumerate() {
            meters.iter().for_each(|meters| meters.read(index, &Reading { delivered: 0, state }));
        }
        let (controller, modules) = (
            world.agent(&settings.controller)?,
            (0..).zip(&state.modules).map(|(index, module)| module.start(&world, index)).collect(),
        );
        controller.perceive([
            Term::structure(symbol!("modules"), [settings.modules.into()]),
            Term::structure(symbol!("capacity"), [f64::from(settings.capacity).into()]),
        ])?;
        let battery = Self(Arc::new(Shared {
            settings,
            world: world.clone(),
            controller,
            modules,
            meters,
            state: Mutex::new(state),
        }));
        battery.report(None)?;
        world.spawn(battery.clone().serve_demand(seed("demand")));
        Ok(battery)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    /// Sends commands to modules all at once, and gives the sum of what they delivered.
    async fn command(
        &self,
        commands: impl Iterator<Item = (usize, Command)>,
    ) -> Result<i32, Failure> {
        let replies: Vec<_> =
            commands.map(|(index, command)| (index, self.0.modules[index].send(command))).collect();
        let mut delivered = Ok(0);
        for (index, reply) in replies {
            let silent = |_| Failure::unavailable(format!("module {} does not answer", index + 1));
            // The others have acted even if one has not, so all their readings are taken.
            match reply.await.map_err(silent).flatten() {
                Ok(reading) => {
                    self.0.meters.iter().for_each(|meters| meters.read(index, &reading));
                    self.state().modules[index] = reading.state;
                    delivered = delivered.map(|sum| sum + reading.delivered);
                }
                Err(failure) => delivered = Err(Failure { in_doubt: true, ..failure }),
            }
        }
        self.save();
        delivered.inspect_err(|_| drop(self.report(None)))
    }

    async fn operate(self, action: Term) -> Outcome {
        let valid = |rates: &Vec<i32>| {
            rates.len() == self.0.modules.len() && rates.iter().all(|rate| (-1..=1).contains(rate))
        };
        let rates = Vec::from_term(&action.arguments()[0]).filter(valid);
        let rates = rates.ok_or_else(|| {
            Failure::new("`operate` takes a list with 1, 0 or -1 for each module")
        })?;
        let used = rates.into_iter().enumerate().filter(|(_, rate)| *rate != 0);
        let delivered =
            self.command(used.map(|(index, rate)| (index, Command::Operate(rate)))).await?;
        self.0.meters.iter().for_each(|meters| meters.operations.inc());
        let (total_failure, misread) = {
            let mut state = self.state();
            state.operations += 1;
            state.misread = state.meter_random.random::<f64>() < state.noise;
            (state.total_failure, state.misread)
        };
        self.report(Some(delivered + i32::from(misread)))
            .map_err(|error| Failure::in_doubt(error.to_string()))?;
        if total_failure { Err(Failure::new("the battery is cut off")) } else { Ok(action) }
    }

    /// Tells the controller the charges, the rates that they would allow a healthy battery, and the meter.
    fn report(&self, delivered: Option<i32>) -> Result<(), Error> {
        let modules = &self.state().modules;
        let mut rates = [0, 0];
        let mut reach = vec![Term::structure(symbol!("rates"), rates.map(Term::from))];
        for module in modules {
            rates = [
                rates[0] - i32::from(module.charge > 0),
                rates[1] + i32::from(module.charge < module.rated),
            ];
            reach.push(Term::structure(symbol!("rates"), rates.map(Term::from)));
        }
        let charges = Term::list(modules.iter().map(|module| f64::from(module.charge).into()));
        let percepts = [
            Term::structure(symbol!("charges"), [charges]),
            Term::structure(symbol!("reach"), [Term::list(reach)]),
        ];
        let meter = delivered.map(|rate| Term::structure(symbol!("delivered"), [rate.into()]));
        self.0.controller.perceive(percepts.into_iter().chain(meter))
    }

    async fn change(&self, change: &Change) {
        {
            let mut state = self.state();
            match change.change {
                Kind::TotalFailure => state.total_failure = true,
                Kind::Repair if change.module.is_none() => state.total_failure = false,
                Kind::Noise => state.noise = change.share.unwrap_or_default(),
                _ => {}
            }
            if state.outcomes.is_none() {
                tracing::info!("request {}: {change}; the controller is not told", state.requests);
            }
        }
        self.0.world.announce(&change.to_string());
        self.0.meters.iter().for_each(|meters| meters.changed(change.change));
        let affected = change.module.map_or(0..self.0.modules.len(), |module| module - 1..module);
        let changed =
            self.command(affected.map(|index| (index, Command::Apply(change.clone())))).await;
        if let Err(error) = changed.map_err(Error::from).and_then(|_| self.report(None)) {
            tracing::warn!("the change did not reach everyone: {error}");
        }
    }
}

impl RunningWorld for Battery {
    fn act(&self, _: &str, action: Term) -> ActionFuture {
        Box::pin(self.clone().operate(action))
    }

    fn state(&self) -> serde_json::Value {
        serde_json::json!(*Battery::state(self))
    }

    fn inject(&self, change: serde_json::Value) -> BoxFuture<'static, Result<(), String>> {
        let battery = self.clone();
        Box::pin(async move {
            let change: Change =
                serde_json::from_value(change).map_err(|error| error.to_string())?;
            if let Some(problem) = change.problems(&battery.0.settings).pop() {
                return Err(format!("{}: {}", problem.path, problem.message));
            }
            battery.change(&change).await;
            Ok(())
        })
    }

    fn fault(&self, kind: WorldFaultKind, random: &mut Random) -> Option<WorldFault> {
        Some(self.0.settings.fault(kind, random))
    }

    fn record(&self) -> Record {
        let state = Battery::state(self);
        demand::record(state.outcomes.as_deref().unwrap_or_default(), state.operations)
    }
}

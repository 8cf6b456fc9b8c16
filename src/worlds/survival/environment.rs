//! The simulation as an agent's environment: paced, stored, measured and recorded.
//!
//! It moves only when its agent acts, so neither the pace nor a link changes what happens.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::adviser::{Adviser, NO_PLANNER};
use super::meters::Meters;
use super::settings::Change;
use super::simulation::{Simulation, Snapshot};
use super::{Action, Metrics, Outcome, Settings, score};
use crate::term::{Symbol, Term, symbol};
use crate::world::Random;
use crate::world::{Iterations, Record, RunningWorld, WorldFault, WorldFaultKind};
use crate::{ActionFuture, AgentHandle, Error, Failure, World};

/// The name of its state in the store.
const SAVED: &str = "survival";

#[derive(Clone)]
pub struct Survival(Arc<Shared>);

struct Shared {
    settings: Settings,
    world: World,
    agent: AgentHandle,
    meters: Option<Meters>,
    iterations: Iterations,
    state: Mutex<State>,
}

struct State {
    simulation: Simulation,
    adviser: Option<Adviser>,
    totals: Totals,
    /// When the ticks of the last action will have passed, if the world is paced.
    due: Option<Instant>,
    /// Each iteration's metrics, if they are being recorded.
    recorded: Option<Vec<Metrics>>,
}

/// Over all the iterations that have ended, before a restart too.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Totals {
    iterations: u64,
    wins: u64,
    deaths: u64,
    kills: u64,
}

impl Survival {
    pub fn start(
        settings: Settings,
        adviser: Option<Adviser>,
        world: World,
        recording: bool,
    ) -> Result<Self, Error> {
        let fresh = || (Snapshot::first(world.seed("survival")), Totals::default());
        let (snapshot, totals) = world.load(SAVED)?.unwrap_or_else(fresh);
        let simulation = Simulation::resume(settings.clone(), snapshot);
        let recorded = recording.then(Vec::new);
        let survival = Self(Arc::new(Shared {
            agent: world.agent(&settings.agent)?,
            meters: world.registry().map(Meters::new).transpose()?,
            iterations: Iterations::new(&world, &settings.agent)?,
            state: Mutex::new(State { simulation, adviser, totals, due: None, recorded }),
            settings,
            world,
        }));
        survival.report(&mut survival.state(), None)?;
        Ok(survival)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    async fn perform(self, action: Term) -> crate::Outcome {
        let due = self.state().due;
        if let Some(due) = due {
            tokio::time::sleep_until(due).await;
        }
        let state = &mut *self.state();
        let ended = state.simulation.metrics().outcome.is_some();
        let done = match action.functor().map_or("", Symbol::as_str) {
            "consult" => return state.consult(),
            // Any action leaves an iteration that has ended, so that no program gets stuck in one.
            _ if ended => self.next_iteration(state).map(|()| true),
            "next_iteration" => return Err(Failure::new("the iteration has not ended")),
            _ => self.step(state, Action::try_from(&action).map_err(Failure::new)?),
        };
        match done {
            Ok(true) => Ok(action),
            Ok(false) => Err(Failure::new("no such predator is in sight, or no such food known")),
            Err(error) => Err(Failure::in_doubt(error.to_string())),
        }
    }

    fn step(&self, state: &mut State, action: Action) -> Result<bool, Error> {
        let before = state.simulation.metrics().ticks;
        let done = state.simulation.act(action);
        let ticks = f64::from(state.simulation.metrics().ticks - before);
        let taken = Duration::from_secs_f64(ticks / self.0.settings.ticks_per_second);
        state.due = (!taken.is_zero()).then(|| Instant::now() + taken);
        self.report(state, Some(action)).map(|()| done)
    }

    fn next_iteration(&self, state: &mut State) -> Result<(), Error> {
        let Some(ended) = state.simulation.next_iteration() else { return Ok(()) };
        let totals = &mut state.totals;
        totals.iterations += 1;
        totals.wins += u64::from(ended.outcome == Some(Outcome::Won));
        totals.deaths += u64::from(ended.outcome == Some(Outcome::Died));
        totals.kills += u64::from(ended.kills);
        self.0.meters.iter().for_each(|meters| meters.count(&ended));
        self.0.iterations.count(ended.outcome == Some(Outcome::Won));
        let change = self.0.settings.due(ended.iteration);
        change.iter().for_each(|change| self.0.world.announce(&change.to_string()));
        match &mut state.recorded {
            Some(recorded) => recorded.push(ended),
            None => {
                tracing::info!("{ended}");
                change.iter().for_each(|change| tracing::info!("{change}; the agent is not told"));
            }
        }
        self.report(state, None)
    }

    /// Saves the world, and shows it to the agent or, after the last iteration, stops.
    fn report(&self, state: &mut State, after: Option<Action>) -> Result<(), Error> {
        let Shared { settings, world, agent, meters, .. } = &*self.0;
        world.save(SAVED, || (state.simulation.snapshot().clone(), state.totals));
        if settings.iterations.is_some_and(|last| state.totals.iterations >= last) {
            world.stop();
            return Ok(());
        }
        let view = state.simulation.view();
        meters.iter().for_each(|meters| meters.health.set(view.health.into()));
        let chances = state.adviser.as_mut().and_then(|adviser| adviser.observe(after, &view));
        agent.perceive_only(view.percepts().chain(chances.into_iter().flatten()))
    }
}

impl State {
    fn consult(&self) -> crate::Outcome {
        let none = || Failure::new(NO_PLANNER);
        let advice = self.adviser.as_ref().ok_or_else(none)?.advise(&self.simulation.view());
        Ok(Term::structure(symbol!("consult"), [Term::atom(advice.name())]))
    }
}

impl RunningWorld for Survival {
    fn act(&self, agent: &str, action: Term) -> ActionFuture {
        let own = &self.0.settings.agent;
        if agent != own {
            let stranger = Failure::new(format!("only `{own}` has a body in this world"));
            return Box::pin(std::future::ready(Err(stranger)));
        }
        Box::pin(self.clone().perform(action))
    }

    fn state(&self) -> serde_json::Value {
        let State { simulation, totals, .. } = &*Survival::state(self);
        let (view, (predators, food)) = (simulation.view(), simulation.population());
        serde_json::json!({
            "iteration": view.iteration,
            "ticks": simulation.metrics().ticks,
            "health": view.health,
            "danger": view.danger,
            "kills": view.kills,
            "ended": totals,
            "predators": predators,
            "food": food,
        })
    }

    fn inject(&self, change: serde_json::Value) -> BoxFuture<'static, Result<(), String>> {
        let inject = |change: Change| {
            if let Some(problem) = change.problems().pop() {
                return Err(format!("{}: {}", problem.path, problem.message));
            }
            self.0.world.announce(&change.to_string());
            Survival::state(self).simulation.inject(change);
            Ok(())
        };
        let change = serde_json::from_value(change).map_err(|error| error.to_string());
        Box::pin(std::future::ready(change.and_then(inject)))
    }

    /// Other predators. The agent's senses never lie.
    fn fault(&self, kind: WorldFaultKind, random: &mut Random) -> Option<WorldFault> {
        let mut strength = || random.random_range(1..=6);
        let predator = |_| serde_json::json!({ "health": strength(), "damage": strength() });
        let usual = &self.0.settings.predators;
        let others: Vec<_> = usual.iter().map(predator).collect();
        matches!(kind, WorldFaultKind::Change).then(|| WorldFault {
            change: serde_json::json!({ "predators": others }),
            repair: Some(serde_json::json!({ "predators": usual })),
        })
    }

    fn record(&self) -> Record {
        score::record(Survival::state(self).recorded.as_deref().unwrap_or_default())
    }

    fn playback(&self, title: &str) -> Option<String> {
        Survival::state(self).simulation.playback(title)
    }
}

//! The `[survival]` section of a deployment, and the changes that its schedule can make.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::adviser::{Adviser, NO_PLANNER, PlannerKind};
use super::environment::Survival;
use super::planning::PlanningError;
use crate::world::{Action, Problem, RunningWorld, WorldSettings};
use crate::{Error, Program, World};

/// Routes between all pairs of cells are cached; at this side they take up to 32 MB.
const MAX_SIZE: u32 = 64;
/// Of predators, food sites or refuges: what is in sight is kept as the bits of one word.
pub const MAX_ENTITIES: usize = 32;
/// The planners' models have states for each level of health.
const MAX_HEALTH: u32 = 30;
/// A snapshot grows with the length of an iteration.
const MAX_TICKS: u32 = 20_000;
/// Of iterations to play back, a predator's health or a site's meals: more than anyone needs.
const MAX_COUNT: u32 = 1_000;
/// At its pace an action must end well within its deadline, across the link too.
const MAX_ACTION_SECONDS: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Predator {
    /// The blows that it takes to kill it.
    pub health: u32,
    /// The health that each of its bites takes.
    pub damage: u32,
}

/// The food at the start of an iteration.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Food {
    /// How many places have food.
    pub sites: usize,
    /// The meals at each site.
    pub units: u32,
    /// The health that a meal restores.
    pub nourishment: u32,
}

impl Default for Food {
    fn default() -> Self {
        Self { sites: 4, units: 2, nourishment: 3 }
    }
}

/// A change to the world, of which the agent is not told.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    /// The number of iterations before it.
    #[serde(default)]
    pub at: u64,
    /// The predators from then on.
    pub predators: Option<Vec<Predator>>,
    /// The food from then on.
    pub food: Option<Food>,
}

/// A world: a simulated terrain with predators and food.
#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SurvivalSettings {
    /// The agent that has the body.
    pub agent: String,
    /// How many iterations to play, if not for ever.
    pub iterations: Option<u64>,
    /// With `inf`, actions take no time.
    pub ticks_per_second: f64,
    /// What answers `consult`.
    pub planner: Option<PlannerKind>,
    /// How many of the latest iterations can be played back.
    pub playback_iterations: usize,
    /// The side of the square map, in cells.
    pub size: u32,
    /// The height of the highest hill, in cell widths.
    pub relief: f64,
    /// The greatest rise or drop that one step can take.
    pub climb: f64,
    /// How far the agent sees, in cells.
    pub sight: u32,
    /// How far away `explore` may pick its destination, in cells.
    pub explore_radius: u32,
    /// The agent's health at the start, and at most.
    pub health: u32,
    /// The chance that the agent's blow lands.
    pub hit_chance: f64,
    /// The chance that a predator's bite lands.
    pub bite_chance: f64,
    /// The chance that a chasing predator takes a step in a tick. The agent always does.
    pub predator_speed: f64,
    /// How far a predator sees, in cells.
    pub predator_sight: u32,
    /// How many places there are to flee to.
    pub refuges: usize,
    /// When an iteration ends, if nobody has won.
    pub time_limit_ticks: u32,
    /// The longest that one action lasts.
    pub action_ticks: u32,
    /// The predators at the start of an iteration.
    pub predators: Vec<Predator>,
    pub food: Food,
    /// Changes to the predators and the food.
    pub schedule: Vec<Change>,
    /// The schedule starts again, from the first predators and food, after this many iterations.
    pub repeat_every: Option<u64>,
    /// The planner is solved once, for all the runs of an experiment.
    #[serde(skip)]
    pub(super) solved: OnceLock<Result<Adviser, PlanningError>>,
}

impl Default for SurvivalSettings {
    fn default() -> Self {
        let predators = [(2, 1), (3, 1), (4, 2), (5, 2), (4, 3), (5, 3)];
        Self {
            agent: "survivor".into(),
            iterations: None,
            ticks_per_second: 100.0,
            planner: None,
            playback_iterations: 20,
            size: 28,
            relief: 14.0,
            climb: 1.2,
            sight: 7,
            explore_radius: 14,
            health: 10,
            hit_chance: 0.75,
            bite_chance: 0.3,
            predator_speed: 0.6,
            predator_sight: 5,
            refuges: 2,
            time_limit_ticks: 900,
            action_ticks: 12,
            predators: predators.map(|(health, damage)| Predator { health, damage }).into(),
            food: Food::default(),
            schedule: Vec::new(),
            repeat_every: None,
            solved: OnceLock::new(),
        }
    }
}

impl Change {
    pub(super) fn problems(&self) -> Vec<Problem> {
        let empty = self.predators.is_none() && self.food.is_none();
        let empty = empty.then(|| Problem::new("at", "a change needs `predators`, `food` or both"));
        let predators = self.predators.iter().flat_map(|all| predator_problems(all));
        predators.chain(self.food.iter().flat_map(Food::problems)).chain(empty).collect()
    }

    /// This change, with what it leaves alone taken from an earlier one.
    pub(super) fn over(self, earlier: Self) -> Self {
        let (predators, food) = (self.predators.or(earlier.predators), self.food.or(earlier.food));
        Self { at: self.at, predators, food }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let predators = self.predators.as_ref().map(|all| {
            let bites: Vec<_> = all.iter().map(|predator| predator.damage.to_string()).collect();
            format!("the predators now bite for {}", bites.join(", "))
        });
        let food = self.food.map(|Food { sites, units, nourishment }| {
            format!("the food is now {sites} × {units} meals that heal {nourishment}")
        });
        f.write_str(&predators.into_iter().chain(food).collect::<Vec<_>>().join(" and "))
    }
}

impl Food {
    fn problems(&self) -> impl Iterator<Item = Problem> {
        let problems = [
            Problem::range("food.sites", self.sites, 0..=MAX_ENTITIES),
            Problem::range("food.units", self.units, 0..=MAX_COUNT),
            Problem::range("food.nourishment", self.nourishment, 0..=MAX_HEALTH),
        ];
        problems.into_iter().flatten()
    }
}

fn predator_problems(predators: &[Predator]) -> impl Iterator<Item = Problem> {
    let count = (!(1..=MAX_ENTITIES).contains(&predators.len())).then(|| {
        Problem::new("predators", format!("there must be from 1 to {MAX_ENTITIES} predators"))
    });
    let each = predators.iter().enumerate().flat_map(|(index, predator)| {
        let own = [
            Problem::range("health", predator.health, 1..=MAX_COUNT),
            Problem::range("damage", predator.damage, 0..=MAX_HEALTH),
        ];
        own.into_iter().flatten().map(move |it| it.under(format!("predators.{index}")))
    });
    count.into_iter().chain(each)
}

impl SurvivalSettings {
    fn place_in_schedule(&self, finished: u64) -> u64 {
        self.repeat_every.map_or(finished, |cycle| finished % cycle)
    }

    /// The change to make when so many iterations have ended.
    pub(super) fn due(&self, finished: u64) -> Option<Change> {
        let now = self.place_in_schedule(finished);
        let again = (now == 0).then(|| Change {
            at: 0,
            predators: Some(self.predators.clone()),
            food: Some(self.food),
        });
        self.schedule.iter().find(|change| change.at == now).cloned().or(again)
    }

    /// The predators and the food when so many iterations have ended.
    pub(super) fn population<'a>(
        &'a self,
        finished: u64,
        injected: &'a Change,
    ) -> (&'a [Predator], Food) {
        let now = self.place_in_schedule(finished);
        let past = || self.schedule.iter().filter(|it| it.at <= now).chain([injected]).rev();
        (
            past().find_map(|change| change.predators.as_ref()).unwrap_or(&self.predators),
            past().find_map(|change| change.food).unwrap_or(self.food),
        )
    }
}

impl WorldSettings for SurvivalSettings {
    fn problems(&self, agents: &[String]) -> Vec<Problem> {
        let count = |path, count: Option<u64>| Problem::range(path, count?, 1..=u64::MAX >> 1);
        let slowest = f64::from(self.action_ticks.max(1)) / MAX_ACTION_SECONDS;
        let absent = format!("the survival world needs an agent called `{}`", self.agent);
        let own = [
            (!agents.contains(&self.agent)).then(|| Problem::new("agent", absent)),
            count("iterations", self.iterations),
            count("repeat_every", self.repeat_every),
            Problem::range("ticks_per_second", self.ticks_per_second, slowest..=f64::INFINITY),
            Problem::range("playback_iterations", self.playback_iterations, 0..=MAX_COUNT as usize),
            Problem::range("size", self.size, 12..=MAX_SIZE),
            Problem::range("relief", self.relief, 0.0..=50.0),
            Problem::range("climb", self.climb, 0.1..=50.0),
            Problem::range("sight", self.sight, 2..=MAX_SIZE),
            Problem::range("explore_radius", self.explore_radius, 1..=MAX_SIZE),
            Problem::range("health", self.health, 1..=MAX_HEALTH),
            Problem::range("hit_chance", self.hit_chance, 0.01..=1.0),
            Problem::range("bite_chance", self.bite_chance, 0.0..=1.0),
            Problem::range("predator_speed", self.predator_speed, 0.0..=1.0),
            Problem::range("predator_sight", self.predator_sight, 2..=MAX_SIZE),
            Problem::range("refuges", self.refuges, 1..=MAX_ENTITIES),
            Problem::range("time_limit_ticks", self.time_limit_ticks, 1..=MAX_TICKS),
            Problem::range("action_ticks", self.action_ticks, 1..=MAX_TICKS),
        ];
        let mut problems: Vec<Problem> = own.into_iter().flatten().collect();
        problems.extend(predator_problems(&self.predators).chain(self.food.problems()));
        let (mut earliest, latest) = (0, self.repeat_every.unwrap_or(u64::MAX).saturating_sub(1));
        for (index, change) in self.schedule.iter().enumerate() {
            let early = (change.at < earliest)
                .then(|| Problem::new("at", "each change must come later than the one before"));
            let time = early.or(Problem::range("at", change.at, 0..=latest));
            let own = change.problems().into_iter().chain(time);
            problems.extend(own.map(|it| it.under(format!("schedule.{index}"))));
            earliest = change.at.saturating_add(1);
        }
        problems
    }

    fn lacks(&self, program: &Program) -> Option<&'static str> {
        (self.planner.is_none() && program.calls("consult")).then_some(NO_PLANNER)
    }

    fn actions(&self) -> Vec<Action> {
        let plain =
            ["explore", "flee", "next_iteration", "attack", "eat"].map(|it| Action::new(it, 0));
        plain.into_iter().chain(["attack", "eat", "consult"].map(|it| Action::new(it, 1))).collect()
    }

    fn ends(&self) -> bool {
        self.iterations.is_some()
    }

    fn is_simulated(&self) -> bool {
        true
    }

    fn start(&self, world: World, recording: bool) -> Result<Arc<dyn RunningWorld>, Error> {
        let solve = |kind| self.solved.get_or_init(|| Adviser::solve(kind, self)).clone();
        let adviser = self.planner.map(solve).transpose();
        let adviser = adviser.map_err(|error| Error::Start(error.to_string()))?;
        Ok(Arc::new(Survival::start(self.clone(), adviser, world, recording)?))
    }
}

//! The rules of one iteration, a tick at a time: first the agent moves, then each predator.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::settings::{Food, Predator};
use super::terrain::{Cell, Terrain};
use super::{Action, Metrics, Outcome, Settings, Sighting, View};
use crate::world::Random;

/// A predator stays in sight this long after it was last seen, so that the edge of a hill does
/// not make it flicker.
const TRACKING_TICKS: u32 = 3;
/// How far a predator strays from its den when it is not chasing.
const TERRITORY_STEPS: u32 = 3;
/// The chance that it takes a step in a tick then.
const ROAMING_SPEED: f64 = 0.3;
/// The draws for a random place that suits, after which any will do.
const PLACEMENT_ATTEMPTS: usize = 32;

pub(super) struct LivePredator {
    pub cell: Cell,
    pub health: u32,
    pub damage: u32,
    den: Cell,
    tracked_until: u32,
}

pub(super) struct Site {
    pub cell: Cell,
    pub units: u32,
    pub known: bool,
}

/// What a tick did for the action under way.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Continuing,
    Finished,
    Impossible,
}

/// What stays the same from one iteration to the next.
pub(super) struct Stage {
    pub settings: Settings,
    pub terrain: Terrain,
    pub refuges: Vec<Cell>,
}

impl Stage {
    pub fn new(settings: Settings, random: &mut Random) -> Self {
        let terrain = Terrain::generate(&settings, random);
        let mut stage = Self { settings, terrain, refuges: Vec::new() };
        stage.refuges = stage.scatter(stage.settings.refuges, stage.settings.size / 2, &[], random);
        stage
    }

    fn place(&self, random: &mut Random, suits: impl Fn(Cell) -> bool) -> Cell {
        let mut draw = || self.terrain.ground.choose(random).copied().unwrap_or_default();
        (0..PLACEMENT_ATTEMPTS).map(|_| draw()).find(|&cell| suits(cell)).unwrap_or_else(draw)
    }

    /// Places that are, if there is room, more than `gap` from each other and from those in `avoid`.
    fn scatter(&self, count: usize, gap: u32, avoid: &[Cell], random: &mut Random) -> Vec<Cell> {
        let mut cells = Vec::with_capacity(count);
        for _ in 0..count {
            cells.push(self.place(random, |cell| {
                let apart = |&other| self.terrain.squared_distance(cell, other) > gap * gap;
                cells.iter().chain(avoid).all(apart)
            }));
        }
        cells
    }
}

pub(super) struct Iteration {
    pub cell: Cell,
    pub health: u32,
    pub live_predators: Vec<LivePredator>,
    pub sites: Vec<Site>,
    pub metrics: Metrics,
    pub action: Option<Action>,
    nourishment: u32,
    destination: Option<Cell>,
    random: Random,
}

impl Iteration {
    pub fn new(
        stage: &Stage,
        (predators, food): (&[Predator], Food),
        number: u64,
        previous_ticks: Option<u32>,
        mut random: Random,
    ) -> Self {
        let settings = &stage.settings;
        let cell = stage.place(&mut random, |_| true);
        let dens = stage.scatter(predators.len(), settings.predator_sight, &[cell], &mut random);
        let live_predators = predators.iter().zip(dens).map(|(predator, den)| LivePredator {
            cell: den,
            health: predator.health,
            damage: predator.damage,
            den,
            tracked_until: 0,
        });
        let sites = stage.scatter(food.sites, settings.sight, &[], &mut random).into_iter();
        let predators = predators.len() as u32;
        let mut iteration = Self {
            cell,
            health: settings.health,
            live_predators: live_predators.collect(),
            sites: sites.map(|cell| Site { cell, units: food.units, known: false }).collect(),
            metrics: Metrics { iteration: number, previous_ticks, predators, ..Metrics::default() },
            action: None,
            nourishment: food.nourishment,
            destination: None,
            random,
        };
        iteration.look(stage);
        iteration
    }

    pub fn tick(&mut self, stage: &Stage, action: Action) -> Progress {
        let progress = match action {
            Action::Explore => self.explore(stage),
            Action::Attack(target) => self.attack(stage, target),
            Action::Eat(target) => self.eat(stage, target),
            Action::Flee => self.flee(stage),
        };
        self.action = Some(action);
        self.move_predators(stage);
        self.metrics.ticks += 1;
        self.look(stage);
        self.metrics.outcome = if self.health == 0 {
            Some(Outcome::Died)
        } else if self.metrics.kills == self.metrics.predators {
            Some(Outcome::Won)
        } else {
            (self.metrics.ticks >= stage.settings.time_limit_ticks).then_some(Outcome::TimedOut)
        };
        progress
    }

    /// Takes a step, out of reach of the predators in sight if it can, and says whether the agent
    /// has arrived.
    fn walk(&mut self, stage: &Stage, destination: Cell) -> bool {
        let risky = |cell| {
            let reaches = |live_predator| {
                self.in_sight(live_predator) && stage.terrain.touches(live_predator.cell, cell)
            };
            cell != destination && self.live_predators.iter().any(reaches)
        };
        self.cell = stage.terrain.towards_avoiding(self.cell, destination, risky);
        self.cell == destination
    }

    fn explore(&mut self, stage: &Stage) -> Progress {
        let (here, radius) = (self.cell, stage.settings.explore_radius);
        let resumed = self.destination.filter(|_| self.action == Some(Action::Explore));
        let destination = resumed.unwrap_or_else(|| {
            let near = |cell| stage.terrain.squared_distance(here, cell) <= radius * radius;
            let nearby: Vec<_> = stage.terrain.ground.iter().filter(|&&cell| near(cell)).collect();
            nearby.choose(&mut self.random).map_or(here, |&&cell| cell)
        });
        self.destination = (!self.walk(stage, destination)).then_some(destination);
        Progress::Continuing
    }

    fn attack(&mut self, stage: &Stage, target: Option<usize>) -> Progress {
        let Some(index) = pick(self.predators(stage), target) else { return Progress::Impossible };
        let live_predator = &mut self.live_predators[index];
        // The way round a hill may lose sight of the quarry, but not its trail.
        live_predator.tracked_until = self.metrics.ticks + TRACKING_TICKS;
        if !stage.terrain.touches(self.cell, live_predator.cell) {
            self.cell = stage.terrain.towards(self.cell, live_predator.cell);
            return Progress::Continuing;
        }
        self.metrics.attacks += 1;
        if self.random.random_bool(stage.settings.hit_chance) {
            self.metrics.hits += 1;
            live_predator.health -= 1;
        }
        if live_predator.health > 0 {
            return Progress::Continuing;
        }
        self.metrics.kills += 1;
        Progress::Finished
    }

    fn eat(&mut self, stage: &Stage, target: Option<usize>) -> Progress {
        let Some(index) = pick(self.food(stage), target) else { return Progress::Impossible };
        if self.cell != self.sites[index].cell {
            self.walk(stage, self.sites[index].cell);
            return Progress::Continuing;
        }
        self.sites[index].units -= 1;
        self.metrics.meals += 1;
        self.health = (self.health + self.nourishment).min(stage.settings.health);
        Progress::Finished
    }

    fn flee(&mut self, stage: &Stage) -> Progress {
        let nearest = stage.refuges.iter().min_by_key(|&&to| stage.terrain.steps(self.cell, to));
        let Some(&refuge) = nearest.filter(|&&refuge| refuge != self.cell) else {
            // Hiding in a refuge passes the time, and is no new flight.
            return Progress::Continuing;
        };
        self.metrics.flights += u32::from(self.action != Some(Action::Flee));
        if !self.walk(stage, refuge) {
            return Progress::Continuing;
        }
        self.metrics.escapes += 1;
        Progress::Finished
    }

    /// A refuge protects only an agent that is not fighting from it.
    fn sheltered(&self, stage: &Stage) -> bool {
        stage.refuges.contains(&self.cell) && !matches!(self.action, Some(Action::Attack(_)))
    }

    fn move_predators(&mut self, stage: &Stage) {
        let Stage { settings, terrain, .. } = stage;
        let exposed = !self.sheltered(stage);
        for live_predator in
            self.live_predators.iter_mut().filter(|live_predator| live_predator.health > 0)
        {
            if exposed && terrain.sees(live_predator.cell, self.cell, settings.predator_sight) {
                if terrain.touches(live_predator.cell, self.cell) {
                    if self.random.random_bool(settings.bite_chance) {
                        self.health = self.health.saturating_sub(live_predator.damage);
                    }
                } else if self.random.random_bool(settings.predator_speed) {
                    live_predator.cell = terrain.towards(live_predator.cell, self.cell);
                }
            } else if terrain.steps(live_predator.cell, live_predator.den) > TERRITORY_STEPS {
                live_predator.cell = terrain.towards(live_predator.cell, live_predator.den);
            } else if self.random.random_bool(ROAMING_SPEED) {
                let next = terrain.neighbours(live_predator.cell).choose(&mut self.random);
                live_predator.cell = next.copied().unwrap_or(live_predator.cell);
            }
        }
    }

    fn look(&mut self, stage: &Stage) {
        let sees = |cell| stage.terrain.sees(self.cell, cell, stage.settings.sight);
        for live_predator in self
            .live_predators
            .iter_mut()
            .filter(|live_predator| live_predator.health > 0 && sees(live_predator.cell))
        {
            live_predator.tracked_until = self.metrics.ticks + TRACKING_TICKS;
        }
        for site in &mut self.sites {
            site.known = site.known || sees(site.cell);
        }
    }

    pub fn in_sight(&self, live_predator: &LivePredator) -> bool {
        live_predator.health > 0 && live_predator.tracked_until > self.metrics.ticks
    }

    fn sighting(&self, stage: &Stage, index: usize, cell: Cell) -> Sighting {
        Sighting { index, distance: stage.terrain.steps(self.cell, cell) }
    }

    fn predators(&self, stage: &Stage) -> impl Iterator<Item = Sighting> {
        let seen = self
            .live_predators
            .iter()
            .enumerate()
            .filter(|(_, live_predator)| self.in_sight(live_predator));
        seen.map(|(index, live_predator)| self.sighting(stage, index, live_predator.cell))
    }

    fn food(&self, stage: &Stage) -> impl Iterator<Item = Sighting> {
        let known = self.sites.iter().enumerate().filter(|(_, site)| site.known && site.units > 0);
        known.map(|(index, site)| self.sighting(stage, index, site.cell))
    }

    pub fn danger(&self, stage: &Stage) -> u32 {
        let threat = |predator: Sighting| match predator.distance {
            0..=2 => 3,
            3..=5 => 2,
            _ => 1,
        };
        if self.sheltered(stage) { 0 } else { self.predators(stage).map(threat).sum() }
    }

    /// What an agent would want to think again about, if it changed.
    pub fn decision_inputs(&self, stage: &Stage) -> [u32; 4] {
        let bit = |sighting: Sighting| 1 << sighting.index;
        let (predators, food) = (self.predators(stage).map(bit), self.food(stage).map(bit));
        [self.health, self.danger(stage), predators.sum(), food.sum()]
    }

    pub fn view(&self, stage: &Stage) -> View {
        View {
            iteration: self.metrics.iteration,
            health: self.health,
            danger: self.danger(stage),
            kills: self.metrics.kills,
            sheltered: self.sheltered(stage),
            predators: nearest_first(self.predators(stage)),
            food: nearest_first(self.food(stage)),
            ended: self.metrics.outcome,
        }
    }
}

fn nearest_first(sightings: impl Iterator<Item = Sighting>) -> Vec<Sighting> {
    let mut sightings: Vec<_> = sightings.collect();
    sightings.sort_by_key(|sighting| sighting.distance);
    sightings
}

/// The one that was asked for, or else the nearest.
fn pick(sightings: impl Iterator<Item = Sighting>, target: Option<usize>) -> Option<usize> {
    let wanted = sightings.filter(|sighting| target.is_none_or(|index| index == sighting.index));
    wanted.min_by_key(|sighting| sighting.distance).map(|sighting| sighting.index)
}

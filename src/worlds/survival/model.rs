//! A small model of the world for the planners to solve, in which a step is one action.
//!
//! It is built from the settings as they are before any change. It knows no map: the chances of
//! meeting, finding and arriving are round figures for the default one.

use super::planning::{Mdp, PlanningError, Transition};
use super::{Action, Predator, Settings, View};

pub(super) const ACTIONS: [Action; 4] =
    [Action::Explore, Action::Attack(None), Action::Eat(None), Action::Flee];

/// An iteration takes about a hundred actions.
const DISCOUNT: f64 = 0.98;
const KILL_REWARD: f64 = 1.0;
/// Dying also forfeits the kills to come, which the values account for.
const DEATH_REWARD: f64 = -1.0;
/// An action that cannot be done wastes a tick.
const FUTILE_REWARD: f64 = -0.05;
/// The chance that a walk brings a predator into sight.
const MEET_CHANCE: f64 = 0.4;
/// The chance that exploring finds food, while there is any.
const FIND_FOOD_CHANCE: f64 = 0.2;
/// The chance that an action gets to its predator or its food before something else happens.
const ARRIVE_CHANCE: f64 = 0.45;
/// The chance that a walk leaves a predator behind.
const ESCAPE_CHANCE: f64 = 0.3;
/// The chance that a predator in sight gets to bite an agent that is walking.
const CAUGHT_CHANCE: f64 = 0.05;
/// The chance that more food is known after a meal.
const MORE_FOOD_CHANCE: f64 = 0.8;
/// Predators are sorted by damage into at most this many kinds, which bounds the states.
const MAX_KINDS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum KnownFood {
    Known,
    Unfound,
    Empty,
}

#[derive(Clone, Copy)]
pub(super) struct State {
    /// Zero when dead.
    pub health: u32,
    /// The kind of the nearest predator in sight.
    pub foe: Option<usize>,
    pub known_food: KnownFood,
}

pub(super) struct Model {
    settings: Settings,
    /// The predators of each kind.
    pub kinds: Vec<Vec<Predator>>,
    /// The chance that a meal is the last.
    running_out: f64,
}

type Outcomes = Vec<(State, f64, f64)>;

impl Model {
    /// The model of an agent that goes by what it sees: all predators are of one kind, with the
    /// damage of any of them, and food that is not known is yet to be found.
    pub fn observable(settings: &Settings) -> Self {
        let kinds = vec![settings.predators.clone()];
        Self { settings: settings.clone(), kinds, running_out: 0.0 }
    }

    /// The model in which the kind of a predator, and whether any food is left, are hidden.
    pub fn hidden(settings: &Settings) -> Self {
        let mut predators = settings.predators.clone();
        predators.sort_by_key(|predator| predator.damage);
        let alike: Vec<_> = predators.chunk_by(|a, b| a.damage == b.damage).collect();
        let kinds = alike.chunks(alike.len().div_ceil(MAX_KINDS)).map(<[_]>::concat).collect();
        let meals = settings.food.sites as f64 * f64::from(settings.food.units);
        Self { settings: settings.clone(), kinds, running_out: meals.max(1.0).recip() }
    }

    pub fn states(&self) -> usize {
        (self.settings.health as usize + 1) * (self.kinds.len() + 1) * 3
    }

    pub fn index(&self, state: State) -> usize {
        let foe = state.foe.map_or(0, |kind| kind + 1);
        (state.health as usize * (self.kinds.len() + 1) + foe) * 3 + state.known_food as usize
    }

    pub fn state(&self, index: usize) -> State {
        let foes = self.kinds.len() + 1;
        State {
            health: (index / 3 / foes) as u32,
            foe: (index / 3 % foes).checked_sub(1),
            known_food: [KnownFood::Known, KnownFood::Unfound, KnownFood::Empty][index % 3],
        }
    }

    /// The state that a view suggests at first sight.
    pub fn state_from_view(&self, view: &View) -> State {
        State {
            health: view.health.min(self.settings.health),
            foe: (!view.predators.is_empty()).then_some(0),
            known_food: if view.food.is_empty() { KnownFood::Unfound } else { KnownFood::Known },
        }
    }

    /// The share of the predators that are of a kind.
    pub fn share(&self, kind: usize) -> f64 {
        self.kinds[kind].len() as f64 / self.settings.predators.len() as f64
    }

    pub fn mdp(&self) -> Result<Mdp, PlanningError> {
        Mdp::new(self.states(), ACTIONS.len(), DISCOUNT, |index, action| {
            let outcomes = self.outcomes(self.state(index), ACTIONS[action]).into_iter();
            let transition = |(next, probability, reward)| Transition {
                next: self.index(next),
                probability,
                reward,
            };
            outcomes.map(transition).collect()
        })
    }

    /// Each next state, with its probability and its reward.
    fn outcomes(&self, state: State, action: Action) -> Outcomes {
        let after = |next: State, chance: f64| (next, chance, 0.0);
        match (action, state.foe, state.known_food) {
            _ if state.health == 0 => vec![after(state, 1.0)],
            (Action::Attack(_), Some(kind), _) => self.fight(state, kind),
            (Action::Eat(_), _, KnownFood::Known) => {
                then(self.walk(state, MEET_CHANCE / 2.0), |state| {
                    let health =
                        (state.health + self.settings.food.nourishment).min(self.settings.health);
                    let fed = |known_food, chance| {
                        after(State { health, known_food, ..state }, ARRIVE_CHANCE * chance)
                    };
                    let left = 1.0 - self.running_out;
                    vec![
                        after(state, 1.0 - ARRIVE_CHANCE),
                        fed(KnownFood::Known, left * MORE_FOOD_CHANCE),
                        fed(KnownFood::Unfound, left * (1.0 - MORE_FOOD_CHANCE)),
                        fed(KnownFood::Empty, self.running_out),
                    ]
                })
            }
            (Action::Attack(_) | Action::Eat(_), ..) => {
                then(vec![(state, 1.0, FUTILE_REWARD)], |state| self.bitten(state, 1.0))
            }
            (Action::Explore, _, KnownFood::Unfound) => {
                then(self.walk(state, MEET_CHANCE), |state| {
                    let found = State { known_food: KnownFood::Known, ..state };
                    vec![after(found, FIND_FOOD_CHANCE), after(state, 1.0 - FIND_FOOD_CHANCE)]
                })
            }
            (Action::Explore, ..) => self.walk(state, MEET_CHANCE),
            (Action::Flee, ..) => self.walk(state, MEET_CHANCE / 4.0),
        }
    }

    fn walk(&self, state: State, meeting: f64) -> Outcomes {
        let alone = State { foe: None, ..state };
        if state.foe.is_some() {
            let moved = vec![(alone, ESCAPE_CHANCE, 0.0), (state, 1.0 - ESCAPE_CHANCE, 0.0)];
            return then(moved, |state| self.bitten(state, CAUGHT_CHANCE));
        }
        let meet = |kind| (State { foe: Some(kind), ..state }, meeting * self.share(kind), 0.0);
        (0..self.kinds.len()).map(meet).chain([(alone, 1.0 - meeting, 0.0)]).collect()
    }

    /// An attack lasts until the predator dies or bites. Its wounds are not counted: each blow
    /// kills with the chance that gives a fight its true mean length.
    fn fight(&self, state: State, kind: usize) -> Outcomes {
        let Settings { hit_chance, bite_chance, .. } = self.settings;
        let share = ARRIVE_CHANCE / self.kinds[kind].len() as f64;
        let mut outcomes = vec![(state, 1.0 - ARRIVE_CHANCE, 0.0)];
        for predator in &self.kinds[kind] {
            let kill = hit_chance / f64::from(predator.health);
            let kill_first = kill / (kill + (1.0 - kill) * bite_chance);
            outcomes.push((State { foe: None, ..state }, share * kill_first, KILL_REWARD));
            outcomes.push(wounded(state, predator, share * (1.0 - kill_first)));
        }
        outcomes
    }

    /// What comes of being within the foe's reach with the given chance.
    fn bitten(&self, state: State, reach: f64) -> Outcomes {
        let Some(kind) = state.foe.map(|kind| &self.kinds[kind]) else {
            return vec![(state, 1.0, 0.0)];
        };
        let chance = reach * self.settings.bite_chance;
        let bites =
            kind.iter().map(|predator| wounded(state, predator, chance / kind.len() as f64));
        bites.chain([(state, 1.0 - chance, 0.0)]).collect()
    }
}

fn wounded(state: State, predator: &Predator, chance: f64) -> (State, f64, f64) {
    let health = state.health.saturating_sub(predator.damage);
    (State { health, ..state }, chance, if health == 0 { DEATH_REWARD } else { 0.0 })
}

/// Follows each outcome that the agent survives with a second stage.
fn then(first: Outcomes, second: impl Fn(State) -> Outcomes) -> Outcomes {
    let follow = |(state, chance, reward): (State, f64, f64)| {
        let rest = if state.health == 0 { vec![(state, 1.0, 0.0)] } else { second(state) };
        rest.into_iter().map(move |(next, part, more)| (next, chance * part, reward + more))
    };
    first.into_iter().flat_map(follow).collect()
}

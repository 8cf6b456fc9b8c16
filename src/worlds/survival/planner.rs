//! The solved models that the `mdp`, `pomdp` and `hybrid` agents consult.
//!
//! A planner never changes, so one can be solved once and shared by every run.

use super::model::{ACTIONS, KnownFood, Model, State};
use super::planning::{Belief, BeliefPolicy, PlanningError, Pomdp};
use super::{Action, Settings, View};
use crate::term::{Term, symbol};

/// The beliefs that the POMDP is solved at. The time to solve grows as their square.
const BELIEFS: usize = 200;
/// A kill is worth 1.
const TOLERANCE: f64 = 1e-3;

/// The optimal policy over health, whether a predator is in sight, and whether food is known.
pub struct MdpPlanner {
    model: Model,
    actions: Vec<usize>,
}

impl MdpPlanner {
    /// Builds the model and solves it.
    pub fn solve(settings: &Settings) -> Result<Self, PlanningError> {
        let model = Model::observable(settings);
        Ok(Self { actions: model.mdp()?.solve(TOLERANCE)?.actions, model })
    }

    /// The best action.
    pub fn choose(&self, view: &View) -> Action {
        ACTIONS[self.actions[self.model.index(self.model.state_from_view(view))]]
    }
}

/// A policy over beliefs about how hard the nearest predator bites, and whether any food is left.
pub struct PomdpPlanner {
    model: Model,
    pomdp: Pomdp,
    policy: BeliefPolicy,
    /// For each observation, the belief of an agent that knows nothing else.
    priors: Vec<Belief>,
}

/// All that shows of a state.
fn observation(state: State) -> usize {
    let (foe, food) = (state.foe.is_some(), state.known_food == KnownFood::Known);
    state.health as usize * 4 + usize::from(foe) * 2 + usize::from(food)
}

impl PomdpPlanner {
    /// Builds the model and solves it.
    pub fn solve(settings: &Settings) -> Result<Self, PlanningError> {
        let model = Model::hidden(settings);
        let observations = (settings.health as usize + 1) * 4;
        let observe = |index, _| vec![(observation(model.state(index)), 1.0)];
        let pomdp = Pomdp::new(model.mdp()?, observations, observe)?;
        let prior = |seen| {
            let states = (0..model.states()).map(|index| (index, model.state(index)));
            let fitting = states.filter(|&(_, state)| {
                observation(state) == seen && state.known_food != KnownFood::Empty
            });
            let weight = |state: State| state.foe.map_or(1.0, |kind| model.share(kind));
            Belief::new(fitting.map(|(index, state)| (index, weight(state))))
        };
        let priors: Vec<_> = (0..observations).filter_map(prior).collect();
        let policy = pomdp.solve(&priors, BELIEFS, TOLERANCE)?;
        Ok(Self { model, pomdp, policy, priors })
    }

    /// The belief at the start of an iteration.
    pub fn start(&self, view: &View) -> Belief {
        self.priors[observation(self.model.state_from_view(view))].clone()
    }

    /// The belief after an action, whoever chose it. What the model cannot explain, such as a bite
    /// from a predator that has changed, starts the belief afresh.
    pub fn update(&self, belief: &Belief, action: Action, view: &View) -> Belief {
        let seen = observation(self.model.state_from_view(view));
        let action = ACTIONS.iter().position(|known| known.name() == action.name());
        let updated = action.and_then(|action| self.pomdp.update(belief, action, seen));
        updated.unwrap_or_else(|| self.start(view))
    }

    /// The best action.
    pub fn choose(&self, belief: &Belief) -> Action {
        ACTIONS[self.policy.choose(belief).0]
    }

    /// The belief as percepts for a program to read: `chance(food_left, P)`, and
    /// `chance(deadly_bite, P)` that the nearest predator's next bite would kill.
    pub fn percepts(&self, belief: &Belief) -> [Term; 2] {
        let chance = |name, given: &dyn Fn(State) -> f64| {
            let parts = belief.probabilities().iter();
            let sum: f64 =
                parts.map(|&(index, share)| share * given(self.model.state(index))).sum();
            Term::structure(
                symbol!("chance"),
                [Term::Atom(name), ((sum * 100.0).round() / 100.0).into()],
            )
        };
        let deadly = |state: State| {
            state.foe.map(|kind| &self.model.kinds[kind]).map_or(0.0, |kind| {
                let killers = kind.iter().filter(|predator| predator.damage >= state.health);
                killers.count() as f64 / kind.len() as f64
            })
        };
        let food_left = |state: State| f64::from(state.known_food != KnownFood::Empty);
        [chance(symbol!("food_left"), &food_left), chance(symbol!("deadly_bite"), &deadly)]
    }
}

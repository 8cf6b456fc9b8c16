//! Markov decision processes, and value iteration.

use super::{MAX_SWEEPS, PlanningError, Sparse, best, distribution, expectation};

/// One thing that may come of an action.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    /// The state that follows.
    pub next: usize,
    /// How likely it is.
    pub probability: f64,
    /// What it earns.
    pub reward: f64,
}

/// A Markov decision process. A final state is one that leads to itself and earns nothing.
#[derive(Clone, Debug)]
pub struct Mdp {
    pub(super) states: usize,
    pub(super) actions: usize,
    pub(super) discount: f64,
    /// For each state and action, the expected reward and the next states.
    effects: Vec<(f64, Sparse)>,
}

/// An optimal policy.
#[derive(Clone, Debug, PartialEq)]
pub struct Solution {
    /// The expected discounted reward from each state.
    pub values: Vec<f64>,
    /// The best action in each state; of equals, the first.
    pub actions: Vec<usize>,
}

impl Mdp {
    /// Builds and checks a model, by asking for the transitions of each state and action.
    pub fn new(
        states: usize,
        actions: usize,
        discount: f64,
        transitions: impl Fn(usize, usize) -> Vec<Transition>,
    ) -> Result<Self, PlanningError> {
        if states == 0 || actions == 0 {
            return Err(PlanningError::Empty);
        }
        if !(0.0..=1.0).contains(&discount) {
            return Err(PlanningError::Discount(discount));
        }
        let effect = |(state, action)| {
            let all = transitions(state, action);
            let next = all.iter().map(|one| (one.next, one.probability)).collect();
            let name = || format!("the transitions of action {action} in state {state}");
            let next = distribution(next, states, name)?;
            let reward: f64 = all.iter().map(|one| one.probability * one.reward).sum();
            reward
                .is_finite()
                .then_some((reward, next))
                .ok_or(PlanningError::Reward { state, action })
        };
        let pairs = (0..states).flat_map(|state| (0..actions).map(move |action| (state, action)));
        Ok(Self {
            states,
            actions,
            discount,
            effects: pairs.map(effect).collect::<Result<_, _>>()?,
        })
    }

    /// Value iteration, until no value moves by more than `tolerance` in a sweep.
    pub fn solve(&self, tolerance: f64) -> Result<Solution, PlanningError> {
        self.iterate(vec![0.0; self.states], tolerance, |state, values| {
            best((0..self.actions).map(|action| self.backup(state, action, values)))
        })
    }

    pub(super) fn iterate(
        &self,
        mut values: Vec<f64>,
        tolerance: f64,
        choose: impl Fn(usize, &[f64]) -> (usize, f64),
    ) -> Result<Solution, PlanningError> {
        let mut actions = vec![0; self.states];
        for _ in 0..MAX_SWEEPS {
            let mut settled = true;
            for (state, action) in actions.iter_mut().enumerate() {
                let before = values[state];
                (*action, values[state]) = choose(state, &values);
                settled &= (values[state] - before).abs() <= tolerance;
            }
            if settled {
                return Ok(Solution { values, actions });
            }
        }
        Err(PlanningError::Unsettled)
    }

    pub(super) fn backup(&self, state: usize, action: usize, values: &[f64]) -> f64 {
        self.reward(state, action) + self.discount * expectation(self.next(state, action), values)
    }

    pub(super) fn reward(&self, state: usize, action: usize) -> f64 {
        self.effects[state * self.actions + action].0
    }

    pub(super) fn next(&self, state: usize, action: usize) -> &[(usize, f64)] {
        &self.effects[state * self.actions + action].1
    }
}

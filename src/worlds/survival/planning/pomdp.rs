//! Partially observable Markov decision processes, and beliefs over their states.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Mdp, PlanningError, Sparse, distribution, merged, total};

/// How likely each state is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Belief(pub(super) Sparse);

impl Belief {
    /// A belief in proportion to the positive weights, or `None` if there is none.
    pub fn new(weights: impl IntoIterator<Item = (usize, f64)>) -> Option<Self> {
        let mut entries = merged(weights.into_iter().collect());
        let sum = total(&entries);
        entries.iter_mut().for_each(|entry| entry.1 /= sum);
        (sum > 0.0 && sum.is_finite()).then_some(Self(entries))
    }

    /// The states that are possible, with their probabilities.
    pub fn probabilities(&self) -> &[(usize, f64)] {
        &self.0
    }

    /// The sum of the differences in probability: 0 for equal beliefs, and 2 for disjoint ones.
    pub(super) fn distance(&self, other: &Self) -> f64 {
        let shared = |&(state, probability): &(usize, f64)| {
            let at = other.0.binary_search_by_key(&state, |entry| entry.0).ok()?;
            Some(probability.min(other.0[at].1))
        };
        2.0 - 2.0 * self.0.iter().filter_map(shared).sum::<f64>()
    }
}

/// An [`Mdp`] whose state shows only through observations.
#[derive(Clone, Debug)]
pub struct Pomdp {
    pub(super) mdp: Mdp,
    pub(super) observations: usize,
    /// For each state reached and the action that reached it, what may be observed.
    signals: Vec<Sparse>,
}

impl Pomdp {
    /// Builds and checks a model. `observe` takes the state reached and the action that reached it,
    /// and gives the possible observations with their probabilities.
    pub fn new(
        mdp: Mdp,
        observations: usize,
        observe: impl Fn(usize, usize) -> Vec<(usize, f64)>,
    ) -> Result<Self, PlanningError> {
        if mdp.discount >= 1.0 {
            return Err(PlanningError::Discount(mdp.discount));
        }
        let signal = |pair| {
            let (state, action) = (pair / mdp.actions, pair % mdp.actions);
            let name = || format!("the observations in state {state} after action {action}");
            distribution(observe(state, action), observations, name)
        };
        let signals = (0..mdp.states * mdp.actions).map(signal).collect::<Result<_, _>>()?;
        Ok(Self { mdp, observations, signals })
    }

    /// The belief after an action and an observation, by Bayes's rule, or `None` if the model
    /// holds them to be impossible.
    pub fn update(&self, belief: &Belief, action: usize, observation: usize) -> Option<Belief> {
        if action >= self.mdp.actions || !self.covers(belief) {
            return None;
        }
        Belief::new(self.successors(belief, action).remove(&observation)?)
    }

    pub(super) fn covers(&self, belief: &Belief) -> bool {
        belief.0.iter().all(|entry| entry.0 < self.mdp.states)
    }

    /// For each observation that may follow, its joint probability with each next state.
    pub(super) fn successors(&self, belief: &Belief, action: usize) -> BTreeMap<usize, Sparse> {
        let reached = belief.0.iter().flat_map(|&(state, prior)| {
            self.mdp.next(state, action).iter().map(move |&(next, chance)| (next, prior * chance))
        });
        let mut successors = BTreeMap::<_, Sparse>::new();
        for (next, prior) in merged(reached.collect()) {
            for &(observation, likelihood) in self.signal(next, action) {
                successors.entry(observation).or_default().push((next, prior * likelihood));
            }
        }
        successors
    }

    pub(super) fn signal(&self, state: usize, action: usize) -> &[(usize, f64)] {
        &self.signals[state * self.mdp.actions + action]
    }
}

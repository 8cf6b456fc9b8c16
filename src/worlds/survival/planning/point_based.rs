//! Point-based value iteration: backs up one alpha vector at each of a set of reachable beliefs.

use super::{Belief, MAX_SWEEPS, PlanningError, Pomdp, Sparse, best, expectation};

/// Beliefs nearer than this to one in the set add nothing to it.
const MIN_SPACING: f64 = 1e-3;

/// The value, in each state, of a plan that starts with `action`.
#[derive(Clone, Debug, PartialEq)]
struct AlphaVector {
    action: usize,
    values: Vec<f64>,
}

/// A policy over beliefs. Its values are lower bounds on the optimal ones.
#[derive(Clone, Debug)]
pub struct BeliefPolicy {
    vectors: Vec<AlphaVector>,
}

impl BeliefPolicy {
    /// The best action and its expected discounted reward. States outside the model count for nothing.
    pub fn choose(&self, belief: &Belief) -> (usize, f64) {
        let states = self.vectors[0].values.len();
        let known: Sparse = belief.0.iter().copied().filter(|entry| entry.0 < states).collect();
        let (index, value) = self.best(&known);
        (self.vectors[index].action, value)
    }

    fn best(&self, weights: &[(usize, f64)]) -> (usize, f64) {
        best(self.vectors.iter().map(|vector| expectation(weights, &vector.values)))
    }
}

/// A belief, and for each action what may follow it, which is the same in every sweep.
struct Point {
    belief: Belief,
    successors: Vec<Vec<(usize, Sparse)>>,
}

impl Pomdp {
    /// Solves the model at the starting beliefs and at those reachable from them, up to `beliefs`
    /// in all, until no value rises by more than `tolerance` in a sweep.
    pub fn solve(
        &self,
        starts: &[Belief],
        beliefs: usize,
        tolerance: f64,
    ) -> Result<BeliefPolicy, PlanningError> {
        if starts.is_empty() {
            return Err(PlanningError::Empty);
        }
        if !starts.iter().all(|belief| self.covers(belief)) {
            return Err(PlanningError::Distribution("the starting beliefs".into()));
        }
        let points = self.reachable(starts, beliefs);
        let mut policy = self.blind_policy(tolerance)?;
        for _ in 0..MAX_SWEEPS {
            let (mut vectors, mut settled) = (Vec::new(), true);
            for point in &points {
                let (index, before) = policy.best(&point.belief.0);
                let backup = self.backup(point, &policy, index);
                let gain = expectation(&point.belief.0, &backup.values) - before;
                settled &= gain <= tolerance;
                // Keeping the better vector makes values rise steadily, so that they must settle.
                let vector = if gain >= 0.0 { backup } else { policy.vectors[index].clone() };
                if !vectors.contains(&vector) {
                    vectors.push(vector);
                }
            }
            policy = BeliefPolicy { vectors };
            if settled {
                return Ok(policy);
            }
        }
        Err(PlanningError::Unsettled)
    }

    /// The plans that repeat one action for ever, valued from below.
    fn blind_policy(&self, tolerance: f64) -> Result<BeliefPolicy, PlanningError> {
        let mdp = &self.mdp;
        let vector = |action| {
            let worst = (0..mdp.states).map(|state| mdp.reward(state, action)).fold(0.0, f64::min);
            let floor = vec![worst / (1.0 - mdp.discount); mdp.states];
            let repeat = |state, values: &[f64]| (action, mdp.backup(state, action, values));
            Ok(AlphaVector { action, values: mdp.iterate(floor, tolerance, repeat)?.values })
        };
        Ok(BeliefPolicy { vectors: (0..mdp.actions).map(vector).collect::<Result<_, _>>()? })
    }

    /// Grows the set by the reachable belief that is farthest from it, again and again.
    fn reachable(&self, starts: &[Belief], limit: usize) -> Vec<Point> {
        let mut points: Vec<Point> = Vec::new();
        let mut frontier: Vec<(Belief, f64)> = Vec::new();
        let mut starts = starts.iter().cloned();
        while let Some(belief) = starts.next().or_else(|| {
            let farthest = best(frontier.iter().map(|candidate| candidate.1)).0;
            (points.len() < limit && !frontier.is_empty()).then(|| frontier.swap_remove(farthest).0)
        }) {
            let successors: Vec<Vec<_>> = (0..self.mdp.actions)
                .map(|action| self.successors(&belief, action).into_iter().collect())
                .collect();
            let following = successors.iter().flatten().map(|(_, weights)| weights.iter().copied());
            frontier.extend(following.filter_map(Belief::new).map(|next| {
                let gap =
                    points.iter().map(|point| next.distance(&point.belief)).fold(2.0, f64::min);
                (next, gap)
            }));
            frontier.retain_mut(|(candidate, gap)| {
                *gap = gap.min(candidate.distance(&belief));
                *gap > MIN_SPACING
            });
            points.push(Point { belief, successors });
        }
        points
    }

    /// The best plan at a point that takes one action and then follows `policy`. After an
    /// observation that cannot happen at this point, it follows the vector `otherwise`.
    fn backup(&self, point: &Point, policy: &BeliefPolicy, otherwise: usize) -> AlphaVector {
        let mdp = &self.mdp;
        let (action, _) = best(point.successors.iter().enumerate().map(|(action, successors)| {
            let now =
                point.belief.0.iter().map(|&(state, share)| share * mdp.reward(state, action));
            let later = successors.iter().map(|(_, weights)| policy.best(weights).1);
            now.sum::<f64>() + mdp.discount * later.sum::<f64>()
        }));
        let mut followed = vec![otherwise; self.observations];
        for (observation, weights) in &point.successors[action] {
            followed[*observation] = policy.best(weights).0;
        }
        let on_arrival = |state| {
            let value = |observation: usize| policy.vectors[followed[observation]].values[state];
            self.signal(state, action).iter().map(|&(seen, chance)| chance * value(seen)).sum()
        };
        let later: Vec<f64> = (0..mdp.states).map(on_arrival).collect();
        let values = (0..mdp.states).map(|state| mdp.backup(state, action, &later)).collect();
        AlphaVector { action, values }
    }
}

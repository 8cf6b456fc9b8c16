//! Planning with a model: value iteration for an [`Mdp`], and point-based value iteration for a
//! [`Pomdp`], whose agent holds a [`Belief`] over states that it cannot see.
//!
//! States, actions and observations are numbered from 0.

mod mdp;
mod point_based;
mod pomdp;
#[cfg(test)]
mod tests;

pub use mdp::{Mdp, Transition};
pub use point_based::BeliefPolicy;
pub use pomdp::{Belief, Pomdp};

/// Enough to reach a tolerance of 1e-9 at a discount of 0.999; values that still move diverge.
const MAX_SWEEPS: usize = 30_000;
/// How far from 1 rounding may leave a sum of probabilities.
const ROUNDING: f64 = 1e-9;

/// Why a model cannot be built or solved.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PlanningError {
    /// There is nothing to plan with.
    #[error("a model needs at least one state, one action and one belief to start from")]
    Empty,
    /// The discount is out of range.
    #[error("the discount is {0}, but must be from 0 to 1, and below 1 for a POMDP")]
    Discount(f64),
    /// Probabilities are negative, do not add up to 1, or name something that does not exist.
    #[error("{0} must be probabilities that add up to 1, over numbers that are in range")]
    Distribution(String),
    /// A reward is infinite or not a number.
    #[error("the reward of action {action} in state {state} is not a finite number")]
    Reward {
        /// The state.
        state: usize,
        /// The action.
        action: usize,
    },
    /// The values keep changing.
    #[error(
        "the values did not settle in {MAX_SWEEPS} sweeps; lower the discount or raise the tolerance"
    )]
    Unsettled,
}

/// Numbers with their probabilities: in order, without repeats or zeros.
type Sparse = Vec<(usize, f64)>;

/// Sorts the entries, adds up repeats and drops zeros.
fn merged(mut entries: Sparse) -> Sparse {
    entries.retain(|entry| entry.1 > 0.0);
    entries.sort_by_key(|entry| entry.0);
    let runs = entries.chunk_by(|a, b| a.0 == b.0);
    runs.map(|run| (run[0].0, total(run))).collect()
}

fn total(entries: &[(usize, f64)]) -> f64 {
    entries.iter().map(|entry| entry.1).sum()
}

/// Checks that the entries are a distribution over `0..count`.
fn distribution(
    entries: Sparse,
    count: usize,
    name: impl FnOnce() -> String,
) -> Result<Sparse, PlanningError> {
    let valid = entries.iter().all(|&(index, probability)| index < count && probability >= 0.0);
    if valid && (total(&entries) - 1.0).abs() <= ROUNDING {
        Ok(merged(entries))
    } else {
        Err(PlanningError::Distribution(name()))
    }
}

fn expectation(entries: &[(usize, f64)], values: &[f64]) -> f64 {
    entries.iter().map(|&(index, probability)| probability * values[index]).sum()
}

/// The position and the value of the first maximum.
fn best(values: impl Iterator<Item = f64>) -> (usize, f64) {
    let first = (0, f64::NEG_INFINITY);
    values.enumerate().fold(first, |best, next| if next.1 > best.1 { next } else { best })
}

//! Error-based pruning, with subtree raising.

use super::grow::{Draft, Grower};
use super::{Example, TOLERANCE, errors, total};

/// The smaller tree wins unless it is expected to make this many more errors.
const PREFERENCE_FOR_SMALL: f64 = 0.1 + TOLERANCE;

/// Prunes by an upper confidence bound on each leaf's errors.
pub(super) struct Pruner {
    confidence: f64,
    deviations: f64,
}

impl Pruner {
    pub fn new(confidence: f64) -> Self {
        Self { confidence, deviations: normal_quantile(1.0 - confidence) }
    }

    /// Replaces each subtree, from the leaves up, with a leaf or its largest branch if that is
    /// expected to do as well.
    pub fn prune<const CLASSES: usize>(
        &self,
        grower: &mut Grower<'_, CLASSES>,
        mut node: Draft<CLASSES>,
        examples: &[Example],
    ) -> Draft<CLASSES> {
        let Some(test) = node.test else { return node };
        let branches = node.branches.into_iter().zip(grower.partition(test, examples));
        node.branches = branches
            .map(|((key, branch), (_, group))| (key, self.prune(grower, branch, &group)))
            .collect();
        let largest = node.branches.iter().map(|(_, branch)| branch).reduce(|best, next| {
            if total(&next.counts) > total(&best.counts) - TOLERANCE { next } else { best }
        });
        let Some(largest) = largest else { return node.into_leaf() };
        let raised = refit(grower, largest, examples);
        let expected = |counts: &[f64]| self.upper_bound(total(counts), errors(counts));
        let (as_is, as_raised) = (node.cost(&expected), raised.cost(&expected));
        if expected(&node.counts) < as_is.min(as_raised) + PREFERENCE_FOR_SMALL {
            node.into_leaf()
        } else if as_raised < as_is + PREFERENCE_FOR_SMALL {
            self.prune(grower, raised, examples)
        } else {
            node
        }
    }

    /// The upper confidence limit on the errors of a leaf that had `wrong` in `weight`.
    fn upper_bound(&self, weight: f64, wrong: f64) -> f64 {
        if weight < TOLERANCE {
            return 0.0;
        }
        if wrong < 1.0 {
            // The normal approximation is poor here: interpolate from the exact bound for none.
            let none = weight * (1.0 - self.confidence.powf(1.0 / weight));
            let one = self.upper_bound(weight, 1.0);
            return none + wrong * (one - none);
        }
        if wrong + 0.5 >= weight {
            return weight.max(wrong);
        }
        let (z, rate) = (self.deviations, (wrong + 0.5) / weight);
        let spread = z * (rate * (1.0 - rate) / weight + (z / (2.0 * weight)).powi(2)).sqrt();
        weight * (rate + z * z / (2.0 * weight) + spread) / (1.0 + z * z / weight)
    }
}

/// The tests of `shape`, with the counts of other examples.
fn refit<const CLASSES: usize>(
    grower: &mut Grower<'_, CLASSES>,
    shape: &Draft<CLASSES>,
    examples: &[Example],
) -> Draft<CLASSES> {
    let mut node = grower.leaf(examples);
    node.test = shape.test;
    let groups = shape.test.map(|test| grower.partition(test, examples));
    for (key, group) in groups.into_iter().flatten() {
        let branch = match shape.branches.binary_search_by_key(&key, |(key, _)| *key) {
            Ok(place) => refit(grower, &shape.branches[place].1, &group),
            Err(_) => grower.leaf(&group),
        };
        node.branches.push((key, branch));
    }
    node
}

/// The z, from 0 to 8, below which a standard normal variable falls with this probability.
fn normal_quantile(probability: f64) -> f64 {
    let below = |z: f64| {
        let terms = (1..200).scan(z, |term, index| {
            *term *= z * z / f64::from(2 * index + 1);
            Some(*term)
        });
        0.5 + (z + terms.sum::<f64>()) * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt()
    };
    let bisect = |(low, high): (f64, f64), _| {
        let middle = low.midpoint(high);
        if below(middle) < probability { (middle, high) } else { (low, middle) }
    };
    (0..50).fold((0.0, 8.0), bisect).0
}

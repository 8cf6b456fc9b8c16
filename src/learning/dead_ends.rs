//! Which options lead look-ahead into dead ends: a logistic regression on hashed features.
//!
//! It only orders the search. Searches retrain it without acting, so it is not stored.

use super::Candidate;
use crate::term::{Term, mix};

/// The number of weights. Features that share one only blur the order a little.
const WEIGHTS: usize = 1 << 13;
/// Weights take memory in blocks of this many, as they are used.
const BLOCK: usize = 64;
const LEARNING_RATE: f32 = 0.1;
/// Elements of a list past this many give no features, so that a long one cannot slow a search.
const MAX_ITEMS: usize = 64;

/// It takes no memory until it has seen a dead end.
#[derive(Default)]
pub struct DeadEnds {
    blocks: Vec<Option<Box<[f32; BLOCK]>>>,
}

/// Visits the weight of each value and list element of an option, under the option's plan.
fn each_feature(option: &Candidate, mut visit: impl FnMut(usize)) {
    let plan = option.plan.id.0 as u32;
    let mut give = |place: u32, term: &Term| {
        visit((mix(mix(plan, place), term.fingerprint()) >> 8) as usize % WEIGHTS);
    };
    for (variable, value) in (0..).zip(&option.values) {
        if value.is_list() {
            let items = (1..).zip(value.items().take(MAX_ITEMS));
            items.for_each(|(place, item)| give(variable << 16 | place, item));
        } else {
            give(variable << 16, value);
        }
    }
}

impl DeadEnds {
    /// The chance that some path below this option gets as far as an effect.
    fn chance_of_effect(&self, option: &Candidate) -> f64 {
        if self.blocks.is_empty() {
            return 1.0;
        }
        let mut sum = 0.0;
        each_feature(option, |index| {
            sum += self.blocks[index / BLOCK].as_ref().map_or(0.0, |block| block[index % BLOCK]);
        });
        f64::from(1.0 + sum.clamp(-20.0, 20.0).exp()).recip()
    }

    /// That chance, doubled and capped at 1. Likely options then tie, which keeps choices varied.
    pub fn weight(&self, option: &Candidate) -> f64 {
        (2.0 * self.chance_of_effect(option)).min(1.0)
    }

    /// Takes in what a search found below an option.
    pub fn observe(&mut self, option: &Candidate, is_dead: bool) {
        if is_dead {
            self.blocks.resize(WEIGHTS / BLOCK, None);
        } else if self.blocks.is_empty() {
            return;
        }
        let error = self.chance_of_effect(option) as f32 - f32::from(!is_dead);
        each_feature(option, |index| {
            let block = self.blocks[index / BLOCK].get_or_insert_with(|| Box::new([0.0; BLOCK]));
            block[index % BLOCK] += LEARNING_RATE * error;
        });
    }
}

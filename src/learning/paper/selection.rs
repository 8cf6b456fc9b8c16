//! Section 3.3: selection weights, and the choice among options.

use std::sync::Arc;

use imbl::shared_ptr::DefaultSharedPtr;
use rand::RngExt;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::PaperSettings;
use super::confidence::confidence;
use super::memory::{SUCCESS, World, world_of};
use crate::learning::c45::Tree;
use crate::learning::{Candidate, Estimate, Model, PlanId, Random, Situation};

/// The chance of success of a plan about which nothing is known.
const UNKNOWN: f64 = 0.5;
/// No option weighs less than this, so that each can be tried again.
const MIN_WEIGHT: f64 = 1e-4;

type Weights = SmallVec<[f64; 8]>;

/// Ω: the tree's prediction, drawn towards a half as confidence falls.
pub(super) fn selection_weight(confidence: f64, probability: f64) -> f64 {
    UNKNOWN + confidence * (probability - UNKNOWN)
}

/// Picks by weight, or picks nothing if the applicability threshold drops every option.
pub(super) fn select(
    weights: &[f64],
    settings: &PaperSettings,
    random: &mut Random,
) -> Option<usize> {
    let outright = weights.iter().any(|&weight| weight >= settings.outright_weight);
    let share = |&weight: &f64| {
        if outright {
            return f64::from(weight >= settings.outright_weight);
        }
        let dropped = weight < settings.applicability_threshold
            && random.random::<f64>() < settings.drop_probability;
        if dropped { 0.0 } else { weight }
    };
    let shares: Weights = weights.iter().map(share).collect();
    draw(&shares, random)
}

/// Picks in proportion to `shares`, unless they are all zero.
fn draw(shares: &[f64], random: &mut Random) -> Option<usize> {
    let last = shares.iter().rposition(|&share| share > 0.0)?;
    let mut left = random.random::<f64>() * shares.iter().sum::<f64>();
    let drawn = shares.iter().position(|share| {
        left -= share;
        left < 0.0
    });
    Some(drawn.unwrap_or(last))
}

/// What a choice needs to know of one plan.
#[derive(Clone, Default)]
pub(super) struct PlanModel {
    pub tree: Option<Arc<Tree>>,
    /// `C_s` in each world that the plan remembers.
    pub stability: imbl::GenericHashMap<World, f64, FxBuildHasher, DefaultSharedPtr>,
    /// `C_d`.
    pub domain: f64,
}

/// The published model. A copy shares all that neither side then changes.
#[derive(Clone)]
pub(super) struct PaperModel {
    pub settings: Arc<PaperSettings>,
    pub plans: imbl::OrdMap<PlanId, Arc<PlanModel>>,
}

impl PaperModel {
    /// The confidence C and the tree's prediction P, if the plan has a tree.
    fn predict(&self, option: &Candidate) -> Option<(f64, f64)> {
        let plan = self.plans.get(&option.plan.id)?;
        let world = world_of(option);
        let probability = plan.tree.as_ref()?.probability(&world, SUCCESS as usize)?;
        let stability = plan.stability.get(&*world).copied();
        Some((confidence(stability, plan.domain, self.settings.alpha), probability))
    }

    fn trusts(&self, option: &Candidate) -> bool {
        self.settings.trusted_plans.contains(&option.plan.name)
    }

    fn weight(&self, option: &Candidate) -> f64 {
        if self.trusts(option) {
            return 1.0;
        }
        self.predict(option)
            .map_or(UNKNOWN, |(confidence, probability)| selection_weight(confidence, probability))
            .max(MIN_WEIGHT)
    }

    fn reason(&self, option: &Candidate) -> String {
        match self.predict(option) {
            _ if self.trusts(option) => "a trusted plan".into(),
            Some((confidence, probability)) => {
                format!("its tree predicts {probability:.2}, with confidence {confidence:.2}")
            }
            None => "it has no tree yet".into(),
        }
    }
}

impl Model for PaperModel {
    fn choose(&self, situation: &Situation<'_>, random: &mut Random) -> Option<usize> {
        let weights: Weights = situation.options.iter().map(|option| self.weight(option)).collect();
        let chosen = select(&weights, &self.settings, random);
        if chosen.is_none() && self.settings.always_start && situation.parent.is_none() {
            return draw(&weights, random);
        }
        chosen
    }

    fn estimates(&self, situation: &Situation<'_>) -> Vec<Estimate> {
        let estimate =
            |option| Estimate { weight: self.weight(option), reason: self.reason(option) };
        situation.options.iter().map(estimate).collect()
    }
}

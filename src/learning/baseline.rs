//! The policies that learn nothing, to compare the others with.

use std::sync::Arc;

use rand::RngExt;

use super::{Estimate, Learner, Model, PlanProfile, PlanReport, Random, Rule, Situation, Trace};

/// A policy that learns nothing.
#[derive(Clone, Copy, Debug)]
pub enum Baseline {
    /// Jason's choice: the first option in the source.
    First,
    /// Any option, uniformly.
    Random,
}

impl Model for Baseline {
    fn choose(&self, situation: &Situation<'_>, random: &mut Random) -> Option<usize> {
        Some(match self {
            Baseline::First => 0,
            Baseline::Random => random.random_range(0..situation.options.len()),
        })
    }

    fn estimates(&self, situation: &Situation<'_>) -> Vec<Estimate> {
        let unknown = Estimate { weight: 0.5, reason: "this policy learns nothing".into() };
        vec![unknown; situation.options.len()]
    }
}

impl Learner for Baseline {
    fn learn(&mut self, _: &Trace) -> bool {
        false
    }

    fn model(&mut self) -> Arc<dyn Model> {
        Arc::new(*self)
    }

    fn plans(&self) -> Vec<PlanReport> {
        Vec::new()
    }

    fn rules(&self) -> Vec<Rule> {
        Vec::new()
    }

    fn forget(&mut self, _: &dyn Fn(&PlanProfile) -> bool) {}
}

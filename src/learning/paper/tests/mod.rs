//! The paper section by section, and then what a service asks of its learner.

mod sections;
mod service;

use std::sync::Arc;

use super::{Paper, PaperSettings};
use crate::learning::{Candidate, Choice, Learner, PlanId, PlanProfile, Situation, Trace};
use crate::term::Term;

/// The plan with this one-letter name for `goal`, in a world of one feature.
fn option(goal: &str, plan: char, world: impl Into<Term>) -> Candidate {
    let (id, name, features) = (PlanId(plan.into()), plan.into(), vec!["W".into()]);
    let plan = PlanProfile {
        id,
        name,
        goal: goal.into(),
        features,
        arity: 1,
        commit: false,
        ignored: Vec::new(),
    };
    Candidate::new(Arc::new(plan), [world.into()].into_iter().collect())
}

/// G\[P : w\], where P is the first of `plans` and all of them are applicable.
fn choice(goal: &str, plans: &str, world: i32, parent: Option<usize>, succeeded: bool) -> Choice {
    let options = plans.chars().map(|plan| option(goal, plan, world)).collect();
    Choice { parent, succeeded: Some(succeeded), ..Choice::new(options, 0) }
}

/// An episode of one leaf plan.
fn run(learner: &mut dyn Learner, plan: &str, world: i32, succeeded: bool) -> bool {
    learner.learn(&Trace { choices: vec![choice("g", plan, world, None, succeeded)] })
}

/// Ω.
fn weight(learner: &mut dyn Learner, plan: char, world: i32) -> f64 {
    let options = [option("g", plan, world)];
    learner.model().estimates(&Situation { earlier: &[], parent: None, options: &options })[0]
        .weight
}

/// The paper's settings, but with a new tree after every run.
fn eager() -> PaperSettings {
    PaperSettings { rebuild_every: 1, ..PaperSettings::default() }
}

/// `C_s`.
fn stability_confidence(paper: &Paper, plan: char, world: i32) -> f64 {
    let experience = &paper.plans[&PlanId(plan.into())].worlds[&[Term::from(world)][..]];
    experience.stability_confidence(&paper.settings)
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 1e-9, "{actual} is not {expected}");
}

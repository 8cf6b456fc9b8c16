//! The policies by name, their settings, and the state that each keeps.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Learner;
use super::adaptive::{Adaptive, AdaptiveSettings};
use super::baseline::Baseline;
use super::history::{ProgramPlan, RemovedPlans};
use super::paper::{Paper, PaperSettings};

/// How an agent chooses among the options of its `learn` plans.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[cfg_attr(feature = "service", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    /// Looks ahead, reacts to the first failure, and forgets only what changed.
    #[default]
    Adaptive,
    /// Decision trees and dynamic confidence, as in the first paper.
    Paper,
    /// The first option in the source, as Jason chooses.
    First,
    /// Any option, uniformly.
    Random,
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Policy {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}

/// A policy and its parameters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "service", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The policy.
    pub policy: Policy,
    /// The parameters of policy `adaptive`.
    pub adaptive: AdaptiveSettings,
    /// The parameters of policy `paper`.
    pub paper: PaperSettings,
}

/// All that a learner knows.
pub enum Knowledge {
    /// Nothing.
    Baseline(Baseline),
    /// Each plan's experiences and tree.
    Paper(Paper),
    /// Each goal's table, and the suspected causes of failure.
    Adaptive(Box<Adaptive>),
}

impl Knowledge {
    /// The knowledge of a learner that has seen nothing yet.
    pub fn new(settings: &Settings) -> Self {
        match settings.policy {
            Policy::Adaptive => Self::Adaptive(Box::new(Adaptive::new(&settings.adaptive))),
            Policy::Paper => Self::Paper(Paper::new(&settings.paper)),
            Policy::First => Self::Baseline(Baseline::First),
            Policy::Random => Self::Baseline(Baseline::Random),
        }
    }

    /// The policy that it belongs to.
    pub fn policy(&self) -> Policy {
        match self {
            Self::Baseline(Baseline::First) => Policy::First,
            Self::Baseline(Baseline::Random) => Policy::Random,
            Self::Paper(_) => Policy::Paper,
            Self::Adaptive(_) => Policy::Adaptive,
        }
    }

    /// Goes on under changed settings. One policy cannot use what another has learnt, so a change
    /// of [`Knowledge::policy`] starts afresh.
    pub fn set_settings(&mut self, settings: &Settings) {
        match (self, settings.policy) {
            (Self::Paper(learner), Policy::Paper) => learner.set_settings(&settings.paper),
            (Self::Adaptive(learner), Policy::Adaptive) => learner.set_settings(&settings.adaptive),
            (knowledge, _) => *knowledge = Self::new(settings),
        }
    }

    /// Goes on under a program with these plans, and says what became of the others' learning.
    pub(crate) fn set_program(&mut self, plans: &[ProgramPlan]) -> RemovedPlans {
        let (known, mut history): (Vec<_>, _) = match self {
            Self::Baseline(_) => return RemovedPlans::default(),
            Self::Paper(it) => (it.profiles().cloned().collect(), it.history.clone()),
            Self::Adaptive(it) => (it.profiles().cloned().collect(), it.history.clone()),
        };
        let (successors, removed) = history.update(plans, &known);
        self.learner()
            .forget(&|plan| !successors.contains_key(&plan.id) && !history.is_dormant(plan.id));
        match self {
            Self::Baseline(_) => {}
            Self::Paper(learner) => learner.reassign(history, &successors),
            Self::Adaptive(learner) => learner.reassign(history, &successors),
        }
        removed
    }

    /// The learner that holds it.
    pub fn learner(&mut self) -> &mut dyn Learner {
        match self {
            Self::Baseline(learner) => learner,
            Self::Paper(learner) => learner,
            Self::Adaptive(learner) => &mut **learner,
        }
    }
}

#[cfg(test)]
#[test]
fn a_policy_is_read_and_written_by_name() {
    for name in ["adaptive", "paper", "first", "random"] {
        let policy: Policy = name.parse().unwrap();
        let knowledge = Knowledge::new(&Settings { policy, ..Settings::default() });
        assert_eq!(knowledge.policy().to_string(), name);
    }
    let error = "papr".parse::<Policy>().unwrap_err().to_string();
    assert!(error.contains("`papr`") && error.contains("`paper`"), "{error}");
}

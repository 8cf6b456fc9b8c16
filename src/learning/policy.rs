//! The policies by name, their settings, and the state that each keeps.

use serde::{Deserialize, Serialize};

use super::Learner;
use super::baseline::Baseline;

/// How an agent chooses among the options of its `learn` plans.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    /// The first option in the source, as Jason chooses.
    #[default]
    First,
    /// Any option, uniformly.
    Random,
}

/// A policy and its parameters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The policy.
    pub policy: Policy,
}

/// All that a learner knows, in a form that can be stored.
#[derive(Serialize, Deserialize)]
pub enum Knowledge {
    /// Nothing.
    Baseline(Baseline),
}

impl Knowledge {
    /// The knowledge of a learner that has seen nothing yet.
    pub fn new(settings: &Settings) -> Self {
        match settings.policy {
            Policy::First => Self::Baseline(Baseline::First),
            Policy::Random => Self::Baseline(Baseline::Random),
        }
    }

    /// The learner that holds it.
    pub fn learner(&mut self) -> &mut dyn Learner {
        match self {
            Self::Baseline(learner) => learner,
        }
    }
}

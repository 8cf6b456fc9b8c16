//! The planner that an agent can consult, and the belief that the POMDP keeps for it.

use std::sync::Arc;

use serde::Deserialize;

use super::planner::{MdpPlanner, PomdpPlanner};
use super::planning::{Belief, PlanningError};
use super::{Action, Settings, View};
use crate::term::Term;

pub const NO_PLANNER: &str = "`consult` needs a `planner` in the [survival] section";

#[derive(Clone, Copy, Debug, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PlannerKind {
    Mdp,
    Pomdp,
}

/// Clones share the solved model.
#[derive(Clone)]
pub enum Adviser {
    Mdp(Arc<MdpPlanner>),
    /// It has a belief once it has observed anything.
    Pomdp(Arc<PomdpPlanner>, Option<Belief>),
}

impl Adviser {
    pub fn solve(kind: PlannerKind, settings: &Settings) -> Result<Self, PlanningError> {
        Ok(match kind {
            PlannerKind::Mdp => Self::Mdp(MdpPlanner::solve(settings)?.into()),
            PlannerKind::Pomdp => Self::Pomdp(PomdpPlanner::solve(settings)?.into(), None),
        })
    }

    /// Takes in the view after an action, or at a start, and gives the percepts that it adds.
    pub fn observe(&mut self, after: Option<Action>, view: &View) -> Option<[Term; 2]> {
        let Self::Pomdp(planner, belief) = self else { return None };
        let next = match belief.take().zip(after) {
            Some((before, action)) => planner.update(&before, action, view),
            None => planner.start(view),
        };
        Some(planner.percepts(belief.insert(next)))
    }

    pub fn advise(&self, view: &View) -> Action {
        match self {
            Self::Mdp(planner) => planner.choose(view),
            Self::Pomdp(planner, Some(belief)) => planner.choose(belief),
            Self::Pomdp(planner, None) => planner.choose(&planner.start(view)),
        }
    }
}

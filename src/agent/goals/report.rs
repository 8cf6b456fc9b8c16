//! What an agent tells people about its declared goals.

use serde::Serialize;

use super::{Instance, Need};
use crate::agent::state::MentalState;
use crate::language::Library;
use crate::term::Term;

/// Where a declared goal is in its life cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
pub enum GoalState {
    /// It is inhibited, or too many of its type are worked on.
    Option,
    /// Nothing stands in its way.
    Active,
    /// Its context is false.
    Suspended,
}

impl GoalState {
    pub(crate) const ALL: [Self; 3] = [Self::Option, Self::Active, Self::Suspended];

    /// Its name, in lower case.
    pub fn name(self) -> &'static str {
        ["option", "active", "suspended"][self as usize]
    }
}

/// A declared goal that an agent has adopted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
pub struct GoalReport {
    /// The goal, as AgentSpeak text.
    pub goal: String,
    /// Its state.
    pub state: GoalState,
    /// Whether its plans are under way. An active goal may instead rest, or wait to recur.
    pub worked_on: bool,
    /// A goal that inhibits it.
    pub inhibited_by: Option<String>,
}

impl Instance {
    fn state(&self) -> GoalState {
        match self.need {
            _ if self.running => GoalState::Active,
            _ if self.suspended => GoalState::Suspended,
            Need::Wanted if !self.is_held_back() => GoalState::Option,
            Need::Wanted | Need::Resting | Need::Paused(_) => GoalState::Active,
        }
    }
}

impl MentalState {
    fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.goals.iter().flat_map(|goals| goals.instances.values()).filter(|it| !it.ended)
    }

    /// Its declared goals, oldest first.
    pub fn goal_reports(&self, library: &Library) -> Vec<GoalReport> {
        let text = |goal: &Instance| {
            library.join(goal.predicate, goal.content.arguments.clone(), Term::Nil).to_string()
        };
        let inhibitor = |goal: &Instance| {
            let goals = self.goals.as_ref()?;
            let is_queued = goal.aside && goal.state() == GoalState::Option;
            goals.live(if is_queued {
                goals.queues[goal.declared].inhibitor
            } else {
                goal.inhibitor
            }?)
        };
        let report = |goal: &Instance| GoalReport {
            goal: text(goal),
            state: goal.state(),
            worked_on: goal.running,
            inhibited_by: inhibitor(goal).map(text),
        };
        self.instances().map(report).collect()
    }

    /// The state of each declared goal, with the index of its type.
    pub fn goal_states(&self) -> impl Iterator<Item = (usize, GoalState)> {
        self.instances().map(|goal| (goal.declared, goal.state()))
    }
}

//! Outcomes that come after an episode has ended, and what they change in its trace.

use serde::{Deserialize, Serialize};

use super::{Trace, charge};

/// How an episode turned out in the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum EpisodeOutcome {
    /// What it did has worked.
    Achieved,
    /// What it did has not worked.
    Failed,
}

/// The feedback for one episode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LateOutcome {
    pub outcome: EpisodeOutcome,
    /// What it cost, on top of what `.cost` added.
    pub cost: f64,
}

impl Trace {
    /// Takes in the feedback for the choice at `deferred`, as if its plan had ended that way.
    pub fn amend(&mut self, deferred: usize, late: LateOutcome) {
        let choices = &self.choices;
        let succeeded = late.outcome == EpisodeOutcome::Achieved;
        let children = |parent: usize| {
            (parent + 1..choices.len()).filter(move |&it| choices[it].parent == Some(parent))
        };
        let amended: Vec<usize> = if succeeded {
            // Only the failure that ended the episode is taken back, and none that it got over.
            let has_failed = |index: &usize| choices[*index].succeeded == Some(false);
            let last_child = |&parent: &usize| children(parent).next_back().filter(has_failed);
            std::iter::successors(Some(0).filter(has_failed), last_child).collect()
        } else {
            // A plan's only subgoal did its work, and fails with it. Among several, the learner
            // has to find the one to blame, as it does when a plan fails at its last statement.
            let only_child = |&parent: &usize| {
                let mut worked = children(parent).filter(|&it| choices[it].succeeded == Some(true));
                worked.next().filter(|_| worked.next().is_none())
            };
            let above = std::iter::successors(choices[deferred].parent, |&it| choices[it].parent);
            std::iter::successors(Some(deferred), only_child).chain(above).collect()
        };
        for index in amended {
            let choice = &mut self.choices[index];
            (choice.succeeded, choice.unanswered) = (Some(succeeded), false);
        }
        charge(&mut self.choices, deferred, late.cost);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learning::Choice;

    /// The outcomes, after feedback, of choices that are given by their parents and own outcomes.
    fn amended(
        shape: &[(Option<usize>, bool)],
        deferred: usize,
        outcome: EpisodeOutcome,
    ) -> Vec<bool> {
        let choice = |&(parent, succeeded): &_| Choice {
            parent,
            succeeded: Some(succeeded),
            ..Choice::new([].into(), 0)
        };
        let mut trace = Trace { choices: shape.iter().map(choice).collect() };
        trace.amend(deferred, LateOutcome { outcome, cost: 2.0 });
        assert_eq!(trace.choices[shape.len() - 1].cost, 2.0);
        trace.choices.iter().map(|choice| choice.succeeded == Some(true)).collect()
    }

    #[test]
    fn a_late_failure_goes_up_from_the_deferring_plan_and_down_through_only_subgoals() {
        let chain = [(None, true), (Some(0), true), (Some(1), true)];
        assert_eq!(amended(&chain, 0, EpisodeOutcome::Failed), [false; 3]);
        let steps = [(None, true), (Some(0), true), (Some(0), true)];
        assert_eq!(amended(&steps, 0, EpisodeOutcome::Failed), [false, true, true]);
        assert_eq!(amended(&steps, 1, EpisodeOutcome::Failed), [false, false, true]);
    }

    #[test]
    fn a_late_success_takes_back_only_the_last_failure() {
        let retried = [(None, false), (Some(0), false), (Some(0), false)];
        assert_eq!(amended(&retried, 0, EpisodeOutcome::Achieved), [true, false, true]);
        let handled = [(None, true), (Some(0), false)];
        assert_eq!(amended(&handled, 0, EpisodeOutcome::Achieved), [true, false]);
    }
}

//! Options, choices and execution traces: all that a learner ever sees of an agent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Guide;
use crate::term::Term;

/// A plan's identity: the stable hash of its text, so it outlasts restarts and edits to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PlanId(pub u64);

/// What a learner is told about a `learn` plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanProfile {
    /// The plan's identity.
    pub id: PlanId,
    /// Its label.
    pub name: String,
    /// The goal that it is for, as `functor/arity`.
    pub goal: String,
    /// The names of the goal's arguments, then of the variables that the context binds.
    pub features: Vec<String>,
    /// How many of the features are arguments. They have the same values in all of a goal's options.
    pub arity: usize,
    /// Whether it is a `commit` plan.
    pub commit: bool,
}

/// The values of a plan's features. An unbound variable is a missing value.
pub type Values = SmallVec<[Term; 6]>;

/// An option: a plan with one binding of its context.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    /// The plan.
    pub plan: Arc<PlanProfile>,
    /// The world, as the plan sees it: one value for each of [`PlanProfile::features`].
    pub values: Values,
}

/// One resolved goal: G\[P : w\] in the paper.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choice {
    /// The applicable options that had not been tried for this goal, in source order.
    pub options: Arc<[Candidate]>,
    /// The index of the option taken.
    pub chosen: usize,
    /// The earlier choice in the trace whose plan this goal serves; the first choice has none.
    pub parent: Option<usize>,
    /// Whether look-ahead came to it from the choice before, with no effect in between.
    pub foreseen: bool,
    /// The plan's own outcome; `None` while it runs, and for good if it was cut off.
    pub succeeded: Option<bool>,
}

impl Choice {
    /// The option taken.
    pub fn taken(&self) -> &Candidate {
        &self.options[self.chosen]
    }
}

/// One episode: the run of an outermost learning plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace {
    /// The choices in the order in which they were made. The first is the outermost plan's.
    pub choices: Vec<Choice>,
}

impl Trace {
    /// The episode's outcome.
    pub fn succeeded(&self) -> bool {
        self.choices.first().is_some_and(|choice| choice.succeeded == Some(true))
    }

    /// Whether look-ahead went on below a choice, whose option was not the cheapest by itself.
    pub(crate) fn was_decided_ahead(&self, index: usize, guide: &dyn Guide) -> bool {
        let (choice, mut costs) = (&self.choices[index], Vec::new());
        // An option that is priced alone draws no lot.
        for options in choice.options.chunks(1) {
            let earlier = &self.choices[..index];
            guide.costs(&Situation { earlier, parent: choice.parent, options }, 0, &mut costs);
        }
        let (own, next) = (costs.swap_remove(choice.chosen), self.choices.get(index + 1));
        next.is_some_and(|next| next.foreseen && next.parent == Some(index))
            && costs.iter().any(|&other| other <= own)
    }
}

/// A choice about to be made.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// The episode's choices so far.
    pub earlier: &'a [Choice],
    /// Which of them this goal serves.
    pub parent: Option<usize>,
    /// The options; never empty.
    pub options: &'a [Candidate],
}

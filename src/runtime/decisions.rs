//! A learner's last few episodes, kept to explain their choices.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::Serialize;

use crate::learning::{Candidate, Estimate, Model, Situation, Trace};

/// Each holds on to a model, so only a few are kept.
const RECENT_EPISODES: usize = 8;

/// One learned choice, explained.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
pub struct Decision {
    /// The number of its episode since the learner started, from 1.
    pub episode: u64,
    /// The goal, as `functor/arity`.
    pub goal: String,
    /// All that it could have taken.
    pub options: Vec<Weighed>,
    /// The index of the option taken.
    pub chosen: usize,
    /// How that went, unless it was cut off.
    pub succeeded: Option<bool>,
}

/// One option of a [`Decision`].
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
pub struct Weighed {
    /// The plan's label.
    pub plan: String,
    /// The names and values of its features.
    pub features: Vec<(String, String)>,
    /// Its estimated chance of success.
    pub weight: f64,
    /// What the estimate rests on.
    pub reason: String,
}

#[derive(Default)]
pub(super) struct RecentEpisodes {
    /// Each with the model that was in force for it.
    kept: VecDeque<(Trace, Arc<dyn Model>)>,
    /// How many came before those.
    dropped: u64,
}

impl RecentEpisodes {
    pub fn push(&mut self, trace: Trace, model: Arc<dyn Model>) {
        if self.kept.len() == RECENT_EPISODES {
            self.kept.pop_front();
            self.dropped += 1;
        }
        self.kept.push_back((trace, model));
    }

    /// Their choices, oldest first.
    pub fn decisions(&self) -> Vec<Decision> {
        let numbered = (self.dropped + 1..).zip(&self.kept);
        numbered
            .flat_map(|(episode, (trace, model))| {
                (0..trace.choices.len()).map(move |index| explain(episode, trace, index, &**model))
            })
            .collect()
    }
}

fn explain(episode: u64, trace: &Trace, index: usize, model: &dyn Model) -> Decision {
    let (earlier, choice) = (&trace.choices[..index], &trace.choices[index]);
    let situation = Situation { earlier, parent: choice.parent, options: &choice.options };
    let estimates = model.estimates(&situation);
    Decision {
        episode,
        goal: choice.taken().plan.goal.clone(),
        options: choice.options.iter().zip(estimates).map(weighed).collect(),
        chosen: choice.chosen,
        succeeded: choice.succeeded,
    }
}

fn weighed((option, Estimate { weight, reason }): (&Candidate, Estimate)) -> Weighed {
    let values = option.values.iter().map(|value| value.brief());
    let features = option.plan.features.iter().cloned().zip(values).collect();
    Weighed { plan: option.plan.name.clone(), features, weight, reason }
}

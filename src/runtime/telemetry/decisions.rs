//! A learner's last few episodes, kept to explain their choices.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::Serialize;

use crate::learning::{
    Basis, Candidate, Choice, Estimate, Model, Policy, Price, Situation, Trace, rounded,
};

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
    /// Why it was taken, in one sentence.
    pub reason: String,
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
    /// The expected cost of one try, with the failure cost if no other option would follow.
    pub cost: Option<f64>,
    /// What the estimate rests on.
    pub reason: String,
}

#[derive(Default)]
pub struct RecentEpisodes {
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
    pub fn decisions(&self, policy: Policy) -> Vec<Decision> {
        let numbered = (self.dropped + 1..).zip(&self.kept);
        numbered
            .flat_map(|(episode, (trace, model))| {
                (0..trace.choices.len())
                    .map(move |index| explain(episode, trace, index, &**model, policy))
            })
            .collect()
    }
}

fn explain(
    episode: u64,
    trace: &Trace,
    index: usize,
    model: &dyn Model,
    policy: Policy,
) -> Decision {
    let (earlier, choice) = (&trace.choices[..index], &trace.choices[index]);
    let situation = Situation { earlier, parent: choice.parent, options: &choice.options };
    let estimates = model.estimates(&situation);
    let price = |index: usize| choice.prices.as_ref().map(|prices| &prices[index]);
    let options = choice.options.iter().zip(estimates).enumerate();
    Decision {
        episode,
        goal: choice.taken().plan.goal.clone(),
        options: options.map(|(index, (option, it))| weighed(option, it, price(index))).collect(),
        chosen: choice.chosen,
        reason: reason(choice, policy),
        succeeded: choice.succeeded,
    }
}

/// The price is from the moment of choice, while the estimate may be from a later model.
fn weighed(
    option: &Candidate,
    Estimate { weight, reason }: Estimate,
    price: Option<&Price>,
) -> Weighed {
    let values = option.values.iter().map(|value| value.brief());
    let features = option.plan.features.iter().cloned().zip(values).collect();
    let weight = price.map_or(weight, |price| price.expected.success());
    let cost = price.and_then(Price::cost);
    Weighed { plan: option.plan.name.clone(), features, weight, cost, reason }
}

fn reason(choice: &Choice, policy: Policy) -> String {
    let Some((basis, prices)) = choice.basis().zip(choice.prices.as_deref()) else {
        return match policy {
            _ if choice.options.len() == 1 => "It was the only option.",
            Policy::First => {
                "It came first in the source, which is all that the policy `first` asks."
            }
            Policy::Random => "It was drawn at random, with the same chance for every option.",
            Policy::Paper => "It was drawn at random, by the options' selection weights.",
            Policy::Adaptive => "It came first in the source, and no estimates were at hand.",
        }
        .into();
    };
    let own = figures(&prices[choice.chosen]);
    match basis {
        Basis::Only => format!("It was the only option, with {own}."),
        Basis::Best => format!("It had the best estimate, with {own}."),
        Basis::Tie => format!("It won a tie among the best options, with {own}."),
        Basis::Exploring(best) => format!(
            "The agent was exploring: it had {own}, while the best estimate was for {}, with {}.",
            name(choice, best),
            figures(&prices[best])
        ),
        Basis::LookAhead => format!(
            "It had {own}, and look-ahead found no better path below the options that ranked higher."
        ),
    }
}

/// What was expected of an option, in the terms that it was compared by.
fn figures(price: &Price) -> String {
    let percent = rounded(100.0 * price.expected.success());
    let chance = format!("a chance of success of {percent}%");
    let Some(cost) = price.cost() else { return chance };
    let expected = &price.expected;
    let per = match expected.final_hazard {
        all if all >= expected.hazard => "",
        0.0 => " for each success",
        _ => " for each try that ends the goal",
    };
    format!("{chance} and an expected cost of {}{per}", rounded(cost / expected.finality()))
}

/// An option's plan, with the values that tell it from the option taken.
fn name(choice: &Choice, index: usize) -> String {
    let (option, taken) = (&choice.options[index], choice.taken());
    let features = option.plan.features.iter().zip(&option.values).enumerate();
    let own = features.filter(|(index, (_, value))| taken.values.get(*index) != Some(value));
    let own: Vec<_> = own.map(|(_, (name, value))| format!("{name} = {}", value.brief())).collect();
    let plan = &option.plan.name;
    if own.is_empty() { plan.clone() } else { format!("{plan} ({})", own.join(", ")) }
}

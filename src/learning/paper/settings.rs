//! The parameters of the paper's learner.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::learning::range::{whole, within};

/// The longest averaging window: a plan's recent worlds are the bits of one word.
pub(super) const MAX_WINDOW: u32 = u64::BITS;
/// The most worlds that a plan may be set to remember; this many take some gigabytes.
const MAX_WORLDS: u32 = 10_000_000;

/// The parameters of policy `paper`. The defaults are the paper's, where it gives one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "service", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct PaperSettings {
    /// k: the attempts that a plan needs in a world before it can be stable there.
    #[serde(deserialize_with = "whole::<_, 1, { u32::MAX }>")]
    pub stability_attempts: u32,
    /// ε: the most that a stable plan's last run may have moved its success rate in a world.
    #[serde(deserialize_with = "fraction")]
    pub stability_threshold: f64,
    /// n for `C_s`: how many of a plan's runs in a world are averaged.
    #[serde(deserialize_with = "whole::<_, 1, MAX_WINDOW>")]
    pub stability_window: u32,
    /// Whether `C_s` pools the options of those runs and the plan itself into one ratio, as the
    /// authors' code does. The paper takes the mean of each run's ratio, which rises more slowly.
    pub pooled_stability: bool,
    /// n for `C_d`: how many of a plan's runs are checked for new worlds.
    #[serde(deserialize_with = "whole::<_, 1, MAX_WINDOW>")]
    pub domain_window: u32,
    /// α: the share of `C_s` in the confidence; the rest is `C_d`.
    #[serde(deserialize_with = "fraction")]
    pub alpha: f64,
    /// An option whose weight is below this may be dropped; 0 drops none.
    #[serde(deserialize_with = "fraction")]
    pub applicability_threshold: f64,
    /// The chance that an option below the threshold is dropped.
    #[serde(deserialize_with = "fraction")]
    pub drop_probability: f64,
    /// Whether an episode always starts: if the threshold drops every option of the outermost goal,
    /// the choice is made among them all. Goals below it can still be refused.
    pub always_start: bool,
    /// Options with at least this weight win over all that have less.
    #[serde(deserialize_with = "fraction")]
    pub outright_weight: f64,
    /// The labels of plans that always have weight 1, as Execute has in the authors' controller.
    pub trusted_plans: Vec<String>,
    /// A plan's tree is built again after this many of its runs.
    #[serde(deserialize_with = "whole::<_, 1, { u32::MAX }>")]
    pub rebuild_every: u32,
    /// Trees train only on worlds met within this many episodes; without it, on all that are remembered.
    #[serde(deserialize_with = "optional_positive")]
    pub training_window: Option<u32>,
    /// The most worlds that each plan remembers.
    #[serde(deserialize_with = "whole::<_, 1, MAX_WORLDS>")]
    pub max_worlds: u32,
    /// Whether numbers are categories, with no order.
    pub nominal_numbers: bool,
    /// Whether trees may ask what a list holds, as well as what is at each position.
    pub lists_as_sets: bool,
    /// The runs that two branches of a split must each cover: J48's `-M`.
    #[serde(deserialize_with = "whole::<_, 1, { u32::MAX }>")]
    pub min_leaf: u32,
    /// Prunes trees with this confidence factor, J48's `-C`; without it they are unpruned.
    #[serde(deserialize_with = "confidence_factor")]
    pub pruning: Option<f64>,
}

impl Default for PaperSettings {
    fn default() -> Self {
        Self {
            stability_attempts: 1,
            stability_threshold: 0.5,
            stability_window: 5,
            pooled_stability: false,
            domain_window: 5,
            alpha: 0.5,
            applicability_threshold: 0.4,
            drop_probability: 0.9,
            always_start: false,
            outright_weight: 0.9,
            trusted_plans: Vec::new(),
            rebuild_every: 200,
            training_window: None,
            max_worlds: 50_000,
            nominal_numbers: false,
            lists_as_sets: true,
            min_leaf: 1,
            pruning: None,
        }
    }
}

fn fraction<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    within(f64::deserialize(input)?, 0.0..=1.0).map_err(D::Error::custom)
}

fn optional_positive<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u32>, D::Error> {
    let checked = Option::deserialize(input)?.map(|value| within(value, 1..=u32::MAX));
    checked.transpose().map_err(D::Error::custom)
}

fn confidence_factor<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    let checked = Option::deserialize(input)?.map(|value| within(value, 0.000_001..=0.5));
    checked.transpose().map_err(D::Error::custom)
}

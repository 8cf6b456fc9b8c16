//! The parameters of the adaptive policy.

use serde::{Deserialize, Serialize};

use crate::learning::range::whole;

/// The parameters of [`Policy::Adaptive`](crate::Policy). The defaults need no tuning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "service", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct AdaptiveSettings {
    /// How many choices one look-ahead may weigh, from 1 to 10,000.
    #[serde(deserialize_with = "whole::<_, 1, 10_000>")]
    pub budget: u32,
    /// How many uses of a better option a try is meant to pay for, from 1 to 100,000. More
    /// explores more.
    #[serde(deserialize_with = "whole::<_, 1, 100_000>")]
    pub horizon: u32,
    /// How many episodes an option is expected to keep its failure rate, from 100 to a billion.
    /// Fewer probes avoided options sooner.
    #[serde(deserialize_with = "whole::<_, 100, 1_000_000_000>")]
    pub lifetime_episodes: u32,
}

impl Default for AdaptiveSettings {
    fn default() -> Self {
        Self { budget: 512, horizon: 100, lifetime_episodes: 30_000 }
    }
}

impl AdaptiveSettings {
    /// The chance that a failure rate has changed within this many episodes.
    pub(super) fn drift(&self, episodes: u64) -> f32 {
        episodes as f32 / (episodes as f32 + self.lifetime_episodes as f32)
    }
}

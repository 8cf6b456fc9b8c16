//! The kinds of fault that a soak injects.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::learning::Random;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    Change,
    FalseReading,
    SlowReply,
    LostReply,
    Panic,
    Stall,
    Flood,
    DiskError,
    Restart,
    Crash,
}

impl FaultKind {
    pub const ALL: [Self; 10] = {
        use FaultKind::*;
        [Change, FalseReading, SlowReply, LostReply, Panic, Stall, Flood, DiskError, Restart, Crash]
    };

    /// A random mix for a round. Leaving kinds out finds what one fault would hide from another.
    pub(super) fn mix(kinds: &[Self], round: u64, random: &mut Random) -> Vec<Self> {
        // A restart hides a leak, so rounds 6-7, 12-15, 24-31 and so on have none.
        let is_unbroken = round >= 4 && round >> (round.ilog2() - 1) == 0b11;
        let mut mix = Vec::new();
        for &kind in kinds {
            let most = match kind {
                Self::Restart | Self::Crash if is_unbroken => 0,
                Self::Flood | Self::Restart | Self::Crash => 1,
                _ => 4,
            };
            if most > 0 && random.random_ratio(2, 3) {
                mix.extend(std::iter::repeat_n(kind, random.random_range(1..=most)));
            }
        }
        if mix.is_empty() { kinds.to_vec() } else { mix }
    }
}

impl std::fmt::Display for FaultKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::str::FromStr for FaultKind {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}

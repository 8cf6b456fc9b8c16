//! The kinds of fault, and how each is injected in simulated time.

use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::life::{End, Life};
use super::report::Invariant;
use super::surroundings::Mishap;
use crate::learning::Random;
use crate::worlds::TroubleKind;
use crate::{DiskFault, Fault};

/// Long enough to pass the deadline that an agent gives its learner.
const LONGEST_DELAY_MS: u64 = 1_500;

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

impl Life {
    /// Injects one fault. It may be the end of this life.
    pub(super) async fn inject(&mut self, kind: FaultKind) -> Option<End> {
        self.course.report.inject(kind);
        let random = &mut self.course.random;
        let delay = Duration::from_millis(random.random_range(1..=LONGEST_DELAY_MS));
        let choice = random.random_range(0..3);
        match kind {
            FaultKind::Change => self.trouble(TroubleKind::Change).await,
            FaultKind::FalseReading => self.trouble(TroubleKind::FalseReading).await,
            FaultKind::SlowReply => self.surroundings.arm(Mishap::Slow(delay)),
            FaultKind::LostReply => self.surroundings.arm(Mishap::Lost),
            FaultKind::Panic if choice == 0 => self.surroundings.arm(Mishap::Panic),
            FaultKind::Panic => {
                self.injected_panics += 1;
                self.upset(if choice == 1 { Fault::AgentPanic } else { Fault::LearnerPanic });
            }
            FaultKind::Stall if choice == 0 => self.upset(Fault::LearnerStall(delay)),
            FaultKind::Stall => self.upset(Fault::AgentStall(delay)),
            FaultKind::Flood => self.flood(),
            FaultKind::DiskError => {
                let faults = [DiskFault::Full, DiskFault::SyncFails, DiskFault::Broken];
                self.course.disk.set_fault(faults.choose(random).copied());
            }
            FaultKind::Restart => return Some(End::Drain),
            FaultKind::Crash => return Some(End::Crash),
        }
        None
    }

    fn upset(&mut self, fault: Fault) {
        // The program may have killed the agent, which is beyond upsetting then.
        let victim = self.anyone();
        drop(self.agents.agent(&victim).and_then(|agent| agent.inject(fault)));
    }

    async fn trouble(&mut self, kind: TroubleKind) {
        let Some(world) = self.surroundings.world.clone() else { return };
        let Some(trouble) = world.trouble(kind, &mut self.course.random) else { return };
        self.change_world(trouble.change).await;
        self.course.mends.retain(|mend| Some(mend) != trouble.mend.as_ref());
        self.course.mends.extend(trouble.mend);
    }

    pub(super) async fn change_world(&mut self, change: serde_json::Value) {
        let Some(world) = self.surroundings.world.clone() else { return };
        let made = self.patiently("the world does not answer", world.inject(change.clone())).await;
        if let Some(Err(why)) = made {
            self.course.report.violate(Invariant::World, format!("it refused {change}: {why}"));
        }
    }
}

//! What a soak did, and what it found.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::fault_kind::FaultKind;

const MEGABYTE: f64 = 1e6;

/// Something that must hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    OneOutcome,
    NoRepeat,
    NoRetryInDoubt,
    NothingLost,
    BoundedQueues,
    BoundedMemory,
    NoPanic,
    Recovery,
    World,
}

impl fmt::Display for Invariant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OneOutcome => "each goal gets exactly one outcome",
            Self::NoRepeat => "no action is repeated",
            Self::NoRetryInDoubt => "no option is tried after one that is in doubt",
            Self::NothingLost => "nothing acknowledged is lost",
            Self::BoundedQueues => "queues stay bounded",
            Self::BoundedMemory => "memory stays bounded",
            Self::NoPanic => "nothing panics by itself",
            Self::Recovery => "it recovers once faults stop",
            Self::World => "the world's own rules hold",
        })
    }
}

/// An invariant, and how it was broken.
pub type Violation = (Invariant, String);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    faults: BTreeMap<FaultKind, u64>,
    pub violations: Vec<Violation>,
    /// Each is a series of faults, and the recovery after it.
    pub rounds: u64,
    /// Those of the deployment's own agents.
    pub episodes: u64,
    /// How many writes and journalled goals were acknowledged.
    pub acknowledged: u64,
    pub simulated: Duration,
    pub memory: Option<Memory>,
    /// How many times Prometheus scraped the process, if it was watching.
    pub scrapes: Option<u64>,
}

/// Resident memory at the ends of rounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory {
    first_bytes: u64,
    highest_bytes: u64,
    last_bytes: u64,
}

impl Report {
    pub fn fault_count(&self) -> u64 {
        self.faults.values().sum()
    }

    pub(super) fn count(&self, kind: FaultKind) -> u64 {
        self.faults.get(&kind).copied().unwrap_or_default()
    }

    pub(super) fn inject(&mut self, kind: FaultKind) {
        *self.faults.entry(kind).or_default() += 1;
        tracing::debug!("fault {}: {kind}", self.fault_count());
    }

    pub(super) fn violate(&mut self, invariant: Invariant, how: impl Into<String>) {
        self.violations.push((invariant, how.into()));
    }

    pub(super) fn record_memory(&mut self, bytes: u64, max_growth_bytes: u64) {
        let first_bytes = self.memory.map_or(bytes, |memory| memory.first_bytes);
        let highest_bytes = self.memory.map_or(bytes, |memory| memory.highest_bytes.max(bytes));
        self.memory = Some(Memory { first_bytes, highest_bytes, last_bytes: bytes });
        if bytes.saturating_sub(first_bytes) > max_growth_bytes {
            let [first, now] = [first_bytes, bytes].map(|bytes| bytes as f64 / MEGABYTE);
            self.violate(
                Invariant::BoundedMemory,
                format!("it rose from {first:.0} to {now:.0} MB"),
            );
        }
    }

    /// How far it has got, in a line.
    pub fn progress(&self) -> String {
        let memory = self.memory.map(|it| format!(", {:.1} MB", it.last_bytes as f64 / MEGABYTE));
        let (faults, memory) = (self.fault_count(), memory.unwrap_or_default());
        format!("round {}: {faults} faults, {} episodes{memory}", self.rounds, self.episodes)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults: Vec<_> = self.faults.iter().map(|(kind, n)| format!("{n} {kind}")).collect();
        writeln!(
            f,
            "faults: {}",
            if faults.is_empty() { "none".into() } else { faults.join(", ") }
        )?;
        if self.rounds > 0 {
            let Self { rounds, episodes, acknowledged, .. } = self;
            writeln!(
                f,
                "work: {rounds} rounds, {episodes} episodes, {acknowledged} acknowledgements"
            )?;
        }
        if !self.simulated.is_zero() {
            writeln!(f, "simulated time: {} s", self.simulated.as_secs())?;
        }
        if let Some(Memory { first_bytes, highest_bytes, last_bytes }) = self.memory {
            let [first, highest, last] =
                [first_bytes, highest_bytes, last_bytes].map(|bytes| bytes as f64 / MEGABYTE);
            writeln!(f, "memory: {first:.1} MB at first, {highest:.1} at most, {last:.1} at last")?;
        }
        self.scrapes.iter().try_for_each(|scrapes| writeln!(f, "scrapes: {scrapes}"))?;
        self.violations
            .iter()
            .try_for_each(|(broken, how)| writeln!(f, "violated: {broken}: {how}"))
    }
}

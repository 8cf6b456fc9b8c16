//! What usually comes of an option: a failure rate for each leaf of a tree that makes the same
//! splits on every branch, with a test for a change in the world.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::code::{Code, PLAN, scramble};
use super::rate::Rate;
use super::settings::AdaptiveSettings;

/// Past this many leaves, the half that has gone longest unused is dropped.
const MAX_LEAVES: usize = 2048;

/// The share of each belief that goes back to the prior at a change. What is left still puts
/// options that worked first.
const DOUBT: f32 = 0.9;
/// A leaf with nothing but failures may be out of order, and one try will tell if it is mended. So
/// it ages this many times faster.
const OUTAGE_PACE: u64 = 10;
/// An option that used to work is as likely as not to be mended after this share of a lifetime.
/// Each further failure in a row adds a little to that wait, so a lasting fault costs few probes.
const MENDING_LIFETIMES: f32 = 0.007;
const MENDING_BACKOFF: f32 = 0.125;
/// That hope counts only from this index down. Among poor options it would take the turns of others.
const RIPE: f32 = 0.2;
/// Counts start afresh once there are this many, and they are this far from the belief.
const SETTLED_COUNTS: u64 = 20;
const DISCORD: f32 = 0.3;
/// The change that the alarm listens for: the odds of failure grow by a factor, and a few of the
/// outcomes that were sure fail too.
const WORSE_ODDS: f32 = 2.5;
const WORSE_SHARE: f32 = 0.05;
/// The log likelihood ratio at which it rings: three sure things failing, or a long run of bad luck.
const ALARM: f32 = 8.0;

/// A split on a column: by value, or in two at a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Split {
    pub column: usize,
    pub cut: Option<Code>,
}

impl Split {
    /// The branch that a value takes: itself, or else 1 from the cut up and 0 below it.
    #[inline]
    pub fn branch(&self, code: Code) -> Code {
        self.cut.map_or(code, |cut| Code::number(f64::from(u8::from(code >= cut))))
    }
}

/// The plan, then the branch taken at each split.
pub type Path = SmallVec<[Code; 8]>;

/// The running counts of one leaf.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leaf {
    pub path: Path,
    pub rate: Rate,
    pub successes: u64,
    pub failures: u64,
    /// The episode from which the counts date.
    pub since: u64,
    /// The episode of its last use.
    pub used: u64,
    heyday: Option<Heyday>,
    /// The failures since its last success.
    streak: u32,
}

/// The best that a leaf's settled counts have ever been. It outlasts changes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Heyday {
    rate: f32,
    /// The episodes from one use to the next.
    spacing: f32,
}

/// The tree. Copies share their leaves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    pub splits: SmallVec<[Split; 4]>,
    /// By the hash of their paths.
    pub leaves: imbl::OrdMap<u64, Arc<Leaf>>,
    /// The plans that it has counted, in order.
    pub plans: SmallVec<[Code; 4]>,
    /// What is believed of a leaf with no counts.
    pub prior: Rate,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            splits: SmallVec::new(),
            leaves: imbl::OrdMap::new(),
            plans: SmallVec::new(),
            prior: Rate::UNKNOWN,
        }
    }
}

fn hash(path: impl Iterator<Item = Code>) -> u64 {
    path.fold(0, |hash, code| code.mix(hash))
}

impl Table {
    fn path(&self, value: impl Fn(usize) -> Code) -> impl Iterator<Item = Code> {
        let plan = std::iter::once(value(PLAN));
        plan.chain(self.splits.iter().map(move |split| split.branch(value(split.column))))
    }

    pub fn leaf(&self, row: &[Code]) -> Option<&Leaf> {
        let path = self.path(|column| row.get(column).copied().unwrap_or_default());
        self.leaves.get(&hash(path)).map(|leaf| &**leaf)
    }

    /// What is believed of a leaf by now, given that it may have changed unseen.
    pub fn aged(&self, leaf: &Leaf, now: u64, settings: &AdaptiveSettings) -> Rate {
        leaf.aged(&self.prior, now, settings)
    }

    /// What is believed of an option, if its plan has ever been counted.
    pub fn rate(&self, row: &[Code], now: u64, settings: &AdaptiveSettings) -> Option<Rate> {
        self.plans.binary_search(&row[PLAN]).ok()?;
        Some(self.leaf(row).map_or(self.prior, |leaf| self.aged(leaf, now, settings)))
    }

    /// An option's chance of failure.
    pub fn expect(&self, row: &[Code], now: u64, settings: &AdaptiveSettings) -> f32 {
        self.rate(row, now, settings).unwrap_or(self.prior).mean()
    }

    /// A lower bound on the index of any option; it is tight only for a table with no splits.
    pub fn least_index(&self, now: u64, settings: &AdaptiveSettings) -> f32 {
        let indices =
            self.leaves.values().map(|leaf| self.aged(leaf, now, settings).index(settings));
        if self.splits.is_empty() { indices.fold(1.0, f32::min) } else { 0.0 }
    }

    /// Counts an outcome for the option whose columns `value` gives, and gives the chance of
    /// failure that it had.
    pub fn observe(
        &mut self,
        value: impl Fn(usize) -> Code,
        failed: bool,
        now: u64,
        settings: &AdaptiveSettings,
    ) -> f32 {
        let (key, prior) = (hash(self.path(&value)), self.prior);
        if !self.leaves.contains_key(&key) {
            self.make_room();
            let path: Path = self.path(value).collect();
            if let Err(place) = self.plans.binary_search(&path[0]) {
                self.plans.insert(place, path[0]);
            }
            let leaf = Leaf {
                path,
                rate: prior,
                successes: 0,
                failures: 0,
                since: now,
                used: now,
                heyday: None,
                streak: 0,
            };
            self.leaves.insert(key, Arc::new(leaf));
        }
        let Some(leaf) = self.leaves.get_mut(&key).map(Arc::make_mut) else { return prior.mean() };
        leaf.rate = leaf.aged(&prior, now, settings);
        let expected = leaf.rate.mean();
        if !failed && let Some((heyday, odds)) = leaf.mending(now, settings) {
            leaf.rate = leaf.rate.blend(&Rate::near(heyday), odds / (1.0 + odds));
        }
        leaf.rate.observe(failed);
        leaf.used = now;
        leaf.count(failed);
        expected
    }

    /// After a change in the world at `onset`, leaves each belief only a small part of its weight.
    pub fn doubt(&mut self, onset: u64) {
        let doubted = self.leaves.iter().map(|(&key, leaf)| {
            let rate = leaf.rate.blend(&self.prior, DOUBT);
            let (path, used) = (leaf.path.clone(), leaf.used.min(onset));
            let leaf = Leaf { path, rate, successes: 0, failures: 0, since: onset, used, ..**leaf };
            (key, Arc::new(leaf))
        });
        self.leaves = doubted.collect();
    }

    pub fn retain(&mut self, keep: impl Fn(&Leaf) -> bool) {
        self.leaves = self.leaves.clone().into_iter().filter(|(_, leaf)| keep(leaf)).collect();
    }

    fn make_room(&mut self) {
        if self.leaves.len() >= MAX_LEAVES {
            let mut uses: Vec<u64> = self.leaves.values().map(|leaf| leaf.used).collect();
            let median = *uses.select_nth_unstable(MAX_LEAVES / 2).1;
            self.retain(|leaf| leaf.used > median);
        }
    }
}

impl Leaf {
    fn aged(&self, prior: &Rate, now: u64, settings: &AdaptiveSettings) -> Rate {
        let pace = if self.successes == 0 && self.failures > 0 { OUTAGE_PACE } else { 1 };
        self.rate.blend(prior, settings.drift(now.saturating_sub(self.used).saturating_mul(pace)))
    }

    /// For an option that used to work and was left after a failure, the index of the hope that it
    /// is as good as ever. It falls towards the old rate, so a wider gap brings a probe sooner.
    pub fn comeback(&self, now: u64, settings: &AdaptiveSettings) -> Option<f32> {
        let (heyday, odds) = self.mending(now, settings)?;
        let index = heyday + (1.0 - heyday) / (1.0 + settings.horizon as f32 * odds);
        (index < RIPE).then_some(index)
    }

    /// The rate that such an option used to have, and the odds that it has it again.
    fn mending(&self, now: u64, settings: &AdaptiveSettings) -> Option<(f32, f32)> {
        let Heyday { rate, spacing } = self.heyday.filter(|_| self.streak > 0)?;
        // Probes at even intervals could keep step with a fault that comes and goes.
        let jitter = 0.75 + 0.5 * f32::from(scramble(self.used) as u8) / f32::from(u8::MAX);
        let backoff = 1.0 + MENDING_BACKOFF * self.streak as f32;
        // The wait is counted in the uses that were missed, so a seldom needed option waits longer.
        let wait = MENDING_LIFETIMES * settings.lifetime_episodes as f32 * spacing;
        // The square makes the interval go with the root of the gap, which balances the cost of
        // probes against that of being late. The cap lets a perfect alternative win for ever.
        let odds = (now.saturating_sub(self.used) as f32 / (wait * backoff * jitter)).powi(2);
        Some((rate, odds.min(1.0)))
    }

    /// Adds to the counts, which start afresh once they no longer describe the belief.
    fn count(&mut self, failed: bool) {
        let counted =
            (self.failures as f32 + 0.5) / ((self.failures + self.successes) as f32 + 1.0);
        if self.failures + self.successes >= SETTLED_COUNTS
            && (counted - self.rate.mean()).abs() > DISCORD
        {
            (self.successes, self.failures, self.since) = (0, 0, self.used);
        }
        *if failed { &mut self.failures } else { &mut self.successes } += 1;
        self.streak = if failed { self.streak.saturating_add(1) } else { 0 };
        if self.successes >= SETTLED_COUNTS {
            let rate = (self.failures + 1) as f32 / (self.failures + self.successes + 2) as f32;
            let spacing = self.used.saturating_sub(self.since) as f32 / self.successes as f32;
            if self.heyday.is_none_or(|heyday| rate < heyday.rate) {
                self.heyday = Some(Heyday { rate, spacing: spacing.max(1.0) });
            }
        }
    }
}

/// A CUSUM test for failures that have become more common than the table predicts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Alarm {
    evidence: f32,
    onset: u64,
}

impl Alarm {
    /// Weighs an outcome against its predicted failure rate. Gives the onset of a change, if any.
    pub fn observe(&mut self, predicted: f32, failed: bool, now: u64) -> Option<u64> {
        let worse = predicted * WORSE_ODDS / (1.0 + predicted * (WORSE_ODDS - 1.0));
        let worse = worse + WORSE_SHARE * (1.0 - worse);
        let ratio = if failed { worse / predicted } else { (1.0 - worse) / (1.0 - predicted) };
        if self.evidence == 0.0 {
            self.onset = now;
        }
        self.evidence = (self.evidence + ratio.ln()).max(0.0);
        (self.evidence > ALARM).then(|| std::mem::take(self).onset)
    }
}

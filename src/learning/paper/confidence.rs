//! Section 3.2: stability, and the confidence that rests on it.

use smallvec::SmallVec;

use super::PaperSettings;
use super::settings::MAX_WINDOW;

/// A count of the applicable options along an execution trace, and of the stable ones among them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Stability {
    pub stable: u32,
    pub applicable: u32,
}

impl Stability {
    pub fn of(stable: bool) -> Self {
        Self { stable: stable.into(), applicable: 1 }
    }

    /// The same options, all taken to be stable: choices that led to success were well informed.
    pub fn all_stable(self) -> Self {
        Self { stable: self.applicable, ..self }
    }

    /// ζ, the degree of stability. It is 1 where there was nothing to choose.
    pub fn degree(self) -> f64 {
        if self.applicable == 0 { 1.0 } else { f64::from(self.stable) / f64::from(self.applicable) }
    }
}

impl std::ops::Add for Stability {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            stable: self.stable.saturating_add(other.stable),
            applicable: self.applicable.saturating_add(other.applicable),
        }
    }
}

/// One run of a plan, as Algorithm 1 records it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    /// The options on the active trace below the plan.
    pub below: Stability,
    /// Whether the plan itself succeeded, or was left stable.
    pub settled: bool,
}

/// What one plan has done in one world.
#[derive(Debug, Default)]
pub(super) struct Experience {
    pub successes: u64,
    pub failures: u64,
    /// The episode from which the counts date.
    pub since_episode: u64,
    pub last_episode: u64,
    /// How far the last run moved the success rate.
    pub rate_change: f64,
    /// The latest runs, oldest first.
    pub runs: SmallVec<[Run; 2]>,
}

impl Experience {
    fn attempts(&self) -> u64 {
        self.successes + self.failures
    }

    fn success_rate(&self) -> f64 {
        self.successes as f64 / self.attempts().max(1) as f64
    }

    /// Adds a run, with the options on the active trace below it.
    pub fn record(
        &mut self,
        succeeded: bool,
        below: Stability,
        episode: u64,
        settings: &PaperSettings,
    ) {
        let before = self.success_rate();
        // Failures before the first success were most likely bad choices further down.
        if self.attempts() == 0 || (succeeded && self.successes == 0) {
            *self = Self { since_episode: episode, ..Self::default() };
        }
        *(if succeeded { &mut self.successes } else { &mut self.failures }) += 1;
        self.rate_change = (self.success_rate() - before).abs();
        self.last_episode = episode;
        let settled = succeeded || self.is_stable_over(below, settings);
        let kept = settings.stability_window.saturating_sub(1) as usize;
        self.runs.drain(..self.runs.len().saturating_sub(kept));
        self.runs.push(Run { below, settled });
    }

    /// stable(P, w): the success rate has settled, and the last run was well informed.
    pub fn is_stable(&self, settings: &PaperSettings) -> bool {
        self.runs.last().is_some_and(|run| self.is_stable_over(run.below, settings))
    }

    fn is_stable_over(&self, below: Stability, settings: &PaperSettings) -> bool {
        self.attempts() >= settings.stability_attempts.into()
            && self.rate_change <= settings.stability_threshold
            && below.stable == below.applicable
    }

    /// `C_s`: the average degree of stability over the last n runs. Runs yet to come count as 0.
    pub fn stability_confidence(&self, settings: &PaperSettings) -> f64 {
        let window = settings.stability_window.max(1);
        let latest = self.runs.iter().rev().take(window as usize);
        if !settings.pooled_stability {
            return latest.map(|run| run.below.degree()).sum::<f64>() / f64::from(window);
        }
        let to_come = Stability { stable: 0, applicable: window - latest.len() as u32 };
        latest.fold(to_come, |sum, run| sum + run.below + Stability::of(run.settled)).degree()
    }
}

/// For each of a plan's latest runs, newest in the lowest bit, whether it had met the world before.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Familiarity(pub u64);

impl Familiarity {
    pub fn record(&mut self, known: bool) {
        self.0 = self.0 << 1 | u64::from(known);
    }

    /// `C_d`: the share of the last `window` runs that were not in new worlds.
    pub fn domain_confidence(self, window: u32) -> f64 {
        let window = window.clamp(1, MAX_WINDOW);
        f64::from((self.0 << (MAX_WINDOW - window)).count_ones()) / f64::from(window)
    }
}

/// C, from `C_s` if the plan has met this world, and from `C_d`. In a world that it has met, `C_d`
/// is 1.
pub(super) fn confidence(stability: Option<f64>, domain: f64, alpha: f64) -> f64 {
    let (stability, domain) = stability.map_or((0.0, domain), |stability| (stability, 1.0));
    alpha * stability + (1.0 - alpha) * domain
}

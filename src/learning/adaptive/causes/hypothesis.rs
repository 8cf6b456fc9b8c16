//! One condition that may be a cause of failure, and the evidence on it.

use smallvec::SmallVec;

use super::posterior::{ByCount, CaseSet};
use crate::learning::adaptive::code::{Code, Condition};
use crate::learning::adaptive::goal::Scope;
use crate::learning::adaptive::settings::AdaptiveSettings;

/// The possible chances that a cause makes a path fail where its condition holds.
pub const STRENGTHS: [f64; 3] = [0.999, 0.8, 0.5];
/// The prior weight of each strength. Weak causes get little, since the tables model those.
pub const STRENGTH_PRIOR: Odds = [1.0, 0.02, 0.02];
/// Odds are held below this, so that they stay finite.
const MAX_ODDS: f64 = 1e15;
/// A new cause is expected to end this many times sooner than a failure rate changes.
const CAUSE_TURNOVER: f32 = 60.0;

/// For each strength, the odds that a condition is a cause of that strength.
pub type Odds = [f64; STRENGTHS.len()];

/// Weighs a failure that other causes would have brought about with the chance `leak`.
#[inline]
pub fn weigh_failure(odds: &mut Odds, leak: f64) {
    let surprise = leak.recip();
    for (odds, strength) in odds.iter_mut().zip(STRENGTHS) {
        *odds = (*odds * (1.0 - strength + strength * surprise)).min(MAX_ODDS * MAX_ODDS);
    }
}

/// Weighs a success.
#[inline]
pub fn weigh_success(odds: &mut Odds) {
    odds.iter_mut().zip(STRENGTHS).for_each(|(odds, strength)| *odds *= 1.0 - strength);
}

/// The odds that it is a cause and makes the path fail.
#[inline]
pub fn failure_odds(odds: &Odds) -> f64 {
    odds.iter().zip(STRENGTHS).map(|(odds, strength)| odds * strength).sum()
}

#[derive(Clone, Debug, Default)]
pub struct Hypothesis {
    pub scope: Scope,
    pub condition: Condition,
    /// The odds at each strength, given all evidence except its open cases.
    odds: [f32; STRENGTHS.len()],
    /// The odds that it was a cause, and no longer is.
    pub ended: f32,
    pub cases: CaseSet,
    pub successes: u64,
    pub failures: u64,
    /// The episodes of its first failure and of its last.
    pub since: u64,
    pub last_failure: u64,
    /// The successes per episode in which it held, before its onset.
    pub frequency: f32,
    /// The chance that it is a cause, and its strength if it is.
    pub belief: f32,
    pub strength: f32,
    /// The plans in which it has held in a failure.
    pub plans: SmallVec<[Code; 2]>,
    /// Whether it has ever been believed.
    pub proven: bool,
}

impl Hypothesis {
    pub fn new(scope: Scope, condition: Condition, now: u64) -> Self {
        Self { scope, condition, last_failure: now, ..Self::default() }
    }

    pub fn set_odds(&mut self, odds: Odds) {
        let scale = (MAX_ODDS / failure_odds(&odds)).min(1.0);
        self.odds = odds.map(|odds| (odds * scale).max(1e-30) as f32);
    }

    pub fn odds(&self) -> Odds {
        self.odds.map(f64::from)
    }

    /// The chance that it makes a path fail.
    pub fn hazard(&self) -> f32 {
        self.belief * self.strength
    }

    /// How many more episodes it is expected to last. This grows with its age.
    fn lifetime(&self, settings: &AdaptiveSettings) -> f32 {
        settings.lifetime_episodes as f32 / CAUSE_TURNOVER
            + self.last_failure.saturating_sub(self.since) as f32
    }

    /// The odds that it has ended since its last failure.
    pub fn odds_of_end(&self, now: u64, settings: &AdaptiveSettings) -> f32 {
        now.saturating_sub(self.last_failure) as f32 / self.lifetime(settings)
    }

    /// How many uses of the option avoiding it is expected to have cost, given that the cause may
    /// have ended unnoticed since its last failure.
    pub fn missed_uses(&self, now: u64, settings: &AdaptiveSettings) -> f32 {
        let gap = now.saturating_sub(self.last_failure);
        let since_it_worked =
            (gap as f32).powi(2) * self.frequency / (2.0 * self.lifetime(settings));
        since_it_worked + settings.horizon as f32 * settings.drift(gap)
    }

    /// A weight that falls as it goes untested, so that doubtful ones do not pile up.
    pub fn relevance(&self, now: u64) -> f32 {
        (CAUSE_TURNOVER / (CAUSE_TURNOVER + now.saturating_sub(self.last_failure) as f32))
            .max(CAUSE_TURNOVER.recip())
    }

    /// Whether it is much likelier to have ended than to be a cause still.
    pub fn is_over(&self) -> bool {
        f64::from(self.ended) > 3.0 * failure_odds(&self.odds())
    }

    /// Takes in a success, and gives the belief that this cost it.
    pub fn succeed(&mut self, now: u64, settings: &AdaptiveSettings) -> f32 {
        // Old evidence counts for little against a success: the cause may have ended since.
        let gap = now.saturating_sub(self.last_failure) as f32;
        let may_end = gap / (gap + self.lifetime(settings));
        let (mut odds, lost) = (self.odds(), self.hazard());
        self.ended = self.ended.max(may_end.min(0.5) * failure_odds(&odds) as f32);
        weigh_success(&mut odds);
        self.set_odds(odds);
        self.successes += 1;
        self.belief -= lost;
        lost
    }

    /// Takes in a failure, as an open case.
    pub fn add_failure(&mut self, case: CaseSet, plan: Code, now: u64) {
        self.add_plan(plan);
        (self.ended, self.last_failure) = (0.0, now);
        self.cases |= case;
        self.failures += 1;
    }

    pub fn add_plan(&mut self, plan: Code) {
        if !self.plans.contains(&plan) {
            self.plans.push(plan);
        }
    }

    /// Updates its odds with a failure that will not be reconsidered.
    pub fn fold_in(&mut self, leak: f32) {
        let mut odds = self.odds();
        weigh_failure(&mut odds, f64::from(leak));
        self.set_odds(odds);
    }

    /// For each number of cases, the odds at each strength that it caused that many.
    fn odds_by_count(&self) -> impl Iterator<Item = (usize, Odds)> + use<> {
        let mut odds = self.odds();
        (1..=self.cases.count_ones() as usize).map(move |count| {
            odds.iter_mut().zip(STRENGTHS).for_each(|(odds, strength)| *odds *= strength);
            (count, odds)
        })
    }

    /// Adds the odds that it is or was a cause, for each number of cases that it explains.
    pub fn add_odds_to(&self, totals: &mut ByCount) {
        for (count, odds) in self.odds_by_count() {
            totals[count] += odds.iter().sum::<f64>() + f64::from(self.ended);
        }
    }

    /// Sets its belief and strength from the posterior of its group.
    pub fn set_belief(&mut self, share: &ByCount) {
        let (mut belief, mut hazard) = (0.0, 0.0);
        for (count, odds) in self.odds_by_count() {
            belief += share[count] * odds.iter().sum::<f64>();
            hazard += share[count] * failure_odds(&odds);
        }
        let judged = belief.is_normal().then(|| (belief.min(1.0) as f32, (hazard / belief) as f32));
        (self.belief, self.strength) = judged.unwrap_or_default();
    }
}

//! What an outcome does to the suspects: when to look for new ones, and how far to believe them.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Adaptive;
use super::clues::Step;
use super::code::{Code, PLAN};
use super::inquiry::{Effort, Inquiry, Onsets};
use super::learn::Taken;
use super::suspect::Suspect;
use super::suspects::Case;

/// A suspect is proven at this belief.
const PROVEN: f32 = 0.7;
/// A suspect with this many failures, the last of them this recent, needs no more inquiries.
const CONFIRMED_FAILURES: u64 = 8;
const CONFIRMED_EPISODES: u64 = 256;
/// A failure with this chance tells nothing new.
const DULL: f32 = 0.6;
/// The chance of failure in an outage.
const OUTAGE_RATE: f32 = 0.999;
/// A failure with less than this chance ends a calm, and earns a full inquiry by itself.
const STARTLING: f32 = 0.005;
/// The failures within this many episodes of the end of a calm belong to one burst.
const BURST_EPISODES: u64 = 200;
/// The full inquiries that can be saved up, and the part of one that any failure earns.
const MAX_EFFORT: f32 = 8.0;
const EFFORT_EACH: f32 = 0.01;
/// How fast scepticism follows the suspects' record, how fast it fades, and its greatest value.
const SCEPTICISM_STEP: f32 = 0.3;
const SCEPTICISM_KEPT: f32 = 0.9999;
const MAX_SCEPTICISM: f32 = 5.0;
/// Blame is shared out again once successes have freed this much belief.
const UNSOLVED: f32 = 0.02;
/// The first failures come before the tables can say how rare they are.
const YOUNG_OUTCOMES: u64 = 256;

/// How the search for causes stands.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vigilance {
    /// Full inquiries made and not yet earned back.
    spent: f32,
    /// Belief that successes have freed, and that has not been shared out again.
    unsolved: f32,
    /// The episode of the first failure after the last calm.
    unrest: u64,
    /// The logarithm of how far new suspects have overstated their case.
    scepticism: f32,
}

/// What was expected of a path.
pub struct Forecast {
    /// The chance of failure by the tables, and by the suspects that hold.
    pub usual: f32,
    hazard: f32,
    /// Those suspects, each with the plan in which it holds.
    holding: SmallVec<[(usize, Code); 8]>,
    /// Whether a proven cause holds.
    pub explained: bool,
    /// Whether a failure would tell nothing new.
    pub dull: bool,
}

impl Forecast {
    /// The chance of failure.
    pub fn chance(&self) -> f32 {
        self.usual + self.hazard * (1.0 - self.usual)
    }
}

impl Adaptive {
    pub(super) fn forecast(&self, path: &[Taken]) -> Forecast {
        let (now, all) = (self.episode, &self.suspects.all);
        let tabled = path.iter().filter(|taken| taken.tabled);
        let rates = tabled
            .map(|taken| self.ledgers[taken.scope.index()].usual(&taken.row, now, &self.settings));
        let out = path.iter().any(|taken| self.ledgers[taken.scope.index()].is_out());
        let usual = if out { OUTAGE_RATE } else { rates.fold(1.0, f32::min) };
        let holds = |(index, suspect): (usize, &Suspect)| {
            let schema = &self.catalog.schemas[suspect.scope.goal];
            let on = |taken: &&Taken| {
                taken.scope == suspect.scope && schema.holds(&suspect.condition, &taken.row)
            };
            path.iter()
                .find(on)
                .filter(|_| !suspect.is_over())
                .map(|taken| (index, taken.row[PLAN]))
        };
        let holding: SmallVec<_> = all.iter().enumerate().filter_map(holds).collect();
        let sum = |counts: &dyn Fn(&Suspect) -> bool| -> f32 {
            holding
                .iter()
                .map(|&(index, _)| &all[index])
                .filter(|suspect| counts(suspect))
                .map(Suspect::hazard)
                .sum()
        };
        let confirmed = |suspect: &Suspect| {
            suspect.proven
                && suspect.failures >= CONFIRMED_FAILURES
                && now < suspect.struck + CONFIRMED_EPISODES
        };
        let (hazard, explained) = (sum(&|_| true).min(1.0), sum(&|suspect| suspect.proven) > 0.5);
        Forecast { usual, hazard, explained, dull: usual + sum(&confirmed) > DULL, holding }
    }

    /// Drops the suspects that an outage raised before it was known for one.
    pub(super) fn dismiss_outage(&mut self, path: &[Taken]) {
        for ledger in path
            .iter()
            .map(|taken| &self.ledgers[taken.scope.index()])
            .filter(|ledger| ledger.is_out())
        {
            let on_path = |suspect: &Suspect| path.iter().any(|taken| taken.scope == suspect.scope);
            let before = self.suspects.all.len();
            self.suspects.all.retain(|suspect| suspect.since <= ledger.worked || !on_path(suspect));
            self.suspects_changed |= self.suspects.all.len() < before;
        }
    }

    pub(super) fn weigh(&mut self, path: &[Taken], forecast: &Forecast, failed: bool) {
        // A step up the gradient of the outcome's log likelihood, in the log odds of all suspects.
        let (&Forecast { usual, hazard, .. }, scepticism) =
            (forecast, &mut self.vigilance.scepticism);
        let slope = if failed {
            (usual - 1.0) / forecast.chance()
        } else {
            (1.0 - hazard).max(0.1).recip()
        };
        let step = SCEPTICISM_STEP * slope * hazard * (1.0 - hazard);
        *scepticism = (*scepticism * SCEPTICISM_KEPT + step).clamp(1e-6, MAX_SCEPTICISM);
        if failed { self.investigate(path, forecast) } else { self.exonerate(forecast) }
    }

    fn exonerate(&mut self, forecast: &Forecast) {
        for &(index, _) in &forecast.holding {
            let cleared = self.suspects.all[index].succeed(self.episode, &self.settings);
            self.vigilance.unsolved += cleared;
            self.suspects_changed |= cleared > super::model::NOTICEABLE;
        }
        let young = self.outcome <= YOUNG_OUTCOMES && self.outcome.is_multiple_of(8);
        if young {
            self.suspects.reprice(forecast.usual);
        }
        let bar = if self.outcome.is_multiple_of(64) { 0.0 } else { UNSOLVED };
        if young || self.vigilance.unsolved > bar {
            self.solve();
        }
    }

    fn investigate(&mut self, path: &[Taken], forecast: &Forecast) {
        let (&Forecast { usual, hazard, .. }, now, vigilance) =
            (forecast, self.episode, &mut self.vigilance);
        if usual >= OUTAGE_RATE {
            return;
        }
        // A full inquiry is slow. It is earned by a rare failure, or by one that tests a suspect.
        let rarity = 0.4 * (STARTLING / usual).powi(2) * (1.0 - hazard);
        let suspense = hazard.min(1.0 - hazard) * (1.0 - usual).powi(4);
        vigilance.spent = (vigilance.spent - rarity - suspense - EFFORT_EACH).max(0.0);
        let thorough = vigilance.spent <= MAX_EFFORT - 1.0;
        if forecast.dull && !thorough {
            for &(index, plan) in &forecast.holding {
                let suspect = &mut self.suspects.all[index];
                suspect.accuse(0, plan, now);
                suspect.settle(if suspect.proven { usual.max(0.1) } else { forecast.chance() });
                self.suspects_changed |= suspect.hazard() > super::model::NOTICEABLE;
            }
            return;
        }
        vigilance.spent += f32::from(u8::from(thorough));
        if usual < STARTLING && hazard < 0.5 && now > vigilance.unrest + BURST_EPISODES {
            vigilance.unrest = now;
        }
        let onsets =
            Onsets { unrest: vigilance.unrest, credence: f64::from(-vigilance.scepticism).exp() };
        let case = self.suspects.open(Case { outcome: self.outcome, otherwise: usual });
        for &(index, plan) in &forecast.holding {
            self.suspects.all[index].accuse(case, plan, now);
        }
        path.iter().for_each(|taken| self.ledgers[taken.scope.index()].survey(now));
        let steps = path.iter().map(|&Taken { scope, ref row, foregone, .. }| {
            let (schema, ledger) =
                (&self.catalog.schemas[scope.goal], &self.ledgers[scope.index()]);
            Step { scope, schema, ledger, row, foregone }
        });
        let effort = if thorough { Effort::FULL } else { Effort::GLANCE };
        Inquiry::new(&steps.collect::<Vec<_>>(), effort, onsets)
            .run(&mut self.suspects, f64::from(usual));
        self.solve();
    }

    fn solve(&mut self) {
        self.suspects.solve(self.episode);
        (self.vigilance.unsolved, self.suspects_changed) = (0.0, true);
        for index in 0..self.suspects.all.len() {
            let suspect = &mut self.suspects.all[index];
            if suspect.belief > PROVEN && !std::mem::replace(&mut suspect.proven, true) {
                let (scope, plans, ledger) = (
                    suspect.scope,
                    suspect.plans.clone(),
                    &mut self.ledgers[suspect.scope.index()],
                );
                ledger.credit(&suspect.condition);
                // Where failure is common, its causes are no news; the tables' alarms count changes.
                if !ledger.is_beset() && ledger.vouches_for(self.episode) {
                    self.notice(scope, |code| plans.contains(&code));
                }
            }
        }
    }
}

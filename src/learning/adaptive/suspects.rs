//! Failures that the tables did not expect, and the conditions suspected of causing them.
//!
//! A path fails if any cause that holds on it strikes: a noisy OR. Each unexplained failure is a
//! case, whose blame the suspects share by Bayes' rule. Successes clear them.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::diagnosis::{ByCount, Cases, Claim, MAX_COVER, diagnose, members};
use super::suspect::{Suspect, striking};

const MAX_CASES: usize = Cases::BITS as usize;
/// Past this many the least believed are dropped, which bounds the time for each choice.
const MAX_SUSPECTS: usize = 384;
/// A belief too small to keep a suspect for.
pub const NEGLIGIBLE: f32 = 3e-4;
/// A rival that another suspect overshadows is kept down to this belief, in case that is cleared.
const OVERSHADOWED: f32 = 1e-6;

/// A failure whose cause is not settled.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Case {
    pub outcome: u64,
    /// Its chance without any of the suspects.
    pub otherwise: f32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Suspects {
    pub all: Vec<Suspect>,
    /// By their bit in [`Cases`].
    cases: Vec<Option<Case>>,
}

impl Suspects {
    fn open_cases(&self) -> impl Iterator<Item = (usize, Case)> {
        self.cases.iter().enumerate().filter_map(|(slot, case)| Some((slot, (*case)?)))
    }

    /// The open case of an outcome, as a set.
    pub fn case_of(&self, outcome: u64) -> Cases {
        self.open_cases().find(|(_, case)| case.outcome == outcome).map_or(0, |(slot, _)| 1 << slot)
    }

    /// Opens a case, in place of the one that matters least if there is no room.
    pub fn open(&mut self, case: Case) -> Cases {
        let slot = self.cases.iter().position(Option::is_none).unwrap_or_else(|| {
            if self.cases.len() < MAX_CASES {
                self.cases.push(None);
                return self.cases.len() - 1;
            }
            let mut worth = [0.0; MAX_CASES];
            for suspect in &self.all {
                let each = suspect.hazard() / suspect.cases.count_ones().pow(2) as f32;
                members(suspect.cases).for_each(|slot| worth[slot] += each);
            }
            (0..MAX_CASES).min_by(|&a, &b| worth[a].total_cmp(&worth[b])).unwrap_or(0)
        });
        self.close(slot);
        self.cases[slot] = Some(case);
        1 << slot
    }

    /// Adds a suspect, unless the same one is there already.
    pub fn add(&mut self, new: Suspect) {
        let same = |old: &Suspect| {
            (old.scope, old.successes) == (new.scope, new.successes)
                && old.condition == new.condition
        };
        if !self.all.iter().any(same) {
            self.all.push(new);
        }
    }

    /// Lowers the chance that the open cases had without any suspect.
    pub fn reprice(&mut self, otherwise: f32) {
        self.cases
            .iter_mut()
            .flatten()
            .for_each(|case| case.otherwise = case.otherwise.min(otherwise));
    }

    /// Makes a case part of its suspects' odds for good.
    fn close(&mut self, slot: usize) {
        let Some(case) = self.cases[slot].take() else { return };
        let mut involved: Vec<_> =
            self.all.iter_mut().filter(|suspect| suspect.cases >> slot & 1 == 1).collect();
        let total: f32 = involved.iter().map(|suspect| suspect.hazard()).sum();
        let most = involved.iter().map(|suspect| suspect.belief).fold(0.0, f32::max);
        for suspect in &mut involved {
            // The leading suspects are rivals for the blame; the rest come on top of them.
            let others = if suspect.belief >= 0.1 * most { 0.0 } else { total - suspect.hazard() };
            suspect.settle((case.otherwise + others).clamp(1e-3, 1.0));
            suspect.cases &= !(1 << slot);
        }
    }

    /// Shares out the blame for every open case, and drops the suspects that get next to none.
    pub fn solve(&mut self, now: u64) {
        let crowded = |suspect: &&Suspect| suspect.cases.count_ones() as usize > MAX_COVER;
        while let Some(&Suspect { cases, .. }) = self.all.iter().find(crowded) {
            let own = self.open_cases().filter(|(slot, _)| cases >> slot & 1 == 1);
            let Some((oldest, _)) = own.min_by_key(|(_, case)| case.outcome) else { return };
            self.close(oldest);
        }
        self.all.retain(|suspect| suspect.cases != 0);
        let mut order: Vec<(usize, Case)> = self.open_cases().collect();
        order.sort_by_key(|(_, case)| std::cmp::Reverse(case.outcome));
        let chance = |&(slot, case): &(usize, Case)| {
            Claim::new(1 << slot, [f64::from(case.otherwise); MAX_COVER + 1])
        };
        let mut claims: Vec<Claim> = order.iter().map(chance).collect();
        let mut places: FxHashMap<Cases, usize> =
            claims.iter().map(|claim| claim.cases).zip(0..).collect();
        for suspect in &self.all {
            let place = *places.entry(suspect.cases).or_insert_with(|| {
                claims.push(Claim::new(suspect.cases, ByCount::default()));
                claims.len() - 1
            });
            suspect.claim(&mut claims[place].odds);
        }
        diagnose(&mut claims, &order.iter().map(|&(slot, _)| slot).collect::<Vec<_>>());
        self.all
            .iter_mut()
            .for_each(|suspect| suspect.judge(&claims[places[&suspect.cases]].share));
        self.prune(now);
    }

    fn prune(&mut self, now: u64) {
        let cases = &mut self.cases;
        self.all.retain(|suspect| {
            if suspect.is_over() {
                // A cause that has ended still explains its failures.
                let each = suspect.ended.powf((suspect.cases.count_ones() as f32).recip());
                for slot in members(suspect.cases) {
                    cases[slot]
                        .iter_mut()
                        .for_each(|case| case.otherwise = (case.otherwise + each).min(1.0));
                }
                return false;
            }
            let chances = members(suspect.cases)
                .filter_map(|slot| cases[slot])
                .map(|case| f64::from(case.otherwise));
            let plausible = || {
                suspect.successes == 0 && striking(&suspect.odds()) > 0.1 * chances.product::<f64>()
            };
            suspect.belief * suspect.heed(now) as f32 > NEGLIGIBLE
                || (suspect.belief > OVERSHADOWED && plausible())
        });
        if self.all.len() > MAX_SUSPECTS {
            self.all.sort_by(|a, b| b.belief.total_cmp(&a.belief));
            self.all.truncate(MAX_SUSPECTS);
        }
        let open = self.all.iter().fold(0, |open, suspect| open | suspect.cases);
        cases
            .iter_mut()
            .enumerate()
            .filter(|(slot, _)| open >> slot & 1 == 0)
            .for_each(|(_, case)| *case = None);
    }
}

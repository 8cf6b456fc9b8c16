//! Failures that the tables did not expect, and the conditions suspected of causing them.
//!
//! The model is a noisy OR: each cause that holds on a path may make it fail, and the leak is the
//! chance of failure without any. An unexplained failure is an open case, which the hypotheses
//! share by Bayes' rule. Successes count against them.

mod beam;
mod hypothesis;
mod posterior;
mod predicates;

use rustc_hash::FxHashMap;

pub use self::beam::BeamSearch;
use self::hypothesis::failure_odds;
pub use self::hypothesis::{Hypothesis, STRENGTHS};
use self::posterior::{ByCount, CaseSet, Group, MAX_COVER, members, posterior};
pub use self::predicates::{Step, shape};

pub const MAX_CASES: usize = CaseSet::BITS as usize;
/// Past this many the least believed are dropped, which bounds the time for each choice.
const MAX_HYPOTHESES: usize = 256;
/// A belief too small to act on. A hypothesis that a likelier one explains away is kept down to the
/// square of this, in case the likelier one is refuted.
pub const NEGLIGIBLE: f32 = 1e-3;

/// A failure whose cause is still unknown.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub outcome: u64,
    /// Its chance without any of the hypotheses.
    pub leak: f32,
}

#[derive(Clone, Debug, Default)]
pub struct Causes {
    pub all: Vec<Hypothesis>,
    /// By their bit in [`CaseSet`].
    pub cases: Vec<Option<Case>>,
}

impl Causes {
    pub fn open_cases(&self) -> impl Iterator<Item = (usize, Case)> {
        self.cases.iter().enumerate().filter_map(|(slot, case)| Some((slot, (*case)?)))
    }

    /// The open case of an outcome, as a set.
    pub fn case_of(&self, outcome: u64) -> CaseSet {
        self.open_cases().find(|(_, case)| case.outcome == outcome).map_or(0, |(slot, _)| 1 << slot)
    }

    /// The chance of a hypothesis's open cases, if neither it nor any other were a cause.
    pub fn chance_of_noise(&self, hypothesis: &Hypothesis) -> f32 {
        members(hypothesis.cases).filter_map(|slot| Some(self.cases[slot]?.leak)).product()
    }

    /// Opens a case, in place of the one that matters least if there is no room.
    pub fn open(&mut self, case: Case) -> CaseSet {
        let slot = self.cases.iter().position(Option::is_none).unwrap_or_else(|| {
            if self.cases.len() < MAX_CASES {
                self.cases.push(None);
                return self.cases.len() - 1;
            }
            let mut score = [0.0; MAX_CASES];
            for hypothesis in &self.all {
                let each = hypothesis.hazard() / hypothesis.cases.count_ones().pow(2) as f32;
                members(hypothesis.cases).for_each(|slot| score[slot] += each);
            }
            (0..MAX_CASES).min_by(|&a, &b| score[a].total_cmp(&score[b])).unwrap_or(0)
        });
        self.close(slot);
        self.cases[slot] = Some(case);
        1 << slot
    }

    /// Adds a hypothesis, unless the same one is there already.
    pub fn add(&mut self, new: Hypothesis) {
        let same = |old: &Hypothesis| {
            (old.scope, old.successes) == (new.scope, new.successes)
                && old.condition == new.condition
        };
        if !self.all.iter().any(same) {
            self.all.push(new);
        }
    }

    /// Caps the leak of every open case.
    pub fn cap_leaks(&mut self, leak: f32) {
        self.cases.iter_mut().flatten().for_each(|case| case.leak = case.leak.min(leak));
    }

    /// Raises the leak of the cases after this outcome to at least `leak`.
    pub fn raise_leaks(&mut self, after: u64, leak: f32) {
        let later = self.cases.iter_mut().flatten().filter(|case| case.outcome > after);
        later.for_each(|case| case.leak = case.leak.max(leak));
    }

    /// Closes a case, and folds it into the odds of its hypotheses.
    fn close(&mut self, slot: usize) {
        let Some(case) = self.cases[slot].take() else { return };
        for hypothesis in self.all.iter_mut().filter(|it| it.cases >> slot & 1 == 1) {
            hypothesis.fold_in(case.leak.clamp(NEGLIGIBLE, 1.0));
            hypothesis.cases &= !(1 << slot);
        }
    }

    /// Recomputes every belief from the open cases, and drops the negligible hypotheses.
    pub fn update_beliefs(&mut self, now: u64) {
        let crowded = |hypothesis: &&Hypothesis| hypothesis.cases.count_ones() as usize > MAX_COVER;
        while let Some(&Hypothesis { cases, .. }) = self.all.iter().find(crowded) {
            let own = self.open_cases().filter(|(slot, _)| cases >> slot & 1 == 1);
            let Some((oldest, _)) = own.min_by_key(|(_, case)| case.outcome) else { return };
            self.close(oldest);
        }
        self.all.retain(|hypothesis| hypothesis.cases != 0);
        let mut order: Vec<(usize, Case)> = self.open_cases().collect();
        order.sort_by_key(|(_, case)| std::cmp::Reverse(case.outcome));
        let chance = |&(slot, case): &(usize, Case)| {
            Group::new(1 << slot, [f64::from(case.leak); MAX_COVER + 1])
        };
        let mut groups: Vec<Group> = order.iter().map(chance).collect();
        let mut places: FxHashMap<CaseSet, usize> =
            groups.iter().map(|it| it.cases).zip(0..).collect();
        for hypothesis in &self.all {
            let place = *places.entry(hypothesis.cases).or_insert_with(|| {
                groups.push(Group::new(hypothesis.cases, ByCount::default()));
                groups.len() - 1
            });
            hypothesis.add_odds_to(&mut groups[place].odds);
        }
        posterior(&mut groups, &order.iter().map(|&(slot, _)| slot).collect::<Vec<_>>());
        self.all.iter_mut().for_each(|it| it.set_belief(&groups[places[&it.cases]].share));
        self.prune(now);
    }

    fn prune(&mut self, now: u64) {
        let cases = &mut self.cases;
        self.all.retain(|hypothesis| {
            if hypothesis.is_over() {
                // A cause that has ended still explains its failures.
                let each = hypothesis.ended.powf((hypothesis.cases.count_ones() as f32).recip());
                for slot in members(hypothesis.cases) {
                    cases[slot].iter_mut().for_each(|case| case.leak = (case.leak + each).min(1.0));
                }
                return false;
            }
            let chances = members(hypothesis.cases)
                .filter_map(|slot| cases[slot])
                .map(|case| f64::from(case.leak));
            let plausible = || {
                hypothesis.successes == 0
                    && failure_odds(&hypothesis.odds()) > 0.1 * chances.product::<f64>()
            };
            hypothesis.belief * hypothesis.relevance(now) > NEGLIGIBLE
                || (hypothesis.belief > NEGLIGIBLE * NEGLIGIBLE && plausible())
        });
        if self.all.len() > MAX_HYPOTHESES {
            self.all.sort_by(|a, b| b.belief.total_cmp(&a.belief));
            self.all.truncate(MAX_HYPOTHESES);
        }
        let open = self.all.iter().fold(0, |open, hypothesis| open | hypothesis.cases);
        cases
            .iter_mut()
            .enumerate()
            .filter(|(slot, _)| open >> slot & 1 == 0)
            .for_each(|(_, case)| *case = None);
    }
}

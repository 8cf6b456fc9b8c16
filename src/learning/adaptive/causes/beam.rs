//! Finding hypotheses for a failure: a beam search over the conditions that held on its path.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::hypothesis::{Hypothesis, STRENGTH_PRIOR, blame, clear, striking};
use super::predicates::{Predicate, Step};
use super::{Causes, NEGLIGIBLE};
use crate::learning::adaptive::code::{Condition, PLAN, Test};
use crate::learning::adaptive::goal::{QUIET, Scope};
use crate::learning::adaptive::window::{Record, Window};

/// The odds that a condition with a prior of 1 becomes a cause in any one episode.
const ARRIVALS: f64 = 2e-4;
/// The cap on those odds over many episodes, and the odds that it was a cause from the start.
const MAX_ONSET: f64 = 0.15;
/// Multiplies a condition's prior for each feature test after the second. On a path of several
/// steps, it also applies to a condition with no feature test.
const ODD_LENGTH: f64 = 0.2;
/// How many conditions of one test are extended in a thorough search. It halves with each further test.
const BEAM: usize = 24;

struct Candidate {
    step: usize,
    condition: Condition,
    /// The product of the priors of its tests.
    prior: f64,
    rows: Range<usize>,
    /// The odds that it caused the newest failure.
    worth: f64,
    /// The prior odds of its likeliest onset, and the age of its first row after that onset.
    onset: f64,
    age: usize,
}

/// The search for the causes of the newest outcome, which the windows already hold.
pub struct BeamSearch<'a> {
    steps: &'a [Step<'a>],
    /// Without this it reads few rows, and tries only short conditions.
    thorough: bool,
    arrivals: f64,
    /// The bit sets of rows, concatenated. A `Range` names one of them.
    bits: Vec<u64>,
    sifted: FxHashMap<(Scope, Test), Range<usize>>,
    /// The greatest prior of any candidate with each set of rows, by the set's hash.
    seen: FxHashMap<u64, f64>,
    candidates: Vec<Candidate>,
}

impl<'a> BeamSearch<'a> {
    pub fn new(steps: &'a [Step<'a>], thorough: bool) -> Self {
        let seen = FxHashMap::with_capacity_and_hasher(128, Default::default());
        let (bits, candidates) = (Vec::with_capacity(512), Vec::with_capacity(96));
        // With little noise there are few false causes, and real faults come in groups, so the
        // prior rate of new causes is raised.
        let noise = steps.last().map_or(QUIET, |step| step.model.noise.clamp(QUIET * QUIET, QUIET));
        let arrivals = ARRIVALS * f64::from(QUIET / noise);
        Self { steps, thorough, arrivals, bits, sifted: FxHashMap::default(), seen, candidates }
    }

    /// Adds the likeliest causes of a failure that had the chance `otherwise` without any.
    pub fn run(mut self, causes: &mut Causes, otherwise: f64) {
        let mut predicates = Vec::with_capacity(self.steps.len());
        for (index, step) in self.steps.iter().enumerate() {
            for (predicate, rows) in self.sift(step, step.plan_predicates()) {
                self.follow(index, None, predicate, rows);
            }
            predicates.push(self.sift(step, step.predicates(self.thorough)));
        }
        let worthier = |a: &Candidate, b: &Candidate| b.worth.total_cmp(&a.worth);
        let mut level = 0..self.candidates.len();
        let beams: &[usize] =
            if self.thorough { &[usize::MAX, BEAM, BEAM / 2, BEAM / 4] } else { &[usize::MAX, 2] };
        for &beam in beams {
            let mut best: Vec<usize> = level.clone().collect();
            best.sort_by(|&a, &b| worthier(&self.candidates[a], &self.candidates[b]));
            for candidate in best.into_iter().take(beam) {
                let step = self.candidates[candidate].step;
                for (predicate, rows) in &predicates[step] {
                    self.follow(step, Some(candidate), *predicate, rows.clone());
                }
            }
            level = level.end..self.candidates.len();
        }
        let mut candidates: Vec<&Candidate> = self
            .candidates
            .iter()
            .filter(|candidate| candidate.worth > f64::from(NEGLIGIBLE) * otherwise)
            .collect();
        candidates.sort_by(|a, b| worthier(a, b));
        for candidate in
            candidates.into_iter().take(if self.thorough { 4 * BEAM } else { BEAM / 2 })
        {
            causes.add(self.hypothesis(candidate, causes));
        }
    }

    /// Finds the rows that pass each predicate.
    fn sift(&mut self, step: &Step, predicates: Vec<Predicate>) -> Vec<(Predicate, Range<usize>)> {
        let window = &step.model.window;
        let words = window.records.len().div_ceil(64).min(if self.thorough { 32 } else { 2 });
        let mut rows = |test: Test| {
            let known = self.sifted.entry((step.scope, test)).or_insert_with(|| {
                let rows = self.bits.len()..self.bits.len() + words;
                self.bits.resize(rows.end, 0);
                window.sift(step.schema, &test, &mut self.bits[rows.clone()]);
                rows
            });
            known.clone()
        };
        predicates.into_iter().map(|predicate| (predicate, rows(predicate.0))).collect()
    }

    /// Adds a candidate with one more test, unless a likelier one matches the same rows.
    fn follow(
        &mut self,
        step: usize,
        candidate: Option<usize>,
        (test, mut prior): Predicate,
        rows: Range<usize>,
    ) {
        let (start, candidate) =
            (self.bits.len(), candidate.map(|candidate| &self.candidates[candidate]));
        let tests = candidate.map_or(&[][..], |candidate| &candidate.condition);
        if tests.contains(&test) {
            return;
        }
        prior *= candidate.map_or(1.0, |candidate| candidate.prior)
            * if tests.len() > 2 { ODD_LENGTH } else { 1.0 };
        // Each step needs its own candidates on the plan, to extend with its own predicates.
        let mut hash = candidate.map_or(!step, |_| self.steps[step].scope.index()) as u64;
        let base = candidate.map_or(rows.start, |candidate| candidate.rows.start);
        for (offset, word) in rows.clone().enumerate() {
            let both = self.bits[word] & self.bits[base + offset];
            hash = (hash.rotate_left(29) ^ both).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            self.bits.push(both);
        }
        // While the window is short, different conditions agree on it by chance.
        if rows.len() < 2 {
            hash ^= tests.iter().chain([&test]).map(Test::fingerprint).fold(0, u64::wrapping_add);
        }
        let likeliest = self.seen.entry(hash).or_default();
        if *likeliest * 1.5 >= prior {
            return self.bits.truncate(start);
        }
        *likeliest = prior;
        let mut condition = Condition::from_slice(tests);
        condition.push(test);
        let bare = if candidate.is_none() && self.steps.len() > 1 { ODD_LENGTH } else { 1.0 };
        let odds = prior * bare * self.steps[step].precedent(&condition);
        let rows = start..self.bits.len();
        let (weight, onset, age) =
            self.weigh(&self.steps[step].model.window, &self.bits[rows.clone()]);
        self.candidates.push(Candidate {
            step,
            condition,
            prior,
            rows,
            worth: odds * weight,
            onset: odds * onset,
            age,
        });
    }

    /// Finds a condition's likeliest onset, from the newest row back. Gives its score, its prior
    /// odds, and the age of the oldest row after it.
    fn weigh(&self, window: &Window, rows: &[u64]) -> (f64, f64, usize) {
        let (mut odds, mut best) = (STRENGTH_PRIOR, (0.0, 0.0, 0));
        let mut ages = window.outcomes(rows);
        let (mut age, mut failed) = (ages.next().unwrap_or(0), true);
        loop {
            let (older, weight) = (ages.next(), striking(&odds));
            if failed || older.is_none() {
                let before = older.map_or_else(
                    || window.horizon(age, 64 * rows.len()),
                    |older| Some(window.aged(older).episode),
                );
                let onset = self.onset(before, window.aged(age).episode);
                if weight * onset > best.0 {
                    best = (weight * onset, onset, age);
                }
            }
            let Some(older) = older.filter(|_| weight * 2.0 > best.0) else { return best };
            (age, failed) = (older, window.aged(older).failed);
            if failed { blame(&mut odds, otherwise(window.aged(age))) } else { clear(&mut odds) }
        }
    }

    /// The odds that a cause arose after episode `after` and no later than `by`.
    fn onset(&self, after: Option<u64>, by: u64) -> f64 {
        let gap =
            after.map_or(MAX_ONSET, |after| self.arrivals * by.saturating_sub(after).max(1) as f64);
        gap.min(MAX_ONSET)
    }

    /// Makes a hypothesis of a candidate. Its failures that are still open cases stay so.
    fn hypothesis(&self, candidate: &Candidate, causes: &Causes) -> Hypothesis {
        let Step { scope, model, .. } = self.steps[candidate.step];
        let (window, mut condition) = (&model.window, candidate.condition.clone());
        condition.sort_unstable();
        let mut hypothesis = Hypothesis::new(scope, condition, window.aged(0).episode);
        let rows = &self.bits[candidate.rows.clone()];
        let oldest = window.aged((64 * rows.len()).min(window.records.len()) - 1).episode;
        let worked = window.outcomes(rows).filter(|&age| !window.aged(age).failed).count();
        hypothesis.frequency =
            (worked as f32 / (1 + window.aged(0).episode - oldest) as f32).min(1.0);
        let mut odds = STRENGTH_PRIOR.map(|share| share * candidate.onset);
        for age in window.outcomes(rows).take_while(|&age| age <= candidate.age) {
            let record = window.aged(age);
            if !record.failed {
                hypothesis.successes += 1;
                clear(&mut odds);
                continue;
            }
            match causes.case_of(record.outcome) {
                0 => blame(&mut odds, otherwise(record)),
                case => hypothesis.cases |= case,
            }
            hypothesis.implicate(window.columns[PLAN][window.records.len() - 1 - age]);
            (hypothesis.failures, hypothesis.since) = (hypothesis.failures + 1, record.episode);
        }
        hypothesis.set_odds(odds);
        hypothesis
    }
}

/// The chance of a past failure without any cause that a search could find.
fn otherwise(record: &Record) -> f64 {
    f64::from(record.usual + 2.0 * NEGLIGIBLE).min(1.0)
}

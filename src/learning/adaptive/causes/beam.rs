//! Finding hypotheses for a failure: a beam search over the conditions that held on its path.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::hypothesis::{Hypothesis, STRENGTH_PRIOR, failure_odds, weigh_failure, weigh_success};
use super::predicates::{Predicate, Step};
use super::{Causes, NEGLIGIBLE};
use crate::learning::adaptive::code::{Condition, PLAN, Test};
use crate::learning::adaptive::goal::{LOW_NOISE, Scope};
use crate::learning::adaptive::window::{Record, Window};

/// The odds that a condition with a prior of 1 becomes a cause in any one episode.
const ONSET_RATE: f64 = 2e-4;
/// The cap on those odds over many episodes, and the odds that it was a cause from the start.
const MAX_ONSET: f64 = 0.15;
/// Multiplies a condition's prior for each feature test after the second. On a path of several
/// steps, it also applies to a condition with no feature test.
const LENGTH_PENALTY: f64 = 0.2;
/// How many conditions of one test are extended in a thorough search. It halves with each further test.
const BEAM_WIDTH: usize = 24;

struct Candidate {
    step: usize,
    condition: Condition,
    /// The product of the priors of its tests.
    prior: f64,
    rows: Range<usize>,
    /// The odds that it caused the newest failure.
    score: f64,
    /// The prior odds of its likeliest onset, and the age of its first row after that onset.
    onset: f64,
    age: usize,
}

/// The search for the causes of the newest outcome, which the windows already hold.
pub struct BeamSearch<'a> {
    steps: &'a [Step<'a>],
    /// Without this it reads few rows, and tries only short conditions.
    thorough: bool,
    onset_rate: f64,
    /// The bit sets of rows, concatenated. A `Range` names one of them.
    bits: Vec<u64>,
    row_sets: FxHashMap<(Scope, Test), Range<usize>>,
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
        let noise = steps.last().map_or(LOW_NOISE, |step| step.model.noise);
        let onset_rate =
            ONSET_RATE * f64::from(LOW_NOISE / noise.clamp(LOW_NOISE * LOW_NOISE, LOW_NOISE));
        Self { steps, thorough, onset_rate, bits, row_sets: FxHashMap::default(), seen, candidates }
    }

    /// Adds the likeliest causes of a failure that had the chance `leak` without any.
    pub fn run(mut self, causes: &mut Causes, leak: f64) {
        let mut predicates = Vec::with_capacity(self.steps.len());
        for (index, step) in self.steps.iter().enumerate() {
            for (predicate, rows) in self.matching_rows(step, step.plan_predicates()) {
                self.extend(index, None, predicate, rows);
            }
            predicates.push(self.matching_rows(step, step.predicates(self.thorough)));
        }
        let by_score = |a: &Candidate, b: &Candidate| b.score.total_cmp(&a.score);
        let mut level = 0..self.candidates.len();
        let wide = [usize::MAX, BEAM_WIDTH, BEAM_WIDTH / 2, BEAM_WIDTH / 4];
        let beams: &[usize] = if self.thorough { &wide } else { &[usize::MAX, 2] };
        for &beam in beams {
            let mut best: Vec<usize> = level.clone().collect();
            best.sort_by(|&a, &b| by_score(&self.candidates[a], &self.candidates[b]));
            for candidate in best.into_iter().take(beam) {
                let step = self.candidates[candidate].step;
                for (predicate, rows) in &predicates[step] {
                    self.extend(step, Some(candidate), *predicate, rows.clone());
                }
            }
            level = level.end..self.candidates.len();
        }
        let matters = |it: &&Candidate| it.score > f64::from(NEGLIGIBLE) * leak;
        let mut candidates: Vec<&Candidate> = self.candidates.iter().filter(matters).collect();
        candidates.sort_by(|a, b| by_score(a, b));
        candidates.truncate(if self.thorough { 4 * BEAM_WIDTH } else { BEAM_WIDTH / 2 });
        for candidate in candidates {
            causes.add(self.hypothesis(candidate, causes));
        }
    }

    /// Finds the rows that pass each predicate.
    fn matching_rows(
        &mut self,
        step: &Step,
        predicates: Vec<Predicate>,
    ) -> Vec<(Predicate, Range<usize>)> {
        let window = &step.model.window;
        let words = window.records.len().div_ceil(64).min(if self.thorough { 32 } else { 2 });
        let mut rows = |test: Test| {
            let known = self.row_sets.entry((step.scope, test)).or_insert_with(|| {
                let rows = self.bits.len()..self.bits.len() + words;
                self.bits.resize(rows.end, 0);
                window.matching_rows(step.schema, &test, &mut self.bits[rows.clone()]);
                rows
            });
            known.clone()
        };
        predicates.into_iter().map(|predicate| (predicate, rows(predicate.0))).collect()
    }

    /// Adds a candidate with one more test, unless a likelier one matches the same rows.
    fn extend(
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
            * if tests.len() > 2 { LENGTH_PENALTY } else { 1.0 };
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
        let bare = if candidate.is_none() && self.steps.len() > 1 { LENGTH_PENALTY } else { 1.0 };
        let odds = prior * bare * self.steps[step].shape_bonus(&condition);
        let rows = start..self.bits.len();
        let (weight, onset, age) =
            self.weigh(&self.steps[step].model.window, &self.bits[rows.clone()]);
        self.candidates.push(Candidate {
            step,
            condition,
            prior,
            rows,
            score: odds * weight,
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
            let (older, weight) = (ages.next(), failure_odds(&odds));
            if failed || older.is_none() {
                let before = older.map_or_else(
                    || window.last_match(age, 64 * rows.len()),
                    |older| Some(window.at_age(older).episode),
                );
                let onset = self.onset(before, window.at_age(age).episode);
                if weight * onset > best.0 {
                    best = (weight * onset, onset, age);
                }
            }
            let Some(older) = older.filter(|_| weight * 2.0 > best.0) else { return best };
            (age, failed) = (older, window.at_age(older).failed);
            if failed {
                weigh_failure(&mut odds, leak(window.at_age(age)))
            } else {
                weigh_success(&mut odds)
            }
        }
    }

    /// The odds that a cause arose after episode `after` and no later than `by`.
    fn onset(&self, after: Option<u64>, by: u64) -> f64 {
        let gap = after
            .map_or(MAX_ONSET, |after| self.onset_rate * by.saturating_sub(after).max(1) as f64);
        gap.min(MAX_ONSET)
    }

    /// Makes a hypothesis of a candidate. Its failures that are still open cases stay so.
    fn hypothesis(&self, candidate: &Candidate, causes: &Causes) -> Hypothesis {
        let Step { scope, model, .. } = self.steps[candidate.step];
        let (window, mut condition) = (&model.window, candidate.condition.clone());
        condition.sort_unstable();
        let mut hypothesis = Hypothesis::new(scope, condition, window.at_age(0).episode);
        let rows = &self.bits[candidate.rows.clone()];
        let oldest = window.at_age((64 * rows.len()).min(window.records.len()) - 1).episode;
        let worked = window.outcomes(rows).filter(|&age| !window.at_age(age).failed).count();
        hypothesis.frequency =
            (worked as f32 / (1 + window.at_age(0).episode - oldest) as f32).min(1.0);
        let mut odds = STRENGTH_PRIOR.map(|share| share * candidate.onset);
        for age in window.outcomes(rows).take_while(|&age| age <= candidate.age) {
            let record = window.at_age(age);
            if !record.failed {
                hypothesis.successes += 1;
                weigh_success(&mut odds);
                continue;
            }
            match causes.case_of(record.outcome) {
                0 => weigh_failure(&mut odds, leak(record)),
                case => hypothesis.cases |= case,
            }
            hypothesis.add_plan(window.columns[PLAN][window.records.len() - 1 - age]);
            (hypothesis.failures, hypothesis.since) = (hypothesis.failures + 1, record.episode);
        }
        hypothesis.set_odds(odds);
        hypothesis
    }
}

/// The chance of a past failure without any cause that a search could find.
fn leak(record: &Record) -> f64 {
    f64::from(record.usual + 2.0 * NEGLIGIBLE).min(1.0)
}

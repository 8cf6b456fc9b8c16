//! Finding suspects for a failure: a beam search over the conditions that held on its path.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::clues::{Clue, Step};
use super::code::{Condition, PLAN, Test};
use super::history::History;
use super::ledger::Scope;
use super::suspect::{COMMONNESS, Suspect, blame, clear, striking};
use super::suspects::{NEGLIGIBLE, Suspects};

/// The odds that a condition of unit prior becomes a cause in any one episode.
const ARRIVALS: f64 = 2e-4;
/// The odds that it does in a gap of any length, or was one from the start.
const MAX_ONSET: f64 = 0.15;
/// The odds that it became one together with the first failure after a calm: faults come in groups.
const BURST: f64 = 0.03;
/// What each test after the second costs a condition, beyond its own prior.
const LENGTH_WEIGHT: f64 = 0.3;
/// On a path of several steps, a plan that fails whatever its features are is an unlikely cause.
const BARE_WEIGHT: f64 = 0.1;

/// How hard to look.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Effort {
    /// The window is read this far back, in words of 64 rows.
    words: usize,
    /// How many conditions of each length are extended.
    beams: &'static [usize],
    /// How many suspects are named at most.
    suspects: usize,
}

impl Effort {
    /// For a failure that is probably noise.
    pub const GLANCE: Self = Self { words: 2, beams: &[usize::MAX, 2], suspects: 12 };
    pub const FULL: Self = Self { words: 32, beams: &[usize::MAX, 24, 12, 6], suspects: 96 };
}

/// When new causes are thought to arise.
#[derive(Clone, Copy)]
pub struct Onsets {
    /// The episode of the first failure after the last calm.
    pub unrest: u64,
    /// A factor on all odds, which is small where suspects have mostly proved innocent.
    pub credence: f64,
}

/// A condition under study.
struct Lead {
    step: usize,
    condition: Condition,
    /// The product of the priors of its tests.
    prior: f64,
    rows: Range<usize>,
    /// The odds that it caused the newest failure.
    worth: f64,
    /// The prior odds that it became a cause at its likeliest onset, and the age of the row after.
    onset: f64,
    age: usize,
}

/// The search for the causes of the newest outcome, which the ledgers already hold.
pub struct Inquiry<'a> {
    steps: &'a [Step<'a>],
    effort: Effort,
    onsets: Onsets,
    /// Sets of rows, end to end.
    bits: Vec<u64>,
    sifted: FxHashMap<(Scope, Test), Range<usize>>,
    /// The greatest prior of any lead with each set of rows, by the set's hash.
    seen: FxHashMap<u64, f64>,
    leads: Vec<Lead>,
}

impl<'a> Inquiry<'a> {
    pub fn new(steps: &'a [Step<'a>], effort: Effort, onsets: Onsets) -> Self {
        let seen = FxHashMap::with_capacity_and_hasher(128, Default::default());
        let (bits, leads) = (Vec::with_capacity(512), Vec::with_capacity(96));
        Self { steps, effort, onsets, bits, sifted: FxHashMap::default(), seen, leads }
    }

    /// Adds the likeliest causes of a failure that had the chance `otherwise` without any.
    pub fn run(mut self, suspects: &mut Suspects, otherwise: f64) {
        let mut clues = Vec::with_capacity(self.steps.len());
        for (index, step) in self.steps.iter().enumerate() {
            for (clue, rows) in self.sift(step, step.plan_clues()) {
                self.follow(index, None, clue, rows);
            }
            clues.push(self.sift(step, step.clues(self.effort == Effort::FULL)));
        }
        let worthier = |a: &Lead, b: &Lead| b.worth.total_cmp(&a.worth);
        let mut level = 0..self.leads.len();
        for &beam in self.effort.beams {
            let mut best: Vec<usize> = level.clone().collect();
            best.sort_by(|&a, &b| worthier(&self.leads[a], &self.leads[b]));
            for lead in best.into_iter().take(beam) {
                let step = self.leads[lead].step;
                for (clue, rows) in &clues[step] {
                    self.follow(step, Some(lead), *clue, rows.clone());
                }
            }
            level = level.end..self.leads.len();
        }
        let mut leads: Vec<&Lead> = self
            .leads
            .iter()
            .filter(|lead| lead.worth > f64::from(NEGLIGIBLE) * otherwise)
            .collect();
        leads.sort_by(|a, b| worthier(a, b));
        for lead in leads.into_iter().take(self.effort.suspects) {
            suspects.add(self.charge(lead, suspects));
        }
    }

    /// Finds the rows that pass each clue.
    fn sift(&mut self, step: &Step, clues: Vec<Clue>) -> Vec<(Clue, Range<usize>)> {
        let history = &step.ledger.history;
        let words = history.records.len().div_ceil(64).min(self.effort.words);
        let mut rows = |test: Test| {
            let known = self.sifted.entry((step.scope, test)).or_insert_with(|| {
                let rows = self.bits.len()..self.bits.len() + words;
                self.bits.resize(rows.end, 0);
                history.sift(step.schema, &test, &mut self.bits[rows.clone()]);
                rows
            });
            known.clone()
        };
        clues.into_iter().map(|clue| (clue, rows(clue.0))).collect()
    }

    /// Weighs a lead with one more test, unless a likelier one picks out the same rows.
    fn follow(
        &mut self,
        step: usize,
        lead: Option<usize>,
        (test, mut prior): Clue,
        rows: Range<usize>,
    ) {
        let (start, lead) = (self.bits.len(), lead.map(|lead| &self.leads[lead]));
        let tests = lead.map_or(&[][..], |lead| &lead.condition);
        if tests.contains(&test) {
            return;
        }
        prior *=
            lead.map_or(1.0, |lead| lead.prior) * if tests.len() > 2 { LENGTH_WEIGHT } else { 1.0 };
        // Each step needs its own leads on the plan, to extend with its own clues.
        let mut hash = lead.map_or(!step, |_| self.steps[step].scope.index()) as u64;
        let base = lead.map_or(rows.start, |lead| lead.rows.start);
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
        let bare = if lead.is_none() && self.steps.len() > 1 { BARE_WEIGHT } else { 1.0 };
        let odds = prior * bare * self.steps[step].favour(&condition) * self.onsets.credence;
        let rows = start..self.bits.len();
        let (weight, onset, age) =
            self.weigh(&self.steps[step].ledger.history, &self.bits[rows.clone()]);
        self.leads.push(Lead {
            step,
            condition,
            prior,
            rows,
            worth: odds * weight,
            onset: odds * onset,
            age,
        });
    }

    /// Reads a condition's rows from the newest back, to find when it most likely became a cause.
    /// Gives the weight of that story, the odds of its onset, and the age of its oldest row.
    fn weigh(&self, history: &History, rows: &[u64]) -> (f64, f64, usize) {
        let (mut odds, mut best) = (COMMONNESS, (0.0, 0.0, 0));
        let mut ages = history.outcomes(rows);
        let (mut age, mut failed) = (ages.next().unwrap_or(0), true);
        loop {
            let (older, weight) = (ages.next(), striking(&odds));
            if failed || older.is_none() {
                let before = older.map_or_else(
                    || history.horizon(age, 64 * rows.len()),
                    |older| Some(history.aged(older).episode),
                );
                let onset = self.onset(before, history.aged(age).episode);
                if weight * onset > best.0 {
                    best = (weight * onset, onset, age);
                }
            }
            let Some(older) = older.filter(|_| weight * 2.0 > best.0) else { return best };
            let failure = history.aged(older).failure;
            match failure {
                Some(otherwise) => blame(&mut odds, f64::from(otherwise)),
                None => clear(&mut odds),
            }
            (age, failed) = (older, failure.is_some());
        }
    }

    /// The odds that a cause arose after one episode, if any, and by another.
    fn onset(&self, after: Option<u64>, by: u64) -> f64 {
        let gap =
            after.map_or(MAX_ONSET, |after| ARRIVALS * by.saturating_sub(after).max(1) as f64);
        let in_burst = (after.unwrap_or(0) + 1..=by).contains(&self.onsets.unrest);
        gap.min(MAX_ONSET) + if in_burst { BURST } else { 0.0 }
    }

    /// Makes a suspect of a lead. Its failures that are still open cases stay so.
    fn charge(&self, lead: &Lead, suspects: &Suspects) -> Suspect {
        let Step { scope, ledger, .. } = self.steps[lead.step];
        let (history, mut condition) = (&ledger.history, lead.condition.clone());
        condition.sort_unstable();
        let mut suspect = Suspect::new(scope, condition, history.aged(0).episode);
        let mut odds = COMMONNESS.map(|share| share * lead.onset);
        for age in
            history.outcomes(&self.bits[lead.rows.clone()]).take_while(|&age| age <= lead.age)
        {
            let record = history.aged(age);
            let Some(otherwise) = record.failure else {
                suspect.successes += 1;
                clear(&mut odds);
                continue;
            };
            match suspects.case_of(record.outcome) {
                0 => blame(&mut odds, f64::from(otherwise)),
                case => suspect.cases |= case,
            }
            suspect.implicate(history.columns[PLAN][history.records.len() - 1 - age]);
            (suspect.failures, suspect.since) = (suspect.failures + 1, record.episode);
        }
        suspect.set_odds(odds);
        suspect
    }
}

//! What an outcome does to the causes: when to search for new ones, and when to weigh them again.

use smallvec::SmallVec;

use super::causes::{BeamSearch, Case, NEGLIGIBLE, Step, shape};
use super::code::{Code, PLAN};
use super::goal::LONG_RUN;
use super::learn::Taken;
use super::window::SAMPLE_SIZE;
use super::{Adaptive, RARE_CHANCE};

/// A hypothesis counts as a cause from this belief up.
pub const MIN_BELIEF: f32 = 0.7;
/// A failure that was likelier than this is only explained by a thorough search.
const ROUTINE_RATE: f32 = 0.3;
/// Above this failure rate, the one plan that ends every path is taken to be down altogether.
pub const OUTAGE_RATE: f32 = 0.97;
/// Beliefs are recomputed once successes have lowered them by this much in total.
const MAX_LOST_BELIEF: f32 = 0.02;
/// The most thorough searches that may run in a burst. The budget then has to refill.
const MAX_SEARCHES: f32 = 48.0;

/// The search budget, and when causes are next weighed.
#[derive(Clone, Debug, Default)]
pub struct SearchState {
    /// The used part of the budget, in thorough searches.
    debt: f32,
    /// How much successes have lowered beliefs since they were last recomputed.
    lost_belief: f32,
    /// The number of the last outcome that was a success.
    pub last_success: u64,
}

/// What was expected of a path.
pub struct Forecast {
    /// The chance of failure without any cause, and the chance that a cause makes it fail.
    pub usual: f32,
    pub hazard: f32,
    /// The hypotheses that hold, each with the plan in which it does.
    holding: SmallVec<[(usize, Code); 8]>,
}

impl Adaptive {
    pub(super) fn forecast(&self, path: &[Taken]) -> Forecast {
        let usual = |taken: &Taken| {
            let (schema, model) =
                (&self.catalog.schemas[taken.scope.goal], &self.models[taken.scope.index()]);
            let usual = model.usual(schema, &taken.row, self.episode, &self.settings);
            // A step with no alternative keeps its long-run rate, so that a burst of failures is
            // blamed on the choices above it. An outage is the exception.
            if model.is_chosen || usual > OUTAGE_RATE {
                usual
            } else {
                usual.min(model.noise.max(0.5 / (model.outcomes + 1) as f32))
            }
        };
        let (mut holding, mut hazard) = (SmallVec::new(), 0.0_f32);
        for (index, it) in self.causes.all.iter().enumerate().filter(|(_, it)| !it.is_over()) {
            let schema = &self.catalog.schemas[it.scope.goal];
            let holds =
                |taken: &&Taken| taken.scope == it.scope && schema.holds(&it.condition, &taken.row);
            if let Some(taken) = path.iter().find(holds) {
                holding.push((index, taken.row[PLAN]));
                hazard += it.hazard();
            }
        }
        let usual = path.iter().filter(|taken| taken.is_own).map(usual).fold(1.0, f32::min);
        Forecast { usual, hazard: hazard.min(1.0), holding }
    }

    pub(super) fn blame(&mut self, path: &[Taken], forecast: &Forecast, failed: bool) {
        if failed {
            return self.explain_failure(path, forecast);
        }
        self.search.last_success = self.outcome;
        for &(index, _) in &forecast.holding {
            let lost_belief = self.causes.all[index].succeed(self.episode, &self.settings);
            self.search.lost_belief += lost_belief;
            self.published.causes_changed |= lost_belief > NEGLIGIBLE;
        }
        // The base rate is overestimated at first and during a burst, so open cases are reviewed
        // once more successes are known.
        let is_young = self.outcome <= 4 * SAMPLE_SIZE as u64 && self.outcome.is_multiple_of(8);
        let is_lone = path.last().is_some_and(|it| !self.models[it.scope.index()].is_chosen);
        let reviews = is_young || is_lone && self.outcome.is_multiple_of(LONG_RUN);
        if reviews {
            self.causes.cap_leaks(forecast.usual);
        }
        let bar =
            if self.outcome.is_multiple_of(SAMPLE_SIZE as u64) { 0.0 } else { MAX_LOST_BELIEF };
        if reviews || self.search.lost_belief > bar {
            self.weigh_causes();
        }
    }

    fn explain_failure(&mut self, path: &[Taken], forecast: &Forecast) {
        let (&Forecast { usual, hazard, .. }, now) = (forecast, self.episode);
        // A thorough search is slow, so it has a budget. Rare failures and those that test an
        // uncertain hypothesis refill it fastest.
        let rarity = (RARE_CHANCE / usual).powi(2) * (1.0 - hazard) / 2.0;
        let uncertainty = hazard.min(1.0 - hazard) * (1.0 - usual).powi(4);
        self.search.debt =
            (self.search.debt - rarity - uncertainty - MAX_SEARCHES.recip() / 2.0).max(0.0);
        // A goal that needs a regression has many failures and features, so a thorough search would
        // cost too much.
        let is_regressed =
            path.iter().any(|it| self.models[it.scope.index()].leading_regression().is_some());
        let thorough = self.search.debt <= MAX_SEARCHES - 1.0 && !is_regressed;
        if usual > OUTAGE_RATE && path.last().is_some_and(|taken| taken.is_forced) {
            // Everything has been failing, so this run of failures says nothing of any step.
            self.causes.raise_leaks(self.search.last_success, 1.0);
            return self.weigh_causes();
        }
        if usual > if is_regressed { ROUTINE_RATE / 3.0 } else { ROUTINE_RATE } && !thorough {
            for &(index, plan) in &forecast.holding {
                self.causes.all[index].add_failure(0, plan, now);
                self.causes.all[index].fold_in(usual);
                self.published.causes_changed = true;
            }
            return;
        }
        self.search.debt += f32::from(thorough);
        let case = self.causes.open(Case { outcome: self.outcome, leak: usual });
        for &(index, plan) in &forecast.holding {
            self.causes.all[index].add_failure(case, plan, now);
        }
        path.iter().for_each(|taken| self.models[taken.scope.index()].resample());
        let steps = path.iter().map(|&Taken { scope, ref row, is_forced, .. }| {
            let (schema, model) = (&self.catalog.schemas[scope.goal], &self.models[scope.index()]);
            Step { scope, schema, model, row, is_forced }
        });
        BeamSearch::new(&steps.collect::<Vec<_>>(), thorough)
            .run(&mut self.causes, f64::from(usual));
        self.weigh_causes();
    }

    fn weigh_causes(&mut self) {
        self.causes.update_beliefs(self.episode);
        (self.search.lost_belief, self.published.causes_changed) = (0.0, true);
        for index in 0..self.causes.all.len() {
            let cause = &mut self.causes.all[index];
            if cause.belief > MIN_BELIEF && !std::mem::replace(&mut cause.proven, true) {
                let (scope, plans) = (cause.scope, cause.plans.clone());
                let shapes = &mut self.models[scope.index()].cause_shapes;
                shapes.drain(..shapes.len().saturating_sub(SAMPLE_SIZE));
                shapes.push(shape(&cause.condition));
                self.note_change(scope, &plans);
            }
        }
    }
}

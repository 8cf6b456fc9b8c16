//! Learning from one episode: each outcome goes to the models of its goals, and then to the causes.

use smallvec::SmallVec;

use super::Adaptive;
use super::catalog::{Predecessors, plan_code};
use super::code::Row;
use super::credit::{Outcome, later_outcomes, paths};
use super::goal::{Scope, Stage, average};
use super::pricing::cost_unit;
use super::table::add_plan;
use super::window::{MAX_ROWS, Record, SAMPLE_SIZE};
use crate::learning::{Basis, Choice, PlanId, Trace};

/// Another option was viable if it fails less often than this, and a failure was avoidable if
/// another option's index is below this share of the failed one's.
const VIABLE_RATE: f32 = 0.33;

/// An option that was taken, with its features.
pub struct Taken {
    /// Its place in the trace.
    choice: usize,
    pub plan: PlanId,
    pub scope: Scope,
    pub row: Row,
    /// Whether the outcome is its own, and not that of a later choice on its path.
    pub is_own: bool,
    /// Whether it was the only option, and the last of several steps.
    pub is_forced: bool,
}

impl Adaptive {
    pub(super) fn learn_trace(&mut self, trace: &Trace) {
        let choices = &trace.choices[..];
        let mut went_well: SmallVec<[bool; 16]> = SmallVec::from_elem(false, choices.len());
        let mut count = 0;
        for outcome in paths(choices) {
            outcome.choices.iter().for_each(|&index| went_well[index] = !outcome.failed);
            let path = self.path(choices, &outcome, Stage::Now);
            if self.should_learn(choices, &path, outcome.failed) {
                self.observe(trace, &path, outcome.failed);
            }
            count += 1;
        }
        if !trace.is_answered() {
            return;
        }
        // A single path has no later outcome, unless a plan can fail after its subgoal has
        // succeeded.
        self.has_sequels |= count == 1 && went_well[0] && choices[0].succeeded == Some(false);
        if count > 1 || self.has_sequels {
            for mut later in later_outcomes(choices, &went_well) {
                let outcome = &mut later.outcome;
                let avoidable = || later.culprit.is_some_and(|at| self.was_avoidable(choices, at));
                let excused = outcome.failed && avoidable();
                outcome.choices.retain(|index| !excused && self.had_alternative(choices, *index));
                if !outcome.choices.is_empty() {
                    let path = self.path(choices, outcome, Stage::Later);
                    self.observe(trace, &path, outcome.failed);
                }
            }
        }
    }

    /// Whether to learn a path's outcome. An unanswered try counts only if that option's previous
    /// try was unanswered too and another option was answered in between, which rules out a general
    /// outage.
    fn should_learn(&mut self, choices: &[Choice], path: &[Taken], failed: bool) -> bool {
        let Some(last) = path.last() else { return false };
        let subject = path.iter().rfind(|it| choices[it.choice].options.len() > 1).unwrap_or(last);
        let model = &mut self.models[subject.scope.index()];
        let is_unanswered = failed && choices[last.choice].unanswered;
        if !is_unanswered && model.unanswered.is_empty() {
            return true;
        }
        self.published.mark_stale(subject.scope);
        let arm = self.catalog.schemas[subject.scope.goal].arm(|column| subject.row[column]);
        if !is_unanswered {
            model.unanswered.remove(&arm);
            model.answers += 1;
            return true;
        }
        if model.unanswered.len() >= MAX_ROWS {
            model.unanswered.clear();
        }
        let before = model.unanswered.insert(arm, (model.answers, self.episode));
        before.is_some_and(|(answers, _)| answers < model.answers)
    }

    /// For each option of a choice: whether it was the one taken, its chance of failing at once, and
    /// its index.
    fn option_risks(
        &self,
        choices: &[Choice],
        index: usize,
    ) -> impl Iterator<Item = (bool, f32, f32)> {
        let (choice, mut row) = (&choices[index], Row::new());
        let earlier = Predecessors::of(&choice.taken().plan, &choices[..index], choice.parent);
        choice.options.iter().enumerate().map(move |(index, option)| {
            let own = self.catalog.plans.get(&option.plan.id).and_then(|entry| {
                let scope = Scope { goal: entry.goal, stage: Stage::Now };
                let schema = &self.catalog.schemas[entry.goal];
                let model = Some(&self.models[scope.index()]).filter(|model| model.has_failed)?;
                self.catalog.flatten(entry, option, earlier, &mut row);
                let rate = model.table.rate(schema, &row, self.episode, &self.settings)?;
                Some((rate.mean(), rate.index(self.settings.horizon as f32)))
            });
            let (chance, own_index) = own.unwrap_or_default();
            (index == choice.chosen, chance, own_index)
        })
    }

    /// Whether a failed choice has a more promising option left. If so, the choices before it
    /// are not to blame yet.
    fn was_avoidable(&self, choices: &[Choice], index: usize) -> bool {
        let (mut taken, mut best) = (0.0, f32::MAX);
        for (chosen, _, index) in self.option_risks(choices, index) {
            if chosen { taken = index } else { best = best.min(index) }
        }
        best < VIABLE_RATE * taken
    }

    /// Whether a choice had another option that would probably have worked for the moment.
    fn had_alternative(&self, choices: &[Choice], index: usize) -> bool {
        self.option_risks(choices, index).any(|(chosen, chance, _)| !chosen && chance < VIABLE_RATE)
    }

    fn path(&mut self, choices: &[Choice], outcome: &Outcome, stage: Stage) -> Vec<Taken> {
        let mut path = Vec::with_capacity(outcome.choices.len());
        for &index in &outcome.choices {
            let (choice, plan) = (&choices[index], choices[index].taken().plan.id);
            let scope = Scope { goal: self.catalog.plans[&plan].goal, stage };
            let (only, last) = (choice.options.len() == 1, Some(&index) == outcome.choices.last());
            let rivals = &mut self.models[scope.index()].rival_plans;
            for option in choice.options.iter().filter(|_| !only) {
                add_plan(rivals, plan_code(option.plan.id));
            }
            let mut row = self.rows[index].clone();
            row.resize(self.catalog.schemas[scope.goal].columns.len(), Default::default());
            let (is_own, is_forced) =
                (last || stage == Stage::Later, last && only && !path.is_empty());
            let is_recursive = path.last().is_some_and(|above: &Taken| above.scope == scope);
            self.models[scope.index()].is_chosen |= is_own && (!only || is_forced && !is_recursive);
            path.push(Taken { choice: index, plan, scope, row, is_own, is_forced });
        }
        path
    }

    fn observe(&mut self, trace: &Trace, path: &[Taken], failed: bool) {
        let choices = &trace.choices;
        let root = self.catalog.plans[&choices[0].taken().plan.id].goal;
        let forecast = self.forecast(path);
        self.outcome += 1;
        let (failure_cost, episode_cost) = (trace.failure_cost(), trace.cost().map(|it| it as f32));
        let is_final = failed && failure_cost.is_some() && is_final(choices, path);
        let (spent, mut changes) = (trace.spent().abs() as f32, Vec::new());
        for (index, taken) in path.iter().enumerate() {
            let (model, choice) = (&mut self.models[taken.scope.index()], &choices[taken.choice]);
            let rows = model.window.dropped + model.window.records.len() as u64 + 1;
            model.root = root;
            if spent > 0.0 {
                model.spent = average(model.spent, spent, if model.spent > 0.0 { rows } else { 1 });
            }
            model.failure_cost = failure_cost
                .map(|it| average(model.failure_cost.unwrap_or(it as f32), it as f32, rows));
            // Look-ahead prices each step of a path, but nothing after its end.
            let beyond = if index + 1 == path.len() { &choices[taken.choice + 1..] } else { &[] };
            let is_retry = |later: &Choice| failed && is_retry_of(choices, choice, later);
            let later_cost: f64 =
                beyond.iter().take_while(|it| !is_retry(it)).map(|it| it.cost).sum();
            let unit = failure_cost
                .filter(|_| taken.scope.stage == Stage::Now)
                .map(|it| cost_unit(it, model.failure_cost));
            let record = Record {
                episode: self.episode,
                outcome: self.outcome,
                failed,
                usual: forecast.usual,
                hazard: forecast.hazard,
                is_probe: matches!(choice.basis(), Some(Basis::Exploring(_))),
                is_own: taken.is_own,
                is_final: is_final && !choice.taken().plan.commit,
                cost: unit
                    .map(|unit| ((choice.cost + later_cost) / unit).clamp(-1e12, 1e12) as f32),
                episode_cost,
            };
            // A model that can change no choice is republished only now and then.
            let is_due = model.is_chosen
                || self.episode <= SAMPLE_SIZE as u64
                || self.episode.is_multiple_of(SAMPLE_SIZE as u64);
            if taken.is_own && is_due || record.cost.is_some() {
                self.published.mark_stale(taken.scope);
            }
            let schema = &self.catalog.schemas[taken.scope.goal];
            let change = model.observe(schema, &taken.row, record, &self.settings);
            self.plan_stats.entry(taken.plan).or_default().observe(&record, taken.scope.stage);
            if let Some(onset) = change {
                changes.extend(model.is_chosen.then_some((taken.scope, onset)));
                let plans = model.table.plans.clone();
                self.note_change(taken.scope, &plans);
            }
        }
        self.blame(path, &forecast, failed);
        // What failed before a change is in doubt too.
        for (scope, onset) in changes {
            self.causes.all.retain(|it| it.scope != scope || it.since >= onset);
            self.published.causes_changed = true;
        }
    }
}

/// Whether no other option can be tried after a path's failure.
fn is_final(choices: &[Choice], path: &[Taken]) -> bool {
    let last = path.last().map(|taken| &choices[taken.choice]);
    let mut above = std::iter::successors(last, |choice| choices.get(choice.parent?));
    above.find(|it| it.succeeded == Some(false)).is_none_or(|it| !it.retriable)
}

/// Whether a later choice takes the place of a failed one, or of one above it that failed with it.
fn is_retry_of(choices: &[Choice], failed: &Choice, later: &Choice) -> bool {
    let above = std::iter::successors(Some(failed), |choice| choices.get(choice.parent?));
    above.take_while(|it| it.succeeded == Some(false)).any(|it| it.parent == later.parent)
}

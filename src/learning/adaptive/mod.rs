//! The default policy: it knows no domain, reacts to the first failure and forgets only what changed.
//!
//! Each goal has a table and a regression for what usually comes of its options, and the better of
//! the two is used. Failures that it did not expect are put down to causes: conditions on the
//! features of any choice along the path. `docs/adaptive.md` gives the method.

mod blame;
mod catalog;
mod causes;
mod code;
mod credit;
mod evidence;
mod goal;
mod learn;
mod pricing;
mod rate;
pub(super) mod record;
mod regression;
mod rows;
mod rules;
mod settings;
mod snapshot;
mod splits;
mod table;
#[cfg(test)]
mod tests;
mod window;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::blame::SearchState;
use self::catalog::{Catalog, plan_code};
use self::causes::Causes;
use self::code::{Code, PLAN, Relation, Row, Test};
use self::goal::{GoalModel, Scope, Stage, average};
pub use self::settings::AdaptiveSettings;
use self::snapshot::Published;
use self::window::{MAX_ROWS, Record, SAMPLE_SIZE};
use self::wording::Names;
use super::history::PlanHistory;
use super::{Learner, Model, PendingTries, PlanId, PlanProfile, PlanReport, Rule, Trace};

/// A column with more values than this is taken to be continuous, or a name.
const FEW_VALUES: usize = 12;
/// An outcome is put down to this many choices at most, the latest ones, so that a long episode
/// costs no more for each choice.
const MAX_PATH: usize = 32;
/// An outcome less likely than this counts as a change. The agent may avoid a fault after one
/// failure, and then no cause would ever be proven.
const RARE_CHANCE: f32 = 0.005;
/// The cap on the evidence for a split, and on a regression's lead. More would keep either in use
/// for too long after the world has changed.
const MAX_EVIDENCE: f32 = 15.0;

/// How far the learner trusts what it knows of a plan, and how the plan has lately done.
#[derive(Clone, Debug, Default)]
struct PlanStats {
    confidence: f32,
    changes: u64,
    /// The episode of the last change noticed.
    noticed: u64,
    runs: u64,
    success: f32,
    cost: Option<f32>,
}

impl PlanStats {
    fn observe(&mut self, record: &Record, stage: Stage) {
        let chance = if record.failed { record.chance() } else { 1.0 - record.chance() } as f32;
        self.confidence = average(self.confidence, chance, u64::MAX);
        if chance < RARE_CHANCE {
            self.note_change(record.episode);
        }
        if stage == Stage::Now {
            self.runs += 1;
            self.success = average(self.success, f32::from(!record.failed), self.runs);
            self.cost =
                record.episode_cost.map(|it| average(self.cost.unwrap_or(it), it, self.runs));
        }
    }

    /// Changes that are detected close together count as one.
    fn note_change(&mut self, now: u64) {
        self.confidence /= 4.0;
        self.changes += u64::from(now > self.noticed + SAMPLE_SIZE as u64);
        self.noticed = now;
    }
}

/// The learner of the adaptive policy.
#[derive(Default)]
pub struct Adaptive {
    settings: AdaptiveSettings,
    catalog: Arc<Catalog>,
    names: Names,
    pub(super) history: PlanHistory,
    /// By [`Scope::index`].
    models: Vec<GoalModel>,
    causes: Causes,
    plan_stats: BTreeMap<PlanId, PlanStats>,
    /// How many episodes and outcomes it has seen.
    episode: u64,
    outcome: u64,
    /// Whether a plan has ever failed after all its subgoals succeeded.
    has_sequels: bool,
    /// Whether a choice other than an episode's first has ever had a negative cost.
    has_later_gains: bool,
    search: SearchState,
    pending: PendingTries,
    published: Published,
    /// The rows of the episode that is being learnt.
    rows: Vec<Row>,
    warnings: Vec<String>,
}

impl Adaptive {
    pub fn new(settings: &AdaptiveSettings) -> Self {
        Self { settings: *settings, ..Self::default() }
    }

    pub(super) fn set_settings(&mut self, settings: &AdaptiveSettings) {
        self.settings = *settings;
    }

    /// Counts a change for some of the plans of a scope.
    fn note_change(&mut self, scope: Scope, plans: &[Code]) {
        for plan in self.catalog.plans_of(scope.goal).filter(|it| plans.contains(&plan_code(it.id)))
        {
            self.plan_stats.entry(plan.id).or_default().note_change(self.episode);
        }
    }

    /// Drops the names that nothing refers to any more.
    fn sweep_names(&mut self) {
        let mut used: BTreeSet<Code> = BTreeSet::new();
        for GoalModel { window, table, .. } in &self.models {
            let paths = table.leaves.values().flat_map(|leaf| &leaf.path);
            used.extend(
                window.columns.iter().flatten().chain(paths).filter(|code| code.is_category()),
            );
        }
        used.extend(self.causes.all.iter().flat_map(|it| &it.condition).map(Test::value));
        self.names.0 =
            self.names.0.clone().into_iter().filter(|(code, _)| used.contains(code)).collect();
    }
}

impl Learner for Adaptive {
    fn learn(&mut self, trace: &Trace) -> bool {
        self.episode += 1;
        self.has_later_gains |= trace.choices.iter().skip(1).any(|choice| choice.cost < 0.0);
        self.rows = self.rows_of(&trace.choices);
        self.learn_trace(trace);
        if self.episode.is_multiple_of(MAX_ROWS as u64 / 4) && self.names.0.len() > MAX_ROWS / 16 {
            self.sweep_names();
        }
        self.published.is_outdated()
    }

    fn model(&mut self) -> Arc<dyn Model> {
        Arc::new(self.snapshot())
    }

    fn plans(&self) -> Vec<PlanReport> {
        let report = |(id, stats): (&PlanId, &PlanStats)| {
            let entry = self.catalog.plans.get(id).filter(|_| !self.history.is_dormant(*id))?;
            Some(PlanReport {
                plan: entry.profile.name.clone(),
                confidence: f64::from(stats.confidence),
                tree_nodes: self.tree_nodes(&entry.profile, entry.goal),
                changes: stats.changes,
                success: Some(f64::from(stats.success)),
                cost: stats.cost.map(f64::from),
            })
        };
        self.plan_stats.iter().filter_map(report).collect()
    }

    fn rules(&self) -> Vec<Rule> {
        self.list_rules()
    }

    fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    fn forget(&mut self, forget: &dyn Fn(&PlanProfile) -> bool) {
        let doomed = self.catalog.plans.values().filter(|entry| forget(&entry.profile));
        for (plan, goal) in doomed.map(|entry| (entry.profile.id, entry.goal)).collect::<Vec<_>>() {
            let code = plan_code(plan);
            Arc::make_mut(&mut self.catalog).remove(plan);
            self.plan_stats.remove(&plan);
            for scope in Scope::of(goal) {
                self.models[scope.index()].remove(&self.catalog.schemas[goal], code);
            }
            self.causes.all.retain(|it| it.condition[0] != Test::new(PLAN, Relation::Is, code));
            self.published = Published::default();
        }
    }
}

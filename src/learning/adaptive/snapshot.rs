//! The published view of what has been learnt. It shares with the last one all that did not change.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::Adaptive;
use super::catalog::{Catalog, Predecessors, Schema, plan_code};
use super::causes::{Hypothesis, NEGLIGIBLE};
use super::code::{Code, Row};
use super::goal::{GoalModel, Scope};
use super::regression::Predictor;
use super::settings::AdaptiveSettings;
use super::table::Table;
use super::wording::Names;
use crate::learning::{Candidate, PendingTries};

/// What is known of one scope.
pub struct View {
    pub table: Table,
    /// Only while it predicts better than the table.
    pub regression: Option<Box<Predictor>>,
    pub costs: [Option<Box<Predictor>>; 3],
    causes: Arc<[Hypothesis]>,
    /// The options that have got no answer since any last did, each with the episode.
    unanswered: Vec<(u64, u64)>,
    pub root: usize,
    pub failure_cost: Option<f32>,
    pub spent: f32,
    pub has_failed: bool,
}

pub struct Snapshot {
    pub settings: AdaptiveSettings,
    pub catalog: Arc<Catalog>,
    pub names: Names,
    pub now: u64,
    pub views: Views,
    pub pending: PendingTries,
    pub has_later_gains: bool,
    /// For each outermost goal, worked out when it is first needed.
    pub floors: Box<[OnceLock<f64>]>,
}

/// By [`Scope::index`]; none where nothing is known. Models share those that did not change.
type Views = imbl::Vector<Option<Arc<View>>>;

/// What the last model held, and where the next will differ.
#[derive(Default)]
pub struct Published {
    views: Views,
    /// The scopes whose views have causes.
    with_causes: Vec<usize>,
    stale: SmallVec<[usize; 8]>,
    pub causes_changed: bool,
}

impl Published {
    pub fn is_outdated(&self) -> bool {
        self.causes_changed || !self.stale.is_empty()
    }

    /// Notes that a scope's model has changed.
    pub fn mark_stale(&mut self, scope: Scope) {
        if !self.stale.contains(&scope.index()) {
            self.stale.push(scope.index());
        }
    }
}

impl View {
    fn new(model: &GoalModel, causes: Arc<[Hypothesis]>) -> Option<Arc<Self>> {
        let unanswered =
            model.unanswered.iter().filter(|(_, (answers, _))| *answers == model.answers);
        let view = Self {
            table: model.table.clone(),
            regression: model.leading_regression().cloned().map(Box::new),
            costs: model
                .costs
                .each_ref()
                .map(|it| it.as_ref().map(|it| Box::new(it.predictor.clone()))),
            causes,
            unanswered: unanswered.map(|(&arm, &(_, episode))| (arm, episode)).collect(),
            root: model.root,
            has_failed: model.has_failed,
            failure_cost: model.failure_cost,
            spent: model.spent,
        };
        let has_costs = view.failure_cost.is_some();
        let is_blank =
            view.table.plans.is_empty() && view.causes.is_empty() && view.unanswered.is_empty();
        (has_costs || !is_blank).then(|| Arc::new(view))
    }

    /// The hypotheses that hold in a row.
    pub fn holding(&self, schema: &Schema, row: &[Code]) -> impl Iterator<Item = &Hypothesis> {
        self.causes.iter().filter(|cause| schema.holds(&cause.condition, row))
    }

    /// The episode in which an option got no answer, if no other has had one since.
    pub fn unanswered_since(&self, schema: &Schema, row: &[Code]) -> Option<u64> {
        let own = self.unanswered.iter().find(|it| it.0 == schema.arm(|column| row[column]));
        own.map(|&(_, episode)| episode)
    }

    /// Whether it may have anything to say of a plan.
    fn concerns(&self, plan: Code) -> bool {
        self.table.plans.binary_search(&plan).is_ok()
            || self.failure_cost.is_some()
            || !self.unanswered.is_empty()
            || self.causes.iter().any(|cause| cause.condition[0].accepts(plan))
    }
}

impl Adaptive {
    pub(super) fn snapshot(&mut self) -> Snapshot {
        let Published { views, with_causes, stale, causes_changed } = &mut self.published;
        let reviewed = std::mem::take(causes_changed) || views.len() != self.models.len();
        let significant = || self.causes.all.iter().filter(|cause| cause.hazard() > NEGLIGIBLE);
        if reviewed {
            stale.extend(with_causes.drain(..).chain(views.len()..self.models.len()));
            views.extend((views.len()..self.models.len()).map(|_| None));
            with_causes.extend(significant().map(|cause| cause.scope.index()));
            with_causes.sort_unstable();
            with_causes.dedup();
            stale.extend_from_slice(with_causes);
            stale.sort_unstable();
            stale.dedup();
        }
        for index in stale.drain(..) {
            let causes = if reviewed {
                significant().filter(|cause| cause.scope.index() == index).cloned().collect()
            } else {
                views[index].as_ref().map(|view| view.causes.clone()).unwrap_or_default()
            };
            views[index] = View::new(&self.models[index], causes);
        }
        Snapshot {
            settings: self.settings,
            catalog: self.catalog.clone(),
            names: self.names.clone(),
            now: self.episode,
            views: views.clone(),
            pending: self.pending.clone(),
            has_later_gains: self.has_later_gains,
            floors: self.catalog.schemas.iter().map(|_| OnceLock::new()).collect(),
        }
    }
}

impl Snapshot {
    /// Calls `visit` with each scope that knows something of an option, and the option's row.
    pub fn for_each_view(
        &self,
        option: &Candidate,
        earlier: Predecessors,
        row: &mut Row,
        mut visit: impl FnMut(Scope, &View, &[Code]),
    ) {
        let Some(entry) = self.catalog.plans.get(&option.plan.id) else { return };
        let mut is_filled = false;
        for scope in Scope::of(entry.goal) {
            let view = self.views.get(scope.index()).and_then(Option::as_ref);
            if let Some(view) = view.filter(|view| view.concerns(plan_code(option.plan.id))) {
                if !std::mem::replace(&mut is_filled, true) {
                    self.catalog.flatten(entry, option, earlier, row);
                }
                visit(scope, view, row);
            }
        }
    }
}

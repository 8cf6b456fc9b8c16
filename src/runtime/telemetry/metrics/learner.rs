//! A learner's series: episodes, choices, confidence and changes.

use std::sync::Arc;

use prometheus::{Gauge, IntCounter};
use rustc_hash::FxHashMap;

use super::{GroupMeters, by_outcome};
use crate::learning::{PlanId, PlanReport, Trace};

/// What one learner has added to its series so far.
pub struct LearnerMeters {
    pub(super) kind: Arc<GroupMeters>,
    episodes: [IntCounter; 2],
    cost: Option<Gauge>,
    choices: FxHashMap<PlanId, [IntCounter; 2]>,
    changes: FxHashMap<String, u64>,
}

impl LearnerMeters {
    pub fn new(kind: Arc<GroupMeters>) -> Self {
        let episodes = by_outcome(&kind.metrics.episodes, &[&kind.label], "succeeded");
        Self {
            kind,
            episodes,
            cost: None,
            choices: FxHashMap::default(),
            changes: FxHashMap::default(),
        }
    }

    pub fn count(&mut self, trace: &Trace) {
        self.episodes[usize::from(trace.succeeded())].inc();
        if let Some(cost) = trace.cost() {
            let create = || self.kind.metrics.episodes_cost.with_label_values(&[&self.kind.label]);
            self.cost.get_or_insert_with(create).add(cost);
        }
        for (plan, succeeded) in trace
            .choices
            .iter()
            .filter_map(|choice| Some((&choice.taken().plan, choice.succeeded?)))
        {
            let create = || {
                by_outcome(&self.kind.metrics.choices, &[&self.kind.label, &plan.name], "succeeded")
            };
            self.choices.entry(plan.id).or_insert_with(create)[usize::from(succeeded)].inc();
        }
    }

    /// Goes on from stored plans, whose changes were noticed, and counted, in an earlier run.
    pub fn resume(&mut self, plans: &[PlanReport]) {
        self.changes = plans.iter().map(|plan| (plan.plan.clone(), plan.changes)).collect();
        self.set(plans);
    }

    pub fn set(&mut self, plans: &[PlanReport]) {
        for plan in plans {
            let (metrics, labels) = (&self.kind.metrics, [&self.kind.label, &plan.plan]);
            metrics.confidence.with_label_values(&labels).set(plan.confidence);
            for (gauges, value) in
                [(&metrics.plan_success, plan.success), (&metrics.plan_cost, plan.cost)]
            {
                value.into_iter().for_each(|value| gauges.with_label_values(&labels).set(value));
            }
            metrics.tree_nodes.with_label_values(&labels).set(plan.tree_nodes as i64);
            let before = self.changes.insert(plan.plan.clone(), plan.changes).unwrap_or(0);
            metrics.changes.with_label_values(&labels).inc_by(plan.changes.saturating_sub(before));
        }
    }
}

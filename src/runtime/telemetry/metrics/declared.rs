//! The metrics of declared goals and of thresholds.

use prometheus::{GaugeVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry};

use super::{GroupMeters, LearnerMeters, register};
use crate::agent::{Agent, GoalState};
use crate::learning::threshold::ThresholdReport;

#[derive(Clone)]
pub(super) struct DeclaredMetrics {
    instances: IntGaugeVec,
    thresholds: GaugeVec,
    reopenings: IntCounterVec,
}

impl DeclaredMetrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let instances = Opts::new("conatus_goal_instances", "Declared goals, by their state.");
        let thresholds = Opts::new("conatus_threshold", "The value of a reinforced threshold.");
        let reopenings = Opts::new(
            "conatus_threshold_reopenings_total",
            "Changes in the world after which a threshold searched again.",
        );
        let named = ["agent", "threshold"];
        Ok(Self {
            instances: register(
                registry,
                IntGaugeVec::new(instances, &["agent", "goal", "state"]),
            )?,
            thresholds: register(registry, GaugeVec::new(thresholds, &named))?,
            reopenings: register(registry, IntCounterVec::new(reopenings, &named))?,
        })
    }
}

/// What one agent has added to the gauges of its goals, for each type and state.
#[derive(Default)]
pub(super) struct GoalGauges(Box<[[GoalGauge; GoalState::ALL.len()]]>);

struct GoalGauge {
    series: IntGauge,
    reported: i64,
    counted: i64,
}

impl GoalGauges {
    pub fn observe(&mut self, kind: &GroupMeters, agent: &Agent) {
        if self.0.is_empty() {
            let gauge = |goal: &str, state: GoalState| {
                let labels = [&kind.label, goal, state.name()];
                let series = kind.metrics.declared.instances.with_label_values(&labels);
                GoalGauge { series, reported: 0, counted: 0 }
            };
            let types = agent.goal_types();
            self.0 = types.map(|goal| GoalState::ALL.map(|it| gauge(goal.as_str(), it))).collect();
        }
        agent.goal_states().for_each(|(goal, state)| self.0[goal][state as usize].counted += 1);
        for gauge in self.0.iter_mut().flatten() {
            let count = std::mem::take(&mut gauge.counted);
            gauge.series.add(count - std::mem::replace(&mut gauge.reported, count));
        }
    }
}

impl Drop for GoalGauge {
    fn drop(&mut self) {
        self.series.sub(self.reported);
    }
}

impl LearnerMeters {
    /// Reports thresholds that were as in `before`.
    pub fn set_thresholds(&self, before: &[ThresholdReport], now: &[ThresholdReport]) {
        let metrics = &self.kind.metrics.declared;
        for (before, now) in before.iter().zip(now) {
            let labels = [&self.kind.label, &now.name];
            metrics.thresholds.with_label_values(&labels).set(now.value);
            metrics
                .reopenings
                .with_label_values(&labels)
                .inc_by(now.reopenings - before.reopenings);
        }
    }
}

//! The runtime's Prometheus metrics.
//!
//! Labels come only from programs and deployments, never from what agents are sent.

mod agent;
mod declared;
mod learner;
mod open_episodes;

use std::sync::Arc;

use dashmap::DashMap;
use prometheus::core::Collector;
use prometheus::{
    GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge,
    IntGaugeVec, Opts, Registry,
};

pub use self::agent::AgentMeters;
use self::agent::GoalMeters;
use self::declared::DeclaredMetrics;
pub use self::learner::LearnerMeters;
pub use self::open_episodes::OpenEpisodeMeters;
use super::Registries;
use crate::store::Observer;
use crate::term::Symbol;

const GOAL_SECONDS: &[f64] =
    &[1e-5, 1e-4, 2.5e-4, 1e-3, 2.5e-3, 0.01, 0.025, 0.1, 0.25, 1.0, 10.0, 60.0];
const COMMIT_SECONDS: &[f64] = &[2.5e-4, 1e-3, 2.5e-3, 0.01, 0.025, 0.1, 0.25, 1.0, 10.0];

#[derive(Clone)]
pub struct Metrics {
    pub registry: Registry,
    /// Each named world has a registry of its own.
    pub worlds: Registries,
    pub inbox_refusals: IntCounter,
    pub panics: IntCounterVec,
    declared: DeclaredMetrics,
    goals: IntCounterVec,
    goal_seconds: HistogramVec,
    recoveries: IntCounterVec,
    events_lost: IntCounterVec,
    queue_depth: IntGaugeVec,
    intentions: IntGaugeVec,
    choices: IntCounterVec,
    episodes: IntCounterVec,
    episodes_cost: GaugeVec,
    open_episodes: IntGaugeVec,
    closed_episodes: IntCounterVec,
    plan_success: GaugeVec,
    plan_cost: GaugeVec,
    confidence: GaugeVec,
    tree_nodes: IntGaugeVec,
    changes: IntCounterVec,
    learner_late: IntCounterVec,
    traces_dropped: IntCounterVec,
}

/// Registers a metric that was just made, and hands it back.
pub fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> prometheus::Result<M> {
    let metric = metric?;
    registry.register(Box::new(metric.clone())).map(|()| metric)
}

impl Metrics {
    pub fn new(registry: Registry) -> prometheus::Result<Self> {
        let options = |name: &str, help: &str| Opts::new(name, help).namespace("conatus");
        let counters = |name, help, labels: &[&str]| {
            register(&registry, IntCounterVec::new(options(name, help), labels))
        };
        let gauges = |name, help, labels: &[&str]| {
            register(&registry, IntGaugeVec::new(options(name, help), labels))
        };
        let real_gauges = |name, help, labels: &[&str]| {
            register(&registry, GaugeVec::new(options(name, help), labels))
        };
        let seconds = HistogramOpts::from(options(
            "goal_duration_seconds",
            "Time from posting a top-level goal to its outcome.",
        ));
        let refusals = options(
            "inbox_refusals_total",
            "Messages and requests refused because an inbox was full.",
        );
        let panics = counters("panics_total", "Panics that were contained.", &["component"])?;
        // A series that appears only with its first panic shows no increase.
        for component in ["action", "agent", "learner"] {
            panics.with_label_values(&[component]);
        }
        Ok(Self {
            inbox_refusals: register(&registry, IntCounter::with_opts(refusals))?,
            panics,
            worlds: register(&registry, Ok(Registries::default()))?,
            declared: DeclaredMetrics::new(&registry)?,
            goals: counters(
                "goals_total",
                "Top-level goals that this node ran.",
                &["agent", "goal", "outcome"],
            )?,
            goal_seconds: register(
                &registry,
                HistogramVec::new(seconds.buckets(GOAL_SECONDS.into()), &["agent", "goal"]),
            )?,
            recoveries: counters(
                "recoveries_total",
                "Failures met by another option (retry) or by a -!g plan (handler).",
                &["agent", "kind"],
            )?,
            events_lost: counters(
                "events_lost_total",
                "Events dropped because an agent had too many intentions.",
                &["agent"],
            )?,
            queue_depth: gauges(
                "queue_depth",
                "Messages and requests that wait to be taken in.",
                &["agent"],
            )?,
            intentions: gauges("intentions", "Intentions and events under way.", &["agent"])?,
            choices: counters(
                "plan_choices_total",
                "Learned choices, by the plan's own outcome.",
                &["agent", "plan", "outcome"],
            )?,
            episodes: counters(
                "episodes_total",
                "Episodes that were learnt from.",
                &["agent", "outcome"],
            )?,
            episodes_cost: real_gauges(
                "episodes_cost",
                "What all episodes have cost, failures included. Gains make it fall.",
                &["agent"],
            )?,
            open_episodes: gauges("open_episodes", "Episodes that wait for feedback.", &["agent"])?,
            closed_episodes: counters(
                "deferred_episodes_total",
                "Deferred episodes, by what closed them.",
                &["agent", "closed_by"],
            )?,
            plan_success: real_gauges(
                "plan_success",
                "The share of a plan's recent runs that succeeded.",
                &["agent", "plan"],
            )?,
            plan_cost: real_gauges(
                "plan_cost",
                "The mean cost of the recent episodes that a plan ran in.",
                &["agent", "plan"],
            )?,
            confidence: real_gauges(
                "confidence",
                "How far the learner trusts what it knows of a plan, from 0 to 1.",
                &["agent", "plan"],
            )?,
            tree_nodes: gauges(
                "tree_nodes",
                "The size of a plan's decision tree.",
                &["agent", "plan"],
            )?,
            changes: counters(
                "changes_noticed_total",
                "Changes in the world that the learner has noticed.",
                &["agent", "plan"],
            )?,
            learner_late: counters(
                "learner_late_total",
                "Choices made with an old model because the learner was late.",
                &["agent"],
            )?,
            traces_dropped: counters(
                "traces_dropped_total",
                "Episodes not learnt because the learner's queue was full.",
                &["agent"],
            )?,
            registry,
        })
    }

    /// Registers the series of a store, and gives what keeps them up to date.
    pub fn observe_store(metrics: Option<&Self>) -> prometheus::Result<Observer> {
        let Some(Self { registry, .. }) = metrics else { return Ok(Box::new(|_, _| {})) };
        let errors = IntCounter::new("conatus_store_errors_total", "Commits that failed.");
        let writable = IntGauge::new("conatus_store_writable", "Whether the last commit worked.");
        let seconds =
            HistogramOpts::new("conatus_store_commit_seconds", "Time to make a batch durable.");
        let seconds = Histogram::with_opts(seconds.buckets(COMMIT_SECONDS.into()));
        let (errors, writable) = (register(registry, errors)?, register(registry, writable)?);
        let seconds = register(registry, seconds)?;
        writable.set(1);
        Ok(Box::new(move |duration, worked| {
            seconds.observe(duration.as_secs_f64());
            errors.inc_by((!worked).into());
            writable.set(worked.into());
        }))
    }

    pub fn for_agents(&self, label: &str) -> Arc<GroupMeters> {
        Arc::new(GroupMeters {
            retries: self.recoveries.with_label_values(&[label, "retry"]),
            handlers: self.recoveries.with_label_values(&[label, "handler"]),
            events_lost: self.events_lost.with_label_values(&[label]),
            queue_depth: self.queue_depth.with_label_values(&[label]),
            intentions: self.intentions.with_label_values(&[label]),
            learner_late: self.learner_late.with_label_values(&[label]),
            traces_dropped: self.traces_dropped.with_label_values(&[label]),
            goals: DashMap::new(),
            label: label.to_owned(),
            metrics: self.clone(),
        })
    }
}

/// A pair of counters, for failure and success. Both exist from the start, so ratios are defined.
fn by_outcome(counters: &IntCounterVec, labels: &[&str], success: &str) -> [IntCounter; 2] {
    ["failed", success].map(|outcome| counters.with_label_values(&[labels, &[outcome]].concat()))
}

/// The series of one agent, or of a whole large group.
pub struct GroupMeters {
    pub label: String,
    metrics: Metrics,
    retries: IntCounter,
    handlers: IntCounter,
    events_lost: IntCounter,
    queue_depth: IntGauge,
    intentions: IntGauge,
    pub learner_late: IntCounter,
    pub traces_dropped: IntCounter,
    goals: DashMap<Symbol, Arc<GoalMeters>>,
}

//! The runtime's Prometheus metrics, and the span of each top-level goal.
//!
//! Labels come only from programs and deployments, never from what agents are sent.

mod declared;

use std::sync::Arc;

use dashmap::DashMap;
use prometheus::core::Collector;
use prometheus::{
    GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge,
    IntGaugeVec, Opts, Registry,
};
use rustc_hash::FxHashMap;
use tokio::time::Instant;
use tracing::Span;
use tracing::level_filters::LevelFilter;

use self::declared::{DeclaredMetrics, GoalGauges};
use super::events::Event;
use crate::agent::Agent;
use crate::learning::{PlanId, PlanReport, Trace};
use crate::store::Observer;
use crate::term::Symbol;

const GOAL_SECONDS: &[f64] =
    &[1e-5, 1e-4, 2.5e-4, 1e-3, 2.5e-3, 0.01, 0.025, 0.1, 0.25, 1.0, 10.0, 60.0];
const COMMIT_SECONDS: &[f64] = &[2.5e-4, 1e-3, 2.5e-3, 0.01, 0.025, 0.1, 0.25, 1.0, 10.0];

#[derive(Clone)]
pub(super) struct Metrics {
    pub registry: Registry,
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
    confidence: GaugeVec,
    tree_nodes: IntGaugeVec,
    changes: IntCounterVec,
    learner_late: IntCounterVec,
    traces_dropped: IntCounterVec,
}

/// Registers a metric, and hands it back.
pub(crate) fn register<M: Collector + Clone + 'static>(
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
        let seconds = HistogramOpts::from(options(
            "goal_duration_seconds",
            "Time from posting a top-level goal to its outcome.",
        ));
        let confidence = options(
            "confidence",
            "How far the learner trusts what it knows of a plan, from 0 to 1.",
        );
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
            confidence: register(&registry, GaugeVec::new(confidence, &["agent", "plan"]))?,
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

    /// The series of one agent, or of a whole large group.
    pub fn for_agents(&self, label: &str) -> Arc<KindMeters> {
        Arc::new(KindMeters {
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

pub(super) struct KindMeters {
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

struct GoalMeters {
    goal: Symbol,
    outcomes: [IntCounter; 2],
    seconds: Histogram,
}

impl KindMeters {
    fn goal(&self, goal: &Symbol) -> Arc<GoalMeters> {
        let labels = [self.label.as_str(), goal.as_str()];
        let create = || {
            let outcomes = by_outcome(&self.metrics.goals, &labels, "achieved");
            Arc::new(GoalMeters {
                goal: goal.clone(),
                outcomes,
                seconds: self.metrics.goal_seconds.with_label_values(&labels),
            })
        };
        self.goals.entry(goal.clone()).or_insert_with(create).clone()
    }
}

struct RunningGoal {
    span: Span,
    meters: Option<(Arc<GoalMeters>, Instant)>,
}

/// What one agent has added to its series so far.
pub(super) struct AgentMeters {
    kind: Option<Arc<KindMeters>>,
    /// By the index of their intention.
    goals: Vec<Option<RunningGoal>>,
    /// Retries, handlers, lost events, queue depth and intentions, as last reported.
    reported: [u64; 5],
    declared: GoalGauges,
}

impl AgentMeters {
    pub fn new(kind: Option<Arc<KindMeters>>) -> Self {
        Self { kind, goals: Vec::new(), reported: [0; 5], declared: GoalGauges::default() }
    }

    pub fn kind(&self) -> Option<Arc<KindMeters>> {
        self.kind.clone()
    }

    #[inline]
    pub fn goal_began(&mut self, agent: &Symbol, index: u32, goal: &Symbol) {
        if self.kind.is_some() || LevelFilter::current() >= LevelFilter::DEBUG {
            self.follow(agent, index, goal);
        }
    }

    fn follow(&mut self, agent: &Symbol, index: u32, goal: &Symbol) {
        let span = tracing::debug_span!("goal", %agent, %goal);
        let meters = self.kind.as_ref().map(|kind| (kind.goal(goal), Instant::now()));
        if meters.is_some() || !span.is_none() {
            self.goals.resize_with(self.goals.len().max(index as usize + 1), || None);
            self.goals[index as usize] = Some(RunningGoal { span, meters });
        }
    }

    /// The event for a goal that is about to end.
    pub fn goal_event(&self, agent: &Symbol, index: u32, achieved: bool) -> Option<Event> {
        let (meters, start) = self.goals.get(index as usize)?.as_ref()?.meters.as_ref()?;
        let outcome = if achieved { "achieved" } else { "failed" };
        let seconds = start.elapsed().as_secs_f64();
        Some(Event::Goal { agent: agent.clone(), goal: meters.goal.clone(), outcome, seconds })
    }

    #[inline]
    pub fn goal_ended(&mut self, index: u32, achieved: bool) {
        if let Some(goal) = self.goals.get_mut(index as usize).and_then(Option::take) {
            Self::count(goal, achieved);
        }
    }

    fn count(RunningGoal { span, meters }: RunningGoal, achieved: bool) {
        tracing::debug!(parent: &span, achieved, "goal ended");
        if let Some((meters, start)) = meters {
            meters.outcomes[usize::from(achieved)].inc();
            meters.seconds.observe(start.elapsed().as_secs_f64());
        }
    }

    pub fn observe(&mut self, agent: &Agent) {
        if let Some(kind) = &self.kind {
            self.declared.observe(kind, agent);
            let counts = agent.counts();
            self.report([
                counts.retries,
                counts.handlers,
                counts.events_lost,
                agent.backlog() as u64,
                agent.intention_count() as u64,
            ]);
        }
    }

    /// Many agents may share a series, so each adds only its own change.
    fn report(&mut self, now: [u64; 5]) {
        let Some(kind) = self.kind.as_ref().filter(|_| now != self.reported) else { return };
        let change = |index: usize| now[index].wrapping_sub(self.reported[index]);
        (0..)
            .zip([&kind.retries, &kind.handlers, &kind.events_lost])
            .for_each(|(index, counter)| counter.inc_by(change(index)));
        (3..)
            .zip([&kind.queue_depth, &kind.intentions])
            .for_each(|(index, gauge)| gauge.add(change(index) as i64));
        self.reported = now;
    }
}

impl Drop for AgentMeters {
    fn drop(&mut self) {
        let [retries, handlers, events_lost, ..] = self.reported;
        self.report([retries, handlers, events_lost, 0, 0]);
    }
}

/// What one learner has added to its series so far.
pub(super) struct LearnerMeters {
    kind: Arc<KindMeters>,
    episodes: [IntCounter; 2],
    choices: FxHashMap<PlanId, [IntCounter; 2]>,
    changes: FxHashMap<String, u64>,
}

impl LearnerMeters {
    pub fn new(kind: Arc<KindMeters>) -> Self {
        let episodes = by_outcome(&kind.metrics.episodes, &[&kind.label], "succeeded");
        Self { kind, episodes, choices: FxHashMap::default(), changes: FxHashMap::default() }
    }

    pub fn count(&mut self, trace: &Trace) {
        self.episodes[usize::from(trace.succeeded())].inc();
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

    pub fn set(&mut self, plans: &[PlanReport]) {
        for plan in plans {
            let (metrics, labels) = (&self.kind.metrics, [&self.kind.label, &plan.plan]);
            metrics.confidence.with_label_values(&labels).set(plan.confidence);
            metrics.tree_nodes.with_label_values(&labels).set(plan.tree_nodes as i64);
            let before = self.changes.insert(plan.plan.clone(), plan.changes).unwrap_or(0);
            metrics.changes.with_label_values(&labels).inc_by(plan.changes.saturating_sub(before));
        }
    }
}

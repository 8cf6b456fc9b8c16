//! An agent's series, and the span of each of its top-level goals.

use std::sync::Arc;

use prometheus::{Histogram, IntCounter};
use tokio::time::Instant;
use tracing::Span;
use tracing::level_filters::LevelFilter;

use super::declared::GoalGauges;
use super::{GroupMeters, by_outcome};
use crate::agent::Agent;
use crate::runtime::telemetry::Event;
use crate::term::Symbol;

pub(super) struct GoalMeters {
    goal: Symbol,
    outcomes: [IntCounter; 2],
    seconds: Histogram,
}

impl GroupMeters {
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
pub struct AgentMeters {
    kind: Option<Arc<GroupMeters>>,
    /// By the index of their intention.
    goals: Vec<Option<RunningGoal>>,
    /// Retries, handlers, lost events, queue depth and intentions, as last reported.
    reported: [u64; 5],
    declared: GoalGauges,
}

impl AgentMeters {
    pub fn new(kind: Option<Arc<GroupMeters>>) -> Self {
        Self { kind, goals: Vec::new(), reported: [0; 5], declared: GoalGauges::default() }
    }

    pub fn kind(&self) -> Option<Arc<GroupMeters>> {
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

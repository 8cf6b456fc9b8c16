//! The recent past of each agent's success and confidence, so that the page opens with a chart.
//!
//! It is read from the metrics, so it costs the agents nothing and agrees with Prometheus.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use actix_web::web::Data;
use parking_lot::{Mutex, MutexGuard};
use prometheus::proto::MetricFamily;
use serde::{Deserialize, Serialize};
use tokio::time::MissedTickBehavior;
use utoipa::{IntoParams, ToSchema};

use super::Api;
use super::refusal::Answer;
use super::request::{Agent, within_deadline};
use crate::AgentHandle;
use crate::runtime::{Event, Query};
use crate::world::Iterations;

const PERIOD: Duration = Duration::from_millis(500);
/// Every reading is kept for 5 minutes, one in 20 for 100 minutes, and one in 360 for 30 hours.
const STRIDES: [u64; 3] = [1, 20, 360];
const READINGS_KEPT: usize = 600;
/// Each takes about 100 kB. Those that become active later have no history.
const MAX_LABELS: usize = 128;

/// An agent's running totals at one time. Pairs are failures, then successes.
#[derive(Clone, Copy, Default)]
struct Reading {
    time: f64,
    goals: [u64; 2],
    episodes: [u64; 2],
    iterations: Option<[u64; 2]>,
    noticed: u64,
    confidence_sum: f32,
    plans: u32,
}

/// For each `agent` label, the readings at each stride.
#[derive(Default)]
pub struct Readings(Mutex<HashMap<String, [VecDeque<Reading>; STRIDES.len()]>>);

impl Readings {
    fn labels(&self) -> MutexGuard<'_, HashMap<String, [VecDeque<Reading>; STRIDES.len()]>> {
        self.0.lock()
    }

    /// Keeps a reading, and gives how many changes have been noticed since the one before.
    fn add(&self, tick: u64, label: &str, reading: Reading) -> u64 {
        let mut labels = self.labels();
        if !labels.contains_key(label) && labels.len() < MAX_LABELS {
            let (time, iterations) =
                (reading.time - PERIOD.as_secs_f64(), reading.iterations.map(|_| [0; 2]));
            let zero = Reading { time, iterations, ..Reading::default() };
            labels.insert(label.into(), STRIDES.map(|_| [zero].into()));
        }
        let Some(tiers) = labels.get_mut(label) else { return 0 };
        let before = tiers[0].back().map_or(0, |last| last.noticed);
        for (tier, _) in tiers.iter_mut().zip(STRIDES).filter(|(_, it)| tick.is_multiple_of(*it)) {
            if tier.len() == READINGS_KEPT {
                tier.pop_front();
            }
            tier.push_back(reading);
        }
        reading.noticed.saturating_sub(before)
    }

    /// The samples after `start`, at the finest stride that reaches back so far.
    fn since(&self, label: &str, start: f64) -> Vec<Sample> {
        let labels = self.labels();
        let Some([finer @ .., coarsest]) = labels.get(label) else { return Vec::new() };
        let reaches =
            |tier: &&VecDeque<Reading>| tier.len() < READINGS_KEPT || tier[0].time <= start;
        let tier = finer.iter().find(reaches).unwrap_or(coarsest);
        let pairs = tier.iter().zip(tier.iter().skip(1)).filter(|(_, now)| now.time > start);
        pairs.map(|(before, now)| Sample::between(before, now)).collect()
    }
}

/// Takes readings for as long as the service runs.
pub async fn keep(api: Data<Api>) {
    let Some(registry) = api.agents.registry() else { return };
    let mut ticks = tokio::time::interval(PERIOD);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    for tick in 0.. {
        ticks.tick().await;
        let (families, time) = (registry.gather(), api.agents.now().as_secs_f64());
        for (label, reading) in read(&families) {
            let changes = api.readings.add(tick, label, Reading { time, ..reading });
            if changes > 0 {
                api.agents.events().publish(|| Event::Noticed { agent: label.into(), changes });
            }
        }
    }
}

fn read(families: &[MetricFamily]) -> HashMap<&str, Reading> {
    let mut readings: HashMap<&str, Reading> = HashMap::new();
    for family in families {
        let add: fn(&mut Reading, usize, u64, f64) = match family.name() {
            "conatus_goals_total" => |it, outcome, count, _| it.goals[outcome] += count,
            "conatus_episodes_total" => |it, outcome, count, _| it.episodes[outcome] += count,
            Iterations::METRIC => {
                |it, outcome, count, _| it.iterations.get_or_insert_default()[outcome] += count
            }
            "conatus_changes_noticed_total" => |it, _, count, _| it.noticed += count,
            "conatus_confidence" => |it, _, _, level| {
                (it.confidence_sum, it.plans) = (it.confidence_sum + level as f32, it.plans + 1);
            },
            _ => continue,
        };
        for metric in family.get_metric() {
            let label =
                |name| Some(metric.get_label().iter().find(|it| it.name() == name)?.value());
            let went_well = matches!(label("outcome"), Some("achieved" | "succeeded" | "won"));
            let (count, level) = (metric.get_counter().get_value(), metric.get_gauge().get_value());
            let reading = readings.entry(label("agent").unwrap_or_default()).or_default();
            add(reading, went_well.into(), count as u64, level);
        }
    }
    readings
}

/// What happened since the sample before.
#[derive(Serialize, ToSchema)]
struct Sample {
    /// In seconds since the Unix epoch.
    time: f64,
    /// Top-level goals that ended.
    goals: u64,
    achieved: u64,
    episodes: u64,
    succeeded: u64,
    /// Iterations that ended, in a world that is played in them.
    iterations: Option<u64>,
    won: Option<u64>,
    /// The mean over the plans that have been tried.
    confidence: Option<f32>,
    /// Changes that the learner noticed.
    noticed: u64,
}

impl Sample {
    fn between(before: &Reading, now: &Reading) -> Self {
        let more =
            |now: [u64; 2], before: [u64; 2]| [0, 1].map(|i| now[i].saturating_sub(before[i]));
        let (goals, episodes) =
            (more(now.goals, before.goals), more(now.episodes, before.episodes));
        let iterations =
            now.iterations.zip(before.iterations).map(|(now, before)| more(now, before));
        Self {
            time: now.time,
            goals: goals.iter().sum(),
            achieved: goals[1],
            episodes: episodes.iter().sum(),
            succeeded: episodes[1],
            iterations: iterations.map(|it| it.iter().sum()),
            won: iterations.map(|it| it[1]),
            confidence: (now.plans > 0).then(|| now.confidence_sum / now.plans as f32),
            noticed: now.noticed.saturating_sub(before.noticed),
        }
    }
}

/// A change that the world announced.
#[derive(Serialize, ToSchema)]
struct Change {
    time: f64,
    text: String,
}

#[derive(Serialize, ToSchema)]
pub struct History {
    /// The service's time, in seconds since the Unix epoch.
    now: f64,
    samples: Vec<Sample>,
    changes: Vec<Change>,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Span {
    /// How far to look back; two minutes by default.
    seconds: Option<u32>,
}

/// Success and confidence over time, for an agent or the large group that it belongs to.
#[utoipa::path(get, path = "/v1/agents/{name}/history", operation_id = "history",
    params(Agent, Span), responses((status = OK, description = "Oldest first", body = History)))]
pub async fn show(api: &Api, agent: &AgentHandle, span: Span) -> Answer<History> {
    let label = within_deadline(agent.query(Query::Summary)).await?.label;
    let now = api.agents.now().as_secs_f64();
    let start = now - f64::from(span.seconds.unwrap_or(120));
    let announced = api.agents.events().changes().clone();
    let changes = announced.into_iter().map(|(at, text)| Change { time: at.as_secs_f64(), text });
    let changes = changes.filter(|change| change.time > start).collect();
    Ok(History { now, samples: api.readings.since(&label, start), changes })
}

#[cfg(test)]
#[test]
fn the_past_is_bounded_and_grows_coarser_with_age() {
    let (readings, ticks) = (Readings::default(), 400_000);
    for tick in 0..=ticks {
        readings.add(
            tick,
            "a",
            Reading { time: tick as f64 / 2.0, goals: [0, tick], ..Reading::default() },
        );
    }
    for (seconds, samples, goals) in [(60, 120, 1), (3_600, 360, 20), (1_000_000, 599, 360)] {
        let found = readings.since("a", (ticks / 2) as f64 - f64::from(seconds));
        assert_eq!(found.len(), samples);
        assert!(found.iter().all(|sample| sample.achieved == goals));
    }
    (0..2 * MAX_LABELS)
        .for_each(|label| _ = readings.add(0, &label.to_string(), Reading::default()));
    assert_eq!(readings.labels().len(), MAX_LABELS);
}

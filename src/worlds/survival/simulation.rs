//! The world as its driver sees it: one iteration after another, an action at a time.

use std::collections::VecDeque;

use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use super::iteration::{Iteration, Progress, Stage};
use super::playback::Playback;
use super::settings::Change;
use super::{Action, Metrics, Settings, View};
use crate::world::Random;

/// With the paper's six predators, a playback of this many ticks is a page of about 20 MB.
const MAX_PLAYBACK_TICKS: u32 = 200_000;

/// Where a simulation has got to. The seed decides all else, so the actions are all that is stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    seed: u64,
    /// The iterations before this one.
    finished: u64,
    previous_ticks: Option<u32>,
    /// What has been changed by hand since the schedule's last change.
    injected: Change,
    actions: Vec<Action>,
}

impl Snapshot {
    pub fn first(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    /// Plays the iteration as far as it had got, showing every tick to `watch`.
    fn replay(&self, stage: &Stage, mut watch: impl FnMut(&Iteration)) -> Iteration {
        // Each iteration has its own stream, so that all agents meet the same starting positions.
        let (number, mut random) = (self.finished + 1, Random::seed_from_u64(self.seed));
        random.set_stream(number);
        let population = stage.settings.population(self.finished, &self.injected);
        let mut iteration = Iteration::new(stage, population, number, self.previous_ticks, random);
        watch(&iteration);
        for &action in &self.actions {
            carry_out(stage, &mut iteration, action, &mut watch);
        }
        iteration
    }
}

pub struct Simulation {
    stage: Stage,
    iteration: Iteration,
    snapshot: Snapshot,
    /// A change that waits for the next iteration.
    pending: Change,
    /// The latest iterations that have ended, each with its ticks.
    history: VecDeque<(Snapshot, u32)>,
}

impl Simulation {
    /// The world as it was when the snapshot was taken, given the same settings.
    pub fn resume(settings: Settings, snapshot: Snapshot) -> Self {
        let stage = Stage::new(settings, &mut Random::seed_from_u64(snapshot.seed));
        let iteration = snapshot.replay(&stage, |_| {});
        Self { stage, iteration, snapshot, pending: Change::default(), history: VecDeque::new() }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Carries out an action, and says whether it could be done.
    pub fn act(&mut self, action: Action) -> bool {
        self.snapshot.actions.extend(self.metrics().outcome.is_none().then_some(action));
        carry_out(&self.stage, &mut self.iteration, action, |_| {})
    }

    /// Makes a change from the next iteration until the schedule's next.
    pub fn inject(&mut self, change: Change) {
        self.pending = change.over(std::mem::take(&mut self.pending));
    }

    /// Starts the next iteration and returns the metrics of the last, or `None` if it is not over.
    pub fn next_iteration(&mut self) -> Option<Metrics> {
        let Metrics { outcome, ticks, iteration: finished, .. } = *self.metrics();
        outcome?;
        let settings = &self.stage.settings;
        let lasting = settings.due(finished).is_none().then(|| self.snapshot.injected.clone());
        let next = Snapshot {
            finished,
            previous_ticks: Some(ticks),
            injected: std::mem::take(&mut self.pending).over(lasting.unwrap_or_default()),
            ..Snapshot::first(self.snapshot.seed)
        };
        self.history.push_back((std::mem::replace(&mut self.snapshot, next), ticks));
        while self.history.len() > settings.playback_iterations
            || self.history.iter().map(|(_, ticks)| ticks).sum::<u32>() > MAX_PLAYBACK_TICKS
        {
            self.history.pop_front();
        }
        let next = self.snapshot.replay(&self.stage, |_| {});
        Some(std::mem::replace(&mut self.iteration, next).metrics)
    }

    /// What the agent perceives now.
    pub fn view(&self) -> View {
        self.iteration.view(&self.stage)
    }

    /// The metrics of this iteration so far.
    pub fn metrics(&self) -> &Metrics {
        &self.iteration.metrics
    }

    /// The predators and the food that this iteration began with.
    pub fn population(&self) -> (&[super::Predator], super::settings::Food) {
        self.stage.settings.population(self.snapshot.finished, &self.snapshot.injected)
    }

    /// A page that plays the latest iterations back, if any has been kept.
    pub fn playback(&self, title: &str) -> Option<String> {
        self.history.front()?;
        let mut playback = Playback::new(&self.stage);
        for (snapshot, _) in &self.history {
            snapshot.replay(&self.stage, |now| playback.record(&self.stage, now));
        }
        playback.page(title).ok()
    }
}

/// An action lasts until it is done, the agent notices something, or `action_ticks` have passed.
/// One with no target fails but still takes a tick, so that a confused agent runs out of time.
fn carry_out(
    stage: &Stage,
    iteration: &mut Iteration,
    action: Action,
    mut watch: impl FnMut(&Iteration),
) -> bool {
    if iteration.metrics.outcome.is_some() {
        return false;
    }
    let before = iteration.decision_inputs(stage);
    for _ in 0..stage.settings.action_ticks {
        let progress = iteration.tick(stage, action);
        watch(iteration);
        let ended = iteration.metrics.outcome.is_some();
        if ended || progress != Progress::Continuing || iteration.decision_inputs(stage) != before {
            return progress != Progress::Impossible;
        }
    }
    true
}

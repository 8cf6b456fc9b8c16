//! The building: it makes requests that the battery can meet, and plays the schedule of changes.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use tokio::time::Instant;

use super::Battery;
use crate::Error;
use crate::term::{Term, symbol};
use crate::world::Random;
use crate::world::Record;

/// The episodes in the trailing mean, as in the paper's plots, and between two points of a curve.
const WINDOW: usize = 500;
const CURVE_STEP: usize = 20;
/// After a pause, no more than this much of the missed demand is made up.
const CATCH_UP: Duration = Duration::from_millis(100);
const REFUSAL_PAUSE: Duration = Duration::from_millis(1);
/// So many requests met in a row count as a recovery.
const RECOVERED_STREAK: u64 = 100;

impl Battery {
    pub(super) async fn serve_demand(self, seed: u64) {
        let settings = &self.0.settings;
        let Ok(period) = Duration::try_from_secs_f64(1.0 / settings.requests_per_second) else {
            return;
        };
        let (mut random, mut due, mut failure_log) =
            (Random::seed_from_u64(seed), Instant::now(), FailureLog::default());
        let first = self.state().requests;
        for made in first..settings.requests.unwrap_or(u64::MAX) {
            if !period.is_zero() {
                due = (due + period).max(Instant::now().checked_sub(CATCH_UP).unwrap_or(due));
                tokio::time::sleep_until(due).await;
            }
            for change in settings.due(made) {
                self.change(change).await;
            }
            let request = self.draw_request(random.random());
            let met = match self
                .0
                .controller
                .achieve(Term::structure(symbol!("respond"), [request.into()]))
                .await
            {
                Err(Error::Stopped | Error::Draining | Error::NoSuchAgent(_)) => return,
                Err(_) if self.0.world.is_stopped() => return,
                Err(Error::Overloaded(_)) => {
                    // A refusal comes at once, so with no pause the controller would never run again.
                    tokio::time::sleep(REFUSAL_PAUSE).await;
                    false
                }
                outcome => outcome.is_ok(),
            };
            let mut state = self.state();
            state.requests += 1;
            match &mut state.outcomes {
                Some(outcomes) => outcomes.push(met),
                // A false reading is the meter's failure, not the controller's.
                None => failure_log.record(made, met || state.misread),
            }
            drop(state);
            self.save();
        }
        // An experiment is over now, whatever standing work its agents have.
        if self.state().outcomes.is_some() {
            self.0.world.stop();
        }
    }

    /// Uniform over the rates that the true battery can deliver. One draw for each request keeps
    /// the stream in step between policies.
    fn draw_request(&self, draw: f64) -> i32 {
        let modules = &self.state().modules;
        let down = modules.iter().filter(|module| module.charge > 0).count();
        let up = modules.iter().filter(|module| module.has_room()).count();
        (draw * (up + down + 1) as f64) as i32 - down as i32
    }
}

/// A run of failures, for telling the terminal when it starts and ends.
#[derive(Default)]
struct FailureLog {
    failures: u64,
    streak: u64,
}

impl FailureLog {
    fn record(&mut self, request: u64, met: bool) {
        self.streak = if met { self.streak + 1 } else { 0 };
        self.failures += u64::from(!met);
        if !met && self.failures == 1 {
            tracing::info!("request {request} failed; the controller is relearning");
        } else if self.streak == RECOVERED_STREAK && self.failures > 0 {
            let failures = std::mem::take(&mut self.failures);
            tracing::info!(
                "recovered: the last {RECOVERED_STREAK} requests were met, after {failures} that were not"
            );
        }
    }
}

pub(super) fn record(outcomes: &[bool], operations: u64) -> Record {
    let share = |outcomes: &[bool]| {
        outcomes.iter().filter(|&&met| met).count() as f64 / outcomes.len() as f64
    };
    let window = WINDOW.min(outcomes.len()).max(1);
    let ends = (window..outcomes.len())
        .step_by(CURVE_STEP)
        .chain((!outcomes.is_empty()).then_some(outcomes.len()));
    let curve: Vec<_> = ends.map(|end| (end as u64, share(&outcomes[end - window..end]))).collect();
    let metrics = vec![
        ("failures", outcomes.iter().filter(|&&met| !met).count() as f64),
        ("operations", operations as f64),
        ("lowest_success", curve.iter().map(|(_, success)| *success).fold(1.0, f64::min)),
        ("final_success", curve.last().map_or(0.0, |(_, success)| *success)),
    ];
    Record { curve, ..Record::of(metrics) }
}

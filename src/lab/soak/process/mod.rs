//! The second tier: the real service, killed and frozen under HTTP load while Prometheus scrapes.

mod children;
mod client;
mod scrape;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use self::children::{Harness, Prometheus, Service};
use self::client::Client;
use super::goals::Goals;
use super::report::{Invariant, Report};
use super::{EPISODES, FaultKind, PANICS, RESIDENT_BYTES, Soak};
use crate::Error;
use crate::learning::Random;
use crate::service::watch_for_stop;

const CLIENTS: u64 = 4;
/// How long the load runs before a fault, and how long a freeze lasts.
const LONGEST_LOAD_MS: u64 = 600;
const LONGEST_FREEZE_MS: u64 = 1_000;

impl Soak {
    /// Has `program`, a `conatus` binary, serve the deployment in `file` from a temporary folder.
    pub fn soak_process(&self, program: &Path, file: &Path) -> Result<Report, Error> {
        if self.has_real_world() {
            return Err(Error::Refused(
                "the process would reach this deployment's real world; soak it in simulated time"
                    .into(),
            ));
        }
        let mut kinds = self.kinds.clone();
        kinds.retain(|kind| matches!(kind, FaultKind::Crash | FaultKind::Stall));
        if kinds.is_empty() || self.limits.kills.is_some() && !kinds.contains(&FaultKind::Crash) {
            return Err(Error::Refused("the faults of a process are `crash` and `stall`".into()));
        }
        // A soak that died of a signal would leave its children running.
        let mut is_signalled = watch_for_stop().map_err(|error| Error::Start(error.to_string()))?;
        let (goals, harness) = (self.goals()?, Harness::new(program, file)?);
        let service = harness.serve(self.seed)?;
        let prometheus = harness.watch()?;
        let mut random = Random::seed_from_u64(self.seed);
        let clients = (0..CLIENTS).map(|index| Client::new(index, random.random())).collect();
        let report = Report::default();
        let mut trial =
            Trial { soak: self, harness: &harness, goals, service, clients, random, report };
        while trial.report.violations.is_empty()
            && !self.limits.reached(&trial.report)
            && !is_signalled()
        {
            let kind = kinds.choose(&mut trial.random).copied().unwrap_or(FaultKind::Crash);
            trial.round(kind)?;
            (self.progress)(&trial.report);
        }
        Ok(trial.conclude(prometheus))
    }
}

struct Trial<'a> {
    soak: &'a Soak,
    harness: &'a Harness,
    goals: Goals,
    service: Service,
    clients: Vec<Client>,
    random: Random,
    report: Report,
}

impl Trial<'_> {
    /// Injects one fault under load, and then checks all that the clients were told.
    fn round(&mut self, kind: FaultKind) -> Result<(), Error> {
        let [load, freeze] = [LONGEST_LOAD_MS, LONGEST_FREEZE_MS]
            .map(|most| Duration::from_millis(self.random.random_range(1..=most)));
        let (harness, goals, over) = (self.harness, &self.goals, &AtomicBool::new(false));
        let (is_crash, before) = (kind == FaultKind::Crash, harness.scrape());
        self.report.rounds += 1;
        self.report.inject(kind);
        let last = std::thread::scope(|scope| {
            for client in &mut self.clients {
                scope.spawn(move || while !over.load(Relaxed) && client.request(harness, goals) {});
            }
            std::thread::sleep(load);
            let last = harness.scrape();
            let injected = if is_crash { self.service.kill() } else { self.service.freeze(freeze) };
            over.store(true, Relaxed);
            injected.map(|()| last)
        })?;
        self.report.episodes += last.sum(EPISODES).saturating_sub(before.sum(EPISODES));
        Some(last.sum(RESIDENT_BYTES))
            .filter(|&bytes| bytes > 0)
            .inspect(|&bytes| self.report.record_memory(bytes, self.soak.max_growth_bytes));
        if last.sum(PANICS) > 0 {
            self.report.violate(Invariant::NoPanic, self.service.log_tail());
        }
        if is_crash {
            match harness.serve(self.random.random()) {
                Ok(service) => self.service = service,
                Err(error) => self.report.violate(Invariant::Recovery, error.to_string()),
            }
        }
        if self.report.violations.is_empty() && !harness.becomes_healthy() {
            let how = format!("it is not healthy after a {kind}: {}", self.service.log_tail());
            self.report.violate(Invariant::Recovery, how);
        }
        for client in &mut self.clients {
            if self.report.violations.is_empty() {
                client.audit(harness, is_crash, &mut self.report);
            }
        }
        Ok(())
    }

    fn conclude(mut self, prometheus: Option<Prometheus>) -> Report {
        if let Some(prometheus) = prometheus.filter(|_| self.report.violations.is_empty()) {
            self.report.scrapes = prometheus.await_scrape();
            if self.report.scrapes.is_none() {
                self.report.violate(Invariant::Recovery, "Prometheus can no longer scrape it");
            }
        }
        self.report
    }
}

//! The simulated tier: rounds of faults, over the runs of a deployment from one restart to the next.
//!
//! All that a run does happens in one task on the runtime's own thread, from before any agent runs
//! until the run ends. That is why a seed repeats it.

mod client;
mod faults;
mod recovery;
mod requests;
#[cfg(test)]
mod tests;
mod worlds;

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::Registry;
use prometheus::proto::MetricFamily;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, timeout};

use self::client::{Client, Direct};
use self::requests::Requests;
use self::worlds::{ACTION_DEADLINE, ActionLog};
use super::client_log::ClientLog;
use super::goals::Goals;
use super::report::{Invariant, Report};
use super::{EPISODES, FaultKind, PANICS, RESIDENT_BYTES, Soak};
use crate::learning::{Random, Rule};
use crate::service::StartedWorld;
use crate::world::WorldFaultKind;
use crate::{Disk, Error, Group, Program, Runtime, Store, World};

/// The group that runs `witness.asl`, and its agents.
pub const WITNESS: &str = "soak_witness";
pub const WITNESSES: [&str; 2] = ["soak_witness1", "soak_witness2"];
/// How long anything may take in simulated time, once nothing stands in its way.
pub const DEADLINE: Duration = Duration::from_secs(600);
const FAULTS_IN_ROUND: std::ops::RangeInclusive<u32> = 10..=40;
/// The time between two faults. Most faults last longer, so they overlap.
const LONGEST_GAP_MS: u64 = 400;
const DRAIN_DEADLINE: Duration = Duration::from_millis(100);
/// Now and then a deployment stays down for longer than its journals remember a goal.
const OUTAGE: Duration = Duration::from_secs(25 * 60 * 60);
const RUNS_BETWEEN_OUTAGES: u64 = 8;
/// A soak that waits for episodes gives up after so many rounds without one.
const MAX_ROUNDS_WITHOUT_EPISODE: u64 = 100;
/// The components whose panics the soak can count. A world's own actors may panic as one of its faults.
const GUARDED: [&str; 4] = ["action", "agent", "learner", "task"];

/// How a run ends.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Drain,
    Crash,
    /// The soak is over.
    Last,
}

impl Soak {
    /// Runs the simulated tier, until a limit or the first violation.
    pub fn simulate(&self) -> Result<Report, Error> {
        let learns = self.deployment.groups.iter().any(|it| it.program.profiles().next().is_some());
        if self.limits.episodes.is_some() && !learns {
            return Err(Error::Refused("no agent learns, so there will be no episodes".into()));
        }
        SoakState::new(self, Arc::new(Direct))?.run()
    }
}

/// All that outlasts a restart.
pub struct SoakState {
    client: Arc<dyn Client>,
    pub soak: Soak,
    pub goals: Goals,
    pub random: Random,
    pub disk: Disk,
    pub log: ClientLog,
    pub report: Report,
    /// The changes that will put the worlds right again, each with the index of its world.
    pub repairs: Vec<(usize, serde_json::Value)>,
    /// The latest orders whose action has been done.
    pub effects: BTreeSet<u64>,
    /// What the first witness had learnt when it was last drained.
    pub rules: Option<Vec<Rule>>,
    /// The share of the deployment's goals that were achieved before any fault, if that is known.
    pub usual_success: Option<f64>,
    /// The faults that this round has yet to inject; `None` between rounds.
    round_faults: Option<Vec<FaultKind>>,
    runs: u64,
    /// The last round in which there was an episode.
    last_round_with_episode: u64,
    /// Whether faults have stopped for good, and only the last restart is left to check.
    closing: bool,
    refusal: Option<&'static str>,
}

impl SoakState {
    pub fn new(soak: &Soak, client: Arc<dyn Client>) -> Result<Self, Error> {
        let (goals, mut soak) = (soak.goals()?, soak.clone());
        let witness = Program::parse(include_str!("witness.asl"))?;
        soak.deployment.groups.push(Group::new(WITNESS, &witness).count(WITNESSES.len()));
        let random = Random::seed_from_u64(soak.seed);
        Ok(Self {
            client,
            soak,
            goals,
            random,
            disk: Disk::default(),
            log: ClientLog::default(),
            report: Report::default(),
            repairs: Vec::new(),
            effects: BTreeSet::new(),
            rules: None,
            usual_success: None,
            round_faults: None,
            runs: 0,
            last_round_with_episode: 0,
            closing: false,
            refusal: None,
        })
    }

    pub fn run(mut self) -> Result<Report, Error> {
        loop {
            let (mut report, is_first) = (self.report.clone(), self.runs == 0);
            let end;
            (self, end) = match self.run_once() {
                Ok(ended) => ended,
                Err(error) if is_first => return Err(error),
                Err(error) => {
                    report.violate(Invariant::Recovery, format!("after a restart: {error}"));
                    return Ok(report);
                }
            };
            if let Some(refusal) = self.refusal {
                return Err(Error::Refused(refusal.into()));
            }
            if end == End::Last || !self.report.violations.is_empty() {
                return Ok(self.report);
            }
        }
    }

    /// Starts the deployment from what is on the disk, and drives it until it has to start again.
    fn run_once(mut self) -> Result<(Self, End), Error> {
        self.runs += 1;
        self.disk.set_fault(None);
        let (registry, actions) = (Registry::new(), Arc::<Mutex<ActionLog>>::default());
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let (mut deployment, observed) = (self.soak.deployment.clone(), actions.clone());
        deployment.worlds = worlds::with_faults(&deployment.worlds, &actions);
        let builder = Runtime::builder()
            .repeatable(self.random.random())
            .after(self.report.simulated + OUTAGE * (self.runs / RUNS_BETWEEN_OUTAGES) as u32)
            .on_print(|_, _| {})
            .on_retry(move |agent, since| observed.lock().retrying(agent, since))
            .action_deadline(ACTION_DEADLINE)
            .metrics(&registry)
            .store(Store::on_disk(&self.disk)?);
        let (done, ended) = mpsc::channel();
        let (builder, started) = deployment.add_to(self.client.configure(builder), false);
        let builder = builder.on_start(move |agents| {
            let run = Run {
                earlier_episodes: self.report.episodes,
                state: self,
                agents: agents.clone(),
                worlds: started.try_iter().collect(),
                actions,
                registry,
                requests: Requests::default(),
                injected_panics: 0,
            };
            agents.spawn(async move { drop(done.send(run.run().await)) });
        });
        let runtime = builder.start()?;
        let ended = ended.recv().map_err(|_| Error::Start("the soak's own task panicked".into()));
        runtime.crash();
        ended
    }
}

/// One run of the deployment.
pub struct Run {
    pub state: SoakState,
    pub agents: World,
    pub worlds: Vec<Arc<StartedWorld>>,
    pub actions: Arc<Mutex<ActionLog>>,
    pub registry: Registry,
    pub requests: Requests,
    pub injected_panics: u64,
    earlier_episodes: u64,
}

impl Run {
    async fn run(mut self) -> (SoakState, End) {
        let started = Instant::now();
        if self.state.runs == 1 {
            self.state.usual_success = self.measure_usual_success().await;
        } else {
            self.audit_restart().await;
        }
        if self.state.runs.is_multiple_of(RUNS_BETWEEN_OUTAGES) {
            self.state.log.expire_orders();
        }
        let end = loop {
            if self.state.closing || !self.state.report.violations.is_empty() {
                break End::Last;
            }
            if let Some(end) = self.step().await {
                break end;
            }
        };
        if end == End::Drain {
            self.drain().await;
        }
        self.observe();
        self.state.report.simulated += started.elapsed();
        self.state.disk.crash(self.state.random.random());
        self.agents.stop();
        (self.state, end)
    }

    /// Injects the next fault among some requests, or else ends the round or begins another.
    async fn step(&mut self) -> Option<End> {
        if self.state.soak.limits.episodes.is_some() {
            self.observe();
        }
        let is_due = self.state.soak.limits.reached(&self.state.report);
        let Some(round_faults) = &mut self.state.round_faults else {
            self.state.closing = is_due || !self.plan_round();
            return self.state.closing.then_some(End::Crash);
        };
        let Some(kind) = round_faults.pop().filter(|_| !is_due) else {
            self.state.round_faults = None;
            self.recover().await;
            return None;
        };
        // A program that stops itself is started again, as its supervisor would do.
        let kind = if self.agents.is_stopped() { FaultKind::Restart } else { kind };
        self.send_requests();
        let head_start = Duration::from_millis(self.state.random.random_range(0..30));
        self.pass(head_start).await;
        let end = self.inject(kind).await;
        if end.is_none() {
            self.send_requests();
            let gap = Duration::from_millis(self.state.random.random_range(0..=LONGEST_GAP_MS));
            self.pass(gap).await;
            if self.state.random.random_ratio(1, 3) {
                self.state.disk.set_fault(None);
            }
        }
        end
    }

    /// Draws the faults of the next round, unless there is no point in one.
    fn plan_round(&mut self) -> bool {
        let mut kinds = self.state.soak.kinds.clone();
        kinds.retain(|kind| match kind {
            FaultKind::Change => !self.world_faults(WorldFaultKind::Change).is_empty(),
            FaultKind::FalseReading => !self.world_faults(WorldFaultKind::FalseReading).is_empty(),
            _ => true,
        });
        let SoakState {
            soak, random, report, round_faults, refusal, last_round_with_episode, ..
        } = &mut self.state;
        if kinds.is_empty() {
            *refusal = Some("this deployment's world offers no fault of those kinds");
        } else if soak.limits.episodes.is_some()
            && report.rounds > *last_round_with_episode + MAX_ROUNDS_WITHOUT_EPISODE
        {
            *refusal = Some("this deployment has no more episodes to wait for");
        }
        report.rounds += 1;
        let mix = FaultKind::mix(&kinds, report.rounds, random);
        let count = random.random_range(FAULTS_IN_ROUND);
        *round_faults = Some((0..count).filter_map(|_| mix.choose(random).copied()).collect());
        refusal.is_none()
    }

    /// Ends as on SIGTERM. Everyone must then have an answer, even those whose goals would never end.
    async fn drain(&mut self) {
        self.state.disk.set_fault(None);
        let agents = self.agents.clone();
        match self.within_deadline("the drain does not end", agents.drain(DRAIN_DEADLINE)).await {
            Some(Ok(())) => self.state.rules = self.witness_rules().await,
            Some(Err(error)) => {
                let how = format!("a drain onto a sound disk failed: {error}");
                self.state.report.violate(Invariant::NothingLost, how);
            }
            None => return,
        }
        self.await_answers(true).await;
    }

    /// Counts episodes, and checks what the metrics and the world have to tell.
    pub fn observe(&mut self) -> Metrics {
        self.check_effects();
        let (metrics, report) = (Metrics(self.registry.gather()), &mut self.state.report);
        let episodes = self.earlier_episodes + metrics.sum(EPISODES, None);
        if std::mem::replace(&mut report.episodes, episodes) < episodes {
            self.state.last_round_with_episode = report.rounds;
        }
        if report.violations.is_empty() {
            let panics = GUARDED.map(|it| metrics.sum(PANICS, Some(it))).iter().sum::<u64>();
            let injected = self.injected_panics + self.actions.lock().panics;
            if panics > injected {
                let how = format!("there were {panics} panics, and only {injected} were injected");
                report.violate(Invariant::NoPanic, how);
            }
            for how in self.worlds.iter().flat_map(|world| world.running.violations()) {
                report.violate(Invariant::World, how);
            }
        }
        metrics
    }

    /// Waits for something that a sound deployment does soon.
    pub async fn within_deadline<T>(
        &mut self,
        complaint: &str,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let done = timeout(DEADLINE, work).await.ok();
        if done.is_none() {
            self.state.report.violate(Invariant::Recovery, format!("{complaint} in {DEADLINE:?}"));
        }
        done
    }
}

/// The deployment's metrics at one moment.
pub struct Metrics(Vec<MetricFamily>);

impl Metrics {
    /// The sum of a metric's series, or of those with a label of this value, less the witnesses'.
    fn sum(&self, metric: &str, label: Option<&str>) -> u64 {
        let all = self.0.iter().filter(|it| it.name() == metric).flat_map(|it| it.get_metric());
        let wanted = all.filter(|series| {
            let values = || series.get_label().iter().map(|label| label.value());
            label.is_none_or(|label| values().any(|it| it == label))
                && !values().any(|it| it.starts_with(WITNESS))
        });
        wanted.map(|it| it.get_counter().get_value() + it.get_gauge().get_value()).sum::<f64>()
            as u64
    }

    /// The process's resident memory, which only Linux reports.
    fn resident_bytes(&self) -> Option<u64> {
        Some(self.sum(RESIDENT_BYTES, None)).filter(|&bytes| bytes > 0)
    }
}

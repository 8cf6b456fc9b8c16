//! The simulated tier: rounds of faults, over the lives of a deployment from one restart to the next.
//!
//! All that a life does happens in one task on the runtime's own thread, from before any agent runs
//! until the power is cut. That is why a seed repeats it.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::Registry;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, timeout};

use super::clients::Clients;
use super::goals::Goals;
use super::ledger::Ledger;
use super::meters::{EPISODES, Scrape};
use super::report::{Invariant, Report};
use super::surroundings::{ACTION_DEADLINE, Notes, Surroundings};
use super::{FaultKind, Soak};
use crate::learning::{Random, Rule};
use crate::service::Deployment;
use crate::worlds::TroubleKind;
use crate::{Disk, Error, Group, Program, Runtime, Store, World};

/// The group that runs `witness.asl`, and its agents.
pub const WITNESS: &str = "soak_witness";
pub const WITNESSES: [&str; 2] = ["soak_witness1", "soak_witness2"];
/// How long anything may take in simulated time, once nothing stands in its way.
pub const PATIENCE: Duration = Duration::from_secs(600);
const FAULTS_IN_ROUND: std::ops::RangeInclusive<u32> = 10..=40;
/// The time between two faults. Most faults last longer, so they overlap.
const LONGEST_GAP_MS: u64 = 400;
const DRAIN_DEADLINE: Duration = Duration::from_millis(100);
/// Now and then a deployment stays down for longer than its journals remember a goal.
const OUTAGE: Duration = Duration::from_secs(25 * 60 * 60);
const LIVES_BETWEEN_OUTAGES: u64 = 8;
/// A soak that waits for episodes gives up after so many rounds without one.
const MAX_BARREN_ROUNDS: u64 = 100;
/// The components whose panics the soak can count. A world's own actors may panic as its trouble.
const GUARDED: [&str; 4] = ["action", "agent", "learner", "task"];

/// How a life ends.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Drain,
    Crash,
    /// The soak is over.
    Last,
}

/// All that outlasts a restart.
pub struct Course {
    pub soak: Soak,
    pub goals: Goals,
    pub random: Random,
    pub disk: Disk,
    pub ledger: Ledger,
    pub report: Report,
    /// The changes that will put the world right again.
    pub mends: Vec<serde_json::Value>,
    /// The latest orders whose action has been done.
    pub effects: BTreeSet<u64>,
    /// What the first witness had learnt when it was last drained.
    pub rules: Option<Vec<Rule>>,
    /// The share of the deployment's goals that were achieved before any fault, if that is known.
    pub usual_success: Option<f64>,
    /// The faults that this round has yet to inject; `None` between rounds.
    storm: Option<Vec<FaultKind>>,
    lives: u64,
    /// The last round in which there was an episode.
    fertile_round: u64,
    /// Whether faults have stopped for good, and only the last restart is left to check.
    closing: bool,
    refusal: Option<&'static str>,
}

impl Course {
    pub fn new(soak: &Soak, goals: Goals) -> Result<Self, Error> {
        let mut soak = soak.clone();
        let witness = Program::parse(include_str!("witness.asl"))?;
        soak.deployment.groups.push(Group::new(WITNESS, &witness).count(WITNESSES.len()));
        let random = Random::seed_from_u64(soak.seed);
        Ok(Self {
            soak,
            goals,
            random,
            disk: Disk::default(),
            ledger: Ledger::default(),
            report: Report::default(),
            mends: Vec::new(),
            effects: BTreeSet::new(),
            rules: None,
            usual_success: None,
            storm: None,
            lives: 0,
            fertile_round: 0,
            closing: false,
            refusal: None,
        })
    }

    pub fn run(mut self) -> Result<Report, Error> {
        loop {
            let (mut report, is_first) = (self.report.clone(), self.lives == 0);
            let end;
            (self, end) = match self.live() {
                Ok(lived) => lived,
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
    fn live(mut self) -> Result<(Self, End), Error> {
        self.lives += 1;
        self.disk.set_fault(None);
        let (registry, notes) = (Registry::new(), Arc::<Mutex<Notes>>::default());
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let mut deployment: Deployment = self.soak.deployment.clone();
        let mut settings = deployment.world.take();
        let (real, observed) = (settings.take_if(|it| !it.is_simulated()), notes.clone());
        let deadline = settings.as_ref().and_then(|settings| settings.action_deadline());
        let builder = Runtime::builder()
            .repeatable(self.random.random())
            .after(self.report.simulated + OUTAGE * (self.lives / LIVES_BETWEEN_OUTAGES) as u32)
            .on_print(|_, _| {})
            .on_retry(move |agent, since| observed.lock().retrying(agent, since))
            .action_deadline(deadline.unwrap_or(ACTION_DEADLINE))
            .metrics(&registry)
            .store(Store::on_disk(&self.disk)?);
        let (done, lived) = mpsc::channel();
        let builder = builder.environment(move |agents| {
            let world = settings.map(|it| it.start(agents.clone(), false)).transpose()?;
            let surroundings = Arc::new(Surroundings::new(world, real, notes));
            let life = Life {
                earlier_episodes: self.report.episodes,
                course: self,
                agents: agents.clone(),
                surroundings: surroundings.clone(),
                registry,
                clients: Clients::default(),
                injected_panics: 0,
            };
            agents.spawn(async move { drop(done.send(life.run().await)) });
            Ok(surroundings)
        });
        let running = deployment.start(builder, false)?;
        let lived = lived.recv().map_err(|_| Error::Start("the soak's own task panicked".into()));
        running.runtime.abandon();
        lived
    }
}

/// One run of the deployment.
pub struct Life {
    pub course: Course,
    pub agents: World,
    pub surroundings: Arc<Surroundings>,
    pub registry: Registry,
    pub clients: Clients,
    pub injected_panics: u64,
    earlier_episodes: u64,
}

impl Life {
    async fn run(mut self) -> (Course, End) {
        let born = Instant::now();
        if self.course.lives == 1 {
            self.course.usual_success = self.measure_usual_success().await;
        } else {
            self.audit_restart().await;
        }
        if self.course.lives.is_multiple_of(LIVES_BETWEEN_OUTAGES) {
            self.course.ledger.expire_orders();
        }
        let end = loop {
            if self.course.closing || !self.course.report.violations.is_empty() {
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
        self.course.report.simulated += born.elapsed();
        self.course.disk.crash(self.course.random.random());
        self.agents.stop();
        (self.course, end)
    }

    /// Injects the next fault among some requests, or else ends the round or begins another.
    async fn step(&mut self) -> Option<End> {
        if self.course.soak.limits.episodes.is_some() {
            self.observe();
        }
        let is_due = self.course.soak.limits.reached(&self.course.report);
        let Some(storm) = &mut self.course.storm else {
            self.course.closing = is_due || !self.plan_storm();
            return self.course.closing.then_some(End::Crash);
        };
        let Some(kind) = storm.pop().filter(|_| !is_due) else {
            self.course.storm = None;
            self.calm().await;
            return None;
        };
        // A program that stops itself is started again, as its supervisor would do.
        let kind = if self.agents.is_stopped() { FaultKind::Restart } else { kind };
        self.send_requests();
        let head_start = Duration::from_millis(self.course.random.random_range(0..30));
        self.pass(head_start).await;
        let end = self.inject(kind).await;
        if end.is_none() {
            self.send_requests();
            let gap = Duration::from_millis(self.course.random.random_range(0..=LONGEST_GAP_MS));
            self.pass(gap).await;
            if self.course.random.random_ratio(1, 3) {
                self.course.disk.set_fault(None);
            }
        }
        end
    }

    /// Draws the faults of the next round, unless there is no point in one.
    fn plan_storm(&mut self) -> bool {
        let Course { soak, random, report, storm, refusal, fertile_round, .. } = &mut self.course;
        let mut offers = |kind| {
            self.surroundings.world.as_ref().is_some_and(|it| it.trouble(kind, random).is_some())
        };
        let mut kinds = soak.kinds.clone();
        kinds.retain(|kind| match kind {
            FaultKind::Change => offers(TroubleKind::Change),
            FaultKind::FalseReading => offers(TroubleKind::FalseReading),
            _ => true,
        });
        if kinds.is_empty() {
            *refusal = Some("this deployment's world offers no fault of those kinds");
        } else if soak.limits.episodes.is_some()
            && report.rounds > *fertile_round + MAX_BARREN_ROUNDS
        {
            *refusal = Some("this deployment has no more episodes to wait for");
        }
        report.rounds += 1;
        let mix = FaultKind::mix(&kinds, report.rounds, random);
        let count = random.random_range(FAULTS_IN_ROUND);
        *storm = Some((0..count).filter_map(|_| mix.choose(random).copied()).collect());
        refusal.is_none()
    }

    /// Ends as on SIGTERM. Everyone must then have an answer, even those whose goals would never end.
    async fn drain(&mut self) {
        self.course.disk.set_fault(None);
        let agents = self.agents.clone();
        match self.patiently("the drain does not end", agents.drain(DRAIN_DEADLINE)).await {
            Some(Ok(())) => self.course.rules = self.witness_rules().await,
            Some(Err(error)) => {
                let how = format!("a drain onto a sound disk failed: {error}");
                self.course.report.violate(Invariant::NothingLost, how);
            }
            None => return,
        }
        self.await_answers(true).await;
    }

    /// Counts episodes, and checks what the metrics and the world have to tell.
    pub fn observe(&mut self) -> Scrape {
        self.check_effects();
        let (scrape, report) = (Scrape::of(&self.registry), &mut self.course.report);
        let episodes = self.earlier_episodes + scrape.sum(EPISODES, "");
        if std::mem::replace(&mut report.episodes, episodes) < episodes {
            self.course.fertile_round = report.rounds;
        }
        if report.violations.is_empty() {
            let panics =
                GUARDED.map(|it| scrape.sum("conatus_panics_total", it)).iter().sum::<u64>();
            let injected = self.injected_panics + self.surroundings.notes().panics;
            if panics > injected {
                let how = format!("there were {panics} panics, and only {injected} were injected");
                report.violate(Invariant::NoPanic, how);
            }
            for how in self.surroundings.world.iter().flat_map(|world| world.violations()) {
                report.violate(Invariant::World, how);
            }
        }
        scrape
    }

    /// Waits for something that a sound deployment does soon.
    pub async fn patiently<T>(
        &mut self,
        complaint: &str,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let done = timeout(PATIENCE, work).await.ok();
        if done.is_none() {
            self.course.report.violate(Invariant::Recovery, format!("{complaint} in {PATIENCE:?}"));
        }
        done
    }
}

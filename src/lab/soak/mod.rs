//! Soaks: a deployment under faults that a seed picks, checked for safety and then for recovery.
//!
//! The simulated tier runs the real actors on one thread, in virtual time and on a disk in memory,
//! so a seed repeats it. The `process` tier kills and freezes the real service. Both write down what
//! their clients were told in a `client_log`, and hold the deployment to it.

mod fault_kind;
mod goals;
mod report;

mod client_log;

mod process;
mod simulated;

use std::sync::Arc;
use std::time::Instant;

pub use fault_kind::FaultKind;
pub use report::Report;

use self::goals::Goals;
use self::report::Invariant;
use crate::service::Deployment;
use crate::{Error, Runtime, Term};

const EPISODES: &str = "conatus_episodes_total";
const PANICS: &str = "conatus_panics_total";
const RESIDENT_BYTES: &str = "process_resident_memory_bytes";

/// When faults stop: at the first of these to be reached.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub deadline: Option<Instant>,
    pub faults: Option<u64>,
    pub episodes: Option<u64>,
    pub kills: Option<u64>,
}

impl Limits {
    fn reached(&self, report: &Report) -> bool {
        let counts = [
            (self.faults, report.fault_count()),
            (self.episodes, report.episodes),
            (self.kills, report.count(FaultKind::Crash)),
        ];
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
            || counts.iter().any(|&(limit, count)| limit.is_some_and(|limit| count >= limit))
    }
}

/// One soak of one deployment.
#[derive(Clone)]
pub struct Soak {
    pub deployment: Deployment,
    pub seed: u64,
    pub limits: Limits,
    /// The kinds of fault to draw from.
    pub kinds: Vec<FaultKind>,
    /// The goals to post, in place of those that the programs have plans for.
    pub goals: Vec<Term>,
    /// How far resident memory may rise above its level after the first round.
    pub max_growth_bytes: u64,
    /// Is shown the results so far, after each round.
    pub progress: Arc<dyn Fn(&Report) + Send + Sync>,
}

impl Soak {
    /// Plays a scenario to its end in the first world that has it, with no other world and no other fault.
    pub fn play_scenario(&self, scenario: &str) -> Result<Report, Error> {
        let mut deployment = self.deployment.clone();
        if deployment.worlds.is_empty() {
            return Err(Error::Refused("a deployment with no world has no scenarios".into()));
        }
        let scenarios: Vec<_> =
            deployment.worlds.iter().map(|it| it.settings.scenario(scenario)).collect();
        let index = scenarios.iter().position(Result::is_ok).unwrap_or(0);
        let mut world = deployment.worlds.swap_remove(index);
        world.settings = scenarios[index].clone().map_err(Error::Refused)?;
        deployment.worlds = vec![world];
        let builder = Runtime::builder().repeatable(self.seed).on_print(|_, _| {});
        let running = deployment.start(builder, true)?;
        running.runtime.wait();
        let mut report = Report::default();
        report.inject(FaultKind::Change);
        if running.runtime.is_stopped() {
            report.violate(Invariant::World, "the agents stopped before the scenario had ended");
        }
        for violation in running.worlds.iter().flat_map(|world| world.running.violations()) {
            report.violate(Invariant::World, violation);
        }
        Ok(report)
    }

    /// Whether it has a world that reaches beyond the process, which a soak must leave alone.
    pub fn has_real_world(&self) -> bool {
        self.deployment.worlds.iter().any(|world| !world.settings.is_simulated())
    }

    /// Simulated worlds set their agents to work by themselves, but a stand-in does not.
    fn goals(&self) -> Result<Goals, Error> {
        Goals::choose(&self.deployment.groups, &self.goals, |agent| {
            let mut worlds = self.deployment.worlds.iter().filter(|it| it.serves(agent)).peekable();
            worlds.peek().is_none() || worlds.any(|world| !world.settings.is_simulated())
        })
    }
}

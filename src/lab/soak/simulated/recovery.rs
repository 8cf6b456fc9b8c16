//! The checks that need quiet: recovery after a round of faults, and what is left after a restart.

use std::time::Duration;

use super::requests::outcome_of;
use super::{DEADLINE, Metrics, Run, WITNESSES};
use crate::lab::soak::client_log::Observation;
use crate::lab::soak::goals::IDLE_GOAL;
use crate::lab::soak::report::Invariant;
use crate::learning::Rule;
use crate::{Error, GoalStatus};

const GOALS: &str = "conatus_goals_total";
/// Success is measured over this long.
const WINDOW: Duration = Duration::from_secs(1);
/// With fewer goals than this in a window, the share that is achieved says too little.
const MIN_GOALS: u64 = 5;
/// A deployment has recovered when it has this much of its usual success.
const RECOVERED: f64 = 0.9;

impl Run {
    /// Repairs everything, and checks that the deployment comes back.
    pub async fn recover(&mut self) {
        self.state.disk.set_fault(None);
        self.actions.lock().disarm();
        for (world, repair) in std::mem::take(&mut self.state.repairs) {
            self.change_world(world, repair).await;
        }
        self.check_agents_work().await;
        if self.is_sound() {
            self.await_answers(false).await;
        }
        if self.is_sound() {
            self.check_success().await;
            self.audit_beliefs().await;
        }
        let resident_bytes = self.observe().resident_bytes();
        let state = &mut self.state;
        resident_bytes
            .inspect(|&bytes| state.report.record_memory(bytes, state.soak.max_growth_bytes));
        state.log.prune();
        (state.soak.progress)(&state.report);
    }

    fn is_sound(&self) -> bool {
        self.state.report.violations.is_empty() && !self.agents.is_stopped()
    }

    /// Each agent must take a goal again, its learner must answer, and the store must take writes.
    async fn check_agents_work(&mut self) {
        for name in self.state.goals.agents().into_iter().chain(WITNESSES.map(String::from)) {
            let Ok(agent) = self.agents.agent(&name) else { continue };
            let work = async {
                while let Err(Error::Overloaded(_)) = agent.achieve(IDLE_GOAL).await {
                    tokio::time::sleep(WINDOW).await;
                }
                drop(agent.plans().await);
            };
            self.within_deadline(&format!("{name} or its learner does not answer"), work).await;
        }
        let agents = self.agents.clone();
        if let Some(Err(error)) = self.within_deadline("nothing is saved", agents.flush()).await {
            self.state.report.violate(Invariant::Recovery, format!("on a sound disk: {error}"));
        }
    }

    /// The share of the deployment's goals that are achieved in the next window, and their number.
    async fn measure_success(&mut self) -> (f64, u64) {
        let counts =
            |metrics: Metrics| [Some("achieved"), None].map(|label| metrics.sum(GOALS, label));
        let before = counts(Metrics(self.registry.gather()));
        self.pass(WINDOW).await;
        let after = counts(Metrics(self.registry.gather()));
        let [achieved, all] = [0, 1].map(|index| after[index] - before[index]);
        (achieved as f64 / all.max(1) as f64, all)
    }

    /// `None` unless an endless world sets the work: goals from outside may rightly use things up.
    pub async fn measure_usual_success(&mut self) -> Option<f64> {
        let mut worlds = self.state.soak.deployment.worlds.iter().map(|it| &it.settings);
        let is_endless = worlds.clone().all(|it| !it.ends()) && worlds.any(|it| it.is_simulated());
        if !is_endless || !self.state.goals.is_empty() {
            return None;
        }
        let (share, goals) = self.measure_success().await;
        (goals >= MIN_GOALS).then_some(share)
    }

    async fn check_success(&mut self) {
        let Some(usual) = self.state.usual_success else { return };
        let mut best = 0.0_f64;
        for _ in 0..DEADLINE.as_secs() / WINDOW.as_secs() {
            best = best.max(self.measure_success().await.0);
            if best >= RECOVERED * usual || !self.is_sound() {
                return;
            }
        }
        let [usual, best] = [usual, best].map(|share| 100.0 * share);
        let how =
            format!("{usual:.0}% of goals were achieved at first, and now {best:.0}% at best");
        self.state.report.violate(Invariant::Recovery, how);
    }

    /// All that was acknowledged must be there, and all that was running must have ended.
    pub async fn audit_restart(&mut self) {
        if let Some(before) = self.state.rules.take()
            && self.witness_rules().await.is_some_and(|after| after != before)
        {
            self.state
                .report
                .violate(Invariant::NothingLost, "a drain did not keep what was learnt");
        }
        self.audit_beliefs().await;
        let orders = self.state.log.orders().filter(|order| order.acknowledged);
        for order in orders.cloned().collect::<Vec<_>>() {
            let Ok(agent) = self.agents.agent(&order.agent) else { continue };
            let observation = match agent.status(&order.key()).await {
                Ok(GoalStatus::Running) => Ok(Observation::Orphaned(order.number)),
                _ => outcome_of(order.number, agent.outcome(&order.key()).await),
            };
            self.state
                .log
                .record(observation.unwrap_or(Observation::Nothing), &mut self.state.report);
        }
    }

    async fn audit_beliefs(&mut self) {
        for name in self.state.log.marked() {
            let Ok(agent) = self.agents.agent(&name) else { continue };
            if let Ok(beliefs) = agent.beliefs().await {
                self.state.log.audit(&name, &beliefs, &mut self.state.report);
            }
        }
    }

    pub async fn witness_rules(&mut self) -> Option<Vec<Rule>> {
        let witness = self.agents.agent(WITNESSES[0]).ok()?;
        self.within_deadline("a learner does not answer", witness.rules()).await?.ok()
    }
}

//! The checks that need quiet: recovery after a storm, and what is left after a restart.

use std::time::Duration;

use super::clients::outcome_of;
use super::goals::IDLE_GOAL;
use super::ledger::Heard;
use super::life::{Life, PATIENCE, WITNESSES};
use super::meters::{GOALS, Scrape};
use super::report::Invariant;
use crate::learning::Rule;
use crate::{Error, GoalStatus};

/// Success is measured over this long.
const WINDOW: Duration = Duration::from_secs(1);
/// With fewer goals than this in a window, the share that is achieved says too little.
const TELLING_GOALS: u64 = 5;
/// A deployment has recovered when it has this much of its usual success.
const RECOVERED: f64 = 0.9;

impl Life {
    /// Mends everything, and checks that the deployment comes back.
    pub async fn calm(&mut self) {
        self.course.disk.set_fault(None);
        self.surroundings.disarm();
        for mend in std::mem::take(&mut self.course.mends) {
            self.change_world(mend).await;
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
        let course = &mut self.course;
        resident_bytes.inspect(|&bytes| course.report.weigh(bytes, course.soak.max_growth_bytes));
        course.ledger.prune();
        (course.soak.progress)(&course.report);
    }

    fn is_sound(&self) -> bool {
        self.course.report.violations.is_empty() && !self.agents.is_stopped()
    }

    /// Each agent must take a goal again, its learner must answer, and the store must take writes.
    async fn check_agents_work(&mut self) {
        for name in self.course.goals.agents().into_iter().chain(WITNESSES.map(String::from)) {
            let Ok(agent) = self.agents.agent(&name) else { continue };
            let work = async {
                while let Err(Error::Overloaded(_)) = agent.achieve(IDLE_GOAL).await {
                    tokio::time::sleep(WINDOW).await;
                }
                drop(agent.plans().await);
            };
            self.patiently(&format!("{name} or its learner does not answer"), work).await;
        }
        let agents = self.agents.clone();
        if let Some(Err(error)) = self.patiently("nothing is saved", agents.flush()).await {
            self.course.report.violate(Invariant::Recovery, format!("on a sound disk: {error}"));
        }
    }

    /// The share of the deployment's goals that are achieved in the next window, and their number.
    async fn measure_success(&mut self) -> (f64, u64) {
        let counts = |scrape: Scrape| ["\"achieved\"", ""].map(|label| scrape.sum(GOALS, label));
        let before = counts(Scrape::of(&self.registry));
        self.pass(WINDOW).await;
        let after = counts(Scrape::of(&self.registry));
        let [achieved, all] = [0, 1].map(|index| after[index] - before[index]);
        (achieved as f64 / all.max(1) as f64, all)
    }

    /// `None` unless an endless world sets the work: goals from outside may rightly use things up.
    pub async fn measure_usual_success(&mut self) -> Option<f64> {
        let is_endless = self.course.soak.deployment.world.as_ref().is_some_and(|it| !it.ends());
        if !is_endless || self.surroundings.world.is_none() || !self.course.goals.is_empty() {
            return None;
        }
        let (share, goals) = self.measure_success().await;
        (goals >= TELLING_GOALS).then_some(share)
    }

    async fn check_success(&mut self) {
        let Some(usual) = self.course.usual_success else { return };
        let mut best = 0.0_f64;
        for _ in 0..PATIENCE.as_secs() / WINDOW.as_secs() {
            best = best.max(self.measure_success().await.0);
            if best >= RECOVERED * usual || !self.is_sound() {
                return;
            }
        }
        let [usual, best] = [usual, best].map(|share| 100.0 * share);
        let how =
            format!("{usual:.0}% of goals were achieved at first, and now {best:.0}% at best");
        self.course.report.violate(Invariant::Recovery, how);
    }

    /// All that was acknowledged must be there, and all that was running must have ended.
    pub async fn audit_restart(&mut self) {
        if let Some(before) = self.course.rules.take()
            && self.witness_rules().await.is_some_and(|after| after != before)
        {
            self.course
                .report
                .violate(Invariant::NothingLost, "a drain did not keep what was learnt");
        }
        self.audit_beliefs().await;
        let orders = self.course.ledger.orders().filter(|order| order.acknowledged);
        for order in orders.cloned().collect::<Vec<_>>() {
            let Ok(agent) = self.agents.agent(&order.agent) else { continue };
            let heard = match agent.status(&order.key()).await {
                Ok(GoalStatus::Running) => Ok(Heard::Orphaned(order.number)),
                _ => outcome_of(order.number, agent.outcome(&order.key()).await),
            };
            self.course.ledger.hear(heard.unwrap_or(Heard::Nothing), &mut self.course.report);
        }
    }

    async fn audit_beliefs(&mut self) {
        for name in self.course.ledger.marked() {
            let Ok(agent) = self.agents.agent(&name) else { continue };
            if let Ok(beliefs) = agent.beliefs().await {
                self.course.ledger.audit(&name, &beliefs, &mut self.course.report);
            }
        }
    }

    pub async fn witness_rules(&mut self) -> Option<Vec<Rule>> {
        let witness = self.agents.agent(WITNESSES[0]).ok()?;
        self.patiently("a learner does not answer", witness.rules()).await?.ok()
    }
}

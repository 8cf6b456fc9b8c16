//! One HTTP client of the real service. It makes one request at a time, and keeps its own log.

use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::children::Harness;
use crate::Term;
use crate::lab::soak::client_log::{ClientLog, Observation};
use crate::lab::soak::goals::Goals;
use crate::lab::soak::report::{Invariant, Report};
use crate::learning::Random;

/// A program's own goals may run for ever, so a client does not wait long for one.
const WAIT_SECONDS: f64 = 0.1;

pub struct Client {
    log: ClientLog,
    random: Random,
    /// What it has counted and found since the last audit.
    findings: Report,
}

/// What an answer about a journalled goal says.
fn standing(number: u64, body: &str) -> Observation {
    let body: Value = serde_json::from_str(body).unwrap_or_default();
    match body["outcome"].as_str() {
        Some("running") => Observation::Journalled(number),
        Some(outcome) => Observation::Outcome(number, outcome.into()),
        None => Observation::Nothing,
    }
}

impl Client {
    pub fn new(index: u64, seed: u64) -> Self {
        let (log, random) = (ClientLog::of_client(index), Random::seed_from_u64(seed));
        Self { log, random, findings: Report::default() }
    }

    /// Writes a belief or posts a goal, and says whether there was any answer.
    pub fn request(&mut self, harness: &Harness, goals: &Goals) -> bool {
        let target = goals.target(&mut self.random);
        let observation = if self.random.random() {
            let write = self.log.write(&target.agent, &mut self.random);
            let path = format!("/v1/agents/{}/beliefs", write.agent);
            let body = json!({ "belief": write.belief().to_string() }).to_string();
            let answer =
                harness.call(if write.removes { "DELETE" } else { "POST" }, &path, None, &body);
            answer.map(|(status, _)| {
                if status == 200 { Observation::Written(write) } else { Observation::Nothing }
            })
        } else {
            let order = self.log.order(&target.agent, |_| target.goal(&mut self.random));
            let (goal, wait) = (order.goal.to_string(), self.random.random::<bool>());
            let body = json!({ "goal": goal, "wait": wait, "timeout_seconds": WAIT_SECONDS });
            let path = format!("/v1/agents/{}/goals", order.agent);
            let answer = harness.call("POST", &path, Some(&order.key()), &body.to_string());
            answer.map(|(_, body)| standing(order.number, &body))
        };
        observation.map(|observation| self.log.record(observation, &mut self.findings)).is_some()
    }

    /// Asks again about all that it has been told.
    pub fn audit(&mut self, harness: &Harness, restarted: bool, report: &mut Report) {
        let findings = std::mem::take(&mut self.findings);
        report.acknowledged += findings.acknowledged;
        report.violations.extend(findings.violations);
        if self.compare(harness, restarted, report).is_none() {
            report.violate(Invariant::Recovery, "it does not answer");
        }
        self.log.prune();
    }

    fn compare(&mut self, harness: &Harness, restarted: bool, report: &mut Report) -> Option<()> {
        let mut gone = Vec::new();
        for agent in self.log.marked() {
            let (status, body) = harness.get(&format!("/v1/agents/{agent}/beliefs"))?;
            if status == 404 {
                // The program has killed it.
                gone.push(agent);
                continue;
            }
            let body: Value = serde_json::from_str(&body).ok()?;
            let beliefs = body["beliefs"].as_array()?.iter();
            let beliefs: Vec<Term> = beliefs.filter_map(|it| it.as_str()?.parse().ok()).collect();
            self.log.audit(&agent, &beliefs, report);
        }
        let orders = self.log.orders().filter(|it| it.acknowledged && !gone.contains(&it.agent));
        for order in orders.cloned().collect::<Vec<_>>() {
            let path = format!("/v1/agents/{}/goals/{}", order.agent, order.key());
            let (status, body) = harness.get(&path)?;
            let observation = match standing(order.number, &body) {
                _ if status == 404 => Observation::Unknown(order.number),
                Observation::Journalled(number) if restarted => Observation::Orphaned(number),
                observation => observation,
            };
            self.log.record(observation, report);
        }
        Some(())
    }
}

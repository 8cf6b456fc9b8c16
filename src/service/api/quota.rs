//! The limit on beliefs, over all the agents that requests have added any to.
//!
//! Agents drop beliefs without telling anyone, and a request may repeat one. So each request is
//! counted as new, and only when that count reaches the limit are the agents asked what they hold.

use std::collections::HashMap;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use super::literal::weight;
use super::refusal::{Answer, Cause};
use super::request::within_deadline;
use crate::AgentHandle;

/// After a recount, the next waits this many times as long as it took, so a flood of requests that
/// are refused cannot keep the agents counting.
const REST_FACTOR: u32 = 10;
/// How many agents are asked at once.
const ASKED_AT_ONCE: usize = 256;

pub struct Quota {
    limit: usize,
    tally: Mutex<Tally>,
    /// When the next recount may start. Requests that need the one under way wait here.
    next_recount: tokio::sync::Mutex<Instant>,
}

#[derive(Default)]
struct Tally {
    agents: HashMap<String, (AgentHandle, usize)>,
    total: usize,
}

impl Tally {
    fn change(&mut self, agent: &AgentHandle, change: impl FnOnce(usize) -> usize) {
        if let Some((_, held)) = self.agents.get_mut(agent.name()) {
            let before = std::mem::replace(held, change(*held));
            self.total = self.total - before + *held;
        }
    }
}

impl Quota {
    pub fn new(limit: usize) -> Self {
        Self { limit, tally: Mutex::default(), next_recount: Instant::now().into() }
    }

    /// Makes room for a belief of this weight, or refuses it.
    pub async fn reserve(&self, agent: &AgentHandle, weight: usize) -> Answer<()> {
        if !self.tally.lock().agents.contains_key(agent.name()) {
            // It may have come back from a restart with all that it was sent before.
            let held = count(agent).await?;
            let mut tally = self.tally.lock();
            tally.agents.entry(agent.name().into()).or_insert_with(|| (agent.clone(), 0));
            tally.change(agent, |counted| counted.max(held));
        }
        if self.take(agent, weight) {
            return Ok(());
        }
        let mut next_recount = self.next_recount.lock().await;
        let start = Instant::now();
        if start >= *next_recount {
            self.recount().await;
            *next_recount = start + start.elapsed() * REST_FACTOR;
        }
        self.take(agent, weight).then_some(()).ok_or_else(|| {
            Cause::TooManyBeliefs.because(format!(
                "the limit of {} beliefs is reached: remove some, or raise `max_beliefs` under \
                 [service]",
                self.limit
            ))
        })
    }

    pub fn release(&self, agent: &AgentHandle, beliefs: usize) {
        self.tally.lock().change(agent, |held| held.saturating_sub(beliefs));
    }

    fn take(&self, agent: &AgentHandle, weight: usize) -> bool {
        let mut tally = self.tally.lock();
        let fits = tally.total + weight <= self.limit;
        if fits {
            tally.change(agent, |held| held + weight);
        }
        fits
    }

    async fn recount(&self) {
        let agents: Vec<_> = self.tally.lock().agents.values().map(|(it, _)| it.clone()).collect();
        let recount = async |agent: AgentHandle| match count(&agent).await {
            Ok(held) => self.tally.lock().change(&agent, |_| held),
            Err(refusal) if refusal.is(Cause::NotFound) => self.tally.lock().change(&agent, |_| 0),
            Err(_) => {}
        };
        stream::iter(agents).for_each_concurrent(ASKED_AT_ONCE, recount).await;
    }
}

async fn count(agent: &AgentHandle) -> Answer<usize> {
    Ok(within_deadline(agent.beliefs()).await?.iter().map(weight).sum())
}

//! The requests that a simulated soak makes, and the checks on their answers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use rand::RngExt;
use rand::seq::IteratorRandom;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::client::Client;
use super::{DEADLINE, Run, WITNESSES};
use crate::lab::soak::client_log::{Observation, Order};
use crate::lab::soak::goals::IDLE_GOAL;
use crate::lab::soak::report::Invariant;
use crate::runtime::FULL_INBOX;
use crate::{AgentHandle, Error, Term};

/// A program's own goals may run for ever, so no more are posted while this many are running.
const MAX_OPEN_ENDED: usize = 64;
/// A client repeats one of its last few orders, which may well be running still.
const REPEATABLE_ORDERS: usize = 16;
/// The goals of `witness.asl` that take an order's number.
const WITNESS_GOALS: [&str; 4] = ["order", "relay", "transfer", "relay_transfer"];
/// Many more than the log keeps orders.
const REMEMBERED_EFFECTS: usize = 4_096;

/// One answer.
struct Reply {
    agent: String,
    is_owed: bool,
    observation: Result<Observation, Error>,
}

/// The requests that have yet to be answered.
#[derive(Default)]
pub struct Requests {
    waiting: FuturesUnordered<BoxFuture<'static, Reply>>,
    /// How many of them must be answered soon, whatever the deployment's programs do.
    owed: usize,
}

/// An order's outcome, as the log takes it.
pub fn outcome_of(number: u64, outcome: Result<Term, Error>) -> Result<Observation, Error> {
    Ok(match outcome {
        Ok(_) => Observation::Outcome(number, "achieved".into()),
        Err(Error::Failed(failure)) => Observation::Outcome(number, format!("failed: {failure}")),
        Err(Error::Interrupted) => Observation::Outcome(number, "interrupted".into()),
        Err(Error::NoSuchGoal(_)) => Observation::Unknown(number),
        Err(error) => return Err(error),
    })
}

impl Run {
    fn ask<F>(
        &mut self,
        agent: &str,
        is_owed: bool,
        request: impl FnOnce(Arc<dyn Client>, AgentHandle) -> F,
    ) where
        F: Future<Output = Result<Observation, Error>> + Send + 'static,
    {
        // The program may have killed the agent.
        let Ok(handle) = self.agents.agent(agent) else { return };
        let agent = agent.to_owned();
        let reply = request(self.state.client.clone(), handle).map(move |observation| Reply {
            agent,
            is_owed,
            observation,
        });
        self.requests.waiting.push(reply.boxed());
        self.requests.owed += usize::from(is_owed);
    }

    /// A witness, or as often one of the deployment's own agents.
    pub fn anyone(&mut self) -> String {
        let random = &mut self.state.random;
        match WITNESSES.get(random.random_range(0..2 * WITNESSES.len())) {
            Some(&witness) => witness.to_owned(),
            None => self.state.goals.target(random).agent.clone(),
        }
    }

    /// Sends one request of each kind.
    pub fn send_requests(&mut self) {
        let (writer, state) = (self.anyone(), &mut self.state);
        let write = state.log.write(&writer, &mut state.random);
        let recent = state.log.orders().rev().take(REPEATABLE_ORDERS);
        let repeated = recent.choose(&mut state.random).cloned();
        let name = WITNESS_GOALS[state.random.random_range(0..WITNESS_GOALS.len())];
        let goal = |number| Term::structure(name, [(number as f64).into()]);
        let order = state.log.order(WITNESSES[0], goal);

        self.ask(&write.agent.clone(), true, |client, agent| async move {
            if write.removes {
                agent.forget(write.belief()).await?;
            } else {
                client.believe(agent, write.belief()).await?;
            }
            Ok(Observation::Written(write))
        });
        repeated.into_iter().chain([order]).for_each(|order| self.post(order));
        if self.requests.waiting.len() - self.requests.owed < MAX_OPEN_ENDED {
            self.send_own_goal();
        }
    }

    fn send_own_goal(&mut self) {
        let state = &mut self.state;
        let target = state.goals.target(&mut state.random);
        let (agent, goal) = (target.agent.clone(), target.goal(&mut state.random));
        if state.random.random_ratio(1, 4) {
            let order = state.log.order(&agent, |_| goal);
            return self.post(order);
        }
        self.ask(&agent, false, |client, agent| async move {
            client.achieve(agent, goal).await.map(|_| Observation::Nothing)
        });
    }

    fn post(&mut self, order: Order) {
        self.ask(&order.agent.clone(), true, |client, agent| async move {
            client.post(agent, order.goal.clone(), order.key()).await?;
            Ok(Observation::Journalled(order.number))
        });
    }

    fn follow(&mut self, number: u64) {
        let Some(order) = self.state.log.find(number).cloned() else { return };
        let is_owed = WITNESSES.contains(&order.agent.as_str());
        self.ask(&order.agent.clone(), is_owed, |client, agent| async move {
            outcome_of(number, client.outcome(agent, order.key()).await)
        });
    }

    /// Sends an agent, all at once, about as many goals as its inbox holds.
    pub fn flood(&mut self) {
        let victim = self.anyone();
        let Ok(agent) = self.agents.agent(&victim) else { return };
        let size = self.state.random.random_range(FULL_INBOX / 2..FULL_INBOX * 3 / 2);
        let send = |_| {
            let mut request = self.state.client.achieve(agent.clone(), Term::atom(IDLE_GOAL));
            (&mut request).now_or_never().is_none().then_some(request)
        };
        let taken: Vec<_> = (0..size).filter_map(send).collect();
        if taken.len() > FULL_INBOX {
            let how = format!("{victim} let {} requests into its inbox at once", taken.len());
            self.state.report.violate(Invariant::BoundedQueues, how);
        }
        self.ask(&victim, true, |_, _| async move {
            for request in taken {
                if let Err(Error::Stopped) = request.await {
                    return Err(Error::Stopped);
                }
            }
            Ok(Observation::Nothing)
        });
    }

    /// Lets simulated time pass, and takes answers as they come.
    pub async fn pass(&mut self, time: Duration) {
        let end = Instant::now() + time;
        while self.take_answer(end).await {}
        sleep_until(end).await;
        self.check_effects();
    }

    /// Waits for the answers that are owed, or for `all`.
    pub async fn await_answers(&mut self, all: bool) {
        let end = Instant::now() + DEADLINE;
        let missing =
            |requests: &Requests| if all { requests.waiting.len() } else { requests.owed };
        while missing(&self.requests) > 0 && self.take_answer(end).await {}
        if let missing @ 1.. = missing(&self.requests) {
            let how = format!("{missing} requests have had no answer in {DEADLINE:?}");
            self.state.report.violate(Invariant::OneOutcome, how);
        }
    }

    async fn take_answer(&mut self, deadline: Instant) -> bool {
        let Ok(Some(reply)) = timeout_at(deadline, self.requests.waiting.next()).await else {
            return false;
        };
        self.requests.owed -= usize::from(reply.is_owed);
        let is_running = || !self.agents.is_stopped() && self.agents.agent(&reply.agent).is_ok();
        match reply.observation {
            Ok(observation) => {
                if let Observation::Journalled(number) = observation {
                    self.follow(number);
                }
                self.state.log.record(observation, &mut self.state.report);
            }
            Err(Error::Stopped) if is_running() => {
                let how = format!("{} dropped a request without an answer", reply.agent);
                self.state.report.violate(Invariant::OneOutcome, how);
            }
            Err(_) => {}
        }
        true
    }

    pub fn check_effects(&mut self) {
        let state = &mut self.state;
        for how in std::mem::take(&mut self.actions.lock().retries_in_doubt) {
            state.report.violate(Invariant::NoRetryInDoubt, how);
        }
        for number in std::mem::take(&mut self.actions.lock().effects) {
            if !state.effects.insert(number) {
                let how = format!("the action of order {number} was done again");
                state.report.violate(Invariant::NoRepeat, how);
            }
            if state.effects.len() > REMEMBERED_EFFECTS {
                state.effects.pop_first();
            }
        }
    }
}

//! The requests that a simulated soak makes, and the checks on their answers.

use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use rand::RngExt;
use rand::seq::IteratorRandom;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::goals::IDLE_GOAL;
use super::ledger::{Heard, Order};
use super::life::{Life, PATIENCE, WITNESSES};
use super::report::Invariant;
use crate::runtime::FULL_INBOX;
use crate::{AgentHandle, Error, Term};

/// A program's own goals may run for ever, so no more are posted while this many are running.
const MAX_OPEN_ENDED: usize = 64;
/// A client repeats one of its last few orders, which may well be running still.
const REPEATABLE_ORDERS: usize = 16;
/// The goals of `witness.asl` that take an order's number.
const WITNESS_GOALS: [&str; 4] = ["order", "relay", "transfer", "relay_transfer"];
/// Many more than the ledger keeps orders.
const REMEMBERED_EFFECTS: usize = 4_096;

/// One answer.
struct Reply {
    agent: String,
    is_owed: bool,
    heard: Result<Heard, Error>,
}

/// The requests that have yet to be answered.
#[derive(Default)]
pub struct Clients {
    waiting: FuturesUnordered<BoxFuture<'static, Reply>>,
    /// How many of them must be answered soon, whatever the deployment's programs do.
    owed: usize,
}

/// An order's outcome, as the ledger takes it.
pub fn outcome_of(number: u64, outcome: Result<Term, Error>) -> Result<Heard, Error> {
    Ok(match outcome {
        Ok(_) => Heard::Outcome(number, "achieved".into()),
        Err(Error::Failed(failure)) => Heard::Outcome(number, format!("failed: {failure}")),
        Err(Error::Interrupted) => Heard::Outcome(number, "interrupted".into()),
        Err(Error::NoSuchGoal(_)) => Heard::Unknown(number),
        Err(error) => return Err(error),
    })
}

impl Life {
    fn ask<F>(&mut self, agent: &str, is_owed: bool, request: impl FnOnce(AgentHandle) -> F)
    where
        F: Future<Output = Result<Heard, Error>> + Send + 'static,
    {
        // The program may have killed the agent.
        let Ok(handle) = self.agents.agent(agent) else { return };
        let agent = agent.to_owned();
        let reply = request(handle).map(move |heard| Reply { agent, is_owed, heard });
        self.clients.waiting.push(reply.boxed());
        self.clients.owed += usize::from(is_owed);
    }

    /// A witness, or as often one of the deployment's own agents.
    pub fn anyone(&mut self) -> String {
        let random = &mut self.course.random;
        match WITNESSES.get(random.random_range(0..2 * WITNESSES.len())) {
            Some(&witness) => witness.to_owned(),
            None => self.course.goals.target(random).agent.clone(),
        }
    }

    /// Sends one request of each kind.
    pub fn send_requests(&mut self) {
        let (writer, course) = (self.anyone(), &mut self.course);
        let write = course.ledger.write(&writer, &mut course.random);
        let recent = course.ledger.orders().rev().take(REPEATABLE_ORDERS);
        let repeated = recent.choose(&mut course.random).cloned();
        let name = WITNESS_GOALS[course.random.random_range(0..WITNESS_GOALS.len())];
        let goal = |number| Term::structure(name, [(number as f64).into()]);
        let order = course.ledger.order(WITNESSES[0], goal);

        self.ask(&write.agent.clone(), true, |agent| async move {
            if write.removes {
                agent.forget(write.belief()).await?;
            } else {
                agent.believe(write.belief()).await?;
            }
            Ok(Heard::Written(write))
        });
        repeated.into_iter().chain([order]).for_each(|order| self.post(order));
        if self.clients.waiting.len() - self.clients.owed < MAX_OPEN_ENDED {
            self.send_own_goal();
        }
    }

    fn send_own_goal(&mut self) {
        let course = &mut self.course;
        let target = course.goals.target(&mut course.random);
        let (agent, goal) = (target.agent.clone(), target.goal(&mut course.random));
        if course.random.random_ratio(1, 4) {
            let order = course.ledger.order(&agent, |_| goal);
            return self.post(order);
        }
        self.ask(&agent, false, |agent| async move {
            agent.achieve(goal).await.map(|_| Heard::Nothing)
        });
    }

    fn post(&mut self, order: Order) {
        self.ask(&order.agent.clone(), true, |agent| async move {
            agent.post(order.goal.clone(), Some(&order.key())).await?;
            Ok(Heard::Journalled(order.number))
        });
    }

    fn follow(&mut self, number: u64) {
        let Some(order) = self.course.ledger.find(number).cloned() else { return };
        let is_owed = WITNESSES.contains(&order.agent.as_str());
        self.ask(&order.agent.clone(), is_owed, |agent| async move {
            outcome_of(number, agent.outcome(&order.key()).await)
        });
    }

    /// Sends an agent, all at once, about as many goals as its inbox holds.
    pub fn flood(&mut self) {
        let victim = self.anyone();
        let Ok(agent) = self.agents.agent(&victim) else { return };
        let size = self.course.random.random_range(FULL_INBOX / 2..FULL_INBOX * 3 / 2);
        let send = |_| {
            let agent = agent.clone();
            let mut request = async move { agent.achieve(Term::atom(IDLE_GOAL)).await }.boxed();
            (&mut request).now_or_never().is_none().then_some(request)
        };
        let taken: Vec<_> = (0..size).filter_map(send).collect();
        if taken.len() > FULL_INBOX {
            let how = format!("{victim} let {} requests into its inbox at once", taken.len());
            self.course.report.violate(Invariant::BoundedQueues, how);
        }
        self.ask(&victim, true, |_| async move {
            for request in taken {
                if let Err(Error::Stopped) = request.await {
                    return Err(Error::Stopped);
                }
            }
            Ok(Heard::Nothing)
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
        let end = Instant::now() + PATIENCE;
        let missing = |clients: &Clients| if all { clients.waiting.len() } else { clients.owed };
        while missing(&self.clients) > 0 && self.take_answer(end).await {}
        if let missing @ 1.. = missing(&self.clients) {
            let how = format!("{missing} requests have had no answer in {PATIENCE:?}");
            self.course.report.violate(Invariant::OneOutcome, how);
        }
    }

    async fn take_answer(&mut self, deadline: Instant) -> bool {
        let Ok(Some(reply)) = timeout_at(deadline, self.clients.waiting.next()).await else {
            return false;
        };
        self.clients.owed -= usize::from(reply.is_owed);
        let is_running = || !self.agents.is_stopped() && self.agents.agent(&reply.agent).is_ok();
        match reply.heard {
            Ok(heard) => {
                if let Heard::Journalled(number) = heard {
                    self.follow(number);
                }
                self.course.ledger.hear(heard, &mut self.course.report);
            }
            Err(Error::Stopped) if is_running() => {
                let how = format!("{} dropped a request without an answer", reply.agent);
                self.course.report.violate(Invariant::OneOutcome, how);
            }
            Err(_) => {}
        }
        true
    }

    pub fn check_effects(&mut self) {
        let course = &mut self.course;
        for how in std::mem::take(&mut self.surroundings.notes().retries_in_doubt) {
            course.report.violate(Invariant::NoRetryInDoubt, how);
        }
        for number in std::mem::take(&mut self.surroundings.notes().effects) {
            if !course.effects.insert(number) {
                let how = format!("the action of order {number} was done again");
                course.report.violate(Invariant::NoRepeat, how);
            }
            if course.effects.len() > REMEMBERED_EFFECTS {
                course.effects.pop_first();
            }
        }
    }
}

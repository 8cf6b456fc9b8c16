//! How code outside the agents reaches one of them. Handles work from any thread and any executor.

use std::sync::Arc;

use tokio::sync::oneshot;

use crate::agent::{GoalReport, Input, Percepts, is_percept};
use crate::learning::threshold::ThresholdReport;
use crate::learning::{EpisodeOutcome, LateOutcome, PlanReport, Rule};
use crate::runtime::Error;
use crate::runtime::agent::System;
use crate::runtime::messages::{Command, Fault, LearnerQuery, Message, Query, Reply, Request};
use crate::runtime::telemetry::Decision;
use crate::store::GoalStatus;
use crate::term::{Symbol, Term};

/// Room for any usual idempotency key, such as a UUID or a hash.
const MAX_KEY_BYTES: usize = 255;

/// A [`Term`], or AgentSpeak text to read one from. The text is only ever data.
pub trait ToTerm {
    /// The term, or what is wrong with the text.
    fn to_term(self) -> Result<Term, Error>;
}

impl ToTerm for Term {
    fn to_term(self) -> Result<Term, Error> {
        Ok(self)
    }
}

impl ToTerm for &str {
    fn to_term(self) -> Result<Term, Error> {
        Ok(self.parse()?)
    }
}

impl ToTerm for String {
    fn to_term(self) -> Result<Term, Error> {
        self.as_str().to_term()
    }
}

/// One agent.
#[derive(Clone)]
pub struct AgentHandle {
    pub(super) system: Arc<System>,
    pub(super) name: Symbol,
    /// Whose percepts it sends.
    pub(super) source: usize,
}

impl AgentHandle {
    /// Its name.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// Posts a goal, and waits for it: the goal with its variables bound, or [`Error::Failed`].
    pub async fn achieve(&self, goal: impl ToTerm) -> Result<Term, Error> {
        let goal = goal.to_term()?;
        self.system.executor.admit()?;
        self.request(|reply| Request::Achieve(goal, reply)).await
    }

    /// Journals a goal, starts it, and gives its id without waiting for the outcome.
    ///
    /// With an idempotency key, that is the id, and posting the same goal again starts nothing. The
    /// journal remembers a goal for a day, or until it is not among the agent's last 100,000.
    pub async fn post(&self, goal: impl ToTerm, key: Option<&str>) -> Result<String, Error> {
        let goal = goal.to_term()?;
        if goal.functor().is_none() {
            return Err(Error::Refused(format!("`{}` is not a literal", goal.brief())));
        }
        if key.is_some_and(|key| !(1..=MAX_KEY_BYTES).contains(&key.len())) {
            return Err(Error::Refused(format!("a key has from 1 to {MAX_KEY_BYTES} bytes")));
        }
        self.system.executor.admit()?;
        self.request(|reply| Request::Post(goal, key.map(Into::into), reply)).await
    }

    /// How the goal with this id stands now.
    pub async fn status(&self, id: &str) -> Result<GoalStatus, Error> {
        self.query(|reply| Query::Status { id: id.into(), wait: false, reply }).await
    }

    /// Waits for the goal with this id, and answers as [`AgentHandle::achieve`] does.
    pub async fn outcome(&self, id: &str) -> Result<Term, Error> {
        match self.query(|reply| Query::Status { id: id.into(), wait: true, reply }).await? {
            GoalStatus::Achieved(goal) => Ok(goal),
            GoalStatus::Failed(failure) => Err(failure.into()),
            GoalStatus::Running | GoalStatus::Interrupted => Err(Error::Interrupted),
        }
    }

    /// Adds a belief, and waits until the agent holds it and any store has it for good.
    ///
    /// After [`Error::Store`] the agent may hold it all the same. It is safe to try again.
    pub async fn believe(&self, belief: impl ToTerm) -> Result<(), Error> {
        let belief = belief.to_term()?;
        if self.system.storage.writer.is_some() && is_percept(&belief) {
            return Err(Error::Refused("a belief with `source(percept)` cannot be stored".into()));
        }
        self.system.admit_write()?;
        self.request(|reply| Request::Believe(belief, reply)).await.map(drop)
    }

    /// Removes all the beliefs that match a pattern, as durably, and gives their number.
    pub async fn forget(&self, pattern: impl ToTerm) -> Result<usize, Error> {
        let pattern = pattern.to_term()?;
        self.system.admit_write()?;
        let count = self.request(|reply| Request::Forget(pattern, reply)).await?;
        Ok(count.as_number().unwrap_or_default() as usize)
    }

    /// Closes the episode that a plan held open with `.defer_outcome`, and adds `cost` to its cost.
    /// It answers once any store has the feedback for good.
    ///
    /// The id is text: `"17"` for the number 17, and the bare text of a string or an atom.
    pub async fn feedback(
        &self,
        id: &str,
        outcome: EpisodeOutcome,
        cost: f64,
    ) -> Result<(), Error> {
        if !cost.is_finite() {
            return Err(Error::Refused(format!("a cost must be finite, and {cost} is not")));
        }
        self.system.admit_write()?;
        let late = LateOutcome { outcome, cost };
        self.query(|reply| Query::Feedback(id.into(), late, reply)).await.map(drop)
    }

    /// Gives it percepts, each in place of those with the same name and arity that the same
    /// environment gave it.
    pub fn perceive(&self, percepts: impl IntoIterator<Item = Term>) -> Result<(), Error> {
        self.send_percepts(percepts.into_iter().collect(), false)
    }

    /// Gives it percepts in place of all that the same environment gave it.
    pub fn perceive_only(&self, percepts: impl IntoIterator<Item = Term>) -> Result<(), Error> {
        self.send_percepts(percepts.into_iter().collect(), true)
    }

    /// Its beliefs and percepts, with their annotations.
    pub async fn beliefs(&self) -> Result<Vec<Term>, Error> {
        self.query(Query::Beliefs).await
    }

    /// The declared goals that it has adopted, oldest first.
    pub async fn goals(&self) -> Result<Vec<GoalReport>, Error> {
        self.query(Query::Goals).await
    }

    /// The thresholds that its program declares.
    pub async fn thresholds(&self) -> Result<Vec<ThresholdReport>, Error> {
        self.query(|reply| Query::Learner(LearnerQuery::Thresholds(reply))).await
    }

    /// What it has learnt, most telling first.
    pub async fn rules(&self) -> Result<Vec<Rule>, Error> {
        self.query(|reply| Query::Learner(LearnerQuery::Rules(reply))).await
    }

    /// The confidence and tree size of each learning plan that it has tried.
    pub async fn plans(&self) -> Result<Vec<PlanReport>, Error> {
        self.query(|reply| Query::Learner(LearnerQuery::Plans(reply))).await
    }

    /// The learned choices of its last few episodes, oldest first.
    pub async fn decisions(&self) -> Result<Vec<Decision>, Error> {
        self.query(|reply| Query::Learner(LearnerQuery::Decisions(reply))).await
    }

    /// Forgets, for good, all that has been learnt about the `learn` plan with this label.
    pub async fn reset_learning(&self, plan: &str) -> Result<(), Error> {
        self.system.admit_write()?;
        self.query(|reply| Query::Learner(LearnerQuery::Reset(plan.into(), reply))).await?;
        self.system.storage.durable().await
    }

    /// Makes something go wrong, to test what follows. An agent with no learner ignores its faults.
    pub fn inject(&self, fault: Fault) -> Result<(), Error> {
        self.send(Message::Command(Command::Inject(fault), None))
    }

    fn send_percepts(&self, current: Vec<Term>, replace_all: bool) -> Result<(), Error> {
        let percepts = Percepts { source: self.source, current, replace_all };
        self.send(Message::Input(Input::Percepts(percepts)))
    }

    fn send(&self, message: Message) -> Result<(), Error> {
        let Self { system, name, .. } = self;
        if let Some(relay) = system.directory.relay.get() {
            return relay.send((name.clone(), message)).map_err(|_| Error::Stopped);
        }
        system.directory.send(name, message).map(drop).map_err(|why| Error::undelivered(why, name))
    }

    async fn call<T>(&self, message: impl FnOnce(Reply<T>) -> Message) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.send(message(reply))?;
        answer.await.map_err(|_| Error::Stopped)?
    }

    async fn request<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<T, Error> {
        self.call(|reply| Message::Request(request(reply))).await
    }

    pub(crate) async fn query<T>(&self, query: impl FnOnce(Reply<T>) -> Query) -> Result<T, Error> {
        self.call(|reply| Message::Query(query(reply))).await
    }
}

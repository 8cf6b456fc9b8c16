//! How code outside the agents reaches one of them. Handles work from any thread and any executor.

use std::sync::Arc;

use actix::{AsyncContext, WrapFuture};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::agent_actor::Resident;
use super::host::Caller;
use super::learner_actor::LearnerActor;
use super::mailbox::{Letter, Reply};
use super::system::System;
use super::{Decision, Error, Fault};
use crate::agent::{FeedbackRefusal, GoalReport, Input, Percepts, Token, is_percept};
use crate::learning::threshold::ThresholdReport;
use crate::learning::{EpisodeOutcome, LateOutcome, PlanReport, Rule};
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
}

impl AgentHandle {
    /// Its name.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// Posts a goal, and waits for it: the goal with its variables bound, or [`Error::Failed`].
    pub async fn achieve(&self, goal: impl ToTerm) -> Result<Term, Error> {
        let goal = goal.to_term()?;
        self.system.admit()?;
        self.call(|reply| Letter::Request(Input::Goal, goal, Caller::Goal(reply))).await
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
        self.system.admit()?;
        self.call(|reply| Letter::Post(goal, key.map(Into::into), reply)).await
    }

    /// How the goal with this id stands now.
    pub async fn status(&self, id: &str) -> Result<GoalStatus, Error> {
        self.look_up(id, false).await
    }

    /// Waits for the goal with this id, and answers as [`AgentHandle::achieve`] does.
    pub async fn outcome(&self, id: &str) -> Result<Term, Error> {
        match self.look_up(id, true).await? {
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
        if self.system.store.is_some() && is_percept(&belief) {
            return Err(Error::Refused("a belief with `source(percept)` cannot be stored".into()));
        }
        self.change(Input::Believe, belief).await.map(drop)
    }

    /// Removes all the beliefs that match a pattern, as durably, and gives their number.
    pub async fn forget(&self, pattern: impl ToTerm) -> Result<usize, Error> {
        let count = self.change(Input::Forget, pattern.to_term()?).await?;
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
        let id = id.to_owned();
        let give = move |Resident { host, .. }: &mut Resident, reply: Reply<Term>| {
            let answer = match host.take_feedback(&id, LateOutcome { outcome, cost }) {
                Ok(()) if host.store().is_some() => {
                    return host.keeper().acknowledge(reply, Term::Nil);
                }
                Ok(()) => Ok(Term::Nil),
                Err(FeedbackRefusal::Unknown) => Err(Error::NoSuchEpisode(id)),
                Err(FeedbackRefusal::Closed(why)) => Err(Error::EpisodeClosed { id, why }),
            };
            drop(reply.send(answer));
        };
        self.call(|reply| Letter::Visit(Box::new(|resident| give(resident, reply)))).await.map(drop)
    }

    /// Gives it percepts, each in place of those that it had with the same name and arity.
    pub fn perceive(&self, percepts: impl IntoIterator<Item = Term>) -> Result<(), Error> {
        self.send(Letter::Input(Input::Percepts(Percepts {
            source: 0,
            current: percepts.into_iter().collect(),
            replace_all: false,
        })))
    }

    /// Gives it percepts in place of all that it had.
    pub fn perceive_only(&self, percepts: impl IntoIterator<Item = Term>) -> Result<(), Error> {
        self.send(Letter::Input(Input::Percepts(Percepts {
            source: 0,
            current: percepts.into_iter().collect(),
            replace_all: true,
        })))
    }

    /// Its beliefs and percepts, with their annotations.
    pub async fn beliefs(&self) -> Result<Vec<Term>, Error> {
        self.visit(|resident| resident.agent.beliefs().collect()).await
    }

    /// The declared goals that it has adopted, oldest first.
    pub async fn goals(&self) -> Result<Vec<GoalReport>, Error> {
        self.visit(|resident| resident.agent.goals()).await
    }

    /// The thresholds that its program declares.
    pub async fn thresholds(&self) -> Result<Vec<ThresholdReport>, Error> {
        self.visit_learner(|learner| learner.thresholds.reports()).await
    }

    /// What it has learnt, most telling first.
    pub async fn rules(&self) -> Result<Vec<Rule>, Error> {
        self.visit_learner(|learner| learner.knowledge.learner().rules()).await
    }

    /// The confidence and tree size of each learning plan that it has tried.
    pub async fn plans(&self) -> Result<Vec<PlanReport>, Error> {
        self.visit_learner(|learner| learner.knowledge.learner().plans()).await
    }

    /// The learned choices of its last few episodes, oldest first.
    pub async fn decisions(&self) -> Result<Vec<Decision>, Error> {
        self.visit_learner(|learner| learner.recent.decisions(learner.knowledge.policy())).await
    }

    /// Forgets, for good, all that has been learnt about the `learn` plan with this label.
    pub async fn reset_learning(&self, plan: &str) -> Result<(), Error> {
        self.system.admit_write()?;
        let label = plan.to_owned();
        let reset = |resident: &mut Resident, reply: Reply<()>| {
            let kind = resident.host.kind.clone();
            if kind.program.profiles().all(|plan| plan.name != label) {
                return drop(reply.send(Err(Error::NoSuchPlan(label))));
            }
            resident.host.learner().visit(move |learner, _| {
                learner.reset(&label);
                drop(reply.send(Ok(())));
            });
            resident.host.learner().ask(&kind.program);
        };
        self.call(|reply| Letter::Visit(Box::new(|resident| reset(resident, reply)))).await?;
        self.system.durable().await
    }

    /// Makes something go wrong, to test what follows. An agent with no learner ignores its faults.
    pub fn inject(&self, fault: Fault) -> Result<(), Error> {
        self.send(Letter::Visit(Box::new(move |resident| match (fault, &resident.host.learner) {
            (Fault::AgentPanic, _) => Fault::panic(),
            (Fault::AgentStall(time), _) => resident.pause_until(sleep(time).deadline()),
            (Fault::Block(time), _) => std::thread::sleep(time),
            (Fault::LearnerPanic, Some(link)) => link.visit(|_, _| Fault::panic()),
            (Fault::LearnerStall(time), Some(link)) => {
                link.visit(move |learner, context| context.wait(sleep(time).into_actor(learner)));
            }
            (Fault::LearnerPanic | Fault::LearnerStall(_), None) => {}
        })))
    }

    fn send(&self, letter: Letter) -> Result<(), Error> {
        #[cfg(feature = "cli")]
        if let Some(relay) = self.system.relay.get() {
            return super::relay::pass_on(relay, self.name.clone(), letter);
        }
        self.system
            .send(&self.name, letter)
            .map(drop)
            .map_err(|why| Error::undelivered(why, &self.name))
    }

    async fn call<T>(&self, letter: impl FnOnce(Reply<T>) -> Letter) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.send(letter(reply))?;
        answer.await.map_err(|_| Error::Stopped)?
    }

    async fn change(&self, input: fn(Term, Token) -> Input, term: Term) -> Result<Term, Error> {
        #[cfg(test)]
        if super::planted::Bug::AcknowledgesEarly.is_planted() {
            return self.call(|reply| Letter::Request(input, term, Caller::Goal(reply))).await;
        }
        self.system.admit_write()?;
        self.call(|reply| Letter::Request(input, term, Caller::Change(reply))).await
    }

    async fn look_up(&self, id: &str, wait: bool) -> Result<GoalStatus, Error> {
        let id = id.to_owned();
        let look = move |resident: &mut Resident, reply| {
            resident.host.keeper().journal.look_up(&id, wait, reply);
        };
        self.call(|reply| Letter::Visit(Box::new(move |resident| look(resident, reply)))).await
    }

    pub(super) async fn visit<T: Send + 'static>(
        &self,
        look: impl FnOnce(&mut Resident) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (caller, answer) = oneshot::channel();
        self.send(Letter::Visit(Box::new(|resident| drop(caller.send(look(resident))))))?;
        answer.await.map_err(|_| Error::Stopped)
    }

    /// Goes by way of the agent, so the learner has seen all the episodes that had ended by then.
    async fn visit_learner<T: Default + Send + 'static>(
        &self,
        look: impl FnOnce(&mut LearnerActor) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (caller, answer) = oneshot::channel();
        self.send(Letter::Visit(Box::new(|resident| match &resident.host.learner {
            Some(link) => link.visit(|learner, _| drop(caller.send(look(learner)))),
            None => drop(caller.send(T::default())),
        })))?;
        answer.await.map_err(|_| Error::Stopped)
    }
}

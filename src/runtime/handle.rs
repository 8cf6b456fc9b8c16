//! How code outside the agents reaches them. Handles work from any thread and any executor.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::Error;
use super::agent_actor::Resident;
use super::learner_actor::{self, Decision, LearnerActor};
use super::mailbox::Letter;
use super::system::System;
use crate::agent::{GoalReport, Input, Percepts, Token};
use crate::learning::threshold::ThresholdReport;
use crate::learning::{PlanReport, Rule};
use crate::term::{Symbol, Term};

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

/// A running system of agents, as an environment or an embedding program sees it.
#[derive(Clone)]
pub struct World {
    pub(super) system: Arc<System>,
}

impl World {
    /// The agent of this name.
    pub fn agent(&self, name: &str) -> Result<AgentHandle, Error> {
        let name = self
            .system
            .directory
            .get(&Symbol::new(name))
            .ok_or_else(|| Error::NoSuchAgent(name.into()))?
            .name
            .clone();
        Ok(AgentHandle { system: self.system.clone(), name })
    }

    /// All agents, in the order of their creation.
    pub fn agents(&self) -> Vec<AgentHandle> {
        self.system
            .names()
            .into_iter()
            .map(|name| AgentHandle { system: self.system.clone(), name })
            .collect()
    }

    /// A seed for the random stream of this name. It follows from the runtime's seed.
    pub fn seed(&self, stream: &str) -> u64 {
        self.system.seed_for(&format!("world {stream}"))
    }

    /// The time since the Unix epoch. Virtual time can be read only on the runtime's own thread.
    pub fn now(&self) -> Duration {
        self.system.clock.now()
    }

    /// Where an environment registers metrics of its own, if the runtime keeps any.
    pub fn registry(&self) -> Option<&prometheus::Registry> {
        self.system.metrics.as_ref().map(|metrics| &metrics.registry)
    }

    /// Runs a task on the runtime's own thread, and so in its time. Until it ends, the runtime is not idle.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let activity = self.system.activity.clone();
        activity.begin();
        self.system.arbiters.run(0, || {
            actix::spawn(async move {
                task.await;
                activity.end();
            });
        });
    }

    /// Stops all agents, as `.stopMAS` does.
    pub fn stop(&self) {
        self.system.stop(0);
    }

    /// Whether the agents have been stopped.
    pub fn is_stopped(&self) -> bool {
        self.system.is_stopping()
    }

    /// Waits until the runtime is stopped, and gives the status that `.stopMAS` named.
    pub async fn stopped(&self) -> i32 {
        self.system.stopped().await
    }

    /// Waits until nothing more can happen without input from outside, or the runtime is stopped.
    pub async fn idle(&self) {
        tokio::select! {
            () = self.system.activity.quiet() => {}
            _ = self.stopped() => {}
        }
    }
}

/// One agent.
#[derive(Clone)]
pub struct AgentHandle {
    system: Arc<System>,
    name: Symbol,
}

impl AgentHandle {
    /// Its name.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// Posts a goal, and waits for it: the goal with its variables bound, or [`Error::Failed`].
    pub async fn achieve(&self, goal: impl ToTerm) -> Result<Term, Error> {
        self.request(Input::Goal, goal.to_term()?).await
    }

    /// Adds a belief, and waits until the agent holds it.
    pub async fn believe(&self, belief: impl ToTerm) -> Result<(), Error> {
        self.request(Input::Believe, belief.to_term()?).await.map(drop)
    }

    /// Removes all the beliefs that match a pattern, and gives their number.
    pub async fn forget(&self, pattern: impl ToTerm) -> Result<usize, Error> {
        Ok(self.request(Input::Forget, pattern.to_term()?).await?.as_number().unwrap_or_default()
            as usize)
    }

    /// Gives it percepts, each in place of those that it had with the same name and arity.
    pub fn perceive(&self, percepts: impl IntoIterator<Item = Term>) -> Result<(), Error> {
        self.send(Letter::Input(Input::Percepts(Percepts::Update(percepts.into_iter().collect()))))
    }

    /// Gives it percepts in place of all that it had.
    pub fn perceive_only(&self, percepts: impl IntoIterator<Item = Term>) -> Result<(), Error> {
        self.send(Letter::Input(Input::Percepts(Percepts::Replace(percepts.into_iter().collect()))))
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
        self.visit_learner(|learner| learner.decisions()).await
    }

    fn send(&self, letter: Letter) -> Result<(), Error> {
        self.system
            .send(&self.name, letter)
            .map(drop)
            .map_err(|why| Error::undelivered(why, &self.name))
    }

    async fn request(&self, input: fn(Term, Token) -> Input, term: Term) -> Result<Term, Error> {
        let (caller, answer) = oneshot::channel();
        self.send(Letter::Request(input, term, caller))?;
        Ok(answer.await.map_err(|_| Error::Stopped)??)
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
            Some(link) => link.address.do_send(learner_actor::Visit(Box::new(|learner| {
                drop(caller.send(look(learner)))
            }))),
            None => drop(caller.send(T::default())),
        })))?;
        answer.await.map_err(|_| Error::Stopped)
    }
}

//! The requests that are about an agent or a world. In a cluster they go to the node that runs it.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::http::header::ContentType;
use serde::{Deserialize, Serialize};

use super::beliefs::{self, Belief};
use super::feedback::{self, Feedback};
use super::goals::{self, NewGoal};
use super::history::{self, Span};
use super::refusal::{Answer, Cause};
use super::request::Paging;
use super::world::{self, Change, Target};
use super::{Api, agents, learning};
use crate::AgentHandle;

#[derive(Serialize, Deserialize)]
pub enum Call {
    Agent(String, AgentCall),
    WorldStates,
    ChangeWorld(Target, Change),
}

#[derive(Serialize, Deserialize)]
pub enum AgentCall {
    /// With its idempotency key.
    PostGoal(NewGoal, Option<String>),
    Believe(Belief),
    Forget(Belief),
    Feedback(Feedback),
    /// With the plan's label.
    ResetLearning(String),
    Read(Read),
}

#[derive(Serialize, Deserialize)]
pub enum Read {
    Summary,
    /// With the goal's id.
    Goal(String),
    DeclaredGoals(Paging),
    Beliefs(Paging),
    Intentions(Paging),
    Rules(Paging),
    Plans,
    Decisions,
    History(Span),
}

/// The answer to a call that was carried out. Its body is JSON.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    Done(String),
    /// The work goes on.
    Accepted(String),
    Empty,
}

pub fn json(body: impl Serialize) -> Answer<String> {
    serde_json::to_string(&body).map_err(|error| Cause::Unavailable.because(error))
}

impl From<Reply> for HttpResponse {
    fn from(reply: Reply) -> Self {
        let (status, body) = match reply {
            Reply::Done(body) => (StatusCode::OK, body),
            Reply::Accepted(body) => (StatusCode::ACCEPTED, body),
            Reply::Empty => return Self::NoContent().finish(),
        };
        Self::build(status).content_type(ContentType::json()).body(body)
    }
}

impl Api {
    /// Carries out a call on this node.
    pub async fn perform(&self, call: Call) -> Answer<Reply> {
        let (agent, call) = match call {
            Call::Agent(name, call) => (self.agents.agent(&name)?, call),
            Call::WorldStates => return json(world::state(self)).map(Reply::Done),
            Call::ChangeWorld(target, change) => {
                return json(world::change(self, target, change).await?).map(Reply::Done);
            }
        };
        let body = match call {
            AgentCall::PostGoal(goal, key) => return goals::post(self, agent, goal, key).await,
            AgentCall::ResetLearning(plan) => return learning::reset(&agent, &plan).await,
            AgentCall::Believe(belief) => json(beliefs::add(self, &agent, belief).await?),
            AgentCall::Forget(pattern) => json(beliefs::remove(self, &agent, pattern).await?),
            AgentCall::Feedback(given) => json(feedback::post(&agent, given).await?),
            AgentCall::Read(read) => self.read(&agent, read).await,
        };
        body.map(Reply::Done)
    }

    async fn read(&self, agent: &AgentHandle, read: Read) -> Answer<String> {
        let _permit = self.reads.take(1)?;
        match read {
            Read::Summary => json(agents::summary(agent).await?),
            Read::Goal(id) => json(goals::status(agent, id).await?),
            Read::DeclaredGoals(paging) => json(agents::declared_goals(agent, paging).await?),
            Read::Beliefs(paging) => json(beliefs::list(self, agent, paging).await?),
            Read::Intentions(paging) => json(agents::intentions(agent, paging).await?),
            Read::Rules(paging) => json(learning::rules(agent, paging).await?),
            Read::Plans => json(learning::plans(agent).await?),
            Read::Decisions => json(learning::decisions(agent).await?),
            Read::History(span) => json(history::show(self, agent, span).await?),
        }
    }
}

//! Posting goals, and asking how they went.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use utoipa::ToSchema;

use super::call::{Reply, json};
use super::refusal::{Answer, Cause};
use super::request::{Agent, Example, within_deadline};
use super::{Api, literal};
use crate::{AgentHandle, Error, GoalStatus, Term};

/// Longer than an action's deadline, so that a goal that one holds up can still report it.
const DEFAULT_WAIT_SECONDS: f64 = 60.0;
const MAX_WAIT_SECONDS: f64 = 600.0;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewGoal {
    /// One literal, as AgentSpeak text. It may have variables.
    goal: String,
    /// With `false`, the answer comes as soon as the goal is journalled.
    wait: Option<bool>,
    /// How long to wait for the outcome: 60 by default, and at most 600. The goal goes on after it.
    timeout_seconds: Option<f64>,
}

impl Example for NewGoal {
    const EXAMPLE: &str = r#"{"goal": "respond(2)"}"#;
}

#[derive(Serialize, ToSchema)]
pub struct Goal {
    outcome: Outcome,
    /// What to look it up by, if it is journalled.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    /// The goal with its variables bound, if it was achieved.
    #[serde(skip_serializing_if = "Option::is_none")]
    goal: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Running,
    Achieved,
    Failed,
    Interrupted,
}

#[derive(Serialize, ToSchema)]
struct Failure {
    /// The `error` annotation that a `-!g` plan would see, such as `no_applicable`.
    error: String,
    message: String,
    /// Whether an action for it may have been done, so that posting it again may repeat that.
    in_doubt: bool,
}

impl Goal {
    fn new(id: Option<String>, status: GoalStatus) -> Self {
        let (outcome, goal, failure) = match status {
            GoalStatus::Running => (Outcome::Running, None, None),
            GoalStatus::Interrupted => (Outcome::Interrupted, None, None),
            GoalStatus::Achieved(goal) => (Outcome::Achieved, Some(goal.to_string()), None),
            GoalStatus::Failed(failure) => {
                let (error, message) = (failure.error.to_string(), failure.message.into());
                (
                    Outcome::Failed,
                    None,
                    Some(Failure { error, message, in_doubt: failure.in_doubt }),
                )
            }
        };
        Self { outcome, id, goal, failure }
    }
}

/// Posts a goal. It is journalled if it has a key, or is not waited for.
#[utoipa::path(post, path = "/v1/agents/{name}/goals", operation_id = "achieve",
    params(Agent, ("Idempotency-Key" = Option<String>, Header, nullable = false,
        description = "Becomes the goal's id. Posting it again gets the first outcome.")),
    request_body(content = NewGoal, example = json!({"goal": "respond(2)"})),
    responses((status = OK, description = "It has ended", body = Goal),
        (status = ACCEPTED, description = "It is journalled, and running", body = Goal)))]
pub async fn post(
    api: &Api,
    agent: AgentHandle,
    goal: NewGoal,
    key: Option<String>,
) -> Answer<Reply> {
    let NewGoal { goal, wait, timeout_seconds } = goal;
    let (goal, time_limit) = (literal::goal(&goal)?, time_limit(timeout_seconds)?);
    let (key, wait) = (key.as_deref(), wait.unwrap_or(true));
    let permit = api.goals.take(literal::weight(&goal))?;
    if wait && key.is_none() {
        let ending = follow(permit, async move { agent.achieve(goal).await });
        let late =
            |_| Cause::Timeout.because(format!("no outcome in {time_limit:?}; the goal goes on"));
        let status = timeout(time_limit, ending).await.map_err(late)??;
        return json(Goal::new(None, status)).map(Reply::Done);
    }

    let id = within_deadline(agent.post(goal, key)).await?;
    let (handle, own_id) = (agent.clone(), id.clone());
    let ending = follow(permit, async move { handle.outcome(&own_id).await });
    let status = match key {
        _ if wait => timeout(time_limit, ending).await.unwrap_or(Ok(GoalStatus::Running))?,
        Some(_) => within_deadline(agent.status(&id)).await?,
        None => GoalStatus::Running,
    };
    let reply = if matches!(status, GoalStatus::Running) { Reply::Accepted } else { Reply::Done };
    json(Goal::new(Some(id), status)).map(reply)
}

/// Holds a goal's share of the limit until it ends, whether or not anyone still waits for the result.
fn follow(
    permit: OwnedSemaphorePermit,
    outcome: impl Future<Output = Result<Term, Error>> + Send + 'static,
) -> impl Future<Output = Result<GoalStatus, Error>> {
    let task = tokio::spawn(async move { (outcome.await, drop(permit)).0 });
    async move {
        match task.await.unwrap_or(Err(Error::Interrupted)) {
            Ok(goal) => Ok(GoalStatus::Achieved(goal)),
            Err(Error::Failed(failure)) => Ok(GoalStatus::Failed(failure)),
            Err(Error::Interrupted) => Ok(GoalStatus::Interrupted),
            Err(error) => Err(error),
        }
    }
}

fn time_limit(seconds: Option<f64>) -> Answer<Duration> {
    match seconds.unwrap_or(DEFAULT_WAIT_SECONDS) {
        seconds @ 0.0..=MAX_WAIT_SECONDS => Ok(Duration::from_secs_f64(seconds.abs())),
        _ => Err(Cause::BadRequest
            .because(format!("`timeout_seconds` must be from 0 to {MAX_WAIT_SECONDS}"))),
    }
}

/// How a journalled goal stands.
#[utoipa::path(get, path = "/v1/agents/{name}/goals/{id}", operation_id = "goal",
    params(Agent, ("id" = String, Path, description = "Its id or key.", example = "order-17")),
    responses((status = OK, description = "The goal", body = Goal)))]
pub async fn status(agent: &AgentHandle, id: String) -> Answer<Goal> {
    let status = within_deadline(agent.status(&id)).await?;
    Ok(Goal::new(Some(id), status))
}

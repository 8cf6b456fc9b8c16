//! Posting goals.

use std::time::Duration;

use actix_web::web::{Data, Json, Payload};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::refusal::{Answer, Cause};
use super::request::{Agent, body};
use super::{Api, literal};
use crate::Error;

/// Longer than an action's deadline, so that a goal that one holds up can still report it.
const DEFAULT_WAIT_SECONDS: f64 = 60.0;
const MAX_WAIT_SECONDS: f64 = 600.0;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewGoal {
    /// One literal, as AgentSpeak text. It may have variables.
    goal: String,
    /// How long to wait for the outcome: 60 by default, and at most 600. The goal goes on after it.
    timeout_seconds: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub struct Goal {
    outcome: Outcome,
    /// With its variables bound, if it was achieved.
    goal: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Achieved,
    Failed,
}

#[derive(Serialize, ToSchema)]
struct Failure {
    /// The `error` annotation that a `-!g` plan would see, such as `no_applicable`.
    error: String,
    message: String,
}

/// Posts a goal, and waits for its outcome.
#[utoipa::path(post, path = "/v1/agents/{name}/goals", operation_id = "achieve", params(Agent),
    request_body(content = NewGoal, example = json!({"goal": "respond(2)"})),
    responses((status = OK, description = "It has ended", body = Goal)))]
pub async fn post(api: Data<Api>, agent: Agent, payload: Payload) -> Answer<Json<Goal>> {
    let NewGoal { goal, timeout_seconds } = body(payload, r#"{"goal": "respond(2)"}"#).await?;
    let (goal, patience) = (literal::goal(&goal)?, patience(timeout_seconds)?);
    let place = api.goals.take(literal::weight(&goal))?;
    // A task of its own holds the goal's place until it ends, whether or not anyone still waits.
    let pursuit = actix::spawn(async move {
        let _place = place;
        match agent.achieve(goal.clone()).await {
            Ok(goal) => {
                Ok(Goal { outcome: Outcome::Achieved, goal: goal.to_string(), failure: None })
            }
            Err(Error::Failed(failure)) => {
                let (error, message) = (failure.error.to_string(), failure.message.into());
                let failure = Some(Failure { error, message });
                Ok(Goal { outcome: Outcome::Failed, goal: goal.to_string(), failure })
            }
            Err(error) => Err(error),
        }
    });
    let late = |_| Cause::Timeout.because(format!("no outcome in {patience:?}; the goal goes on"));
    let ended = tokio::time::timeout(patience, pursuit).await.map_err(late)?;
    Ok(Json(ended.unwrap_or(Err(Error::Stopped))?))
}

fn patience(seconds: Option<f64>) -> Answer<Duration> {
    match seconds.unwrap_or(DEFAULT_WAIT_SECONDS) {
        seconds @ 0.0..=MAX_WAIT_SECONDS => Ok(Duration::from_secs_f64(seconds.abs())),
        _ => Err(Cause::BadRequest
            .because(format!("`timeout_seconds` must be from 0 to {MAX_WAIT_SECONDS}"))),
    }
}

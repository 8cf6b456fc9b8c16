//! Outcomes that come after a goal has ended.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::refusal::{Answer, Cause};
use super::request::{Agent, Example, within_deadline};
use crate::agent::episode_id;
use crate::{AgentHandle, EpisodeOutcome, Term};

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Feedback {
    /// What the plan gave to `.defer_outcome`, as a string or a number. `17` and `"17"` are one id.
    id: Value,
    outcome: EpisodeOutcome,
    /// What to add to the episode's cost. A negative cost is a gain.
    cost: Option<f64>,
}

impl Example for Feedback {
    const EXAMPLE: &str = r#"{"id": "order-17", "outcome": "failed"}"#;
}

/// Closes an episode whose outcome was deferred, and answers once that is durable.
#[utoipa::path(post, path = "/v1/agents/{name}/feedback", operation_id = "feedback", params(Agent),
    request_body(content = Feedback, example = json!({"id": "order-17", "outcome": "failed", "cost": 2.5})),
    responses((status = OK, description = "It is taken", body = Feedback)))]
pub async fn post(agent: &AgentHandle, feedback: Feedback) -> Answer<Feedback> {
    let id = match &feedback.id {
        Value::String(text) => Term::string(text),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().into(),
        // As text, a whole number keeps all its digits.
        Value::Number(number) => Term::string(number.to_string()),
        _ => return Err(Cause::BadRequest.because("`id` must be a string or a number")),
    };
    let id = episode_id(&id).map_err(|why| Cause::BadRequest.because(why))?;
    within_deadline(agent.feedback(&id, feedback.outcome, feedback.cost.unwrap_or(0.0))).await?;
    Ok(feedback)
}

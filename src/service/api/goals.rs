//! Posting goals.

use actix_web::{HttpResponse, web};
use serde::Deserialize;

use super::literal;
use super::refusal::Answer;
use super::request::{Agent, body};
use crate::Error;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewGoal {
    goal: String,
}

pub async fn post(Agent(agent): Agent, payload: web::Payload) -> Answer {
    let NewGoal { goal } = body(payload, r#"{"goal": "respond(2)"}"#).await?;
    let goal = literal::goal(&goal)?;
    Ok(HttpResponse::Ok().json(match agent.achieve(goal.clone()).await {
        Ok(goal) => serde_json::json!({ "outcome": "achieved", "goal": goal.to_string() }),
        Err(Error::Failed(failure)) => serde_json::json!({
            "outcome": "failed", "goal": goal.to_string(), "reason": failure.to_string()
        }),
        Err(error) => return Err(error.into()),
    }))
}

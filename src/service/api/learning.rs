//! What an agent has learnt, and how it has chosen.

use actix_web::HttpResponse;

use super::refusal::Answer;
use super::request::{Agent, promptly};

pub async fn rules(Agent(agent): Agent) -> Answer {
    Ok(HttpResponse::Ok().json(serde_json::json!({ "rules": promptly(agent.rules()).await? })))
}

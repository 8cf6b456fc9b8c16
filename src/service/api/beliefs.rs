//! Reading, adding and removing beliefs.

use actix_web::{HttpResponse, web};
use serde::Deserialize;

use super::literal;
use super::refusal::Answer;
use super::request::{Agent, body, promptly};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewBelief {
    belief: String,
}

pub async fn list(Agent(agent): Agent) -> Answer {
    let beliefs: Vec<_> =
        promptly(agent.beliefs()).await?.iter().map(|it| it.to_string()).collect();
    Ok(HttpResponse::Ok().json(serde_json::json!({ "beliefs": beliefs })))
}

pub async fn add(Agent(agent): Agent, payload: web::Payload) -> Answer {
    let NewBelief { belief } = body(payload, r#"{"belief": "stock(a, 3)"}"#).await?;
    let belief = literal::belief(&belief)?;
    promptly(agent.believe(belief.clone())).await?;
    Ok(HttpResponse::Ok().json(serde_json::json!({ "belief": belief.to_string() })))
}

pub async fn remove(Agent(agent): Agent, payload: web::Payload) -> Answer {
    let NewBelief { belief } = body(payload, r#"{"belief": "stock(a, _)"}"#).await?;
    let removed = promptly(agent.forget(literal::pattern(&belief)?)).await?;
    Ok(HttpResponse::Ok().json(serde_json::json!({ "removed": removed })))
}

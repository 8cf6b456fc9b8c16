//! Reading, adding and removing beliefs.

use actix_web::web::{self, Data, Json, Payload, Query};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::refusal::{Answer, Cause};
use super::request::{Agent, Paging, Position, body, promptly};
use super::{Api, literal};
use crate::Term;

#[derive(Serialize, ToSchema)]
pub struct Beliefs {
    /// As AgentSpeak text, with their annotations.
    beliefs: Vec<String>,
    #[serde(flatten)]
    position: Position,
}

/// An agent's beliefs and percepts: all of them, or a page.
#[utoipa::path(get, path = "/v1/agents/{name}/beliefs", operation_id = "beliefs",
    params(Agent, Paging), responses((status = OK, description = "The beliefs", body = Beliefs)))]
pub async fn list(api: Data<Api>, agent: Agent, paging: Query<Paging>) -> Answer<Json<Beliefs>> {
    let (offset, limit) = paging.up_to(usize::MAX)?;
    let _turn = api.listing_turn().await?;
    let (page, total) = promptly(agent.inspect(move |it| it.some_beliefs(offset, limit))).await?;
    let position = Position::after(offset, page.len(), total);
    let beliefs = web::block(move || page.iter().map(Term::to_string).collect()).await;
    Ok(Json(Beliefs { beliefs: beliefs.map_err(|it| Cause::Unavailable.because(it))?, position }))
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Belief {
    /// One literal, as AgentSpeak text.
    belief: String,
}

/// Adds a ground belief, and answers once it is durable.
#[utoipa::path(post, path = "/v1/agents/{name}/beliefs", operation_id = "believe", params(Agent),
    request_body(content = Belief, example = json!({"belief": "stock(a, 3)"})),
    responses((status = OK, description = "It is held", body = Belief)))]
pub async fn add(api: Data<Api>, agent: Agent, payload: Payload) -> Answer<Json<Belief>> {
    let Belief { belief } = body(payload, r#"{"belief": "stock(a, 3)"}"#).await?;
    let belief = literal::belief(&belief)?;
    api.quota.reserve(&agent, literal::weight(&belief)).await?;
    promptly(agent.believe(belief.clone())).await?;
    Ok(Json(Belief { belief: belief.to_string() }))
}

#[derive(Serialize, ToSchema)]
pub struct Removed {
    /// How many beliefs matched.
    removed: usize,
}

/// Removes the beliefs that match a pattern, such as `stock(a, _)`. Percepts stay.
#[utoipa::path(delete, path = "/v1/agents/{name}/beliefs", operation_id = "forget", params(Agent),
    request_body(content = Belief, example = json!({"belief": "stock(a, _)"})),
    responses((status = OK, description = "They are gone", body = Removed)))]
pub async fn remove(api: Data<Api>, agent: Agent, payload: Payload) -> Answer<Json<Removed>> {
    let Belief { belief } = body(payload, r#"{"belief": "stock(a, _)"}"#).await?;
    let removed = promptly(agent.forget(literal::pattern(&belief)?)).await?;
    api.quota.release(&agent, removed);
    Ok(Json(Removed { removed }))
}

//! Reading, adding and removing beliefs.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::refusal::{Answer, Cause};
use super::request::{Agent, Example, Paging, Position, within_deadline};
use super::{Api, literal};
use crate::runtime::Query;
use crate::{AgentHandle, Term};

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
pub async fn list(api: &Api, agent: &AgentHandle, paging: Paging) -> Answer<Beliefs> {
    let (offset, limit) = paging.up_to(usize::MAX)?;
    let _turn = api.listing_turn().await?;
    let (page, total) =
        within_deadline(agent.query(|reply| Query::SomeBeliefs(offset, limit, reply))).await?;
    let position = Position::after(offset, page.len(), total);
    let beliefs =
        tokio::task::spawn_blocking(move || page.iter().map(Term::to_string).collect()).await;
    Ok(Beliefs { beliefs: beliefs.map_err(|it| Cause::Unavailable.because(it))?, position })
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Belief {
    /// One literal, as AgentSpeak text.
    belief: String,
}

impl Example for Belief {
    const EXAMPLE: &str = r#"{"belief": "stock(a, 3)"}"#;
}

/// Adds a ground belief, and answers once it is durable.
#[utoipa::path(post, path = "/v1/agents/{name}/beliefs", operation_id = "believe", params(Agent),
    request_body(content = Belief, example = json!({"belief": "stock(a, 3)"})),
    responses((status = OK, description = "It is held", body = Belief)))]
pub async fn add(api: &Api, agent: &AgentHandle, Belief { belief }: Belief) -> Answer<Belief> {
    let belief = literal::belief(&belief)?;
    api.quota.reserve(agent, literal::weight(&belief)).await?;
    within_deadline(agent.believe(belief.clone())).await?;
    Ok(Belief { belief: belief.to_string() })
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
pub async fn remove(api: &Api, agent: &AgentHandle, Belief { belief }: Belief) -> Answer<Removed> {
    let removed = within_deadline(agent.forget(literal::pattern(&belief)?)).await?;
    api.quota.release(agent, removed);
    Ok(Removed { removed })
}

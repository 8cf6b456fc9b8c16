//! The node, its agents, and what each of them is doing.

use std::collections::BTreeMap;

use actix_web::HttpResponse;
use actix_web::web::{self, Data, Json, Query};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Api;
use super::refusal::{Answer, Cause};
use super::request::{Agent, Paging, Position, within_deadline};
use crate::AgentHandle;
use crate::agent::{GoalReport, IntentionReport};
use crate::runtime::{self, Summary};

/// Each has a stack of goals to print, on the agent's own thread.
const MAX_INTENTIONS_SHOWN: usize = 200;

#[derive(Serialize, ToSchema)]
pub struct About {
    version: &'static str,
    /// How agents choose among the options of `learn` plans.
    policy: String,
    /// The kind of each world, by its name.
    worlds: BTreeMap<String, &'static str>,
}

/// What is running.
#[utoipa::path(get, path = "/v1", responses((status = OK, description = "The node", body = About)))]
pub async fn about(api: Data<Api>) -> Json<About> {
    Json(About {
        version: env!("CARGO_PKG_VERSION"),
        policy: api.policy.to_string(),
        worlds: api.world_kinds.clone(),
    })
}

/// Reads the programs again. If any has a mistake, all the old ones go on.
#[utoipa::path(post, path = "/v1/reload",
    responses((status = NO_CONTENT, description = "The new programs are running")))]
pub async fn reload(api: Data<Api>) -> Answer {
    // In a task, so that it is finished even if the caller leaves.
    let reloading = actix::spawn(async move { api.reloader.reload(&api.agents).await });
    reloading.await.map_err(|error| Cause::Unavailable.because(error))??;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Only the names that start with this.
    prefix: Option<String>,
    /// How many to pass over.
    offset: Option<usize>,
    /// The most to give.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct Names {
    agents: Vec<String>,
    #[serde(flatten)]
    position: Position,
}

/// The names of the agents, in the order of their creation.
#[utoipa::path(get, path = "/v1/agents", operation_id = "agents", params(Search),
    responses((status = OK, description = "The names", body = Names)))]
pub async fn list(api: Data<Api>, Query(search): Query<Search>) -> Answer<Json<Names>> {
    let paging = Paging { offset: search.offset, limit: search.limit };
    let (_turn, prefix) = (api.listing_turn().await?, search.prefix.unwrap_or_default());
    let world = api.agents.clone();
    let names = web::block(move || {
        let all = &world.everyone().names;
        let (page, position) = if prefix.is_empty() {
            paging.cut(all)?
        } else {
            paging.cut(Vec::from_iter(all.iter().filter(|it| it.as_str().starts_with(&prefix))))?
        };
        Ok(Json(Names { agents: page.iter().map(|agent| agent.to_string()).collect(), position }))
    });
    names.await.map_err(|error| Cause::Unavailable.because(error))?
}

/// One agent at a glance.
#[utoipa::path(get, path = "/v1/agents/{name}", params(Agent),
    responses((status = OK, description = "The agent", body = Summary)))]
pub async fn summary(agent: &AgentHandle) -> Answer<Summary> {
    within_deadline(agent.query(runtime::Query::Summary)).await
}

#[derive(Serialize, ToSchema)]
pub struct Intentions {
    intentions: Vec<IntentionReport>,
    #[serde(flatten)]
    position: Position,
}

/// An agent's intentions, with their goals and the lines that their plans have reached.
#[utoipa::path(get, path = "/v1/agents/{name}/intentions", params(Agent, Paging),
    responses((status = OK, description = "At most 200 intentions", body = Intentions)))]
pub async fn intentions(agent: &AgentHandle, paging: Paging) -> Answer<Intentions> {
    let (offset, limit) = paging.up_to(MAX_INTENTIONS_SHOWN)?;
    let page = agent.query(|reply| runtime::Query::SomeIntentions(offset, limit, reply));
    let (intentions, total) = within_deadline(page).await?;
    Ok(Intentions { position: Position::after(offset, intentions.len(), total), intentions })
}

#[derive(Serialize, ToSchema)]
pub struct DeclaredGoals {
    goals: Vec<GoalReport>,
    #[serde(flatten)]
    position: Position,
}

/// The declared goals that an agent has adopted, oldest first, with their states.
#[utoipa::path(get, path = "/v1/agents/{name}/goals", params(Agent, Paging),
    responses((status = OK, description = "The goals", body = DeclaredGoals)))]
pub async fn declared_goals(agent: &AgentHandle, paging: Paging) -> Answer<DeclaredGoals> {
    let (goals, position) = paging.cut(within_deadline(agent.goals()).await?)?;
    Ok(DeclaredGoals { goals, position })
}

//! The HTTP API under `/v1`: a file for each subject, and here what they share.

mod agents;
mod beliefs;
mod call;
mod events;
mod feedback;
mod goals;
mod guard;
mod history;
mod learning;
mod limit;
mod literal;
mod openapi;
mod quota;
mod refusal;
mod request;
mod routes;
#[cfg(feature = "cli")]
pub mod routing;
mod world;

use std::collections::BTreeMap;
use std::sync::Arc;

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header;
use actix_web::middleware::Next;
use actix_web::{HttpRequest, ResponseError, web};
use tokio::sync::{Semaphore, SemaphorePermit};

pub use self::guard::Guard;
pub use self::history::keep as keep_history;
use self::limit::Limit;
use self::quota::Quota;
use self::refusal::Answer;
pub use self::routes::routes;
use super::deployment::{Deployment, Running};
use super::reload::Reloader;
use super::worlds::StartedWorld;
use crate::{Policy, World};

/// Far more than people and dashboards ask for at once.
const MAX_READS: u32 = 1_024;
/// Each stream prints every event for itself.
const MAX_STREAMS: u32 = 64;
/// A list of all beliefs, or of all agents, can be large, so only this many are made at once.
const LISTINGS_AT_ONCE: usize = 4;

/// What the routes share.
pub struct Api {
    guard: Guard,
    agents: World,
    /// Those that run on this node.
    worlds: Vec<Arc<StartedWorld>>,
    /// The kind of each of the deployment's worlds, by its name.
    world_kinds: BTreeMap<String, &'static str>,
    policy: Policy,
    reloader: Arc<Reloader>,
    readings: history::Readings,
    quota: Quota,
    goals: Limit,
    reads: Limit,
    streams: Limit,
    listings: Semaphore,
}

impl Api {
    pub fn new(
        guard: Guard,
        deployment: &Deployment,
        running: &Running,
        reloader: Arc<Reloader>,
    ) -> web::Data<Self> {
        web::Data::new(Self {
            guard,
            agents: World::clone(&running.runtime),
            worlds: running.worlds.clone(),
            world_kinds: deployment.worlds.iter().map(|it| (it.name().into(), it.kind)).collect(),
            policy: deployment.learning.policy,
            reloader,
            readings: history::Readings::default(),
            quota: Quota::new(deployment.service.max_beliefs),
            goals: Limit::new(deployment.service.max_goals.get(), "posted goals under way"),
            reads: Limit::new(MAX_READS, "reads under way"),
            streams: Limit::new(MAX_STREAMS, "event streams"),
            listings: Semaphore::new(LISTINGS_AT_ONCE),
        })
    }

    async fn listing_turn(&self) -> Answer<SemaphorePermit<'_>> {
        request::within_deadline(async {
            self.listings.acquire().await.map_err(|_| crate::Error::Stopped)
        })
        .await
    }

    fn of(request: &HttpRequest) -> &Self {
        request.app_data::<web::Data<Self>>().expect("`routes` gives every request the API")
    }
}

/// Stands before every route, those of the probes too.
pub async fn protect(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let mut response = match Api::of(request.request()).guard.admit(request.head()) {
        Ok(()) => next.call(request).await?,
        Err(refusal) => request.into_response(refusal.error_response()),
    };
    let no_sniffing = header::HeaderValue::from_static("nosniff");
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, no_sniffing);
    Ok(response)
}

//! The HTTP API under `/v1`: a file for each subject, and here the table of routes.

mod agents;
mod beliefs;
mod events;
mod feedback;
mod goals;
mod guard;
mod history;
mod learning;
mod literal;
mod openapi;
mod places;
mod quota;
mod refusal;
mod request;
#[cfg(feature = "cli")]
pub mod routing;
mod world;

use std::sync::Arc;

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{Method, header};
use actix_web::middleware::Next;
use actix_web::{HttpRequest, ResponseError, Route, web};
use tokio::sync::{Semaphore, SemaphorePermit};

pub use self::guard::Guard;
pub use self::history::keep as keep_history;
use self::places::Places;
use self::quota::Quota;
use self::refusal::{Answer, Cause};
use super::deployment::{Deployment, Running};
use super::reload::Reloader;
use crate::worlds::RunningWorld;
use crate::{Policy, World};

/// Far more than people and dashboards ask for at once.
const MAX_READS: u32 = 1_024;
/// Feedback passes by an agent's inbox, so it has a bound of its own, of the same size.
const MAX_FEEDBACK: u32 = 10_000;
/// Each stream prints every event for itself.
const MAX_STREAMS: u32 = 64;
/// A list of all beliefs, or of all agents, can be large, so only this many are made at once.
const LISTINGS_AT_ONCE: usize = 4;

/// What the routes share.
pub struct Api {
    guard: Guard,
    agents: World,
    world: Option<Arc<dyn RunningWorld>>,
    policy: Policy,
    reloader: Arc<Reloader>,
    past: history::Past,
    quota: Quota,
    goals: Places,
    feedback: Places,
    reads: Places,
    streams: Places,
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
            world: running.world.clone(),
            policy: deployment.learning.policy,
            reloader,
            past: history::Past::default(),
            quota: Quota::new(deployment.service.max_beliefs),
            goals: Places::new(deployment.service.max_goals.get(), "posted goals under way"),
            feedback: Places::new(MAX_FEEDBACK, "feedback requests under way"),
            reads: Places::new(MAX_READS, "reads under way"),
            streams: Places::new(MAX_STREAMS, "event streams"),
            listings: Semaphore::new(LISTINGS_AT_ONCE),
        })
    }

    async fn listing_turn(&self) -> Answer<SemaphorePermit<'_>> {
        request::promptly(async {
            self.listings.acquire().await.map_err(|_| crate::Error::Stopped)
        })
        .await
    }

    fn of(request: &HttpRequest) -> &Self {
        request.app_data::<web::Data<Self>>().expect("`routes` gives every request the API")
    }
}

/// Paths are tried in this order, so the busiest come first.
fn table() -> Vec<(&'static str, Vec<(Method, Route)>)> {
    macro_rules! methods {
        ($($method:ident $handler:path),+) => {
            vec![$((Method::$method, web::method(Method::$method).to($handler))),+]
        };
    }
    vec![
        ("/v1/agents/{name}/goals", methods![POST goals::post, GET agents::declared_goals]),
        (
            "/v1/agents/{name}/beliefs",
            methods![GET beliefs::list, POST beliefs::add, DELETE beliefs::remove],
        ),
        ("/v1/agents/{name}/feedback", methods![POST feedback::post]),
        ("/v1/agents/{name}/goals/{id}", methods![GET goals::status]),
        ("/v1/agents/{name}/rules", methods![GET learning::rules]),
        ("/v1/agents/{name}/plans", methods![GET learning::plans]),
        ("/v1/agents/{name}/plans/{plan}/learning", methods![DELETE learning::reset]),
        ("/v1/agents/{name}/decisions", methods![GET learning::decisions]),
        ("/v1/agents/{name}/history", methods![GET history::show]),
        ("/v1/agents/{name}/intentions", methods![GET agents::intentions]),
        ("/v1/agents/{name}", methods![GET agents::summary]),
        ("/v1/agents", methods![GET agents::list]),
        ("/v1/events", methods![GET events::stream]),
        ("/v1/world", methods![GET world::state]),
        ("/v1/world/changes", methods![POST world::change]),
        ("/v1/reload", methods![POST agents::reload]),
        ("/v1/openapi.json", methods![GET openapi::document]),
        ("/v1", methods![GET agents::about]),
    ]
}

pub fn routes(api: &web::Data<Api>, routes: &mut web::ServiceConfig) {
    let unknown = async || {
        Cause::NotFound.because("there is no such route; /v1/openapi.json has all").error_response()
    };
    let query = web::QueryConfig::default()
        .error_handler(|error, _| Cause::BadRequest.because(error).into());
    routes.app_data(api.clone()).app_data(query).default_service(web::to(unknown));
    for (path, methods) in table() {
        let allowed: Vec<_> = methods.iter().map(|(method, _)| method.as_str()).collect();
        let resource = web::resource(path).default_service(other_method(allowed.join(", ")));
        routes.service(methods.into_iter().fold(resource, |all, (_, route)| all.route(route)));
    }
}

fn other_method(allowed: String) -> Route {
    web::to(move || {
        let refusal = Cause::MethodNotAllowed.because(format!("this route takes {allowed}"));
        let response = actix_web::Responder::customize(refusal.error_response());
        std::future::ready(response.insert_header((header::ALLOW, allowed.clone())))
    })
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

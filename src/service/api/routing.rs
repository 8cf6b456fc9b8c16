//! In a cluster: taking each call to the shard that it is about, on this node or another.

use std::rc::Rc;
use std::time::{Duration, Instant};

use actix_web::ResponseError;
use actix_web::body::BoxBody;
use actix_web::dev::{Extensions, ServiceRequest, ServiceResponse};
use actix_web::middleware::Next;
use actix_web::web::Data;

use super::Api;
use super::call::{Call, Reply};
use super::refusal::{Answer, Cause};
use crate::cluster::{Layout, Service, Shard, Unanswered};
use crate::service::probes::{verdict, why_not_ready, why_unhealthy};
use crate::term::Symbol;

pub type Node = crate::cluster::Node<Data<Api>>;

/// How long a call waits for its agent to have an owner: more than a handover may take.
const OWNER_DEADLINE: Duration = Duration::from_secs(20);
const OWNER_PAUSE: Duration = Duration::from_millis(50);

impl Service for Data<Api> {
    type Request = Call;
    type Response = Answer<Reply>;

    async fn answer(&self, call: Call) -> Answer<Reply> {
        self.perform(call).await
    }
}

impl Call {
    /// `None` if it is about nothing that the cluster has.
    pub fn shard(&self, layout: &Layout) -> Option<Shard> {
        match self {
            _ if layout.together => Some(0),
            Self::Agent(name, _) => layout.home(&Symbol::new(name)),
            Self::WorldStates | Self::ChangeWorld(..) => None,
        }
    }
}

pub async fn call_owner(node: &Node, shard: Shard, call: Call) -> Answer<Reply> {
    let begun = Instant::now();
    while begun.elapsed() < OWNER_DEADLINE {
        if let Some(api) = node.local(shard) {
            return api.perform(call).await;
        }
        match node.call(shard, &call).await {
            Ok(answer) => return answer,
            Err(Unanswered::NotTaken) => tokio::time::sleep(OWNER_PAUSE).await,
            Err(Unanswered::Unknown) => {
                let why = node.isolation().unwrap_or("the agent's node fell silent");
                let message = format!("{why}; the request may have been carried out");
                return Err(Cause::Unavailable.because(message));
            }
        }
    }
    let why = node.isolation().unwrap_or("no node took the request");
    Err(Cause::Unavailable.because(format!("{why}; after {OWNER_DEADLINE:?}, nothing was done")))
}

/// Stands before the routes. It fails a probe for what is wrong with the node or its shards, and
/// gives the stream of events the shard that has all agents.
pub async fn check_node(
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let node = request.app_data::<Data<Node>>().expect("the app is given the node").clone();
    let fault = match request.match_info().as_str() {
        "/healthz" => node.health().iter().find_map(why_unhealthy),
        "/readyz" => node
            .isolation()
            .map(Into::into)
            .or_else(|| node.health().iter().find_map(why_not_ready)),
        "/v1/events" => {
            let Some(api) = node.local(0).filter(|_| node.layout.together) else {
                let why = "only a node that runs all of the agents has events";
                return Ok(request.into_response(Cause::NotFound.because(why).error_response()));
            };
            let mut data = Extensions::new();
            data.insert(api);
            request.add_data_container(Rc::new(data));
            None
        }
        _ => None,
    };
    match fault {
        Some(_) => Ok(request.into_response(verdict(fault, ""))),
        None => next.call(request).await,
    }
}

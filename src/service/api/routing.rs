//! In a cluster: taking each request to the shard that it is about, on this node or another.

use std::rc::Rc;
use std::time::{Duration, Instant};

use actix_web::body::BoxBody;
use actix_web::dev::{Extensions, ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::middleware::Next;
use actix_web::web::{Bytes, Data, Payload};
use actix_web::{HttpResponse, ResponseError};

use super::refusal::{Answer, Cause};
use super::{Api, request};
use crate::cluster::{Layout, Shard, Unanswered};
use crate::service::probes::{blockage, unreadiness, verdict};
use crate::term::Symbol;

type Node = crate::cluster::Node<Data<Api>>;

/// How long a request waits for its agent to have an owner: more than a handover may take.
const OWNER_DEADLINE: Duration = Duration::from_secs(20);
const OWNER_PAUSE: Duration = Duration::from_millis(50);
/// Marks a request that has been passed on once, and must not be again.
const FORWARDED: &str = "conatus-forwarded";
const REQUEST_HEADERS: [&str; 2] = ["authorization", "idempotency-key"];
const RESPONSE_HEADERS: [&str; 4] = ["content-type", "retry-after", "allow", "www-authenticate"];
/// More than any route sends.
const MAX_HEADERS: usize = 16;

/// Stands between the guard and the routes.
pub async fn route(
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let node = request.app_data::<Data<Node>>().expect("the app is given the node").clone();
    match answer_elsewhere(&node, &mut request).await.transpose() {
        Some(answer) => Ok(request.into_response(answer.unwrap_or_else(|it| it.error_response()))),
        None => next.call(request).await,
    }
}

fn shard_of(layout: &Layout, path: &str) -> Option<Shard> {
    match path.split('/').collect::<Vec<_>>()[..] {
        ["", "v1", "agents", _, ..] | ["", "v1", "world" | "events", ..] if layout.together => {
            Some(0)
        }
        ["", "v1", "agents", name, ..] => layout.home(&Symbol::new(name)),
        _ => None,
    }
}

/// What a probe must fail for, beyond what it sees by itself.
fn trouble(node: &Node, path: &str) -> Option<String> {
    match path {
        "/healthz" => node.health().iter().find_map(blockage),
        "/readyz" => {
            node.isolation().map(Into::into).or_else(|| node.health().iter().find_map(unreadiness))
        }
        _ => None,
    }
}

/// The answer, or `None` once the request has been made ready for this node's own routes.
async fn answer_elsewhere(
    node: &Node,
    request: &mut ServiceRequest,
) -> Answer<Option<HttpResponse>> {
    let path = request.match_info().as_str();
    if let Some(trouble) = trouble(node, path) {
        return Ok(Some(verdict(Some(trouble), "")));
    }
    let shard = shard_of(&node.layout, path);
    if path == "/v1/events" && shard.and_then(|shard| node.local(shard)).is_none() {
        return Err(Cause::NotFound.because("only a node that runs all of the agents has events"));
    }
    let Some(shard) = shard else { return Ok(None) };
    let payload = request.extract::<Payload>().await.map_err(|it| Cause::BadRequest.because(it))?;
    let (body, begun) = (request::bytes(payload).await?, Instant::now());
    while begun.elapsed() < OWNER_DEADLINE {
        if let Some(api) = node.local(shard) {
            let mut data = Extensions::new();
            data.insert(api);
            request.add_data_container(Rc::new(data));
            request.set_payload(body.into());
            return Ok(None);
        }
        if request.headers().contains_key(FORWARDED) {
            return Ok(Some(HttpResponse::new(StatusCode::MISDIRECTED_REQUEST)));
        }
        let response = node.call(shard, spell(request, &body)).await;
        match response.and_then(|bytes| parse(bytes.into()).ok_or(Unanswered::Unknown)) {
            Ok(it) if it.status() != StatusCode::MISDIRECTED_REQUEST => return Ok(Some(it)),
            Ok(_) | Err(Unanswered::NotTaken) => {}
            Err(Unanswered::Unknown) => {
                let why = node.isolation().unwrap_or("the agent's node fell silent");
                let message = format!("{why}; the request may have been carried out");
                return Err(Cause::Unavailable.because(message));
            }
        }
        tokio::time::sleep(OWNER_PAUSE).await;
    }
    let why = node.isolation().unwrap_or("no node took the request");
    Err(Cause::Unavailable.because(format!("{why}; after {OWNER_DEADLINE:?}, nothing was done")))
}

/// The request as the owner's port is to get it.
fn spell(request: &ServiceRequest, body: &[u8]) -> Vec<u8> {
    let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
    let (method, length) = (request.method(), body.len());
    let mut bytes = Vec::from(format!(
        "{method} {target} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\
         {FORWARDED}: 1\r\ncontent-length: {length}\r\n"
    ));
    for name in REQUEST_HEADERS {
        if let Some(value) = request.headers().get(name) {
            bytes.extend([name.as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
        }
    }
    [&bytes[..], b"\r\n", body].concat()
}

/// The owner's response, unless a part of it was lost.
fn parse(bytes: Bytes) -> Option<HttpResponse> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) = head.parse(&bytes).ok()? else { return None };
    let mut response = HttpResponse::build(StatusCode::from_u16(head.code?).ok()?);
    let (body, is_refused) = (bytes.slice(start..), head.code == Some(405));
    for header in head.headers.iter() {
        let is_cut = || header.value != body.len().to_string().as_bytes();
        // The refusal of a HEAD request has a length and no body.
        if header.name == "content-length" && is_cut() && !is_refused {
            return None;
        } else if RESPONSE_HEADERS.contains(&header.name) {
            response.insert_header((header.name, header.value));
        }
    }
    Some(response.body(body))
}

//! The stream of events, as server-sent events.

use std::convert::Infallible;
use std::io::Write;
use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::http::header;
use actix_web::web::{Bytes, Data, Query};
use futures_util::{FutureExt, StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::broadcast::error::RecvError;
use utoipa::IntoParams;

use super::Api;
use super::refusal::{Answer, Cause};
use crate::World;
use crate::runtime::{Event, Listener};

/// Only a write finds out that a reader has gone, so a quiet stream sends a comment this often.
const HEARTBEAT: Duration = Duration::from_secs(5);
const COMMENT: Bytes = Bytes::from_static(b":\n\n");
/// Events that are ready go out together, up to about this much.
const CHUNK_BYTES: usize = 16 << 10;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// Leaves out what is about other agents.
    agent: Option<String>,
    /// Any of `goal`, `episode`, `print`, `noticed` and `change`, with commas between.
    kinds: Option<String>,
}

struct Reader {
    agents: World,
    listener: Listener,
    agent: Option<String>,
    kinds: Vec<&'static str>,
    _permit: OwnedSemaphorePermit,
}

/// What happens from now on. A reader that falls behind gets `missed`, with how many it lost.
#[utoipa::path(get, path = "/v1/events", operation_id = "events", params(Filter), responses(
    (status = OK, description = "Server-sent events", content_type = "text/event-stream", body = String)))]
pub async fn stream(api: Data<Api>, Query(Filter { agent, kinds }): Query<Filter>) -> Answer {
    agent.as_deref().map(|name| api.agents.agent(name)).transpose()?;
    let kinds =
        kinds.map_or(Ok(Event::KINDS.into()), |list| list.split(',').map(kind).collect())?;
    let _permit = api.streams.take(1)?;
    let (agents, listener) = (api.agents.clone(), api.agents.events().listen());
    let chunks = stream::unfold(Reader { agents, listener, agent, kinds, _permit }, Reader::next);
    Ok(HttpResponse::Ok()
        .content_type("text/event-stream")
        .insert_header((header::CACHE_CONTROL, "no-store"))
        .streaming(stream::iter([COMMENT]).chain(chunks).map(Ok::<_, Infallible>)))
}

fn kind(name: &str) -> Answer<&'static str> {
    Event::KINDS.into_iter().find(|kind| *kind == name.trim()).ok_or_else(|| {
        Cause::BadRequest.because(format!("`{name}` is not one of {}", Event::KINDS.join(", ")))
    })
}

impl Reader {
    async fn next(mut self) -> Option<(Bytes, Self)> {
        let agents = self.agents.clone();
        tokio::select! {
            chunk = tokio::time::timeout(HEARTBEAT, self.chunk()) => {
                Some((chunk.unwrap_or(COMMENT), self))
            }
            _ = agents.stopped() => None,
        }
    }

    /// Waits for one event that is wanted, and adds those that are ready behind it.
    async fn chunk(&mut self) -> Bytes {
        let mut chunk = Vec::new();
        while chunk.len() < CHUNK_BYTES {
            let next = self.listener.events.recv();
            match if chunk.is_empty() { Some(next.await) } else { next.now_or_never() } {
                Some(Ok(event)) if self.wants(&event) => {
                    write(&mut chunk, event.subject().0, &event)
                }
                Some(Ok(_)) => {}
                Some(Err(RecvError::Lagged(count))) => {
                    let missed = serde_json::json!({ "event": "missed", "count": count });
                    write(&mut chunk, "missed", &missed);
                }
                Some(Err(RecvError::Closed)) | None => break,
            }
        }
        chunk.into()
    }

    fn wants(&self, event: &Event) -> bool {
        let (kind, about) = event.subject();
        let agents = self.agent.as_ref().zip(about);
        self.kinds.contains(&kind) && agents.is_none_or(|(wanted, about)| wanted == about.as_str())
    }
}

/// JSON has no line break, so nothing in an event can pass for another.
fn write(chunk: &mut Vec<u8>, kind: &str, data: &impl Serialize) {
    let data = serde_json::to_string(data).unwrap_or_default();
    let _ = write!(chunk, "event: {kind}\ndata: {data}\n\n");
}

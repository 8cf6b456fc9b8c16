//! Requests for a shard that another node runs. They go over NATS, so nodes need no way to each other.

use std::sync::Arc;
use std::time::Duration;

use async_nats::StatusCode;
use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::nats::{MAX_PART_BYTES, Nats};
use super::table::{LEASE, NodeId};
use super::{NatsError, Shard};
use crate::store::{decode, encode};

/// How many calls a node works on at once. It refuses more, and their callers try again.
const MAX_CALLS: usize = 10_000;
/// How often a node says that it is still at work on a call.
const WORKING_PERIOD: Duration = Duration::from_millis(500);

/// The first byte of each reply. A part with nothing after that shows that the node lives.
const PART: u8 = 0;
const LAST_PART: u8 = 1;
const NOT_TAKEN: u8 = 2;

/// What answers the requests for one shard.
pub trait Service: Clone + Send + Sync + 'static {
    /// It travels as JSON, since it may hold any JSON value.
    type Request: Serialize + DeserializeOwned + Send;
    type Response: Serialize + DeserializeOwned + Send;

    fn answer(&self, request: Self::Request) -> impl Future<Output = Self::Response> + Send;
}

/// Why a call has no response.
pub enum Unanswered {
    /// Nothing was done, so it is safe to call again.
    NotTaken,
    /// The node fell silent, and may have carried the request out.
    Unknown,
}

pub async fn call<S: Service>(
    nats: &Nats,
    node: NodeId,
    shard: Shard,
    request: &S::Request,
) -> Result<S::Response, Unanswered> {
    let (client, inbox, mut response) = (&nats.client, nats.client.new_inbox(), Vec::new());
    let send = async {
        let request = serde_json::to_vec(&(shard, request))?;
        let replies = client.subscribe(inbox.clone()).await?;
        client.publish_with_reply(nats.subject("calls", node), inbox, request.into()).await?;
        Ok::<_, NatsError>(replies)
    };
    let mut replies =
        timeout(LEASE, send).await.ok().and_then(Result::ok).ok_or(Unanswered::NotTaken)?;
    while let Ok(Some(reply)) = timeout(LEASE, replies.next()).await {
        match &reply.payload[..] {
            _ if reply.status == Some(StatusCode::NO_RESPONDERS) => {
                return Err(Unanswered::NotTaken);
            }
            [NOT_TAKEN] => return Err(Unanswered::NotTaken),
            [PART, bytes @ ..] => response.extend(bytes),
            [LAST_PART, bytes @ ..] => {
                response.extend(bytes);
                return decode(&response).ok_or(Unanswered::Unknown);
            }
            _ => break,
        }
    }
    Err(Unanswered::Unknown)
}

/// Answers the calls for this node. `find` gives the service of a shard that it runs.
pub async fn answer<S: Service>(
    nats: Nats,
    node: NodeId,
    find: impl Fn(Shard) -> Option<S>,
) -> Result<(), NatsError> {
    let mut calls = nats.client.subscribe(nats.subject("calls", node)).await?;
    let permits = Arc::new(Semaphore::new(MAX_CALLS));
    while let Some(call) = calls.next().await {
        let (Some(caller), client) = (call.reply, nats.client.clone()) else { continue };
        let taken = serde_json::from_slice(&call.payload).ok().and_then(|(shard, request)| {
            Some((find(shard)?, request, permits.clone().try_acquire_owned().ok()?))
        });
        tokio::spawn(async move {
            let reply = |kind, bytes: &[u8]| {
                client.publish(caller.clone(), [&[kind], bytes].concat().into())
            };
            let Some((service, request, _permit)) = taken else {
                return reply(NOT_TAKEN, &[]).await;
            };
            let mut work = std::pin::pin!(service.answer(request));
            let response = loop {
                match timeout(WORKING_PERIOD, &mut work).await {
                    Ok(response) => break encode(&response),
                    Err(_) => reply(PART, &[]).await?,
                }
            };
            let mut parts = response.chunks(MAX_PART_BYTES).peekable();
            while let Some(part) = parts.next() {
                reply(if parts.peek().is_some() { PART } else { LAST_PART }, part).await?;
            }
            Ok(())
        });
    }
    Ok(())
}

//! HTTP requests for another node. They go whole over NATS, and the owner puts them to its own
//! port, so nodes need no way to each other and every route works as it does on a lone node.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use async_nats::{StatusCode, Subject};
use futures_util::StreamExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::NatsError;
use super::nats::{MAX_PART_BYTES, Nats};
use super::table::{LEASE, NodeId};

/// Each takes two file descriptors, of which a process may have as few as 1,024.
const MAX_CALLS: usize = 400;
/// How often a node says that it is still at work on a call.
const WORKING_PERIOD: Duration = Duration::from_millis(500);

/// The first byte of each reply. A part with nothing after that shows that the node lives.
const PART: u8 = 0;
const END: u8 = 1;
const NOT_TAKEN: u8 = 2;

/// Why a call has no response.
pub enum Unanswered {
    /// Nothing was done, so it is safe to call again.
    NotTaken,
    /// The node fell silent, and may have carried the request out.
    Unknown,
}

pub async fn call(nats: &Nats, node: NodeId, request: Vec<u8>) -> Result<Vec<u8>, Unanswered> {
    let (client, inbox, mut response) = (&nats.client, nats.client.new_inbox(), Vec::new());
    let send = async {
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
            [END] => return Ok(response),
            _ => break,
        }
    }
    Err(Unanswered::Unknown)
}

/// Answers the calls for this node, whose HTTP server listens at `address`.
pub async fn answer(nats: Nats, node: NodeId, mut address: SocketAddr) -> Result<(), NatsError> {
    if address.ip().is_unspecified() {
        let is_old = address.is_ipv4();
        address.set_ip(if is_old {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    let mut calls = nats.client.subscribe(nats.subject("calls", node)).await?;
    let places = Arc::new(Semaphore::new(MAX_CALLS));
    while let Some(call) = calls.next().await {
        let (client, place) = (nats.client.clone(), places.clone().try_acquire_owned());
        let Some(caller): Option<Subject> = call.reply else { continue };
        tokio::spawn(async move {
            let reply = |bytes: Vec<u8>| client.publish(caller.clone(), bytes.into());
            let Ok(_place) = place else { return Ok(reply(vec![NOT_TAKEN]).await?) };
            let Ok(mut server) = TcpStream::connect(address).await else {
                return Ok(reply(vec![NOT_TAKEN]).await?);
            };
            server.write_all(&call.payload).await?;
            let mut server = server.take(0);
            loop {
                let mut part = vec![PART];
                server.set_limit(MAX_PART_BYTES as u64);
                let read = timeout(WORKING_PERIOD, server.read_to_end(&mut part)).await;
                reply(part).await?;
                if read.ok().transpose()?.is_some() && server.limit() > 0 {
                    return Ok::<_, NatsError>(reply(vec![END]).await?);
                }
            }
        });
    }
    Ok(())
}

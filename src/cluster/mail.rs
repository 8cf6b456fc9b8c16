//! Messages and shared episodes between shards: in order, and never twice.
//!
//! Each message has a stamp that rises along its lane, from one shard to another. The sender repeats a
//! batch until it is acknowledged. The receiver stores the lane's highest stamp before it delivers,
//! so neither it nor a successor takes a message again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_nats::{Message, Subscriber};
use futures_util::StreamExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::layout::SHARDS;
use super::log::Log;
use super::meters::Meters;
use super::nats::{MAX_PART_BYTES, Nats};
use super::{NatsError, Shard};
use crate::World;
use crate::agent::{Congestion, Input, Undelivered};
use crate::runtime::{CROWDED_INBOX, FULL_INBOX};
use crate::store::{Backend, Key, Section, TraceRecord, decode, encode};
use crate::term::{Symbol, Term};

/// The owner of the mail's own records in a shard's store. No agent can have this name.
pub const OWNER: &str = "{mail}";
/// A batch is closed once it has this much.
const BATCH_BYTES: usize = 128 << 10;
const MAX_MESSAGE_BYTES: usize = 512 << 10;
const _: () = assert!(BATCH_BYTES + MAX_MESSAGE_BYTES < MAX_PART_BYTES);
/// A lane holds as many requests as an inbox, and slows its senders down as one does.
const FULL_LANE: usize = FULL_INBOX;
const CROWDED_LANE: usize = CROWDED_INBOX;
/// Past this, a lane refuses answers too.
const MAX_LANE_BYTES: usize = 16 << 20;
/// The wait before a shard that did not answer is tried again.
const RESEND_PAUSE: Duration = Duration::from_millis(100);
const FULL_INBOX_PAUSE: Duration = Duration::from_millis(2);

/// The sender's fence, and a count.
type Stamp = (u64, u64);

#[derive(Serialize, Deserialize)]
pub enum Content {
    Input(Input),
    /// Format 1 left these among its unsent mail. They name plans in its way, and are passed over.
    Format1Episode(Vec<Format1Choice>),
    Episode(TraceRecord),
}

/// The options, the one chosen, the parent, whether it was foreseen, and its outcome.
type Format1Choice = (Vec<(Format1Plan, Vec<Term>)>, usize, Option<usize>, bool, Option<bool>);
/// The id, label, goal, features, arity and `commit`.
type Format1Plan = (u64, String, String, Vec<String>, usize, bool);

#[derive(Default)]
struct Queue {
    /// Encoded, and kept until they are acknowledged.
    messages: VecDeque<Vec<u8>>,
    bytes: usize,
    count: u64,
}

#[derive(Default)]
struct Lane {
    queue: Mutex<Queue>,
    filled: Notify,
}

fn key(item: &[u8]) -> Key {
    Key { owner: OWNER.into(), section: Section::World, item: item.into() }
}

/// What one shard has yet to get to the others.
pub struct Outbox {
    from: Shard,
    fence: u64,
    lanes: [Lane; SHARDS as usize],
    meters: Meters,
}

impl Outbox {
    /// It starts with what the last owner left unsent.
    pub fn new(from: Shard, fence: u64, log: &Log, meters: Meters) -> Result<Self, NatsError> {
        let outbox = Self { from, fence, lanes: Default::default(), meters };
        for (_, left) in log.read(OWNER, Section::World)?.iter().filter(|(item, _)| item.is_empty())
        {
            let left: Vec<Vec<Vec<u8>>> = decode(left).ok_or("the unsent mail is damaged")?;
            for (lane, messages) in outbox.lanes.iter().zip(left) {
                messages.into_iter().for_each(|it| outbox.push(&mut lane.queue.lock(), it));
            }
        }
        Ok(outbox)
    }

    /// Stores what is unsent, for the next owner.
    pub async fn store_unsent(&self, log: &Log) -> Result<(), NatsError> {
        let left: Vec<_> = self.lanes.iter().map(|it| it.queue.lock().messages.clone()).collect();
        log.write([(key(&[]), Some(encode(&left)))].into()).await
    }

    pub fn post(
        &self,
        shard: Shard,
        to: &Symbol,
        content: &Content,
    ) -> Result<Congestion, Undelivered> {
        let lane = &self.lanes[usize::from(shard)];
        let mut queue = lane.queue.lock();
        let is_answer = matches!(content, Content::Input(input) if !input.is_request());
        if queue.bytes >= MAX_LANE_BYTES || (queue.messages.len() >= FULL_LANE && !is_answer) {
            return Err(Undelivered::InboxFull);
        }
        queue.count += 1;
        let message = encode(&((self.fence, queue.count), to, content));
        if message.len() > MAX_MESSAGE_BYTES {
            return Err(Undelivered::TooLarge);
        }
        self.push(&mut queue, message);
        lane.filled.notify_one();
        Ok(if queue.messages.len() < CROWDED_LANE {
            Congestion::Clear
        } else {
            Congestion::Crowded
        })
    }

    fn push(&self, queue: &mut Queue, message: Vec<u8>) {
        queue.bytes += message.len();
        queue.messages.push_back(message);
        self.meters.mail_waiting.inc();
    }

    /// Sends one lane's messages, for as long as it is polled.
    pub async fn carry(self: Arc<Self>, nats: Nats, to: Shard) {
        let (lane, subject) = (&self.lanes[usize::from(to)], nats.subject("mail", to));
        loop {
            let (mut batch, mut count) = (vec![self.from], 0);
            for message in &lane.queue.lock().messages {
                if batch.len() >= BATCH_BYTES {
                    break;
                }
                batch.extend(message);
                count += 1;
            }
            let bytes = batch.len() - 1;
            if count == 0 {
                lane.filled.notified().await;
            } else if nats.client.request(subject.clone(), batch.into()).await.is_ok() {
                let mut queue = lane.queue.lock();
                queue.messages.drain(..count);
                queue.bytes -= bytes;
                self.meters.mail_waiting.sub(count as i64);
            } else {
                sleep(RESEND_PAUSE).await;
            }
        }
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        let left: usize = self.lanes.iter().map(|lane| lane.queue.lock().messages.len()).sum();
        self.meters.mail_waiting.sub(left as i64);
    }
}

/// Where the other shards' messages come in.
pub struct Receiver {
    nats: Nats,
    log: Log,
    world: World,
    meters: Meters,
    /// The highest stamp taken from each shard, locked while a batch of its is being delivered.
    taken: [tokio::sync::Mutex<Stamp>; SHARDS as usize],
}

impl Receiver {
    pub fn new(nats: Nats, log: Log, world: World, meters: Meters) -> Result<Self, NatsError> {
        let mut taken = [Stamp::default(); SHARDS as usize];
        for (item, stamp) in log.read(OWNER, Section::World)? {
            if let Some(taken) = item.first().and_then(|&from| taken.get_mut(usize::from(from))) {
                *taken = decode(&stamp).ok_or("a mail stamp is damaged")?;
            }
        }
        Ok(Self { nats, log, world, meters, taken: taken.map(Into::into) })
    }

    /// Takes batches until `closing` ends, and then finishes those that it has begun.
    pub async fn serve(self, batches: Subscriber, closing: impl Future) {
        let (receiving, mut deliveries) = (Arc::new(self), JoinSet::new());
        let mut batches = Box::pin(batches.take_until(closing));
        while let Some(batch) = batches.next().await {
            while deliveries.try_join_next().is_some() {}
            let receiving = receiving.clone();
            deliveries.spawn(async move {
                if let Err(error) = receiving.take(batch).await {
                    tracing::debug!("a batch of mail will have to come again: {error}");
                }
            });
        }
        drop(batches);
        while deliveries.join_next().await.is_some() {}
    }

    async fn take(&self, batch: Message) -> Result<(), NatsError> {
        let (&from, mut rest) = batch.payload.split_first().ok_or("it is empty")?;
        let mut taken = self.taken.get(usize::from(from)).ok_or("it has no sender")?.try_lock()?;
        let mut messages: Vec<(Stamp, Symbol, Content)> = Vec::new();
        while !rest.is_empty() {
            let (message, after) = postcard::take_from_bytes(rest)?;
            messages.push(message);
            rest = after;
        }
        messages.retain(|(stamp, ..)| *stamp > *taken);
        if let Some(&(last, ..)) = messages.last() {
            self.log.write([(key(&[from]), Some(encode(&last)))].into()).await?;
            *taken = last;
        }
        self.meters.mail_received.inc_by(messages.len() as u64);
        for (_, to, content) in messages {
            match content {
                Content::Episode(record) if record.is_sound(0) => {
                    self.world.teach(&to, record.trace())
                }
                Content::Episode(_) | Content::Format1Episode(_) => {
                    tracing::debug!(agent = %to, "an episode from another shard is passed over");
                }
                Content::Input(input) => {
                    while self.world.deliver(&to, input.clone()) == Err(Undelivered::InboxFull) {
                        sleep(FULL_INBOX_PAUSE).await;
                    }
                }
            }
        }
        drop(taken);
        let reply = batch.reply.ok_or("it has no return address")?;
        Ok(self.nats.client.publish(reply, Vec::new().into()).await?)
    }
}

#[cfg(test)]
#[test]
fn an_episode_of_format_1_is_read_to_its_end() {
    // One choice of one option: plan 7, `p` for `g/1` with the feature `X`, at the value `[]`.
    let episode = b"\x01\x01\x01\x07\x01p\x03g/1\x01\x01X\x01\x00\x01\x01\x04\x00\x00\x00\x01\x01";
    assert!(
        matches!(decode(episode), Some(Content::Format1Episode(choices)) if choices.len() == 1)
    );
}

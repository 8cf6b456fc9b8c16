//! A shard's store: a log of commits on one JetStream subject, and its outcome in memory.
//!
//! Every append names the sequence number of the one before. A new owner begins by appending, so
//! from then on the server itself refuses whatever the old one sends.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_nats::jetstream::message::StreamMessage;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::nats::{MAX_PART_BYTES, Nats, found};
use super::{NatsError, Shard};
use crate::store::{Backend, Key, Records, Section, StoreError, Writes, decode, encode};

/// Reading a record back takes a round trip, in which about so many bytes could have come.
const RECORD_WEIGHT_BYTES: usize = 16 << 10;
/// A log is replaced by a snapshot when it outweighs both this and its last snapshot.
const MIN_LOG_BYTES: usize = 1 << 20;

/// All the records of a store.
#[derive(Clone, Default)]
pub struct Contents(Arc<Mutex<BTreeMap<Key, Vec<u8>>>>);

impl Contents {
    pub fn contents(&self) -> Writes {
        self.0.lock().iter().map(|(key, value)| (key.clone(), Some(value.clone()))).collect()
    }

    pub fn apply(&self, writes: Writes) {
        let mut records = self.0.lock();
        for (key, value) in writes {
            match value {
                Some(value) => records.insert(key, value),
                None => records.remove(&key),
            };
        }
    }
}

impl Backend for Contents {
    fn place(&self) -> &str {
        "NATS"
    }

    fn owners(&self) -> Result<Vec<String>, StoreError> {
        let mut owners: Vec<_> = self.0.lock().keys().map(|key| key.owner.clone()).collect();
        owners.dedup();
        Ok(owners)
    }

    fn read(&self, owner: &str, section: Section) -> Result<Records, StoreError> {
        let records = self.0.lock();
        let from = records.range(Key { owner: owner.into(), section, item: Vec::new() }..);
        let own = from.take_while(|(key, _)| key.owner == owner && key.section == section);
        Ok(own.map(|(key, value)| (key.item.clone(), value.clone())).collect())
    }

    fn commit(&self, writes: &Writes) -> Result<(), StoreError> {
        self.apply(writes.clone());
        Ok(())
    }

    fn close(&self) {}
}

/// Starts each record. A commit counts only once all of its parts are there, in order.
#[derive(Serialize, Deserialize)]
struct Head {
    fence: u64,
    part: usize,
    parts: usize,
    /// Whether the commit takes the place of all before it.
    snapshot: bool,
}

fn split(record: &StreamMessage) -> Result<(Head, &[u8]), NatsError> {
    postcard::take_from_bytes(&record.payload).map_err(|_| damaged(record))
}

fn damaged(record: &StreamMessage) -> NatsError {
    format!("record {} of {} is damaged", record.sequence, record.subject).into()
}

/// What a shard's log comes to, and its weight. It must reach the record `known`, and its owner may
/// be writing meanwhile.
pub async fn replay(nats: &Nats, shard: Shard, known: u64) -> Result<(Contents, usize), NatsError> {
    let subject = nats.subject("state", shard);
    let (mut image, mut weight, mut from) = (Contents::default(), 0, 1);
    let (mut commit, mut next_part) = (Vec::new(), 0);
    while let Some(record) =
        found(nats.state.get_first_raw_message_by_subject(&subject, from).await)?
    {
        let (head, bytes) = split(&record)?;
        (from, weight) = (record.sequence + 1, weight + RECORD_WEIGHT_BYTES + bytes.len());
        // What went before may have been cut short by a crash, or purged under the reader.
        if head.part != next_part {
            (commit, next_part) = (Vec::new(), 0);
        }
        if head.part == next_part {
            commit.extend(bytes);
            next_part += 1;
        }
        if next_part == head.parts {
            if head.snapshot {
                (image, weight) = (Contents::default(), 0);
            }
            image.apply(decode(&commit).ok_or_else(|| damaged(&record))?);
            (commit, next_part) = (Vec::new(), 0);
        }
    }
    // A server that has just become leader may not have applied all of the log yet.
    if from <= known {
        return Err(format!("{subject} ends before its record {known}").into());
    }
    Ok((image, weight))
}

/// The end of the log, as its owner knows it.
#[derive(Default)]
struct Tail {
    sequence: u64,
    /// Of all since the last snapshot.
    weight: usize,
    snapshot_bytes: usize,
}

#[derive(Clone)]
pub struct Log {
    nats: Nats,
    subject: String,
    fence: u64,
    pub image: Contents,
    tail: Arc<tokio::sync::Mutex<Tail>>,
    /// Set once it takes no more writes.
    pub closed: watch::Sender<bool>,
}

impl Log {
    /// Shuts out all owners with a lower fence, and then reads what they left.
    pub async fn claim(nats: &Nats, shard: Shard, fence: u64) -> Result<Self, NatsError> {
        let mut log = Self {
            nats: nats.clone(),
            subject: nats.subject("state", shard),
            fence,
            image: Contents::default(),
            tail: Arc::default(),
            closed: watch::Sender::new(false),
        };
        log.write(Writes::new()).await?;
        let claim = log.tail.lock().await.sequence;
        (log.image, log.tail.lock().await.weight) = replay(nats, shard, claim).await?;
        Ok(log)
    }

    /// Makes all of these durable, or none. After an error it is not known which.
    pub async fn write(&self, writes: Writes) -> Result<(), NatsError> {
        let mut tail = self.tail.lock().await;
        self.append(&mut tail, &encode(&writes), false).await?;
        self.image.apply(writes);
        if tail.weight > MIN_LOG_BYTES.max(tail.snapshot_bytes)
            && let Err(error) = self.compact(&mut tail).await
        {
            tracing::warn!("{} was not compacted this time: {error}", self.subject);
        }
        Ok(())
    }

    async fn compact(&self, tail: &mut Tail) -> Result<(), NatsError> {
        let snapshot = encode(&self.image.contents());
        let first = self.append(tail, &snapshot, true).await?;
        (tail.weight, tail.snapshot_bytes) = (0, snapshot.len());
        self.nats.state.purge().filter(&self.subject).sequence(first).await?;
        Ok(())
    }

    /// Gives the sequence number of the commit's first part.
    async fn append(
        &self,
        tail: &mut Tail,
        commit: &[u8],
        snapshot: bool,
    ) -> Result<u64, NatsError> {
        let parts: Vec<_> = commit.chunks(MAX_PART_BYTES).collect();
        let (mut part, mut first) = (0, 0);
        while let Some(bytes) = parts.get(part) {
            if *self.closed.borrow() {
                return Err("this node no longer owns the agent".into());
            }
            let head = encode(&Head { fence: self.fence, part, parts: parts.len(), snapshot });
            match self.nats.append(&self.subject, tail.sequence, [&head, *bytes].concat()).await? {
                Some(sequence) => {
                    first = if part == 0 { sequence } else { first };
                    (tail.sequence, part) = (sequence, part + 1);
                    tail.weight += RECORD_WEIGHT_BYTES + bytes.len();
                }
                None => (tail.sequence, part) = (self.find_end().await?, 0),
            }
        }
        Ok(first)
    }

    /// The log has gone on: by an earlier owner, by an append that timed out, or by a successor.
    async fn find_end(&self) -> Result<u64, NatsError> {
        let last = found(self.nats.state.get_last_raw_message_by_subject(&self.subject).await)?;
        let last = last.ok_or("the log has been deleted")?;
        if split(&last)?.0.fence > self.fence {
            self.close();
        }
        Ok(last.sequence)
    }
}

impl Backend for Log {
    fn place(&self) -> &str {
        &self.subject
    }

    fn owners(&self) -> Result<Vec<String>, StoreError> {
        self.image.owners()
    }

    fn read(&self, owner: &str, section: Section) -> Result<Records, StoreError> {
        self.image.read(owner, section)
    }

    fn commit(&self, writes: &Writes) -> Result<(), StoreError> {
        let (log, writes, (done, written)) =
            (self.clone(), writes.clone(), std::sync::mpsc::channel());
        self.nats.tasks.spawn(async move { drop(done.send(log.write(writes).await)) });
        written.recv().map_err(NatsError::from).flatten().map_err(|error| StoreError::Unavailable {
            place: self.subject.clone(),
            reason: self.nats.explain(&error),
        })
    }

    fn close(&self) {
        self.closed.send_replace(true);
    }
}

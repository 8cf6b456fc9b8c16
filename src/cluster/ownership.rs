//! One shard's time on one node: from claiming its log to handing it on, or losing it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, sleep_until, timeout};

use super::log::Log;
use super::mail::{Content, Outbox, Receiver};
use super::{Layout, NatsError, Node, Service, Shard};
use crate::agent::{Congestion, Input, Undelivered};
use crate::learning::Trace;
use crate::runtime::Remote;
use crate::store::Backend;
use crate::term::Symbol;
use crate::{Runtime, Store, World};

/// Requests that were let in just before a handover get this long to reach their agents.
const REQUEST_GRACE: Duration = Duration::from_millis(200);
/// How long posted goals have to end before their agents move.
const GOAL_DEADLINE: Duration = Duration::from_secs(10);
/// How long the last mail has to get into the inboxes.
const MAIL_DEADLINE: Duration = Duration::from_secs(3);
/// How long agents then have to act on it. Those with standing work are never idle.
const READING_TIME: Duration = Duration::from_millis(500);
/// The wait after a failure, before the shard is given back to be tried again.
const FAILURE_PAUSE: Duration = Duration::from_secs(1);

/// What the lease table has said about a shard. It never goes back.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum LeaseState {
    Run,
    HandOver,
    Lost,
}

/// Until when a node may act.
#[derive(Clone)]
pub struct Expiry(Arc<Mutex<Instant>>);

impl Expiry {
    pub fn at(time: Instant) -> Self {
        Self(Arc::new(time.into()))
    }

    pub fn extend(&self, time: Instant) {
        *self.0.lock() = time;
    }

    pub fn is_ahead(&self) -> bool {
        Instant::now() < *self.0.lock()
    }

    async fn passed(&self) {
        while self.is_ahead() {
            let time = *self.0.lock();
            sleep_until(time.into()).await;
        }
    }
}

pub struct Ownership<T> {
    pub shard: Shard,
    pub fence: u64,
    pub expiry: Expiry,
    order: watch::Sender<LeaseState>,
    /// Set while it takes requests.
    pub serving: Mutex<Option<(World, T)>>,
    ended: AtomicBool,
}

impl<T: Service> Ownership<T> {
    pub fn begin(node: Arc<Node<T>>, shard: Shard, fence: u64, until: Instant) -> Arc<Self> {
        let (expiry, order) = (Expiry::at(until), watch::Sender::new(LeaseState::Run));
        let ownership = Arc::new(Self {
            shard,
            fence,
            expiry,
            order,
            serving: Mutex::new(None),
            ended: AtomicBool::new(false),
        });
        let own = ownership.clone();
        tokio::spawn(async move {
            if let Err(error) = own.run(&node).await {
                tracing::error!(shard, "the shard has stopped on this node: {error}");
                node.meters.shard_failures.inc();
                sleep(FAILURE_PAUSE).await;
            }
            node.meters.shards.close(&shard.to_string());
            own.ended.store(true, SeqCst);
        });
        ownership
    }

    pub fn has_ended(&self) -> bool {
        self.ended.load(SeqCst)
    }

    pub fn order(&self, order: LeaseState) {
        self.order.send_if_modified(|now| order > *now && std::mem::replace(now, order) != order);
    }

    async fn ordered(&self, order: LeaseState) {
        let _ = self.order.subscribe().wait_for(|now| *now >= order).await;
    }

    async fn run(&self, node: &Arc<Node<T>>) -> Result<(), NatsError> {
        let log = Log::claim(&node.nats, self.shard, self.fence).await?;
        let outbox = Arc::new(Outbox::new(self.shard, self.fence, &log, node.meters.clone())?);
        if !self.expiry.is_ahead() {
            return Err("the lease ran out while its state was being read".into());
        }
        let (layout, expiry) = (node.layout.clone(), self.expiry.clone());
        let remote = ShardRemote {
            shard: self.shard,
            fence: self.fence,
            layout,
            expiry,
            outbox: outbox.clone(),
        };
        let builder = Runtime::builder()
            .remote(Arc::new(remote))
            .store(Store::new(log.clone()))
            .metrics(&node.meters.shards.open("shard", &self.shard.to_string())?);
        // The shards themselves are what spreads over the cores.
        let builder = if node.layout.together { builder } else { builder.threads(1) };
        let launcher = node.clone();
        let (runtime, service) = spawn_blocking(move || (launcher.launch)(builder)).await??;

        let size = node.layout.sizes.get(&self.shard).map_or(0, |&size| size as i64);
        node.meters.agents.add(size);
        let mut closed = log.closed.subscribe();
        let result = tokio::select! {
            result = self.serve(node, &runtime, service, &log, &outbox) => result,
            () = self.ordered(LeaseState::Lost) => Err("another node has taken it over".into()),
            _ = closed.wait_for(|closed| *closed) => Err("another node has its store".into()),
            // Agents wait for a renewal by themselves, but a world has tasks of its own.
            () = self.expiry.passed(), if node.layout.together => Err("its lease ran out".into()),
        };
        runtime.stop();
        log.close();
        self.serving.lock().take();
        node.meters.agents.sub(size);
        spawn_blocking(move || drop(runtime)).await?;
        result
    }

    /// Serves until the shard is to move, and then leaves all that the next owner needs.
    async fn serve(
        &self,
        node: &Node<T>,
        world: &World,
        service: T,
        log: &Log,
        outbox: &Arc<Outbox>,
    ) -> Result<(), NatsError> {
        let (nats, mut lanes, mut receiving) = (&node.nats, JoinSet::new(), JoinSet::new());
        for &to in node.layout.sizes.keys() {
            lanes.spawn(outbox.clone().carry(nats.clone(), to));
        }
        let batches = nats.client.subscribe(nats.subject("mail", self.shard)).await?;
        let (open, closing) = oneshot::channel::<()>();
        let receiver =
            Receiver::new(nats.clone(), log.clone(), world.clone(), node.meters.clone())?;
        receiving.spawn(receiver.serve(batches, closing));
        *self.serving.lock() = Some((world.clone(), service));
        tokio::select! {
            () = self.ordered(LeaseState::HandOver) => {}
            status = world.stopped() => node.end(Ok(status)),
        }

        self.serving.lock().take();
        sleep(REQUEST_GRACE).await;
        world.finish_goals(GOAL_DEADLINE).await;
        drop(open);
        if timeout(MAIL_DEADLINE, receiving.join_next()).await.is_err() {
            tracing::warn!(shard = self.shard, "an inbox stayed full, so its last mail is lost");
        }
        let _ = timeout(READING_TIME, world.idle()).await;
        world.drain(Duration::ZERO).await?;
        outbox.store_unsent(log).await
    }
}

/// A shard's runtime's link to the rest of the cluster.
struct ShardRemote {
    shard: Shard,
    fence: u64,
    layout: Arc<Layout>,
    expiry: Expiry,
    outbox: Arc<Outbox>,
}

impl Remote for ShardRemote {
    fn shards(&self) -> usize {
        self.layout.shards()
    }

    fn is_here(&self, agent: &Symbol) -> bool {
        self.layout.home(agent) == Some(self.shard)
    }

    fn everyone(&self) -> Option<&[Symbol]> {
        (!self.layout.together).then_some(&self.layout.names)
    }

    fn fence(&self) -> u64 {
        self.fence
    }

    fn may_act(&self) -> bool {
        self.expiry.is_ahead()
    }

    fn send(&self, to: &Symbol, input: Input) -> Result<Congestion, Undelivered> {
        let shard = self.layout.home(to).filter(|&shard| shard != self.shard);
        self.outbox.post(shard.ok_or(Undelivered::NoSuchAgent)?, to, &Content::Input(input))
    }

    fn teach(&self, group: &Symbol, trace: &Trace) {
        let episode = Content::Episode(crate::store::TraceRecord::of(trace));
        let members = self.layout.learners.get(group).into_iter().flatten();
        for (&shard, member) in members.filter(|(shard, _)| **shard != self.shard) {
            // A copy that is far behind misses the episode, as a late learner does.
            let _ = self.outbox.post(shard, member, &episode);
        }
    }
}

/// For a runtime that has no agents, and only knows their names.
impl Remote for Layout {
    fn shards(&self) -> usize {
        self.sizes.len()
    }

    fn is_here(&self, _: &Symbol) -> bool {
        false
    }

    fn everyone(&self) -> Option<&[Symbol]> {
        Some(&self.names)
    }

    fn fence(&self) -> u64 {
        0
    }

    fn may_act(&self) -> bool {
        false
    }

    fn send(&self, _: &Symbol, _: Input) -> Result<Congestion, Undelivered> {
        Err(Undelivered::NoSuchAgent)
    }

    fn teach(&self, _: &Symbol, _: &Trace) {}
}

//! A node: it renews its lease, and runs the shards that the lease table gives it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use prometheus::Registry;
use rand::{RngExt, SeedableRng, TryRng};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::calls::{self, Service, Unanswered};
use super::meters::Meters;
use super::nats::{NATS_DEADLINE, Nats, found};
use super::ownership::{Expiry, LeaseState, Ownership};
use super::table::{LEASE, Member, Table, Watch};
use super::{Layout, NatsError, Settings, Shard};
use crate::learning::Random;
use crate::store::{decode, encode};
use crate::{Builder, Error, Health, Runtime};

/// The pause between renewals. It is drawn anew each time, so that nodes do not keep colliding.
const RENEWAL_PAUSE_MS: std::ops::Range<u64> = 200..300;
const COLLISION_PAUSE_MS: std::ops::Range<u64> = 0..30;
/// How long a node may take to hand its shards over. Kubernetes kills a process after 30 seconds.
const LEAVE_DEADLINE: Duration = Duration::from_secs(20);

/// Starts a shard's agents, and gives the service through which requests reach them.
type Launch<T> = Box<dyn Fn(Builder) -> Result<(Runtime, T), Error> + Send + Sync>;

pub struct Node<T> {
    pub layout: Arc<Layout>,
    pub(super) nats: Nats,
    pub(super) meters: Meters,
    pub(super) launch: Launch<T>,
    expiry: Expiry,
    /// As this node last wrote it.
    table: Mutex<Table>,
    owned: Mutex<BTreeMap<Shard, Arc<Ownership<T>>>>,
    draining: AtomicBool,
    /// The exit status, or why the node cannot go on, once there is either.
    ending: watch::Sender<Option<Result<i32, String>>>,
}

/// A node with the threads that it runs on.
pub struct Membership<T> {
    pub node: Arc<Node<T>>,
    renewing: tokio::task::JoinHandle<()>,
    threads: tokio::runtime::Runtime,
}

impl<T: Service> Membership<T> {
    /// Joins a cluster.
    pub fn join(
        settings: &Settings,
        name: &str,
        layout: Arc<Layout>,
        registry: &Registry,
        launch: Launch<T>,
    ) -> Result<Self, Error> {
        let (nats, threads) = Nats::connect(settings, layout.together)?;
        let id = rand::rngs::SysRng.try_next_u64().map_err(|it| Error::Start(it.to_string()))?;
        let programs = layout.programs;
        let me = Member { id, name: name.into(), programs, draining: false, renewals: 0 };
        let (meters, expiry) = (Meters::new(registry)?, Expiry::at(Instant::now()));
        let node = Node {
            layout,
            nats,
            meters,
            launch,
            expiry,
            table: Mutex::default(),
            owned: Mutex::default(),
            draining: AtomicBool::new(false),
            ending: watch::Sender::new(None),
        };
        let node = Arc::new(node);
        let own = node.clone();
        threads.spawn(calls::answer(node.nats.clone(), id, move |shard| own.local(shard)));
        Ok(Self { renewing: threads.spawn(node.clone().keep_lease(me)), node, threads })
    }

    /// Hands all shards over, and leaves the table.
    pub async fn leave(&mut self) -> Result<(), Error> {
        self.node.draining.store(true, SeqCst);
        let late = |_| {
            let why = self.node.nats.outage().unwrap_or("it took too long");
            Error::Refused(format!("the agents were not handed over: {why}"))
        };
        timeout(LEAVE_DEADLINE, &mut self.renewing).await.map(drop).map_err(late)
    }

    /// Ends the threads, without waiting for a shard that is stuck.
    pub fn close(self) {
        self.threads.shutdown_background();
    }
}

impl<T: Service> Node<T> {
    /// The way to a shard's agents, if they are here and take requests.
    pub fn local(&self, shard: Shard) -> Option<T> {
        let ownership = self.owned.lock().get(&shard).filter(|it| it.expiry.is_ahead())?.clone();
        ownership.serving.lock().as_ref().map(|(_, service)| service.clone())
    }

    /// Puts a request to a shard's owner, and gives its response.
    pub async fn call(
        &self,
        shard: Shard,
        request: &T::Request,
    ) -> Result<T::Response, Unanswered> {
        let lease = self.table.lock().leases.get(&shard).copied();
        let lease = lease.filter(|lease| !lease.leaving && self.expiry.is_ahead());
        calls::call::<T>(&self.nats, lease.ok_or(Unanswered::NotTaken)?.owner, shard, request).await
    }

    /// Why it has no part in the cluster just now, if it has none.
    pub fn isolation(&self) -> Option<&'static str> {
        self.nats.outage().or((!self.expiry.is_ahead()).then_some("this node holds no lease"))
    }

    /// How each of its shards is doing.
    pub fn health(&self) -> Vec<Health> {
        let health = |it: &Arc<Ownership<T>>| Some(it.serving.lock().as_ref()?.0.health());
        self.owned.lock().values().filter_map(health).collect()
    }

    /// Waits until its agents have stopped it, or it cannot go on.
    pub async fn ended(&self) -> Result<i32, Error> {
        let ending = self.ending.subscribe().wait_for(Option::is_some).await.map(|it| it.clone());
        ending.ok().flatten().unwrap_or(Ok(0)).map_err(Error::Start)
    }

    pub(super) fn end(&self, ending: Result<i32, String>) {
        self.draining.store(true, SeqCst);
        self.ending.send_replace(Some(ending));
    }

    async fn keep_lease(self: Arc<Self>, mut me: Member) {
        let (mut watch, mut random) = (Watch::default(), Random::seed_from_u64(me.id));
        let (mut was_held, mut last_error) = (false, String::from("it took too long"));
        loop {
            (me.renewals, me.draining) = (me.renewals + 1, self.draining.load(SeqCst));
            let renewed = timeout(2 * NATS_DEADLINE, self.renew(&me, &mut watch)).await;
            let renewed = renewed.map_err(NatsError::from).flatten();
            let has_shards = self.table.lock().leases.values().any(|lease| lease.owner == me.id);
            let pause = match renewed {
                Ok(true) if me.draining && !has_shards => return,
                Ok(true) => RENEWAL_PAUSE_MS,
                Ok(false) => COLLISION_PAUSE_MS,
                Err(error) => {
                    last_error = self.nats.explain(&error);
                    RENEWAL_PAUSE_MS
                }
            };
            let is_held = self.expiry.is_ahead();
            match (std::mem::replace(&mut was_held, is_held), is_held) {
                (false, true) => {
                    tracing::info!("`{}` is in the cluster `{}`", me.name, self.nats.name)
                }
                (true, false) => {
                    tracing::warn!("no agent acts until the lease is renewed: {last_error}")
                }
                _ => {}
            }
            self.meters.lease_held.set(is_held.into());
            sleep(Duration::from_millis(random.random_range(pause))).await;
        }
    }

    /// Takes one turn at the table. It is `false` if another node wrote first.
    async fn renew(self: &Arc<Self>, me: &Member, watch: &mut Watch) -> Result<bool, NatsError> {
        let (asked, subject) = (Instant::now(), self.nats.subject("leases", "table"));
        let record = found(self.nats.leases.get_last_raw_message_by_subject(&subject).await)?;
        let table = record.as_ref().map_or(Some(Table::default()), |it| decode(&it.payload));
        let mut table = table.ok_or("the lease table is damaged")?;
        let mut silent = watch.silent(&table, asked, Instant::now());
        silent.retain(|&id| id != me.id);
        let seized = table.remove(&silent);
        if !me.draining && self.name_is_taken(me, &table) {
            return Ok(true);
        }

        let mut ended: Vec<_> = self.owned.lock().values().cloned().collect();
        ended.retain(|ownership| ownership.has_ended());
        table
            .leases
            .retain(|_, lease| ended.iter().all(|ownership| ownership.fence != lease.fence));
        table.renew(me);
        let now_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        table.place(me, &self.layout.sizes, &seized, now_ms);
        if me.draining && table.leases.values().all(|lease| lease.owner != me.id) {
            table.remove(&[me.id]);
        }
        let last = record.map_or(0, |record| record.sequence);
        if self.nats.append(&subject, last, encode(&table)).await?.is_none() {
            return Ok(false);
        }
        self.owned
            .lock()
            .retain(|shard, _| ended.iter().all(|ownership| ownership.shard != *shard));
        self.follow(me, table, asked + LEASE);
        Ok(true)
    }

    /// Whether another node has this name. After a crash that is its own last run, which will lapse.
    fn name_is_taken(&self, me: &Member, table: &Table) -> bool {
        let has_same_name = |it: &&Member| it.name == me.name && it.id != me.id && !it.draining;
        let Some(other) = table.members.iter().find(has_same_name) else { return false };
        let before = std::mem::replace(&mut *self.table.lock(), table.clone());
        if before.members.iter().any(|it| it.id == other.id && it.renewals != other.renewals) {
            self.end(Err(format!("a node called `{}` is already in the cluster", me.name)));
        }
        true
    }

    /// Brings the shards that run here into line with a table that has just been written.
    fn follow(self: &Arc<Self>, me: &Member, table: Table, until: Instant) {
        let mut owned = self.owned.lock();
        for (&shard, lease) in table.leases.iter().filter(|(_, lease)| lease.owner == me.id) {
            owned.entry(shard).or_insert_with(|| {
                self.meters.takeovers.inc_by(lease.seized.into());
                tracing::debug!(shard, fence = lease.fence, "taking a shard");
                Ownership::begin(self.clone(), shard, lease.fence, until)
            });
        }
        for (shard, ownership) in owned.iter() {
            match table.leases.get(shard).filter(|lease| lease.fence == ownership.fence) {
                Some(lease) => {
                    ownership.expiry.extend(until);
                    ownership.order(if lease.leaving {
                        LeaseState::HandOver
                    } else {
                        LeaseState::Run
                    });
                }
                None => ownership.order(LeaseState::Lost),
            }
        }
        drop(owned);
        let other = table
            .oldest_member()
            .filter(|oldest_member| oldest_member.programs != me.programs && !me.draining);
        if let Some(other) = other.filter(|_| self.meters.programs_differ.get() == 0) {
            tracing::error!(
                "the node `{}` runs different programs, so this one takes no agents until all \
                 such nodes have left",
                other.name
            );
        }
        self.meters.programs_differ.set(other.is_some().into());
        self.meters.nodes.set(table.members.len() as i64);
        self.expiry.extend(until);
        *self.table.lock() = table;
    }
}

//! Nodes on three NATS servers, over loopback: messages against bare JetStream publishing, the time
//! that a takeover takes, and the cost of holding 10,000 agents.
//!
//! `cargo bench --bench cluster [-- messages|failover|holding]`. It needs `nats-server`.

#![allow(dead_code, reason = "it shares the tests' helpers, and needs only some")]

#[path = "../tests/it/cluster/rig.rs"]
mod rig;
#[path = "../tests/it/server.rs"]
mod server;
#[path = "../tests/it/support.rs"]
mod support;

use std::time::{Duration, Instant};

use async_nats::jetstream::{self, stream::Config};
use futures_util::{StreamExt, stream};

use rig::{Rig, achieve, await_balance, post_within};
use server::Service;

const MESSAGES: usize = 30_000;
/// Bare publishing keeps so many unacknowledged, which is well past where more stops helping.
const WINDOW: usize = 2_000;
/// About the size of one of the agents' letters.
const MESSAGE_BYTES: usize = 48;
const ROUNDS: usize = 3;
const IDLE_TIME: Duration = Duration::from_secs(10);

/// Messages keep their order, so the delegated goal ends only when all have been taken in.
const PROGRAM: &str = "
    +!flood(To, Count) <- for (.range(N, 1, Count)) { .send(To, achieve, hear(N)) };
        .delegate(To, hear(0), 90000).
    +!hear(_).";

fn nodes<const COUNT: usize>(rig: &Rig, name: &str, agents: usize) -> [Service; COUNT] {
    rig.deployment(name, PROGRAM, &format!("count = {agents}"));
    let nodes = std::array::from_fn(|index| rig.node(name, &format!("node{index}")));
    await_balance(&nodes, agents);
    nodes
}

fn rate(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    MESSAGES as f64 / start.elapsed().as_secs_f64()
}

fn messages(rig: &Rig) {
    let (nodes, tasks) = (nodes::<2>(rig, "pair", 2), tokio::runtime::Runtime::new().unwrap());
    let jetstream = tasks.block_on(async {
        let mut jetstream = jetstream::new(async_nats::connect(&rig.addresses).await.unwrap());
        jetstream.set_timeout(Duration::from_secs(60));
        let config = Config { name: "bare".into(), num_replicas: 3, ..Config::default() };
        jetstream.create_stream(config).await.unwrap();
        jetstream
    });
    let publish = async |_| {
        jetstream.publish("bare", vec![0; MESSAGE_BYTES].into()).await.unwrap().await.unwrap()
    };
    for _ in 0..ROUNDS {
        let published = stream::iter(0..MESSAGES).map(publish).buffer_unordered(WINDOW);
        let bare = rate(|| _ = tasks.block_on(published.count()));
        let ours = rate(|| drop(achieve(&nodes[0], "pair1", &format!("flood(pair2, {MESSAGES})"))));
        println!("between nodes {ours:.0}/s, bare JetStream {bare:.0}/s: {:.2} times", ours / bare);
    }
}

/// The time from a kill until each agent has answered through one of the other nodes.
fn failover(rig: &Rig) {
    let mut nodes = nodes::<3>(rig, "spare", 6);
    for round in 0..ROUNDS {
        let (victim, start) = (round % 3, Instant::now());
        nodes[victim].process.signal("-KILL");
        let node = &nodes[(victim + 1) % 3].address;
        for agent in (1..=6).map(|number| format!("spare{number}")) {
            let answers = || post_within(IDLE_TIME, node, &agent, "hear(1)", None).is_some();
            server::eventually("it answers", answers);
        }
        println!("all agents answer {:.1?} after a kill", start.elapsed());
        nodes[victim] = rig.node("spare", &format!("node{victim}"));
        await_balance(&nodes, 6);
    }
}

/// The metric counts only whole seconds; Linux counts hundredths.
fn cpu_seconds(node: &Service) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", node.process.0.id())).unwrap();
    stat.split(' ').skip(13).take(2).flat_map(str::parse::<f64>).sum::<f64>() / 100.0
}

fn holding(rig: &Rig) {
    for agents in [32, 10_000] {
        let start = Instant::now();
        let nodes = nodes::<3>(rig, &format!("held{agents}_"), agents);
        let (spread, total) =
            (start.elapsed(), |name| nodes.iter().map(|it| it.metric(name)).sum::<f64>());
        let cpu = || nodes.iter().map(cpu_seconds).sum::<f64>();
        let before = cpu();
        std::thread::sleep(IDLE_TIME);
        println!(
            "{agents} agents, spread in {spread:.1?}: {:.0} MB and {:.0}% of a core, over three nodes",
            total("process_resident_memory_bytes") / 1e6,
            (cpu() - before) / IDLE_TIME.as_secs_f64() * 100.0,
        );
    }
}

fn main() {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let all: [(_, fn(&Rig)); _] =
        [("messages", messages), ("failover", failover), ("holding", holding)];
    for (_, measure) in all.iter().filter(|(name, _)| only.as_ref().is_none_or(|it| it == name)) {
        measure(&Rig::start(3, ""));
    }
}

//! Three nodes on three servers, under load and faults, and a checker over what clients saw.

use std::collections::{HashMap, HashSet};
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use async_nats::jetstream::stream::RawMessageErrorKind;

use super::rig::{Rig, await_balance, held, numbers, post_within};
use crate::server::{Service, eventually};

const AGENTS: usize = 6;
const CLIENTS: usize = 3;
/// Clients stop by themselves after this, even if the test has failed.
const LOAD_LIMIT: Duration = Duration::from_secs(240);
/// Each run of a goal takes the agent's next number, and tells the next agent.
const PROGRAM: &str = "
    count(0).
    @work[atomic] +!work(Key, N, Peer) : count(Last) <-
        N = Last + 1; -+count(N); +ran(Key, N); .send(Peer, achieve, note(Key)).
    @note[atomic] +!note(Key) <- if (noted(Key)) { +twice(Key) }; +noted(Key).";

/// A way to a server that can be cut. What is sent meanwhile arrives late, when it is mended.
fn proxy(server: String, cut: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let pipe = move |mut from: TcpStream, mut to: TcpStream| {
        let (cut, mut bytes) = (cut.clone(), [0; 16 << 10]);
        to.set_nodelay(true).unwrap();
        spawn(move || {
            while let Ok(count @ 1..) = from.read(&mut bytes) {
                while cut.load(SeqCst) {
                    sleep(Duration::from_millis(20));
                }
                let _ = to.write_all(&bytes[..count]);
            }
            let _ = to.shutdown(Shutdown::Both);
        });
    };
    spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(&server) else { continue };
            pipe(near.try_clone().unwrap(), far.try_clone().unwrap());
            pipe(far, near);
        }
    });
    address
}

/// A goal that was acknowledged as achieved.
#[derive(Clone, Copy, Debug)]
struct Done {
    agent: usize,
    key: usize,
    number: usize,
}

/// What is wrong with a history, given each agent's `ran(Key, Number)` beliefs at its end.
fn violations(history: &[Done], ran: &HashMap<usize, Vec<(usize, usize)>>) -> Vec<String> {
    let (mut found, mut keys, mut holders) = (Vec::new(), HashSet::new(), HashMap::new());
    for Done { agent, key, number } in history {
        if holders.insert((agent, number), key).is_some_and(|other| other != key) {
            found.push(format!("two owners of worker{agent} gave out {number}"));
        }
        if !ran[agent].contains(&(*key, *number)) {
            found.push(format!("goal {key} was acknowledged and lost"));
        }
    }
    let again = ran.values().flatten().filter(|(key, _)| !keys.insert(key));
    found.extend(again.map(|(key, _)| format!("goal {key} ran twice")));
    found
}

#[test]
fn the_checker_sees_two_owners_a_loss_and_a_second_run() {
    let history = [1, 2].map(|key| Done { agent: 1, key, number: 1 });
    let found = violations(&history, &[(1, vec![(1, 1), (1, 2)])].into());
    let expected = [
        "two owners of worker1 gave out 1",
        "goal 2 was acknowledged and lost",
        "goal 1 ran twice",
    ];
    assert_eq!(found, expected);
}

/// Reads what the server has accepted: in no shard's log may a fence follow a higher one.
async fn check_fences(server: &str) -> Result<(), async_nats::Error> {
    let jetstream = async_nats::jetstream::new(async_nats::connect(server).await?);
    let stream = jetstream.get_stream("conatus_state_worker").await?;
    let (mut fences, mut from) = (HashMap::new(), 1);
    while from <= stream.cached_info().state.last_sequence {
        let record =
            match stream.get_first_raw_message_by_subject("conatus.worker.state.*", from).await {
                Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => break,
                record => record?,
            };
        let (fence, _) = postcard::take_from_bytes::<u64>(&record.payload)?;
        assert!(
            fences.insert(record.subject.to_string(), fence) <= Some(fence),
            "a stale write was accepted"
        );
        from = record.sequence + 1;
    }
    assert_eq!(fences.len(), AGENTS);
    Ok(())
}

struct Load {
    addresses: Mutex<Vec<String>>,
    history: Mutex<Vec<Done>>,
    stopped: AtomicBool,
}

impl Load {
    /// Posts goals under keys, and takes each from node to node until it has an outcome.
    fn client(&self, client: usize) {
        let (begun, mut turn) = (Instant::now(), client);
        let goes_on = || !self.stopped.load(SeqCst) && begun.elapsed() < LOAD_LIMIT;
        for key in (client..).step_by(CLIENTS).take_while(|_| goes_on()) {
            let agent = (key / CLIENTS + client) % AGENTS + 1;
            let goal = format!("work({key}, _, worker{})", agent % AGENTS + 1);
            let answer = std::iter::repeat(()).take_while(|()| goes_on()).find_map(|()| {
                sleep(Duration::from_millis(30));
                turn += 1;
                let node = self.addresses.lock().unwrap()[turn % 3].clone();
                let (agent, key) = (format!("worker{agent}"), key.to_string());
                post_within(Duration::from_secs(2), &node, &agent, &goal, Some(&key))
            });
            if let Some(goal) = answer.as_ref().and_then(|answer| answer["goal"].as_str()) {
                self.history.lock().unwrap().push(Done { agent, key, number: numbers(goal)[1] });
            }
        }
    }

    /// Waits until every agent has achieved another goal.
    fn await_progress(&self) {
        let before = self.history.lock().unwrap().len() + CLIENTS;
        eventually("all agents work", || {
            let history = self.history.lock().unwrap();
            history.iter().skip(before).map(|it| it.agent).collect::<HashSet<_>>().len() == AGENTS
        });
    }
}

#[test]
#[ignore = "needs nats-server"]
fn kills_pauses_and_cut_links_lose_nothing_and_let_no_stale_owner_write() {
    let mut rig = Rig::start(3, "");
    rig.deployment("worker", PROGRAM, &format!("count = {AGENTS}"));
    let cut = Arc::new(AtomicBool::new(false));
    let detours: Vec<_> = rig.addresses.iter().map(|it| proxy(it.clone(), cut.clone())).collect();
    let behind_proxy = rig.node_with("worker", "c", &["--nats", &detours.join(",")]);
    let mut nodes = [rig.node("worker", "a"), rig.node("worker", "b"), behind_proxy];
    let addresses = Mutex::new(nodes.iter().map(|node| node.address.clone()).collect());
    let load = Arc::new(Load { addresses, history: Mutex::default(), stopped: false.into() });
    let clients = [0; CLIENTS].map(|_| load.clone()).into_iter().enumerate();
    let clients: Vec<_> = clients.map(|(index, load)| spawn(move || load.client(index))).collect();
    let (tasks, witness) = (tokio::runtime::Runtime::new().unwrap(), rig.addresses[2].clone());
    let heal = |nodes: &[Service]| {
        await_balance(nodes, AGENTS);
        load.await_progress();
        eventually("the logs are read", || tasks.block_on(check_fences(&witness)).is_ok());
    };
    let survive = |survivors: [&Service; 2]| {
        eventually("the others take over", || held(survivors[0]) + held(survivors[1]) == AGENTS);
        load.await_progress();
    };
    heal(&nodes);

    nodes[0].process.signal("-KILL");
    survive([&nodes[1], &nodes[2]]);
    assert!(nodes[1..].iter().any(|node| node.metric("conatus_cluster_takeovers_total") > 0.0));
    nodes[0] = rig.node("worker", "a");
    load.addresses.lock().unwrap()[0] = nodes[0].address.clone();
    heal(&nodes);

    nodes[1].process.signal("-STOP");
    survive([&nodes[0], &nodes[2]]);
    nodes[1].process.signal("-CONT");
    heal(&nodes);

    cut.store(true, SeqCst);
    survive([&nodes[0], &nodes[1]]);
    eventually("it knows", || nodes[2].metric("conatus_cluster_lease_held") == 0.0);
    cut.store(false, SeqCst);
    heal(&nodes);

    let leader = tasks.block_on(async {
        let jetstream = async_nats::jetstream::new(async_nats::connect(&witness).await.unwrap());
        let stream = jetstream.get_stream("conatus_state_worker").await.unwrap();
        numbers(stream.cached_info().cluster.as_ref().unwrap().leader.as_ref().unwrap())[0]
    });
    drop(rig.servers.remove(leader));
    rig.addresses.remove(leader);
    load.await_progress();
    load.stopped.store(true, SeqCst);
    clients.into_iter().for_each(|client| client.join().unwrap());
    eventually("the logs are read", || tasks.block_on(check_fences(&rig.addresses[0])).is_ok());

    // A new node has only what NATS has kept.
    drop(nodes);
    let last = [rig.node("worker", "d")];
    await_balance(&last, AGENTS);
    let ran = (1..=AGENTS).map(|agent| {
        let beliefs = last[0].get(&format!("/v1/agents/worker{agent}/beliefs"));
        assert!(beliefs.contains("noted(") && !beliefs.contains("twice("));
        let runs = beliefs.split('"').filter(|belief| belief.starts_with("ran(")).map(numbers);
        (agent, runs.map(|run| (run[0], run[1])).collect())
    });
    let history = load.history.lock().unwrap();
    println!("{} goals were acknowledged", history.len());
    assert_eq!(violations(&history, &ran.collect()), [""; 0]);
}

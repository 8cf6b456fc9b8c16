//! Several nodes on NATS.

mod access;
mod faults;
mod fleet;
mod operation;
mod rig;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use self::rig::{Rig, achieve, await_balance, held, numbers, post_within};
use crate::server::eventually;

const TALKERS: &str = "
    heard(0). disorder(0).
    +!double(X, Y) <- Y = 2 * X.
    +!pass(To, X, Y) <- .delegate(To, double(X, Y)).
    +!ask(To, N) <- .send(To, askOne, heard(_), heard(N)).
    +!shout <- .broadcast(tell, news).
    +!has_news : news.
    +!create <- .create_agent(child).
    +!count(To, From, Until) <- for (.range(N, From, Until)) { .send(To, achieve, hear(N)) }.
    @hear[atomic] +!hear(N) : heard(Last) & disorder(D) <-
        -+heard(N); if (N \\== Last + 1) { -+disorder(D + 1) }.
    +!tally(N, D) : heard(N) & disorder(D).";

#[test]
#[ignore = "needs nats-server"]
fn any_node_reaches_any_agent_and_agents_reach_each_other() {
    let rig = Rig::start(1, "");
    rig.deployment("talker", TALKERS, "count = 6");
    let nodes = ["a", "b", "c"].map(|name| rig.node("talker", name));
    await_balance(&nodes, 6);
    achieve(&nodes[0], "talker1", "shout");
    for (node, number) in nodes.iter().flat_map(|node| (2..=6).map(move |it| (node, it))) {
        let other = format!("talker{number}");
        assert_eq!(
            numbers(&achieve(node, "talker1", &format!("pass({other}, 4, _)"))),
            [number, 4, 8]
        );
        assert_eq!(achieve(node, &other, "ask(talker1, _)"), "ask(talker1,0)");
        achieve(node, &other, "has_news");
        assert!(node.get("/v1/agents").contains(&other));
    }
    let ran = r#"conatus_goals_total{agent="talker2",goal="has_news",outcome="achieved""#;
    assert_eq!(nodes.iter().map(|node| node.metric(ran)).sum::<f64>(), 3.0);
    let refused =
        post_within(Duration::from_secs(60), &nodes[0].address, "talker1", "create", None);
    assert!(refused.unwrap().to_string().contains("needs --together"));
    let unknown = ureq::get(format!("http://{}/v1/agents/talker7", nodes[0].address)).call();
    assert!(matches!(unknown, Err(ureq::Error::StatusCode(404))));
}

#[test]
#[ignore = "needs nats-server"]
fn nodes_join_and_drain_without_losing_a_goal_or_a_message() {
    let rig = Rig::start(1, "");
    rig.deployment("talker", TALKERS, "count = 6");
    let (first, done) = (rig.node("talker", "a"), AtomicBool::new(false));
    let chatter = |from: usize| {
        let (sender, receiver, mut sent) =
            (format!("talker{from}"), format!("talker{}", from % 6 + 1), 0);
        while !done.load(SeqCst) && sent < 20_000 {
            achieve(&first, &sender, &format!("count({receiver}, {}, {})", sent + 1, sent + 20));
            sent += 20;
            std::thread::sleep(Duration::from_millis(50));
        }
        (receiver, sent)
    };
    let sent = std::thread::scope(|scope| {
        let clients = [1, 2, 3, 4, 5, 6].map(|from| scope.spawn(move || chatter(from)));
        let others = ["b", "c"].map(|name| rig.node("talker", name));
        eventually("both have agents", || others.iter().all(|node| held(node) == 2));
        for mut node in others {
            node.process.signal("-TERM");
            assert!(node.process.0.wait().unwrap().success());
        }
        done.store(true, SeqCst);
        clients.map(|client| client.join().unwrap())
    });
    for (receiver, sent) in sent {
        let tally = || numbers(&achieve(&first, &receiver, "tally(_, _)"));
        eventually("the last message comes", || tally()[0] == sent);
        assert_eq!(tally(), [sent, 0]);
    }
    assert_eq!(first.metric("conatus_cluster_takeovers_total"), 0.0);
}

#[test]
#[ignore = "needs nats-server"]
fn what_delegates_on_other_shards_changed_outlives_a_crash_after_a_keyed_outcome() {
    let rig = Rig::start(1, "");
    let program = "+!job <- .all_names(All); for (.member(A, All)) { .delegate(A, note) }.
        +!note <- +noted. +!recall : noted.";
    rig.deployment("worker", program, "count = 4");
    let node = rig.node("worker", "a");
    eventually("it runs", || held(&node) == 4);
    let answer = post_within(Duration::from_secs(60), &node.address, "worker1", "job", Some("key"));
    drop(node);
    assert_eq!(answer.unwrap()["outcome"], "achieved");
    let node = rig.node("worker", "b");
    (1..=4).for_each(|number| drop(achieve(&node, &format!("worker{number}"), "recall")));
}

#[test]
#[ignore = "needs nats-server"]
fn feedback_reaches_an_open_episode_through_any_node_and_after_a_handover() {
    let rig = Rig::start(1, "");
    let program = "@ship[learn, commit] +!ship(Id) <- .defer_outcome(Id, 86400000).";
    rig.deployment("shop", program, "count = 2");
    let first = rig.node("shop", "a");
    for goal in ["ship(1)", "ship(2)"] {
        ["shop1", "shop2"].into_iter().for_each(|agent| drop(achieve(&first, agent, goal)));
    }
    let nodes = [first, rig.node("shop", "b")];
    await_balance(&nodes, 2);
    let status = |node: usize, agent: &str, id: usize| {
        let url = format!("http://{}/v1/agents/{agent}/feedback", nodes[node].address);
        match ureq::post(url).send(format!(r#"{{"id": {id}, "outcome": "failed"}}"#)) {
            Err(ureq::Error::StatusCode(status)) => status,
            answer => answer.unwrap().status().as_u16(),
        }
    };
    for agent in ["shop1", "shop2"] {
        let sent = [(0, 1), (1, 2), (1, 1), (0, 3)].map(|(node, id)| status(node, agent, id));
        assert_eq!(sent, [200, 200, 409, 404], "{agent}");
    }
}

//! Late outcomes and costs over HTTP.

use serde_json::json;

use super::Node;
use crate::server::{Service, eventually};

const PROGRAM: &str = "carrier(a). carrier(b).
    @ship[learn, commit, failure_cost(10), ignore(Id, Time)]
    +!ship(Id, Time) : carrier(C) <- .cost(1); .defer_outcome(Id, Time).";
const FEEDBACK: &str = "/v1/agents/shop/feedback";

fn shop() -> Node {
    let deployment = "[[agents]]\nname = 'shop'\nprogram = 'shop.asl'";
    Node::with(&[("main.toml", deployment), ("shop.asl", PROGRAM)])
}

#[test]
fn feedback_is_matched_by_the_text_of_its_id_and_is_taken_once() {
    let node = shop();
    let ids = [
        ("17", json!("17")),
        ("\"18\"", json!(18)),
        ("19", json!(19.0)),
        ("abc", json!("abc")),
        ("\"9007199254740993\"", json!(9_007_199_254_740_993_u64)),
        ("order(1, a)", json!("order(1,a)")),
    ];
    for (term, id) in ids {
        let feedback = json!({ "id": id, "outcome": "failed", "cost": 2.5 });
        node.post(FEEDBACK, feedback.clone()).refused(404, "no open episode");
        node.achieve(&format!("ship({term}, 3600000)")).expect(200);
        assert_eq!(node.post(FEEDBACK, feedback.clone()).expect(200), feedback);
        node.post(FEEDBACK, feedback).refused(409, "had its feedback");
    }
    node.post(FEEDBACK, json!({ "id": [1], "outcome": "failed" }))
        .refused(400, "string or a number");
    node.post(FEEDBACK, json!({ "id": "", "outcome": "failed" })).refused(400, "255 bytes");
    node.post(FEEDBACK, json!({ "id": 1, "outcome": "good" })).refused(400, "`achieved`");

    assert_eq!(node.get("/v1/agents/shop/plans")["plans"][0]["learnt"]["cost"], 13.5);
    assert_eq!(node.service.metric("conatus_episodes_cost"), 6.0 * 13.5);
    let last = &node.get("/v1/agents/shop/decisions")["decisions"][5];
    assert!(last["reason"].as_str().unwrap().contains("expected cost"), "{last}");
    assert!(last["options"][0]["cost"].as_f64().unwrap() > 1.0, "{last}");
}

#[test]
fn an_idle_agent_closes_an_episode_whose_time_has_run_out() {
    let node = shop();
    node.achieve("ship(1, 3600000)").expect(200);
    node.achieve("ship(2, 50)").expect(200);
    eventually("it is learnt", || node.service.metric("conatus_episodes_cost") == 1.0);
    node.post(FEEDBACK, json!({ "id": 2, "outcome": "failed" })).refused(409, "time ran out");
}

#[test]
fn acknowledged_feedback_and_open_episodes_survive_kill_9() {
    let node = shop();
    (1..=2).for_each(|id| drop(node.achieve(&format!("ship({id}, 3600000)")).expect(200)));
    node.post(FEEDBACK, json!({ "id": 1, "outcome": "failed" })).expect(200);
    let Node { service, folder } = node;
    service.process.signal("-KILL");
    drop(service);

    let node = Node { service: Service::start(folder.path(), "main.toml".as_ref(), &[]), folder };
    let success = || node.get("/v1/agents/shop/plans")["plans"][0]["learnt"]["success"].clone();
    eventually("the failure is learnt", || success() == 0.0);
    node.post(FEEDBACK, json!({ "id": 2, "outcome": "achieved" })).expect(200);
}

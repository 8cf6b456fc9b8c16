//! Each route, used as it is meant to be.

use serde_json::json;

use super::{Node, Reply};
use crate::server::eventually;

#[test]
fn a_goal_is_answered_with_its_bindings_or_its_failure() {
    let node = Node::shop("");
    let achieved = node.achieve("double(21, X)").expect(200);
    assert_eq!(achieved, json!({ "outcome": "achieved", "goal": "double(21,42)" }));
    let failed = node.achieve("check(supplier(none))").expect(200);
    assert_eq!(failed["outcome"], "failed");
    assert_eq!(failed["failure"]["error"], "test_goal_failed");
}

#[test]
fn a_body_is_read_as_curl_and_editors_send_it() {
    let node = Node::shop("");
    for (header, body) in [
        ("Content-Type: application/x-www-form-urlencoded", r#"{"goal":"double(1, X)"}"#),
        ("Content-Type: Application/JSON; charset=utf-8", "\u{feff}{\"goal\":\"double(1,X)\"}\r\n"),
        ("Accept: */*", r#"{"goal":"double(1, X)."}"#),
    ] {
        let reply = node.send("POST /v1/agents/shop/goals", &[header], body);
        assert_eq!(reply.expect(200)["goal"], "double(1,2)");
    }
}

#[test]
fn a_mistake_is_named() {
    let node = Node::shop("");
    let goals = "POST /v1/agents/shop/goals";
    node.send(goals, &[], "goal=hold").refused(400, r#"JSON such as {"goal""#);
    node.send(goals, &[], r#"{"gaol": "hold"}"#).refused(400, "unknown field `gaol`");
    node.achieve("double(1,").refused(400, "expected a term");
    node.achieve("!hold").refused(400, "leave out the sign");
    node.believe("stock(a, N)").refused(400, "must be ground");
    node.send("GET /v1/agents/nobody/rules", &[], "").refused(404, "no agent called `nobody`");
    node.send("GET /v1/agents/shop/beliefs?limt=1", &[], "").refused(400, "`limt`");
    node.send("GET /v1/agents/shop/beliefs?limit=0", &[], "").refused(400, "at least 1");
    node.send("GET /v2", &[], "").refused(404, "openapi.json");
    node.post("/v1/world/changes", json!({})).refused(404, "no world");
    let reply = node.send("PUT /v1/agents/shop/beliefs", &[], "");
    assert!(reply.status == 405 && reply.head.contains("allow: GET, POST, DELETE"), "{reply:?}");
}

#[test]
fn beliefs_are_added_paged_and_removed() {
    let node = Node::shop("");
    for number in 0..7 {
        node.believe(&format!(r#"stock({number}, "é\n")"#)).expect(200);
    }
    let all = node.get("/v1/agents/shop/beliefs");
    let (mut paged, mut next) = (Vec::new(), json!(0));
    while !next.is_null() {
        let page = node.get(&format!("/v1/agents/shop/beliefs?limit=4&offset={next}"));
        assert!(page["total"] == 9 && page["beliefs"].as_array().unwrap().len() <= 4);
        paged.extend(page["beliefs"].as_array().unwrap().clone());
        next = page["next"].clone();
    }
    assert_eq!(all["beliefs"], json!(paged));
    let last = r#"stock(6,"é\n")[source(self)]"#;
    assert!(paged.contains(&json!(last)));
    assert_eq!(node.forget(last).expect(200)["removed"], 1);
    assert_eq!(node.forget("stock(_, _)").expect(200)["removed"], 6);
    assert!(!node.believes("stock"));
}

#[test]
fn agents_are_listed_by_page_and_prefix() {
    let node = Node::shop("[[agents]]\nname = 'van'\nprogram = 'shop.asl'\ncount = 30");
    let first = node.get("/v1/agents?limit=2");
    assert_eq!(first, json!({ "agents": ["shop", "van1"], "total": 31, "next": 2 }));
    assert_eq!(node.get("/v1/agents?prefix=van3")["agents"], json!(["van3", "van30"]));
    let van = node.get("/v1/agents/van7");
    assert!(van["label"] == "van" && van["beliefs"] == 2 && van["learns"] == true, "{van}");
}

#[test]
fn an_intention_shows_its_goals_and_their_lines() {
    let node = Node::shop("");
    let waiting = node.open("POST /v1/agents/shop/goals", &[], r#"{"goal": "hold"}"#);
    let intention = || node.get("/v1/agents/shop/intentions")["intentions"][0].clone();
    eventually("it waits", || intention()["state"] == "waiting for a condition");
    let stack = json!([
        { "event": "+!inner(1)", "plan": "waiter", "place": "shop.asl:7" },
        { "event": "+!hold", "plan": null, "place": "shop.asl:4" },
    ]);
    assert_eq!(intention()["stack"], stack);
    node.believe("released").expect(200);
    assert_eq!(Reply::read(waiting).expect(200)["outcome"], "achieved");
}

#[test]
fn learning_shows_in_rules_plans_decisions_and_history() {
    let node = Node::shop("");
    for goal in ["order(bad)", "order(good)"].repeat(30) {
        node.achieve(goal).expect(200);
    }
    let rules = node.get("/v1/agents/shop/rules")["rules"].to_string();
    assert!(
        rules.contains("order fails when S") || rules.contains("order works when S"),
        "{rules}"
    );

    let plans = node.get("/v1/agents/shop/plans")["plans"].take();
    assert_eq!(plans.as_array().unwrap().len(), 7, "the prelude's plans are hidden");
    assert_eq!(plans[1]["subgoals"], json!(["+!inner/1"]));
    assert!(plans[6]["plan"] == "order" && plans[6]["learnt"]["confidence"].is_f64());

    let decisions = node.get("/v1/agents/shop/decisions")["decisions"].take();
    let last = decisions.as_array().unwrap().last().unwrap();
    assert_eq!(last["options"][0]["features"][0], json!(["S", "good"]));

    let total = |field: &str| -> u64 {
        let history = node.get("/v1/agents/shop/history");
        history["samples"].as_array().unwrap().iter().map(|it| it[field].as_u64().unwrap()).sum()
    };
    eventually("all goals are in the history", || total("goals") == 60);
    assert_eq!(
        total("achieved") as f64,
        node.service.metric(r#"conatus_goals_total{agent="shop",goal="order",outcome="achieved""#)
    );
}

#[test]
fn declared_goals_and_thresholds_are_shown() {
    let program = "{ threshold(weak, between(2, 9), initial(5)) }
        { goal(roam, perform) } { goal(flee, perform, inhibits(roam)) }
        !roam. !flee. +!roam <- .wait(never). +!flee <- .wait(never).";
    let deployment = "[[agents]]\nname = 'hare'\nprogram = 'hare.asl'";
    let node = Node::with(&[("main.toml", deployment), ("hare.asl", program)]);
    let roam = || node.get("/v1/agents/hare/goals")["goals"][0].clone();
    eventually("it is inhibited", || roam()["inhibited_by"] == "flee");
    assert_eq!(node.get("/v1/agents/hare/rules")["thresholds"][0]["name"], "weak");
}

#[test]
fn a_fault_changes_the_world_and_is_marked() {
    let node = Node::battery(0);
    let change = |body| node.post("/v1/world/changes", body);
    let state = change(json!({ "change": "dead", "module": 2 })).expect(200);
    assert_eq!(state["battery"]["modules"][1]["dead"], true);
    let all = node.post("/v1/agents/controller/goals", json!({ "goal": "respond(5)" }));
    assert_eq!(all.expect(200)["outcome"], "failed");
    assert_eq!(node.get("/v1/agents/controller/history")["changes"][0]["text"], "module 2 dies");
    change(json!({ "change": "dead", "module": 6 })).refused(400, "from 1 to 5");
    change(json!({ "change": "melt" })).refused(400, "unknown variant `melt`");
}

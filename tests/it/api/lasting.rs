//! Journalled goals, restarts, resets and reloads.

use serde_json::json;

use super::{Node, Reply, SHOP};
use crate::server::{Service, eventually};

impl Node {
    fn keyed(&self, key: &str, body: serde_json::Value) -> Reply {
        let header = format!("Idempotency-Key: {key}");
        self.send("POST /v1/agents/shop/goals", &[&header], &body.to_string())
    }

    fn killed_and_restarted(self) -> Self {
        let Self { service, folder } = self;
        drop(service);
        Self { service: Service::start(folder.path(), "main.toml".as_ref(), &[]), folder }
    }
}

#[test]
fn a_goal_that_is_not_waited_for_is_looked_up_by_its_id() {
    let node = Node::shop("");
    let posted = node.post("/v1/agents/shop/goals", json!({ "goal": "hold", "wait": false }));
    let path = format!("/v1/agents/shop/goals/{}", posted.expect(202)["id"].as_str().unwrap());
    assert_eq!(node.get(&path)["outcome"], "running");
    node.believe("released").expect(200);
    eventually("it is achieved", || node.get(&path)["outcome"] == "achieved");
    node.send("GET /v1/agents/shop/goals/other", &[], "").refused(404, "no goal with the id");
}

#[test]
fn what_was_acknowledged_outlasts_a_kill_and_no_keyed_goal_runs_twice() {
    let node = Node::shop("");
    let (double, hold) =
        (json!({ "goal": "double(2, X)" }), json!({ "goal": "hold", "timeout_seconds": 0 }));
    let first = node.keyed("a/b 1%", double.clone()).expect(200);
    assert_eq!(first, json!({ "outcome": "achieved", "id": "a/b 1%", "goal": "double(2,4)" }));
    assert_eq!(node.keyed("long", hold.clone()).expect(202)["outcome"], "running");
    node.keyed("long", double.clone()).refused(409, "another goal");
    node.keyed(&"k".repeat(256), double.clone()).refused(400, "255 bytes");
    node.believe("stock(a, 3)").expect(200);

    let node = node.killed_and_restarted();
    assert!(node.believes("stock(a,3)"));
    assert_eq!(node.keyed("a/b 1%", double).expect(200), first);
    assert_eq!(node.get("/v1/agents/shop/goals/a%2Fb%201%25"), first);
    let again = node.keyed("long", json!({ "goal": "hold", "wait": false }));
    assert_eq!(again.expect(200)["outcome"], "interrupted");
    assert_eq!(node.service.metric("conatus_goals_total"), 0.0);
}

#[test]
fn the_limit_on_beliefs_counts_those_from_before_a_restart() {
    let node = Node::shop("[service]\nmax_beliefs = 3");
    node.believe("first").expect(200);
    node.killed_and_restarted().believe("second").refused(429, "max_beliefs");
}

#[test]
fn a_reload_keeps_learning_and_a_reset_forgets_it() {
    let node = Node::shop("");
    (0..20).for_each(|_| drop(node.achieve("order(good)").expect(200)));
    let rules = || node.get("/v1/agents/shop/rules")["total"].as_u64().unwrap();
    let reload = |more: &str| {
        std::fs::write(node.folder.path().join("shop.asl"), format!("{SHOP}\n{more}")).unwrap();
        node.send("POST /v1/reload", &[], "")
    };
    reload("+!new <- ).").refused(400, "shop.asl:13");
    assert_eq!(node.achieve("double(1, X)").expect(200)["outcome"], "achieved");
    assert_eq!(reload("+!new.").status, 204);
    assert_eq!(node.achieve("new").expect(200)["outcome"], "achieved");
    assert!(rules() > 0);

    let reset = |plan| node.send(&format!("DELETE /v1/agents/shop/plans/{plan}/learning"), &[], "");
    reset("waiter").refused(404, "no learning plan");
    assert_eq!(reset("order").status, 204);
    assert_eq!(rules(), 0);
}

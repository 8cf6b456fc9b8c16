//! Past each limit a request is refused, and the service goes on.

use serde_json::json;

use super::Node;
use crate::server::eventually;

#[test]
fn size_and_nesting_are_bounded() {
    let node = Node::shop("");
    let nested = |depth| format!("{}a{}", "f(".repeat(depth), ")".repeat(depth));
    let list = |length| format!("f([{}])", vec!["1"; length].join(","));
    node.believe(&nested(64)).expect(200);
    node.believe(&list(9_000)).expect(200);
    node.believe(&nested(65)).refused(413, "nested 64 deep");
    node.believe(&nested(20_000)).refused(400, "levels deep");
    node.believe(&list(10_000)).refused(413, "10000 parts");
    node.believe(&"a".repeat(66_000)).refused(413, "65536 bytes");
}

#[test]
fn a_goal_keeps_its_place_after_its_caller_has_stopped_waiting() {
    let node = Node::shop("[service]\nmax_goals = 2");
    let hold = |seconds| {
        node.post("/v1/agents/shop/goals", json!({ "goal": "hold", "timeout_seconds": seconds }))
    };
    hold(1e9).refused(400, "from 0 to 600");
    (0..2).for_each(|_| hold(0.01).refused(504, "the goal goes on"));
    let refused = node.achieve("double(1, X)");
    refused.refused(429, "limit of 2 posted goals");
    assert!(refused.head.contains("retry-after: 1"));
    node.believe("released").expect(200);
    eventually("there is room again", || node.achieve("double(1, X)").status == 200);
}

#[test]
fn only_beliefs_that_are_still_held_count_against_the_limit() {
    let node = Node::shop("[service]\nmax_beliefs = 10");
    let add = |number| node.believe(&format!("stock({number}, 1)"));
    (0..8).for_each(|number| drop(add(number).expect(200)));
    add(8).refused(429, "max_beliefs");
    node.forget("stock(0, _)").expect(200);
    add(8).expect(200);

    node.achieve("sell_out").expect(200);
    for _ in 0..20 {
        eventually("a repeated belief is taken", || add(0).status == 200);
    }
    node.believe(&format!("stock(\"{}\", 1)", "x".repeat(5_000))).refused(429, "max_beliefs");
}

#[test]
fn event_streams_are_limited() {
    let node = Node::shop("");
    let _open: Vec<_> = (0..64).map(|_| super::events::Stream::open(&node, "")).collect();
    node.send("GET /v1/events", &[], "").refused(429, "64 event streams");
}

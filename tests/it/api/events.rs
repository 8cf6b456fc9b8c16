//! The event stream.

use std::io::{BufRead, BufReader, Lines};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::Node;

pub struct Stream(Lines<BufReader<TcpStream>>);

impl Stream {
    /// Returns once the service is listening for it.
    pub fn open(node: &Node, query: &str) -> Self {
        let stream = node.open(&format!("GET /v1/events?{query}"), &[], "");
        let mut lines = BufReader::new(stream).lines();
        assert!(lines.any(|line| line.unwrap() == ":"));
        Self(lines)
    }

    fn next(&mut self) -> Option<Value> {
        let data = |line: String| Some(serde_json::from_str(line.strip_prefix("data: ")?).unwrap());
        self.0.by_ref().map(Result::unwrap).find_map(data)
    }
}

#[test]
fn events_come_in_order_and_by_filter() {
    let node = Node::shop("[[agents]]\nname = 'van'\nprogram = 'shop.asl'");
    let (mut shop, mut goals) =
        (Stream::open(&node, "agent=shop"), Stream::open(&node, "kinds=goal"));
    node.post("/v1/agents/van/goals", json!({ "goal": "check(false)" })).expect(200);
    node.achieve(r#"say("a\n\ndata: 1", 1)"#).expect(200);
    node.achieve("order(good)").expect(200);

    let print = json!({ "event": "print", "agent": "shop", "text": "a\n\ndata: 1" });
    assert_eq!(shop.next(), Some(print));
    assert_eq!(shop.next().unwrap()["goal"], "say");
    assert_eq!(shop.next().unwrap()["plans"], json!(["order"]));
    for (goal, outcome) in [("check", "failed"), ("say", "achieved"), ("order", "achieved")] {
        let event = goals.next().unwrap();
        assert!(event["goal"] == goal && event["outcome"] == outcome, "{event}");
    }
    node.send("GET /v1/events?kinds=gaol", &[], "").refused(400, "`gaol` is not one of");

    node.service.process.signal("-TERM");
    assert_eq!(goals.next(), None);
}

#[test]
fn a_slow_reader_holds_nobody_up_and_is_told_how_much_it_missed() {
    let (node, lines) = (Node::shop(""), 30_000);
    let mut stream = Stream::open(&node, "");
    node.achieve(&format!("say(\"{}\", {lines})", "x".repeat(900))).expect(200);
    let (mut seen, mut missed) = (0, 0);
    while let Some(event) = stream.next().filter(|event| event["event"] != "goal") {
        seen += u64::from(event["event"] == "print");
        missed += event["count"].as_u64().unwrap_or(0);
    }
    assert!(missed > 0);
    assert_eq!(seen + missed, lines);
}

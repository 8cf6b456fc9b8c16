//! Who may call, and what their text may do.

use super::{Node, SHOP};
use crate::support::{conatus, project, run};

const ADD: &str = "POST /v1/agents/shop/beliefs";
const BODY: &str = r#"{"belief": "added"}"#;

#[test]
fn another_sites_page_can_neither_write_nor_read() {
    let node = Node::shop("");
    for (headers, status) in [
        (&["Origin: https://other.example"][..], 403),
        (&["Origin: null"], 403),
        (&["Origin: http://127.0.0.1:1"], 403),
        (&["Sec-Fetch-Site: same-site"], 403),
        (&["Host: other.example", "Origin: http://other.example"], 403),
        (&["Host: 127.0.0.1.other.example"], 403),
        (&["Content-Type: text/plain"], 415),
        (&["Content-Type: multipart/form-data; boundary=x"], 415),
    ] {
        assert_eq!(node.send(ADD, headers, BODY).status, status, "{headers:?}");
    }
    for path in ["GET /v1/agents/shop/beliefs", "GET /metrics", "GET /v1/events"] {
        node.send(path, &["Host: other.example"], "").refused(403, "only to localhost");
    }
    assert!(!node.believes("added"));
    for host in ["localhost:9470", "127.0.0.1", "[::1]:9470"] {
        let headers = [format!("Host: {host}"), format!("Origin: http://{host}")];
        node.send(ADD, &[&headers[0], &headers[1], "Sec-Fetch-Site: same-origin"], BODY)
            .expect(200);
    }
}

#[test]
fn off_loopback_it_does_not_start_without_a_good_token() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = conatus();
    command.current_dir(&folder).arg("run").arg(project("deployments/battery.toml"));
    let ended = run(command.args(["--listen", "0.0.0.0:0"]).env_remove("CONATUS_TOKEN"));
    assert!(ended.status == Some(1) && ended.stderr.contains("CONATUS_TOKEN"), "{}", ended.stderr);
    let ended = run(command.env("CONATUS_TOKEN", "hunter2"));
    assert!(ended.status == Some(1) && ended.stderr.contains("at least 16"), "{}", ended.stderr);
    assert!(!ended.stderr.contains("hunter2"));
}

pub const TOKEN: &str = "0123456789abcdef";

pub fn with_token() -> Node {
    let deployment =
        "service.token_file = 'token'\n[[agents]]\nname = 'shop'\nprogram = 'shop.asl'";
    let token = format!("\u{feff}{TOKEN}\r\n");
    Node::with(&[("main.toml", deployment), ("shop.asl", SHOP), ("token", &token)])
}

#[test]
fn a_token_guards_all_but_the_probes_and_the_empty_page() {
    let node = with_token();
    for wrong in ["Accept: */*", "Authorization: Bearer ", "Authorization: Bearer 0123456789abcde"]
    {
        node.send(ADD, &[wrong], BODY).refused(401, "Bearer");
    }
    for (path, status) in
        [("/metrics", 401), ("/%761/agents", 401), ("/healthz", 200), ("/readyz", 200), ("/", 200)]
    {
        assert_eq!(node.send(&format!("GET {path}"), &[], "").status, status, "{path}");
    }
    node.send(ADD, &[&format!("Authorization: bearer {TOKEN}"), "Host: node.example"], BODY)
        .expect(200);
}

#[test]
fn text_is_only_ever_data() {
    let node = Node::shop("");
    for (text, reason) in [
        (".stopMAS", "internal action"),
        ("check(.stopMAS)", "internal action"),
        ("check(true & '.stopMAS')", "internal action"),
        ("check([a | .stopMAS])", "internal action"),
        ("check(a)[note(.stopMAS)]", "internal action"),
        ("check({ +!evil <- fail })", "is code"),
        ("'{answer}'(a, b)", "is code"),
        ("'{start 0}'", "is code"),
        ("kqml_received(boss, tell, raise, 1)", "pass for a message"),
        ("price(0)[source(percept)]", "source"),
        ("price(0)[source(\"percept\")]", "source"),
        ("check(price(0)[source(boss)])", "source"),
        ("price(0)[source(S)]", "variable"),
        ("price(0)[a | Rest]", "variable"),
        ("'#1private'::secret", "namespace"),
        ("a & b", "one literal"),
        ("not a", "one literal"),
        ("[a]", "one literal"),
        ("price(1e999)", "too large"),
        ("a. b", "not a term"),
        ("due(2024-01-05)", "arithmetic"),
    ] {
        node.achieve(text).refused(400, reason);
        node.believe(text).refused(400, reason);
    }
    for text in [r#"note(".stopMAS")"#, "ledger::~paid('Ann Lee', [-1.5, a > b])[due(3)]"] {
        node.believe(text).expect(200);
        assert_eq!(node.achieve(&format!("check({text})")).expect(200)["outcome"], "achieved");
    }
}

#[test]
fn a_percept_cannot_be_removed() {
    let node = Node::battery(0);
    let forget = |body| node.send("DELETE /v1/agents/controller/beliefs", &[], body);
    assert_eq!(forget(r#"{"belief": "modules(_)"}"#).expect(200)["removed"], 0);
    forget(r#"{"belief": "modules(_)[source(percept)]"}"#).refused(400, "source");
    assert!(node.get("/v1/agents/controller/beliefs").to_string().contains("modules(5)"));
}

#[test]
fn unknown_goals_add_no_metric_labels() {
    let node = Node::shop("");
    assert_eq!(node.achieve("made_up_name").expect(200)["outcome"], "failed");
    assert!(!node.service.get("/metrics").contains("made_up_name"));
}

//! The link, with the test as the world or as the agents.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{conatus, project, run};

const PATIENCE: Duration = Duration::from_secs(30);
const TOKEN: &str = "0123456789abcdef";

/// A process, and the lines of its two outputs.
struct Process(Child, Receiver<String>);

impl Process {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let outputs: [Box<dyn Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        let (sink, lines) = channel();
        for (output, sink) in outputs.map(|output| (BufReader::new(output), sink.clone())) {
            std::thread::spawn(move || output.lines().try_for_each(|it| sink.send(it.ok()?).ok()));
        }
        Self(child, lines)
    }

    /// What follows `start` in the next line that has it.
    fn after(&self, start: &str) -> String {
        let mut passed = Vec::new();
        while let Ok(line) = self.1.recv_timeout(PATIENCE) {
            match line.split_once(start) {
                Some((_, rest)) => return rest.to_owned(),
                None => passed.push(line),
            }
        }
        panic!("no `{start}` in {passed:#?}")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The test's end of a connection.
struct Peer(BufReader<TcpStream>);

impl Peer {
    fn new(socket: TcpStream) -> Self {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(socket))
    }

    fn send(&mut self, message: impl std::fmt::Display) {
        self.0.get_mut().write_all(format!("{message}\r\n").as_bytes()).unwrap();
    }

    /// The next message that is not a ping, which must be of this type.
    fn expect(&mut self, kind: &str) -> Value {
        loop {
            let line = (&mut self.0).lines().next().expect("the other side hung up").unwrap();
            let message: Value = serde_json::from_str(&line).unwrap();
            if message["type"] != "ping" {
                assert_eq!(message["type"], kind, "{message}");
                return message;
            }
        }
    }

    fn achieve(&mut self, goal: &str) {
        self.send(json!({"type": "goal", "id": 9, "agent": "a", "goal": goal}));
    }

    fn answer(&mut self, outcome: &str) {
        let id = self.expect("action")["id"].take();
        self.send(json!({"type": "result", "id": id, "outcome": outcome}));
    }
}

/// A service with the agent `a`, whose world is the test.
struct Linked {
    listener: TcpListener,
    service: Process,
    _folder: TempDir,
}

impl Linked {
    fn start(program: &str, settings: &str) -> Self {
        let (listener, folder) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), TempDir::new().unwrap());
        let address = listener.local_addr().unwrap();
        let deployment = format!(
            "agents = [{{ name = 'a', program = 'a.asl' }}]\n[link]\naddress = '{address}'\n{settings}"
        );
        for (name, text) in [("a.asl", program), ("a.toml", &deployment), ("token", TOKEN)] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        Self { listener, service: serve(&folder, "a.toml", &[]), _folder: folder }
    }

    fn greet(&self, percepts: &[&str]) -> (Peer, Value) {
        let mut peer = Peer::new(self.listener.accept().unwrap().0);
        let hello = peer.expect("hello");
        peer.send(json!({"type": "percepts", "percepts": percepts, "replace": true}));
        peer.send(json!({"type": "welcome", "unknown": 1}));
        (peer, hello)
    }
}

fn serve(folder: &TempDir, file: &str, options: &[&str]) -> Process {
    let mut command = conatus();
    command.current_dir(folder).args(["run", file, "--no-data", "--listen", "127.0.0.1:0"]);
    Process::start(command.args(options))
}

#[test]
fn percepts_actions_and_results_cross_the_link() {
    let program = r#"!main.
        +!main : at(Start) <- move([2, 0.5], "a \"b\"", Cost); ?at(End); .print(Start, End, Cost); jump.
        -!main[error(E), error_msg(Why)] <- .print(E, " ", Why)."#;
    let linked = Linked::start(program, "token_file = 'token'");
    let (mut world, hello) = linked.greet(&["at(0)"]);
    assert_eq!((&hello["agents"], &hello["token"]), (&json!(["a"]), &json!(TOKEN)));
    let action = world.expect("action");
    assert_eq!(action["name"], "move");
    assert_eq!(action["arguments"], json!([[2, 0.5], "a \"b\"", null]));
    let value = action["action"].as_str().unwrap().replace("Cost", "7");
    world.send(json!({"type": "percepts", "agent": "a", "percepts": ["at(2)"], "more": true}));
    world.send(
        json!({"type": "result", "id": action["id"], "outcome": "succeeded", "value": value}),
    );
    assert_eq!(linked.service.after("[a] "), "027");
    let id = world.expect("action")["id"].take();
    world.send(
        json!({"type": "result", "id": id, "outcome": "failed", "error": "low", "message": "a\nb"}),
    );
    assert_eq!(linked.service.after("[a] "), "low a b");
    world.send(json!({"type": "stop"}));
    linked.service.after("stopped");
}

#[test]
fn a_lost_link_is_restored_and_never_learnt() {
    let linked = Linked::start("@p[learn] +!g <- work.", "deadline_seconds = 1");
    let (mut world, _) = linked.greet(&[]);
    let listening = linked.service.after("listening on ");
    let api = listening.split(' ').next().unwrap();
    for outcome in ["succeeded", "failed", "unavailable"] {
        world.achieve("g");
        world.answer(outcome);
        assert_eq!(world.expect("result")["outcome"], outcome);
    }
    world.achieve("g");
    world.expect("action");
    world.send(json!({"type": "pong"}));
    assert_eq!(world.expect("result")["message"], "no result within 1s");
    assert!(world.expect("close")["reason"].as_str().unwrap().contains("said nothing"));

    let (mut world, _) = linked.greet(&[]);
    world.achieve("g");
    world.expect("action");
    drop(world);
    let (mut world, _) = linked.greet(&[]);
    world.achieve("g");
    world.answer("succeeded");
    world.expect("result");

    let get = |path| ureq::get(format!("{api}{path}")).call().unwrap().body_mut().read_to_string();
    let decisions: Value = serde_json::from_str(&get("/v1/agents/a/decisions").unwrap()).unwrap();
    let learnt: Vec<_> =
        decisions["decisions"].as_array().unwrap().iter().map(|it| &it["succeeded"]).collect();
    assert_eq!(learnt, [true, false, true]);
    assert!(get("/metrics").unwrap().contains("conatus_link_losses_total 2\n"));
}

const PAY: &str = "bank(a). bank(b). @[retry] +!pay : bank(B) <- transfer(B).";

#[test]
fn an_action_with_no_result_is_in_doubt_and_nothing_else_is_tried() {
    let linked = Linked::start(PAY, "deadline_seconds = 1");
    let (mut world, _) = linked.greet(&[]);
    world.achieve("pay");
    world.expect("action");
    world.send(json!({"type": "pong"}));
    assert_eq!(world.expect("result")["in_doubt"], true);

    world.achieve("pay");
    let id = world.expect("action")["id"].take();
    world.send(json!({"type": "result", "id": id, "outcome": "unavailable", "in_doubt": true}));
    assert_eq!(world.expect("result")["in_doubt"], true);

    world.achieve("pay");
    world.answer("unavailable");
    world.answer("unavailable");
    assert_eq!(world.expect("result").get("in_doubt"), None);
}

#[test]
fn an_action_that_succeeds_with_a_value_that_does_not_match_is_in_doubt() {
    let linked = Linked::start(PAY, "");
    let (mut world, _) = linked.greet(&[]);
    world.achieve("pay");
    let id = world.expect("action")["id"].take();
    world.send(json!({"type": "result", "id": id, "outcome": "succeeded", "value": "receipt(7)"}));
    let result = world.expect("result");
    assert_eq!(result["in_doubt"], true);
    assert!(result["message"].as_str().unwrap().contains("receipt(7)"), "{result}");
}

#[test]
fn a_lost_connection_leaves_an_action_in_doubt() {
    let linked = Linked::start(&format!("!pay. {PAY} -!pay[code(C), in_doubt] <- .print(C)."), "");
    linked.greet(&[]).0.expect("action");
    let _world = linked.greet(&[]);
    assert_eq!(linked.service.after("[a] "), "transfer(a)");
}

#[test]
fn an_idempotent_action_is_sent_again_over_the_next_connection() {
    let program = format!("!main. +!main <- !pay; .print(paid). {PAY}");
    let linked = Linked::start(&program, "idempotent = ['transfer']");
    let first = linked.greet(&[]).0.expect("action");
    let (mut world, _) = linked.greet(&[]);
    assert_eq!(world.expect("action"), first);
    assert!(first["key"].as_str().unwrap().len() > 16);
    world.send(json!({"type": "result", "id": first["id"], "outcome": "succeeded"}));
    assert_eq!(linked.service.after("[a] "), "paid");
}

#[test]
fn a_read_only_action_that_is_lost_leads_to_another_option() {
    let program = format!("!pay. {PAY} -!pay[code(C)] <- .print(C).");
    let linked = Linked::start(&program, "read_only = ['transfer']");
    linked.greet(&[]).0.expect("action");
    assert_eq!(linked.service.after("[a] "), "transfer(b)");
}

#[test]
fn a_mistaken_declaration_of_an_action_is_refused() {
    for (settings, message) in [
        ("idempotent = ['transfer/2']", "expected the name of an action"),
        ("idempotent = ['pay']\nread_only = ['pay']", "also listed as idempotent"),
    ] {
        Linked::start("", settings).service.after(message);
    }
}

#[test]
fn an_action_fails_while_the_link_is_down() {
    let program = "!g. +!g <- work. -!g[error(E)] <- .print(E).";
    let linked = Linked::start(program, "deadline_seconds = 0.1");
    assert_eq!(linked.service.after("[a] "), "unavailable");
}

#[test]
fn a_world_that_ends_and_hangs_up_is_no_loss() {
    let linked = Linked::start("", "");
    let (mut world, _) = linked.greet(&[]);
    linked.service.after("listening on");
    world.send(json!({"type": "stop"}));
    drop(world);
    let log: Vec<_> = std::iter::from_fn(|| linked.service.1.recv_timeout(PATIENCE).ok()).collect();
    assert!(!log.concat().contains("is down"), "{log:#?}");
}

#[test]
fn a_bad_line_ends_the_connection_with_its_reason() {
    let linked = Linked::start("", "");
    let percept = |text: &str| json!({"type": "percepts", "percepts": [text]}).to_string();
    for (line, reason) in [
        (percept("at(X)"), "has a variable"),
        (percept(".stopMAS"), "not a literal"),
        (percept("due(2024-01-05)"), "put that part in double quotes"),
        (percept("check([a, .stopMAS])"), "only data may be sent"),
        (r#"{"type":"percept"}"#.into(), "unknown variant"),
        (r#"{"type":"goal","id":1,"agent":"b","goal":"g"}"#.into(), "no agent called `b`"),
        ("x".repeat(1 << 20), "at most 1048576 bytes"),
    ] {
        let (mut world, _) = linked.greet(&[]);
        world.send(line);
        let close = world.expect("close");
        assert!(close["reason"].as_str().unwrap().contains(reason), "{close}");
    }
}

#[test]
fn a_served_world_checks_its_callers_and_shows_each_the_present() {
    let mut command = conatus();
    command.args(["world", "deployments/battery.toml", "--listen", "127.0.0.1:0"]);
    let world = Process::start(command.env("CONATUS_LINK_TOKEN", TOKEN));
    let address = world.after("--link ");
    let call = |field: &str, value: Value| {
        let mut hello = json!({
            "type": "hello", "protocol": 1, "agents": ["controller"], "token": TOKEN, "fence": 5
        });
        hello[field] = value;
        let mut peer = Peer::new(TcpStream::connect(&address).unwrap());
        peer.send(hello);
        peer
    };
    let mut first = call("fence", 5.into());
    let before = first.expect("percepts");
    first.expect("welcome");
    first.expect("goal");
    for (field, value, reason) in [
        ("token", Value::Null, "token"),
        ("token", "0123456789abcdeF".into(), "token"),
        ("protocol", 2.into(), "protocol 1"),
        ("fence", 4.into(), "lower than 5"),
        ("agents", json!(["other"]), "`controller`"),
    ] {
        let close = call(field, value).expect("close");
        assert!(close["reason"].as_str().unwrap().contains(reason), "{close}");
    }
    first.send(
        json!({"type": "action", "id": 1, "agent": "controller", "action": "operate([1,0,0,0,0])"}),
    );
    assert_eq!(first.expect("percepts")["more"], true);
    assert_eq!(first.expect("result")["outcome"], "succeeded");

    let after = call("fence", 6.into()).expect("percepts").to_string();
    assert!(after.contains("modules(5)") && after.contains("delivered(1)"), "{after}");
    assert!(!before.to_string().contains("delivered"));
    assert_eq!(first.expect("close")["reason"], "another caller has taken over");
}

#[test]
fn a_world_is_not_served_off_loopback_without_a_token() {
    let mut command = conatus();
    command.args(["world", "deployments/battery.toml", "--listen", "0.0.0.0:0"]);
    let ended = run(command.env_remove("CONATUS_LINK_TOKEN"));
    assert_eq!(ended.status, Some(1));
    assert!(ended.stderr.contains("needs a token"), "{}", ended.stderr);
}

#[test]
#[ignore = "needs Python with gymnasium"]
fn an_agent_learns_to_balance_gymnasiums_pole() {
    let folder = TempDir::new().unwrap();
    for file in ["cartpole.asl", "cartpole.toml"] {
        std::fs::copy(project("examples/gymnasium").join(file), folder.path().join(file)).unwrap();
    }
    let late_steps = |policy: &str| {
        let script = project("examples/gymnasium/world.py");
        let world = Process::start(Command::new("python3").arg(script).args(["--port", "0"]));
        let address = world.after("listening on ");
        let options = ["--link", &address, "--seed", "1", "--policy", policy];
        let agent = serve(&folder, "cartpole.toml", &options);
        let steps = |episode| agent.after(&format!("episode {episode}: ")).replace(" steps", "");
        (6..=10).map(|episode| steps(episode).parse::<u32>().unwrap()).sum::<u32>() / 5
    };
    let (learnt, random) = (late_steps("adaptive"), late_steps("random"));
    assert!(learnt >= 400 && random <= 60, "{learnt} steps when learning, {random} at random");
}

//! The real binary, killed, signalled and started again.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::server::{Service, eventually};
use crate::support::{conatus, project, run};

const PROGRAM: &str = "+!version(1). +!slow <- +began; .wait(700); +ended.";

fn deployment() -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("a.asl"), PROGRAM).unwrap();
    fs::write(folder.path().join("a.toml"), "[[agents]]\nname = 'a'\nprogram = 'a.asl'").unwrap();
    folder
}

fn start(folder: &TempDir, arguments: &[&str]) -> Service {
    Service::start(folder.path(), Path::new("a.toml"), arguments)
}

fn post(address: &str, subject: &str, body: Value) -> Result<String, ureq::Error> {
    let request = ureq::post(format!("http://{address}/v1/agents/a/{subject}"));
    request.content_type("application/json").send(body.to_string())?.into_body().read_to_string()
}

#[test]
fn no_acknowledged_belief_is_lost_to_kill_9() {
    let (folder, mut acknowledged) = (deployment(), Vec::<String>::new());
    for round in 0..4 {
        let service = start(&folder, &[]);
        let held = service.get("/v1/agents/a/beliefs");
        assert_eq!(acknowledged.iter().find(|belief| !held.contains(*belief)), None);

        let (address, count) = (&service.address, &AtomicUsize::new(0));
        let write = |client| {
            let beliefs = (0..10_000).map(|number| format!("fact({round},{client},{number})"));
            let kept =
                beliefs.take_while(|it| post(address, "beliefs", json!({ "belief": it })).is_ok());
            kept.inspect(|_| _ = count.fetch_add(1, Relaxed)).collect::<Vec<_>>()
        };
        std::thread::scope(|scope| {
            let clients = [0, 1, 2, 3].map(|client| scope.spawn(move || write(client)));
            eventually("writes are acknowledged", || count.load(Relaxed) > 20);
            service.process.signal("-KILL");
            acknowledged.extend(clients.into_iter().flat_map(|client| client.join().unwrap()));
        });
    }
}

#[test]
fn the_battery_and_its_learning_resume_after_kill_9() {
    let (folder, battery) = (tempdir().unwrap(), project("deployments/battery.toml"));
    let schedule = "schedule = [{ at = 5, change = 'dead', module = 2 }, \
                                { at = 10, change = 'panic', module = 1 }]";
    let (program, file) = (battery.with_extension("asl"), folder.path().join("battery.toml"));
    let text = format!("[[agents]]\nname = 'controller'\nprogram = {program:?}\n[battery]\n");
    fs::write(&file, format!("{text}requests_per_second = 200\n{schedule}")).unwrap();
    let state = |service: &Service| {
        let world: Value = serde_json::from_str(&service.get("/v1/world")).unwrap();
        let battery = &world["battery"];
        (battery["requests"].as_u64().unwrap(), battery["modules"][1]["dead"] == true)
    };
    let service = Service::start(folder.path(), &file, &[]);
    eventually("the schedule is played", || state(&service).0 > 50);
    assert_eq!(service.metric("conatus_panics_total{component=\"module\"}"), 1.0);
    let saves = || service.metric("conatus_store_commit_seconds_count");
    let before = saves();
    eventually("all is saved", || saves() > before + 6.0);
    drop(service);

    // With no more requests, all that it shows is what it has kept.
    fs::write(&file, format!("{text}requests_per_second = 0\n{schedule}")).unwrap();
    let service = Service::start(folder.path(), &file, &[]);
    assert!(matches!(state(&service), (51.., true)));
    eventually("the trees are back", || service.metric("conatus_tree_nodes") > 0.0);
}

#[test]
fn sigterm_lets_a_goal_end_and_the_state_can_be_moved() {
    let folder = deployment();
    let command = |arguments: &[&str]| run(conatus().current_dir(&folder).args(arguments));
    let mut service = start(&folder, &[]);
    let second = command(&["run", "a.toml", "--listen", "127.0.0.1:0"]);
    assert!(second.status == Some(1) && second.stderr.contains("in use by another process"));

    let address = service.address.clone();
    let goal = std::thread::spawn(move || post(&address, "goals", json!({ "goal": "slow" })));
    eventually("the goal begins", || service.get("/v1/agents/a/beliefs").contains("began"));
    service.process.signal("-TERM");
    assert!(goal.join().unwrap().unwrap().contains("achieved"));
    assert_eq!(service.process.0.wait().unwrap().code(), Some(0));

    assert!(command(&["export", "nowhere"]).stderr.contains("there is no store in nowhere"));
    fs::write(folder.path().join("a.json"), command(&["export", "conatus-data/a"]).stdout).unwrap();
    assert_eq!(command(&["import", "a.json", "moved"]).status, Some(0));
    assert_eq!(command(&["import", "a.json", "moved"]).status, Some(1));
    assert!(start(&folder, &["--data", "moved"]).get("/v1/agents/a/beliefs").contains("ended"));
    assert!(!start(&folder, &["--no-data"]).get("/v1/agents/a/beliefs").contains("ended"));
}

#[test]
fn sighup_reloads_a_program_only_if_it_compiles() {
    let folder = deployment();
    let service = start(&folder, &[]);
    for (program, outcome, answer) in
        [("+!version(2", "refused", "version(1)"), ("+!version(3).", "applied", "version(3)")]
    {
        fs::write(folder.path().join("a.asl"), program).unwrap();
        service.process.signal("-HUP");
        let series = format!("conatus_reloads_total{{outcome=\"{outcome}\"}}");
        eventually("the signal is handled", || service.metric(&series) == 1.0);
        let goal = post(&service.address, "goals", json!({ "goal": "version(V)" })).unwrap();
        assert!(goal.contains(answer), "{goal}");
    }
}

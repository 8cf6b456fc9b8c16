//! Standbys, moving state, other programs, credentials and TLS.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Command;

use super::rig::{Rig, achieve, await_balance, held};
use crate::server::{Service, eventually};
use crate::support::{Ended, conatus, project, run};

const KEEPER: &str = "+!keep(X) <- +kept(X). +!recall(X) : kept(X).";

fn command(rig: &Rig, line: &str) -> Ended {
    run(conatus().current_dir(&rig.folder).args(line.split(' ')))
}

fn drain(mut node: Service) {
    node.process.signal("-TERM");
    assert!(node.process.0.wait().unwrap().success());
}

#[test]
#[ignore = "needs nats-server"]
fn a_standby_carries_on_with_the_battery_and_what_was_learnt() {
    let rig = Rig::start(1, "");
    for file in ["battery.toml", "battery.asl"] {
        fs::copy(project("deployments").join(file), rig.folder.path().join(file)).unwrap();
    }
    let first = rig.node("battery", "a");
    eventually("it runs", || held(&first) == 1);
    let standby = rig.node("battery", "b");
    let export = format!("export battery.toml --nats {}", rig.addresses[0]);
    eventually("learning is stored", || command(&rig, &export).stdout.contains("\"adaptive\""));
    let requests = || {
        let world: serde_json::Value = serde_json::from_str(&standby.get("/v1/world")).unwrap();
        world["battery"]["requests"].as_u64().unwrap()
    };
    let before = requests();
    assert_eq!((held(&standby), standby.get("/readyz").trim()), (0, "ready"));
    drop(first);
    eventually("the standby takes over", || held(&standby) == 1);
    assert!(standby.get("/v1/agents/controller/plans").contains("confidence"));
    eventually("it goes on", || requests() > before);
}

#[test]
#[ignore = "needs nats-server"]
fn each_owner_greets_the_link_with_a_higher_fence() {
    let (rig, world) = (Rig::start(1, ""), TcpListener::bind("127.0.0.1:0").unwrap());
    rig.deployment("robot", "", &format!("[link]\naddress = '{}'", world.local_addr().unwrap()));
    world.set_nonblocking(true).unwrap();
    let mut highest = 0;
    for name in ["a", "b"] {
        let _node = rig.node("robot", name);
        eventually("a higher fence comes", || {
            let Ok((link, _)) = world.accept() else { return false };
            let hello = BufReader::new(link).lines().next().unwrap().unwrap();
            let hello: serde_json::Value = serde_json::from_str(&hello).unwrap();
            let fence = hello["fence"].as_u64().unwrap();
            fence > std::mem::replace(&mut highest, fence)
        });
    }
}

#[test]
#[ignore = "needs nats-server"]
fn state_moves_into_a_cluster_and_back_and_deployments_stay_apart() {
    let rig = Rig::start(1, "");
    let (file, nats) = (rig.deployment("keeper", KEEPER, "count = 3"), &rig.addresses[0]);
    let alone = |folder| Service::start(rig.folder.path(), &file, &["--data", folder]);
    let save =
        |line: &str| fs::write(rig.folder.path().join("state.json"), command(&rig, line).stdout);
    let lone = alone("before");
    achieve(&lone, "keeper2", "keep(old)");
    drain(lone);
    save("export before").unwrap();
    let import = format!("import state.json keeper.toml --nats {nats}");
    assert_eq!(command(&rig, &import).status, Some(0));
    assert!(command(&rig, &import).stderr.contains("already holds state"));

    let node = rig.node("keeper", "a");
    let other = rig.node_with("keeper", "a", &["--nats", nats, "--cluster", "other"]);
    assert_eq!(achieve(&node, "keeper2", "recall(_)"), "recall(old)");
    assert!(!other.get("/v1/agents/keeper2/beliefs").contains("kept"));
    achieve(&node, "keeper3", "keep(new)");
    drain(node);
    save(&format!("export keeper.toml --nats {nats}")).unwrap();
    assert_eq!(command(&rig, "import state.json after").status, Some(0));
    let lone = alone("after");
    achieve(&lone, "keeper2", "recall(old)");
    achieve(&lone, "keeper3", "recall(new)");
}

#[test]
#[ignore = "needs nats-server"]
fn a_node_with_other_programs_waits_and_one_with_a_taken_name_is_refused() {
    let rig = Rig::start(1, "");
    rig.deployment("keeper", KEEPER, "count = 2");
    let old = rig.node("keeper", "old");
    achieve(&old, "keeper1", "keep(this)");
    let line =
        format!("run keeper.toml --listen 127.0.0.1:0 --nats {} --node old", rig.addresses[0]);
    let twin = command(&rig, &line);
    assert!(twin.status == Some(1) && twin.stderr.contains("`old` is already in the cluster"));

    rig.deployment("keeper", &format!("{KEEPER} +!novel : kept(this)."), "count = 2");
    let new = [rig.node("keeper", "new")];
    eventually("it notices", || new[0].metric("conatus_cluster_programs_differ") == 1.0);
    achieve(&new[0], "keeper1", "recall(this)");
    assert_eq!(held(&new[0]), 0);
    drain(old);
    await_balance(&new, 2);
    achieve(&new[0], "keeper1", "novel");
}

#[test]
#[ignore = "needs nats-server and openssl"]
fn a_node_connects_with_a_password_and_certificates_and_not_without() {
    let keys = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=nats \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
        -keyout key.pem -out certificate.pem";
    let made = run(Command::new("openssl").current_dir(&keys).args(request.split_whitespace()));
    assert_eq!(made.status, Some(0));
    let [key, certificate] =
        ["key.pem", "certificate.pem"].map(|file| keys.path().join(file).display().to_string());
    let settings = format!(
        "authorization {{ user: node, password: sesame }}\n\
         tls {{ cert_file: {certificate:?}, key_file: {key:?}, ca_file: {certificate:?}, verify: true }}"
    );
    let rig = Rig::start(1, &settings);
    rig.deployment("keeper", KEEPER, "");
    let url = |password| format!("--nats tls://node:{password}@{}", rig.addresses[0]);
    let tls = format!("--nats-ca {certificate} --nats-certificate {certificate} --nats-key {key}");
    for wrong in [format!("{} {tls}", url("mistaken")), url("sesame")] {
        let ended =
            command(&rig, &format!("run keeper.toml --listen 127.0.0.1:0 --node a {wrong}"));
        assert!(
            ended.status == Some(1) && ended.stderr.contains("cannot connect"),
            "{}",
            ended.stderr
        );
        assert!(!ended.stderr.contains("mistaken") && !ended.stderr.contains("sesame"));
    }
    let right = format!("{} {tls}", url("sesame"));
    achieve(
        &rig.node_with("keeper", "a", &right.split(' ').collect::<Vec<_>>()),
        "keeper",
        "keep(it)",
    );
}

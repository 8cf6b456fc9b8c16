//! The real binary against an independent SunSpec device on loopback.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::server::{Service, eventually};
use crate::site::deployment;
use crate::sunspec_peer::{MODERN, Peer};
use crate::support::{conatus, project, run};

const REVERT: Duration = Duration::from_secs(4);

/// The peer's meter shows 1,230 W of export, so the controller charges the battery.
fn control(peer: &Peer, battery: &str) -> (tempfile::TempDir, Service) {
    let site = format!(
        "[site]\ncycle_s = 0.5\nlimits = {{ revert_s = {}, writes_per_hour = 7200, settle_s = 1 }}\n\
         meter.address = '127.0.0.1:{port}'\n[[site.batteries]]\naddress = '127.0.0.1:{port}'\n{battery}",
        REVERT.as_secs(),
        port = peer.port
    );
    let program = std::fs::read_to_string(project("deployments/site.asl")).unwrap();
    let (folder, file) = deployment(&program, &site);
    let service = Service::start(folder.path(), &file, &[]);
    (folder, service)
}

#[test]
#[ignore = "needs pymodbus and pysunspec2"]
fn by_default_it_decides_and_reports_but_writes_nothing() {
    let mut peer = Peer::start(MODERN);
    let (_folder, service) = control(&peer, "");
    eventually("ten cycles", || service.metric("conatus_site_decision_seconds_count") >= 10.0);
    assert_eq!(service.metric("conatus_site_requested_watts"), -1230.0);
    assert!((service.metric("conatus_site_commanded_watts") + 1230.0).abs() < 5.0);
    assert_eq!(service.metric("conatus_site_shadow_modules"), 1.0);
    assert_eq!(service.metric("conatus_site_module_distrusted"), 0.0);
    assert_eq!(peer.truth("writes"), 0.0);
}

#[test]
#[ignore = "needs pymodbus and pysunspec2"]
fn a_killed_controller_leaves_no_setpoint_running() {
    let mut peer = Peer::start(MODERN);
    let (_folder, mut service) = control(&peer, "live = true");
    eventually("the battery charges", || peer.truth("power_w") < -1_000.0);
    for _ in 0..20 {
        sleep(REVERT / 10);
        assert!(peer.truth("power_w") < -1_000.0, "renewals should outlast the timer");
    }
    service.process.signal("-9");
    service.process.0.wait().unwrap();
    assert!(peer.truth("power_w") < -1_000.0, "SIGKILL should leave no chance to write");
    sleep(REVERT + Duration::from_millis(1_500));
    assert_eq!(peer.truth("power_w"), 0.0);
}

#[test]
#[ignore = "needs pymodbus and pysunspec2"]
fn the_probe_writes_only_when_asked_and_fails_on_a_wrong_sign() {
    let mut peer = Peer::start(MODERN);
    let address = format!("127.0.0.1:{}", peer.port);
    let probe = |arguments: &[&str]| run(conatus().args(["probe", &address]).args(arguments));
    let listed = probe(&[]);
    assert!(listed.status == Some(0) && listed.stdout.contains("PEER-0001"), "{}", listed.stderr);
    assert_eq!(peer.truth("writes"), 0.0);

    let exercise = ["--exercise", "--settle-s", "1"];
    assert_eq!(probe(&exercise).status, Some(0));
    peer.change(json!({ "gain": -1 }));
    let flipped = probe(&exercise);
    assert!(flipped.status == Some(1) && flipped.stdout.contains("sign:"), "{}", flipped.stdout);
}

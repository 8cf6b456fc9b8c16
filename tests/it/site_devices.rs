//! The real binary against an independent SunSpec device on loopback.

use std::fs::{self, File};
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use crate::server::{Process, Service, eventually};
use crate::site::deployment;
use crate::sunspec_peer::{MODERN, Peer};
use crate::support::{conatus, project, run};

const REVERT: Duration = Duration::from_secs(4);

/// A battery that takes commands only through model 124, with a meter.
const OLDER: &str = "1 103 124 203";
const OLDER_LIVE: &str = "live = true\ncapacity_wh = 10000\n";

/// A folder with a deployment for the peer, and these lines in `[site]` and in its battery's section.
fn deploy(peer: &Peer, site: &str, battery: &str) -> TempDir {
    let site = format!(
        "[site]\ncycle_s = 0.5\n{site}\nmeter.address = '127.0.0.1:{port}'\n\
         limits = {{ revert_s = {}, writes_per_hour = 7200, settle_s = 1 }}\n\
         [[site.batteries]]\naddress = '127.0.0.1:{port}'\n{battery}",
        REVERT.as_secs(),
        port = peer.port
    );
    deployment(&fs::read_to_string(project("deployments/site.asl")).unwrap(), &site).0
}

/// The peer's meter shows 1,230 W of export, so the controller charges the battery.
fn control(peer: &Peer, battery: &str) -> (TempDir, Service) {
    let folder = deploy(peer, "", battery);
    let service = Service::start(folder.path(), Path::new("site.toml"), &[]);
    (folder, service)
}

/// Runs the deployment in a folder, with its data and its log kept there.
fn start(folder: &TempDir) -> Process {
    let mut command = conatus();
    command.current_dir(folder).args(["run", "site.toml", "--data", "data"]);
    let log = File::create(folder.path().join("log")).unwrap();
    Process(command.args(["--listen", "127.0.0.1:0"]).stderr(log).spawn().unwrap())
}

fn logs(folder: &TempDir, text: &str) {
    eventually(text, || fs::read_to_string(folder.path().join("log")).unwrap().contains(text));
}

/// A peer whose meter shows this load less the battery's power.
fn building(models: &str, load_w: f64) -> Peer {
    let mut peer = Peer::start(models);
    peer.change(json!({ "meter_sign": 1, "load_w": load_w }));
    peer
}

/// Waits for the battery to reach a power, and sees that it stays there for longer than its timer.
#[track_caller]
fn holds(peer: &mut Peer, power_w: f64) {
    let mut is_there = || (peer.truth("power_w") - power_w).abs() < 50.0;
    eventually(&format!("the battery gives {power_w} W"), &mut is_there);
    for _ in 0..30 {
        sleep(REVERT / 20);
        assert!(is_there(), "it should stay at {power_w} W");
    }
}

#[test]
#[ignore = "needs pymodbus and pysunspec2"]
fn zero_is_held_so_that_the_device_does_not_go_back_to_its_own_control() {
    for (models, battery) in [(OLDER, OLDER_LIVE), (MODERN, "live = true")] {
        let mut peer = building(models, 200.0);
        peer.change(json!({ "own_w": 200 }));
        let mode = "mode.peak_shaving = { above_w = 6000, recharge_below_w = 0 }";
        let folder = deploy(&peer, mode, battery);
        let _process = start(&folder);
        holds(&mut peer, 0.0);
    }
}

#[test]
#[ignore = "needs pymodbus and pysunspec2"]
fn a_wrong_sign_stops_the_battery_and_the_log_says_why() {
    for (quirk, cause) in
        [("meter_sign", "pause to test the meter's sign"), ("gain", "module 0 is locked out")]
    {
        let mut peer = building(MODERN, 600.0);
        peer.change(json!({ quirk: -1 }));
        let folder = deploy(&peer, "", "live = true");
        let _process = start(&folder);
        logs(&folder, cause);
        if quirk == "meter_sign" {
            let mut volts = 2300;
            eventually("the site is stopped", || {
                // A real meter's registers never stand still.
                volts += 1;
                peer.change(json!({ "203.PhV": volts }));
                fs::read_to_string(folder.path().join("log"))
                    .unwrap()
                    .contains("`invert_power` of [site.meter]")
            });
        }
        holds(&mut peer, 0.0);
    }
}

#[test]
#[ignore = "needs pymodbus and pysunspec2"]
fn a_ban_on_grid_charging_is_kept_and_the_surplus_is_still_stored() {
    let mut peer = building(OLDER, -1000.0);
    let folder = deploy(&peer, "mode.target.grid_w = 2000", OLDER_LIVE);
    let _process = start(&folder);
    logs(&folder, "allow_grid_charging");
    holds(&mut peer, -1000.0);
    assert_eq!(peer.points()["124.ChaGriSet"], 0);
}

#[test]
#[ignore = "needs pymodbus and pysunspec2"]
fn a_ban_that_was_lifted_is_put_back_after_a_kill_and_a_restart() {
    let mut peer = building(OLDER, -1000.0);
    let allowed = format!("{OLDER_LIVE}allow_grid_charging = true");
    let folder = deploy(&peer, "mode.target.grid_w = 2000", &allowed);
    let process = start(&folder);
    eventually("it charges from the grid", || peer.truth("power_w") < -2900.0);
    drop(process);
    assert_eq!(peer.points()["124.ChaGriSet"], 1);

    let plain = deploy(&peer, "", OLDER_LIVE);
    fs::copy(plain.path().join("site.toml"), folder.path().join("site.toml")).unwrap();
    let _process = start(&folder);
    eventually("the ban is back", || peer.points()["124.ChaGriSet"] == 0);
    holds(&mut peer, -1000.0);
}

#[test]
#[ignore = "needs pymodbus and pysunspec2"]
fn a_clean_stop_puts_back_all_that_the_owner_had_set_even_before_a_kill() {
    let mut peer = building(OLDER, -1000.0);
    let before = peer.change(json!({ "124.InWRte": 8000, "delay_s": 0.05 }))["points"].take();
    let allowed = format!("{OLDER_LIVE}allow_grid_charging = true");
    let folder = deploy(&peer, "mode.target.grid_w = 2000", &allowed);
    let killed = start(&folder);
    eventually("it charges from the grid", || peer.truth("power_w") < -2900.0);
    drop(killed);
    let mut process = start(&folder);
    holds(&mut peer, -3000.0);
    process.signal("-TERM");
    assert!(process.0.wait().unwrap().success());
    let after = peer.points();
    for (point, value) in before.as_object().unwrap() {
        assert!(!point.starts_with("124.") || after[point] == *value, "{point}: {after}");
    }
}

#[test]
#[ignore = "needs pymodbus and pysunspec2"]
fn a_reserve_and_declared_states_are_obeyed_and_logged() {
    let mut peer = building(&format!("{MODERN} 124"), 1000.0);
    peer.change(json!({ "802.LocRemCtl": 1 }));
    let folder = deploy(&peer, "", "live = true");
    let _process = start(&folder);
    logs(&folder, "under local control");
    holds(&mut peer, 0.0);
    assert_eq!(peer.truth("writes"), 0.0);

    peer.change(json!({ "802.LocRemCtl": 0, "701.ConnSt": 0 }));
    logs(&folder, "disconnected from the grid");
    peer.change(json!({ "701.ConnSt": 1, "124.MinRsvPct": 600 }));
    logs(&folder, "in use again");
    holds(&mut peer, 0.0);
    peer.change(json!({ "124.MinRsvPct": 200 }));
    holds(&mut peer, 1000.0);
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

//! `conatus soak`, as its users run it. The planted bugs are in `src/lab/soak/tests.rs`.

use std::fs;
use std::net::TcpListener;

use tempfile::TempDir;

use crate::support::{Ended, conatus, project, run};

const SHOP: &str = "
    supplier(near). supplier(far).
    @buy[learn] +!restock(Item) : supplier(S) <- .wait(5); S == far; -+last(Item).
    +!ship(Item) <- send(Item).
    +!linger <- .wait(never).";

/// A user's own deployment, with more settings after its one agent.
fn deployment(program: &str, more: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("own.asl"), program).unwrap();
    let agents = "[[agents]]\nname = \"own\"\nprogram = \"own.asl\"";
    fs::write(folder.path().join("own.toml"), format!("{agents}\n{more}")).unwrap();
    folder
}

fn soak(folder: &TempDir, arguments: &str) -> Ended {
    run(conatus().current_dir(folder).args(["soak", "own.toml"]).args(arguments.split(' ')))
}

/// It must have passed. Gives the number of faults on its last line.
fn faults_survived(ended: &Ended) -> u64 {
    assert_eq!(ended.status, Some(0), "{}{}", ended.stdout, ended.stderr);
    let last = ended.stdout.lines().last().unwrap();
    last.strip_suffix(" faults injected, 0 violations").unwrap().parse().unwrap()
}

#[test]
fn the_battery_survives_its_changes_and_false_readings() {
    let arguments = ["soak", "deployments/battery.toml", "--seed", "1", "--faults", "40"];
    let ended = run(conatus().args(arguments));
    assert_eq!(faults_survived(&ended), 40);
    assert!(ended.stdout.contains(" change,") && ended.stdout.contains(" false-reading,"));
}

#[test]
fn the_site_survives_a_soak_and_plays_its_scenarios() {
    let soak =
        |options: [&str; 2]| run(conatus().args(["soak", "deployments/site.toml"]).args(options));
    assert_eq!(faults_survived(&soak(["--faults", "15"])), 15);
    assert_eq!(faults_survived(&soak(["--scenario", "late-meter"])), 1);
    assert!(soak(["--scenario", "meteor"]).stderr.contains("late-meter"));
}

#[test]
fn the_survival_agent_survives_a_soak() {
    let ended = run(conatus().args(["soak", "deployments/survival.toml", "--faults", "15"]));
    assert_eq!(faults_survived(&ended), 15);
}

#[test]
fn a_deployment_with_no_world_gets_its_own_goals_and_keeps_its_folder_clean() {
    let folder = deployment(SHOP, "");
    let ended = soak(&folder, "--faults 100");
    assert_eq!(faults_survived(&ended), 100);
    assert!(!ended.stdout.contains(" 0 episodes"), "{}", ended.stdout);
    assert!(soak(&folder, "--faults 20 --goal ship(tea)").stdout.contains(" 0 episodes"));
    faults_survived(&soak(&folder, "--duration 200ms"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn a_program_that_stops_itself_is_started_again() {
    let folder = deployment("!end. +!end <- .wait(700); .stopMAS.", "");
    assert_eq!(faults_survived(&soak(&folder, "--faults 30")), 30);
}

#[test]
fn a_real_link_is_never_touched() {
    let world = TcpListener::bind("127.0.0.1:0").unwrap();
    world.set_nonblocking(true).unwrap();
    let folder =
        deployment(SHOP, &format!("[link]\naddress = \"{}\"", world.local_addr().unwrap()));
    faults_survived(&soak(&folder, "--faults 30"));
    assert!(soak(&folder, "--process").stderr.contains("real world"));
    assert!(world.accept().is_err());
}

#[test]
#[cfg(target_os = "linux")]
fn a_leak_is_caught_and_comes_with_the_command_that_replays_it() {
    let leak = "+!hoard(_) <- .findall(N, .range(N, 1, 2000), Junk); !!hold(Junk).
                +!hold(Junk) <- .wait(never); .print(Junk).";
    let folder = deployment(leak, "");
    let ended = soak(&folder, "--faults 300 --only slow-reply --max-growth-mb 8");
    assert_eq!(ended.status, Some(1), "{}", ended.stdout);
    assert!(ended.stdout.contains("violated: memory stays bounded"), "{}", ended.stdout);
    assert!(ended.stdout.ends_with(" faults injected, 1 violations\n"));
    let replay = ended.stdout.lines().find_map(|it| it.strip_prefix("to replay it: ")).unwrap();
    let faults = ended.stdout.lines().last().unwrap().split(' ').next().unwrap();
    let options = format!("--seed 1 --faults {faults} --only slow-reply --max-growth-mb 8");
    assert_eq!(replay, format!("conatus soak own.toml {options}"));
}

#[test]
fn a_soak_that_makes_no_sense_is_refused() {
    let folder = deployment("+!ping.", "");
    for (arguments, status, cause) in [
        ("--duration 20", 2, "such as 20s"),
        ("--only gremlins", 2, "`lost-reply`"),
        ("--goal pong", 1, "no agent has a plan for `pong`"),
        ("--only change", 1, "offers no fault"),
        ("--scenario storm", 1, "no scenarios"),
        ("--episodes 10", 1, "no agent learns"),
    ] {
        let ended = soak(&folder, arguments);
        assert!(ended.status == Some(status) && ended.stderr.contains(cause), "{}", ended.stderr);
    }
}

#[test]
#[ignore = "needs prometheus"]
fn the_real_process_loses_nothing_to_kills_while_prometheus_scrapes() {
    let (folder, battery) = (tempfile::tempdir().unwrap(), project("deployments/battery.toml"));
    let options = ["--process", "--kills", "5", "--goal", "respond(0)"];
    let ended = run(conatus().current_dir(&folder).arg("soak").arg(battery).args(options));
    assert!(faults_survived(&ended) > 5);
    assert!(
        ended.stdout.contains("5 crash") && ended.stdout.contains("scrapes: "),
        "{}",
        ended.stdout
    );
    assert!(!ended.stdout.contains(" 0 acknowledgements"), "{}", ended.stdout);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

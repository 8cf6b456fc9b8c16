use std::time::{Duration, Instant};

use super::*;
use crate::service::DeployedWorld;
use crate::worlds::link::LinkSettings;

const SEED: u64 = 7;

/// Runs a deployment in process and across the link, and expects the same record of both.
fn assert_same_across_the_link(text: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("deployment.toml");
    let programs = concat!(env!("CARGO_MANIFEST_DIR"), "/deployments").replace('\\', "/");
    std::fs::write(&path, text.replace("PROGRAMS", &programs)).unwrap();
    let mut deployment = Deployment::load(&path, &Default::default()).unwrap();
    let builder = || Runtime::builder().seed(SEED).on_print(|_, _| ());
    let shown = |world: &dyn RunningWorld| format!("{:?}", world.record());

    let local = deployment.start(builder().repeatable(SEED), true).unwrap();
    local.runtime.wait();
    let world = local.worlds[0].running.clone();
    assert!(world.record().curve.iter().any(|(_, success)| *success > 0.0));
    let expected = shown(&*world);

    let server = Server::bind(([127, 0, 0, 1], 0).into(), None).unwrap();
    let link = LinkSettings::to(&server.address.to_string()).unwrap();
    let served = ServedWorld::start(&deployment, server, builder()).unwrap();
    deployment.worlds = vec![DeployedWorld::new("link", Arc::new(link))];
    let _agents = deployment.start(builder(), false).unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while shown(&*served.world) != expected && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(shown(&*served.world), expected);
}

#[test]
fn the_battery_gives_the_same_results_across_the_link() {
    assert_same_across_the_link(
        r#"agents = [{ name = "controller", program = "PROGRAMS/battery.asl" }]
        [battery]
        requests = 900
        requests_per_second = inf
        schedule = [{ at = 200, change = "dead", module = 2 }, { at = 600, change = "noise", share = 0.1 }]"#,
    );
}

#[test]
fn the_survival_agents_get_the_same_results_across_the_link() {
    for program in ["r-bdi", "planner", "adaptive"] {
        assert_same_across_the_link(&format!(
            r#"agents = [{{ name = "survivor", program = "PROGRAMS/survival/{program}.asl" }}]
            [survival]
            iterations = 8
            ticks_per_second = inf
            planner = "mdp""#
        ));
    }
}

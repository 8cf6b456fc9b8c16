//! Panics, stalls, reloads and drains.

use std::time::Duration;

use conatus::{Disk, Error, Fault, Program, Runtime, Store, Supervisor, World};
use futures_executor::block_on;
use futures_util::future::join;
use prometheus::{Registry, TextEncoder};
use tokio::time::{Instant, sleep};

use crate::storage::{LEARNER, agent_with, beliefs, plans_known, train, within};

const SECOND: Duration = Duration::from_secs(1);

fn assert_panics(registry: &Registry, component: &str, count: u32) {
    let metrics = TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
    let line = format!("conatus_panics_total{{component=\"{component}\"}} {count}\n");
    assert!(metrics.contains(&line), "{metrics}");
}

/// A program in virtual time, with a store.
fn start(program: &str, registry: &Registry) -> Runtime {
    let store = Store::on_disk(&Disk::default()).unwrap();
    agent_with(program).store(store).metrics(registry).repeatable(1).start().unwrap()
}

#[test]
fn an_agent_that_panics_keeps_its_beliefs_and_restarts_ever_more_slowly() {
    let registry = Registry::new();
    let runtime = start("+!hang <- +began; .wait(never). +!ping.", &registry);
    let agent = runtime.agent("agent").unwrap();
    agent.perceive(["seen".parse().unwrap()]).unwrap();
    let id = block_on(agent.post("hang", None)).unwrap();
    runtime.wait();
    let victim = agent.clone();
    let pauses = within(&runtime, async move {
        let mut pauses = Vec::new();
        for _ in 0..4 {
            let start = Instant::now();
            victim.inject(Fault::AgentPanic).unwrap();
            victim.achieve("ping").await.unwrap();
            pauses.push(start.elapsed().as_millis() / 10);
        }
        pauses
    });
    assert_eq!(pauses, [1, 2, 4, 8]);
    assert!(matches!(block_on(agent.outcome(&id)), Err(Error::Interrupted)));
    assert_eq!(beliefs(&agent), ["seen[source(percept)]", "began"]);
    assert_panics(&registry, "agent", 4);
}

#[test]
fn a_real_panic_in_the_middle_of_a_plan_interrupts_only_that_goal() {
    let builder = agent_with("+!speak <- .print(hello). +!ping.").on_print(|_, _| panic!("mute"));
    let runtime = builder.start().unwrap();
    let agent = runtime.agent("agent").unwrap();
    assert!(matches!(block_on(agent.achieve("speak")), Err(Error::Interrupted)));
    block_on(agent.achieve("ping")).unwrap();
}

#[test]
fn a_learner_that_panics_goes_back_to_what_was_stored() {
    let registry = Registry::new();
    let runtime = start(LEARNER, &registry);
    let agent = runtime.agent("agent").unwrap();
    train(&agent);
    block_on(runtime.flush()).unwrap();
    let rules = block_on(agent.rules()).unwrap();
    agent.inject(Fault::LearnerPanic).unwrap();
    assert_eq!(block_on(agent.rules()).unwrap(), rules);
    train(&agent);
    assert_panics(&registry, "learner", 1);
}

#[test]
fn an_agent_carries_on_while_its_learner_is_stalled() {
    let runtime = start(LEARNER, &Registry::new());
    let agent = runtime.agent("agent").unwrap();
    train(&agent);
    let taken = within(&runtime, async move {
        let start = Instant::now();
        agent.inject(Fault::LearnerStall(60 * SECOND)).unwrap();
        for _ in 0..10 {
            agent.achieve("one").await.unwrap();
        }
        start.elapsed()
    });
    assert!((SECOND / 4..SECOND).contains(&taken), "{taken:?}");
}

#[test]
fn a_supervisor_puts_the_state_back_and_pauses() {
    let registry = Registry::new();
    let runtime = start("", &registry);
    let mut supervisor = Supervisor::new(&runtime, "module", "module 1");
    let count = within(&runtime, async move {
        let mut count = 1;
        let failure = supervisor.run(&mut count, |count| {
            *count = 99;
            panic!("half done");
        });
        assert!(!failure.unwrap_err().informative);
        supervisor.run(&mut count, |count| *count += 1).unwrap_err();
        sleep(SECOND).await;
        supervisor.run(&mut count, |count| *count += 1).unwrap();
        count
    });
    assert_eq!(count, 2);
    assert_panics(&registry, "module", 1);
}

#[test]
fn a_reload_lets_running_goals_end_and_keeps_beliefs_and_learning() {
    let old = format!("{LEARNER} limit(1). +!slow(Ms, old) <- +began; .wait(Ms).");
    let new = old.replace("old", "new").replace("limit(1)", "limit(2)").replace("@two", "@other");
    let unstored = agent_with(&old).repeatable(1).start().unwrap();
    for runtime in [start(&old, &Registry::new()), unstored] {
        let (world, agent) = (World::clone(&runtime), runtime.agent("agent").unwrap());
        train(&agent);
        let (program, client) = (Program::parse(&new).unwrap(), agent.clone());
        within(&runtime, async move {
            let short = client.post("slow(500, V)", None).await.unwrap();
            let long = client.post("slow(9000, V)", None).await.unwrap();
            let reload = world.reload("agent", &program, SECOND);
            let (reloaded, held) = join(reload, client.achieve("slow(1, V)")).await;
            reloaded.unwrap();
            assert_eq!(held.unwrap().to_string(), "slow(1,new)");
            assert_eq!(client.outcome(&short).await.unwrap().to_string(), "slow(500,old)");
            assert!(matches!(client.outcome(&long).await, Err(Error::Interrupted)));
        });
        assert_eq!(beliefs(&agent)[3..], ["limit(2)", "began"]);
        assert_eq!(plans_known(&agent), ["one"]);
    }
}

#[test]
fn a_drain_refuses_new_goals_and_lets_others_end_until_its_deadline() {
    let (disk, program) = (Disk::default(), "+!slow(Ms) <- .wait(Ms); +done(Ms).");
    let start = || agent_with(program).store(Store::on_disk(&disk).unwrap()).repeatable(1).start();
    let runtime = start().unwrap();
    let (world, agent) = (World::clone(&runtime), runtime.agent("agent").unwrap());
    within(&runtime, async move {
        let goals = join(agent.achieve("slow(500)"), agent.achieve("slow(9000)"));
        let ((short, long), (drained, late)) =
            join(goals, join(world.drain(SECOND), agent.achieve("slow(1)"))).await;
        assert!(short.is_ok() && drained.is_ok() && world.health().stopping);
        assert!(matches!((long, late), (Err(Error::Interrupted), Err(Error::Draining))));
    });
    disk.crash(1);
    assert_eq!(beliefs(&start().unwrap().agent("agent").unwrap()), ["done(500)"]);
}

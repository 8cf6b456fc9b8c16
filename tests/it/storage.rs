//! What survives a restart, a crash and an edit of the program.

use std::time::Duration;

use conatus::{
    AgentHandle, Builder, Disk, DiskFault, Error, GoalStatus, Group, Policy, Program, Runtime,
    Store, StoreError, World,
};
use futures_executor::block_on;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// Of each plan's options only `b` works.
pub const LEARNER: &str = "option(a). option(b). option(c).
    @one[learn] +!one : option(X) <- X == b.
    @two[learn] +!two : option(X) <- X == b.";

pub fn agent_with(program: &str) -> Builder {
    Runtime::builder().agent("agent", &Program::parse(program).unwrap())
}

/// Starts one agent on a disk, in virtual time.
fn start(disk: &Disk, program: &str) -> (Runtime, AgentHandle) {
    start_built(disk, agent_with(program))
}

fn start_built(disk: &Disk, builder: Builder) -> (Runtime, AgentHandle) {
    let runtime = builder.store(Store::on_disk(disk).unwrap()).repeatable(1).start().unwrap();
    let agent = runtime.agent("agent").unwrap();
    (runtime, agent)
}

/// Runs a task in the runtime's own time, which stands still while the task has work to do.
pub fn within<T: Send + 'static>(
    world: &World,
    task: impl Future<Output = T> + Send + 'static,
) -> T {
    let (done, result) = std::sync::mpsc::channel();
    world.spawn(async move { drop(done.send(task.await)) });
    result.recv().unwrap()
}

pub fn beliefs(agent: &AgentHandle) -> Vec<String> {
    let beliefs = block_on(agent.beliefs()).unwrap();
    beliefs.iter().map(|belief| belief.to_string().replace("[source(self)]", "")).collect()
}

pub fn train(agent: &AgentHandle) {
    for goal in ["one", "two"].repeat(20) {
        block_on(agent.achieve(goal)).unwrap();
    }
}

pub fn plans_known(agent: &AgentHandle) -> Vec<String> {
    let mut plans: Vec<_> =
        block_on(agent.plans()).unwrap().into_iter().map(|it| it.plan).collect();
    plans.sort();
    plans
}

#[test]
fn acknowledged_beliefs_survive_a_crash_and_percepts_do_not() {
    let (disk, program) = (Disk::default(), "stock(a, 1). stock(b, 2). gone.");
    let (runtime, agent) = start(&disk, program);
    agent.perceive(["stock(seen, 0)".parse().unwrap()]).unwrap();
    block_on(agent.believe("stock(c, 3)[shelf(2)]")).unwrap();
    block_on(agent.believe("unheard_of(1)")).unwrap();
    assert_eq!(block_on(agent.forget("stock(a, _)")).unwrap(), 1);
    assert_eq!(block_on(agent.forget("gone")).unwrap(), 1);
    assert!(matches!(block_on(agent.believe("seen[source(percept)]")), Err(Error::Refused(_))));
    disk.crash(1);
    drop(runtime);

    let (_runtime, agent) = start(&disk, program);
    assert_eq!(
        beliefs(&agent),
        ["unheard_of(1)", "stock(c,3)[shelf(2),source(self)]", "stock(b,2)"]
    );
}

#[test]
fn everything_else_is_at_most_a_second_behind() {
    let (disk, program) = (Disk::default(), format!("{LEARNER} +!note <- +noted."));
    let (runtime, agent) = start(&disk, &program);
    let (world, plug) = (World::clone(&runtime), disk.clone());
    let rules = within(&runtime, async move {
        for goal in ["one", "note"].repeat(20) {
            agent.achieve(goal).await.unwrap();
        }
        world.save("dial", || (7, f64::INFINITY));
        tokio::time::sleep(Duration::from_secs(1)).await;
        plug.crash(2);
        agent.rules().await.unwrap()
    });
    drop(runtime);

    let (runtime, agent) = start(&disk, &program);
    assert!(beliefs(&agent).contains(&"noted".into()));
    assert!(!rules.is_empty());
    assert_eq!(block_on(agent.rules()).unwrap(), rules);
    assert_eq!(runtime.load("dial").unwrap(), Some((7, f64::INFINITY)));
    assert_eq!(runtime.load::<u8>("other").unwrap(), None);
}

#[test]
fn initial_beliefs_are_news_only_once_but_initial_goals_start_again() {
    let program = "ready. events(0). starts(0). !start.
        +ready : events(N) <- -+events(N + 1).
        +!start : starts(N) <- -+starts(N + 1).";
    let disk = Disk::default();
    for starts in 1..=3 {
        let (runtime, agent) = start(&disk, program);
        runtime.wait();
        assert_eq!(beliefs(&agent), ["ready", "events(1)", &format!("starts({starts})")]);
    }
}

#[test]
fn an_edit_changes_rules_and_the_facts_that_the_agent_never_changed() {
    let disk = Disk::default();
    let (runtime, agent) = start(&disk, "limit(5). size(1). size(X) :- X = 10. size(2).");
    block_on(agent.believe("size(0)")).unwrap();
    block_on(agent.believe("later(1)")).unwrap();
    drop(runtime);

    let edited = "limit(7). size(8). size(X) :- X = 20.
        +!all(L) <- .findall(X, limit(X) | later(X) | size(X), L).";
    for _ in 0..2 {
        let (_runtime, agent) = start(&disk, edited);
        assert_eq!(block_on(agent.achieve("all(L)")).unwrap().to_string(), "all([7,1,0,1,20,2])");
    }
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn a_restart_changes_neither_beliefs_nor_their_order(
        steps in prop::collection::vec((0..9_usize, 0..60_u32), 1..60),
    ) {
        let program = "n(1). n(2).
            +!front(X) <- +n(X). +!back(X) <- +>n(X). +!drop(X) <- -n(X).
            +!mark(X) <- +n(X)[source(other)]. +!swap(X) <- -+n(X).
            +!fill(X) <- for (.range(Y, 0, X)) { +>n(Y) }.
            +!thin(X) <- .findall(Y, n(Y) & Y mod 30 > 0 & Y < X, L); for (.member(Z, L)) { -n(Z) }.";
        let (disk, reference) = (Disk::default(), agent_with(program).repeatable(1).start().unwrap());
        let (mut runtime, mut agent) = start(&disk, program);
        let unstored = reference.agent("agent").unwrap();
        for (step, number) in steps.into_iter().chain([(8, 0)]) {
            let goals = ["front", "back", "drop", "mark", "swap", "fill", "thin", "thin"];
            if let Some(goal) = goals.get(step) {
                block_on(agent.achieve(format!("{goal}({number})"))).unwrap();
                block_on(unstored.achieve(format!("{goal}({number})"))).unwrap();
            } else {
                drop(runtime);
                (runtime, agent) = start(&disk, program);
                prop_assert_eq!(beliefs(&agent), beliefs(&unstored));
            }
        }
    }
}

const JOBS: &str = "runs(0).
    +!job(Run) : runs(N) <- Run = N + 1; -+runs(Run).
    +!hang <- !job(_); .wait(never).";

#[test]
fn a_key_gives_the_first_outcome_even_after_a_crash() {
    let disk = Disk::default();
    for _ in 0..2 {
        let (_runtime, agent) = start(&disk, JOBS);
        for goal in ["job(Run)", "job(Renamed)"] {
            assert_eq!(block_on(agent.post(goal, Some("key"))).unwrap(), "key");
            assert_eq!(block_on(agent.outcome("key")).unwrap().to_string(), "job(1)");
        }
        block_on(agent.post("no_plan", Some("bad"))).unwrap();
        assert!(matches!(block_on(agent.outcome("bad")), Err(Error::Failed(_))));
        assert!(matches!(block_on(agent.post("hang", Some("key"))), Err(Error::KeyReused { .. })));
        assert!(matches!(block_on(agent.status("other")), Err(Error::NoSuchGoal(_))));
        assert_eq!(beliefs(&agent), ["runs(1)"]);
        disk.crash(3);
    }
}

#[test]
fn a_keyed_outcome_waits_for_what_its_delegates_changed_and_a_plain_one_costs_no_commit() {
    let helper = Program::parse(
        "+!pass(X) <- +passed(X); .delegate(helper2, note(X)). +!note(X) <- +noted(X).",
    );
    let (disk, helpers) = (Disk::default(), Group::new("helper", &helper.unwrap()).count(2));
    let team = || agent_with("+!job(X) <- .delegate(helper1, pass(X)).").group(helpers.clone());
    let registry = prometheus::Registry::new();
    let (runtime, agent) = start_built(&disk, team().metrics(&registry));
    let plug = disk.clone();
    within(&runtime, async move {
        agent.achieve("job(plain)").await.unwrap();
        let metrics = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
        assert!(metrics.contains("conatus_store_commit_seconds_count 0"), "{metrics}");
        agent.post("job(keyed)", Some("key")).await.unwrap();
        agent.outcome("key").await.unwrap();
        plug.crash(1);
    });
    drop(runtime);
    let held = |runtime: &Runtime, name| beliefs(&runtime.agent(name).unwrap());
    let (runtime, agent) = start_built(&disk, team());
    assert_eq!(held(&runtime, "helper1"), ["passed(keyed)", "passed(plain)"]);
    assert_eq!(held(&runtime, "helper2"), ["noted(keyed)", "noted(plain)"]);

    let plug = disk.clone();
    within(&runtime, async move {
        agent.achieve("job(last)").await.unwrap();
        tokio::time::sleep(Duration::from_millis(300)).await;
        plug.crash(2);
    });
    drop(runtime);
    assert_eq!(held(&start_built(&disk, team()).0, "helper2")[0], "noted(last)");
}

#[test]
fn delegates_carry_on_while_the_disk_is_full_but_not_without_bound() {
    let helper = format!("+!note(N) <- -+noted(N, \"{}\").", "x".repeat(1 << 20));
    let team = agent_with("+!job(N) <- .delegate(helper, note(N), 2000).")
        .agent("helper", &Program::parse(&helper).unwrap());
    let disk = Disk::default();
    let (runtime, agent) = start_built(&disk, team);
    within(&runtime, async move {
        disk.set_fault(Some(DiskFault::Full));
        let mut done = 0;
        while done < 100 && agent.achieve(format!("job({done})")).await.is_ok() {
            done += 1;
        }
        assert!((60..70).contains(&done), "{done}");
        disk.set_fault(None);
        agent.achieve("job(mended)").await.unwrap();
    });
}

#[test]
fn a_drain_waits_for_the_plans_that_posted_beliefs_triggered_but_not_for_standing_work() {
    let program = "!stand. +!stand <- .wait(60000); +stood. stock.
        +order(Ms) <- .wait(Ms); +shipped(Ms). -stock <- .wait(700); +restocked.";
    for (order, expected, most_ms) in [(500, true, 800), (60_000, false, 2_100)] {
        let disk = Disk::default();
        let (runtime, agent) = start(&disk, program);
        let world = World::clone(&runtime);
        let took = within(&runtime, async move {
            let begun = world.now();
            agent.believe(format!("order({order})")).await.unwrap();
            agent.forget("stock").await.unwrap();
            world.drain(Duration::from_secs(2)).await.unwrap();
            world.now() - begun
        });
        drop(runtime);
        let held = beliefs(&start(&disk, "").1);
        assert!(held.contains(&"restocked".into()) && took.as_millis() < most_ms, "{took:?}");
        assert_eq!(held.contains(&format!("shipped({order})")), expected);
    }
}

#[test]
fn a_goal_cut_off_by_a_crash_is_interrupted_and_never_runs_again() {
    let disk = Disk::default();
    let (runtime, agent) = start(&disk, JOBS);
    let id = block_on(agent.post("hang", None)).unwrap();
    runtime.wait();
    block_on(runtime.flush()).unwrap();
    assert!(matches!(block_on(agent.status(&id)), Ok(GoalStatus::Running)));
    disk.crash(4);

    let (runtime, agent) = start(&disk, JOBS);
    block_on(agent.post("hang", Some(&id))).unwrap();
    assert!(matches!(block_on(agent.outcome(&id)), Err(Error::Interrupted)));
    runtime.wait();
    assert_eq!(beliefs(&agent), ["runs(1)"]);
    assert_ne!(block_on(agent.post("job(_)", None)).unwrap(), id);
}

#[test]
fn a_failing_disk_acknowledges_nothing_and_is_used_again_once_mended() {
    for fault in [DiskFault::Full, DiskFault::SyncFails, DiskFault::Broken] {
        let (disk, registry) = (Disk::default(), prometheus::Registry::new());
        let (runtime, agent) = start_built(&disk, agent_with(JOBS).metrics(&registry));
        block_on(agent.believe("before")).unwrap();
        disk.set_fault(Some(fault));
        let error = block_on(agent.post("job(_)", Some("key"))).unwrap_err();
        assert_eq!(matches!(error, Error::Store(StoreError::Full(_))), fault == DiskFault::Full);
        assert!(matches!(block_on(agent.believe("during")), Err(Error::Store(_))));
        assert!(runtime.health().store_fault.is_some());
        let metrics = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
        assert!(metrics.contains("conatus_store_writable 0"), "{metrics}");

        disk.set_fault(None);
        block_on(agent.believe("after")).unwrap();
        assert!(runtime.health().store_fault.is_none());
        disk.crash(5);
        let (_runtime, agent) = start(&disk, JOBS);
        assert_eq!(beliefs(&agent), ["after", "before", "runs(0)"]);
        assert!(matches!(block_on(agent.status("key")), Err(Error::NoSuchGoal(_))));
    }
}

#[test]
fn a_crash_in_the_middle_of_a_commit_loses_nothing_acknowledged() {
    let disk = Disk::default();
    for round in 0..30 {
        let (_runtime, agent) = start(&disk, "");
        let kept = beliefs(&agent).iter().filter(|belief| belief.starts_with("kept")).count();
        assert_eq!(kept as u64, round);
        block_on(agent.believe(format!("kept({round})"))).unwrap();
        disk.set_fault(Some(DiskFault::SyncFails));
        block_on(agent.believe(format!("torn({round})"))).unwrap_err();
        disk.crash(round);
        disk.set_fault(None);
    }
}

#[test]
fn unchanged_plans_keep_their_learning_and_so_does_a_policy_not_in_use() {
    let disk = Disk::default();
    let with = |program: &str, policy| start_built(&disk, agent_with(program).policy(policy));
    for policy in [Policy::default(), Policy::Paper, Policy::Random] {
        let (_runtime, agent) = with(LEARNER, policy);
        train(&agent);
    }
    let edited = format!("\n{}", LEARNER.replace("two : option(X)", "two : option(X) & Y = X"));
    for policy in [Policy::default(), Policy::Paper] {
        let (_runtime, agent) = with(&edited, policy);
        assert_eq!(plans_known(&agent), ["one"]);
    }
}

#[test]
fn the_learning_of_a_plan_whose_features_change_lies_dormant_through_one_edit() {
    let edit = |value: &str| {
        LEARNER.replace("two : option(X)", &format!("two : option(X) & Copy_{value} = X"))
    };
    for policy in [Policy::default(), Policy::Paper] {
        let disk = Disk::default();
        let known_after = |program: &str| {
            let (_runtime, agent) = start_built(&disk, agent_with(program).policy(policy));
            let (known, rules) = (plans_known(&agent), block_on(agent.rules()).unwrap());
            assert!(rules.iter().all(|rule| known.contains(&rule.plan)), "{rules:?}");
            train(&agent);
            known
        };
        known_after(LEARNER);
        assert_eq!(known_after(&edit("a")), ["one"]);
        // A restart with the same plans is no edit.
        assert_eq!(known_after(&edit("a")), ["one", "two"]);
        assert_eq!(known_after(LEARNER), ["one", "two"]);
        assert_eq!(known_after(&edit("c")), ["one"]);
        assert_eq!(known_after(&edit("a")), ["one"]);
    }
}

#[test]
fn resetting_a_plan_is_durable_and_spares_the_others() {
    let disk = Disk::default();
    let (_runtime, agent) = start(&disk, LEARNER);
    train(&agent);
    assert!(matches!(block_on(agent.reset_learning("three")), Err(Error::NoSuchPlan(_))));
    block_on(agent.reset_learning("one")).unwrap();
    disk.crash(6);
    let (_runtime, agent) = start(&disk, LEARNER);
    assert_eq!(plans_known(&agent), ["two"]);
}

#[test]
fn an_agent_is_unloaded_and_loaded_with_all_its_state() {
    let group = Group::new("agent", &Program::parse(LEARNER).unwrap()).count(2).unloaded();
    let store = Store::on_disk(&Disk::default()).unwrap();
    let runtime = Runtime::builder().group(group).store(store).start().unwrap();
    assert!(runtime.agents().is_empty());
    assert!(matches!(runtime.load_agent("agent3"), Err(Error::NoSuchAgent(_))));
    let agent = runtime.load_agent("agent2").unwrap();
    assert!(matches!(runtime.load_agent("agent2"), Err(Error::DuplicateAgent(_))));
    train(&agent);
    block_on(agent.believe("option(d)")).unwrap();
    let before = (beliefs(&agent), block_on(agent.rules()).unwrap());

    block_on(runtime.unload_agent("agent2", Duration::ZERO)).unwrap();
    assert!(matches!(block_on(agent.achieve("one")), Err(Error::NoSuchAgent(_))));
    let agent = runtime.load_agent("agent2").unwrap();
    assert_eq!((beliefs(&agent), block_on(agent.rules()).unwrap()), before);
}

#[test]
fn changes_that_were_noticed_before_a_restart_are_not_counted_again() {
    let (disk, registry) = (Disk::default(), prometheus::Registry::new());
    let program = "@go[learn] +!go : .member(Way, [a, b]) <- -+last(Way); ?open(Way).
        +!walk(Way) <- -+open(Way); for (.range(_, 1, 400)) { !go }.";
    let stored = || agent_with(program).repeatable(1).store(Store::on_disk(&disk).unwrap());
    let first = stored().start().unwrap();
    for goal in ["walk(a)", "walk(b)"] {
        block_on(first.agent("agent").unwrap().achieve(goal)).unwrap();
    }
    drop(first);

    let second = stored().metrics(&registry).start().unwrap();
    assert!(block_on(second.agent("agent").unwrap().plans()).unwrap()[0].changes > 0);
    let scrape = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
    assert!(scrape.contains("noticed_total{agent=\"agent\",plan=\"go\"} 0\n"), "{scrape}");
}

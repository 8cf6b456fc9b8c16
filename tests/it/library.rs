//! Embedding: actions, sensors, goals and beliefs from a plain tokio program.

use std::time::Duration;

use conatus::{Builder, Error, Failure, Group, Policy, Program, Runtime, Term};

fn with(program: &str) -> Builder {
    Runtime::builder().agent("agent", &Program::parse(program).unwrap())
}

async fn outcome(runtime: &Runtime, goal: &str) -> String {
    runtime
        .agent("agent")
        .unwrap()
        .achieve(goal)
        .await
        .map_or_else(|error| error.to_string(), |goal| goal.to_string())
}

#[tokio::test]
async fn actions_take_typed_arguments_and_give_values() {
    let runtime = with("+!do(Action) <- Action.")
        .action("total", |numbers: Vec<f64>| numbers.iter().sum::<f64>())
        .read_only("total")
        .action("twice", |number: u32| 2 * number)
        .action("pair", |name: String| vec![name; 2])
        .action("even", |number: u32| number.is_multiple_of(2))
        .async_action("greet", |name: String| async move {
            if name.is_empty() { Err("nobody") } else { Ok(format!("hi {name}")) }
        })
        .start()
        .unwrap();
    for (action, expected) in [
        ("total([1, 2], X)", "do(total([1,2],3))"),
        ("total([1, 2], 4)", "the goal failed: the action failed (action_failed)"),
        ("twice(2, X)", "do(twice(2,4))"),
        (
            "twice(2, 5)",
            "the goal failed: it was done, but its result `twice(2,4)` does not match (action_failed, in doubt)",
        ),
        ("pair(a, X)", "do(pair(a,[\"a\",\"a\"]))"),
        ("even(2)", "do(even(2))"),
        ("even(3)", "the goal failed: the action failed (action_failed)"),
        ("even(2.5)", "the goal failed: argument 1 is `2.5`, not a u32 (wrong_arguments)"),
        ("greet(you, G)", "do(greet(you,\"hi you\"))"),
        ("greet(\"\", G)", "the goal failed: nobody (action_failed)"),
        ("even", "the goal failed: no environment has the action even/0 (action_failed)"),
    ] {
        assert_eq!(outcome(&runtime, &format!("do({action})")).await, expected);
    }
}

#[tokio::test]
async fn a_panic_or_a_hang_in_an_action_fails_only_its_goal() {
    let runtime = with("+!do(Action) <- Action.")
        .action("explode", || -> bool { panic!("on purpose") })
        .async_action("hang", std::future::pending::<()>)
        .action("rest", || ())
        .action_deadline(Duration::from_millis(20))
        .start()
        .unwrap();
    assert!(outcome(&runtime, "do(explode)").await.contains("panicked"));
    assert!(outcome(&runtime, "do(hang)").await.contains("did not end within 20ms"));
    assert_eq!(outcome(&runtime, "do(rest)").await, "do(rest)");
}

#[tokio::test]
async fn beliefs_and_percepts_come_and_go() {
    let runtime = with("+stock(Item, 0) <- +out(Item). +!settle.")
        .sensor("level", Duration::from_secs(60), || 3)
        .start()
        .unwrap();
    let agent = runtime.agent("agent").unwrap();
    agent.believe("stock(a, 0)").await.unwrap();
    agent.believe("stock(b, 2)").await.unwrap();
    agent.achieve("settle").await.unwrap();
    agent.perceive([Term::structure("level", [4.into()])]).unwrap();
    assert_eq!(agent.forget("stock(_, 2)").await.unwrap(), 1);
    let mut beliefs: Vec<String> =
        agent.beliefs().await.unwrap().iter().map(Term::to_string).collect();
    beliefs.sort();
    assert_eq!(
        beliefs,
        ["level(4)[source(percept)]", "out(a)[source(self)]", "stock(a,0)[source(self)]"]
    );
}

#[tokio::test]
async fn mistakes_are_errors() {
    let runtime = with("").start().unwrap();
    assert!(matches!(runtime.agent("nobody"), Err(Error::NoSuchAgent(_))));
    assert!(matches!(runtime.agent("agent").unwrap().achieve("go(").await, Err(Error::Invalid(_))));
    assert!(matches!(
        with("").agent("agent", &Program::parse("").unwrap()).start(),
        Err(Error::DuplicateAgent(_))
    ));
    runtime.stop();
    assert!(matches!(runtime.agent("agent").unwrap().achieve("go").await, Err(Error::Stopped)));
}

#[tokio::test]
async fn an_unavailable_action_teaches_nothing() {
    let runtime = with("@try[learn] +!go(How) <- How.")
        .action("lost", || Err::<(), _>(Failure::unavailable("no link")))
        .action("broken", || false)
        .policy(Policy::Random)
        .start()
        .unwrap();
    let agent = runtime.agent("agent").unwrap();
    agent.achieve("go(lost)").await.unwrap_err();
    assert_eq!(agent.decisions().await.unwrap().len(), 0);
    agent.achieve("go(broken)").await.unwrap_err();
    assert_eq!(agent.decisions().await.unwrap()[0].succeeded, Some(false));
}

#[tokio::test]
async fn a_group_that_shares_a_learner_pools_its_episodes() {
    let program = Program::parse("@try[learn] +!go.").unwrap();
    for (group, episodes) in
        [(Group::new("a", &program), 1), (Group::new("a", &program).share_learner(), 2)]
    {
        let runtime =
            Runtime::builder().group(group.count(2)).policy(Policy::First).start().unwrap();
        for agent in runtime.agents() {
            agent.achieve("go").await.unwrap();
            agent.decisions().await.unwrap();
        }
        assert_eq!(runtime.agent("a1").unwrap().decisions().await.unwrap().len(), episodes);
    }
}

#[tokio::test]
async fn agents_created_after_a_reload_run_the_file_as_it_is_now() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("boss.asl", r#"+!hire(V) <- .create_agent(A, "hand.asl"); .delegate(A, version(V))."#);
    let program = Program::load(folder.path().join("boss.asl")).unwrap();
    let runtime = Runtime::builder().agent("agent", &program).start().unwrap();
    for version in 1..=2 {
        write("hand.asl", &format!("+!version({version})."));
        runtime.reload("agent", &program, Duration::ZERO).await.unwrap();
        assert_eq!(outcome(&runtime, "hire(V)").await, format!("hire({version})"));
    }
}

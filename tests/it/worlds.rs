//! Users' own worlds, and deployments with several.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use conatus::{ActionFuture, ActionId, Environment, Program, Runtime, Term};
use futures_executor::block_on;
use serde_json::{Value, json};

use crate::server::{Process, Service, eventually, free_address};
use crate::support::{conatus, kiln, printed_by, project, run};

#[test]
fn a_world_from_outside_the_crate_is_checked_soaked_and_experimented_on() {
    let folder = tempfile::tempdir().unwrap();
    let soak = run(kiln().args(["soak", "kiln.toml", "--faults", "60"]));
    assert!(soak.stdout.ends_with("60 faults injected, 0 violations\n"), "{}", soak.stdout);
    assert!(soak.stdout.contains(" change, "), "{}", soak.stdout);

    run(kiln().args(["experiment", "policies.toml", "--seeds", "3", "--out"]).arg(folder.path()));
    let summary = fs::read_to_string(folder.path().join("summary.csv")).unwrap();
    let cracked = |variant: &str| -> f64 {
        let row = summary.lines().find_map(|it| it.strip_prefix(&format!("{variant},cracked,")));
        row.unwrap().split(',').next().unwrap().parse().unwrap()
    };
    assert!(cracked("adaptive") < 10.0 && cracked("random") > 100.0, "{summary}");

    let schema: Value = serde_json::from_str(&run(kiln().arg("schema")).stdout).unwrap();
    for table in [&schema, &schema["properties"]["worlds"]["additionalProperties"]] {
        assert_eq!(table["properties"]["kiln"]["required"], json!(["potter", "shelves"]));
    }
    let unknown = run(conatus().args(["check", "examples/kiln/kiln.toml"]));
    assert!(unknown.stderr.contains("unknown field `kiln`"), "{}", unknown.stderr);
}

#[test]
fn mistakes_among_worlds_are_found_when_the_file_is_loaded() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.asl"), "").unwrap();
    let check = |worlds: &str| {
        let worlds = worlds.replace("KILN", "kiln = { potter = 'a1', shelves = 2 }");
        let text = format!("agents = [{{ name = 'a', program = 'a.asl', count = 2 }}]\n{worlds}");
        fs::write(folder.path().join("a.toml"), text.replace("LINK", "address = 'localhost:1'"))
            .unwrap();
        run(kiln().arg("check").arg(folder.path().join("a.toml"))).stderr
    };
    for (worlds, message) in [
        ("KILN\n[worlds.x]\nKILN", "the worlds `kiln` and `x` both claim the action fire/1"),
        ("KILN\nlink = { LINK, read_only = ['fire'] }", "both claim the action fire/1"),
        ("link = { LINK }\nworlds.x.link = { LINK }", "both claim all the actions that no world"),
        ("[worlds.x]\nagents = ['a']\nKILN\n[worlds.y]\nagents = ['a1']\nKILN", "both claim"),
        ("[worlds.x]\nagents = ['a1', 'b']\nKILN", "there is no agent called `b`"),
        ("[worlds.x]\nagents = ['a2']\nKILN", "there is no agent called `a1`"),
        ("worlds.x.kiln = { potter = 'a1', shelves = 1 }", "a.toml:2:44"),
        ("[worlds.x]\nagents = []\nKILN", "`agents` is empty"),
        (
            "kiln = { potter = 'a1', shelves = 2, pots = 1 }\nlink = { LINK }\n\
             experiment = { title = 't', seeds = 1, variants = [{ name = 'v' }] }",
            "would act on `link`, which is not a simulated world",
        ),
        ("[worlds.x]", "a world has one section"),
        ("[worlds.x]\nKILN\nlink = { LINK }", "a world has one section"),
        ("[worlds.x.kilm]", "did you mean `kiln`?"),
        ("[batery]", "did you mean `battery`?"),
        ("[worlds.'x y']\nKILN", "a name is a letter"),
        ("KILN\nworlds.kiln.link = { LINK }", "a world of this name already"),
    ] {
        let printed = check(worlds);
        assert!(printed.contains(message), "{worlds}:\n{printed}");
    }
    assert_eq!(check("KILN\nlink = { LINK }\nworlds.x.link = { LINK, actions = ['go'] }"), "");
}

#[test]
fn worlds_of_one_kind_keep_their_state_metrics_and_changes_apart() {
    let (folder, program) = (tempfile::tempdir().unwrap(), project("deployments/battery.asl"));
    let world = |name: &str, modules: u32| {
        format!(
            "[[agents]]\nname = '{name}'\nprogram = {program:?}\n[worlds.{name}]\n\
             agents = ['{name}']\nbattery = {{ controller = '{name}', modules = {modules} }}\n"
        )
    };
    fs::write(folder.path().join("two.toml"), world("north", 3) + &world("south", 4)).unwrap();
    let start = || Service::start(folder.path(), "two.toml".as_ref(), &[]);
    let dead = |service: &Service| {
        let worlds: Value = serde_json::from_str(&service.get("/v1/world")).unwrap();
        let modules = ["north", "south"].map(|name| worlds[name]["modules"].as_array().cloned());
        json!(modules.map(|all| Vec::from_iter(all.unwrap().iter().map(|it| it["dead"].clone()))))
    };
    let mut service = start();
    let change = |query: &str| {
        let request = ureq::post(format!("http://{}/v1/world/changes{query}", service.address));
        request
            .content_type("application/json")
            .send(r#"{"change": "dead", "module": 2}"#)
            .map(drop)
    };
    assert!(matches!(change(""), Err(ureq::Error::StatusCode(400))));
    assert!(matches!(change("?world=east"), Err(ureq::Error::StatusCode(404))));
    change("?world=south").unwrap();
    for name in ["north", "south"] {
        let operations = format!("conatus_battery_operations_total{{world=\"{name}\"}}");
        eventually("its own agent operates it", || service.metric(&operations) > 0.0);
    }
    service.process.signal("-TERM");
    service.process.0.wait().unwrap();
    assert_eq!(dead(&start()), json!([[false, false, false], [false, true, false, false]]));
}

#[test]
fn an_action_that_is_dropped_at_once_is_cancelled_in_process_and_across_the_link() {
    let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
    let program = "+!finish_pot. +!abandon <- fire(1) ||| true. +!complete <- fire(2); fire(2).
                   +!test <- !abandon; !complete.";
    let deployment = "agents = [{ name = 'a', program = 'a.asl' }]\nkiln = { potter = 'a', shelves = 2, broken = [1] }";
    fs::write(folder.path().join("a.asl"), program).unwrap();
    fs::write(folder.path().join("a.toml"), deployment).unwrap();
    let start = |arguments: &[&str]| {
        Service::start_with(kiln(), folder.path(), "a.toml".as_ref(), arguments)
    };
    let achieves = |service: &Service, goal: &str| {
        let request = ureq::post(format!("http://{}/v1/agents/a/goals", service.address));
        let answer =
            request.content_type("application/json").send(json!({"goal": goal}).to_string());
        answer.unwrap().into_body().read_to_string().unwrap().contains("achieved")
    };
    let local = start(&["--no-data"]);
    assert!(achieves(&local, "test"));
    let state: Value = serde_json::from_str(&local.get("/v1/world")).unwrap();
    assert_eq!([&state["kiln"]["fired"], &state["kiln"]["cracked"]], [2, 0]);

    fs::write(folder.path().join("a.toml"), deployment.replace("[1]", "[1], pots = 1000000"))
        .unwrap();
    let mut world = kiln();
    world.arg("world").arg(folder.path().join("a.toml")).args(["--listen", &address]);
    let mut world = Process(world.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let linked = start(&["--no-data", "--link", &address]);
    eventually("the link is up", || linked.metric("conatus_link_up") == 1.0);
    assert!(achieves(&linked, "test"));
    world.signal("-TERM");
    let figures = std::io::read_to_string(world.0.stdout.take().unwrap()).unwrap();
    assert_eq!(figures, "cracked 0\nfired 2\n");
}

#[test]
fn a_named_link_gets_its_own_token_and_reaches_only_its_own_agents() {
    let (folder, listener) =
        (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let deployment = format!(
        "agents = [{{ name = 'a', program = 'a.asl', count = 2 }}]\n[worlds.x]\nagents = ['a1']\n\
         link = {{ address = '{}', token_file = 'secret' }}",
        listener.local_addr().unwrap()
    );
    for (name, text) in [("a.asl", ""), ("secret", "the-worlds-own-token"), ("a.toml", &deployment)]
    {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = conatus();
    command.env("CONATUS_LINK_TOKEN", "another-worlds-token");
    command.current_dir(folder.path()).args([
        "run",
        "a.toml",
        "--no-data",
        "--listen",
        "127.0.0.1:0",
    ]);
    let _service = Process(command.stderr(Stdio::null()).spawn().unwrap());
    let (mut socket, _) = listener.accept().unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let lines = BufReader::new(socket.try_clone().unwrap()).lines();
    let mut messages = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let hello = messages.next().unwrap();
    assert_eq!(json!([hello["token"], hello["agents"]]), json!(["the-worlds-own-token", ["a1"]]));
    writeln!(socket, "{}", json!({"type": "percepts", "agent": "a2", "percepts": ["p"]})).unwrap();
    assert_eq!(messages.next().unwrap()["reason"], "there is no agent called `a2`");
}

#[test]
fn a_soak_posts_goals_to_the_agents_of_a_real_world_beside_a_simulated_one() {
    let folder = tempfile::tempdir().unwrap();
    let deployment =
        "agents = [{ name = 'potter', program = 'p.asl' }, { name = 'clerk', program = 'c.asl' }]
        kiln = { potter = 'potter', shelves = 2 }
        worlds.billing = { agents = ['clerk'], link.address = 'localhost:1' }";
    let programs = [("p.asl", "+!finish_pot."), ("c.asl", "@bill[learn] +!bill <- charge.")];
    for (name, text) in programs.into_iter().chain([("a.toml", deployment)]) {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let soak = run(kiln().arg("soak").arg(folder.path().join("a.toml")).args(["--faults", "20"]));
    assert!(soak.status == Some(0) && !soak.stdout.contains(" 0 episodes"), "{}", soak.stdout);
}

/// Never answers its one action, and notes which ids it was given and told to cancel.
#[derive(Default)]
struct Silent {
    action: &'static str,
    deadline: Option<Duration>,
    started: Mutex<Vec<ActionId>>,
    cancelled: Mutex<Vec<ActionId>>,
}

impl Environment for Silent {
    fn offers(&self, name: &str, _: usize) -> bool {
        name == self.action
    }

    fn deadline(&self, _: &str, _: usize) -> Option<Duration> {
        self.deadline
    }

    fn act(&self, _: &str, _: Term) -> ActionFuture {
        self.started.lock().unwrap().extend(ActionId::current());
        Box::pin(std::future::pending())
    }

    fn cancel(&self, id: ActionId) {
        self.cancelled.lock().unwrap().push(id);
    }
}

#[test]
fn each_environment_has_its_own_deadline_and_hears_once_of_each_abandoned_action() {
    let program = "!go. +!go <- !!try(slow); !!try(quick); !!try(dropped); .wait(500);
                              .drop_intention(try(dropped)).
                   +!try(quick) <- quick. +!try(_) <- slow.
                   -!try(X)[error_msg(Why)] <- .print(X, \": \", Why).";
    let worlds = [("slow", None), ("quick", Some(Duration::from_secs(1)))]
        .map(|(action, deadline)| Arc::new(Silent { action, deadline, ..Silent::default() }));
    let builder = Runtime::builder().agent("agent", &Program::parse(program).unwrap());
    let builder = worlds.iter().cloned().fold(builder, |all, it| all.environment(|_| Ok(it)));
    let late = |name, time| format!("{name}: the action did not end within {time}");
    assert_eq!(printed_by(builder), [late("quick", "1s"), late("slow", "30s")]);
    let [slow, quick] =
        worlds.map(|it| [&it.started, &it.cancelled].map(|ids| ids.lock().unwrap().clone()));
    assert_eq!(slow[1], [slow[0][1], slow[0][0]]);
    assert_eq!((quick[0].len(), &quick[0]), (1, &quick[1]));
}

#[test]
fn an_environment_replaces_only_its_own_percepts() {
    let (sender, handles) = std::sync::mpsc::channel();
    let builder = Runtime::builder().agent("agent", &Program::parse("").unwrap());
    let builder = [sender.clone(), sender].into_iter().fold(builder, |builder, sender| {
        builder.environment(move |world| {
            sender.send(world.agent("agent")?).unwrap();
            Ok(Silent::default())
        })
    });
    let runtime = builder.start().unwrap();
    let [first, second] = [(); 2].map(|()| handles.recv().unwrap());
    let terms = |text: &str| Vec::from_iter(text.split(' ').map(|it| it.parse::<Term>().unwrap()));
    first.perceive(terms("level(1) shared")).unwrap();
    second.perceive(terms("level(2) shared gone")).unwrap();
    second.perceive_only(terms("level(3)")).unwrap();
    block_on(runtime.idle());
    let beliefs = block_on(first.beliefs()).unwrap();
    let mut beliefs =
        Vec::from_iter(beliefs.iter().map(|it| it.to_string().replace("[source(percept)]", "")));
    beliefs.sort();
    assert_eq!(beliefs, ["level(1)", "level(3)", "shared"]);
}

#[test]
fn queries_that_a_stalled_learner_has_not_answered_are_bounded() {
    let program = Program::parse("@p[learn] +!g.").unwrap();
    let runtime = Runtime::builder().agent("agent", &program).start().unwrap();
    let agent = runtime.agent("agent").unwrap();
    block_on(agent.achieve("g")).unwrap();
    agent.inject(conatus::Fault::LearnerStall(Duration::from_secs(3_600))).unwrap();
    let first =
        block_on(futures_util::future::select_all((0..=10_000).map(|_| Box::pin(agent.rules()))));
    assert!(matches!(first.0, Err(conatus::Error::Overloaded(_))));
}

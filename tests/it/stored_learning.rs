//! Learning that outlives an upgrade from format 1, and an edit of the program.

use conatus::{AgentHandle, Disk, Policy, Runtime, Store};
use futures_executor::block_on;
use rand::{RngExt, SeedableRng};

use crate::storage::{agent_with, beliefs, plans_known};

const PROGRAM: &str = include_str!("../fixtures/format-1-learner.asl");
const EXPORT: &str = include_str!("../fixtures/format-1-learner.json");
const POLICIES: [Policy; 2] = [Policy::Adaptive, Policy::Paper];

fn start(disk: &Disk, program: &str, policy: Policy) -> (Runtime, AgentHandle) {
    let builder = agent_with(program).policy(policy).store(Store::on_disk(disk).unwrap());
    let runtime = builder.repeatable(1).start().unwrap();
    let agent = runtime.agent("agent").unwrap();
    (runtime, agent)
}

fn imported(export: &str) -> Disk {
    let disk = Disk::default();
    Store::on_disk(&disk).unwrap().import(export).unwrap();
    disk
}

/// The failures in a further run of the fixture's program.
fn failures(disk: &Disk, program: &str, policy: Policy) -> usize {
    let (_runtime, agent) = start(disk, program, policy);
    let count = || beliefs(&agent).iter().filter(|it| it.starts_with("failure(")).count();
    let before = count();
    for goal in ["orders(60)", "trips(20)"] {
        block_on(agent.achieve(goal)).unwrap();
    }
    count() - before
}

#[test]
fn an_agent_from_format_1_does_not_relearn_even_if_it_is_edited_at_the_upgrade() {
    let edited = PROGRAM.replace("<- !check(serves", "<- true; !check(serves");
    assert!(failures(&Disk::default(), PROGRAM, Policy::Adaptive) >= 4);
    for program in [PROGRAM, &edited] {
        let disk = imported(EXPORT);
        // The second run reads what the first wrote.
        let runs = [(); 2].map(|()| failures(&disk, program, Policy::Adaptive));
        assert_eq!(runs, [0, 0]);
        let paper = |disk| failures(disk, program, Policy::Paper);
        let (migrated, fresh) = (paper(&disk), failures(&Disk::default(), program, Policy::Paper));
        assert!(migrated < fresh / 2, "{migrated} against {fresh}");
    }
}

#[test]
fn the_rules_and_thresholds_of_format_1_are_kept() {
    let export: serde_json::Value = serde_json::from_str(EXPORT).unwrap();
    for policy in POLICIES {
        let (_runtime, agent) = start(&imported(EXPORT), PROGRAM, policy);
        let rules: Vec<_> =
            block_on(agent.rules()).unwrap().iter().map(ToString::to_string).collect();
        let old = export["agents"]["agent"]["learning"][policy.to_string()]["rules"].as_array();
        let old = old.unwrap().iter().map(|rule| rule.as_str().unwrap());
        let working: Vec<_> = old.filter(|rule| rule.starts_with("order works")).collect();
        assert_eq!(working.len(), 3);
        for rule in working {
            let words = rule.split(" (").next().unwrap();
            assert!(rules.iter().any(|it| it.starts_with(words)), "{rule} is not in {rules:#?}");
        }
        assert_eq!(block_on(agent.thresholds()).unwrap()[0].value, 5.0);
    }
}

fn import_learning(item: &str, state: &str) -> Result<(), String> {
    let export =
        serde_json::json!({"format": 1, "agents": {"a": {"learning": {item: {"state": state}}}}});
    Store::on_disk(&Disk::default())
        .unwrap()
        .import(&export.to_string())
        .map_err(|it| it.to_string())
}

#[test]
fn a_newer_record_is_told_from_a_damaged_one() {
    for item in ["adaptive", "paper", "thresholds"] {
        assert!(
            import_learning(item, "80006300").unwrap_err().contains("format 99, which is newer")
        );
        assert!(import_learning(item, "80000209").unwrap_err().contains("is damaged"));
    }
}

#[test]
fn damaged_records_of_format_1_are_refused_or_harmless() {
    let export: serde_json::Value = serde_json::from_str(EXPORT).unwrap();
    let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(1);
    for item in ["adaptive", "paper", "thresholds"] {
        let sound = export["agents"]["agent"]["learning"][item]["state"].as_str().unwrap();
        let is_refused = |_: &i32| {
            // The middle of a long record is only the values of its window.
            let (mut state, near) =
                (sound.to_owned(), random.random_range(0..sound.len().min(1500)));
            let at = if random.random() { near } else { sound.len() - 1 - near };
            state.replace_range(at..=at, &format!("{:x}", random.random_range(0..16)));
            import_learning(item, &state).is_err()
        };
        assert!((1..40).contains(&(0..40).filter(is_refused).count()), "{item}");
    }
}

/// Plans for `!go`, as `(label, way)`, of which only the way `b` works.
fn plans(plans: &[(&str, &str)]) -> String {
    let plan = |(label, way): &(&str, &str)| format!("@{label}[learn] +!go <- !walk({way}).\n");
    plans.iter().map(plan).collect::<String>() + "+!walk(Way) : Way == b."
}

/// Trains under one program, and gives the rules' successes and failures under the next.
fn carried(before: &str, after: &str, policy: Policy) -> Vec<(String, bool)> {
    let disk = Disk::default();
    let (runtime, agent) = start(&disk, before, policy);
    (0..450).for_each(|_| drop(block_on(agent.achieve("go"))));
    drop(runtime);
    let (_runtime, agent) = start(&disk, after, policy);
    let rules = block_on(agent.rules()).unwrap().into_iter();
    rules.filter(|rule| rule.successes > 0).map(|rule| (rule.plan, rule.failures == 0)).collect()
}

#[test]
fn a_labelled_plan_keeps_its_learning_unless_its_features_change() {
    let program = "@p[learn] +!go : .member(Way, [a, b]) <- Way == b.";
    for policy in POLICIES {
        let keeps = |from, to| !carried(program, &program.replace(from, to), policy).is_empty();
        assert!(keeps("Way == b", "true; Way == b") && keeps("learn", "learn, commit"));
        assert!(keeps("[a, b]", "[a, b, c]"));
        assert!(!keeps("Way", "Road") && !keeps("@p", "@q") && !keeps("@p", "@n::p"));
        assert!(!keeps("+!go", "+!n::go"));
        let unlabelled = program.replace("@p", "@");
        assert_eq!(carried(&unlabelled, &unlabelled.replace("<-", "<- true;"), policy), []);
        assert_eq!(carried(&unlabelled, &format!("\n\n{unlabelled}"), policy)[0].0, "go@3");
    }
}

#[test]
fn plans_with_one_label_are_not_confused() {
    let (good, bad) = (("p", "b"), ("p", "a"));
    for policy in POLICIES {
        let works = |before: &[_], after: &[_]| carried(&plans(before), &plans(after), policy);
        let kept = [("p".to_owned(), true)];
        assert_eq!(works(&[good, bad], &[bad, good]), kept);
        assert_eq!(works(&[good, bad], &[bad]), []);
        assert_eq!(works(&[bad, good], &[good]), kept);
        assert_eq!(works(&[good], &[bad, good]), kept);
    }
}

#[test]
fn a_plan_added_at_run_time_does_not_take_over_the_learning_of_its_label() {
    let swap = "+!swap <- .remove_plan(p); .add_plan({ @p[learn] +!go <- true }).";
    let (_runtime, agent) =
        start(&Disk::default(), &(plans(&[("p", "b")]) + " " + swap), Policy::Adaptive);
    for goal in ["go", "swap", "go"] {
        block_on(agent.achieve(goal)).unwrap();
    }
    assert_eq!(plans_known(&agent), ["p", "p"]);
}

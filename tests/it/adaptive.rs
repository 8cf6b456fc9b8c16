//! The adaptive policy on the programs in `benches/tasks`, one seed each.

use futures_executor::block_on;

use crate::storage::agent_with;
use crate::support::{conatus, run};

/// What a task printed: the two figures of its result, and the rules learnt.
struct Played {
    losses: u32,
    second: u32,
    rules: Vec<String>,
}

fn play(task: &str) -> Played {
    let file = format!("benches/tasks/{task}.asl");
    let ended = run(conatus().args(["run", &file, "--seed", "1", "--rules"]));
    assert_eq!(ended.status, Some(0), "{}", ended.stderr);
    let mut lines = ended.stdout.lines().map(str::to_owned);
    let figures: Vec<u32> = lines.next().unwrap().split(' ').flat_map(str::parse).collect();
    Played { losses: figures[0], second: figures[1], rules: lines.collect() }
}

#[test]
fn faded_modules_cost_few_failures_and_are_named() {
    let Played { losses, second: operations, rules } = play("fade");
    assert!(losses <= 15 && operations == 35_000, "{losses} failures in {operations}");
    let names = |line: &&String| {
        let causes = ["K = 2 and C = 2 (", "K = 4 and C = 1 (", "K = 5 and C = 2 ("];
        causes.iter().any(|it| line.starts_with(&format!("[fade] charge fails when {it}")))
    };
    // A fault that is steered round after one failure is not proven.
    let proven: Vec<_> = rules.iter().filter(|line| line.contains(" fails")).collect();
    assert!(proven.len() >= 2 && proven.iter().all(names), "{rules:#?}");
}

#[test]
fn subgoals_that_interact_are_learnt_together() {
    let Played { losses, second: late, rules } = play("linked");
    assert!(losses <= 200 && late == 0, "{losses} failures, {late} late");
    assert!(rules.iter().any(|line| line.contains("fly leads to success when")), "{rules:#?}");
}

#[test]
fn a_good_upper_choice_survives_bad_lower_ones() {
    let Played { losses, second: late, .. } = play("hierarchy");
    assert!(losses <= 600 && late == 0, "{losses} failures, {late} late");
}

#[test]
fn only_what_changed_is_forgotten() {
    // Learning the twenty doors afresh at each of the three changes would cost about 230.
    let losses = play("partial").losses;
    assert!(losses <= 190, "{losses} failures");
}

#[test]
fn choices_with_effects_between_them_share_the_blame() {
    let Played { losses, second: operations, .. } = play("corridor");
    assert!(losses <= 150 && operations == 6000, "{losses} failures in {operations}");
}

#[test]
fn a_choice_returned_through_an_argument_informs_later_ones() {
    let Played { losses, rules, .. } = play("lend");
    assert!(losses <= 60, "{losses} failures");
    assert!(rules.iter().any(|line| line.contains("room.R = 2")), "{rules:#?}");
    assert!(!rules.iter().any(|line| line.contains(".plan")), "{rules:#?}");
}

#[test]
fn the_rules_do_not_praise_an_option_that_a_change_has_made_it_abandon() {
    let program = "tool(suction). tool(fingers). tool(magnet).
        @pick[learn] +!pick(M, G) : tool(Tool) <- -+held(Tool); ?holds(Tool, M, G).
        holds(magnet, steel, _) :- not stainless.
        holds(suction, M, G) :- G < 300 & (M == glass | M == steel & stainless).
        holds(fingers, M, G) :- M == cloth | G >= 300.
        +!belt <- for (.range(_, 1, 400)) {
            .nth(math.floor(math.random(3)), [glass, steel, cloth], M);
            !pick(M, 50 + 50 * math.floor(math.random(11)))
        }.";
    for seed in 1..=4 {
        let runtime = agent_with(program).repeatable(seed).start().unwrap();
        let agent = runtime.agent("agent").unwrap();
        let magnet_rules = |verb: &str| {
            block_on(agent.achieve("belt")).unwrap();
            let rules = block_on(agent.rules()).unwrap().into_iter().map(|rule| rule.to_string());
            rules.filter(|rule| rule.contains("magnet") && rule.contains(verb)).collect::<Vec<_>>()
        };
        assert_ne!(magnet_rules("works"), [""; 0], "seed {seed}");
        block_on(agent.believe("stainless")).unwrap();
        assert_eq!(magnet_rules("works"), [""; 0], "seed {seed}");
        let failing = magnet_rules(" fail");
        assert!(failing.iter().any(|rule| !rule.contains("glass") && !rule.contains("cloth")));
    }
}

#[test]
fn a_decision_says_when_look_ahead_made_it() {
    let program = "@top[learn] +!top : .range(A, 0, 3) <- !leaf(A).
        @leaf[learn, commit] +!leaf(A) : A == 2.";
    let runtime = agent_with(program).repeatable(1).start().unwrap();
    let agent = runtime.agent("agent").unwrap();
    block_on(agent.achieve("top")).unwrap();
    let decisions = block_on(agent.decisions()).unwrap();
    assert_eq!((decisions[0].chosen, decisions.len()), (2, 2));
    assert!(decisions[0].reason.to_lowercase().contains("look-ahead"), "{}", decisions[0].reason);
}

fn rules_after(episodes: u32, plans: &str) -> Vec<String> {
    let program = format!(
        "!go. +!go <- for (.range(T, 1, {episodes})) {{ -+now(T); !try(T) }}. -!try(_). {plans}"
    );
    let runtime = agent_with(&program).repeatable(1).start().unwrap();
    runtime.wait();
    let rules = block_on(runtime.agent("agent").unwrap().rules()).unwrap();
    rules.iter().map(ToString::to_string).collect()
}

#[test]
fn a_missing_number_is_not_taken_for_a_low_one() {
    let rules = rules_after(
        1500,
        "+!try(T) <- if (T mod 3 == 0) { !pay(_) } else { !pay(math.random(100)) }.
         @pay[learn, commit] +!pay(Code) : .member(P, [a, b])
            <- if (.number(Code) & Code < 50) { P == a }
               else { P == b }.",
    );
    let rule = "pay works when Code is not a number and P = b";
    assert!(rules.iter().any(|it| it.starts_with(rule)), "{rules:#?}");
}

#[test]
fn a_returned_choice_is_named_by_its_argument_and_not_by_a_number_beside_it() {
    let rules = rules_after(
        300,
        "+!try(_) <- !ship(_).
         @ship[learn, commit] +!ship(C) : .member(C, [x, y, z]) & Quote = math.floor(math.random(1000))
            <- C == y.",
    );
    assert!(rules.iter().any(|it| it.starts_with("ship works when C = y (")), "{rules:#?}");
    assert!(!rules.iter().any(|it| it.contains("Quote")), "{rules:#?}");
}

#[test]
fn one_failure_makes_a_suspect_and_no_rule() {
    let rules = rules_after(
        900,
        "+!try(_) <- !send. @send[learn, commit] +!send : .member(Way, [a, b]) <- !use(Way).
         +!use(Way) : now(600) <- +dead(Way); .fail. +!use(Way) : not dead(Way).",
    );
    assert!(rules[0].starts_with("send is suspected of failing when Way = "), "{rules:#?}");
    assert!(rules.len() == 2 && rules[1].starts_with("send works when Way = "), "{rules:#?}");
}

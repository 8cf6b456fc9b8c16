//! Random programs, from the whole grammar and every internal action, never make the engine panic.
//!
//! `FUZZ_SEEDS=0..100000 cargo test --test it fuzz` goes on for longer.

use std::fs;
use std::sync::LazyLock;

use conatus::{Program, Runtime};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::project;

/// Each line is a rule: `$name` in an alternative stands for one of that rule's own. The first never recurs.
const GRAMMAR: &str = r#"
var      X ¦ Y ¦ Z ¦ _
term     $var ¦ $var ¦ $var ¦ 0 ¦ 1 ¦ 2 ¦ -1.5 ¦ 1e300 ¦ (0/0) ¦ a ¦ self ¦ tell ¦ askOne ¦ achieve ¦ "" ¦ "é%d" ¦ "+!g" ¦ [] ¦ [$term, $term] ¦ [$term | $var] ¦ $literal ¦ $goal ¦ ($term + $term) ¦ math.max($term) ¦ .count($literal) ¦ { $trigger } ¦ { $plan } ¦ { $body } ¦ { $literal :- $formula } ¦ ($formula)
literal  b ¦ p($term) ¦ p($term) ¦ q($term, $term) ¦ ~p($term) ¦ n::p($term) ¦ p($term)[$term] ¦ b[source($term) | $var] ¦ $var ¦ $var[$term] ¦ $var::p($term)
goal     g ¦ h($term) ¦ h($term) ¦ k($term, $term) ¦ g[$term] ¦ $var
trigger  +!g ¦ +!$goal ¦ +!$goal ¦ +!$goal ¦ -!$goal ¦ +$literal ¦ -$literal ¦ +?$literal ¦ ^!$goal
formula  true ¦ true ¦ $literal ¦ $literal ¦ .member($var, [0, 1, a]) ¦ $term = $term ¦ $term < $term ¦ $term =.. $term ¦ not ($formula) ¦ $formula & $formula ¦ ($formula | $formula) ¦ .findall($term, $formula, $var) ¦ $action
step     true ¦ !$goal ¦ !$goal ¦ !$goal ¦ !!$goal ¦ ?$literal ¦ +$literal ¦ -$literal ¦ -+$literal ¦ $action ¦ $action ¦ $action ¦ $var = $term ¦ .fail ¦ .wait(1) ¦ .wait($formula, 2) ¦ .delegate(self, $goal) ¦ $var ¦ if ($formula) { $body } else { $body } ¦ for ($formula) { $body } ¦ while ($formula) { $body } ¦ ($body) |&| ($body) ¦ ($body) ||| ($body)
body     $step ¦ $step; $body ¦ $step; $body
label    /**/ ¦ /**/ ¦ @[learn] ¦ @[learn] ¦ @[retry] ¦ @[learn, commit] ¦ @[atomic]
plan     $label $trigger <- $body ¦ $label $trigger : $formula <- $body ¦ $label $trigger : $formula <- $body ¦ $label $trigger <: $formula <- $body
clause   b. ¦ p($term). ¦ q($term, $term) :- $formula. ¦ !g. ¦ !h(1). ¦ !k(X, 2). ¦ -!$goal <- $body. ¦ $plan. ¦ $plan. ¦ $plan. ¦ $plan. ¦ $plan. ¦ $declared
declared /**/ ¦ { goal(h(X), achieve, target($formula), recur(1)) } ¦ { goal(g, perform, context($formula), inhibits(h(_))) } ¦ { goal(k(X, Y), maintain, creation(q(X, Y)), maintain($formula)) }
"#;

/// Every internal action that keeps to the agent, with each number of arguments that it takes.
static ACTIONS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let files =
        fs::read_dir(project("src/agent/actions")).unwrap().map(|entry| entry.unwrap().path());
    let source: String = files.filter_map(|path| fs::read_to_string(path).ok()).collect();
    let mut names: Vec<&str> =
        source.split('"').filter(|name| name.starts_with('.') && !name.contains(' ')).collect();
    names.retain(|name| {
        ![".save_agent", ".list_files", ".include", ".create_agent", ".clone", ".stopMAS"]
            .contains(name)
    });
    names.sort_unstable();
    names.dedup();
    let call = |name, arity| {
        if arity == 0 {
            format!("{name} ")
        } else {
            format!("{name}({})", vec!["$term"; arity].join(", "))
        }
    };
    let calls = names.into_iter().flat_map(|name| (0..5).map(move |arity| call(name, arity)));
    calls
        .filter(|call| Program::parse(&format!("+!g <- {}.", call.replace("$term", "X"))).is_ok())
        .collect()
});

fn expand(template: &str, depth: u32, random: &mut ChaCha8Rng) -> String {
    let mut parts = template.split('$');
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (name, rest) =
            part.split_at(part.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(part.len()));
        let choices: Vec<&str> =
            match GRAMMAR.lines().find_map(|line| line.strip_prefix(&format!("{name} "))) {
                Some(rule) => rule.trim().split(" ¦ ").collect(),
                None => ACTIONS.iter().map(String::as_str).collect(),
            };
        let choice = if depth > random.random_range(4..9) {
            choices[0]
        } else {
            choices.choose(random).unwrap()
        };
        text += &(expand(choice, depth + 1, random) + rest);
    }
    text
}

#[test]
fn no_program_makes_the_engine_panic() {
    let seeds = std::env::var("FUZZ_SEEDS").unwrap_or("0..60".into());
    let [first, last] =
        <[&str; 2]>::from(seeds.split_once("..").unwrap()).map(|seed| seed.parse::<u64>().unwrap());
    let referee = Program::parse("!end. +!end <- .wait(2); .stopMAS.").unwrap();
    assert!(ACTIONS.len() > 100);
    let mut panicked = Vec::new();
    for seed in first..last {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut text = String::from("!g. !h(1).\n");
        for _ in 0..16 {
            let longer = format!("{text}{}\n", expand("$clause", 0, &mut random));
            text = if Program::parse(&longer).is_ok() { longer } else { text };
        }
        let (program, registry) = (Program::parse(&text).unwrap(), prometheus::Registry::new());
        let agents =
            Runtime::builder().agent("a", &program).agent("referee", &referee).metrics(&registry);
        agents.on_print(|_, _| {}).repeatable(seed).start().unwrap().wait();
        let panics = registry
            .gather()
            .into_iter()
            .find(|family| family.name() == "conatus_panics_total")
            .unwrap();
        if panics.get_metric().iter().any(|series| series.get_counter().get_value() > 0.0) {
            panicked.push(format!("seed {seed}:\n{text}"));
        }
    }
    assert!(panicked.is_empty(), "{} programs, such as {}", panicked.len(), panicked[0]);
}

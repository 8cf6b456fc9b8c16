//! Taking a subgoal's events up at once gives the same trace as sending them through the agent.

use std::fs;
use std::path::Path;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::host::Fixture;
use crate::agent::{Failure, Input, Program};
use crate::learning::Random;

/// Runs a program and its test plans. Actions fail at random, and the clock jumps to each deadline.
/// Gives all that the host saw, and then the final beliefs.
fn trace(program: &Program, allows_short_cut: bool, seed: u64) -> Vec<String> {
    let (mut it, mut random) = (Fixture::of("a", program.clone()), Random::seed_from_u64(seed));
    it.agent.state.allows_short_cut = allows_short_cut;
    let mut tests = program.tests().into_iter();
    for _ in 0..1_000 {
        let deadline = it.run();
        if let Some((_, input)) = it.host.sent.pop() {
            it.agent.deliver(input);
        } else if let Some((action, ticket)) = it.host.actions.pop() {
            let outcome = match random.random_range(0..8) {
                0 => Err(Failure::in_doubt("no answer")),
                1 | 2 => Err(Failure::new("it did not work")),
                _ => Ok(action),
            };
            it.agent.deliver(Input::outcome(ticket, outcome));
        } else if let Some(deadline) = deadline {
            it.host.now = deadline;
        } else if let Some(test) = tests.next() {
            it.agent.deliver(Input::Goal(test.goal, 0));
        } else {
            break;
        }
    }
    it.host.trace.extend(it.agent.beliefs().map(|belief| belief.to_string()));
    it.host.trace
}

/// Gives the length of the trace.
fn compare(text: &str, seed: u64) -> usize {
    let program = Program::parse(text).unwrap();
    let trace_with_short_cut = trace(&program, true, seed);
    assert_eq!(trace_with_short_cut, trace(&program, false, seed), "seed {seed}:\n{text}");
    trace_with_short_cut.len()
}

/// Goals `g0` to `g4`. Each posts only later ones, or itself with a smaller argument, so all end.
fn random_program(random: &mut Random) -> String {
    const LABELS: [&str; 7] =
        ["", "", "@[retry]", "@[retry]", "@[learn]", "@[atomic]", "@[commit]"];
    const CONTEXTS: [&str; 4] = ["true", "true", ".member(K, [1, 2])", "not seen(N)"];
    const STATEMENTS: [&str; 16] = [
        "!next(N, R)",
        "!next(N, R)",
        "!next(N, f(S)); .print(S)",
        "!next(N, _)[note(N)]",
        "!!next(N, _)",
        "(!next(0, _)) |&| (.print(branch))",
        ".delegate(self, next(0, R))",
        "?known(N)",
        "R = f(N)",
        "push(N)",
        ".fail",
        ".wait(1)",
        "+seen(N)",
        "-seen(_)",
        ".findall(G, .desire(G), All); .print(All)",
        ".succeed_goal(g1(_, _))",
    ];
    let mut text =
        "!g0(2, R). +!g5(_, f(5)). +seen(N) <- !g5(N, R); .print(R). +?known(1) <- !g5(1, _).\n"
            .to_owned();
    text += ["", "!g1(1, R).", "^!g2(N, _)[state(S)] <- .print(S)."].choose(random).unwrap();
    for goal in 0..5 {
        for plan in 0..3 {
            let (label, context) =
                (LABELS.choose(random).unwrap(), CONTEXTS.choose(random).unwrap());
            let body = Vec::from_iter((0..2).map(|_| *STATEMENTS.choose(random).unwrap()));
            let body = body.join("; ").replace("next", &format!("g{}", goal + 1));
            let head = format!("!g{goal}(N, R)");
            text += &match (plan, random.random_bool(0.5)) {
                (0, true) => format!("{label} +{head} : N > 0 <- {body}; !g{goal}(N - 1, R).\n"),
                (2, true) => format!("-{head}[error(E), code_line(L)] <- .print(E, L); {body}.\n"),
                _ => format!("{label} +{head} : {context} <- .print({goal}, {plan}, R); {body}.\n"),
            };
        }
    }
    text
}

#[test]
fn random_programs_give_the_same_trace() {
    let lengths =
        (0..200).map(|seed| compare(&random_program(&mut Random::seed_from_u64(seed)), seed));
    assert!(lengths.sum::<usize>() > 3_000);
}

#[test]
fn the_test_programs_give_the_same_trace() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let semantics = fs::read_dir(tests.join("semantics")).unwrap().map(|it| it.unwrap().path());
    let files = semantics.chain([tests.join("agentspeak/goals.asl")]);
    let programs = files.filter(|path| path.extension().is_some_and(|it| it == "asl"));
    let texts = programs.map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned());
    assert!(texts.map(|text| compare(&text, 0)).sum::<usize>() > 300);
}

#[test]
fn without_the_short_cut_each_event_goes_through_the_agent() {
    let text = "ok. !job. +!job : ok <- !good; !bad. +!good : ok. +!bad : ok <- .fail. -!job : ok.";
    let fuel_left = |allows_short_cut| {
        let mut it = Fixture::new("a", text);
        it.agent.state.allows_short_cut = allows_short_cut;
        let mut fuel = 1_000;
        it.agent.run(&mut it.host, &mut fuel);
        fuel
    };
    // Two goal events and two outcome events.
    assert_eq!(fuel_left(true) - fuel_left(false), 4 * crate::agent::cycle::TURN_FUEL);
}

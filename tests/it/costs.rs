//! Costs, ignored features, and the reasons for decisions.

use conatus::{AgentHandle, Decision, LearningSettings, Policy, Program, Runtime};
use futures_executor::block_on;
use prometheus::Registry;

use crate::storage::agent_with;
use crate::support::{metric, printed};

/// Runs a program to its end.
fn finished(program: &str, policy: Policy) -> (Runtime, AgentHandle, Registry) {
    let (registry, settings) = (Registry::new(), LearningSettings { policy, ..Default::default() });
    let runtime = agent_with(program).learning(settings).metrics(&registry).repeatable(1);
    let runtime = runtime.start().unwrap();
    runtime.wait();
    let agent = runtime.agent("agent").unwrap();
    block_on(agent.plans()).unwrap();
    (runtime, agent, registry)
}

fn total_cost(program: &str) -> f64 {
    metric(&finished(program, Policy::Adaptive).2, &["episodes_cost"])
}

fn last_decision(program: &str, policy: Policy) -> Decision {
    let (_runtime, agent, _) = finished(program, policy);
    block_on(agent.decisions()).unwrap().pop().unwrap()
}

#[test]
fn mistakes_in_costs_and_ignore_are_errors() {
    for (program, message) in [
        ("@p[learn] +!g <- .cost(1).", "needs a `failure_cost`"),
        ("@p[failure_cost(1)] +!g <- .cost(1).", "needs a `failure_cost`"),
        ("@p[learn, failure_cost(-1)] +!g.", "at least 0"),
        ("@p[learn, failure_cost(high)] +!g.", "at least 0"),
        ("@p[learn, failure_cost(1, 2)] +!g.", "one expression"),
        ("@p[learn, failure_cost(1), failure_cost(2)] +!g.", "only one"),
        ("@p[learn, failure_cost(Y)] +!g(X) <- Y = X.", "binds `Y`"),
        ("@p[learn, ignore(Idd)] +!g(Id).", "binds `Idd`"),
        ("@p[learn, ignore(id)] +!g(Id).", "takes variables"),
    ] {
        let error = Program::parse(program).unwrap_err().to_string();
        assert!(error.contains(message), "{program}: {error}");
    }
}

#[test]
fn misspelt_and_misplaced_annotations_get_warnings() {
    for (program, message) in [
        ("@p[learn, failure_costs(1)] +!g.", "did you mean `failure_cost`"),
        ("@p[learn, ignor(X)] +!g(X).", "did you mean `ignore`"),
        ("@p[retry, ignore(X)] +!g(X).", "does not learn"),
        ("@p[learn, cost(1)] +!g.", "does not read `cost`"),
        ("@p[learn] +!g[failure_cost(1)].", "label's brackets"),
        ("@p[learn] +!g <- defer_outcome(1, 2).", "with a dot"),
    ] {
        let warnings = Program::parse(program).unwrap().warnings();
        assert!(
            warnings.iter().any(|it| it.to_string().contains(message)),
            "{program}: {warnings:?}"
        );
    }
    let sound = "@p[learn, failure_cost(A / 2), ignore(Id)] +!g(Id, A) <- .cost(A).";
    assert!(Program::parse(sound).unwrap().warnings().is_empty());
}

#[test]
fn a_cost_that_is_no_finite_number_fails_and_says_why() {
    let lines = printed(
        "!go. +!go <- !g(-1, 0); !g(a, 0); !g(1, b); !g(1, 1e308); !h; .cost(5); .print(end).
         @g[learn, failure_cost(F)] +!g(F, C) <- .cost(C * 10).
         +!h <- not not .cost(1).
         -!g(_, _)[error_msg(M)] <- .print(M). -!h[error_msg(M)] <- .print(M).",
    );
    let expected =
        ["`g` is `-1`", "`g` is `a`", "a finite number", "a finite number", "statement", "end"];
    assert_eq!(lines.len(), expected.len(), "{lines:?}");
    assert!(lines.iter().zip(expected).all(|(line, part)| line.contains(part)), "{lines:?}");
}

#[test]
fn each_cost_of_an_episode_counts_once() {
    let root = "!go. +!go <- !g; .cost(1000). o(1). o(2). o(3). @g[learn, failure_cost(100)] +!g";
    for (rest, cost) in [
        ("<- .cost(1); .cost(-3).", -2.0),
        ("<- .cost(1); .fail. -!g <- .cost(1000).", 101.0),
        (
            ": o(A) <- .cost(1); !h(A). @h[learn] +!h(A) : o(B) <- .cost(10); A + B == 6; +done.",
            11.0,
        ),
        ("<- !h; .cost(1). +!h <- .cost(2); .fail. -!h <- .cost(4).", 7.0),
        ("<- .cost(1) |&| (.wait(1); .cost(2)).", 3.0),
        ("<- !h; .cost(1). { goal(h, achieve) } +!h <- .cost(2).", 3.0),
        // A branch's own episode costs 2, and so does the one that it is part of.
        (
            "<- !h |&| .wait(1). @h[learn, failure_cost(9)] +!h : o(B) <- .cost(2); B == 2; +done.",
            4.0,
        ),
    ] {
        assert_eq!(total_cost(&format!("{root} {rest}")), cost, "{rest}");
    }
}

const SHOPPING: &str =
    "!go. +!go <- for (.range(I, 1, 300)) { !try(I) }. +!try(I) <- !buy(I). -!try(_).
    shop(dear, 9). shop(cheap, 2). shop(broken, 1).
    @buy[learn, commit, failure_cost(20), ignore(Id)]
    +!buy(Id) : shop(S, Price) <- .cost(Price); S \\== broken.";

#[test]
fn the_cheapest_option_that_works_is_taken_and_its_figures_are_given() {
    let decision = last_decision(SHOPPING, Policy::Adaptive);
    let taken = &decision.options[decision.chosen];
    assert_eq!(taken.features[1].1, "cheap");
    assert!(taken.weight > 0.9 && (1.5..3.0).contains(&taken.cost.unwrap()), "{decision:?}");
    assert!(decision.reason.starts_with("It had the best estimate"), "{}", decision.reason);
}

#[test]
fn look_ahead_adds_up_the_costs_along_a_path() {
    let program = "!go. +!go <- for (.range(_, 1, 300)) { !trip }.
        first(near, 1). first(far, 3). second(near, 10). second(far, 2).
        @trip[learn, failure_cost(50)] +!trip : first(Via, C) <- .cost(C); !rest(Via).
        @rest[learn] +!rest(Via) : second(Via, C) <- .cost(C); -+went(Via).";
    assert_eq!(last_decision(program, Policy::Adaptive).options[0].features[0].1, "far");
}

#[test]
fn a_decision_gives_its_reason_under_every_policy() {
    let (one, two) = ("!g. @g[learn] +!g.", "!g. o(1). o(2). @g[learn] +!g : o(X).");
    for (program, policy, reason) in [
        (one, Policy::Adaptive, "only option"),
        (two, Policy::Adaptive, "tie"),
        (one, Policy::Random, "only option"),
        (two, Policy::First, "first in the source"),
        (two, Policy::Random, "same chance"),
        (two, Policy::Paper, "selection weights"),
    ] {
        let given = last_decision(program, policy).reason;
        assert!(given.contains(reason), "{policy}: {given}");
    }
}

#[test]
fn no_policy_learns_from_an_ignored_variable() {
    for (policy, goal) in [Policy::Adaptive, Policy::Paper]
        .into_iter()
        .flat_map(|policy| [(policy, "K"), (policy, "order(K)")])
    {
        let conditions = |label: &str| {
            let program = format!(
                "!go. +!go <- for (.range(I, 1, 400)) {{ K = I mod 2; !try({goal}) }}.
                 +!try(X) <- !g(X). -!try(_). o(0). o(1).
                 @g[learn, commit{label}] +!g({goal}) : o(O) <- K == 1 & O == 1."
            );
            let (_runtime, agent, _) = finished(&program, policy);
            let tests = block_on(agent.rules()).unwrap().into_iter().flat_map(|rule| rule.when);
            tests.filter(|test| test.contains('K') || test.contains("argument")).count()
        };
        assert!(conditions("") > 0, "{policy} {goal}");
        assert_eq!(conditions(", ignore(K)"), 0, "{policy} {goal}");
    }
}

#[test]
fn the_options_of_a_wide_goal_each_bind_its_open_arguments() {
    let lines = printed(
        "o(a). o(a). o(b). !go. +!go <- !g(1, 2, 3, 4, 5, 6, 7, 8, X, 10); .print(X).
         @one[learn] +!g(A, B, C, D, E, F, G, H, X, J) : o(X) <- A + H + J == 19; X == b.
         @two[learn] +!g(1, 2, 3, 4, 5, 6, 7, 8, c, 10) <- .fail.",
    );
    assert_eq!(lines, ["b"]);
}

#[test]
fn a_plan_may_have_a_thousand_features() {
    let list = |item: fn(usize) -> String| (0..1000).map(item).collect::<Vec<_>>().join(", ");
    let (values, variables) = (list(|it| format!("I mod {}", it + 2)), list(|it| format!("F{it}")));
    for (goal, trigger) in [(values.clone(), variables), (format!("[{values}]"), "L".into())] {
        let lines = printed(&format!(
            "!go. +!go <- for (.range(I, 1, 30)) {{ !g({goal}) }}. o(1). o(2). o(3).
             @g[learn] +!g({trigger}) : o(O) <- .print(O); O == 2."
        ));
        assert!(lines.len() < 45, "{} tries", lines.len());
        assert_eq!(lines.iter().filter(|line| *line == "2").count(), 30);
    }
}

/// Runs `!pay` 600 times, with the time in `now`. Gives how often `!note(watched)` ran in the last 400.
fn late_uses(plans: &str) -> usize {
    let lines = printed(&format!(
        "!go. +!go <- for (.range(T, 1, 600)) {{ -+now(T); !try(T) }}; .count(used(_), N); .print(N).
         +!try(T) <- !pay(T). -!try(_).
         +!note(watched) : now(T) & T > 200 <- +used(T). +!note(_).
         {plans}"
    ));
    lines.last().unwrap().parse().unwrap()
}

#[test]
fn the_dearer_option_is_given_up() {
    let pay = "+!pay(T) : fee(P, Fee) <- !note(P);";
    let (once, retried) = ("@p[learn, commit, failure_cost(100)]", "@p[learn, failure_cost(100)]");
    for plans in [
        format!("fee(free, 0). fee(watched, 3). {once} {pay} .cost(Fee)."),
        format!("fee(watched, 3). fee(free, 0). {once} {pay} .cost(Fee)."),
        // One huge charge says nothing of the other options.
        format!(
            "fee(a, 1). fee(b, 2). fee(watched, 3).
             {once} {pay} .cost(Fee); if (T == 150) {{ .cost(100000) }}."
        ),
        // The plan above pays for the choice below, at once or in its feedback.
        format!(
            "fee(a, 10). fee(watched, 40). {once} +!pay(_) <- !pick(P); ?fee(P, Fee); .cost(Fee).
             @q[learn] +!pick(P) : fee(P, _) <- !note(P)."
        ),
        format!(
            "fee(a, 10). fee(watched, 40).
             {once} +!pay(T) <- !pick(P); ?fee(P, Fee); .defer_outcome(T, 9); .feedback(T, achieved, Fee).
             @q[learn] +!pick(P) : fee(P, _) <- !note(P)."
        ),
        // A plan pays for its own choice after a long run of subgoals.
        format!(
            "fee(a, 1). fee(watched, 5). way(u). way(v).
             {once} +!pay(_) : fee(P, Fee) <- !one; !note(P); .cost(Fee).
             @s1[learn] +!one : way(W) <- !two. @s2[learn] +!two : way(W) <- !three.
             @s3[learn] +!three : way(W) <- !four. @s4[learn] +!four : way(W) <- +done."
        ),
        // Trying the chancy option first is cheaper, although it is the goal above that retries.
        format!(
            "{retried} +!pay(_) <- !route. @r[learn] +!route : .member(R, [chancy, sure]) <- !send(R).
             @c[learn] +!send(chancy) <- .cost(2); -+tried(yes); math.random < 0.5; -tried(_).
             @s[learn] +!send(sure) <- .cost(10); if (not tried(_)) {{ !note(watched) }}; -tried(_)."
        ),
        // The cheap option's failures are not of the kind that is retried.
        format!(
            "fee(watched, 1). fee(b, 3). @p[learn, retry_on(soft), failure_cost(100)]
             {pay} .cost(Fee); if (P == watched & math.random < 0.3) {{ .fail(error(hard)) }}."
        ),
        // The cheap option starts to hang, and is paid only if it answers.
        format!(
            "fee(watched, 1). fee(b, 5). {retried} {pay} !call(P, T)[hard_deadline(1)]; .cost(Fee).
             +!call(watched, T) : T > 200 <- .wait(1000). +!call(_, _)."
        ),
    ] {
        let uses = late_uses(&plans);
        assert!(uses <= 10, "{uses} uses in {plans}");
    }
}

#[test]
fn where_failures_are_retried_a_cheap_and_chancy_option_goes_first() {
    for (failure_cost, end) in
        [(100, "true"), (100_000, "true"), (100, ".defer_outcome(T, 9); .feedback(T, achieved)")]
    {
        let uses = late_uses(&format!(
            "fee(watched, 1, 0.6). fee(sure, 10, 1). @p[learn, failure_cost({failure_cost})]
             +!pay(T) : fee(P, Fee, Chance) <- !note(P); .cost(Fee); math.random < Chance; {end}."
        ));
        assert!(uses > 380, "{uses} uses with {failure_cost} and {end}");
    }
}

//! Declared goals: kinds, conditions, deliberation, and what they teach.

use conatus::{AgentHandle, Error, GoalState, Program, Runtime};
use futures_executor::block_on;

use crate::support::printed;

fn start(program: &str) -> (Runtime, AgentHandle) {
    let builder = Runtime::builder().agent("agent", &Program::parse(program).unwrap());
    let runtime = builder.repeatable(1).start().unwrap();
    let agent = runtime.agent("agent").unwrap();
    (runtime, agent)
}

fn refusal(program: &str) -> String {
    Program::parse(program).unwrap_err().to_string()
}

fn error_of(outcome: Result<conatus::Term, Error>) -> String {
    let Err(Error::Failed(failure)) = outcome else { panic!("{outcome:?}") };
    failure.error.to_string()
}

#[test]
fn plans_are_retried_until_one_reaches_the_target() {
    let program = "{ goal(open, achieve, target(opened)) } !main.
        +!main <- !open; .print(done); !open; .print(already).
        +!open <- .print(push); .fail.
        +!open <- .print(knock).
        +!open <- .print(key); +opened; .print(never).";
    assert_eq!(printed(program), ["push", "knock", "key", "done", "already"]);
}

#[test]
fn a_goal_fails_when_no_plan_is_left_and_a_handler_cannot_hide_it() {
    let (_runtime, agent) = start(
        "{ goal(a, achieve, target(never)) } { goal(b, achieve, target(never)) }
         +!a. +!b <- .fail. -!b <- +handled.",
    );
    assert_eq!(error_of(block_on(agent.achieve("a"))), "target_missed");
    assert_eq!(error_of(block_on(agent.achieve("b"))), "target_missed");
    assert_eq!(block_on(agent.forget("handled")).unwrap(), 1);
}

#[test]
fn a_query_is_answered_by_a_belief_or_by_a_plan() {
    let (_runtime, agent) = start(
        "{ goal(price(Item, P), query) } price(tea, 2).
         +!price(Item, P) <- true.
         +!price(rice, _) <- +price(rice, 3); .wait(false).
         +!price(salt, 4).",
    );
    for answer in ["price(tea,2)", "price(rice,3)", "price(salt,4)"] {
        let question = format!("{}P)", &answer[..answer.len() - 2]);
        assert_eq!(block_on(agent.achieve(question)).unwrap().to_string(), answer);
    }
    assert_eq!(error_of(block_on(agent.achieve("price(gold, P)"))), "target_missed");
}

#[test]
fn a_subgoal_hands_back_its_bindings_and_its_failure() {
    let program = "{ goal(double(X, Y), perform) } !main.
        +!double(X, 2 * X) : X < 5.
        +!main <- !double(2, A); !double(A, B); .print(B); !double(B, _).
        -!main[error(E)] <- .print(E).";
    assert_eq!(printed(program), ["8", "no_applicable"]);
}

#[test]
fn a_maintain_goal_works_from_its_condition_to_its_target() {
    let program =
        "{ goal(charged, maintain, repeat, maintain(level(L) & L > 2), target(level(5))) }
        level(4). !charged. !drain.
        +!charged : level(L) <- .print(L); -+level(L + 1).
        +!drain <- for (.member(L, [3, 2, 3, 1])) { -+level(L); .wait(10) }.";
    assert_eq!(printed(program), ["2", "3", "4", "1", "2", "3", "4"]);
}

#[test]
fn creation_adopts_each_new_solution_once_and_sees_through_rules() {
    let program = "{ goal(greet(P), perform, creation(guest(P))) }
        guest(P) :- here(P) & not staff(P). here(ann). staff(bob). !main.
        +!greet(P) <- .print(P).
        +!main <- .wait(1); +here(bob); +here(cy); .wait(1); -staff(bob); .wait(1); -here(ann);
            .wait(1); +here(ann).";
    assert_eq!(printed(program), ["ann", "cy", "bob", "ann"]);
}

#[test]
fn a_context_suspends_and_the_goal_starts_afresh() {
    let program = "{ goal(mow, perform, context(not rain)) } !mow. !weather.
        +!mow <- .print(start); .wait(100); .print(end).
        -!mow <- .print(never).
        +!weather <- .wait(50); +rain; .wait(500); .print(dry); -rain.";
    assert_eq!(printed(program), ["start", "dry", "start", "end"]);
}

#[test]
fn a_drop_condition_fails_whoever_waits() {
    let program = "{ goal(g, perform, drop(late)) } !main. !clock.
        +!g <- .wait(100). -!g <- .print(never).
        +!clock <- .wait(5); +late.
        +!main <- !g. -!main[error(E)] <- .print(E).";
    assert_eq!(printed(program), ["goal_dropped"]);
}

#[test]
fn a_goal_recurs_after_a_delay_a_condition_or_any_change() {
    let lines = |recur: &str| {
        printed(&format!(
            "{{ goal(g, perform, {recur}, drop(over)) }} !g. !main.
             +!g <- .print(try); .fail.
             +!main <- for (.member(B, [noise, go, over])) {{ .wait(100); .print(B); +B }}."
        ))
        .join(" ")
    };
    assert_eq!(lines("recur(120)"), "try noise try go try over");
    assert_eq!(lines("recur(250)"), "try noise go try over");
    assert_eq!(lines("recur(go)"), "try noise go try over");
    assert_eq!(lines("recur"), "try noise try go try over");
}

#[test]
fn only_a_goal_that_is_worked_on_inhibits() {
    let program = "{ goal(work, perform) }
        { goal(fed, maintain, maintain(not hungry), inhibits(work)) } !work. !fed. !main.
        +!work <- .print(work); .wait(100); .print(done).
        +!fed <- .print(eat); .wait(500); .print(full); -hungry.
        +!main <- .wait(50); +hungry.";
    assert_eq!(printed(program), ["work", "eat", "full", "work", "done"]);
}

#[test]
fn cardinality_queues_goals_and_a_narrowed_arc_lets_a_better_one_in() {
    let lines = |arc: &str| {
        printed(&format!(
            "{{ goal(visit(D), perform, cardinality(1) {arc}) }} !main.
             +!visit(D) <- .print(D); .wait(100).
             +!main <- !!visit(5); .wait(1); !!visit(9); !!visit(7); .wait(1); !!visit(2)."
        ))
        .join(" ")
    };
    assert_eq!(lines(""), "5 9 7 2");
    assert_eq!(lines(", inhibits(visit(E), D < E)"), "5 2 5 7 9");
}

#[test]
fn an_arc_follows_the_beliefs_that_narrow_it() {
    let program = "{ goal(low(X), perform) } { goal(high(X), perform, inhibits(low(X), busy)) }
        busy. !high(a). !low(a). !low(b). !main.
        +!high(_) <- .wait(100); .print(high).
        +!low(X) <- .print(X).
        +!main <- .wait(10); .print(free); -busy.";
    assert_eq!(printed(program), ["b", "free", "a", "high"]);
}

#[test]
fn a_goal_may_use_one_that_it_inhibits_and_takes_it_down_with_it() {
    let program =
        "{ goal(look(Why), perform) } { goal(eat, achieve, target(food), inhibits(look(_))) }
        !eat. !look(fun). !main.
        +!eat <- !look(food).
        +!look(Why) <- .print(Why); .wait(100); .print(seen).
        +!main <- .wait(10); +food.";
    assert_eq!(printed(program), ["food", "fun", "seen"]);
}

#[test]
fn commit_and_atomic_plans_are_not_interrupted() {
    for label in ["commit", "atomic"] {
        let program = format!(
            "{{ goal(pay, perform) }} {{ goal(audit, perform, creation(due), inhibits(pay)) }} !pay.
             @[{label}] +!pay <- .print(debit); +due; .wait(100); .print(credit).
             +!audit <- .print(audit)."
        );
        assert_eq!(printed(&program), ["debit", "credit", "audit"], "{label}");
    }
}

#[test]
fn a_plan_may_loop_by_posting_its_own_goal() {
    let program = "{ goal(count(N), perform, cardinality(1)) } !count(0).
        +!count(N) : N < 20000 <- !count(N + 1).
        +!count(N) <- .print(N).";
    assert_eq!(printed(program), ["20000"]);
}

#[test]
fn an_aborted_plan_teaches_nothing_and_a_reached_target_is_a_success() {
    let program = "{ goal(go(N), achieve, target(there(N)), context(not storm)) } !main.
        @walk[learn] +!go(N) : N == 1 <- .wait(100).
        @ride[learn] +!go(N) : N == 2 <- .wait(100).
        +!main <- !!go(2); .wait(10); +storm; .wait(10); -storm; .wait(10); +there(2); !go(1).
        -!main.";
    let (runtime, agent) = start(program);
    runtime.wait();
    let decisions = block_on(agent.decisions()).unwrap();
    let taught: Vec<_> =
        decisions.iter().map(|it| (it.options[it.chosen].plan.as_str(), it.succeeded)).collect();
    assert_eq!(taught, [("ride", Some(true)), ("walk", Some(false))]);
}

#[test]
fn states_show_in_the_handle_and_the_metrics() {
    let program = "{ goal(a, perform, inhibits(b(_))) } { goal(b(X), perform, context(X > 1)) }
        !a. !b(1). !b(2). +!a <- .wait(stop). +!b(_).";
    let registry = prometheus::Registry::new();
    let builder = Runtime::builder().agent("agent", &Program::parse(program).unwrap());
    let runtime = builder.metrics(&registry).repeatable(1).start().unwrap();
    runtime.wait();
    let goals = block_on(runtime.agent("agent").unwrap().goals()).unwrap();
    let shown: Vec<_> =
        goals.iter().map(|it| (it.goal.as_str(), it.state, it.inhibited_by.as_deref())).collect();
    let (active, option) = (GoalState::Active, GoalState::Option);
    assert_eq!(
        shown,
        [("a", active, None), ("b(1)", GoalState::Suspended, None), ("b(2)", option, Some("a"))]
    );
    let text = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
    for series in [r#"goal="b",state="option"} 1"#, r#"goal="b",state="active"} 0"#] {
        assert!(
            text.contains(&format!(r#"conatus_goal_instances{{agent="agent",{series}"#)),
            "{text}"
        );
    }
}

#[test]
fn goals_past_the_limit_are_refused() {
    let program = "{ goal(g(N), perform, context(false), creation(.range(N, 1, 10000))) } !main.
        +!main <- .wait(1); !g(0). -!main[error(E)] <- .print(E).";
    assert_eq!(printed(program), ["resource_limit"]);
}

#[test]
fn an_inhibition_cycle_is_named() {
    let message = refusal(
        "{ goal(end, perform) } { goal(top, perform, inhibits(a)) } { goal(a, perform, inhibits(b(_))) }
         { goal(b(X), perform, inhibits(c, X > 1)) } { goal(c, perform, inhibits(a), inhibits(end)) }",
    );
    let arcs = ["a/0 inhibits b/1", "b/1 inhibits c/0", "c/0 inhibits a/0"];
    assert!(arcs.iter().all(|arc| message.contains(arc)), "{message}");
    assert!(!message.contains("end/0") && !message.contains("top/0"), "{message}");
    assert!(refusal("{ goal(g(X), perform, inhibits(g(Y))) }").contains("g/1 inhibits g/1"));
}

#[test]
fn a_wrong_declaration_says_why() {
    for (declaration, why) in [
        ("goal(g)", "expected `goal(Goal, Kind"),
        ("goal(g(1), perform)", "different variables"),
        ("goal(G, perform)", "different variables"),
        ("goal(g, attain)", "expected `perform`"),
        ("goal(g, maintain)", "needs a `maintain(Formula)`"),
        ("goal(g, perform, target(x))", "has no target"),
        ("goal(g, perform, drop(a), drop(b))", "given twice"),
        ("goal(g, perform, cardinality(0))", "whole number"),
        ("goal(g, perform, recur(-1))", "zero or more"),
        ("goal(g, perform, contxt(a))", "context(Formula)"),
        ("goal(g, perform, inhibits(h))", "not declared"),
        ("goal(g, perform, context(.nope))", "unknown internal action"),
        ("goal(g, perform) } { goal(g, query)", "declared twice"),
    ] {
        let message = refusal(&format!("{{ {declaration} }}"));
        assert!(message.contains(why), "{declaration}: {message}");
    }
}

#[test]
fn a_declaration_belongs_to_its_namespace() {
    let program =
        "{ begin namespace(n) } { goal(g, perform, creation(go)) } +!g <- .print(yes). { end }
        !main. +!main <- +go; .wait(1); .print(then); +n::go.";
    assert_eq!(printed(program), ["then", "yes"]);
}

#[test]
fn the_manuals_example_compiles() {
    let page = include_str!("../../docs/goals.md");
    assert!(Program::parse(page.split("```").nth(1).unwrap()).unwrap().learns());
}

#[test]
fn internal_actions_end_a_goal_in_any_state() {
    let program = "{ goal(g(N), perform, repeat, recur, cardinality(1)) } !main.
        +!g(N) <- .wait(100).
        +!ask(N) <- !g(N); .print(achieved, N).
        -!ask(N) <- .print(failed, N).
        +!main <- for (.range(N, 1, 4)) { !!ask(N); .wait(1) };
            .succeed_goal(g(4)); .wait(1); .fail_goal(g(3)); .wait(1); .drop_desire(g(2));
            .wait(1); .succeed_goal(g(1)); .wait(1); .print(.count(.desire(g(_)))).";
    assert_eq!(printed(program), ["achieved4", "failed3", "achieved1", "0"]);
}

#[test]
fn dropping_tells_the_goal_that_is_worked_on_from_those_that_wait() {
    for (action, left) in [
        (".drop_intention(g(_))", "[2,3]"),
        (".drop_all_intentions", "[2,3]"),
        (".drop_event(g(_))", "[1]"),
        (".drop_all_events", "[1]"),
        (".drop_desire(g(2))", "[1,3]"),
        (".drop_all_desires", "[]"),
    ] {
        let program = format!(
            "{{ goal(g(N), perform, recur, cardinality(1)) }} !g(1). !g(2). !g(3). !main.
             +!g(N) <- .wait(false).
             +!main <- .wait(1); {action}; .wait(1); .findall(N, .desire(g(N)), Left); .print(Left);
                 .print(.count(.intend(g(_))))."
        );
        assert_eq!(printed(&program), [left, if left == "[]" { "0" } else { "1" }], "{action}");
    }
}

#[test]
fn a_goal_that_drops_itself_does_not_repeat_and_frees_what_it_inhibited() {
    let program = "{ goal(a, perform, repeat, inhibits(b)) } { goal(b, perform) } !a. !b.
        +!a <- .print(a); .drop_intention. +!b <- .print(b).";
    assert_eq!(printed(program), ["a", "b"]);
}

#[test]
fn a_goal_that_an_action_suspends_keeps_its_place_and_its_plan() {
    let program = "{ goal(g(N), perform, cardinality(1)) } !g(1). !g(2). !main.
        +!g(N) <- .print(start, N); .wait(5); .print(end, N).
        +!main <- .wait(1); for (.desire(g(N))) { .suspend(g(N)) };
            .wait(10); .print(first); .resume(g(1)); .wait(10); .print(second); .resume(g(2)).";
    assert_eq!(printed(program), ["start1", "first", "end1", "second", "start2", "end2"]);
}

#[test]
fn a_goal_that_an_action_suspends_is_still_deliberated_on() {
    let program = "{ goal(g, achieve, context(not off), target(done)) } !ask. !main.
        +!g <- .print(start); .wait(false).
        +!ask <- !g; .print(achieved).
        +!main <- .wait(1); .suspend(g); +off; .wait(1); -off; .wait(1); .print(resume); .resume(g);
            .wait(1); .suspend(g); +done; .wait(1); .print(.count(.desire(g))).";
    assert_eq!(printed(program), ["start", "resume", "start", "achieved", "0"]);
}

#[test]
fn likely_mistakes_in_a_declaration_are_warned_of() {
    let warnings = |program: &str| {
        let warnings = Program::parse(program).unwrap().warnings();
        warnings.iter().map(ToString::to_string).collect::<String>()
    };
    let text = warnings(
        "{ threshold(t, between(0, 1)) } { goal(atack, perform, drop(threshold(V))) } +!attack.",
    );
    assert!(text.contains("no plan for the goal `atack/0`"), "{text}");
    assert!(text.contains("it has `threshold/2`"), "{text}");
    assert_eq!(warnings(include_str!("../../examples/gymnasium/cartpole.asl")), "");
}

/// After any history of changes, the goals that are worked on are those that the rules call for.
#[test]
fn states_follow_the_rules_through_random_changes() {
    use rand::{RngExt, SeedableRng};
    let (runtime, agent) = start(
        "{ goal(low(N), perform, creation(low(N)), drop(not low(N)), context(not off(N))) }
         { goal(middle(N), achieve, creation(middle(N)), target(not middle(N)), cardinality(1),
                inhibits(middle(M), N < M), inhibits(low(N))) }
         { goal(top, maintain, maintain(not alarm(_)), inhibits(middle(N), alarm(N))) } !top.
         +!low(_) <- .wait(false). +!middle(_) <- .wait(false). +!top <- .wait(false).",
    );
    let (mut random, mut held) = (rand::rngs::ChaCha8Rng::seed_from_u64(1), [[false; 3]; 4]);
    for _ in 0..1_000 {
        let (kind, number) = (random.random_range(0..4), random.random_range(0..3));
        let belief = format!("{}({number})", ["low", "off", "middle", "alarm"][kind]);
        held[kind][number] ^= true;
        if held[kind][number] {
            block_on(agent.believe(belief)).unwrap();
        } else {
            block_on(agent.forget(belief)).unwrap();
        }
        runtime.wait();
        let [low, off, middle, alarm] = held;
        let best = (0..3).find(|&it| middle[it] && !alarm[it]);
        let lows = (0..3).filter(|&it| low[it] && !off[it] && best != Some(it));
        let mut expected: Vec<_> = lows.map(|it| format!("low({it})")).collect();
        expected.extend(best.map(|it| format!("middle({it})")));
        expected.extend(alarm.contains(&true).then(|| "top".into()));
        let goals = block_on(agent.goals()).unwrap().into_iter();
        let mut worked_on: Vec<_> = goals.filter(|it| it.worked_on).map(|it| it.goal).collect();
        worked_on.sort();
        assert_eq!(worked_on, expected, "{held:?}");
    }
}

/// With this many goals most are set aside, and must come back in their order.
#[test]
fn long_queues_follow_the_rules_through_random_changes() {
    use rand::{RngExt, SeedableRng};
    const COUNT: usize = 60;
    let (runtime, agent) = start(
        "{ goal(job(N), perform, creation(job(N)), drop(not job(N)), context(not off(N)), cardinality(2)) }
         { goal(free(N), perform, creation(job(N)), drop(not job(N)), context(not off(N))) }
         { goal(veto, perform, inhibits(job(N), vetoed(N))) } !veto.
         { goal(halt, maintain, maintain(not alarm(0)), inhibits(job(_))) } !halt.
         +!_ <- .wait(false).",
    );
    let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(1);
    let (mut held, mut jobs, mut running) = ([[false; COUNT]; 4], Vec::new(), Vec::new());
    for _ in 0..1_500 {
        let kind = [0, 0, 0, 0, 1, 1, 2, 2, 3][random.random_range(0..9)];
        let number = if kind == 3 { 0 } else { random.random_range(0..COUNT) };
        let belief = format!("{}({number})", ["job", "off", "vetoed", "alarm"][kind]);
        held[kind][number] ^= true;
        if held[kind][number] {
            jobs.extend((kind == 0).then_some(number));
            block_on(agent.believe(belief)).unwrap();
        } else {
            block_on(agent.forget(belief)).unwrap();
        }
        runtime.wait();
        let [job, off, vetoed, [alarm, ..]] = held;
        jobs.retain(|&it| job[it]);
        let mut line = jobs.clone();
        line.sort_by_key(|it| !running.contains(it));
        running =
            line.into_iter().filter(|&it| !(off[it] || vetoed[it] || alarm)).take(2).collect();
        let goals = block_on(agent.goals()).unwrap();
        let named = |name: String| goals.iter().find(|it| it.goal == name).unwrap();
        assert_eq!(goals.len(), 2 * jobs.len() + 2);
        for &number in &jobs {
            let (job, free) = (named(format!("job({number})")), named(format!("free({number})")));
            assert_eq!((job.worked_on, free.worked_on), (running.contains(&number), !off[number]));
            assert!(vetoed[number] || job.inhibited_by.is_some() == (alarm && !off[number]));
        }
    }
}

#[test]
fn a_condition_can_ask_about_other_goals() {
    let program = "{ goal(rest, perform, context(not .desire(work) & not .suspended(work, _))) }
                   !rest. +!rest <- .print(rested).";
    assert_eq!(printed(program), ["rested"]);
}

#[test]
fn among_many_goals_a_change_reaches_just_those_that_it_concerns() {
    let program = "
        { goal(order(I), achieve, target(paid(I) | waived), drop(bad(item(I, _))), context(not held(I))) }
        +!order(I) <- .wait(1000000).
        +!left <- .wait(1); .setof(I, .desire(order(I)), L); .length(L, N); .print(N).
        +!try(I) <- !order(I). -!try(I) <- .print(dropped, I).
        !m. +!m <- for (.range(I, 1, 100)) { !!try(I) }; !left;
                   +paid(7); !left; +bad(item(9, x)); !left; +held(3); +paid(Any); !left.";
    assert_eq!(printed(program), ["100", "99", "dropped9", "98", "0"]);
}

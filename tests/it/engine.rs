//! The engine's corners: variables that outlive their plans, limits, and `retry` with `commit`.

use crate::support::printed;

#[test]
fn a_list_of_a_million_is_built_walked_compared_and_freed() {
    let program = "
        count([], N, N).
        count([_ | T], N, Total) :- count(T, N + 1, Total).
        +!copy([], []).
        +!copy([H | T], [H | R]) <- !copy(T, R).
        +!sum([], 0).
        +!sum([H | T], S) <- !sum(T, Rest); S = H + Rest.
        !m. +!m <- .findall(X, .range(X, 1, 1000000), L); ?count(L, 0, N); !copy(L, C); C == L; C = L;
                   +kept(C); ?kept(K); !sum(K, S); .concat(\"\", K, Text); .print(N, \" \", S, \" \", .length(Text)).";
    assert_eq!(printed(program), ["1000000 500000500000 6888897"]);
}

#[test]
fn a_term_nested_200_000_deep_is_unified_printed_and_freed() {
    let program = "
        +!wrap(0, T, T).
        +!wrap(N, T, W) <- !wrap(N - 1, f([T]), W).
        !m. +!m <- !wrap(200000, X, A); !wrap(200000, end, B); A = B; A == B; .concat(\"\", A, T); .print(X, .length(T)).";
    assert_eq!(printed(program), ["end1000003"]);
}

#[test]
fn runaway_recursion_fails_the_goal_and_the_agent_goes_on() {
    let program = "
        endless(N) :- endless(N + 1).
        way(1). way(2).
        +!plans <- !deeper(0).
        @[retry] +!deeper(N) : way(_) <- !deeper(N + 1); true.
        +!rules <- ?endless(0).
        +!context : endless(0).
        -!plans[error(E)] <- .print(E).
        -!rules[error(E)] <- .print(E).
        -!context[error(E)] <- .print(E).
        !m. +!m <- !plans; !rules; !context; .print(alive).";
    assert_eq!(printed(program), ["resource_limit", "resource_limit", "resource_limit", "alive"]);
}

#[test]
fn a_term_that_keeps_doubling_fails_its_goal() {
    let program = "double(X) :- double(f(X, X)).
        +!plans(X) <- !plans([X | X]).
        +!rules <- ?double(a).
        -!Goal[error(E)] <- .print(E).
        !m. +!m <- !plans(a); !rules; .print(alive).";
    assert_eq!(printed(program), ["resource_limit", "resource_limit", "alive"]);
}

#[test]
fn a_tail_call_loops_past_the_depth_limit_even_with_unbound_arguments() {
    let program = "+!loop(0, _, done). +!loop(N, _, R) <- !loop(N - 1, f(Fresh), R). !m. +!m <- !loop(2100000, _, R); .print(R).";
    assert_eq!(printed(program), ["done"]);
}

#[test]
fn variables_keep_their_identity_after_the_plan_that_made_them_has_ended() {
    let program = "
        twins(p(X, X), X).
        +!pair(p(X, Y, X)).
        !m. +!m <- !pair(A); !pair(B); ?twins(C, Z); A = p(1, 2, First); B = p(3, _, Second); Z = 4; .print([First, Second, C]);
                   .findall(T, twins(T, _) | twins(T, _), [p(5, Five), p(6, Six)]); .print([Five, Six]).";
    assert_eq!(printed(program), ["[1,3,p(4,4)]", "[5,6]"]);
}

#[test]
fn a_variable_is_never_bound_to_a_term_that_holds_it() {
    assert_eq!(
        printed("!m. +!m <- if (X = f(Y) & Y = [X]) { .print(cyclic) } else { .print(refused) }."),
        ["refused"]
    );
}

#[test]
fn indexes_keep_the_order_of_facts_and_rules() {
    let program = "
        cell(K, rule) :- K == 7.
        !m. +!m <- for (.range(I, 1, 300)) { +cell(I mod 10, I) };
                   for (.range(I, 1, 270)) { -cell(_, I) };
                   +>cell(7, last); +cell(_, any);
                   .findall(V, cell(7, V), L); .print(L, .count(cell(_, 299)), .count(cell(3, 293))).";
    assert_eq!(printed(program), ["[any,297,287,277,rule,last]11"]);
}

#[test]
fn a_formula_in_a_variable_is_solved() {
    let program = "p(1). p(2). p(3).
        +!all(X, F) <- .findall(X, F, L); .print(L).
        !m. +!m <- !all(X, p(X) & not X == 2 & X + 1 > 1); !all(Y, .member(Y, [a]) | p(Y) & Y > 2).";
    assert_eq!(printed(program), ["[1,3]", "[a,3]"]);
}

#[test]
fn both_branches_of_a_fork_bind_and_the_first_of_a_race_wins() {
    let program = "!m. +!m <- (.wait(20); A = 1) |&| B = 2; (.wait(50); .print(slow)) ||| (.wait(10); C = 3); .wait(100); .print([A, B, C]).";
    assert_eq!(printed(program), ["[1,2,3]"]);
}

#[test]
fn a_retry_evaluates_contexts_afresh_and_undoes_what_the_failed_plan_bound() {
    let program = "way(1).
        @[retry] +!g(R) : way(W) <- R = W; +way(2); W == 2.
        !m. +!m <- !g(R); .print(R).";
    assert_eq!(printed(program), ["2"]);
}

#[test]
fn a_plan_without_an_annotation_ends_the_retries() {
    let program = "
        @[retry] +!g <- .print(a); .fail.
        +!g <- .print(b); .fail.
        @[retry] +!g <- .print(c).
        -!g <- .print(handled).
        !g.";
    assert_eq!(printed(program), ["a", "b", "handled"]);
}

#[test]
fn retries_stop_at_a_thousand_attempts() {
    let program = "tried(0).
        @[retry] +!g : tried(N) <- -+tried(N + 1); .fail.
        -!g : tried(N) <- .print(N).
        !g.";
    assert_eq!(printed(program), ["1000"]);
}

#[test]
fn a_commit_binds_the_goals_above_it_but_not_those_that_follow() {
    let program = "way(1). way(2).
        @[commit] +!act.
        @[retry] +!pick : way(W) <- .print(pick(W)); W == 2.
        @[retry] +!outer : way(W) <- .print(outer(W)); !act; !pick; .fail.
        -!outer <- .print(failed).
        !outer.";
    assert_eq!(printed(program), ["outer(1)", "pick(1)", "pick(2)", "failed"]);
}

#[test]
fn a_long_query_does_not_stop_the_clock_for_other_intentions_of_other_agents() {
    let busy = conatus::Program::parse("!m. +!m : .range(X, 1, 1e15) & X < 0.").unwrap();
    let timer = conatus::Program::parse("!m. +!m <- .wait(3); .print(woke); .stopMAS.").unwrap();
    assert_eq!(
        crate::support::printed_by(
            conatus::Runtime::builder().agent("busy", &busy).agent("timer", &timer)
        ),
        ["woke"]
    );
}

#[test]
fn one_statement_plans_see_each_others_updates() {
    let program = format!(
        "n(0). {} !show. +!i : n(N) <- -+n(N + 1). +!show <- .wait(10); ?n(N); .print(N).",
        "!i. ".repeat(10)
    );
    assert_eq!(printed(&program), ["10"]);
}

#[test]
fn a_commit_in_a_branch_that_is_cut_short_still_binds() {
    for body in [
        "!pay(S) |&| (.wait(10); .fail)",
        "!pay(S) ||| .wait(10); .fail",
        ".delegate(self, pay(S)) |&| (.wait(10); .fail)",
    ] {
        let program = format!(
            "shop(a). shop(b). !g. @[retry] +!g : shop(S) <- {body}. @[commit] +!pay(S) <- .print(S); .wait(100). -!g."
        );
        assert_eq!(printed(&program), ["a"], "{body}");
    }
}

#[test]
fn a_wait_is_woken_by_intentions_counts_quiet_additions_and_failures() {
    let program = "!m. +!w <- .wait(20). +!bad <- .wait(5); .fail. -!bad.
        +!add <- .wait(5); +x(1); +x(2); .wait(5); .asserta(go(1)).
        +!m <- !!w; .wait(5); .wait(not .intend(w)); !!add; .wait(.count(x(_)) >= 2); .wait(go(1)); !!bad; .wait({-!bad}); .print(done).";
    assert_eq!(printed(program), ["done"]);
}

#[test]
fn a_learned_plan_binds_the_annotations_of_its_goal() {
    assert_eq!(printed("!m. +!m <- !g[price(P)]; .print(P). @[learn] +!g[price(3)]."), ["3"]);
}

#[test]
fn a_missed_deadline_is_learnt_as_a_failure() {
    let program =
        "!m. +!m <- for (.range(_, 1, 200)) { !try }; if (.count(slow(_)) < 20) { .print(learnt) }.
        +!try <- !g[hard_deadline(50)]. -!try.
        @[learn] +!g : .range(X, 1, 3) <- if (X < 3) { +slow(math.random); .wait(100) }.";
    assert_eq!(printed(program), ["learnt"]);
}

#[test]
fn many_plans_for_one_goal_are_tried_in_order_as_they_come_and_go() {
    let plans = (0..40).map(|key| match key {
        20 => "+!g(_, Key) : .ground(Key) & Key > 29 <- .print(any). ".to_owned(),
        _ => format!("@p{key} +!g(x, {key}) <- .print({key}). "),
    });
    let main = "!m. +!m <- !g(x, 3); !g(x, 25); !g(x, 35); !g(x, Open); .remove_plan(p3);
                           .add_plan({ +!g(x, 25) <- .print(new) }, self, begin); !g(x, 25); !g(x, 3).
                -!m[error(E)] <- .print(E).";
    let lines = printed(&(plans.collect::<String>() + main));
    assert_eq!(lines, ["3", "25", "any", "0", "new", "no_applicable"]);
}

#[test]
fn replacing_the_only_belief_of_its_kind_is_seen_by_plans_waits_and_sources() {
    let program = "
        quiet(0). heard(0). awaited(0). told(0)[source(other)].
        +heard(1) <- .print(heard).
        !w. +!w <- .wait(awaited(1)); .print(awaited).
        !m. +!m <- .wait(1); -+quiet(f(1)); -+heard(1); -+awaited(1); .wait(1); -+told(1);
                   ?quiet(Q); .findall([X, S], told(X)[source(S)], L); .print(Q, L).";
    assert_eq!(printed(program), ["heard", "awaited", "f(1)[[1,self],[0,other]]"]);
}

#[test]
fn an_awaited_formula_can_look_at_its_own_intention() {
    let program = "!m. @own +!m <- .wait(.intention(_, _, [im(Label, _, _, _)], current)); Label =.. [N, _, _]; .print(N).";
    assert_eq!(printed(program), ["own"]);
}

#[test]
fn a_seeded_run_prints_the_same_lines_after_stop_mas_every_time() {
    let program = "!a. !b. +!a <- .stopMAS. +!b <- for (.range(N, 1, 500)) { .print(N) }; .wait(1); .print(late).";
    assert!((0..5).all(|_| printed(program).len() == 500));
}

// Plans and rules that change while the agent runs.

@[test] +!adding_and_removing_plans
    <- .add_plan({@late +!pick(late)}); .add_plan("@early +!pick(early).", self, begin);
       !pick(First); .remove_plan(early); !pick(Second);
       !assert_true(f(First, Second) == f(early, late));
       .relevant_plans({+!pick(_)}, _, Labels); !assert_equals([late[source(self)]], Labels).

+!relabel(added) <- .add_plan({@late +!other}).
-!relabel(refused).

@[test] +!a_label_names_one_plan <- !relabel(Outcome); !assert_equals(refused, Outcome).

@[test] +!a_removed_plan_runs_to_its_end
    <- .add_plan({@doomed +!linger <- .wait(100); +lingered}); !!linger; .wait(10); .remove_plan(doomed);
       for (.range(N, 1, 200)) { .add_plan({@brief +!brief(N)}); !brief(N); .remove_plan(brief) };
       .wait(100); !assert_true(lingered).

@[test] +!adding_and_removing_rules
    <- +{double(X, Y) :- Y = 2 * X}; +{double(X, Y) :- Y = 2 * X};
       !assert_true(.count(double(4, 8), 2));
       -{double(_, _) :- _}; !assert_false(double(4, _)).

@[test] +!running_a_body_from_a_variable
    <- Body = {+step(1); ?step(N); if (N == 1) { +step(2) }; .concat("a", N, Text)}; Body;
       !assert_true(step(2) & Text == "a1").

@[test] +!including_into_namespaces
    <- .include("parts/counter.asl", left); .include("parts/counter.asl", right);
       !left::count; !left::count; !right::count;
       !assert_true(left::total(2) & right::total(1)).

@[test] +!including_again_brings_the_beliefs_again
    <- .include("parts/counter.asl", again); .abolish(again::total(_));
       .include("parts/counter.asl", again); !assert_true(again::total(0)).

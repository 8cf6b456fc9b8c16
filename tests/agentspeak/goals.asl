// Asking about goals, and ending, dropping and suspending them.

+!slow(N) <- .wait(100); +finished(N).
+!outer(N) <- !slow(N); +carried_on(N).
-!slow(N)[error(Error)] <- +failed(N, Error).

@[test] +!desires_and_intentions
    <- !!outer(1); .wait(10);
       !assert_true(.desire(slow(1)) & .intend(outer(1)) & .suspended(slow(1), wait(_)[time(100)]));
       .intend(slow(1), Id);
       .intention(Id, waiting, [im(_, {+!Top[_]}, _, _), im(_, _, {First; Rest}, _)]);
       !assert_equals(f(slow(1), {!slow(1)}, {+carried_on(1)}), f(Top, First, Rest)).

@[test] +!ending_a_goal_lets_its_caller_carry_on
    <- !!outer(2); !!outer(3); !!outer(4); .wait(10);
       .succeed_goal(slow(2)); .fail_goal(slow(3), error(stuck)); .drop_intention(slow(4)); .wait(200);
       !assert_true(carried_on(2) & carried_on(3) & failed(3, stuck));
       !assert_false(finished(2) | finished(3) | finished(4) | carried_on(4) | failed(4, _)).

+!ends_itself <- (.succeed_goal(ends_itself); +ran_on) |&| .wait(1000).

@[test] +!a_branch_ends_with_its_goal <- !ends_itself; .wait(10); !assert_false(ran_on).

+!both <- !slow(5) |&| !slow(6).

@[test] +!suspending_holds_branches_too
    <- !!both; .wait(10); .suspend(both); .wait(200);
       !assert_false(finished(5) | finished(6) | .intend(both));
       .resume(both); .wait(10);
       !assert_true(finished(5) & finished(6)).

+!queue(N) <- .suspend; +served(N).

@[test] +!a_queue_is_served_one_at_a_time
    <- !!queue(1); !!queue(2); .wait(10); .resume(queue(_)); .wait(10);
       !assert_true(served(1) & not served(2)).

+!suspend_each <- .suspend(slow(_)).
-!suspend_each[error_msg(Why)] : .substring("different goals", Why) <- +ambiguous.

@[test] +!suspending_binds_its_goal_and_refuses_to_choose
    <- !!slow(10); .wait(10); .suspend(slow(N)); !assert_equals(10, N); .resume(slow(M)); !assert_equals(10, M);
       !!slow(11); .wait(10); !suspend_each; .wait(200);
       !assert_true(ambiguous & finished(10) & finished(11)).

@[atomic] +!freeze <- .suspend.
-!freeze[error_msg(Why)] : .substring("atomic", Why) <- +not_frozen.

@[test] +!an_atomic_plan_cannot_be_suspended <- !freeze; !assert_true(not_frozen).

+!race <- (.wait(10); .fail(error(first))) ||| (.wait(20); .fail(error(last), by(20))).
-!race[error(Error), by(Time)] <- +lost(Error, Time).

@[test] +!a_race_fails_with_its_last_branch <- !race; !assert_true(lost(last, 20)).

+!stuck <- .wait(1000).
-!stuck[why(Why)] <- +stuck_on(Why).

@[test] +!failing_a_goal_annotates_its_event
    <- !!stuck; .wait(10); .fail_goal(stuck, why(mud)); .wait(10); !assert_true(stuck_on(mud)).

+!top <- !middle.
+!middle <- .fail.
+!aside <- .fail.
-!aside.
-!top <- !aside; .intention(_, _, Plans, current); .findall(Goal, .member(im(_, {+!Goal[_]}, _, _), Plans), Goals); +stack(Goals).

@[test] +!a_handler_sees_the_plans_that_failed
    <- !!top; .wait(10); !assert_true(stack([middle, top])).

+?late(_) <- .wait(1000).

@[test] +!an_ask_to_a_list_has_one_timeout_and_keeps_the_answers_that_came
    <- !create_mock_agent(prompt); Start = system.time;
       .send([self, prompt, self], askOne, late(_), Some, 100);
       !assert_true(Some == [false]); !assert_between(system.time - Start, 100, 150);
       .send([self, self], askOne, late(_), None, 100); !assert_equals(timeout, None); .wait(1000).

@[test] +!a_hard_deadline_fails_only_a_late_goal
    <- !slow(7)[hard_deadline(50)]; !slow(8)[hard_deadline(150)]; !slow(9);
       !assert_true(failed(7, deadline_reached) & finished(8) & finished(9)).

+!watched <- .wait(10).
^!watched[state(State)] <- +>state(State).

@[test] +!meta_events
    <- !watched; .wait(10); .findall(State, state(State), States);
       !assert_true(States == [pending, executing, waiting, achieved, finished]).

+ring(N) <- +rang(N).

@[test] +!timers
    <- .at("now +1 s", {+ring(1)}); .wait(990); !assert_false(rang(1));
       .wait(20); !assert_true(rang(1) & not ring(1)).

+!order(Item) <: false <- !quote. {
    +!quote <- +quoted(Item).
    +paid(Item) <- !quote; +closed(Item); .done.
}

@[test] +!subplans_see_their_parents_variables
    <- !!order(tea); !!order(jam); .wait(10); ++paid(jam); .wait(10);
       !assert_true(quoted(tea) & closed(jam) & not closed(tea));
       !assert_true(.intend(order(tea)) & not .desire(order(jam))).

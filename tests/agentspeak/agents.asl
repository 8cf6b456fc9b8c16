// Other agents: their lives, their services, and the performatives.

@[test] +!the_directory_follows_agents
    <- .df_subscribe(work);
       .create_agent(ann, "parts/worker.asl"); .create_agent(Other, "parts/worker.asl"); .wait(10);
       !assert_true(.df_search(work, [ann, Other]) & provider(ann, "work"));
       .kill_agent(Other); !assert_true(.df_search(work, [ann]) & .all_names([agents, ann])).

@[test] +!a_taught_plan_goes_to_one_agent_of_a_kind
    <- .create_agent(ben, "parts/worker.asl");
       .send(ann, tellHow, {@know +?known(yes)});
       .send([ann, ben], askOne, known(_), Answers);
       !assert_true(Answers == [known(yes)[source(ann)], false]);
       .send(ann, askHow, {+?known(_)}, [_]);
       .send(ann, untellHow, know); .send(ann, askHow, {+?known(_)}, Plans); !assert_equals([], Plans).

@[test] +!unachieve
    <- .send([ann, ben], achieve, dawdle); .wait(10); .send(ann, unachieve, dawdle); .wait(200);
       .send([ann, ben], askOne, dawdled, Answers);
       !assert_true(Answers == [false, dawdled[source(ben)]]).

+!hand_over(achieved) <- .delegate(ben, dawdle).
-!hand_over(Error)[error(Error)].

@[test] +!killing_fails_a_delegated_goal_at_once
    <- !hand_over(Outcome) |&| (.wait(10); .kill_agent(ben));
       !assert_equals(dropped, Outcome).

@[test] +!a_clone_has_beliefs_and_plans
    <- +mine(1); .add_plan({+!echo(X) : mine(X)}); .clone(twin); -mine(1);
       .delegate(twin, echo(Found)); !assert_equals(1, Found).

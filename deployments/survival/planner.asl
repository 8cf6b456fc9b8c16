// The MDP and POMDP agents: they have one goal, and do whatever the world's `planner` advises.

{ goal(act, perform, repeat, recur(1000)) }

!act.

+!act : ended(_) <- next_iteration.
+!act <- consult(Action); Action.

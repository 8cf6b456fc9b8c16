// The paper's future work: a BDI agent that holds probabilities over what it cannot see, and calls
// the POMDP planner for a goal that has no applicable plan. It needs `planner = "pomdp"`.

{ threshold(health, between(0, 10), initial(5)) }
{ threshold(danger, between(0, 18), initial(9)) }
{ include("goals.asl") }

hungry :- below(health).
fed :- not hungry.
prey(Predator) :- predator(Predator, _).
news(ended) :- ended(_).

+!perceive(ended) <- next_iteration.

+!explore <- explore.

+!attack : chance(deadly_bite, Chance) & Chance < 0.1 <- attack.

+!survive : threatened <- flee.
+!survive : food(_, _) <- eat.
+!survive : chance(food_left, Chance) & Chance > 0.5 <- explore.

-!Goal[error(no_applicable)] <- consult(Action); Action.

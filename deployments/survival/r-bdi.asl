// The paper's R-BDI agent (Algorithm 1): each reward of its Table 1 makes it bolder by one step,
// and each punishment more careful.
//
// The paper gives no bounds. Even a fatal iteration mostly earns more than it costs, so the agent
// stays near the bold ends. With a health bound of 1 it nearly always dies; 4 is fair to it.

{ threshold(health, between(4, 10), initial(5), step(-1)) }
{ threshold(danger, between(3, 12), initial(6), step(1)) }
{ include("plans.asl") }

news(kills(Kills)) :- kills(Kills) & Kills > 0 & Kills mod 2 == 0.
news(ended(Outcome)) :- ended(Outcome).

+!perceive(kills(_)) <- .reward(1).
+!perceive(ended(won)) <- .reward(1); next_iteration.
+!perceive(ended(died)) <- .reward(-1); next_iteration.
+!perceive(ended(timed_out)) <- next_iteration.

// The paper's BDI agent. Nothing rewards its thresholds, so they stay as they are set.

{ threshold(health, between(0, 10), initial(5)) }
{ threshold(recovered, between(0, 10), initial(0)) }
{ threshold(danger, between(0, 18), initial(6)) }
{ include("plans.asl") }

news(ended) :- ended(_).

+!perceive(ended) <- next_iteration.

// The adaptive agent's plans with no learner. It notes each predator's bite when it feels one,
// and goes by that until the next.

{ threshold(health, between(1, 10), initial(8)) }
{ threshold(bite, between(0, 9), initial(2)) }
{ include("senses.asl") }
{ include("wary.asl") }

expected(P, Bite) :- noted(P, Bite) | predator(P, _) & not noted(P, _) & threshold(bite, Bite).

+!perceive(health(Now, Health)) : bite(P, Bite, _)
   <- .abolish(noted(P, _)); +noted(P, Bite); -+felt(Now, Health).
+!perceive(health(Now, Health)) <- -+felt(Now, Health).

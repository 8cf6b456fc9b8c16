// The adaptive agent's plans, with fixed numbers in the place of what that agent learns.

{ threshold(health, between(1, 10), initial(8)) }
{ threshold(bite, between(0, 9), initial(2)) }
{ include("wary.asl") }

expected(_, Bite) :- threshold(bite, Bite).

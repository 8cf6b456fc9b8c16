// The plans of an agent that weighs its health against the bite that it expects of each predator.
// A program that includes this says what is `expected(Predator, Bite)`, and declares `health`.

// It puts off a meal for a fight only if it could take this many bites.
{ threshold(spare, between(1, 10), initial(2)) }
// With no food known, it hides after being outmatched this many times.
{ threshold(patience, between(0, 100), initial(12)) }
{ include("goals.asl") }

// Whether it would outlive so many bites from each predator that is about as near as P.
outlives(P, Times) :- predator(P, Steps) & health(Health)
    & .findall(Bite, predator(Other, Near) & Near <= Steps + 1 & expected(Other, Bite), Bites)
    & Health > Times * math.sum(Bites).

prey(P) :- outlives(P, 1).
outmatched :- predator(_, _) & not prey(_).
threatened :- not food(_, _) & not sheltered & predator(P, Steps) & Steps <= 2 & not prey(P).

weak :- below(health) | health(Health) & expected(_, Bite) & Health <= Bite.
busy(Far) :- threshold(spare, Times) & predator(P, Steps) & Steps < Far & outlives(P, Times).
hungry :- food(_, Far) & (outmatched | weak & not busy(Far)).
fed :- not hungry.

setbacks(0).
news(ended) :- ended(_).

+!perceive(ended) <- -+setbacks(0); next_iteration.

+!explore : setbacks(Count) & threshold(patience, Limit) & Count >= Limit <- flee.
+!explore : outmatched & setbacks(Count) <- -+setbacks(Count + 1); explore.
+!explore <- explore.

+!attack : .findall(at(Steps, P), prey(P) & predator(P, Steps), All) & .min(All, at(_, Nearest))
   <- -+setbacks(0); attack(Nearest).

+!survive : threatened <- flee.
+!survive <- -+setbacks(0); eat.

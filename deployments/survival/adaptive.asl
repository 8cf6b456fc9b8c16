// The paper's goals, with a threshold that settles and a learned choice of what to make of each
// predator. It fights only those whose bite it expects to survive.

{ threshold(health, between(6, 8), initial(7)) }
{ threshold(danger, between(0, 18), initial(9)) }
{ include("goals.asl") }
{ goal(size_up(P), perform, creation(predator(P, _) & not bite(P, _))) }

// Until a predator has bitten in this iteration, the agent goes by one of these plans. The plan
// succeeds if the bite is as it expected.
@fierce[learn, commit] +!size_up(P) <- !expect(P, 2, 3).
@mild[learn, commit]   +!size_up(P) <- !expect(P, 0, 1).
@deadly[learn, commit] +!size_up(P) <- !expect(P, 4, 6).

+!expect(P, Least, Most)
   <- .abolish(guess(P, _)); +guess(P, Most);
      .wait(bite(P, _)); -guess(P, Most);
      ?bite(P, Bite); Bite >= Least & Bite <= Most.
-!size_up(_).

expected(P, Bite) :- bite(P, Bite) | guess(P, Bite).
safe(P) :- expected(P, Bite) & health(Health) & Health > Bite.
prey(P) :- predator(P, Steps) & safe(P)
    & not (predator(Other, Near) & Near <= Steps + 1 & not safe(Other)).
outmatched :- predator(_, _) & not prey(_).
hungry :- food(_, _) & (below(health) | outmatched).
fed :- not hungry.

last_health(10).
setbacks(0).
worth(won, 1). worth(timed_out, 0). worth(died, -1).

news(health(Health)) :- health(Health) & not last_health(Health).
news(stranger(P)) :- predator(P, _) & not expected(P, _).
news(ended(Outcome)) :- ended(Outcome).

+!perceive(stranger(P)) <- .wait(not news(stranger(P))).
+!perceive(health(Health)) : last_health(Last) & Health < Last
    & .findall(P, predator(P, Steps) & Steps <= 1, [Biter]) & not bite(Biter, _)
   <- +bite(Biter, math.min(6, Last - Health)); -+last_health(Health).
+!perceive(health(Health)) <- -+last_health(Health).
+!perceive(ended(Outcome)) : worth(Outcome, Worth) & kills(Kills)
   <- .reward(health, Worth + Kills / 6); .end_trial(health);
      next_iteration; .abolish(bite(_, _)); -+setbacks(0).

// Too weak to fight and with no food in view, it looks a little longer and then hides.
+!explore : setbacks(Count) & Count >= 3 <- flee.
+!explore : outmatched & setbacks(Count) <- -+setbacks(Count + 1); explore.
+!explore <- explore.

+!attack : .findall(at(Steps, P), prey(P) & predator(P, Steps), All) & .min(All, at(_, Nearest))
   <- -+setbacks(0); attack(Nearest).

+!survive : threatened <- flee.
+!survive <- -+setbacks(0); eat.

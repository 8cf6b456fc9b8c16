// The paper's goals, with a threshold that settles and a learned choice of what to make of each
// predator. It fights only those whose bite it expects to survive.

{ threshold(health, between(5, 9), initial(7)) }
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

expected(P, Bite) :- bite(P, Bite) | guess(P, Bite).
safe(P) :- expected(P, Bite) & health(Health) & Health > Bite.
prey(P) :- predator(P, Steps) & safe(P)
    & not (predator(Other, Near) & Near <= Steps + 1 & not safe(Other)).
hungry :- food(_, _) & below(health).
fed :- not hungry.

last_health(10).
worth(won, 1). worth(timed_out, 0). worth(died, -1).

news(health(Health)) :- health(Health) & not last_health(Health).
news(stranger(P)) :- predator(P, _) & not expected(P, _).
news(ended(Outcome)) :- ended(Outcome).

+!perceive(stranger(P)) <- .wait(expected(P, _)).
+!perceive(health(Health)) : last_health(Last)
   <- -+last_health(Health);
      if (Health < Last & .findall(P, predator(P, Steps) & Steps <= 1, [Biter])) {
         .abolish(bite(Biter, _)); +bite(Biter, math.min(6, Last - Health))
      }.
+!perceive(ended(Outcome)) : worth(Outcome, Worth) & kills(Kills)
   <- .reward(health, Worth + Kills / 6); .end_trial(health);
      next_iteration; .abolish(bite(_, _)).

+!attack : .findall(at(Steps, P), prey(P) & predator(P, Steps), All) & .min(All, at(_, Nearest))
   <- attack(Nearest).

+!survive : threatened <- flee.
+!survive <- eat.

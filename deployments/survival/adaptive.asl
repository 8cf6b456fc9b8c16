// The paper's goals, with a threshold that settles and a learned choice of how to treat each
// predator. It fights only those whose bite it expects to survive.

{ threshold(health, between(5, 9), initial(7)) }
{ threshold(danger, between(0, 18), initial(9)) }
{ include("goals.asl") }
{ goal(size_up(Predator), perform, creation(predator(Predator, _) & not bite(Predator, _))) }

last_health(10).

bite_of(Predator, Bite) :- bite(Predator, Bite) | not bite(Predator, _) & guess(Predator, Bite).
safe(Predator) :- health(Health) & bite_of(Predator, Bite) & Health > Bite.
prey(Predator) :- predator(Predator, Steps) & safe(Predator)
    & not (predator(Other, Near) & Near <= Steps + 1 & not safe(Other)).
outmatched :- predator(Predator, _) & not safe(Predator).
hungry :- below(health) & food(_, _).
fed :- not hungry.

news(health(Health)) :- health(Health) & not last_health(Health).
news(stranger(Predator)) :- predator(Predator, _) & not bite_of(Predator, _).
news(ended(Outcome)) :- ended(Outcome).

@fierce[learn, commit]
+!size_up(Predator) <- !expect(Predator, 2, 3).
@mild[learn, commit]
+!size_up(Predator) <- !expect(Predator, 0, 1).
@deadly[learn, commit]
+!size_up(Predator) <- !expect(Predator, 4, 6).

+!expect(Predator, Least, Most)
   <- +guess(Predator, Most);
      .wait(bite(Predator, Bite));
      -guess(Predator, Most);
      Bite >= Least & Bite <= Most.

+!perceive(stranger(Predator)) <- .wait(bite_of(Predator, _)).
+!perceive(health(Health)) : last_health(Last)
   <- -+last_health(Health);
      if (Health < Last & .findall(P, predator(P, Steps) & Steps <= 1, [Biter])) {
         .abolish(bite(Biter, _)); +bite(Biter, math.min(6, Last - Health))
      }.
+!perceive(ended(Outcome)) : kills(Kills) & .member(worth(Outcome, Worth), [worth(won, 1), worth(timed_out, 0), worth(died, -1)])
   <- .reward(health, Worth + Kills / 6); .end_trial(health); next_iteration; .abolish(bite(_, _)).

+!attack : .findall(at(Steps, P), prey(P) & predator(P, Steps), All) & .min(All, at(_, Nearest)) <- attack(Nearest).

+!survive : threatened <- flee.
+!survive <- eat.

// Learns how hard each predator bites, and so whom to fight at what health, and when to eat.
// The program keeps no record of bites: all that it knows of a predator is the learner's choice.

{ threshold(health, between(5, 10), initial(8)) }
{ include("senses.asl") }
{ goal(size_up(P), perform, repeat, creation(predator(P, _) | bitten(P, _, _))) }

// It acts on a guess until the predator next bites. If that proves the guess wrong, the goal tries
// its other options against the same bite. So one bite teaches much, and it need not die to learn.
@expect[learn]
+!size_up(P) : .range(Bite, 1, 9)
   <- .abolish(expected(P, _)); +expected(P, Bite);
      .wait(bitten(P, _, _)); ?bitten(P, Least, Most); Bite >= Least & Bite <= Most;
      -expected(P, Bite); .abolish(bitten(P, _, _)).

news(unsure(P)) :- bitten(P, _, _) | predator(P, _) & not expected(P, _).

+!perceive(unsure(P)) <- .wait(not news(unsure(P))).
+!perceive(health(Now, Health)) : bite(P, Least, Most)
   <- +bitten(P, Least, Most); -+felt(Now, Health).

// Each meal is a trial of the threshold. One eaten too early heals little, and one eaten too late
// leaves it weak.
+!perceive(health(Now, Health)) : gained(Change) & Change > 0
   <- .reward(health, 2 * Change + Health); .end_trial(health); -+felt(Now, Health).

+!perceive(health(Now, Health)) <- -+felt(Now, Health).

// Last, so that a fatal bite is felt before the next iteration begins.
{ include("wary.asl") }

// Balances CartPole's pole. The agent is not told what its two actions do: it learns which push
// works in which state, from whether the push brought the pole nearer to rest.

{ goal(play, perform, repeat, recur(100)) }

episode(1).
steps(0).
!play.

// Where the pole will lean a moment from now.
lean(Angle + Spin / 4) :- observation([_, _, Angle, Spin]).
side(Lean, right) :- Lean > 0.
side(Lean, left) :- Lean <= 0.

+!play : done(_) & episode(Episode) & steps(Steps)
   <- .print("episode ", Episode, ": ", Steps, " steps");
      if (Episode == 10) { .stopMAS };
      reset;
      -+episode(Episode + 1);
      -+steps(0).
+!play : lean(Lean) & side(Lean, Side) & steps(Steps)
   <- -+steps(Steps + 1);
      !counter(Side).

// A step cannot be taken back, so there is no second try in the same state.
@push[learn, commit]
+!counter(Side) : actions(Count) & .range(Action, 0, Count - 1)
   <- ?lean(Before);
      step(Action);
      ?lean(After);
      ?side(Before - After, Side).
-!counter(_).

// Plays a task and keeps its score. The task gives episodes/1 and !episode(T), and calls
// !outcome(P, Best) once: it succeeds with the chance P, where the best choice had the chance Best.
// Prints: RESULT regret X operations O   (expected failures beyond those of the best choice)

regret(0).
operations(0).
!play(0).

+!play(T) : episodes(N) & T < N <- -+now(T); !try(T); !play(T + 1).
+!play(_) : regret(X) & operations(O)
   <- .print("RESULT regret ", math.round(X), " operations ", O); .stopMAS.

+!try(T) <- !episode(T).
-!try(_).

+!outcome(P, Best) : regret(Regret) & operations(O)
   <- -+operations(O + 1); -+regret(Regret + Best - P); .random(X); X < P.

// A whole number from 0 to N - 1.
+!roll(N, Roll) <- .random(X); Roll = math.floor(X * N).

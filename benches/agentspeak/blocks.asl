// A blocks world: twelve blocks are restacked between two arrangements, by declarative goals over
// beliefs. One operation = one restacking. Prints: RESULT blocks Moves
size(12000).
moves(0).
on(a, b). on(b, c). on(c, d). on(d, table).
on(e, f). on(f, g). on(g, h). on(h, table).
on(i, j). on(j, k). on(k, l). on(l, table).
arrangement(0, [[a, b, c, d], [e, f, g, h], [i, j, k, l]]).
arrangement(1, [[l, a, g], [h, k, b], [d, e, j], [c, i, f]]).

clear(table).
clear(X) :- not on(_, X).
tower([X]) :- on(X, table).
tower([X, Y | T]) :- on(X, Y) & tower([Y | T]).

!main.
+!main : size(N) <- !restack(N); ?moves(M); .print("RESULT blocks ", M); .stopMAS.
+!restack(0).
+!restack(N) : Parity = (N + 1) mod 2 & arrangement(Parity, Towers) <- !towers(Towers); !restack(N - 1).

+!towers([]).
+!towers([T | Ts]) <- !tower(T); !towers(Ts).
+!tower(T) : tower(T).
+!tower([X]) <- !on(X, table).
+!tower([X, Y | T]) <- !tower([Y | T]); !on(X, Y).
+!on(X, Y) : on(X, Y).
+!on(X, Y) <- !clear(X); !clear(Y); !move(X, Y).
+!clear(X) : clear(X).
+!clear(X) : on(Above, X) <- !clear(Above); !move(Above, table).
+!move(X, Y) : on(X, Old) & moves(M) <- -on(X, Old); +on(X, Y); -+moves(M + 1).

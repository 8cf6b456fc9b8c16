// Rules over lists: merge sort, naive reverse and a filter. One operation = one round over 60 numbers.
// Prints: RESULT lists Sum
size(1500).

numbers(0, _, []).
numbers(N, Seed, [X | Xs]) :- N > 0 & X = (Seed * 75 + 74) mod 65537 & M = N - 1 & numbers(M, X, Xs).

halves([], [], []).
halves([X | Xs], [X | Left], Right) :- halves(Xs, Right, Left).
merged([], Ys, Ys).
merged([X | Xs], [], [X | Xs]).
merged([X | Xs], [Y | Ys], [X | Zs]) :- X <= Y & merged(Xs, [Y | Ys], Zs).
merged([X | Xs], [Y | Ys], [Y | Zs]) :- X > Y & merged([X | Xs], Ys, Zs).
sorted([], []).
sorted([X], [X]).
sorted([X, Y | Rest], Sorted)
   :- halves([X, Y | Rest], A, B) & sorted(A, SA) & sorted(B, SB) & merged(SA, SB, Sorted).

appended([], Ys, Ys).
appended([X | Xs], Ys, [X | Zs]) :- appended(Xs, Ys, Zs).
reversed([], []).
reversed([X | Xs], R) :- reversed(Xs, Rs) & appended(Rs, [X], R).
evens([], []).
evens([X | Xs], [X | Es]) :- X mod 2 == 0 & evens(Xs, Es).
evens([X | Xs], Es) :- X mod 2 == 1 & evens(Xs, Es).

!main.
+!main : size(N) <- !round(N, 0).
+!round(0, Sum) <- .print("RESULT lists ", Sum); .stopMAS.
+!round(N, Sum) : numbers(60, N, L) & sorted(L, S) & evens(S, E) & reversed(E, [Top | _])
   <- !round(N - 1, Sum + Top).

// Slow drift, and a feature that never repeats. Each of four links works between 25% and 95% of the
// time, in a slow wave; the best one changes about every 3,000 episodes.

episodes(20000).

@send[learn, commit]
+!send(Timestamp) : .range(Link, 0, 3) <- !transmit(Link).

+!episode(T) <- !send(1700000000 + 15 * T).

+!transmit(Link) : now(T) & .findall(P, .range(L, 0, 3) & chance(T, L, P), Ps) & .max(Ps, Best)
   <- .nth(Link, Ps, Chance); !outcome(Chance, Best).

chance(T, Link, P) :- P = 0.6 + 0.35 * math.sin(T / 2000 + Link * 1.571).

{ include("scoring.asl") }

// Ten million episodes with a feature that never repeats, in a noisy world that keeps changing.
// Prints a line after each million, by which to watch time and memory.

@send[learn, commit]
+!send(Timestamp, Region) : .range(Link, 0, 3) <- !transmit(Link, Timestamp, Region).

+!transmit(Link, T, Region) <- .random(X); if (Link == (Region + T div 50000) mod 4) { X < 0.95 } else { X < 0.5 }.

!play(1).
+!play(T) : T <= 10000000
   <- !episode(T);
      if (T mod 1000000 == 0) { .print(T) };
      !play(T + 1).
+!play(_).

+!episode(T) <- !send(T, math.floor(math.random(3))).
-!episode(_).

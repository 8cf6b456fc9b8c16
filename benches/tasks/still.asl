// A chancy world that never changes. Six routes work between 30% and 90% of the time, depending on
// the weather and not on the customer.

episodes(20000).

@drive[learn, commit]
+!drive(Weather, Customer) : .range(Route, 0, 5) <- !travel(Route, Weather).

+!episode(_) <- !roll(2, Weather); !roll(50, Customer); !drive(Weather, Customer).

+!travel(Route, Weather)
   <- .nth((Route + 3 * Weather) mod 6, [0.5, 0.6, 0.9, 0.7, 0.8, 0.3], P); !outcome(P, 0.9).

{ include("scoring.asl") }

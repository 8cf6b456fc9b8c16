// The best host is down for 500 episodes in every 1,000, and the next best is nearly as good.
// Never going back to it would score 405.

episodes(10000).

@route[learn, commit]
+!route(Tenant, Bytes) : .member(Host, ["a", "b", "c", "d", "e", "f"]) <- !send(Host).

+!episode(_) <- !roll(1000, U); .concat("u", U, Tenant); .random(X); !route(Tenant, X * 2000).

+!send(Host) : now(T) & chance(T, Host, P) & chance(T, _, Best) <- !outcome(P, Best).

chance(T, "a", 0.99) :- T mod 1000 < 500.
chance(_, "b", 0.9).
chance(_, "a", 0).
chance(_, _, 0.6).

{ include("scoring.asl") }

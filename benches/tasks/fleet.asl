// Many bindings, and continuous features. Any of 200 modules may serve, each with its own charge and
// temperature. From episode 1,000 hot ones fail at high power; from 2,000 to 3,000 the first forty,
// which share a breaker, are out; from 4,000 all are weak at low charge. 1% of all tries fail anyway.

episodes(5000).

@serve[learn, commit]
+!serve(Power, Hour) : module(Serial, Charge, Temperature) <- !draw(Serial, Charge, Temperature, Power).

+!episode(0) <- for (.range(Serial, 0, 199)) { !measure(Serial) }; !request(0).
+!episode(T) <- !measure(T mod 200); !request(T).

+!request(T) <- .random(X); !serve(50 * X, (T div 4) mod 24).

+!measure(Serial)
   <- .abolish(module(Serial, _, _)); .random(X); .random(Y); +module(Serial, X, 15 + 30 * Y).

+!draw(Serial, Charge, Temperature, Power) : now(T)
   <- if (faulty(T, Serial, Charge, Temperature, Power)) { !outcome(0, 0.99) }
      else { !outcome(0.99, 0.99) }.

faulty(T, _, _, Temperature, Power) :- T >= 1000 & Temperature > 36 & Power > 20.
faulty(T, Serial, _, _, _) :- T >= 2000 & T < 3000 & Serial < 40.
faulty(T, _, Charge, _, _) :- T >= 4000 & Charge < 0.25.

{ include("scoring.asl") }

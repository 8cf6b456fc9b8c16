// Splits a building's request for power among battery modules, and learns which of them deliver
// under which conditions. Actions only state wishes: the guard decides what the devices are told.
//
// Percepts: request(Direction, Watts), hour(Hour), erratic(Count), offers(Modules).
// docs/site.md describes them, and the actions. The plain site.asl leaves less energy unserved.

// Posted in each cycle; the wishes go to the guard when it ends. While every module either works or
// is plainly broken, there is nothing to predict, and an even share is easiest on the cells.
+!serve(_, _) : erratic(0)
   <- retest;   // A module that fell short is counted on only for what it gave.
      share.

+!serve(_, _)
   <- retest;
      keep;     // Modules at work stay there for a few minutes,
      deal;     // and idle ones are offered, a few at a time, until the request is covered.
      .wait(offers([]));
      share.    // Only a very large site has anything left by now.

// Each choice is an intention of its own, so each module is judged by its own delivery.
+offers([_ | _]) : request(Direction, _) & hour(Hour)
   <- !use(Direction, Hour).

// `run` brings the next offers at once, but ends only when the module has settled. It fails if the
// module fell short, and is `unavailable`, which teaches nothing, if no fair judgement was possible.
@module[learn, commit]
+!use(Direction, Hour) : offer(Serial, Power, Charge, Temperature)
   <- ?offer(Serial, Watts);
      run(Serial, Watts).

// A policy may refuse every offer, but the building still needs its power.
-!use(_, _)[error(no_applicable)] : offer(Serial, Watts)
   <- assign(Serial, Watts).

// The next cycle hands the shortfall to other modules.
-!use(_, _).

// Power, as a part of the module's limit, and Charge are in percent.
offer(Serial, Power, Charge, Temperature)
   :- offers(Modules) & .member(module(Serial, _, Power, Charge, Temperature), Modules).
offer(Serial, Watts)
   :- offers(Modules) & .member(module(Serial, Watts, _, _, _), Modules).

// For the API: hold the grid at so many watts of import, or go back to the deployment's mode.
+!target(none) <- clear_target.
+!target(Watts) <- set_target(Watts).

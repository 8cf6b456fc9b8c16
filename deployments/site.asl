// Splits a building's request for power among battery modules. It learns nothing, and so far it
// does better than site-learning.asl, which does. docs/site.md has the figures, and the actions.
//
// Actions only state wishes: the guard decides what the devices are told.

// Posted in each cycle; the wishes go to the guard when it ends.
+!serve(_, _)
   <- retest;   // A module that fell short is counted on only for what it gave.
      share.    // The others take the rest, in proportion to their room.

// For the API: hold the grid at so many watts of import, or go back to the deployment's mode.
+!target(none) <- clear_target.
+!target(Watts) <- set_target(Watts).

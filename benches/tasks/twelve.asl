// Twelve modules. One dies at episode 500 and another fades at 1,000. From 2,000 to 4,000 every
// episode reads as a failure, whatever is done; only true failures are counted.
episodes(6000).
noise(P) :- episode(T, _) & ((T >= 2000 & T < 4000 & P = 1) | ((T < 2000 | T >= 4000) & P = 0)).
capacities(T, [3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3]) :- T < 1000.
capacities(T, [3, 3, 3, 3, 3, 3, 3, 2, 3, 3, 3, 3]) :- T >= 1000.
dead(T, 3) :- T >= 500.

// This plan comes before the five-module one that it stands in for.
+!episode(R, Charges) <- !set(12, R, Charges, []).

{ include("battery.asl") }

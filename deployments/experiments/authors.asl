// The controller with the looser ψ of the authors' code, which counts on every module that is left,
// even a full or an empty one. So it runs into dead ends, and has to back out of them.

reachable(Rate, K) :- math.abs(Rate) <= K.

{ include("../battery.asl") }

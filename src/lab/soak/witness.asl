// The two agents that a soak adds to a deployment. Each order has a number of its own, and must
// reach `soak_effect` at most once, whatever fails: there is always another way to tempt a retry.

way(blocked). way(left). way(right).

@order[learn, commit]
+!order(Number) : way(Way) <- soak_effect(Number, Way).

@relay[retry]
+!relay(Number) : way(Way) <- .delegate(soak_witness2, order(Number)).

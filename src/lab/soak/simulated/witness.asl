// The two agents that a soak adds to a deployment. Each order has a number of its own, and its
// `soak_effect` must be done at most once, whatever fails: there is always another way to tempt a
// retry. On the blocked way the action fails, and does nothing.

way(blocked). way(left). way(right).

@order[learn, commit]
+!order(Number) : way(Way) <- soak_effect(Number, Way).

@relay[retry]
+!relay(Number) : way(Way) <- .delegate(soak_witness2, order(Number)).

// These have no `commit`, so only doubt keeps them from a second try.
@transfer[retry]
+!transfer(Number) : way(Way) <- soak_effect(Number, Way).

@relay_transfer[retry]
+!relay_transfer(Number) : way(Way) <- .delegate(soak_witness2, transfer(Number)).

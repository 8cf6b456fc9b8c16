// A change in part of the world. Each of twenty doors opens to one of six keys. Every 3,000
// episodes four of the locks are changed, and the other sixteen stay as they are.

episodes(12000).

@unlock[learn, commit]
+!unlock(Door, Shift) : .range(Key, 0, 5) <- !turn(Key, Door).

+!episode(_) <- !roll(20, Door); !roll(3, Shift); !unlock(Door, Shift).

+!turn(Key, Door) : now(T) & fits(T, Door, Key) <- !outcome(1, 1).
+!turn(_, _) <- !outcome(0, 1).

fits(T, Door, Key) :- Door < 4 & Key == (Door * Door + Door div 3 + T div 3000) mod 6.
fits(_, Door, Key) :- Door >= 4 & Key == (Door * Door + Door div 3) mod 6.

{ include("scoring.asl") }

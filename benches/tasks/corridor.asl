// Effects between choices. Each of four rooms has four exits, and any exit can be taken, but the
// walk succeeds only if it took neither of two that are trapped, and the right one in the last room.
// The traps move at episode 3,000.

episodes(6000).

@step[learn, commit]
+!walk(Room) : Room < 4 & .range(Exit, 0, 3) <- !leave(Room, Exit); !walk(Room + 1).

@arrive[learn, commit]
+!walk(4) <- !judge.

+!episode(_) <- .abolish(took(_, _)); !walk(0).

+!leave(Room, Exit) <- +took(Room, Exit).

+!judge : now(T) & safe(T div 3000) <- !outcome(1, 1).
+!judge <- !outcome(0, 1).

safe(Half) :- not took(0, Half) & not took(1 + Half, 2) & took(3, 1 + Half).

{ include("scoring.asl") }

// An avoided option that works again. The main line always works, except from episode 2,000 to
// 5,000; the spare works 70% of the time.

episodes(10000).

@main[learn, commit]
+!call <- ?now(T); if (down(T)) { !outcome(0, 0.7) } else { !outcome(1, 1) }.

@spare[learn, commit]
+!call <- ?now(T); if (down(T)) { !outcome(0.7, 0.7) } else { !outcome(0.7, 1) }.

+!episode(_) <- !call.

down(T) :- T >= 2000 & T < 5000.

{ include("scoring.asl") }

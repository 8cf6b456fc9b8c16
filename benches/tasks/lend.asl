// A choice that is returned through a goal's argument. Each room has its own key, and the plan that
// picks the key is not told the room.

episodes(3000).

@job[learn]
+!job <- !room(_); !key; !enter.

@room[learn, commit]
+!room(R) : free(R) <- -+room(R).

@key[learn, commit]
+!key : .range(K, 0, 3) <- -+key(K).

+!episode(_) <- !roll(4, R); -+free(R); !job.

+!enter : room(R) & key(R) <- !outcome(1, 1).
+!enter <- !outcome(0, 1).

{ include("scoring.asl") }

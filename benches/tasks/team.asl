// Choices that form a set. Three of eight people are picked, in any order, and only then is the team
// tried. It needs the job's expert, one person spoils any team, and two cannot work together.
// Who they are changes at episode 4,000.

episodes(8000).

@team[learn]
+!staff(Job) <- !pick(Job, [], A); !pick(Job, [A], B); !pick(Job, [A, B], C); !work(Job, [A, B, C]).

@pick[learn, commit]
+!pick(Job, Team, Picked) : .range(Person, 0, 7) & not .member(Person, Team) <- Picked = Person.

+!episode(_) <- !roll(3, Job); !staff(Job).

+!work(Job, Team) : now(T) & sound(T div 4000, Job, Team) <- !outcome(1, 1).
+!work(_, _) <- !outcome(0, 1).

sound(Half, Job, Team)
   :- .member(5 + (Job + Half) mod 3, Team) & not .member(Half, Team)
    & not (.member(Half + 1, Team) & .member(Half + 2, Team)).

{ include("scoring.asl") }

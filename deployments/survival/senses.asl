// What changes of health tell an agent. Its plans for that news keep `felt` up to date.

felt(0, 0).
news(health(Iteration, Health)) :- iteration(Iteration) & health(Health) & not felt(Iteration, Health).

gained(Change) :- iteration(Now) & felt(Now, Before) & health(Health) & Change = Health - Before.

// A bite says nothing of a predator that has company, and a fatal one may have been harder than it
// felt. Nothing harder than 9 can be outlived, so that stands for the rest.
bite(Biter, Least, Most) :- gained(Change) & Change < 0
    & .findall(P, predator(P, Steps) & Steps <= 1, [Biter])
    & Least = math.min(9, -Change) & (health(0) & Most = 9 | not health(0) & Most = Least).

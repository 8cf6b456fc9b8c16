// The four goals of Dollie's agent, with the inhibitions of the paper's Figure 3.
// A program that includes this says when it is `hungry` or `fed`, what its `prey` is, and how to
// pursue each goal. A goal whose plans fail, as they do while a link is down, recurs in a second.
//
// Percepts: health(H), danger(D), kills(K), predator(P, Steps), food(F, Steps), ended(Outcome).

{ goal(perceive(News), perform, creation(news(News)), cardinality(1),
    inhibits(survive), inhibits(attack), inhibits(explore)) }
{ goal(survive, maintain, repeat, recur(1000),
    maintain(not threatened & not hungry), target(not threatened & fed),
    inhibits(attack), inhibits(explore)) }
{ goal(attack, perform, repeat, recur(1000), context(prey(_)), inhibits(explore)) }
{ goal(explore, perform, repeat, recur(1000)) }

!survive.
!attack.
!explore.

threatened :- danger(Danger) & threshold(danger, Limit) & Danger > Limit.
below(Name) :- health(Health) & threshold(Name, Limit) & Health < Limit.

// The plans of the paper's section 4.1, which its BDI and R-BDI agents share.

{ include("goals.asl") }

hungry :- below(health).
fed :- not hungry & not below(recovered).
prey(Predator) :- predator(Predator, _).

+!explore <- explore.

+!attack <- attack.

+!survive : threatened <- flee.
+!survive : food(_, _) <- eat.
+!survive <- explore.

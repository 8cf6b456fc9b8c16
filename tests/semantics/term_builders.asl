// Kinds of term, and the actions that build terms.
shop::open(1). colour(red).
!start.
+!start : colour(C) <- .eval(A, .structure(a)); .eval(B, .structure(C)); .eval(D, .structure(~a)); .eval(E, .atom(n::a));
    X = a; .eval(F, .structure(X)); .print([A, B, D, E, F]);
    G =.. [f, [b]]; H =.. [g]; .print(G, " ", H); !bad(1); !bad(2);
    .add_nested_source([a, [b]], k, I); .remove_source_annot([a[source(x)]], J); .print(I, " ", J);
    .concat('A b', c, K); .concat(a, 1, a1); .delete(1, 5, "abc", L); .print(K, " ", L);
    .abolish(_); .print(.count(colour(_)), " ", .count(shop::open(_))).
+!bad(1) <- X =.. [f, b, []]; .print(X).
+!bad(2) <- X =.. [f, [b], c]; .print(X).
-!bad(N) <- .print(refused(N)).

// An event from outside runs a top-level plan, and a sub-plan of each intention, which ends with its parent.
!start.
+!start <- !!serve(1); !!serve(2); .wait(50); ++order(a); .wait(50); +order(b); .wait(50);
    .findall(S, served(S), All); .sort(All, Sorted); .print(Sorted);
    ++slow; .wait(50); +closed; .wait(300); !own; .print(end).
+!serve(N) <: closed <- true. {
    +order(X) <- +served(sub(N, X)).
    +order(X) <- +served(second(N, X)).
    +slow <- .print(begun); .wait(200); .print(ended).
}
+order(X) <- +served(top(X)).
+!own <: noted <- +note. { +note <- .print(sub_note); +noted. }
+note <- .print(top_note).

// A race goes on past branches that fail or are dropped.
!start.
+!start <- !fail(10) ||| !fail(20) ||| !work(40); .print(first);
    !!drop; !work(100) ||| !work(150); .print(second).
+!fail(Time) <- .wait(Time); .fail.
+!work(Time) <- .wait(Time); .print(worked(Time)).
+!drop <- .wait(20); .drop_intention(work(100)).

// ^!g events and their reasons: a wait, a recovery, a suspension while waiting, and a fork.
!start.
+!start <- !!outer(wait); .wait(100); !!outer(recover); .wait(100);
    !!outer(long); .wait(50); .suspend(outer(long)); .wait(50); .resume(outer(_)); .wait(300);
    !!outer(fork); .wait(150); !!outer(pause); .wait(50); .resume(outer(_)).
+!outer(How) <- !inner(How).
+!inner(wait) <- .wait(20).
+!inner(recover) <- .fail.
+!inner(long) <- .wait(250).
+!inner(fork) <- .wait(20) |&| .wait(60).
+!inner(pause) <- .suspend.
-!inner(recover).
^!outer(How)[state(State)] <- .print("outer ", How, " ", State).
^!inner(How)[state(waiting)[reason(wait(_)[time(Time)])]] <- .print("inner ", How, " waiting for ", Time).
^!inner(How)[state(State)[reason(Why)]] <- .print("inner ", How, " ", State, "/", Why).

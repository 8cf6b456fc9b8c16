total(0).
+!count : total(N) <- -+total(N + 1).

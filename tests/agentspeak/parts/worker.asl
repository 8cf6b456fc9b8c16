!offer.
+!offer <- .df_register(work).
+!double(X, Y) <- Y = 2 * X.
+!dawdle <- .wait(100); +dawdled.

// The assert goals, and the other goals that tests use. A program's own plans for them come first.

+!assert_true(Formula) : .literal(Formula) & not not Formula <- .assertion_holds.
+!assert_true(Formula) <- .assertion_fails("expected ", Formula, " to hold").

+!assert_false(Formula) : .literal(Formula) & not Formula <- .assertion_holds.
+!assert_false(Formula) <- .assertion_fails("expected ", Formula, " not to hold").

// Lists are compared as sets, as on Jason.
+!assert_equals(Expected, Found)
    : Expected == Found
    | .list(Expected) & .list(Found)
      & not (.member(Wanted, Expected) & not .member(Wanted, Found))
      & not (.member(Present, Found) & not .member(Present, Expected))
    <- .assertion_holds.
+!assert_equals(Expected, Found) <- .assertion_fails("expected ", Expected, ", found ", Found).

+!assert_equals(Expected, Found, Margin)
    : .number(Expected - Found) & Found >= Expected - Margin & Found <= Expected + Margin & .number(Margin)
    <- .assertion_holds.
+!assert_equals(Expected, Found, Margin)
    <- .assertion_fails("expected ", Expected, " within ", Margin, ", found ", Found).

+!assert_not_equals(Left, Right) : Left \== Right <- .assertion_holds.
+!assert_not_equals(Left, _) <- .assertion_fails("expected anything but ", Left).

+!assert_contains(List, Element) : .member(Element, List) <- .assertion_holds.
+!assert_contains(List, Element) <- .assertion_fails("expected ", Element, " in ", List).

+!assert_not_contains(List, Element)
    : (.list(List) | .type(List, set)) & not .member(Element, List)
    <- .assertion_holds.
+!assert_not_contains(List, Element) <- .assertion_fails("expected no ", Element, " in ", List).

+!assert_greater_than(Left, Right) : .number(Left - Right) & Left > Right <- .assertion_holds.
+!assert_greater_than(Left, Right) <- .assertion_fails("expected ", Left, " > ", Right).

+!assert_greater_than_equals(Left, Right) : .number(Left - Right) & Left >= Right <- .assertion_holds.
+!assert_greater_than_equals(Left, Right) <- .assertion_fails("expected ", Left, " >= ", Right).

+!assert_between(Found, Low, High) : .number(High - Low) & Found >= Low & Found <= High <- .assertion_holds.
+!assert_between(Found, Low, High) <- .assertion_fails("expected ", Low, " to ", High, ", found ", Found).

+!force_pass <- .assertion_holds.
+!force_failure(Why) <- .assertion_fails(Why).

+!create_mock_agent(Name) <- .create_agent(Name).

// Tests run in virtual time, which moves on once the other agent has done what it can.
+!wait_idle(_) <- .wait(10).

+!'{put first}'(Plan) <- .put_first(Plan).

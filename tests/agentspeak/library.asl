// Lists, strings, terms and collections.

@[test] +!lists
    <- !assert_true(.union([c, a], [b, a], [a, b, c]) & .intersection([c, a], [b, a], [a]));
       !assert_true(.difference([c, a], [a], [c]) & .empty([]) & not .empty([a]));
       !assert_true(.delete(f(_), [f(1), g, f(2)], [g]) & .delete(1, 3, [a, b, c, d], [a, d]));
       !assert_true(.findall(P, .prefix(P, [a, b]), [[a, b], [a], []]) & not .prefix([a, b, c], [a]));
       !assert_true(.findall(S, .sublist(S, [a, b]), [[a, b], [a], [b], []]) & .suffix("bc", "abc")).

@[test] +!strings
    <- !assert_true(.findall(At, .substring("é", "aébé", At), [1, 3]));
       .substring(Part, "abcd", 1, 3); !assert_equals("bc", Part);
       !assert_true(.replace("a.a", "a", "\\\\b", "\\b.\\b") & .replace("a.a", ".", "b", "bbb"));
       !assert_true(.replace("a1b22", "([0-9]+)", "<$1x>", "a<1x>b<22x>") & .upper_case(ab, "AB"));
       .term2string(Term, "f(1, [a])"); !assert_equals(f(1, [a]), Term).

@[test] +!terms
    <- !assert_true(.findall(Type, .type(a, Type), [atom, literal, ground]));
       .add_annot([a, b[x]], y, Marked); !assert_true(Marked == [a[y], b[x, y]]);
       .copy_term(f(X, X), f(1, Y)); !assert_true(Y == 1 & not .ground(X));
       .eval(Truth, 1 > 2); !assert_equals(false, Truth).

@[test] +!collections_change_in_place
    <- .set.add_all(Set, [b, a, b]); .queue.create(Queue, priority); .map.put(Map, key, 1);
       for (.member(N, [3, 1, 2])) { .queue.add(Queue, N); .set.create(_) };
       .queue.remove(Queue, Least);
       !assert_true(.set.to_list(Set, [a, b]) & .member(a, Set) & .length(Queue, 2) & Least == 1);
       !assert_true(.map.get(Map, key, 1) & .map.get(Map, other, 0, 0)).

@[test] +!virtual_time_starts_in_2020 <- !assert_true(.date(2020, 1, 1) & .time(0, 0, _)).

+!compare(X) <- .findall(N, .nth(N, [X - 1 < 5, X - 1 <= 5, X - 1 > 5, X - 1 >= 5, X - 1 == X - 1, X - 1 \== 5], F) & F, []);
                not X - 1 > 5; not 5 < math.abs(X); not -X \== 5; Y = X * 2; not Y >= 5; if (Y > 5) { .fail }.

@[test] +!arithmetic_on_what_is_no_number_never_compares_as_true
    <- for (.member(X, [unknown, "12", [1], f(1), _])) { !compare(X) };
       !assert_false(0 / 0 > 5 | 0 / 0 >= 5 | 0 / 0 < 5 | math.max(a, 1) > 0).

+!nine(9).

@[test] +!late_arithmetic_is_a_number_to_plans_indexes_and_sums
    <- for (.range(N, 1, 100)) { +area(square(N)) };
       A = S * S; Square = square(A); S = 3;
       !nine(A); ?area(Square); ?area(square(A)); B = A + 1; !assert_true(B == 10).

@[test] +!collections_are_compared_and_printed_by_their_contents
    <- .set.create(S); .set.add(S, a); .set.copy(S, T); .concat("is ", S, Text);
       !assert_true(S == T & Text == "is {a}" & not .literal(S)); .set.add(T, b); !assert_true(S \== T).

+!is_empty(Handle) <- .empty(Handle).
-!is_empty(_)[error_msg(Why)] : .substring("of this agent", Why) <- +foreign.

@[test] +!a_handle_from_elsewhere_is_an_error <- !is_empty(set([99])); !assert_true(foreign).

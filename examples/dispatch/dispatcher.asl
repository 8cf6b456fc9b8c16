courier(bike). courier(van). courier(boat).
parcel(centre, 2). parcel(suburb, 2). parcel(suburb, 40). parcel(island, 40).
refusals(0).

// A courier that turns a parcel down has done no harm, so the next is asked.
@hand_over[learn]
+!send(District, Weight) : courier(Courier) <- !ask(Courier, deliver(District, Weight)).

+!ask(Courier, Goal) <- .delegate(Courier, Goal, 5000).
-!ask(_, _) : refusals(N) <- -+refusals(N + 1); .fail.

!work.
+!work
   <- .findall(send(District, Weight), parcel(District, Weight), Parcels);
      for (.range(Day, 1, 4)) {
         if (Day == 3) { !flood };
         -+refusals(0);
         for (.range(_, 1, 50)) { .random(Parcels, Parcel); !Parcel };
         ?refusals(N);
         .print("day ", Day, ": ", N, " refusals for 50 parcels");
      }.

// The world changes, and nothing tells the learner.
+!flood
   <- .print("a flood cuts the road to the suburb");
      .delegate(van, lose(suburb)); .delegate(boat, gain(suburb)).

// Many plans, and irrelevant features. One of twenty plans works for each of four kinds of order,
// whatever its colour, size and weight. Which one changes at episode 4,000.

episodes(8000).

@plan0[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(0, Kind).
@plan1[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(1, Kind).
@plan2[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(2, Kind).
@plan3[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(3, Kind).
@plan4[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(4, Kind).
@plan5[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(5, Kind).
@plan6[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(6, Kind).
@plan7[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(7, Kind).
@plan8[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(8, Kind).
@plan9[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(9, Kind).
@plan10[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(10, Kind).
@plan11[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(11, Kind).
@plan12[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(12, Kind).
@plan13[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(13, Kind).
@plan14[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(14, Kind).
@plan15[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(15, Kind).
@plan16[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(16, Kind).
@plan17[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(17, Kind).
@plan18[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(18, Kind).
@plan19[learn, commit] +!ship(Kind, Colour, Size, Weight) <- !try_plan(19, Kind).

+!episode(_)
   <- !roll(4, Kind); !roll(3, Colour); !roll(10, Size); .random(Weight);
      !ship(Kind, Colour, Size, Weight).

+!try_plan(Plan, Kind) : now(T) & Plan == (7 * Kind + 3 + 5 * (T div 4000)) mod 20 <- !outcome(1, 1).
+!try_plan(_, _) <- !outcome(0, 1).

{ include("scoring.asl") }

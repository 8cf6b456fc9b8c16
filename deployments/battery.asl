// The battery controller of Singh, Sardina, Padgham and James (IJCAI 2011), Figure 2(a).
//
// A request is a net rate: 2 asks for two more modules charging than discharging. The modules are
// set from the last to the first, and then the battery is operated once. The contexts know only
// what a healthy battery can do; what this one can do today has to be learnt.
//
// Percepts: modules(N), capacity(C), charges(List), rates(Lowest, Highest), delivered(Rate).

@[atomic]
+!respond(Request) : rates(Lowest, Highest) & .range(Request, Lowest, Highest)
   <- ?modules(K);
      ?charges(Charges);
      .findall(0, .range(_, 1, K), Settings);
      !set(Request, K, Charges, Settings).

@set_charge[learn]
+!set(Request, K, Charges, Settings) : allowed(1, Request, K, Charges, Settings)
   <- ?put(K, 1, Settings, Next);
      !set(Request, K - 1, Charges, Next).

@set_discharge[learn]
+!set(Request, K, Charges, Settings) : allowed(-1, Request, K, Charges, Settings)
   <- ?put(K, -1, Settings, Next);
      !set(Request, K - 1, Charges, Next).

@set_not_used[learn]
+!set(Request, K, Charges, Settings) : allowed(0, Request, K, Charges, Settings)
   <- !set(Request, K - 1, Charges, Settings).

// Until here a dead end is backed out of. Operating the battery cannot be undone.
@execute[learn, commit]
+!set(Request, 0, Charges, Settings)
   <- operate(Settings);
      ?delivered(Request).

// The paper's ψ: module K has room for this rate, and the modules left could make up the rest.
allowed(Rate, Request, K, Charges, Settings)
   :- math.abs(Request - math.sum(Settings) - Rate) < K
    & .nth(K - 1, Charges, Charge) & capacity(Capacity)
    & Charge + Rate >= 0 & Charge + Rate <= Capacity.

put(1, Rate, [_ | Rest], [Rate | Rest]).
put(K, Rate, [First | Rest], [First | Next]) :- K > 1 & put(K - 1, Rate, Rest, Next).

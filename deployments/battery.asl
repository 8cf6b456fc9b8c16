// The battery controller of Singh, Sardina, Padgham and James (IJCAI 2011), Figure 2(a).
//
// A request is a net rate: 2 asks for two more modules charging than discharging. The modules are
// set from the last to the first, and then the battery is operated once. The contexts know only
// what a healthy battery can do; what this one can do today has to be learnt.
//
// Percepts: modules(N), capacity(C), charges(List), delivered(Rate), and reach(List), whose
// element K has the rates that the first K modules could give between them, if they were healthy.

@[atomic]
+!respond(Request) : modules(K) & reachable(Request, K) & Request mod 1 == 0
   <- ?charges(Charges);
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
+!set(Request, K, Charges, Settings) : K == 0
   <- operate(Settings);
      ?delivered(Request).

// The paper's ψ: module K has room for this rate, and the modules left could make up the rest.
allowed(Rate, Request, K, Charges, Settings)
   :- .nth(K - 1, Charges, Charge) & capacity(Capacity)
    & Charge + Rate >= 0 & Charge + Rate <= Capacity
    & reachable(Request - math.sum(Settings) - Rate, K - 1).

reachable(Rate, K) :- reach(Reach) & .nth(K, Reach, rates(Low, High)) & Rate >= Low & Rate <= High.

put(1, Rate, [_ | Rest], [Rate | Rest]).
put(K, Rate, [First | Rest], [First | Next]) :- K > 1 & put(K - 1, Rate, Rest, Next).

// Sealed-bid auctions among twenty bidders (bidder.asl). One operation = one auction, of 41 messages.
// Prints: RESULT auction Revenue
size(8000).
revenue(0).
!auction(1).

+!auction(N) : size(Last) & N <= Last <- +open(N); .broadcast(achieve, bid_for(N)).
+!auction(_) : revenue(R) <- .print("RESULT auction ", R); .stopMAS.

@[atomic]
+bid(N, _) : open(N) & .count(bid(N, _)[source(_)], 20) & revenue(R)
   <- -open(N);
      .findall(offer(Price, Bidder), bid(N, Price)[source(Bidder)], Offers);
      .max(Offers, offer(Best, Winner));
      .send(Winner, achieve, pay(Best));
      -+revenue(R + Best);
      .abolish(bid(N, _));
      !!auction(N + 1).

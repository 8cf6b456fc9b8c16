// A bidder; see auctioneer.asl.
spent(0).
+!bid_for(N)[source(Seller)] : spent(S) <- .send(Seller, tell, bid(N, (N * 37 + S) mod 101)).
+!pay(Price) : spent(S) <- -+spent(S + Price + 1).

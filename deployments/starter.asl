supplier(acme). supplier(bolt). supplier(crane).

// Each supplier is an option. The agent learns which of them work for which region.
@order[learn]
+!order(Region, Supplier) : supplier(Supplier) <- !deliver(Supplier, Region).

// A stand-in for the world. Put an action of your own in its place.
serves(acme, north). serves(bolt, south). serves(crane, north). serves(crane, south).
+!deliver(Supplier, Region) : serves(Supplier, Region) & not closed(Supplier) <- +delivered(Supplier).

// Run it with `conatus test starter.asl`.
@[test]
+!an_order_goes_to_a_supplier_that_is_open
   <- +closed(acme);
      !order(north, Supplier);
      !assert_equals(crane, Supplier).

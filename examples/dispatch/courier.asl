// With no applicable plan the goal fails, and so does the dispatcher's `.delegate`.
+!deliver(District, Weight) : reaches(District) & not parks_badly_in(District) & carries(Most) & Weight <= Most
   <- .wait(20).

+!lose(District) <- -reaches(District).
+!gain(District) <- +reaches(District).

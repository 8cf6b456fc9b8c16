@fire[learn]
+!finish_pot : shelf(Shelf) <- fire(Shelf).

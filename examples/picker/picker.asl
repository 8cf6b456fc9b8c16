tool(suction). tool(fingers). tool(magnet).

@pick[learn]
+!pick(Material, Grams, Tool) : tool(Tool) <- grip(Tool, Material, Grams).

@[test]
+!light_glass_takes_suction <- !pick(glass, 100, Tool); !assert_equals(suction, Tool).

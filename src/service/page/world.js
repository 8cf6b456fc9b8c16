// The state of a world that has no panel of its own, as a plain list.

/** The sections of `/v1/world` that have one. */
const DRAWN_WORLDS = ["battery", "site"];
const SHOWN_VALUES = 200;

/** Each value that is not an object, with its path. */
function leaves(value, path) {
  if (value === null || typeof value !== "object") return [[path, value]];
  return Object.entries(value).flatMap(([key, part]) => leaves(part, `${path}.${key}`));
}

panel("World", 5, async () => {
  const others = Object.entries(await get("v1/world")).filter(([name]) => !DRAWN_WORLDS.includes(name));
  const row = ([path, value]) => make("tr", {},
    make("td", {}, make("code", {}, path)),
    make("td", {}, typeof value === "number" ? number(value) : String(value)));
  return others.length > 0 && table(others.flatMap(([name, state]) => leaves(state, name)).slice(0, SHOWN_VALUES).map(row));
});

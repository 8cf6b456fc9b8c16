// A panel for each world. One whose kind has no script of its own gets a plain list.

const SHOWN_VALUES = 200;
const worldKinds = new Map();
const worldsWithPanels = new Set();
const afterWorlds = document.querySelector("main").appendChild(document.createComment("worlds"));

/** `load` runs a kind's script, and gives its `draw`. */
function worldKind(kind, title, load) {
  worldKinds.set(kind, { title, draw: load() });
}

/** Each value that is not an object, with its path. */
function leaves(value, path) {
  if (value === null || typeof value !== "object") return [[path, value]];
  return Object.entries(value).flatMap(([key, part]) => leaves(part, `${path}.${key}`));
}

function listValues(state, name) {
  const row = ([path, value]) => make("tr", {},
    make("td", {}, make("code", {}, path)),
    make("td", {}, typeof value === "number" ? number(value) : String(value)));
  return table(leaves(state, name).slice(0, SHOWN_VALUES).map(row));
}

/** Makes the buttons that send a change to one world. */
const changeButtonFor = (world) => (label, change, description = label) => {
  const onclick = async () => {
    const path = `v1/world/changes?world=${encodeURIComponent(world)}`;
    refusal = await call(path, change).then(() => "", (error) => error.message);
    pause(false);
  };
  return make("button", { type: "button", "aria-label": description, onclick }, label);
};

/** `worlds` has the kind of each world, by its name. */
function addWorldPanels(worlds) {
  for (const [name, kind] of Object.entries(worlds).filter(([name]) => !worldsWithPanels.has(name))) {
    const { title, draw } = worldKinds.get(kind) ?? { title: "World", draw: (state) => listValues(state, name) };
    const drawWorld = async () => draw((await get("v1/world"))[name], changeButtonFor(name));
    worldsWithPanels.add(name);
    panel(name === kind ? title : `${title}: ${name}`, 5, drawWorld, afterWorlds);
  }
}

// Asking the API, and keeping the panels up to date. Text only ever becomes text nodes.

const REFRESH_MILLISECONDS = 1000;
const SUGGESTED_NAMES = 50;
const SVG_TAGS = new Set(["svg", "g", "line", "polyline", "circle", "path", "text", "title"]);

const byId = (id) => document.getElementById(id);
const panels = [];
const view = { agent: new URLSearchParams(location.search).get("agent"), paused: false };
/** The answers since the last refresh, so that panels share them and a paused page can redraw. */
let answers = new Map();
/** Why the last button did nothing. */
let refusal = "";

/** An element. `style` is an object of custom properties; children may be nested or absent. */
function make(name, { style = {}, onclick, ...attributes } = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  classes.filter(Boolean).forEach((name) => element.classList.add(name));
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  for (const [key, value] of Object.entries(style)) element.style.setProperty(`--${key}`, value);
  element.onclick = onclick;
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Makes an element's children like `fresh`'s in place, so that focus, clicks and scrolling last. */
function patch(element, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, index) => {
    const old = element.childNodes[index];
    if (!old) return element.append(node);
    if (old.nodeName !== node.nodeName) return old.replaceWith(node);
    if (node.nodeType === Node.TEXT_NODE) {
      if (old.data !== node.data) old.data = node.data;
      return;
    }
    for (const { name } of [...old.attributes]) if (!node.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of node.attributes) if (name !== "style") old.setAttribute(name, value);
    old.style.cssText = node.style.cssText;
    old.onclick = node.onclick;
    patch(old, node);
  });
  while (element.childNodes.length > wanted.length) element.lastChild.remove();
}

const percent = (share) => `${(100 * share).toFixed(share > 0.99 && share < 0.9995 ? 1 : 0)}%`;
const number = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : 0 });
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const note = (...text) => make("p.faint", {}, text);
const bar = (share, colour) => [make(`span.bar.${colour}`, { style: { full: percent(share) } }), share.toFixed(2)];
const table = (rows) => make("div.scroll", {}, make("table.ruled", {}, rows));

async function call(path, body) {
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) })
    .catch(() => Promise.reject(new Error("The service does not answer. This page keeps trying.")));
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.message), { status: response.status });
  return answer;
}

/** The answer to a GET. Paths are relative, so that the page works behind a proxy's prefix too. */
function get(path) {
  if (!answers.has(path)) answers.set(path, call(path));
  return answers.get(path);
}

const ofAgent = (rest = "") => get(`v1/agents/${encodeURIComponent(view.agent)}${rest}`);

/**
 * Adds a panel that takes `share` twelfths of the page's width, or more if there is room.
 * `draw(width)` gives its contents, or nothing if the panel does not apply. It goes last,
 * or before the node `next`.
 */
function panel(title, share, draw, next = null) {
  const body = make("div");
  const section = make("section", { hidden: "", "aria-label": title, style: { share } }, make("h2", {}, title), body);
  document.querySelector("main").insertBefore(section, next);
  panels.push({ section, body, draw });
}

async function drawPanel({ section, body, draw }) {
  const contents = await draw(body.clientWidth || document.querySelector("main").clientWidth - 40);
  section.hidden = !contents;
  patch(body, make("div", {}, contents));
}

async function suggestNames(prefix) {
  const { agents, total } = await call(`v1/agents?limit=${SUGGESTED_NAMES}&prefix=${encodeURIComponent(prefix)}`);
  patch(byId("names"), make("datalist", {}, agents.map((value) => make("option", { value }))));
  return { agents, total };
}

async function introduce() {
  const [{ version, policy, worlds }, { agents, total }] = await Promise.all([call("v1"), suggestNames("")]);
  addWorldPanels(worlds);
  byId("agent").value = view.agent ??= agents[0];
  byId("about").textContent = `${count(total, "agent")} · policy ${policy} · version ${version}`;
}

async function redraw() {
  let trouble;
  try {
    if (!byId("about").textContent) await introduce();
    await Promise.all(panels.map(drawPanel));
  } catch (error) {
    trouble = error;
  }
  const locked = trouble?.status === 401;
  const message = locked ? sessionStorage.getItem("token") && "That is not the token." : trouble?.message ?? refusal;
  byId("unlock").hidden = !locked;
  Object.assign(byId("trouble"), { textContent: message, hidden: !message });
  document.querySelector("main").classList.toggle("stale", Boolean(trouble));
}

function refresh() {
  answers = new Map();
  return redraw();
}

function pause(paused) {
  view.paused = paused;
  byId("pause").setAttribute("aria-pressed", paused);
  byId("pause").textContent = paused ? "Resume" : "Pause";
  return paused ? redraw() : refresh();
}

async function poll() {
  if (!view.paused && !document.hidden) await refresh();
  setTimeout(poll, REFRESH_MILLISECONDS);
}

byId("pause").onclick = () => pause(!view.paused);
byId("agent").oninput = ({ target }) => suggestNames(target.value).catch(() => {});
byId("agent").onchange = byId("choose").onsubmit = (event) => {
  event.preventDefault();
  view.agent = byId("agent").value.trim() || view.agent;
  history.replaceState(null, "", `?agent=${encodeURIComponent(view.agent)}`);
  pause(false);
};
byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  // A header cannot hold other characters, and no token has any.
  sessionStorage.setItem("token", byId("token").value.trim().replace(/[^!-~]/g, "?"));
  refresh();
};
addEventListener("resize", redraw);
// After the rest of the script, which adds the panels.
queueMicrotask(poll);

// A battery site: what is asked of it, and what each module does.

const kilowatts = (watts) => (watts === null ? "unknown" : `${(watts / 1000).toFixed(1)} kW`);

function siteModule(simulated, { serial, charge, commanded_w, delivered_w, refusal, exclusion, distrusted, shadow }, slot, changeButton) {
  const [colour, state] =
    exclusion ? ["bad", exclusion]
    : serial === null ? ["bad", "no reading"]
    : distrusted ? ["bad", "falls short"]
    : refusal ? ["change", `cut: ${refusal.replaceAll("_", " ")}`]
    : ["faint", shadow ? "shadow" : ""];
  const [label, fault] = distrusted ? ["Replace", "replace"] : ["Break", "dead"];
  return make("tr", {},
    make("td", {}, make("code", {}, serial ?? `module ${slot}`)),
    make("td", {}, charge !== null && bar(charge, "good")),
    [commanded_w, delivered_w].map((watts) => make("td", {}, kilowatts(watts))),
    make(`td.${colour}`, {}, state),
    make("td", {}, simulated && changeButton(label, { fault, modules: [slot] }, `${label} module ${slot}`)));
}

function draw(site, changeButton) {
  return [
    site.requested_w === null
      ? make("p.bad", {}, site.halt
        ? `${site.halt[0].toUpperCase()}${site.halt.slice(1)}.`
        : "The net load is unknown: the modules rest until readings return.")
      : note(`Requested ${kilowatts(site.requested_w)}, commanded ${kilowatts(site.commanded_w)}, `,
        `delivered ${kilowatts(site.delivered_w)}, grid ${kilowatts(site.grid_w)}. Discharge and import are positive.`),
    table([
      make("tr", {}, ["module", "charge", "commanded", "delivered", "", ""].map((name) => make("th", {}, name))),
      site.modules.map((module, slot) => siteModule(site.simulated, module, slot, changeButton)),
    ]),
  ];
}

// The simulated battery, with buttons that break and mend it.

const NOISY_SHARE = 0.05;

function batteryModule({ charge, rated, capacity, dead }, index, changeButton) {
  const module = index + 1;
  const faded = capacity < rated;
  const button = (label, change) => changeButton(label, { ...change, module }, `${label} module ${module}`);
  const levels = { charge: percent(charge / rated), capacity: percent(capacity / rated) };
  const [colour, state] = dead ? ["bad", "dead"] : faded ? ["change", `faded to ${capacity}`] : ["faint", `${charge} of ${rated}`];
  return make("div.module", {},
    make(`div.cell.${dead ? "dead" : ""}`, { style: levels }),
    make("b", {}, module),
    make(`span.small.${colour}`, {}, state),
    dead ? button("Mend", { change: "repair" }) : button("Break", { change: "dead" }),
    faded ? button("Replace", { change: "replace" }) : button("Fade", { change: "fade", capacity: Math.floor(rated / 2) }));
}

function draw(battery, changeButton) {
  return [
    battery.total_failure
      ? make("p.bad", {}, "The battery is cut off: every operation fails.")
      : note("Break a module, and watch the controller find out."),
    make("div.modules", {}, battery.modules.map((module, index) => batteryModule(module, index, changeButton))),
    make("div.row", {},
      changeButton("Cut off", { change: "total-failure" }),
      changeButton("Mend all", { change: "repair" }),
      battery.noise > 0
        ? changeButton(`Fix the meter (${percent(battery.noise)} wrong)`, { change: "noise", share: 0 })
        : changeButton("Make the meter noisy", { change: "noise", share: NOISY_SHARE })),
  ];
}

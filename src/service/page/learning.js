// The rules that have been learnt, the goal-plan tree with its weights, and the last decisions.

const SHOWN_TREE_ROWS = 300;
const SHOWN_RULES = 30;
const SHOWN_DECISIONS = 50;
const SHOWN_OPTIONS = 6;

const learnsPlans = async () => (await ofAgent("/plans")).plans.some((plan) => plan.learn);

const costText = (cost) => (cost == null ? "" : ` · cost ${Number(cost.toPrecision(3))}`);

function ruleRow({ plan, verdict, when, successes, failures, since_episode, cost }) {
  const fails = verdict.includes("fail");
  const tests = when.map((test, index) => [index ? " and " : " when ", make("code.test", {}, test)]);
  return make("tr", {},
    make("td", {}, make("code", {}, plan), make(`b.${fails ? "bad" : "good"}`, {}, ` ${verdict}`), tests),
    make("td.tight.faint.small", { title: `since episode ${number(since_episode)}` },
      `${number(fails ? failures : successes)} of ${number(successes + failures)}${costText(cost)}`));
}

function thresholdRow({ name, value, low, high }) {
  return make("tr", {},
    make("td", {}, "the threshold ", make("code", {}, name), " is ", make("b.trust", {}, number(value))),
    make("td.tight.faint.small", {}, `from ${number(low)} to ${number(high)}`));
}

panel("What it has learnt", 7, async () => {
  const [learns, { rules, total, thresholds }] = await Promise.all([learnsPlans(), ofAgent(`/rules?limit=${SHOWN_RULES}`)]);
  const summary = total > rules.length ? `The ${rules.length} most telling of ${number(total)} rules.`
    : total > 0 ? `${count(total, "rule")}, most telling first.` : "No rules yet.";
  return (learns || thresholds.length > 0) && [learns && note(summary), table([thresholds.map(thresholdRow), rules.map(ruleRow)])];
});

/** Goals and their plans, depth first. A goal is unfolded where it first appears. */
function unfold(plans) {
  const plansFor = Map.groupBy(plans, (plan) => plan.event);
  const posted = new Set(plans.flatMap((plan) => plan.subgoals.filter((goal) => goal !== plan.event)));
  const [rows, seen] = [[], new Set()];
  const visit = (event, depth) => {
    if (seen.has(event) || rows.length > SHOWN_TREE_ROWS) return;
    seen.add(event);
    rows.push({ event, depth });
    for (const plan of plansFor.get(event) ?? []) {
      rows.push({ plan, depth: depth + 1, again: plan.subgoals.filter((goal) => seen.has(goal)) });
      plan.subgoals.forEach((goal) => visit(goal, depth + 2));
    }
  };
  const events = [...plansFor.keys()];
  [...events.filter((event) => !posted.has(event)), ...events].forEach((event) => visit(event, 0));
  return rows.slice(0, SHOWN_TREE_ROWS);
}

const goalName = (event) => event.replace(/^\+!/, "!");
const fileAndLine = (place) => place.split(/[\\/]/).at(-1);

function planRow({ plan, depth, again }, options) {
  const own = options.get(plan.plan) ?? [];
  return make("tr", { style: { depth } },
    make("td", { title: plan.place },
      make("code.branch", {}, plan.plan ?? fileAndLine(plan.place)),
      plan.commit && make("span.tag", {}, "commit"),
      make("span.faint.small", {}, costText(plan.learnt?.cost)),
      again.map((goal) => make("span.faint.small", {}, ` ↻ ${goalName(goal)}`))),
    make("td.tight", {}, own.length > 0 && bar(sum(own, (option) => option.weight) / own.length, "good")),
    make("td.tight", {}, plan.learnt && bar(plan.learnt.confidence, "trust")),
    make("td.tight", {}, plan.learnt && number(plan.learnt.tree_nodes)));
}

panel("Goals and plans", 6, async () => {
  const [learns, { plans }, { decisions }] = await Promise.all([learnsPlans(), ofAgent("/plans"), ofAgent("/decisions")]);
  const options = Map.groupBy(decisions.flatMap((decision) => decision.options), (option) => option.plan);
  const goalRow = ({ event, depth }) => make("tr", { style: { depth } },
    make("td", { colspan: 4 }, make(`span.${depth ? "branch" : ""}`, {}, make("code.goal", {}, goalName(event)))));
  return plans.length > 0 && [
    learns
      ? note("Weight is the estimated chance of success, over the last decisions.")
      : note("No plan is marked ", make("code", {}, "[learn]"), ", so the first that applies is taken."),
    make("div.scroll", {}, make("table.tree", {},
      learns && make("tr", {}, ["", "Weight", "Confidence", "Tree size"].map((title) => make(`th.${title && "tight"}`, {}, title))),
      unfold(plans).map((row) => (row.plan ? planRow(row, options) : goalRow(row))))),
  ];
});

const outcomeColour = (succeeded) => (succeeded === null ? "" : succeeded ? "good" : "bad");
const featureText = (features) => features.map(([name, value]) => `${name}=${value}`).join(" ");

/** What all the options have in common is the situation; the rest tells them apart. */
function decisionRow({ goal, options, chosen, succeeded, reason }) {
  const isShared = ([name, value]) => options.every((it) => it.features.some(([n, v]) => n === name && v === value));
  const situation = options[chosen].features.filter(isShared);
  const ranked = options.toSorted((a, b) => a.cost - b.cost || b.weight - a.weight).slice(0, SHOWN_OPTIONS);
  const shown = options.filter((option, index) => index === chosen || ranked.includes(option));
  const chip = (option) => make(`span.option.${option === options[chosen] ? `chosen.${outcomeColour(succeeded)}` : ""}`,
    { title: option.reason, style: { full: percent(option.weight) } },
    `${option.plan} ${featureText(option.features.filter(([name]) => !situation.some(([n]) => n === name)))} ${option.weight.toFixed(2)}${costText(option.cost)}`);
  return make("tr", {}, make("td", {},
    make("code.small", {}, `!${goal} `, make("span.faint", {}, featureText(situation))),
    make("div.row", {}, shown.map(chip), shown.length < options.length && make("span.faint.small", {}, `and ${options.length - shown.length} more`)),
    make("div.faint.small", {}, reason)));
}

panel("Last decisions", 6, async () => {
  if (!(await learnsPlans())) return null;
  const episodes = Map.groupBy((await ofAgent("/decisions")).decisions, (decision) => decision.episode);
  if (episodes.size === 0) return note("No episode has ended yet.");
  const shown = view.paused && episodes.has(view.episode) ? view.episode : [...episodes.keys()].at(-1);
  const choose = ([episode, [{ succeeded }]]) => make(`button.${outcomeColour(succeeded)}`, {
    type: "button",
    "aria-label": `Episode ${episode}, which ${succeeded ? "succeeded" : "failed"}`,
    "aria-pressed": episode === shown,
    onclick: () => { view.episode = episode; pause(true); },
  }, succeeded ? "✓" : "✗");
  return [
    make("p.row", {}, [...episodes].map(choose), make("span.faint", {}, `episode ${number(shown)}`)),
    table(episodes.get(shown).slice(0, SHOWN_DECISIONS).map(decisionRow)),
  ];
});

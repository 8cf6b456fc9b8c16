// Success and confidence over time, with the world's changes and the learner's alarms marked.

const SPANS = [["1 min", 60], ["5 min", 300], ["1 hour", 3600], ["1 day", 86400]];
const CHART = { height: 232, top: 46, bottom: 24, left: 40, right: 8 };
const TICK_SECONDS = [5, 10, 30, 60, 300, 600, 1800, 3600, 10800, 21600];
/** The figures above the chart are taken over this many of the last samples. */
const LATEST_SAMPLES = 6;
/** Iterations end too seldom for a sample to have a share of its own. */
const LATEST_ITERATIONS = 20;
const LABEL_ROWS = 3;
/** With more runs of failures than this, the curve tells it better. */
const MARKED_RUNS = 15;
const LETTER_WIDTH = 6.4;
view.seconds = SPANS[0][1];

/** A world's own verdict comes first, then the goals that a user asked for, and last the episodes. */
function measureOf(samples) {
  if (samples.some((it) => it.iterations !== null)) {
    return { noun: "iterations", verb: "won", all: (it) => it.iterations, well: (it) => it.won, least: LATEST_ITERATIONS };
  }
  const goals = { noun: "goals", verb: "achieved", all: (it) => it.goals, well: (it) => it.achieved };
  const episodes = { noun: "episodes", verb: "succeeded", all: (it) => it.episodes, well: (it) => it.succeeded };
  return sum(samples, goals.all) * 2 >= sum(samples, episodes.all) ? goals : episodes;
}

/** The `count` samples before `end`, and as many more as the measure needs. */
function samplesBefore(samples, end, count, measure) {
  let start = Math.max(end - count, 0);
  let ended = sum(samples.slice(start, end), measure.all);
  while (start > 0 && ended < (measure.least ?? 0)) ended += measure.all(samples[--start]);
  return samples.slice(start, end);
}

function figures(samples, measure) {
  const latest = samples.slice(-samplesBefore(samples, samples.length, LATEST_SAMPLES, measure).length - 1);
  const recent = latest.slice(1);
  const ended = sum(recent, measure.all);
  const confidence = samples.at(-1)?.confidence;
  const figure = (colour, value, caption) => make("div", {}, make(`b.${colour}`, {}, value), make("span.faint", {}, caption));
  const choose = ([label, seconds]) => make("button", {
    type: "button",
    "aria-pressed": seconds === view.seconds,
    onclick: () => { view.seconds = seconds; redraw(); },
  }, label);
  return make("div.row.figures", {},
    figure("good", ended ? percent(sum(recent, measure.well) / ended) : "–", `of ${measure.noun} ${measure.verb} now`),
    confidence != null && figure("trust", percent(confidence), "confidence"),
    figure("", number(ended && ended / (latest.at(-1).time - latest[0].time)), `${measure.noun} a second`),
    figure("", number(sum(samples, (it) => measure.all(it) - measure.well(it))), "failed in this view"),
    make("div.row", {}, SPANS.map(choose)));
}

/** Each change gets a line, and a label in the first row that has room for it. */
function changeMarks(changes, x, width) {
  const rowStarts = Array(LABEL_ROWS).fill(Infinity);
  return changes.toReversed().map(({ time, text }) => {
    const length = text.length * LETTER_WIDTH;
    const start = Math.min(x(time) - 2, width - length);
    const row = rowStarts.findIndex((taken) => start + length + 6 < taken);
    const baseline = CHART.top - 8 - 13 * Math.max(row, 0);
    if (row >= 0) rowStarts[row] = start;
    return make("g.change", {}, make("title", {}, text),
      make("line", { x1: x(time), x2: x(time), y1: baseline + 3, y2: CHART.height - CHART.bottom }),
      row >= 0 && make("text", { x: start, y: baseline }, text));
  });
}

/** A quick recovery is too small a dip to see, so each run of failures is marked with its size. */
function failureMarks(samples, measure, x, y, width) {
  const runs = [];
  let run;
  for (const sample of samples) {
    const failed = measure.all(sample) - measure.well(sample);
    if (failed === 0) run = undefined;
    else if (run) run.failed += failed;
    else runs.push(run = { failed, time: sample.time });
  }
  let taken = -Infinity;
  return runs.length <= MARKED_RUNS && runs.map(({ failed, time }) => {
    const text = `${number(failed)} failed`;
    const start = Math.min(x(time) + 16, width - text.length * LETTER_WIDTH);
    if (start < taken) return null;
    taken = start + text.length * LETTER_WIDTH;
    return make("text.bad", { x: start, y: y(0) - 14 }, text);
  });
}

function axes(start, now, x, y, width) {
  const levels = [0, 0.25, 0.5, 0.75, 1].map((level) => [
    make("line.grid", { x1: CHART.left, x2: width - CHART.right, y1: y(level), y2: y(level) }),
    make("text.faint", { x: CHART.left - 6, y: y(level) + 4, "text-anchor": "end" }, percent(level)),
  ]);
  const step = TICK_SECONDS.find((step) => x(start + step) - x(start) > 80) ?? TICK_SECONDS.at(-1);
  const times = [];
  for (let time = Math.ceil(start / step) * step; x(time) < width - 30; time += step) {
    const clock = new Date(time * 1000).toTimeString().slice(0, step < 60 ? 8 : 5);
    times.push(make("text.faint", { x: x(time), y: CHART.height - 4, "text-anchor": "middle" }, clock));
  }
  return [levels, times];
}

function chart({ now, samples, changes }, measure, width) {
  // A service that has just started fills the chart from the left.
  const start = Math.max(now - view.seconds, (samples[0]?.time ?? 0) - 0.5);
  const seconds = Math.max(now - start, view.seconds / 3);
  const floor = CHART.height - CHART.bottom;
  const x = (time) => CHART.left + ((time - start) / seconds) * (width - CHART.left - CHART.right);
  const y = (share) => floor - share * (floor - CHART.top);
  const curve = (colour, share) => {
    const points = samples.map((it, index) => [x(it.time), y(share(it, index) ?? NaN)]).filter(([, y]) => Number.isFinite(y));
    const [cx, cy] = points.at(-1) ?? [];
    return points.length > 0 && [make(`polyline.${colour}`, { points: points.join(" ") }), make(`circle.${colour}`, { cx, cy, r: 3 })];
  };
  const alarm = (it) => make("path.bad", { d: `M${x(it.time)} ${floor - 9}l5 9h-10z` },
    make("title", {}, `the learner noticed ${count(it.noticed, "change")}`));
  return make("svg.chart", { height: CHART.height, role: "img", "aria-label": "Success and confidence over time" },
    axes(start, now, x, y, width),
    changeMarks(changes.filter(({ time }) => time >= start), x, width),
    curve("trust", (it) => it.confidence),
    curve("good", (_, index) => {
      const latest = samplesBefore(samples, index + 1, 1, measure);
      return sum(latest, measure.well) / sum(latest, measure.all);
    }),
    !measure.least && failureMarks(samples, measure, x, y, width),
    samples.filter((it) => it.noticed).map(alarm));
}

panel("Success and confidence", 12, async (width) => {
  const [agent, past] = await Promise.all([ofAgent(), ofAgent(`/history?seconds=${view.seconds}`)]);
  const measure = measureOf(past.samples);
  const learns = past.samples.some((it) => it.confidence !== null);
  const key = (colour, mark, text) => make("span", {}, make(`b.${colour}`, {}, mark), ` ${text}`);
  return [
    figures(past.samples, measure),
    sum(past.samples, measure.all) === 0
      ? note(measure.least ? "No iteration has ended in this time."
        : ["No goal has ended in this time. Post one to ", make("code", {}, `/v1/agents/${agent.name}/goals`), "."])
      : [chart(past, measure, width), make("div.row.legend.faint.small", {},
        key("good", "━", `${measure.noun} ${measure.verb}`),
        learns && key("trust", "━", "confidence in what it has learnt"),
        past.changes.length > 0 && key("change", "┆", "the world changed, and no agent was told"),
        learns && key("bad", "▲", "the learner noticed a change"),
        agent.label !== agent.name && `These are the figures of the whole group ${agent.label}.`)],
  ];
});

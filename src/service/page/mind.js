// What the agent is doing, and what it believes.

const SHOWN_GOALS = 50;
const SHOWN_INTENTIONS = 20;
const SHOWN_BELIEFS = 100;
const SHOWN_LETTERS = 300;

const firstOf = (shown, total) => shown < total && note(`The first ${shown} of ${number(total)}.`);

function intentionRow({ state, depth, stack }) {
  const goal = ({ event, place }) => make("div", {}, make("code", {}, event), place && make("span.faint.small", {}, ` ${fileAndLine(place)}`));
  return make("tr", {},
    make("td", {}, stack.map(goal), depth > stack.length && make("span.faint", {}, `and ${number(depth - stack.length)} more`)),
    make("td.tight.faint", {}, state));
}

function declaredGoalRow({ goal, state, worked_on, inhibited_by }) {
  const detail = inhibited_by ? ["inhibited by ", make("code", {}, inhibited_by)] : state === "active" && !worked_on && "at rest";
  return make("tr", {},
    make("td", {}, make("code", {}, `!${goal}`)),
    make(`td.tight.${worked_on ? "good" : "faint"}`, {}, state),
    make("td.faint", {}, detail));
}

panel("Declared goals", 6, async () => {
  const { goals, total } = await ofAgent(`/goals?limit=${SHOWN_GOALS}`);
  view.declaresGoals = total > 0 ? view.agent : view.declaresGoals;
  // Once shown it stays, or the page would jump whenever the last goal ends.
  return view.declaresGoals === view.agent && [firstOf(goals.length, total), table(goals.map(declaredGoalRow))];
});

panel("Intentions", 6, async () => {
  const { intentions, total } = await ofAgent(`/intentions?limit=${SHOWN_INTENTIONS}`);
  return total === 0 ? note("None at this moment.") : [firstOf(intentions.length, total), table(intentions.map(intentionRow))];
});

panel("Beliefs", 6, async () => {
  const { beliefs, total } = await ofAgent(`/beliefs?limit=${SHOWN_BELIEFS}`);
  const row = (text) => make("tr", {}, make("td", {}, make("code", {}, text.slice(0, SHOWN_LETTERS), text.length > SHOWN_LETTERS && "…")));
  return total === 0 ? note("None.") : [firstOf(beliefs.length, total), table(beliefs.toSorted().map(row))];
});

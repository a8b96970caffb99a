// This module renders a plan's options, ranked by how well they achieve the goal.

import { BLUE, GRAY, createBarTrace, renderRowChart } from "../charts.js";
import { h } from "../dom.js";
import { formatFixed, formatInteger, formatPercent, sortDescending } from "../format.js";
import { renderCard, renderHint } from "../layout.js";
import { renderTable } from "../tables.js";
import { renderHeadline, renderStrong } from "./text.js";

const MAX_ROWS = 12;

function formatSideEffects({ effects }, goal) {
  const otherEffects = Object.entries(effects).filter(([name]) => !Object.hasOwn(goal, name));
  return sortDescending(otherEffects, ([, effect]) => Math.abs(effect))
    .filter(([, effect]) => Math.abs(effect) >= 0.005)
    .slice(0, 2)
    .map(([name, effect]) => `${name} ${effect > 0 ? "+" : ""}${formatFixed(effect)}`)
    .join(", ");
}

/** Renders the emotions predicted if the cues recurred, which the plan itself does not assume. */
function renderRepeatedCueNote({ emotions }, goalEmotions) {
  const meansText = goalEmotions
    .map((name) => `${name} ${formatFixed(emotions[name].mean)}`)
    .join(" and ");
  return h(
    "p",
    { class: "repeated" },
    "What we noticed was their reaction to what has already happened, so the plan learns from it ",
    "but does not expect it again. If they reacted in the same way after the best option, ",
    ["observers would see ", renderStrong(meansText), "."],
  );
}

/** Renders a plan. `repeatedPrediction`, if any, is for the best option with the same cues. */
export function renderPlan({ options, goal }, describeValues, repeatedPrediction) {
  const [visibleOptions, goalEmotions] = [options.slice(0, MAX_ROWS), Object.keys(goal)];
  const isNoOp = ({ values }) => !Object.keys(values).length;
  const formatLabel = (option) =>
    isNoOp(option) ? "change nothing" : describeValues(option.values);
  const goalPhrases = goalEmotions.map((name) => `${goal[name] < 0 ? "less" : "more"} ${name}`);
  const colors = visibleOptions.map((option) => (isNoOp(option) ? GRAY : BLUE));
  const series = [
    createBarTrace(
      visibleOptions.map((option) => option.probability),
      colors,
      formatPercent,
    ),
  ];
  const hasTotal = goalEmotions.length > 1;
  const buildRow = (option) => [
    formatLabel(option),
    ...goalEmotions.map((name) => formatFixed(option.emotions[name])),
    ...(hasTotal ? [formatFixed(option.expected)] : []),
    formatPercent(option.probability),
    formatSideEffects(option, goal),
  ];
  const header = [
    "option",
    ...goalEmotions,
    ...(hasTotal ? ["weighted total"] : []),
    "chosen",
    "other effects",
  ];
  const hiddenCount = options.length - visibleOptions.length;
  return [
    renderHeadline(
      `For ${goalPhrases.join(" and ")}, the best option is: `,
      renderStrong(formatLabel(options[0])),
      ".",
    ),
    renderCard(
      "The options, best first",
      repeatedPrediction && renderRepeatedCueNote(repeatedPrediction, goalEmotions),
      renderHint("How often a planner with this goal would choose each."),
      renderRowChart("The options, best first", visibleOptions.map(formatLabel), series, {
        rowHeight: 32,
        xaxis: { tickformat: ".1~%" },
      }),
      renderTable("Options", header, visibleOptions.map(buildRow)),
      hiddenCount > 0 && renderHint(`${formatInteger(hiddenCount)} worse options are not shown.`),
    ),
  ];
}

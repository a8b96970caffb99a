// This module renders one agent's beliefs about another, the reasons for them, and its decision.

import {
  PALETTE,
  TEXT_COLOR,
  createBarTrace,
  createSignedBarTraces,
  escapeHtml,
  renderLegend,
  renderRowChart,
} from "../charts.js";
import { h } from "../dom.js";
import { formatFixed, formatPercent, sortDescending } from "../format.js";
import { renderCard, renderHint } from "../layout.js";
import { renderDataTable } from "../tables.js";
import { renderHeadline, renderStrong } from "./text.js";

// A lower probability would be displayed as 0.0%.
const MIN_REASON_PROBABILITY = 0.0005;

function renderBeliefHeadline(explanations, { emotions }, observer, target) {
  if (explanations.length < 2) {
    const [first, second] = sortDescending(Object.keys(emotions), (name) => emotions[name].mean);
    const emotionText =
      emotions[second].mean > emotions[first].mean / 2 ? `${first} or ${second}` : first;
    return renderHeadline(
      `To ${observer}, ${target} most likely feels `,
      renderStrong(emotionText),
      ".",
    );
  }
  if (
    explanations.every(
      (explanation) => formatPercent(explanation.posterior) === formatPercent(explanation.prior),
    )
  ) {
    return renderHeadline(`So far, ${observer} has learnt nothing about ${target}.`);
  }
  const [mostProbable] = sortDescending(explanations, (explanation) => explanation.posterior);
  return renderHeadline(
    [`To ${observer}, ${target} is most likely `, renderStrong(mostProbable.values.mind)],
    `: ${formatPercent(mostProbable.posterior)}, ` +
      `against ${formatPercent(mostProbable.prior)} at the start.`,
  );
}

/** Returns a headline and a chart of the posterior at each of `steps`, with `footer` below it. */
export function renderBeliefs(steps, prediction, observer, target, footer) {
  const { explanations } = steps.at(-1).explanation;
  const minds = explanations.map((explanation) => explanation.values.mind);
  const getPosteriors = (step) =>
    step.explanation.explanations.map((explanation) => explanation.posterior);
  const getMindColor = (mindIndex) => PALETTE[mindIndex % PALETTE.length];
  const series = minds.map((name, mindIndex) => {
    const x = steps.map((step) => getPosteriors(step)[mindIndex]);
    return {
      ...createBarTrace(x, getMindColor(mindIndex), (probability) =>
        probability < 0.07 ? "" : `${formatFixed(100 * probability, 0)}%`,
      ),
      marker: { color: getMindColor(mindIndex), line: { color: "white", width: 1.5 } },
      hovertext: escapeHtml(name),
      textposition: "inside",
      insidetextanchor: "middle",
      textangle: 0,
      textfont: { color: mindIndex % PALETTE.length ? TEXT_COLOR : "white" },
    };
  });
  const title = `What ${observer} believes about ${target}`;
  const layout = { barmode: "stack", rowHeight: 38, xaxis: { range: [0, 1], tickformat: ".0%" } };
  return [
    renderBeliefHeadline(explanations, prediction, observer, target),
    renderCard(
      title,
      renderLegend(minds.map((name, mindIndex) => [name, getMindColor(mindIndex)])),
      renderRowChart(
        title,
        steps.map((step) => step.label),
        series,
        layout,
      ),
      footer,
      minds.length < 2 &&
        renderHint(`${observer} imagines only one mind for ${target}, so this cannot move.`),
      renderDataTable(
        "Beliefs",
        ["after", ...minds],
        steps.map((step) => [step.label, ...getPosteriors(step).map(formatPercent)]),
      ),
    ),
  ];
}

/** Renders a result's `why` sentences and probable `reasons`, or nothing if it has neither. */
export function renderReasons({ reasons = [], why = [] }) {
  const renderReason = ({ probability, text }) =>
    h("li", {}, h("span", { class: "figure" }, formatPercent(probability)), h("span", {}, text));
  const visibleReasons = reasons.filter((reason) => reason.probability >= MIN_REASON_PROBABILITY);
  const moveParagraphs = [why].flat().map((sentence) => h("p", {}, sentence));
  const list =
    visibleReasons.length > 0 && h("ul", { class: "reasons" }, visibleReasons.map(renderReason));
  return (list || moveParagraphs.length > 0) && renderCard("Why", moveParagraphs, list);
}

/** Renders the action that `observer` would take, and the highest action values. */
export function renderDecision({ action, q: actionValues, why }, observer) {
  const actions = sortDescending(Object.keys(actionValues), (name) => actionValues[name]).slice(
    0,
    12,
  );
  const title = `What ${observer} would do next`;
  return renderCard(
    title,
    h("p", {}, renderStrong(action), ". ", why),
    renderRowChart(
      "Each action's worth",
      actions,
      createSignedBarTraces(actions.map((name) => actionValues[name])),
    ),
    renderDataTable(
      "Worths",
      ["action", "worth"],
      actions.map((name) => [name, formatFixed(actionValues[name])]),
    ),
  );
}

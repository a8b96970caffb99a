// This module renders an explanation: the posterior over situations and over motives.

import { BLUE, GRAY, createBarTrace, renderLegend, renderRowChart } from "../charts.js";
import { formatFixed, formatInteger, formatPercent, sortDescending } from "../format.js";
import { renderCard, renderHint } from "../layout.js";
import { renderDataTable } from "../tables.js";
import { getGlossaryEntry, renderHeadline, renderStrong } from "./text.js";

const MAX_ROWS = 16;
const DEFAULT_STAGE_LABELS = ["before seeing how they feel", "after"];

/** Renders paired bars and a data table from [label, before, after] rows. */
export function renderBeforeAfterChart(
  name,
  rows,
  { stageLabels = DEFAULT_STAGE_LABELS, formatValue = formatPercent, xaxis } = {},
) {
  const colors = [GRAY, BLUE];
  const series = colors.map((color, index) =>
    createBarTrace(
      rows.map((row) => row[index + 1]),
      color,
      formatValue,
    ),
  );
  const layout = { rowHeight: 44, xaxis: xaxis ?? { range: [0, 1], tickformat: ".0%" } };
  return [
    renderLegend(stageLabels.map((stage, index) => [stage, colors[index]])),
    renderRowChart(
      name,
      rows.map(([label]) => label),
      series,
      layout,
    ),
    renderDataTable(
      name,
      ["what", "before", "after"],
      rows.map(([label, before, after]) => [label, formatValue(before), formatValue(after)]),
    ),
  ];
}

/** Renders each motive's prior and posterior, or nothing if the result has no motives. */
export function renderMotives({ mind }, theory, stageLabels = DEFAULT_STAGE_LABELS) {
  const toRow = ([name, motive]) => [
    getGlossaryEntry(theory, "motives", name).label,
    motive.before,
    motive.after,
  ];
  const rows = Object.entries(mind).map(toRow);
  const chartOptions = { stageLabels, formatValue: formatFixed, xaxis: { range: [0, 1] } };
  return (
    rows.length > 0 &&
    renderCard("What they are probably like", renderBeforeAfterChart("Motives", rows, chartOptions))
  );
}

function renderMarginals({ marginals }, describeValues) {
  const rows = Object.entries(marginals).flatMap(([name, values]) =>
    values.map((marginal) => [
      describeValues({ [name]: marginal.value }),
      marginal.prior,
      marginal.posterior,
    ]),
  );
  const hasMultipleUnknowns = Object.keys(marginals).length > 1;
  return (
    hasMultipleUnknowns &&
    renderCard("Each unknown on its own", renderBeforeAfterChart("Unknowns", rows))
  );
}

/** Renders the headline and cards of `result`, labeling its values with `describeValues`. */
export function renderExplanation(result, describeValues, theory) {
  const { explanations } = result;
  const sortedExplanations = sortDescending(explanations, (candidate) => candidate.posterior);
  const visibleExplanations =
    explanations.length > MAX_ROWS ? sortedExplanations.slice(0, MAX_ROWS) : explanations;
  const formatLabel = ({ values }) => describeValues(values) || "as stated";
  const [mostProbable] = sortedExplanations;
  const hiddenCount = explanations.length - visibleExplanations.length;
  return [
    renderHeadline(
      ["Most likely, ", renderStrong(formatLabel(mostProbable))],
      `: ${formatPercent(mostProbable.posterior)}, ` +
        `against ${formatPercent(mostProbable.prior)} beforehand.`,
    ),
    renderCard(
      "What probably happened",
      renderBeforeAfterChart(
        "Explanations",
        visibleExplanations.map((candidate) => [
          formatLabel(candidate),
          candidate.prior,
          candidate.posterior,
        ]),
      ),
      hiddenCount > 0 &&
        renderHint(`${formatInteger(hiddenCount)} less likely explanations are not shown.`),
    ),
    renderMarginals(result, describeValues),
    renderMotives(result, theory),
  ];
}

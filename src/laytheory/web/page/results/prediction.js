// This module renders a prediction from /api/sources.

import {
  BLUE,
  PALETTE,
  TEXT_COLOR,
  createBarTrace,
  createSignedBarTraces,
  escapeHtml,
  renderChart,
  renderLegend,
  renderRowChart,
} from "../charts.js";
import { h } from "../dom.js";
import { formatFixed, formatSignificant, sortDescending } from "../format.js";
import { renderCard, renderHint } from "../layout.js";
import { renderDataTable } from "../tables.js";
import { getGlossaryEntry, renderHeadline, renderStrong } from "./text.js";

const MAX_PANELS = 24;
const DASHES = ["dot", "solid", "dash", "dashdot"];
const SYMBOLS = ["circle", "diamond", "square", "triangle-up"];
const COMBINED_COLOR = "#8FC3E3";

const getSourceStyle = (index) => ({
  color: index ? PALETTE[index % PALETTE.length] : TEXT_COLOR,
  dash: DASHES[index % DASHES.length],
  symbol: SYMBOLS[index % SYMBOLS.length],
});
const formatSourceLabel = ({ source }, index) => `${index ? source : "the situation"} alone`;
const getComparedSources = ({ sources }) => (sources.length > 1 ? sources : []);

/** Returns a prediction's emotion names in descending order of their means. */
export const sortEmotionsByMean = ({ emotions }) =>
  sortDescending(Object.keys(emotions), (name) => emotions[name].mean);

/** Renders the two highest emotions, and a note if the sources conflict. */
export function renderPredictionHeadline(prediction) {
  const { emotions, levels, conflict } = prediction;
  const [first, second] = sortEmotionsByMean(prediction).map((name) => [
    renderStrong(name),
    ` (${formatFixed(emotions[name].mean)})`,
  ]);
  return renderHeadline(
    ["Observers would see ", second && "mostly ", first, second && [" and ", second]],
    levels[0] < 0 ? "." : `, out of ${levels.at(-1)}.`,
    conflict && h("span", { class: "aside" }, " The sources disagree."),
  );
}

function renderMeansTable(prediction) {
  const sources = getComparedSources(prediction);
  return renderDataTable(
    "Mean ratings",
    ["emotion", "mean", ...sources.map(formatSourceLabel)],
    Object.entries(prediction.emotions).map(([name, { mean }]) => [
      name,
      ...[mean, ...sources.map((source) => source.means[name])].map((value) => formatFixed(value)),
    ]),
  );
}

/** Renders a panel per emotion that overlays each source's distribution on the combined one. */
export function renderDistributions(prediction) {
  const { emotions, levels } = prediction;
  const [names, sources] = [Object.keys(emotions), getComparedSources(prediction)];
  const getDistributions = (name) => [
    emotions[name].probabilities,
    ...sources.map((source) => source.probabilities[name]),
  ];
  const maxProbability = Math.max(...names.flatMap(getDistributions).flat());

  const renderPanel = (name) => {
    const [combinedDistribution, ...sourceDistributions] = getDistributions(name);
    const lineTraces = sourceDistributions.map((y, index) => {
      const { color, dash, symbol } = getSourceStyle(index);
      const mode = levels.length > 12 ? "lines" : "lines+markers";
      const label = escapeHtml(formatSourceLabel(sources[index], index));
      return {
        x: levels,
        y,
        mode,
        name: label,
        line: { color, dash, width: 2 },
        marker: { symbol, size: 5 },
      };
    });
    const color = sourceDistributions.length ? COMBINED_COLOR : BLUE;
    const mean = formatFixed(emotions[name].mean);
    const hasConflict = sources.some((source) => source.conflicts.includes(name));
    return h(
      "div",
      { class: "panel" },
      h("h3", {}, h("span", {}, name, hasConflict && " ≠"), h("span", { class: "figure" }, mean)),
      renderChart(`The ratings of ${name}, with a mean of ${mean}`, () => ({
        height: 128,
        traces: [
          { type: "bar", x: levels, y: combinedDistribution, name: "together", marker: { color } },
          ...lineTraces,
        ],
        margin: { l: 4, r: 4, t: 4, b: 20 },
        bargap: 0.12,
        xaxis: { showgrid: false, zeroline: false, tickangle: 0, tickvals: getTickValues(levels) },
        yaxis: {
          range: [0, maxProbability * 1.06],
          showticklabels: false,
          showgrid: false,
          hoverformat: ".1%",
        },
      })),
    );
  };

  const legendEntries = sources.map((source, index) => [
    formatSourceLabel(source, index),
    getSourceStyle(index).color,
    getSourceStyle(index).dash,
  ]);
  return renderCard(
    "How observers would rate each emotion",
    sources.length > 0 && renderLegend([["all together", COMBINED_COLOR], ...legendEntries]),
    h("div", { class: "panels" }, names.slice(0, MAX_PANELS).map(renderPanel)),
    renderHint(
      "Bars are the share of observers giving each rating; the figure is the mean.",
      prediction.conflict && " ≠ marks a conflict between sources.",
      names.length > MAX_PANELS && " The table has the other emotions.",
    ),
    renderMeansTable(prediction),
  );
}

function getTickValues(levels) {
  const middle = levels.length % 2 ? [levels[(levels.length - 1) / 2]] : [];
  return [levels[0], ...middle, levels.at(-1)];
}

/** Renders the means of the highest `maxCount` emotions, in descending order. */
export function renderEmotionRanking(prediction, title, maxCount = Infinity) {
  const { emotions, levels } = prediction;
  const [names, sources] = [
    sortEmotionsByMean(prediction).slice(0, maxCount),
    getComparedSources(prediction),
  ];
  const markerTraces = sources.map((source, index) => ({
    type: "scatter",
    mode: "markers",
    x: names.map((name) => source.means[name]),
    marker: { ...getSourceStyle(index), size: 7 },
  }));
  const combinedTrace = createBarTrace(
    names.map((name) => emotions[name].mean),
    sources.length ? COMBINED_COLOR : BLUE,
  );
  const legendEntries = sources.map((source, index) => [
    formatSourceLabel(source, index),
    getSourceStyle(index).color,
    getSourceStyle(index).symbol,
  ]);
  const series = sources.length
    ? [{ ...combinedTrace, textposition: "none" }, ...markerTraces]
    : [combinedTrace];
  return renderCard(
    title,
    sources.length > 0 && renderLegend([["all together", COMBINED_COLOR], ...legendEntries]),
    renderRowChart(title, names, series, { xaxis: { range: [levels[0], levels.at(-1)] } }),
    renderMeansTable(prediction),
  );
}

/** Renders a chart for each of `groups`: a heading and the appraisal names that share a unit. */
export function renderAppraisalCharts({ appraisals }, theory, groups) {
  const getAppraisalEntry = (name) => getGlossaryEntry(theory, "appraisals", name);
  const renderGroup = ([heading, names]) => {
    const values = names.map((name) => appraisals[name]);
    const labels = names.map((name) => getAppraisalEntry(name).label);
    const axisLimit = 1.05 * Math.max(...values.map(Math.abs), 0.5);
    const xaxis = { range: [Math.min(...values) < 0 ? -axisLimit : 0, axisLimit] };
    return [
      renderHint(heading),
      renderRowChart(heading, labels, createSignedBarTraces(values), { xaxis }),
    ];
  };
  return renderCard(
    "How they appraise it",
    groups.map(renderGroup),
    renderDataTable(
      "Appraisals",
      ["appraisal", "value", "meaning"],
      Object.entries(appraisals).map(([name, value]) => [
        getAppraisalEntry(name).label,
        formatSignificant(value),
        h("span", { class: "meaning" }, getAppraisalEntry(name).definition),
      ]),
    ),
  );
}

// This module renders charts with Plotly. Callers add a data table to each chart.

import { h } from "./dom.js";
import { formatFixed } from "./format.js";

// The hues are from the Okabe-Ito palette, which is safe for color-blind readers.
export const BLUE = "#0072B2";
const RED = "#D55E00";
export const GRAY = "#AEB6BF";
export const TEXT_COLOR = "#17222e";
export const PALETTE = [BLUE, "#E69F00", "#CC79A7", "#009E73", "#56B4E9", RED];
const GRID_COLOR = "#e8ebef";
const CHARACTER_WIDTH = 7;
const LINE_HEIGHT = 16;

/** Escapes `text` for Plotly, which parses labels as a subset of HTML. */
export const escapeHtml = (text) =>
  String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Splits `text` into lines of at most `maxLineLength` characters, at spaces where possible. */
const wrapText = (text, maxLineLength) =>
  text.match(new RegExp(`\\S.{0,${maxLineLength - 1}}(?=\\s|$)|\\S{1,${maxLineLength}}`, "gu")) ?? [
    "",
  ];

const createAxis = (overrides) => ({
  fixedrange: true,
  gridcolor: GRID_COLOR,
  zerolinecolor: GRAY,
  ...overrides,
});

const figuresByElement = new WeakMap();
const renderQueue = new Set();
const resizeObserver = new ResizeObserver((entries) =>
  entries.forEach(({ target }) => schedulePlot(target)),
);

/** Renders the traces and layout from `buildFigure(width)`, which is called again on resize. */
export function renderChart(description, buildFigure) {
  const afterRender = (element) => {
    if (!figuresByElement.has(element)) resizeObserver.observe(element);
    figuresByElement.set(element, { ...figuresByElement.get(element), buildFigure });
    schedulePlot(element);
  };
  const attributes = {
    class: "chart",
    key: "chart",
    role: "img",
    "aria-label": description,
    afterRender,
  };
  return h("div", attributes, h("div", { "aria-hidden": "true" }));
}

/** Queues a changed chart. One chart is plotted per task, so dragging stays responsive. */
function schedulePlot(element) {
  if (!element.isConnected) return resizeObserver.unobserve(element);
  const [figure, width] = [figuresByElement.get(element), element.clientWidth];
  if (!width) return;
  const spec = { width, ...figure.buildFigure(width) };
  const specJson = JSON.stringify(spec);
  if (specJson === figure.specJson) return;
  Object.assign(figure, { spec, specJson });
  element.style.height = `${spec.height}px`;
  element.setAttribute("aria-busy", "true");
  if (!renderQueue.size) setTimeout(plotNextChart);
  renderQueue.add(element);
}

function plotNextChart() {
  const [element] = renderQueue;
  renderQueue.delete(element);
  if (renderQueue.size) setTimeout(plotNextChart);
  if (!element.isConnected) return;
  const { traces, xaxis, yaxis, ...layout } = figuresByElement.get(element).spec;
  Plotly.react(
    element.firstChild,
    traces,
    {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: TEXT_COLOR },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      showlegend: false,
      dragmode: false,
      xaxis: createAxis(xaxis),
      yaxis: createAxis(yaxis),
      ...layout,
    },
    { displayModeBar: false },
  );
  element.removeAttribute("aria-busy");
}

/** Renders a chart with one row per label, from the top. `series` are traces without `y`. */
export function renderRowChart(
  description,
  labels,
  series,
  { xaxis, rowHeight = 24, ...layout } = {},
) {
  const rowIndices = labels.map((_, index) => index);
  return renderChart(description, (width) => {
    const maxLineLength = Math.max(Math.floor(width / 2 / CHARACTER_WIDTH), 1);
    const wrappedLabels = labels.map((label) => wrapText(label, maxLineLength));
    const leftMargin =
      14 + CHARACTER_WIDTH * Math.max(...wrappedLabels.flat().map((line) => line.length));
    const maxLabelHeight = LINE_HEIGHT * Math.max(...wrappedLabels.map((lines) => lines.length));
    return {
      traces: series.map((trace) => ({
        type: "bar",
        orientation: "h",
        y: rowIndices,
        hovertext: labels.map(escapeHtml),
        hoverinfo: "x+text",
        cliponaxis: false,
        ...trace,
      })),
      height: labels.length * Math.max(rowHeight, maxLabelHeight + 4) + 30,
      margin: { l: leftMargin, r: 44, t: 4, b: 26 },
      bargap: 0.28,
      xaxis: {
        hoverformat: ".4~g",
        tickangle: 0,
        nticks: Math.ceil((width - leftMargin) / 70),
        ...xaxis,
      },
      yaxis: {
        automargin: "left",
        tickvals: rowIndices,
        ticktext: wrappedLabels.map((lines) => lines.map(escapeHtml).join("<br>")),
        ticklabelstandoff: 6,
        range: [labels.length - 0.5, -0.5],
        showgrid: false,
        zeroline: false,
      },
      ...layout,
    };
  });
}

/** Creates a `renderRowChart` trace of bars, each labeled with its value. */
export const createBarTrace = (x, color = BLUE, formatValue = formatFixed) => ({
  x,
  marker: { color },
  text: x.map((value) => formatValue(value)),
  textposition: "outside",
  constraintext: "none",
});

/** Creates `renderRowChart` traces for signed values, with the value labels right of zero. */
export const createSignedBarTraces = (x) => [
  { x, marker: { color: x.map((value) => (value < 0 ? RED : BLUE)) } },
  {
    type: "scatter",
    mode: "text",
    x: x.map((value) => Math.max(value, 0)),
    text: x.map((value) => ` ${formatFixed(value)}`),
    textposition: "middle right",
    hoverinfo: "skip",
  },
];

/** Creates a `renderRowChart` trace of point estimates with their intervals. */
export const createIntervalTrace = (estimates) => ({
  type: "scatter",
  mode: "markers",
  x: estimates.map((record) => record.estimate),
  marker: { color: BLUE, size: 8 },
  error_x: {
    array: estimates.map((record) => record.high - record.estimate),
    arrayminus: estimates.map((record) => record.estimate - record.low),
    color: BLUE,
    width: 0,
  },
});

/** Renders a color sample in the given `shape`. */
export const renderSwatch = (color, shape = "block") =>
  h("span", { class: `mark ${shape}`, style: `color: ${color}` });

/** Renders a legend from [label, color, shape] entries. */
export function renderLegend(entries) {
  const renderEntry = ([label, color, shape]) => h("li", {}, renderSwatch(color, shape), label);
  return h("ul", { class: "legend" }, entries.map(renderEntry));
}

// This module renders a fit's summary, coefficients, variance components, tests and means.

import { createIntervalTrace, renderRowChart } from "../charts.js";
import { h } from "../dom.js";
import { formatEntries, formatInteger, formatPValue, formatSignificant } from "../format.js";
import { renderCard, renderHint } from "../layout.js";
import { renderTable } from "../tables.js";
import { renderStrong } from "./text.js";

const MAX_PANELS = 12;
const THRESHOLD_TERM_PATTERN = /^-?[\d.]+\|-?[\d.]+$/;
/** This maps each statistic that a record may have to its heading, in column order. */
const STATISTIC_HEADINGS = {
  estimate: "estimate",
  se: "se",
  low: "low",
  high: "high",
  expected: "on the scale",
  f: "F",
  chi2: "χ²",
  t: "t",
  z: "z",
  df: "df",
  df1: "df1",
  df2: "df2",
  p: "p",
};

/** Renders `records` with a column for each statistic that at least one of them has. */
function renderRecordTable(title, records, heading = "term", getName = (record) => record.term) {
  const presentKeys = Object.keys(STATISTIC_HEADINGS).filter((key) =>
    records.some((record) => record[key] != null),
  );
  const formatStatistic = (key, value) =>
    value == null ? "" : (key === "p" ? formatPValue : formatSignificant)(value);
  const buildRow = (record) => [
    record.response,
    getName(record),
    ...presentKeys.map((key) => formatStatistic(key, record[key])),
  ];
  const header = ["emotion", heading, ...presentKeys.map((key) => STATISTIC_HEADINGS[key])];
  const table = h("div", { class: "records" }, renderTable(title, header, records.map(buildRow)));
  return records.length > 0 && [h("h3", {}, title), table];
}

/** Renders a sentence with the fit's row count, group counts and model. */
export function renderFitSummary({ rows: rowCount, groups, model }) {
  const groupDescriptions = Object.entries(groups).map(
    ([name, size]) => `, ${formatInteger(size)} of ${name}`,
  );
  return h(
    "p",
    {},
    "Fitted ",
    renderStrong(`${formatInteger(rowCount)} rows`),
    groupDescriptions.join(""),
    `: ${model}.`,
  );
}

/** Renders one chart of estimates and intervals per response. */
function renderEstimatePanels(title, responses, estimates, getLabel, xaxis) {
  const renderPanel = ({ response }) => {
    const responseEstimates = estimates.filter((record) => record.response === response);
    const renderEstimates = () =>
      renderRowChart(
        `${title} for ${response}`,
        responseEstimates.map(getLabel),
        [createIntervalTrace(responseEstimates)],
        { xaxis },
      );
    return (
      responseEstimates.length > 0 &&
      h("div", { class: "panel" }, h("h3", {}, response), renderEstimates())
    );
  };
  return [
    h("div", { class: "panels wide" }, responses.slice(0, MAX_PANELS).map(renderPanel)),
    responses.length > MAX_PANELS && renderHint("The table has the other emotions."),
  ];
}

/** Renders charts of the effects, and tables of the coefficients and variance components. */
export function renderCoefficients({ coefficients, variation, responses, level }) {
  const effects = coefficients.filter(
    ({ term }) => term !== "Intercept" && !THRESHOLD_TERM_PATTERN.test(term),
  );
  return [
    renderEstimatePanels("The coefficients", responses, effects, (record) => record.term, {
      rangemode: "tozero",
    }),
    renderHint(
      `Each dot is the effect of one unit of a predictor, with its ${formatSignificant(100 * level)}% interval.`,
    ),
    renderRecordTable("Coefficients", coefficients),
    renderRecordTable("Variance components", variation),
  ];
}

/** Renders the Type III tests, or nothing if the fit has none. */
export function renderTests({ tests }) {
  const hint = renderHint("Whether each term matters, given all the others.");
  return tests.length > 0 && renderCard("Tests", hint, renderRecordTable("Type III tests", tests));
}

/** Renders the marginal means and contrasts, or nothing if the fit has no means. */
export function renderMeans({ means = [], contrasts = [], responses, level }) {
  const formatCell = (record) => formatEntries(record.at);
  const formatContrast = (record) =>
    record.at ? `${record.contrast}, at ${formatCell(record)}` : record.contrast;
  return (
    means.length > 0 &&
    renderCard(
      "Means and contrasts",
      renderEstimatePanels("The means", responses, means, formatCell),
      renderHint(
        `Each dot is a marginal mean, with its ${formatSignificant(100 * level)}% interval.`,
      ),
      renderRecordTable("Means", means, "at", formatCell),
      renderRecordTable("Contrasts", contrasts, "contrast", formatContrast),
    )
  );
}

// This module renders the event theory's predicted emotions and inferred appraisals.

import { BLUE, GRAY, createBarTrace, createSignedBarTraces, renderRowChart } from "../charts.js";
import { formatFixed, formatPercent, sortDescending } from "../format.js";
import { renderCard, renderCardPair, renderHint } from "../layout.js";
import { renderDataTable } from "../tables.js";
import { renderReasons } from "./beliefs.js";
import { renderBeforeAfterChart } from "./explanation.js";
import {
  renderEmotionRanking,
  renderPredictionHeadline,
  sortEmotionsByMean,
} from "./prediction.js";
import { getGlossaryEntry, renderHeadline, renderStrong } from "./text.js";

const MAX_DRIVERS = 8;
// The headline omits smaller changes on the appraisal scale of 1 to 5.
const MIN_APPRAISAL_CHANGE = 0.05;
const APPRAISAL_AXIS = { range: [1, 5] };

const getAppraisalEntry = (name) => getGlossaryEntry("event", "appraisals", name);

/** Renders the two highest emotions, as ratings or as probabilities according to `readout`. */
export function renderEventHeadline(prediction, { readout }) {
  if (readout === "ratings") return renderPredictionHeadline(prediction);
  const [first, second] = sortEmotionsByMean(prediction).map((name) => [
    renderStrong(name),
    ` (${formatPercent(prediction.emotions[name].mean)})`,
  ]);
  return renderHeadline("They most likely feel ", first, ", or else ", second, ".");
}

function renderDrivers(prediction) {
  const [emotion] = sortEmotionsByMean(prediction);
  const shifts = Object.entries(prediction.drivers[emotion] ?? {});
  const largestShifts = sortDescending(shifts, ([, shift]) => Math.abs(shift)).slice(
    0,
    MAX_DRIVERS,
  );
  const labels = largestShifts.map(([name]) => getAppraisalEntry(name).label);
  const title = `What drives ${emotion}`;
  return (
    shifts.length > 0 &&
    renderCard(
      title,
      renderHint("How far each moves it from a typical event's."),
      renderRowChart(title, labels, createSignedBarTraces(largestShifts.map(([, shift]) => shift))),
      renderDataTable(
        "Drivers",
        ["cause", "shift"],
        shifts.map(([name, shift]) => [getAppraisalEntry(name).label, formatFixed(shift)]),
      ),
    )
  );
}

function renderAppraisals(prediction, situation) {
  const names = sortDescending(
    Object.keys(prediction.appraisals),
    (name) => prediction.appraisals[name],
  );
  const values = names.map((name) => prediction.appraisals[name]);
  const colors = names.map((name) => (name in situation ? BLUE : GRAY));
  const title = "How they appraise it";
  return renderCard(
    title,
    renderHint("Those that you set are blue. The rest are inferred."),
    renderRowChart(
      title,
      names.map((name) => getAppraisalEntry(name).label),
      [createBarTrace(values, colors)],
      { xaxis: APPRAISAL_AXIS },
    ),
    renderDataTable(
      "Appraisals",
      ["appraisal", "value", "meaning"],
      names.map((name, index) => [
        getAppraisalEntry(name).label,
        formatFixed(values[index]),
        getAppraisalEntry(name).definition,
      ]),
    ),
  );
}

/** Renders the cards for a prediction's emotions, drivers, reasons and appraisals. */
export function renderEventPrediction(prediction, { readout, situation }) {
  const title = readout === "ratings" ? "The ratings, from 0 to 10" : "The chance of each emotion";
  return [
    renderCardPair(renderEmotionRanking(prediction, title), renderDrivers(prediction)),
    renderReasons(prediction),
    renderAppraisals(prediction, situation),
  ];
}

/** Renders how the observed emotions change the inferred appraisals. */
export function renderEventExplanation(explanation) {
  const changes = Object.entries(explanation.means ?? {}).map(([name, { prior, posterior }]) => ({
    ...getAppraisalEntry(name),
    prior,
    posterior,
    magnitude: Math.abs(posterior - prior),
  }));
  const sortedChanges = sortDescending(changes, (change) => change.magnitude);
  const phrases = sortedChanges
    .filter((change) => change.magnitude >= MIN_APPRAISAL_CHANGE)
    .slice(0, 2)
    .map((change) => renderStrong(change.posterior > change.prior ? change.higher : change.lower));
  const rows = sortedChanges.map((change) => [change.label, change.prior, change.posterior]);
  return [
    phrases.length
      ? renderHeadline(
          "Feeling so makes it likelier that ",
          phrases[0],
          phrases[1] && [", and that ", phrases[1]],
          ".",
        )
      : renderHeadline("How they feel tells nothing more of how they see it."),
    renderReasons(explanation),
    rows.length > 0 &&
      renderCard(
        "How they probably see it",
        renderHint("The appraisals that you did not set, with the most changed first."),
        renderBeforeAfterChart("Appraisals", rows, {
          formatValue: formatFixed,
          xaxis: APPRAISAL_AXIS,
        }),
      ),
  ];
}

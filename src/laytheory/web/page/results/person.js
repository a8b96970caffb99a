// This module renders the perception result for one person in a photograph.

import { createBarTrace, renderRowChart } from "../charts.js";
import { h } from "../dom.js";
import { formatFixed, formatPercent, sortDescending } from "../format.js";
import { renderCard, renderHint } from "../layout.js";
import { renderDataTable } from "../tables.js";
import { renderHeadline, renderStrong } from "./text.js";

const MAX_SCORES = 12;

const sortEmotionsByScore = ({ emotions }) =>
  sortDescending(Object.keys(emotions), (name) => emotions[name].mean);

/** Renders the person's top emotion, or a statement that there is none. */
export function renderPersonHeadline(person) {
  if (person.top === null) return renderHeadline("No emotion stands out.");
  return renderHeadline(
    "An observer might see ",
    renderStrong(person.top ?? sortEmotionsByScore(person)[0]),
    ".",
  );
}

/** Renders the cards for the person's caption and emotion scores. */
export function renderPersonScores(person) {
  const { emotions, caption, parts } = person;
  const topEmotions = sortEmotionsByScore(person).slice(0, MAX_SCORES);
  const renderCaptionPart = ({ slot, text, confidence }) =>
    h("li", {}, renderStrong(slot), ` ${text ?? "unsure"} (${formatPercent(confidence)})`);
  const series = [createBarTrace(topEmotions.map((name) => emotions[name].mean))];
  return [
    renderCard(
      "The caption",
      h("blockquote", {}, caption),
      h("ul", { class: "parts" }, parts.map(renderCaptionPart)),
    ),
    renderCard(
      "The highest scores",
      "top" in person &&
        renderHint("A score of 0.5 is typical, so small differences from it mean little."),
      renderRowChart("The highest scores", topEmotions, series, { xaxis: { range: [0, 1] } }),
      renderDataTable(
        "Scores",
        ["emotion", "score"],
        sortEmotionsByScore(person).map((name) => [name, formatFixed(emotions[name].mean)]),
      ),
    ),
  ];
}

// This module renders each agent's emotions and their targets.

import { h } from "../dom.js";
import { formatFixed, sortDescending } from "../format.js";
import { renderCard, renderHint } from "../layout.js";
import { renderTable } from "../tables.js";
import { renderHeadline, renderStrong } from "./text.js";

const MIN_INTENSITY = 0.05;
const MAX_LISTED_EMOTIONS = 3;

/** Returns the non-neutral [emotion, intensity] pairs of at least `MIN_INTENSITY`, descending. */
const selectSalientEmotions = (intensities) =>
  sortDescending(Object.entries(intensities), ([, intensity]) => intensity).filter(
    ([name, intensity]) => name !== "neutral" && intensity >= MIN_INTENSITY,
  );

const formatIntensities = (entries) =>
  entries.map(([name, intensity]) => `${name} ${formatFixed(intensity)}`).join(", ");

/** Returns the salient feelings that have a target, in descending order of intensity. */
function listDirectedFeelings(people) {
  const directedFeelings = people.flatMap(({ agent, toward }) =>
    Object.entries(toward).flatMap(([target, intensities]) =>
      selectSalientEmotions(intensities).map(([emotion, intensity]) => ({
        agent,
        target,
        emotion,
        intensity,
      })),
    ),
  );
  return sortDescending(directedFeelings, (feeling) => feeling.intensity);
}

/** Renders a headline for the strongest directed feeling, or returns null if there is none. */
export function renderStrongestFeeling({ people }) {
  const [strongest] = listDirectedFeelings(people);
  if (!strongest) return null;
  const { agent, emotion, target, intensity } = strongest;
  return renderHeadline(
    `${agent} feels `,
    renderStrong(emotion),
    " toward ",
    renderStrong(target),
    ` (${formatFixed(intensity)}).`,
  );
}

function buildAgentRow({ agent, judged_by: judge, feelings, toward, mood }) {
  const targetParagraphs = Object.entries(toward)
    .map(([target, intensities]) => [target, selectSalientEmotions(intensities)])
    .filter(([, entries]) => entries.length)
    .map(([target, entries]) =>
      h("p", {}, renderStrong(target), `: ${formatIntensities(entries)}`),
    );
  return [
    judge ? `${agent}, as ${judge} judges` : agent,
    formatIntensities(selectSalientEmotions(feelings).slice(0, MAX_LISTED_EMOTIONS)) ||
      "nothing much",
    targetParagraphs,
    formatFixed(mood),
  ];
}

/** Renders the table of feelings, or the `problem` that prevented their simulation. */
export const renderFeelings = ({ people, problem }) =>
  renderCard(
    "Who feels what toward whom",
    problem
      ? renderHint(`These turns cannot be played as a scene: ${problem}`)
      : [
          renderTable(
            "Feelings",
            ["who", "feels most", "toward", "mood"],
            people.map(buildAgentRow),
          ),
          renderHint(
            "Intensities run from 0 to 1, and fade with each turn. Mood runs from -1 to 1.",
          ),
        ],
  );

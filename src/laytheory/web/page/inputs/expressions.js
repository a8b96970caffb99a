// This module converts and edits a character's facial expression.
//
// An expression has the stored keys `emotion`, `among` (all candidate emotions), `clarity` (the
// score of `emotion`) and, if it was imported, `scores`.

import { renderButton, renderSlider } from "../controls.js";
import { h } from "../dom.js";
import { formatPercent, sortDescending } from "../format.js";
import { renderFace } from "./face.js";

const FACE_PARAMETERS = new Map([
  ["joy", { valence: 1, arousal: 0.5 }],
  ["sadness", { valence: -0.8, arousal: 0, slant: -1 }],
  ["anger", { valence: -0.7, arousal: 0.3, slant: 1.3 }],
  ["fear", { valence: -0.4, arousal: 1, slant: -1 }],
  ["neutral", { valence: 0, arousal: 0 }],
]);
export const BASIC_EMOTIONS = [...FACE_PARAMETERS.keys()];
const CLARITY_STEP_COUNT = 20;

/** Creates an expression of `emotion`, which is one of `candidates`. */
export const createExpression = (emotion, candidates = BASIC_EMOTIONS, clarity = 0.9) => ({
  emotion,
  among: candidates,
  clarity,
});

/** Returns the basic emotions if `emotions` includes them all, and `emotions` otherwise. */
export const getCandidateEmotions = (emotions) =>
  BASIC_EMOTIONS.every((name) => emotions.includes(name)) ? BASIC_EMOTIONS : emotions;

/** Returns any imported scores, or else `clarity` for `emotion` and equal scores for the rest. */
export function toClassifierScores({ emotion, among: candidates, clarity, scores }) {
  if (scores) return scores;
  const otherScore = Number(((1 - clarity) / (candidates.length - 1)).toPrecision(4));
  return Object.fromEntries(
    candidates.map((name) => [name, name === emotion ? clarity : otherScore]),
  );
}

/** Creates an expression that retains the imported `scores` until it is edited. */
export function fromClassifierScores(scores) {
  const candidates = sortDescending(Object.keys(scores), (name) => scores[name]);
  return { ...createExpression(candidates[0], candidates, scores[candidates[0]]), scores };
}

/** Renders a toggle per candidate. `onChange` receives the new expression, or null to clear it. */
export function renderExpressionButtons(candidates, expression, onChange) {
  const renderEmotionButton = (emotion) => {
    const isSelected = expression?.emotion === emotion;
    const clarity = expression && Math.max(expression.clarity, getMinClarity(candidates));
    const nextExpression = isSelected
      ? null
      : createExpression(emotion, candidates, clarity || undefined);
    const icon = FACE_PARAMETERS.has(emotion) && renderFace(FACE_PARAMETERS.get(emotion));
    return renderButton([icon, emotion], () => onChange(nextExpression), {
      "aria-pressed": String(isSelected),
    });
  };
  return h("div", { class: "expressions" }, candidates.map(renderEmotionButton));
}

/** Returns the first step above chance level. A lower score is evidence against the emotion. */
const getMinClarity = (candidates) =>
  Math.min(Math.floor(CLARITY_STEP_COUNT / candidates.length) + 1, CLARITY_STEP_COUNT) /
  CLARITY_STEP_COUNT;

/** Renders a slider that sets `expression.clarity` and discards any imported scores. */
export function renderClaritySlider(expression) {
  const sliderOptions = {
    min: getMinClarity(expression.among),
    max: 1,
    step: 1 / CLARITY_STEP_COUNT,
    formatValue: formatPercent,
  };
  return renderSlider("How clearly", { ...sliderOptions, value: expression.clarity }, (clarity) =>
    Object.assign(expression, { clarity, scores: undefined }),
  );
}

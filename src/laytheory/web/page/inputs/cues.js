// This module renders the inputs for the cues: a spoken word, a face and a photograph.

import { serverConfig } from "../api.js";
import { renderCheckbox, renderField, renderSelect, renderSlider } from "../controls.js";
import { h } from "../dom.js";
import { formatFixed } from "../format.js";
import { renderFieldGroup } from "../layout.js";
import { renderFace } from "./face.js";
import { renderPortraitChip } from "./portrait.js";

/** Returns the cues that are set in `state`, in scenario format. */
export const getCues = (state) =>
  ["said", "face", "photo"].filter((kind) => state[kind]).map((kind) => ({ [kind]: state[kind] }));

function renderFaceInputs(face) {
  const renderDimensionSlider = (name, label, min) => {
    const sliderOptions = { min, max: 1, step: 0.05, value: face[name], formatValue: formatFixed };
    return renderSlider(label, sliderOptions, (value) => (face[name] = value));
  };
  const sliders = h(
    "div",
    {},
    renderDimensionSlider("valence", "Pleasant", -1),
    renderDimensionSlider("arousal", "Aroused", 0),
  );
  return h("div", { class: "with-face" }, renderFace(face), sliders);
}

/** Renders inputs that mutate `state.said`, `state.face` and `state.photo`. */
export function renderCueInputs(state) {
  const words = [...new Set([...serverConfig.words, state.said])].filter(Boolean);
  const options = [[null, "nothing"], ...words.map((word) => [word, `“${word}”`])];
  const toggleFace = (isVisible) =>
    (state.face = isVisible ? { valence: -0.6, arousal: 0.5 } : null);
  return renderFieldGroup(
    renderField(
      "They say",
      renderSelect(options, state.said ?? null, (word) => (state.said = word)),
    ),
    renderCheckbox("We see their face", Boolean(state.face), toggleFace),
    state.face && renderFaceInputs(state.face),
    state.photo && renderPortraitChip(state.photo, () => (state.photo = null)),
  );
}

// This module renders an editable list of emotion sliders, for intensities or goal weights.

import { renderButton, renderRemoveButton, renderSelect, renderSlider } from "../controls.js";
import { h } from "../dom.js";
import { renderFieldGroup } from "../layout.js";

const pendingSelections = new WeakMap();

/** Renders sliders that mutate `valuesByEmotion`. New emotions start at `sliderOptions.value`. */
export function renderEmotionSliders(valuesByEmotion, emotions, sliderOptions) {
  const renderSliderRow = ([name, value]) =>
    h(
      "div",
      { class: "removable" },
      renderSlider(
        name,
        { ...sliderOptions, value },
        (newValue) => (valuesByEmotion[name] = newValue),
      ),
      renderRemoveButton(name, () => delete valuesByEmotion[name]),
    );
  const unusedEmotions = emotions.filter((name) => !Object.hasOwn(valuesByEmotion, name));
  const selectedEmotion = unusedEmotions.includes(pendingSelections.get(valuesByEmotion))
    ? pendingSelections.get(valuesByEmotion)
    : unusedEmotions[0];
  const addControls = h(
    "div",
    { class: "removable" },
    renderSelect(
      unusedEmotions,
      selectedEmotion,
      (name) => pendingSelections.set(valuesByEmotion, name),
      { "aria-label": "Another emotion" },
    ),
    renderButton("Add", () => (valuesByEmotion[selectedEmotion] = sliderOptions.value)),
  );
  return renderFieldGroup(
    Object.entries(valuesByEmotion).map(renderSliderRow),
    unusedEmotions.length > 0 && addControls,
  );
}

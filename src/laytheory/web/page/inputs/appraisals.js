// This module renders the sliders for an event's appraisals.

import { serverConfig } from "../api.js";
import { renderRemoveButton, renderSlider } from "../controls.js";
import { h } from "../dom.js";
import { formatFixed } from "../format.js";
import { renderDetails } from "../layout.js";

const PRIMARY_APPRAISALS = [
  "pleasantness",
  "unpleasantness",
  "goal_relevance",
  "own_responsibility",
  "others_responsibility",
  "own_control",
  "suddenness",
  "violates_norms",
];
const SCALE_MIDPOINT = 3;

/** Renders each `specified` or else `inferred` value. Edits mutate `getEditableAppraisals()`. */
export function renderAppraisalInputs(specified, inferred, getEditableAppraisals) {
  const { appraisals } = serverConfig.glossaries.event;
  const renderSliderRow = (name) => {
    const { label, definition } = appraisals[name];
    const isSpecified = name in specified;
    const value = specified[name] ?? inferred[name] ?? SCALE_MIDPOINT;
    const formatValue = () =>
      isSpecified ? String(value) : name in inferred ? `≈${formatFixed(value, 1)}` : "unset";
    return h(
      "div",
      {
        class: isSpecified ? "removable appraisal" : "removable appraisal inferred",
        title: definition,
      },
      renderSlider(
        label,
        { min: 1, max: 5, step: 0.5, value, formatValue },
        (newValue) => (getEditableAppraisals()[name] = newValue),
      ),
      renderRemoveButton(label, () => delete getEditableAppraisals()[name], !isSpecified),
    );
  };
  const secondaryAppraisals = Object.keys(appraisals).filter(
    (name) => !PRIMARY_APPRAISALS.includes(name),
  );
  const isAnySpecified = secondaryAppraisals.some((name) => name in specified);
  return [
    PRIMARY_APPRAISALS.map(renderSliderRow),
    renderDetails(
      `${secondaryAppraisals.length} more appraisals`,
      isAnySpecified,
      secondaryAppraisals.map(renderSliderRow),
    ),
  ];
}

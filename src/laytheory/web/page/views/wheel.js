// This module implements the Wheel view, for the lottery of Ong, Zaki & Goodman (2015).

import { serverConfig } from "../api.js";
import { renderSwatch } from "../charts.js";
import {
  renderButton,
  renderNumberInput,
  renderRangeInput,
  renderRemoveButton,
} from "../controls.js";
import {
  getEditableItem,
  getSelectedCustomItem,
  renderItemMenu,
  saveCustomItem,
} from "../custom_items.js";
import { h } from "../dom.js";
import { formatDollars, formatPercent } from "../format.js";
import { requireFiniteNumbers } from "../frame/file_import.js";
import { getCues } from "../inputs/cues.js";
import { getSliceColor, renderSpinner } from "../inputs/spinner.js";
import { renderCard, renderHint } from "../layout.js";
import {
  DEFAULT_QUESTION_STATE,
  createQuestionPanel,
  parseQuestionState,
} from "../question_panel.js";
import { renderAppraisalCharts, renderDistributions } from "../results/prediction.js";
import { cloneState, loadState } from "../state.js";

const MAX_SLICES = 12;
const APPRAISAL_GROUPS = [
  [
    "In dollars. These are what turn an outcome into emotions.",
    ["amount", "prediction_error", "regret", "relief"],
  ],
];
const BUILT_IN_WHEELS = {
  "$25 to $100": { prizes: [25, 60, 100], sizes: [45, 35, 20] },
  "$0 to $25": { prizes: [0, 10, 25], sizes: [45, 35, 20] },
};
const createSpinState = (sliceIndex) => ({ spin: { slice: sliceIndex, within: 0.8 } });
const DEFAULT_STATE = {
  ...DEFAULT_QUESTION_STATE,
  chosen: "$25 to $100",
  felt: { happiness: 8, surprise: 6.5 },
  goal: { contentment: 1 },
};
const EXAMPLES = {
  "Top prize, but “dang”": { ...createSpinState(2), said: "dang" },
  "$25 as the best prize": { ...createSpinState(2), chosen: "$0 to $25" },
  "$25 as the worst": createSpinState(0),
  "Smiling at a loss": { ...createSpinState(0), face: { valence: 0.9, arousal: 0.6 } },
  "Guess the prize": { ...createSpinState(2), verb: "explain" },
};

const state = loadState("wheel", { own: {}, ...DEFAULT_STATE, ...Object.values(EXAMPLES)[0] });

const getWheel = () => getSelectedCustomItem(state) ?? BUILT_IN_WHEELS[state.chosen];
const getEditableWheel = () => getEditableItem(state, getWheel());
const getProbabilities = ({ sizes }) => sizes.map((size) => size / sizes.reduce((a, b) => a + b));

/** Returns whether the scenario includes the prize won. A plan needs it only to interpret cues. */
const isSpinObserved = (verb) =>
  verb === "predict" || (verb === "plan" && getCues(state).length > 0);

const buildSituation = (verb) => ({
  prizes: getWheel().prizes,
  chances: getProbabilities(getWheel()),
  won: isSpinObserved(verb) ? getWheel().prizes[state.spin.slice] : undefined,
  landed_at: verb === "explain" ? undefined : state.spin.within,
});

const questionPanel = createQuestionPanel({
  verbLabels: {
    predict: "How do they feel?",
    explain: "What did they win?",
    plan: "Which prize would help?",
  },
  getState: () => state,
  getScale: () => ({ emotions: serverConfig.emotions.lottery, low: 1, high: 9 }),
  buildScenario: (verb) => ({
    theory: "lottery",
    preset: state.model,
    situation: buildSituation(verb),
  }),
  buildPlanOptions: () => ({ options: { won: [...new Set(getWheel().prizes)] } }),
  describeValues: ({ won }, verb) =>
    `${verb === "plan" ? "win" : "they won"} ${formatDollars(won)}`,
  renderPrediction: (result) => [
    renderDistributions(result),
    renderAppraisalCharts(result, "lottery", APPRAISAL_GROUPS),
  ],
});

function renderSliceInputs(prize, index, prizes) {
  const removeSlice = () => {
    for (const list of [getEditableWheel().prizes, getEditableWheel().sizes]) list.splice(index, 1);
    if (state.spin.slice >= index && state.spin.slice > 0) state.spin.slice -= 1;
  };
  const sizeAttributes = { min: 1, max: 100, value: getWheel().sizes[index] };
  return [
    [renderSwatch(getSliceColor(index)), h("span", {}, "$")],
    renderNumberInput(prize, (newPrize) => (getEditableWheel().prizes[index] = newPrize), {
      "aria-label": `Prize ${index + 1}`,
    }),
    renderRangeInput(
      `Size of slice ${index + 1}`,
      sizeAttributes,
      (newSize) => (getEditableWheel().sizes[index] = newSize),
    ),
    h("span", { class: "figure" }, formatPercent(getProbabilities(getWheel())[index])),
    renderRemoveButton(`slice ${index + 1}`, removeSlice, prizes.length < 3),
  ];
}

function selectWheel(name) {
  state.chosen = name;
  state.spin.slice = Math.min(state.spin.slice, getWheel().prizes.length - 1);
}

function render() {
  const { prizes } = getWheel();
  const spin = isSpinObserved(state.verb) ? state.spin : null;
  const addSlice = () => {
    getEditableWheel().prizes.push(0);
    getEditableWheel().sizes.push(20);
  };
  return questionPanel.render(
    renderCard(
      "The wheel",
      renderSpinner(
        prizes,
        getProbabilities(getWheel()),
        spin,
        (newSpin) => (state.spin = newSpin),
      ),
      renderHint(
        spin
          ? `They win ${formatDollars(prizes[spin.slice])}. Drag the pointer to change that.`
          : "The result is hidden.",
      ),
      h("div", { class: "slices" }, prizes.map(renderSliceInputs)),
      renderButton("Add a slice", addSlice, { disabled: prizes.length >= MAX_SLICES }),
      renderItemMenu(
        "Wheel",
        state,
        Object.keys(BUILT_IN_WHEELS).map((name) => [name, name]),
        selectWheel,
      ),
    ),
  );
}

function importFile(importedFile) {
  const {
    prizes,
    chances: probabilities,
    won,
    landed_at: within = 0.5,
  } = importedFile.scenario.situation;
  requireFiniteNumbers([prizes, probabilities, within]);
  saveCustomItem(state, {
    prizes: [...prizes],
    sizes: probabilities.map((probability) => 100 * probability),
  });
  const spin = { slice: Math.max(prizes.indexOf(won), 0), within };
  Object.assign(state, parseQuestionState(importedFile, cloneState(DEFAULT_STATE)), {
    spin,
    model: importedFile.scenario.preset,
  });
  return questionPanel.buildScenario();
}

/** This object defines the Wheel view; `frame/router.js` describes its members. */
export const wheelView = {
  tabLabel: "Wheel",
  title: "Someone spins a wheel",
  description:
    "We judge how others feel from what happened to them, and from what they say and show. " +
    "This model does the same, and is fitted to people's ratings (Ong, Zaki & Goodman, 2015).",
  state,
  examples: EXAMPLES,
  applyExample: (example) => Object.assign(state, cloneState(DEFAULT_STATE), example),
  render,
  importFile,
  getExportRequest: questionPanel.getExportRequest,
  receivePortrait: questionPanel.receivePortrait,
};

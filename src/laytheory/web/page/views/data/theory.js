// This module implements the question panel for a theory that the user has fitted.

import { renderDiscreteSlider, renderField, renderSelect, renderSlider } from "../../controls.js";
import { h } from "../../dom.js";
import { formatEntries, formatSignificant } from "../../format.js";
import { renderCard, renderHint } from "../../layout.js";
import {
  DEFAULT_QUESTION_STATE,
  createQuestionPanel,
  parseQuestionState,
} from "../../question_panel.js";
import { renderDistributions } from "../../results/prediction.js";

const GRID_SIZE = 5;

/** Returns evenly spaced `values` and a slider `range`, using integers for a wide integer range. */
function createValueGrid([min, max]) {
  const useIntegers = Number.isInteger(min) && Number.isInteger(max) && max - min >= GRID_SIZE;
  const getGridValue = (_, index) => {
    const value = min + ((max - min) * index) / (GRID_SIZE - 1);
    return useIntegers ? Math.round(value) : Number(value.toPrecision(12));
  };
  const step = useIntegers ? 1 : (max - min) / 100 || 1;
  return {
    values: [...new Set(Array.from({ length: GRID_SIZE }, getGridValue))],
    range: { min, max, step },
  };
}

/** Returns each variable's candidate `values`, and its `range` if it is continuous. */
function getVariables({ variables, categories }) {
  return Object.entries(variables).map(([name, { values, taken: observedValues, range }]) => {
    const levels =
      values ?? [name, `\`${name}\``].map((key) => categories[key]).find(Array.isArray);
    if (levels) return { name, values: levels };
    if (observedValues) return { name, values: observedValues, isNumeric: true };
    // Older files omit `taken`. A range of 0 to 1 may be binary, so only its bounds are offered.
    if (observedValues === undefined && String(range) === "0,1") return { name, values: range };
    return { name, ...createValueGrid(range) };
  });
}

const createQuestionState = ({ emotions: [firstEmotion], levels }) => ({
  ...DEFAULT_QUESTION_STATE,
  felt: { [firstEmotion]: levels.at(-1) },
  goal: { [firstEmotion]: 1 },
  stated: {},
});

/** Returns `questionState` with `felt` and `goal` reset if they are invalid for `theory`. */
export function migrateQuestionState(questionState, theory) {
  const defaults = createQuestionState(theory);
  if (!questionState) return defaults;
  const hasKnownEmotions = (valuesByEmotion) =>
    Object.keys(valuesByEmotion).every((name) => theory.emotions.includes(name));
  const isOnScale = (rating) => theory.levels[0] <= rating && rating <= theory.levels.at(-1);
  const areRatingsValid =
    hasKnownEmotions(questionState.felt) && Object.values(questionState.felt).every(isOnScale);
  return {
    ...questionState,
    felt: areRatingsValid ? questionState.felt : defaults.felt,
    goal: hasKnownEmotions(questionState.goal) ? questionState.goal : defaults.goal,
  };
}

/** Returns the question state of an imported file, or the defaults if it has no scenario. */
export function importQuestionState(importedFile) {
  const defaults = createQuestionState(importedFile.theory);
  if (!importedFile.scenario) return defaults;
  const specified = { ...importedFile.scenario.situation };
  const unknownName = Object.keys(specified).find((name) => specified[name]?.one_of);
  return { ...parseQuestionState(importedFile, defaults), stated: specified, hidden: unknownName };
}

/** Creates a question panel for the `theory` and `questionState` that `getContext()` returns. */
export function createTheoryPanel(getContext) {
  const getCurrentVariables = () => getVariables(getContext().theory);
  const getUnknownVariable = () =>
    getCurrentVariables().find((variable) => variable.name === getContext().questionState.hidden) ??
    getCurrentVariables()[0];

  function getVariableValue({ name, values, range }) {
    const specifiedValue = getContext().questionState.stated[name];
    const isValid = range
      ? range.min <= specifiedValue && specifiedValue <= range.max
      : values.includes(specifiedValue);
    return isValid ? specifiedValue : values[Math.floor(values.length / 2)];
  }

  const questionPanel = createQuestionPanel({
    verbLabels: {
      predict: "How do they feel?",
      explain: "What happened?",
      plan: "What would change it?",
    },
    getState: () => getContext().questionState,
    getScale() {
      const { emotions, levels } = getContext().theory;
      return { emotions, low: levels[0], high: levels.at(-1) };
    },
    buildScenario(verb) {
      const isUnknown = ({ name }) => verb === "explain" && name === getUnknownVariable().name;
      const toEntry = (variable) => [
        variable.name,
        isUnknown(variable) ? { one_of: variable.values } : getVariableValue(variable),
      ];
      return {
        theory: getContext().theory,
        situation: Object.fromEntries(getCurrentVariables().map(toEntry)),
      };
    },
    buildPlanOptions: () => ({
      change: "one",
      options: Object.fromEntries(
        getCurrentVariables().map((variable) => [variable.name, variable.values]),
      ),
    }),
    describeValues: formatEntries,
    renderPrediction: (result) => renderDistributions(result),
  });

  function renderVariableInput(variable) {
    const { name, values, range, isNumeric } = variable;
    const [value, setValue] = [
      getVariableValue(variable),
      (newValue) => (getContext().questionState.stated[name] = newValue),
    ];
    if (range)
      return renderSlider(name, { ...range, value, formatValue: formatSignificant }, setValue);
    if (isNumeric && values.length > 2)
      return renderDiscreteSlider(name, values, value, formatSignificant, setValue);
    return renderField(name, renderSelect(values, value, setValue));
  }

  function render() {
    const { questionState } = getContext();
    const unknownName = questionState.verb === "explain" && getUnknownVariable()?.name;
    const names = getCurrentVariables().map((variable) => variable.name);
    const inputs = renderCard(
      "The situation",
      unknownName &&
        renderField(
          "Unknown",
          renderSelect(names, unknownName, (name) => (questionState.hidden = name)),
        ),
      getCurrentVariables().map(
        (variable) => variable.name !== unknownName && renderVariableInput(variable),
      ),
      !names.length && renderHint("This theory has no predictors."),
    );
    return [h("h2", { class: "part" }, "Ask your theory"), questionPanel.render(inputs)];
  }

  return { ...questionPanel, render };
}

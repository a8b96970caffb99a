// This module implements the predict, explain and plan panel that views with a theory share.
//
// It reads the state keys `verb`, `felt`, `goal`, `human`, and the cues `said`, `face` and `photo`.

import { postJson } from "./api.js";
import { renderCheckbox, renderRadioGroup } from "./controls.js";
import { h } from "./dom.js";
import { formatSignificant } from "./format.js";
import { requireFiniteNumbers } from "./frame/file_import.js";
import { getCues, renderCueInputs } from "./inputs/cues.js";
import { renderEmotionSliders } from "./inputs/emotion_sliders.js";
import { renderCard, renderColumns, renderEmptyState, renderHint } from "./layout.js";
import { Query, renderQueryPane } from "./query.js";
import { renderExplanation } from "./results/explanation.js";
import { renderPlan } from "./results/plan.js";
import { renderPredictionHeadline } from "./results/prediction.js";
import { renderNotes } from "./results/text.js";

const formatGoalWeight = (value) =>
  value ? `${value > 0 ? "more" : "less"} ×${Math.abs(value)}` : "ignored";
const GOAL_SLIDER_OPTIONS = {
  min: -1,
  max: 1,
  step: 0.25,
  value: 1,
  formatValue: formatGoalWeight,
};

export const DEFAULT_QUESTION_STATE = {
  verb: "predict",
  said: null,
  face: null,
  photo: null,
  human: false,
};

/** Extracts the question state from an imported scenario, with defaults for `felt` and `goal`. */
export function parseQuestionState({ scenario, verb }, { felt, goal }) {
  const cues = Object.assign({}, ...(scenario.cues ?? []));
  const numericValues = [cues.felt, scenario.plan?.goal, cues.face].flatMap((valuesByName) =>
    Object.values(valuesByName ?? {}),
  );
  requireFiniteNumbers(numericValues);
  return {
    ...DEFAULT_QUESTION_STATE,
    verb,
    felt: cues.felt ?? (verb === "explain" ? {} : felt),
    goal: scenario.plan?.goal ?? goal,
    said: typeof cues.said === "string" ? cues.said : null,
    face: cues.face && { valence: cues.face.valence ?? 0, arousal: cues.face.arousal ?? 0.5 },
    human: scenario.judge === "human",
  };
}

async function fetchResults({ verb, scenario, needsExplanation, plansWithFixedCues }) {
  const [result, explanation] = await Promise.all([
    postJson(verb === "predict" ? "sources" : verb, scenario),
    verb === "predict" && needsExplanation && postJson("explain", scenario),
  ]);
  if (verb !== "plan" || !scenario.cues || plansWithFixedCues) return { result, explanation };
  const situation = { ...scenario.situation, ...result.options[0].values };
  return {
    result,
    repeatedPrediction: await postJson("predict", { ...scenario, situation, plan: undefined }),
  };
}

/**
 * Creates the panel for one view. `config` has these members:
 * - `verbLabels` maps each verb to its label.
 * - `getState()` returns the question state, and `getScale()` the emotions and their range.
 * - `buildScenario(verb)` returns the scenario without cues.
 * - `buildPlanOptions()` returns the plan without its goal.
 * - `describeValues(values, verb)` formats the values of an explanation or a plan option.
 * - `renderPrediction(result, explanation, scenario)` renders a prediction's cards.
 * These members are optional:
 * - `needsExplanation` requests an explanation with each prediction.
 * - `plansWithFixedCues` declares that the theory's plans already hold the cues fixed.
 * - `getMissingInputMessage(verb)` returns a message if the inputs are incomplete.
 * - `renderHeadline`, `renderExplanation` and `loadingMessage` override the defaults.
 */
export function createQuestionPanel(config) {
  const query = new Query(fetchResults, { loadingMessage: config.loadingMessage });

  function buildScenario() {
    const state = config.getState();
    const { verb, felt, goal, human } = state;
    const ratingCues = verb === "explain" && Object.keys(felt).length ? [{ felt }] : [];
    const cues = [...ratingCues, ...getCues(state)];
    return {
      ...config.buildScenario(verb),
      cues: cues.length ? cues : undefined,
      judge: verb === "explain" && human ? "human" : undefined,
      plan: verb === "plan" ? { goal, ...config.buildPlanOptions() } : undefined,
    };
  }

  function getMissingInputMessage() {
    const { verb, goal } = config.getState();
    const isGoalEmpty = verb === "plan" && !Object.values(goal).some(Boolean);
    if (isGoalEmpty) return "Add an emotion to the goal, and the options will be ranked here.";
    return config.getMissingInputMessage?.(verb);
  }

  function renderResults({ result, explanation, repeatedPrediction }, { verb, scenario }) {
    const describeValues = (values) => config.describeValues(values, verb, scenario);
    const [headline, ...cards] = {
      predict: () => [
        (config.renderHeadline ?? renderPredictionHeadline)(result, scenario),
        config.renderPrediction(result, explanation, scenario),
      ],
      explain: () =>
        (config.renderExplanation ?? renderExplanation)(result, describeValues, scenario.theory),
      plan: () => renderPlan(result, describeValues, repeatedPrediction),
    }[verb]();
    return [headline, renderNotes(result), cards];
  }

  function renderVerbInputs(state) {
    const { emotions, low, high } = config.getScale();
    const step = high - low > 2 ? 0.5 : (high - low) / 20;
    const sliderOptions = {
      min: low,
      max: high,
      step,
      value: high,
      formatValue: formatSignificant,
    };
    return [
      state.verb === "plan" &&
        renderCard("The goal", renderEmotionSliders(state.goal, emotions, GOAL_SLIDER_OPTIONS)),
      state.verb === "explain" &&
        renderCard(
          "How they feel",
          renderEmotionSliders(state.felt, emotions, sliderOptions),
          renderCheckbox("Judge as people do", state.human, (human) => (state.human = human)),
          renderHint("People make too little of the odds, and of the evidence."),
        ),
    ];
  }

  return {
    buildScenario,
    getLatestResult: () => query.value?.result,
    getExportRequest: () =>
      getMissingInputMessage() || { verbs: [config.getState().verb], scenario: buildScenario() },
    receivePortrait: (photo) => void (config.getState().photo = photo),
    // `inputs` are the view's own input cards.
    render(inputs) {
      const [state, missingInputMessage] = [config.getState(), getMissingInputMessage()];
      const [{ verb }, { needsExplanation, plansWithFixedCues }] = [state, config];
      query.update(
        !missingInputMessage && {
          verb,
          scenario: buildScenario(),
          needsExplanation,
          plansWithFixedCues,
        },
      );
      const verbSelector = renderRadioGroup(
        "Question",
        Object.entries(config.verbLabels),
        verb,
        (newVerb) => (state.verb = newVerb),
      );
      return [
        h("div", { class: "verbs" }, verbSelector),
        renderColumns(
          [
            renderVerbInputs(state),
            inputs,
            renderCard("What else we notice", renderCueInputs(state)),
          ],
          renderQueryPane(query, renderResults, {
            placeholder: renderEmptyState(missingInputMessage),
          }),
        ),
      ];
    },
  };
}

// This module implements the Event view, based on Troiano, Oberländer & Klinger (2023).

import { serverConfig } from "../api.js";
import { renderButton, renderField, renderSelect, renderTextarea } from "../controls.js";
import {
  getEditableItem,
  getSelectedCustomItem,
  renderItemMenu,
  saveCustomItem,
} from "../custom_items.js";
import { h } from "../dom.js";
import { requireFiniteNumbers } from "../frame/file_import.js";
import { renderAppraisalInputs } from "../inputs/appraisals.js";
import { renderCard, renderHint } from "../layout.js";
import {
  DEFAULT_QUESTION_STATE,
  createQuestionPanel,
  parseQuestionState,
} from "../question_panel.js";
import {
  renderEventExplanation,
  renderEventHeadline,
  renderEventPrediction,
} from "../results/event.js";
import { getGlossaryEntry } from "../results/text.js";
import { cloneState, loadState } from "../state.js";

const READOUTS = [
  ["choice", "Which emotion"],
  ["ratings", "Mixed feelings"],
];
const READERS = [
  ["accurate", "accurate (1.4 GB)"],
  ["light", "light (130 MB)"],
];
// These are the initial `felt` and `goal` values, on each readout's scale.
const DEFAULTS_BY_READOUT = {
  choice: { felt: { anger: 1 }, goal: { anger: -1 } },
  ratings: { felt: { fury: 8 }, goal: { fury: -1 } },
};

const createEvent = (story, appraisals = {}) => ({ story, draft: story, appraisals });
const BUILT_IN_EVENTS = {
  "let down by someone": createEvent("", {
    unpleasantness: 5,
    others_responsibility: 5,
    violates_norms: 4,
  }),
  "their own fault": createEvent("", {
    unpleasantness: 5,
    own_responsibility: 5,
    violates_norms: 4,
  }),
  "a setback": createEvent("", { unpleasantness: 5, goal_relevance: 4 }),
  "a secret told": createEvent("My friend told everyone my secret."),
  "nothing yet": createEvent(""),
};
const EXAMPLES = {
  "Someone else's fault": { chosen: "let down by someone" },
  "Their own fault": { chosen: "their own fault" },
  "Angry, not sad": { chosen: "a setback", verb: "explain" },
  "Calm them down": { chosen: "let down by someone", verb: "plan" },
  "A story": { chosen: "a secret told" },
  "Start from nothing": { chosen: "nothing yet" },
};

// An event has `appraisals`, the submitted `story` and the textarea's `draft`. A reader downloads a
// large model on first use, so it receives no story until the user adds it to `readersAsked`.
const state = loadState("event", {
  own: {},
  ...DEFAULT_QUESTION_STATE,
  ...DEFAULTS_BY_READOUT.choice,
  ...Object.values(EXAMPLES)[0],
  model: "choice",
  reader: "accurate",
  readersAsked: [],
});

const getEvent = () => getSelectedCustomItem(state) ?? BUILT_IN_EVENTS[state.chosen];
const getEditableEvent = () => getEditableItem(state, getEvent());
const isReaderEnabled = () => state.readersAsked.includes(state.reader);

function buildSituation() {
  const { story, appraisals } = getEvent();
  return { ...(story && { story, reader: state.reader }), ...appraisals };
}

function getMissingInputMessage() {
  const { story, appraisals } = getEvent();
  if (story && serverConfig.missing.text)
    return "This event is a story, which needs the text extra.";
  if (story && !isReaderEnabled())
    return "Press “Read the story”. The first time, that fetches the reader.";
  return !story && !Object.keys(appraisals).length && "Type what happened, or move an appraisal.";
}

const formatAppraisal = ([name, level]) =>
  `${getGlossaryEntry("event", "appraisals", name).label} at ${level}`;

const questionPanel = createQuestionPanel({
  verbLabels: {
    predict: "How do they feel?",
    explain: "How must they see it?",
    plan: "What would change it?",
  },
  loadingMessage: "Working… The first story also fetches its reader.",
  getState: () => state,
  getScale: () => serverConfig.event_scales[state.model],
  getMissingInputMessage,
  buildScenario: () => ({ theory: "event", readout: state.model, situation: buildSituation() }),
  // The theory supplies the plan's options.
  buildPlanOptions: () => ({}),
  plansWithFixedCues: true,
  describeValues: (values) => Object.entries(values).map(formatAppraisal).join(", "),
  renderHeadline: renderEventHeadline,
  renderPrediction: (result, _, scenario) => renderEventPrediction(result, scenario),
  renderExplanation: renderEventExplanation,
});

function renderStoryInputs() {
  const { story, draft } = getEvent();
  const submitStory = () => {
    if (draft.trim() !== story) getEditableEvent().story = draft.trim();
    if (draft.trim() && !isReaderEnabled()) state.readersAsked.push(state.reader);
  };
  const updateDraft = (text) => {
    // Typing creates a custom event, which does not inherit the built-in event's appraisals.
    getEditableItem(state, createEvent(story)).draft = text;
    if (!text.trim()) getEditableEvent().story = "";
  };
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submitStory();
  };
  const textareaAttributes = {
    rows: 3,
    class: "prose",
    spellcheck: "true",
    autocapitalize: "sentences",
    onkeydown,
  };
  const placeholder = "In English: My flatmate ate the cake that I had baked for my mother.";
  return [
    renderTextarea(draft, updateDraft, {
      ...textareaAttributes,
      placeholder,
      "aria-label": "The story",
    }),
    renderField(
      "Reader",
      renderSelect(READERS, state.reader, (reader) => (state.reader = reader)),
    ),
    renderButton("Read the story", submitStory, { class: "primary", disabled: !draft.trim() }),
    draft.trim() !== story && renderHint("What you have typed has not been read yet."),
  ];
}

const renderInstallInstructions = () => [
  renderHint("Reading a story needs the text extra. Install it, and start the server again."),
  h("pre", { class: "command" }, serverConfig.missing.text),
];

/** Returns the appraisals of the latest result, or an empty object for a plan. */
function getInferredAppraisals() {
  const { appraisals, means = {} } = questionPanel.getLatestResult() ?? {};
  return (
    appraisals ??
    Object.fromEntries(Object.entries(means).map(([name, mean]) => [name, mean.posterior]))
  );
}

function render() {
  const builtInOptions = Object.keys(BUILT_IN_EVENTS).map((name) => [name, name]);
  const formatEventLabel = (name, { draft }) => (draft ? `${name}: ${draft.slice(0, 30)}` : name);
  return questionPanel.render([
    renderCard(
      "What happened",
      renderItemMenu(
        "Event",
        state,
        builtInOptions,
        (name) => (state.chosen = name),
        formatEventLabel,
      ),
      serverConfig.missing.text ? renderInstallInstructions() : renderStoryInputs(),
    ),
    renderCard(
      "How they see it",
      renderHint(
        "From 1, not at all, to 5, extremely. Those that you leave unset are inferred. ",
        state.verb === "plan" &&
          "A plan changes one and holds the others, where a slider would revise them.",
      ),
      renderAppraisalInputs(
        getEvent().appraisals,
        getInferredAppraisals(),
        () => getEditableEvent().appraisals,
      ),
      renderButton("Unset them all", () => (getEditableEvent().appraisals = {}), {
        disabled: !Object.keys(getEvent().appraisals).length,
      }),
    ),
  ]);
}

function importFile(importedFile) {
  const { situation = {}, readout } = importedFile.scenario;
  const { story = "", reader = "accurate" } = situation;
  const appraisals = Object.entries(situation).filter(
    ([name]) => name in serverConfig.glossaries.event.appraisals,
  );
  requireFiniteNumbers(appraisals.map(([, level]) => level));
  saveCustomItem(state, createEvent(story.trim(), Object.fromEntries(appraisals)));
  state.model = readout ?? "choice";
  Object.assign(
    state,
    parseQuestionState(importedFile, cloneState(DEFAULTS_BY_READOUT[state.model])),
    { reader },
  );
  return questionPanel.buildScenario();
}

/** This object defines the Event view; `frame/router.js` describes its members. */
export const eventView = {
  tabLabel: "Event",
  title: "Something happens to someone",
  description:
    "How an event feels depends on how it is seen: who caused it, how much it matters, what can be " +
    "done. This model is fitted to events from people's own lives (Troiano et al., 2023).",
  state,
  examples: EXAMPLES,
  applyExample: (example) =>
    Object.assign(
      state,
      DEFAULT_QUESTION_STATE,
      cloneState(DEFAULTS_BY_READOUT[state.model]),
      example,
    ),
  models: READOUTS,
  selectModel: (model) => Object.assign(state, { model }, cloneState(DEFAULTS_BY_READOUT[model])),
  render,
  importFile,
  getExportRequest: questionPanel.getExportRequest,
  receivePortrait: questionPanel.receivePortrait,
};

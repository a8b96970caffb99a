// This module implements the Game view, based on Houlihan et al. (2023) and Chen et al. (2024).

import { serverConfig } from "../api.js";
import {
  renderButton,
  renderCheckbox,
  renderDiscreteSlider,
  renderField,
  renderSelect,
} from "../controls.js";
import {
  getEditableItem,
  getSelectedCustomItem,
  renderItemMenu,
  saveCustomItem,
} from "../custom_items.js";
import { h } from "../dom.js";
import { formatDollars, sortDescending } from "../format.js";
import { requireFiniteNumbers } from "../frame/file_import.js";
import { renderGameEditor, renderOutcomeTable } from "../inputs/payoffs.js";
import { renderCard, renderCardPair, renderHint } from "../layout.js";
import {
  DEFAULT_QUESTION_STATE,
  createQuestionPanel,
  parseQuestionState,
} from "../question_panel.js";
import { renderMotives } from "../results/explanation.js";
import { renderAppraisalCharts, renderEmotionRanking } from "../results/prediction.js";
import { cloneState, loadState } from "../state.js";

const POT_SIZES = [1, 10, 100, 1e3, 1e4, 1e5].flatMap((power) => [power, 2 * power, 5 * power]);
const APPRAISAL_GROUPS = [
  [
    "As shares of what the game could have given",
    [
      "gain",
      "better_than_expected",
      "kindness_received",
      "kindness_shown",
      "advantage",
      "disadvantage",
      "unexpectedness",
    ],
  ],
  [
    "Of money, on a scale that flattens large sums",
    ["AU_money", "PE_money", "CFother_money", "CFself_money"],
  ],
];
const DEFAULT_STATE = {
  ...DEFAULT_QUESTION_STATE,
  chosen: "split-or-steal",
  role: null,
  pot: 1e4,
  combine: false,
  felt: { guilt: 0.8, joy: 0.7 },
  goal: { joy: 1 },
};
const EXAMPLES = {
  Betrayed: { outcome: [0, 1] },
  "The thief": { outcome: [1, 0] },
  "An insulting offer": { chosen: "ultimatum", pot: 100, outcome: [0, 2] },
  "Guilty but pleased": { outcome: [1, 0], verb: "explain" },
  "Make them feel guilty": { outcome: [0, 0], verb: "plan", goal: { guilt: 1 } },
};

// `outcome` is [actionIndex, replyIndex], or null after its row or column has been removed.
const state = loadState("game", { own: {}, ...DEFAULT_STATE, ...Object.values(EXAMPLES)[0] });

const getRoles = () => Object.keys(serverConfig.games[state.chosen]);
const getRole = () => state.role ?? getRoles()[0];
const getPotSizes = () => [...new Set([...POT_SIZES, state.pot])].sort((a, b) => a - b);

/** Returns the selected game, with its payoffs in dollars. */
function getGame() {
  if (getSelectedCustomItem(state)) return getSelectedCustomItem(state);
  const shares = serverConfig.games[state.chosen][getRole()];
  const scalePayoffs = (table) =>
    table.map((row) => row.map((share) => Math.round(share * state.pot * 100) / 100));
  return { ...shares, own: scalePayoffs(shares.own), other: scalePayoffs(shares.other) };
}

const trimNames = (names) => names.map((name) => name.trim());

function buildSituation(verb) {
  const game = getGame();
  const [actions, replies] = [game.actions, game.replies].map(trimNames);
  const tables = {
    player: { actions, payoffs: game.own },
    opponent: { actions: replies, payoffs: game.other },
    first: game.first ?? undefined,
  };
  const gameDefinition = getSelectedCustomItem(state)
    ? { game: tables }
    : { game: state.chosen, role: getRole() === "player" ? undefined : getRole(), pot: state.pot };
  if (verb === "explain") return gameDefinition;
  return {
    ...gameDefinition,
    player: actions[state.outcome[0]],
    opponent: replies[state.outcome[1]],
  };
}

function buildPlanOptions() {
  const findNearestPot = (pot) =>
    sortDescending(getPotSizes(), (candidate) => -Math.abs(Math.log(candidate / pot)))[0];
  const candidatePots = new Set([state.pot / 10, state.pot, state.pot * 10].map(findNearestPot));
  return {
    options: {
      player: trimNames(getGame().actions),
      opponent: trimNames(getGame().replies),
      pot: getSelectedCustomItem(state) ? undefined : [...candidatePots],
    },
    change: state.combine ? undefined : "one",
  };
}

function describeValues({ pot, ...moves }) {
  const formatMove = ([side, action]) =>
    action === null ? `${side} has no move` : `${side} picks ${action}`;
  return [
    ...Object.entries(moves).map(formatMove),
    ...(pot ? [`a pot of ${formatDollars(pot)}`] : []),
  ].join(", ");
}

const questionPanel = createQuestionPanel({
  verbLabels: {
    predict: "How does the player feel?",
    explain: "What did each do?",
    plan: "What would change it?",
  },
  getState: () => state,
  getScale: () => ({ emotions: serverConfig.emotions.game, low: 0, high: 1 }),
  getMissingInputMessage: (verb) =>
    verb !== "explain" && !state.outcome && "Click what happened, in the table.",
  buildScenario: (verb) => ({
    theory: "game",
    preset: state.model,
    situation: buildSituation(verb),
  }),
  buildPlanOptions,
  describeValues,
  needsExplanation: true,
  renderPrediction: (result, explanation) => [
    renderCardPair(
      renderEmotionRanking(result, "The 20 emotions"),
      renderAppraisalCharts(result, "game", APPRAISAL_GROUPS),
    ),
    renderMotives(explanation, "game", ["anyone", "someone who played and reacted so"]),
  ],
});

const selectGame = (gameName, role = null) =>
  Object.assign(state, { chosen: gameName, role, outcome: [0, 0] });

function adjustOutcomeAfterRemoval(axis, removedIndex) {
  if (state.outcome?.[axis] === removedIndex) state.outcome = null;
  else if (state.outcome?.[axis] > removedIndex) state.outcome[axis] -= 1;
}

const renderBuiltInGameInputs = () => [
  getRoles().length > 1 &&
    renderField(
      "The player is the",
      renderSelect(getRoles(), getRole(), (role) => selectGame(state.chosen, role)),
    ),
  renderDiscreteSlider("Pot", getPotSizes(), state.pot, formatDollars, (pot) => (state.pot = pot)),
];

function render() {
  const [customGame, isOutcomeHidden] = [getSelectedCustomItem(state), state.verb === "explain"];
  const builtInOptions = Object.keys(serverConfig.games).map((name) => [
    name,
    name.replaceAll("-", " "),
  ]);
  const selectOutcome = (outcome) => (state.outcome = outcome);
  return questionPanel.render(
    renderCard(
      "The game",
      renderItemMenu("Game", state, builtInOptions, selectGame),
      !customGame && renderBuiltInGameInputs(),
      isOutcomeHidden
        ? renderOutcomeTable(getGame())
        : renderOutcomeTable(getGame(), state.outcome, selectOutcome),
      renderHint(
        isOutcomeHidden ? "The choices are hidden." : "Click what happened.",
        " The player's payoff is in bold.",
      ),
      state.verb === "plan" &&
        renderCheckbox(
          "Allow several changes at once",
          state.combine,
          (isChecked) => (state.combine = isChecked),
        ),
      customGame
        ? [h("h3", {}, "Edit the game"), renderGameEditor(customGame, adjustOutcomeAfterRemoval)]
        : renderButton("Edit this game", () => getEditableItem(state, getGame())),
    ),
  );
}

function importFile(importedFile) {
  const { situation, preset, plan } = importedFile.scenario;
  const { game, role, pot = DEFAULT_STATE.pot } = cloneState(situation);
  if (typeof game === "string")
    Object.assign(selectGame(game, role), { pot: requireFiniteNumbers(pot) });
  else {
    saveCustomItem(state, {
      actions: game.player.actions.map(String),
      replies: game.opponent.actions.map(String),
      own: requireFiniteNumbers(game.player.payoffs),
      other: requireFiniteNumbers(game.opponent.payoffs),
      first: game.first ?? null,
    });
  }
  const findActionIndex = (names, name) => Math.max(names.indexOf(String(name)), 0);
  Object.assign(state, parseQuestionState(importedFile, cloneState(DEFAULT_STATE)), {
    outcome: [
      findActionIndex(getGame().actions, situation.player),
      findActionIndex(getGame().replies, situation.opponent),
    ],
    combine: Boolean(plan && !plan.change),
    model: preset,
  });
  return questionPanel.buildScenario();
}

/** This object defines the Game view; `frame/router.js` describes its members. */
export const gameView = {
  tabLabel: "Game",
  title: "Two people play for money",
  description:
    "Guilt, envy and gratitude depend on what each player chose, and on what that says about them " +
    "(Houlihan et al., 2023). The same model ranks ways to change a feeling (Chen et al., 2024).",
  state,
  examples: EXAMPLES,
  applyExample: (example) => Object.assign(state, cloneState(DEFAULT_STATE), example),
  render,
  importFile,
  getExportRequest: questionPanel.getExportRequest,
  receivePortrait: questionPanel.receivePortrait,
};

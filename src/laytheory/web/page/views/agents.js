// This module implements the Agents view, based on Alfonso et al. (2015).

import { renderButton } from "../controls.js";
import { saveCustomItem } from "../custom_items.js";
import { h } from "../dom.js";
import {
  BASIC_EMOTIONS,
  getCandidateEmotions,
  renderClaritySlider,
  renderExpressionButtons,
} from "../inputs/expressions.js";
import { renderPortraitChip } from "../inputs/portrait.js";
import {
  renderFactList,
  renderFreeMoveInputs,
  renderMoveInputs,
  renderStateList,
} from "../inputs/turns.js";
import { renderCard, renderColumns, renderDetails, renderHint, renderRow } from "../layout.js";
import { Query, renderQueryPane } from "../query.js";
import { buildScenario, getReaction, parseTurns } from "./agents/history.js";
import { fetchResults, renderResults } from "./agents/results.js";
import {
  EXAMPLES,
  createTurn,
  getSession,
  getWorldDraft,
  getWorldSource,
  loadWorld,
  renderWorldCard,
  resolveViewpoint,
  state,
  worldQuery,
} from "./agents/world.js";

const resultsQuery = new Query(fetchResults);

/** Returns the selected actor, or undefined if the world has a fixed turn order. */
const getActor = ({ actors }) =>
  actors?.includes(getSession().actor) ? getSession().actor : actors?.[0];

function buildRequest(parsedWorld) {
  const { mind, about: target } = resolveViewpoint(parsedWorld, getSession());
  const { model: preset, showsEveryStep } = state;
  const participants = {
    observer: mind.name,
    observerAgent: mind.agent,
    about: target,
    actor: getActor(parsedWorld),
  };
  return {
    source: getWorldSource(),
    world: parsedWorld.world,
    ...participants,
    preset,
    turns: getSession().turns,
    showsEveryStep,
  };
}

/** Applies the editor's draft, or repeats the request if the draft is already applied. */
function applyDraft() {
  if (getWorldDraft() !== getWorldSource()) getSession().source = getWorldDraft();
  else (worldQuery.error ? worldQuery : resultsQuery).reload();
}

/** Renders the turn controls. Without `results` (loading or failed), only undo is available. */
function renderTurnCard(parsedWorld, results) {
  const { turns } = getSession();
  const actor = getActor(parsedWorld);
  // Until the response arrives, the displayed moves belong to the previous turn and are ignored.
  const isCurrent = () =>
    resultsQuery.request.turns.length === turns.length && resultsQuery.request.actor === actor;
  const actorSelection = {
    actors: parsedWorld.actors,
    actor,
    onSelectActor: (agent) => (getSession().actor = agent),
  };
  const addTurn = (agent, action) => isCurrent() && turns.push(createTurn(agent, action));
  const lastTurn = turns.at(-1);
  const observeFeature = (feature, value) =>
    isCurrent() && (lastTurn.then = { ...lastTurn.then, [feature]: value });
  const renderUndoButton = (label, turnCount) =>
    renderButton(label, () => turns.splice(-turnCount), { disabled: !lastTurn });
  return renderCard(
    "What happens",
    results && [
      resultsQuery.request.actor
        ? renderFreeMoveInputs(actorSelection, results.crowd, addTurn)
        : renderMoveInputs(results.turn, addTurn),
      h("h3", {}, `As ${resultsQuery.request.observerAgent} sees things`),
      renderStateList(results.turn.state, lastTurn && observeFeature, results.crowd.state),
      results.crowd.state &&
        renderDetails("As things really are", false, renderFactList(results.crowd.state)),
    ],
    renderRow(
      renderUndoButton("Undo the last turn", 1),
      renderUndoButton("Start again", turns.length),
    ),
  );
}

function updateReaction(target, changes) {
  const lastTurn = getSession().turns.at(-1);
  lastTurn.reactions[target] = { ...getReaction(lastTurn, target), ...changes };
}

function renderReactionCard(target, results) {
  const { turns } = getSession();
  const { shown: expression, photo } = getReaction(turns.at(-1), target);
  const candidates = results
    ? getCandidateEmotions(Object.keys(results.prediction.emotions))
    : (expression?.among ?? BASIC_EMOTIONS);
  const otherReactingAgents = new Set(
    turns.flatMap(({ reactions }) =>
      Object.keys(reactions).filter(
        (agent) => agent !== target && (reactions[agent].shown || reactions[agent].photo),
      ),
    ),
  );
  return renderCard(
    `How ${target} reacts`,
    turns.length
      ? renderExpressionButtons(candidates, expression, (newExpression) =>
          updateReaction(target, { shown: newExpression }),
        )
      : renderHint("Make a move first."),
    expression &&
      (state.model
        ? renderHint("The paper's model takes an expression as certain.")
        : renderClaritySlider(expression)),
    photo && renderPortraitChip(photo, () => updateReaction(target, { photo: null })),
    otherReactingAgents.size > 0 &&
      renderHint(
        `What ${[...otherReactingAgents].join(" and ")} showed is kept, and counts while they are watched.`,
      ),
  );
}

function render() {
  const parsedWorld = loadWorld();
  resultsQuery.update(parsedWorld && buildRequest(parsedWorld));
  const results =
    resultsQuery.request?.source === getWorldSource() && parsedWorld && resultsQuery.value;
  const setShowsEveryStep = (isChecked) => (state.showsEveryStep = isChecked);
  const resultsPane = parsedWorld
    ? renderQueryPane(
        resultsQuery,
        (value, request) => renderResults(value, request, setShowsEveryStep),
        { onRetry: applyDraft },
      )
    : renderQueryPane(worldQuery, () => null, { onRetry: applyDraft });
  return renderColumns(
    [
      renderWorldCard(parsedWorld, applyDraft),
      parsedWorld && [
        renderTurnCard(parsedWorld, results),
        renderReactionCard(resolveViewpoint(parsedWorld, getSession()).about, results),
      ],
    ],
    resultsPane,
  );
}

/** Imports a world's `source`. With a `scenario`, the server sends the parsed world as `read`. */
function importFile({ scenario, source, read: parsedWorld }) {
  const session = saveCustomItem(state, { source, turns: [] });
  if (!scenario) return null;
  const { observer, about: target } = scenario.situation;
  Object.assign(session, { observer, about: target });
  session.turns = parseTurns(scenario, resolveViewpoint(parsedWorld, session).about);
  state.model = scenario.preset;
  return buildScenario(buildRequest(parsedWorld));
}

function getExportRequest() {
  if (!loadWorld()) return "Mend the world first.";
  const request = buildRequest(loadWorld());
  const { minds } = resultsQuery.value?.crowd ?? {};
  const scene = minds && { minds, watcher: request.observerAgent };
  return { verbs: ["explain", "predict"], scenario: buildScenario(request), scene };
}

async function receivePortrait(photo) {
  loadWorld();
  await worldQuery.finished;
  if (!loadWorld()) return "Mend the world in Agents first.";
  if (!getSession().turns.length) return "Make a move in Agents first.";
  updateReaction(resolveViewpoint(loadWorld(), getSession()).about, { photo });
}

/** This object defines the Agents view; `frame/router.js` describes its members. */
export const agentsView = {
  tabLabel: "Agents",
  title: "Reading a mind from a face",
  description:
    "An emotion gives away what someone wants and believes. Take turns in a small world, show an " +
    "expression, and watch one agent change its mind about another (Alfonso et al., 2015).",
  state,
  examples: EXAMPLES,
  applyExample({ world: worldName, ...session }) {
    [state.chosen, state.plays[worldName]] = [worldName, session];
  },
  render,
  importFile,
  getExportRequest,
  receivePortrait,
};

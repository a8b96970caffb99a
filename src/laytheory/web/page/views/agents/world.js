// This module holds the Agents view's state, and selects and edits the world and the viewpoint.

import { postJson, serverConfig } from "../../api.js";
import { renderButton, renderDropZone, renderField, renderSelect } from "../../controls.js";
import { getEditableItem, getSelectedCustomItem, renderItemMenu } from "../../custom_items.js";
import { dispatchFiles } from "../../frame/file_import.js";
import { renderEditor } from "../../inputs/editor.js";
import { createExpression } from "../../inputs/expressions.js";
import { renderCard, renderDetails, renderHint, renderRow } from "../../layout.js";
import { Query } from "../../query.js";
import { loadState } from "../../state.js";

/** Creates a turn in which `agent` performs `action`. */
export const createTurn = (agent, action, reactions = {}) => ({ agent, action, reactions });
const createFiringExample = (emotion) => ({
  world: "boss-worker",
  turns: [createTurn("boss", "fire", { worker: { shown: createExpression(emotion) } })],
});
export const EXAMPLES = {
  "A scowl at an offer": {
    world: "negotiation",
    turns: [createTurn("buyer", "offer 70", { seller: { shown: createExpression("anger") } })],
  },
  "Fired, and afraid": createFiringExample("fear"),
  "Fired, and glad": createFiringExample("joy"),
  "A false belief": { world: "cake", turns: [createTurn("Kim", "eat"), createTurn("Sam", "walk")] },
  "A shove in the tavern": { world: "tavern", turns: [createTurn("player", "shove_Finn")] },
};

// Each world has a session, in `plays` if it is built in and in `own` if it is custom. A session
// has `turns` and optionally `observer`, `about` (the observed agent) and `actor`. A custom world's
// session also has the applied `source` and the editor's `draft`.
const [DEFAULT_EXAMPLE] = Object.values(EXAMPLES);
export const state = loadState("agents", {
  own: {},
  chosen: DEFAULT_EXAMPLE.world,
  plays: { [DEFAULT_EXAMPLE.world]: { turns: DEFAULT_EXAMPLE.turns } },
  showsEveryStep: false,
});

/** Returns the selected world's session, creating an empty one if necessary. */
export const getSession = () =>
  getSelectedCustomItem(state) ?? (state.plays[state.chosen] ??= { turns: [] });

/** Returns the applied source text of the selected world. */
export const getWorldSource = () => getSession().source ?? serverConfig.worlds[state.chosen];

/** Returns the editor's text, which defaults to the applied source. */
export const getWorldDraft = () => getSession().draft ?? getWorldSource();

/** This query parses a world's source on the server. */
export const worldQuery = new Query((request) => postJson("world", request.source));

/** Requests parsing of the selected world, and returns the result, or null until it succeeds. */
export function loadWorld() {
  worldQuery.update({ source: getWorldSource() });
  return worldQuery.request?.source === getWorldSource() ? worldQuery.value : null;
}

/** Returns the observing `mind` and the agent it is `about`, replacing invalid selections. */
export function resolveViewpoint({ minds }, { observer, about: target }) {
  const mind =
    minds.find((candidate) => candidate.name === observer) ??
    minds.find((candidate) => candidate.agent === observer) ??
    minds.find((candidate) => candidate.models.length) ??
    minds[0];
  return { mind, about: mind.models.includes(target) ? target : (mind.models[0] ?? mind.agent) };
}

/** Returns the leading comment of a world file, without its "#" markers. */
const extractHeaderComment = (source) =>
  (source.match(/^(#.*\n)+/)?.[0] ?? "").replace(/^# ?/gm, "");

function renderViewpointInputs(parsedWorld) {
  const { mind, about: target } = resolveViewpoint(parsedWorld, getSession());
  const mindOptions = parsedWorld.minds.map(({ name, agent }) => [
    name,
    name === agent ? name : `${agent} (${name})`,
  ]);
  return [
    renderField(
      "Seen by",
      renderSelect(mindOptions, mind.name, (name) => (getSession().observer = name)),
    ),
    mind.models.length > 1 &&
      renderField(
        "Watching",
        renderSelect(mind.models, target, (agent) => (getSession().about = agent)),
      ),
  ];
}

/** Renders the world menu, the viewpoint inputs and the source editor. */
export function renderWorldCard(parsedWorld, onApplyDraft) {
  const builtInOptions = Object.keys(serverConfig.worlds).map((name) => [name, name]);
  const updateDraft = (draft) =>
    (getEditableItem(state, { ...getSession(), source: getWorldSource() }).draft = draft);
  const hasUnappliedDraft = getWorldDraft() !== getWorldSource();
  const errorLine = !hasUnappliedDraft && worldQuery.error?.line;
  return renderCard(
    "The world",
    renderItemMenu("World", state, builtInOptions, (name) => (state.chosen = name)),
    renderHint(extractHeaderComment(getWorldSource())),
    parsedWorld && renderViewpointInputs(parsedWorld),
    renderDetails(
      "Edit the world",
      hasUnappliedDraft || Boolean(worldQuery.error),
      renderEditor("The world file", getWorldDraft(), updateDraft, errorLine),
      renderRow(
        renderButton("Use this world", onApplyDraft, { class: "primary" }),
        hasUnappliedDraft && renderHint("Your changes are not in use yet."),
      ),
      renderDropZone("Or drop a world file", "YAML or JSON", {}, dispatchFiles),
    ),
  );
}

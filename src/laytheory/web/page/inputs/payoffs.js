// This module renders a game's payoff table, for selecting an outcome or for editing.

import { serverConfig } from "../api.js";
import {
  renderButton,
  renderField,
  renderNumberInput,
  renderRemoveButton,
  renderSelect,
  renderTextInput,
} from "../controls.js";
import { h } from "../dom.js";
import { createUniqueName, formatDollars } from "../format.js";
import { renderFieldGroup, renderHint } from "../layout.js";

const MOVE_ORDER_OPTIONS = [
  [null, "both at once"],
  ["player", "the player"],
  ["opponent", "the opponent"],
];

const renderHiddenText = (content) => h("span", { class: "visually-hidden" }, content);

function renderPayoffGrid(game, renderCell) {
  const corner = h("th", { class: "corner", scope: "col" }, "opponent →", h("br"), "player ↓");
  const columnHeaders = game.replies.map((name) => h("th", { scope: "col" }, name));
  const renderActionRow = (name, actionIndex) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, name),
      game.replies.map((_, replyIndex) => h("td", {}, renderCell(actionIndex, replyIndex))),
    );
  const table = h(
    "table",
    { class: "payoffs" },
    h("tr", {}, corner, columnHeaders),
    game.actions.map(renderActionRow),
  );
  return h("div", { class: "scrolls" }, table);
}

/** Renders a button per [actionIndex, replyIndex] outcome, disabled if `onSelect` is omitted. */
export function renderOutcomeTable(game, selectedOutcome, onSelect) {
  return renderPayoffGrid(game, (actionIndex, replyIndex) => {
    const [playerPayoff, opponentPayoff] = [game.own, game.other].map((payoffs) =>
      formatDollars(payoffs[actionIndex][replyIndex]),
    );
    // The accessible name comes from the content, so it always contains the visible text.
    const content = [
      renderHiddenText(`${game.actions[actionIndex]} against ${game.replies[replyIndex]}: `),
      h("strong", {}, playerPayoff),
      renderHiddenText(" and "),
      h("span", {}, opponentPayoff),
    ];
    return renderButton(content, () => onSelect([actionIndex, replyIndex]), {
      "aria-pressed": String(
        selectedOutcome?.[0] === actionIndex && selectedOutcome?.[1] === replyIndex,
      ),
      disabled: !onSelect,
    });
  });
}

/**
 * Renders inputs that mutate `game`. `onRemove(axis, index)` has axis 0 for rows, 1 for columns.
 */
export function renderGameEditor(game, onRemove) {
  const tables = [game.own, game.other];
  const rows = { axis: 0, side: "player", names: game.actions, lists: tables };
  const columns = { axis: 1, side: "opponent", names: game.replies, lists: tables.flat() };

  function renderActionInputs({ axis, side, names, lists }, addLabel, createEntry) {
    const renderNameInput = (name, index) => {
      const label = `${side}'s action ${index + 1}`;
      const removeAction = () => {
        for (const list of [names, ...lists]) list.splice(index, 1);
        onRemove(axis, index);
      };
      return h(
        "div",
        { class: "removable" },
        renderTextInput(name, (newName) => (names[index] = newName), {
          "aria-label": `The ${label}`,
        }),
        renderRemoveButton(`the ${label}`, removeAction, names.length < 2),
      );
    };
    const addAction = () => {
      names.push(createUniqueName("action", names, names.length + 1));
      for (const list of lists) list.push(createEntry());
    };
    const addButton = renderButton(addLabel, addAction, {
      disabled: names.length >= serverConfig.most_actions,
    });
    return renderFieldGroup(
      renderHint(`The ${side}'s actions`),
      names.map(renderNameInput),
      addButton,
    );
  }

  const renderCell = (actionIndex, replyIndex) =>
    ["Player", "Opponent"].map((side, index) =>
      renderNumberInput(
        tables[index][actionIndex][replyIndex],
        (payoff) => (tables[index][actionIndex][replyIndex] = payoff),
        {
          "aria-label": `${side}'s payoff in row ${actionIndex + 1}, column ${replyIndex + 1}`,
        },
      ),
    );
  return [
    renderPayoffGrid(game, renderCell),
    renderActionInputs(rows, "Add a row", () => game.replies.map(() => 0)),
    renderActionInputs(columns, "Add a column", () => 0),
    renderField(
      "First to move",
      renderSelect(MOVE_ORDER_OPTIONS, game.first, (first) => (game.first = first)),
    ),
  ];
}

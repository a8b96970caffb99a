// This module manages the user's custom wheels, games, worlds, events and studies.
//
// `state.own` maps names to custom items, and `state.chosen` names the selected item. Built-in
// items are copied on write, so only "Delete" discards an item.

import { renderButton, renderField, renderSelect } from "./controls.js";
import { h } from "./dom.js";
import { createUniqueName } from "./format.js";
import { cloneState } from "./state.js";

/** Returns the selected item if it is a custom one, and null otherwise. */
export const getSelectedCustomItem = ({ own, chosen }) =>
  Object.hasOwn(own, chosen) ? own[chosen] : null;

/** Adds `item` under a unique name, selects it and returns it. */
export function saveCustomItem(state, item) {
  state.chosen = createUniqueName("your own", Object.keys(state.own));
  state.own[state.chosen] = item;
  return item;
}

/** Returns the selected custom item, first saving a copy of `template` if none is selected. */
export const getEditableItem = (state, template) =>
  getSelectedCustomItem(state) ?? saveCustomItem(state, cloneState(template));

/** Renders a menu of `builtInOptions`, which are [name, label] pairs, and the custom items. */
export function renderItemMenu(
  label,
  state,
  builtInOptions,
  onSelect,
  formatLabel = (name) => name,
) {
  const customOptions = Object.entries(state.own).map(([name, item]) => [
    name,
    formatLabel(name, item),
  ]);
  const deleteSelectedItem = () => {
    if (!confirm(`Delete “${state.chosen}” from this page?`)) return;
    delete state.own[state.chosen];
    onSelect(builtInOptions[0][0]);
  };
  return h(
    "div",
    { class: "removable" },
    renderField(label, renderSelect([...builtInOptions, ...customOptions], state.chosen, onSelect)),
    getSelectedCustomItem(state) && renderButton("Delete", deleteSelectedItem),
  );
}

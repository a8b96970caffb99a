// This module renders the layout containers.

import { h } from "./dom.js";

/** Renders a section with `title` as its heading and accessible name. */
export const renderCard = (title, ...children) =>
  h("section", { class: "card", key: title, "aria-label": title }, h("h2", {}, title), children);

/** Renders a paragraph of help text. */
export const renderHint = (...children) => h("p", { class: "hint" }, children);

/** Renders a message that replaces absent content. */
export const renderEmptyState = (...children) => h("p", { class: "empty" }, children);

/** Renders `children` in a horizontal row. */
export const renderRow = (...children) => h("div", { class: "row" }, children);

/** Renders a vertical group of form fields. */
export const renderFieldGroup = (...children) => h("div", { class: "fields" }, children);

/** Renders `cards` side by side where the width allows. */
export const renderCardPair = (...cards) => h("div", { class: "pair" }, cards);

/** Renders the two-column layout of `controls` and `results`. */
export const renderColumns = (controls, results) =>
  h("div", { class: "columns" }, h("div", { class: "stack" }, controls), results);

/** Renders a collapsible field group. `isOpen` can expand it, but never collapses it. */
export const renderDetails = (summary, isOpen, ...children) =>
  h(
    "details",
    { open: isOpen, key: summary },
    h("summary", {}, summary),
    renderFieldGroup(children),
  );

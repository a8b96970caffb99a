// This module renders tables, including the collapsible data tables of charts.

import { h } from "./dom.js";

/** Renders a scrollable table in which the first cell of each row is its header. */
export function renderTable(name, header, rows) {
  const renderBodyRow = ([rowHeader, ...cells]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, rowHeader),
      cells.map((cell) => h("td", {}, cell)),
    );
  const headerRow = h(
    "tr",
    {},
    header.map((heading) => h("th", { scope: "col" }, heading)),
  );
  return h(
    "div",
    { class: "scrolls", tabindex: 0, role: "group", "aria-label": `${name}, as a table` },
    h(
      "table",
      { "aria-label": name },
      h("thead", {}, headerRow),
      h("tbody", {}, rows.map(renderBodyRow)),
    ),
  );
}

/** Renders a chart's data as a table that is initially collapsed. */
export function renderDataTable(name, header, rows) {
  const summary = h("summary", { "aria-label": `Show the numbers: ${name}` }, "Show the numbers");
  return h("details", { key: name }, summary, renderTable(name, header, rows));
}

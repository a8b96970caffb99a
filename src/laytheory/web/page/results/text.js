// This module renders the text of results: headlines, lists and notes.

import { serverConfig } from "../api.js";
import { h } from "../dom.js";

/** Renders `text` in a <strong> element. */
export const renderStrong = (text) => h("strong", {}, text);

/** Renders a result's summary sentence as a live region. */
export const renderHeadline = (...children) =>
  h("p", { class: "headline", role: "status" }, children);

/** Returns the `label` and `definition` of `name`, where `kind` is "appraisals" or "motives". */
export const getGlossaryEntry = (theory, kind, name) =>
  serverConfig.glossaries[theory]?.[kind][name] ?? { label: name, definition: "" };

/** Renders server messages as a list, with command-line flags replaced by control labels. */
export const renderMessageList = (messages) =>
  h(
    "ul",
    { class: "lines" },
    messages.map((message) => h("li", {}, message)),
  );

/** Renders the distinct notes of `results`, or nothing if there are none. */
export function renderNotes(...results) {
  const uniqueNotes = [...new Set(results.flatMap((result) => result?.notes ?? []))];
  const attributes = { class: "card notes", "aria-label": "Notes" };
  return (
    uniqueNotes.length > 0 &&
    h("section", attributes, h("h2", {}, "Notes"), renderMessageList(uniqueNotes))
  );
}

// This module renders a text editor with line numbers.

import { renderTextarea } from "../controls.js";
import { h } from "../dom.js";

/** Renders an editor for `text` that highlights `errorLine`, a one-based line number. */
export function renderEditor(label, text, onChange, errorLine) {
  const renderLineNumber = (_, index) =>
    h("span", { class: index + 1 === errorLine && "faulty" }, index + 1);
  const onscroll = ({ target }) => {
    target.previousSibling.scrollTop = target.scrollTop;
    return false;
  };
  return h(
    "div",
    { class: "editor" },
    h("div", { class: "gutter", "aria-hidden": "true" }, text.split("\n").map(renderLineNumber)),
    renderTextarea(text, onChange, { wrap: "off", "aria-label": label, onscroll }),
  );
}

// This module shows a notice above the view about the most recently opened file.

import { renderRemoveButton } from "../controls.js";
import { h, scheduleRender, scrollToAfterRender } from "../dom.js";
import { renderError } from "../query.js";
import { getCurrentViewName } from "./router.js";

let notice = null;
let pendingHandlerCount = 0;

/** Shows `text` above the current view, or clears the notice if `text` is null. */
export function showNotice(text, isError = false) {
  notice = text && { text, isError, viewName: getCurrentViewName() };
  if (text) scrollToAfterRender("#notice");
}

/** Wraps `handleFiles` so that the notice is busy while it runs and shows any error it throws. */
export const wrapFileHandler = (handleFiles) => async (files) => {
  showNotice(null);
  pendingHandlerCount += 1;
  try {
    await handleFiles(files);
  } catch (error) {
    showNotice(error.message, true);
  }
  pendingHandlerCount -= 1;
  scheduleRender();
};

/** Renders the status region, with the notice if it belongs to the current view. */
export function renderNotice() {
  const { text, isError } = notice?.viewName === getCurrentViewName() ? notice : {};
  const closeButton = renderRemoveButton("this message", () => showNotice(null));
  return h(
    "div",
    { id: "notice", role: "status", "aria-busy": String(pendingHandlerCount > 0) },
    text && [isError ? renderError(text) : h("p", { class: "card notes" }, text), closeButton],
  );
}

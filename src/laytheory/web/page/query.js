// This module tracks the latest response to a changing request and renders its status.

import { renderButton } from "./controls.js";
import { h, scheduleRender } from "./dom.js";
import { renderEmptyState } from "./layout.js";
import { cloneState, serializeState } from "./state.js";

/** Returns a comparison key for `request`, in which uploads are represented by their IDs. */
export const getRequestKey = (request) =>
  serializeState(request ?? null, (uploads) => [uploads].flat().map((upload) => upload.id));

/**
 * A query runs one `load(request, signal)` at a time. A new request waits for the running load, or
 * aborts it if `isAbortable` is set. `request`, `value` and `error` always describe the last
 * completed load, so render from them together rather than from the view's state.
 */
export class Query {
  request = null;
  value = null;
  error = null;
  /** This promise resolves when the latest request has completed. */
  finished = Promise.resolve();
  #latestRequest = null;
  #isOutdated = false;
  #abortController = null;

  constructor(load, { isAbortable = false, loadingMessage = "Working…" } = {}) {
    Object.assign(this, { load, isAbortable, loadingMessage });
  }

  get isBusy() {
    return this.#abortController !== null;
  }

  /** Submits `request` if it differs from the latest one. A falsy request clears the result. */
  update(request) {
    if (getRequestKey(request || null) !== getRequestKey(this.#latestRequest))
      this.submit(request || null);
    return this;
  }

  /** Submits `request` even if it equals the latest one. */
  submit(request) {
    this.#latestRequest = cloneState(request);
    this.reload();
  }

  reload() {
    this.#isOutdated = true;
    if (!this.isBusy) this.finished = this.#processRequests();
    else if (this.isAbortable) this.abort();
  }

  abort() {
    this.#abortController?.abort();
  }

  async #processRequests() {
    while (this.#isOutdated) {
      const request = this.#latestRequest;
      [this.#isOutdated, this.#abortController] = [false, new AbortController()];
      try {
        const value = request && (await this.load(request, this.#abortController.signal));
        Object.assign(this, { request, value, error: null });
      } catch (error) {
        if (!this.#isOutdated) Object.assign(this, { request, value: null, error });
      }
      scheduleRender();
    }
    this.#abortController = null;
  }
}

/** Renders an error message followed by the buttons in `actions`. */
export const renderError = (message, ...actions) =>
  h("div", { class: "error" }, h("p", {}, message), actions);

/** Renders a query's progress, error, `placeholder`, or result by `renderValue(value, request)`. */
export function renderQueryPane(
  query,
  renderValue,
  { placeholder, onRetry = () => query.reload(), id } = {},
) {
  const { request, value, error, isAbortable } = query;
  const retryButton = renderButton("Try again", onRetry);
  const wasAborted = error?.name === "AbortError";
  return h(
    "div",
    { id, class: isAbortable ? "pane" : "pane live", "aria-busy": String(query.isBusy) },
    h(
      "div",
      { class: "waiting" },
      h("span", { class: "spin" }),
      query.loadingMessage,
      isAbortable && renderButton("Stop", () => query.abort()),
    ),
    h("div", { role: "alert" }, error && !wasAborted && renderError(error.message, retryButton)),
    h(
      "div",
      { class: "stack content" },
      value && renderValue(value, request),
      wasAborted && renderEmptyState("Stopped. ", retryButton),
      !value && !error && !query.isBusy && placeholder,
    ),
  );
}

// This module renders the application frame: tabs, title, examples, toolbar and footer.

import { renderButton, renderFileInput, renderRadioGroup } from "./controls.js";
import { h, mountApp, scheduleRender } from "./dom.js";
import { openExportDialog, renderExportDialog } from "./frame/export_dialog.js";
import { dispatchFiles } from "./frame/file_import.js";
import { renderNotice } from "./frame/notice.js";
import { getCurrentViewName, views } from "./frame/router.js";
import { renderRow } from "./layout.js";
import { renderError } from "./query.js";
import { clearStorageAndReload, cloneState, saveStates } from "./state.js";
import { agentsView } from "./views/agents.js";
import { dataView } from "./views/data.js";
import { eventView } from "./views/event.js";
import { gameView } from "./views/game.js";
import { photoView } from "./views/photo.js";
import { wheelView } from "./views/wheel.js";

const VIEWS_BY_NAME = {
  wheel: wheelView,
  event: eventView,
  game: gameView,
  agents: agentsView,
  photo: photoView,
  data: dataView,
};
for (const [name, view] of Object.entries(VIEWS_BY_NAME)) views.set(name, view);

const PRESETS = [
  [undefined, "Default model"],
  ["paper", "Paper's model"],
];

function renderHeader(currentViewName) {
  const renderLink = ([name, { tabLabel }]) =>
    h("a", { href: `#${name}`, "aria-current": name === currentViewName && "page" }, tabLabel);
  const icon = h("img", { src: "page/icon.svg", alt: "", width: 28, height: 28 });
  return h(
    "header",
    {},
    h("p", { class: "brand" }, icon, "laytheory"),
    h("nav", { "aria-label": "Views" }, [...views].map(renderLink)),
  );
}

function renderHeading(view) {
  const { title, description, state, examples = {}, models = PRESETS } = view;
  const { selectModel = (model) => (state.model = model) } = view;
  const exampleButtons = Object.entries(examples).map(([text, example]) =>
    renderButton(text, () => view.applyExample(cloneState(example)), { class: "chip" }),
  );
  const toolbar = renderRow(
    renderRadioGroup("Model", models, state.model, selectModel),
    renderRow(
      h(
        "label",
        { class: "file" },
        "Open",
        renderFileInput("Open an exported file", {}, dispatchFiles),
      ),
      renderButton("Export", () => openExportDialog(view.getExportRequest())),
    ),
  );
  return [
    h("div", { class: "title" }, h("h1", { tabindex: -1 }, title), toolbar),
    h("p", { class: "lead" }, description),
    exampleButtons.length > 0 && h("div", { class: "row examples" }, "Try", exampleButtons),
  ];
}

/**
 * Renders the view, or a reset button if it throws, because a stored state that fails to render
 * would fail again on every reload.
 */
function renderViewBody(name) {
  try {
    return views.get(name).render();
  } catch (error) {
    reportError(error);
    const resetButton = renderButton("Forget this view's work, and reload", () =>
      clearStorageAndReload(name),
    );
    return renderError(`This view cannot be drawn: ${error.message}`, resetButton);
  }
}

function renderFooter() {
  const confirmClearStorage = () =>
    confirm("Forget everything that you have typed here?") && clearStorageAndReload();
  return h(
    "footer",
    {},
    "Results are what an observer would judge, never a measurement of what someone feels. ",
    "Nothing that you enter leaves this machine. This browser keeps what you type, but no ",
    "ratings or photographs. ",
    renderButton("Forget my work", confirmClearStorage, { class: "link" }),
    " · ",
    h("a", { href: "openapi.json", target: "_blank" }, "HTTP API"),
  );
}

mountApp(document.body, () => {
  const name = getCurrentViewName();
  const view = views.get(name);
  document.title = `${view.tabLabel} · laytheory`;
  saveStates();
  const main = h("main", { key: name }, renderHeading(view), renderNotice(), renderViewBody(name));
  return [renderHeader(name), main, renderFooter(), renderExportDialog()];
});

// By default, the browser navigates to a file that is dropped outside a drop zone.
for (const eventType of ["dragover", "drop"]) {
  addEventListener(eventType, (event) => {
    if (event.target.type === "file" || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (eventType === "drop")
      (views.get(getCurrentViewName()).handleDrop ?? dispatchFiles)([...event.dataTransfer.files]);
  });
}
addEventListener("hashchange", () => {
  scheduleRender();
  queueMicrotask(() => document.querySelector("h1").focus({ preventScroll: true }));
});

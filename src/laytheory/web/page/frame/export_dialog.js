// This module implements the dialog that exports a view as a scenario file, a command or Python.

import { postJson } from "../api.js";
import { downloadFile, renderButton } from "../controls.js";
import { h } from "../dom.js";
import { renderCard, renderEmptyState, renderHint, renderRow } from "../layout.js";
import { Query, renderQueryPane } from "../query.js";
import { serializeState } from "../state.js";

const EXPORT_FORMATS = [
  ["yaml", "As a scenario file", "scenario.yaml"],
  ["command", "As a command", "command.sh"],
  ["python", "As Python", "scenario.py"],
];

let dialogState = null;

/** Opens the dialog for `exportRequest`: an /api/export body, or a message if there is none. */
export function openExportDialog(exportRequest) {
  const query = new Query((body) => postJson("export", body));
  if (typeof exportRequest === "string")
    return (dialogState = { query, unavailableMessage: exportRequest });
  const fileNames = new Set((exportRequest.fit ?? exportRequest.perceive)?.files);
  const toFileReference = (uploads) => {
    for (const upload of [uploads].flat()) fileNames.add(upload.name);
    return Array.isArray(uploads) ? uploads.map((upload) => upload.name) : uploads.pathReference;
  };
  dialogState = {
    query: query.update(serializeState(exportRequest, toFileReference)),
    fileNames: [...fileNames],
  };
}

function renderListing(title, fileName, content) {
  const copyToClipboard = async () => {
    await navigator.clipboard.writeText(content);
    if (dialogState) dialogState.copiedFileName = fileName;
  };
  return renderCard(
    title,
    h("pre", { tabindex: 0, role: "group", "aria-label": fileName }, content),
    renderRow(
      renderButton(`Download ${fileName}`, () => downloadFile(fileName, content), {
        class: "primary",
      }),
      renderButton(dialogState.copiedFileName === fileName ? "Copied" : "Copy", copyToClipboard),
    ),
  );
}

/** Renders the modal export dialog, or returns null if it is closed. */
export function renderExportDialog() {
  if (!dialogState) return null;
  const { query, fileNames, unavailableMessage } = dialogState;
  const renderListings = (listings) => [
    fileNames.length > 0 &&
      renderHint(`Save these in the folder that has ${fileNames.join(", ")}.`),
    EXPORT_FORMATS.map(
      ([format, title, fileName]) =>
        listings[format] && renderListing(title, fileName, listings[format]),
    ),
  ];
  const closeDialog = () => {
    document.querySelector("dialog").close();
    dialogState = null;
  };
  return h(
    "dialog",
    {
      "aria-label": "Export",
      oncancel: closeDialog,
      afterRender: (dialog) => dialog.open || dialog.showModal(),
    },
    h(
      "div",
      { class: "title" },
      h("h2", {}, "Take this with you"),
      renderButton("Close", closeDialog),
    ),
    renderQueryPane(query, renderListings, { placeholder: renderEmptyState(unavailableMessage) }),
  );
}

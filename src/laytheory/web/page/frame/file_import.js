// This module imports an exported file into the view that exported it.

import { postForm, readFiles } from "../api.js";
import { cloneState } from "../state.js";
import { showNotice, wrapFileHandler } from "./notice.js";
import { navigateToView, views } from "./router.js";

const EXPORTED_NAME_PATTERN = /\.(ya?ml|py|sh)$/i;
const EXPORTED_JSON_PATTERN = /^\s*\{\s*"(format"\s*:\s*"laytheory|theory"\s*:)/;

/** Returns whether `file` looks like a laytheory export rather than ratings or an image. */
export const isExportedFile = async (file) =>
  EXPORTED_NAME_PATTERN.test(file.name) ||
  EXPORTED_JSON_PATTERN.test(await file.slice(0, 200).text().catch(String));

/** Returns `values`, a number or nested array, and throws unless every number is finite. */
export function requireFiniteNumbers(values) {
  if (![values].flat(2).every(Number.isFinite)) throw new Error("It needs plain numbers.");
  return values;
}

/** Returns the key paths in `expected` that are missing or different in `actual`. */
function findDifferingPaths(expected, actual, path = []) {
  if (expected == null || expected.length === 0) return [];
  if (typeof expected !== "object") {
    const isEqual = String(expected) === String(actual) || Math.abs(expected - actual) < 1e-9;
    return isEqual ? [] : [path.join(" > ")];
  }
  if (!actual || typeof actual !== "object") return [path.join(" > ")];
  if (Array.isArray(expected) && typeof expected[0] === "object" && Array.isArray(actual)) {
    // Arrays of objects, such as cues, are compared regardless of order.
    const hasMatch = (item) =>
      actual.some((candidate) => !findDifferingPaths(item, candidate).length);
    return expected.flatMap((item, index) =>
      hasMatch(item)
        ? []
        : findDifferingPaths(item, actual[index] ?? {}, [...path, `item ${index + 1}`]),
    );
  }
  if (Array.isArray(expected))
    return findDifferingPaths({ ...expected }, actual).length ? [path.join(" > ")] : [];
  return Object.entries(expected).flatMap(([key, value]) =>
    findDifferingPaths(value, actual[key], [...path, key]),
  );
}

function importIntoView(view, importedFile) {
  const previousState = cloneState(view.state);
  try {
    const displayedScenario = view.importFile(importedFile);
    view.render();
    return displayedScenario;
  } catch (error) {
    for (const key of Object.keys(view.state)) delete view.state[key];
    Object.assign(view.state, previousState);
    const reason = error instanceof TypeError ? "" : ` ${error.message}`;
    throw new Error(
      `The page cannot show ${importedFile.name}.${reason} Give it to the laytheory command.`,
    );
  }
}

/** Imports `file` into its view, and lists in a notice whatever the view omitted or changed. */
export async function importExportedFile(file) {
  const importedFile = {
    ...(await postForm("open", { file: await readFiles([file]) })),
    name: file.name,
  };
  const displayedScenario = importIntoView(views.get(importedFile.view), importedFile);
  navigateToView(importedFile.view);
  const differingPaths = importedFile.scenario
    ? findDifferingPaths(importedFile.scenario, displayedScenario)
    : [];
  if (!differingPaths.length) return;
  const hasOmittedPhoto = differingPaths.some((path) => path.includes("photo"));
  showNotice(
    `${file.name} is open, but the page has left out or changed: ${differingPaths.join("; ")}.` +
      (hasOmittedPhoto ? " A picture is not in the file: send it again from Photo." : ""),
  );
}

/** Routes ratings and images to the view that accepts them, and imports any other file. */
export const dispatchFiles = wrapFileHandler(async (files) => {
  const [viewName, view] =
    [...views].find(([, candidate]) => candidate.acceptsFile?.(files[0])) ?? [];
  if (!view || (await isExportedFile(files[0]))) return importExportedFile(files[0]);
  navigateToView(viewName);
  await view.handleDrop(files);
});

// This module holds the view registry, which `main.js` fills, and routes by the URL fragment.
//
// A view has `tabLabel`, `title`, `description`, `state`, `render()`, `getExportRequest()` and its
// inverse, `importFile(importedFile)`. Its optional members are `examples` with
// `applyExample(example)`, `models` with `selectModel(model)`, `acceptsFile(file)` with
// `handleDrop(files)`, and `receivePortrait(portrait)`, which returns a message if it fails.

import { scheduleRender } from "../dom.js";

/** This map holds the views by name, in tab order. */
export const views = new Map();

/** Returns the view name in the URL fragment, or the first view's name if it is unknown. */
export function getCurrentViewName() {
  const viewName = location.hash.slice(1);
  return views.has(viewName) ? viewName : [...views.keys()][0];
}

/** Makes `viewName` the current view. */
export function navigateToView(viewName) {
  location.hash = viewName;
  scheduleRender();
}

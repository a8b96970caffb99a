// This module persists each view's state in browser storage, excluding uploads.
//
// A state is one plain object that the view's handlers mutate and its `render` reads. Its keys are
// a released storage format, so they must not be renamed.

const STORAGE_KEY_PREFIX = "laytheory 1 ";
const statesByView = new Map();
let uploadCount = 0;
let isClearingStorage = false;

/** Represents a rating file or a photograph, which is held in memory and never stored. */
export class Upload {
  id = ++uploadCount;

  constructor(name) {
    this.name = name;
  }
}

/** Holds an in-memory copy of a file's bytes. */
export class UploadedFile extends Upload {
  /** Copies the bytes immediately, because browsers refuse to read a file that changes later. */
  static async fromFile(file) {
    return new UploadedFile(file.name, await file.arrayBuffer());
  }

  constructor(name, content) {
    super(name);
    this.file = new File([content], name);
  }
}

/** Returns a deep copy of `value` that shares its `Upload` instances. */
export function cloneState(value) {
  if (Array.isArray(value)) return value.map(cloneState);
  if (!value || typeof value !== "object" || value instanceof Upload) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, cloneState(child)]));
}

/** Serializes `data` to JSON, passing each upload or array of uploads to `replaceUpload`. */
export const serializeState = (data, replaceUpload) =>
  JSON.stringify(data, function (key, value) {
    const rawValue = this[key];
    return (Array.isArray(rawValue) ? rawValue[0] : rawValue) instanceof Upload
      ? replaceUpload(rawValue)
      : value;
  });

/** Loads and registers a view's state, preferring this tab's copy to the latest of any tab. */
export function loadState(viewName, initialState) {
  const state = cloneState(initialState);
  try {
    const key = STORAGE_KEY_PREFIX + viewName;
    Object.assign(state, JSON.parse(sessionStorage.getItem(key) ?? localStorage.getItem(key)));
  } catch {
    // Storage is unavailable, so the initial state applies. `saveStates` detects this separately.
  }
  statesByView.set(viewName, { state, savedJson: JSON.stringify(state) });
  return state;
}

/** Stores every changed state and returns whether leaving the page would lose nothing. */
export function saveStates() {
  let isComplete = true;
  const markIncomplete = () => void (isComplete = false);
  for (const [viewName, entry] of statesByView) {
    const json = serializeState(entry.state, markIncomplete);
    if (json === entry.savedJson || isClearingStorage) continue;
    try {
      for (const storage of [sessionStorage, localStorage])
        storage.setItem(STORAGE_KEY_PREFIX + viewName, json);
      entry.savedJson = json;
    } catch {
      // Storage is full or unavailable.
      markIncomplete();
    }
  }
  return isComplete;
}

/** Removes the stored state of `onlyViewName`, or of all views by default, and reloads the page. */
export function clearStorageAndReload(onlyViewName) {
  isClearingStorage = true;
  for (const viewName of onlyViewName ? [onlyViewName] : statesByView.keys()) {
    for (const storage of [sessionStorage, localStorage])
      storage.removeItem(STORAGE_KEY_PREFIX + viewName);
  }
  location.reload();
}

addEventListener("beforeunload", (event) => {
  if (!isClearingStorage && !saveStates()) event.preventDefault();
});

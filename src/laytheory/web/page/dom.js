// This module is a minimal virtual DOM: `h` creates virtual nodes and `mountApp` renders them.
//
// Elements are patched rather than replaced, so a render never interrupts a click, a drag or text
// entry. Strings always become text nodes, so user input cannot inject markup.

const HTML_NAMESPACE = "http://www.w3.org/1999/xhtml";
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const FOCUSABLE_SELECTOR =
  "a[href], :is(button, input, select, textarea):enabled, summary, [tabindex]";

/**
 * Creates a virtual HTML node, as in hyperscript. `attributes` also accepts:
 * - `on…` event handlers, each of which triggers a render unless it returns false;
 * - `key`, which distinguishes different elements at the same position;
 * - `afterRender`, which receives the DOM element after each render.
 */
export const h = (tag, attributes = {}, ...children) => ({
  namespace: HTML_NAMESPACE,
  tag,
  attributes,
  children,
});

/** Creates a virtual SVG node from the same arguments as `h`. */
export const svg = (...args) => ({ ...h(...args), namespace: SVG_NAMESPACE });

const attributesByElement = new WeakMap();
const childNodesByElement = new WeakMap();

/**
 * Flattens nested children to [path, child] pairs. An omitted child keeps its index, so the paths
 * of its siblings are stable.
 */
function flattenChildren(children, path = "") {
  return children.flatMap((child, index) => {
    if (Array.isArray(child)) return flattenChildren(child, `${path}${index}.`);
    return child || child === 0 ? [[`${path}${index}`, child]] : [];
  });
}

function patchChildren(parent, children, afterRenderCallbacks) {
  const [oldNodes, newNodes] = [childNodesByElement.get(parent) ?? new Map(), new Map()];
  let previousSibling = null;
  for (const [path, child] of flattenChildren(children)) {
    const key = [path, child.tag, child.attributes?.type, child.attributes?.key].join(" ");
    let node = oldNodes.get(key);
    if (!node) {
      node = child.tag ? document.createElementNS(child.namespace, child.tag) : new Text();
      if (previousSibling) previousSibling.after(node);
      else parent.prepend(node);
    }
    if (child.tag) patchElement(node, child, afterRenderCallbacks);
    else if (node.data !== String(child)) node.data = child;
    newNodes.set(key, node);
    previousSibling = node;
  }
  for (const [key, node] of oldNodes) if (!newNodes.has(key)) node.remove();
  childNodesByElement.set(parent, newNodes);
}

function patchElement(
  element,
  { attributes: { key, afterRender, value, ...attributes }, children },
  afterRenderCallbacks,
) {
  const { value: oldValue, ...oldAttributes } = attributesByElement.get(element) ?? {};
  for (const name of Object.keys({ ...oldAttributes, ...attributes })) {
    const attributeValue = attributes[name];
    if (name.startsWith("on"))
      element[name] = attributeValue ? wrapEventHandler(attributeValue) : null;
    else if (name === "checked" || name === "selected") element[name] = Boolean(attributeValue);
    else if (attributeValue === oldAttributes[name]) continue;
    else if (attributeValue !== false && attributeValue != null)
      element.setAttribute(name, attributeValue === true ? "" : attributeValue);
    // A render never removes `open`, so only the user collapses a <details> element.
    else if (name !== "open") element.removeAttribute(name);
  }
  // Partial input, such as "1.0" while typing "1.05", must not be overwritten.
  const isValueDisplayed = element.value === value || element.valueAsNumber === value;
  if (value !== oldValue && !isValueDisplayed) element.value = value ?? "";
  attributesByElement.set(element, { ...attributes, value });
  patchChildren(element, children, afterRenderCallbacks);
  if (afterRender) afterRenderCallbacks.push(() => afterRender(element));
}

const wrapEventHandler = (handler) => (event) => {
  const result = handler(event);
  if (result !== false) scheduleRender();
  if (result instanceof Promise) result.finally(scheduleRender);
};

let renderApp = () => {};
let isRenderScheduled = false;
let scrollTargetSelector = null;

/** Schedules a render in a microtask, unless one is already scheduled. */
export function scheduleRender() {
  if (!isRenderScheduled) queueMicrotask(renderApp);
  isRenderScheduled = true;
}

/** Schedules a render, after which the first match of `selector` is scrolled into view. */
export function scrollToAfterRender(selector) {
  scrollTargetSelector = selector;
  scheduleRender();
}

/** Keeps the children of `root` synchronized with the virtual nodes that `renderRoot` returns. */
export function mountApp(root, renderRoot) {
  root.replaceChildren();
  renderApp = () => {
    isRenderScheduled = false;
    const getFocusableElements = () => [...root.querySelectorAll(FOCUSABLE_SELECTOR)];
    const [focusedElement, afterRenderCallbacks] = [document.activeElement, []];
    const focusIndex = getFocusableElements().indexOf(focusedElement);
    patchChildren(root, [renderRoot()], afterRenderCallbacks);
    // If the focused element was removed, the element now at its index receives the focus.
    if (focusIndex >= 0 && !focusedElement.isConnected)
      getFocusableElements()[focusIndex]?.focus({ preventScroll: true });
    for (const callback of afterRenderCallbacks) callback();
    if (scrollTargetSelector)
      root.querySelector(scrollTargetSelector)?.scrollIntoView({ block: "nearest" });
    scrollTargetSelector = null;
  };
  scheduleRender();
}

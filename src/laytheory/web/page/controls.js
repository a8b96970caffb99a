// This module renders labeled native inputs, which support keyboards and screen readers by default.

import { h } from "./dom.js";

const normalizeOptions = (options) =>
  options.map((option) => (Array.isArray(option) ? option : [option, String(option)]));

/** Renders `input` with `label` as both its visible label and its accessible name. */
export function renderField(label, input) {
  const labeledInput = { ...input, attributes: { ...input.attributes, "aria-label": label } };
  return h("label", { class: "field" }, h("span", {}, label), labeledInput);
}

/** Renders a button that does not submit its form. */
export const renderButton = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

/** Wraps `onClick` so that a button ignores the end of a double click on the one it replaced. */
export const ignoreRepeatClicks = (onClick) => (event) => event.detail < 2 && onClick();

/** Renders a "×" button whose accessible name is "Remove" followed by `itemName`. */
export const renderRemoveButton = (itemName, onClick, disabled = false) =>
  renderButton("×", ignoreRepeatClicks(onClick), {
    class: "remove",
    "aria-label": `Remove ${itemName}`,
    disabled,
  });

/** Renders a drop-down list of `options`, which are values or [value, label] pairs. */
export function renderSelect(options, selectedValue, onChange, attributes = {}) {
  const entries = normalizeOptions(options);
  return h(
    "select",
    { onchange: (event) => onChange(entries[event.target.selectedIndex][0]), ...attributes },
    entries.map(([value, label]) => h("option", { selected: value === selectedValue }, label)),
  );
}

/** Renders a segmented radio group of `options`, which are values or [value, label] pairs. */
export function renderRadioGroup(name, options, selectedValue, onChange) {
  const renderRadio = (value) =>
    h("input", {
      type: "radio",
      name,
      checked: value === selectedValue,
      onchange: () => onChange(value),
    });
  return h(
    "div",
    { class: "segmented", role: "radiogroup", "aria-label": name },
    normalizeOptions(options).map(([value, label]) =>
      h("label", {}, renderRadio(value), h("span", {}, label)),
    ),
  );
}

/** Renders a labeled checkbox that passes its checked state to `onChange`. */
export function renderCheckbox(label, checked, onChange) {
  const onchange = ({ target }) => void onChange(target.checked);
  return h("label", { class: "check" }, h("input", { type: "checkbox", checked, onchange }), label);
}

const NO_AUTOCORRECT_ATTRIBUTES = { spellcheck: "false", autocapitalize: "off" };

/** Renders a text input that calls `onChange` on every keystroke. */
export const renderTextInput = (value, onChange, attributes = {}) =>
  h("input", {
    type: "text",
    value,
    ...NO_AUTOCORRECT_ATTRIBUTES,
    oninput: ({ target }) => onChange(target.value),
    ...attributes,
  });

/** Renders a text input that calls `onChange` with the trimmed text only on blur or Enter. */
export const renderLazyTextInput = (value, onChange, attributes = {}) =>
  renderTextInput(value, null, {
    oninput: null,
    onchange: ({ target }) => onChange(target.value.trim()),
    ...attributes,
  });

/** Renders a multiline text input that calls `onChange` on every keystroke. */
export const renderTextarea = (value, onChange, attributes = {}) =>
  h("textarea", {
    value,
    ...NO_AUTOCORRECT_ATTRIBUTES,
    oninput: ({ target }) => onChange(target.value),
    ...attributes,
  });

/** Renders a number input that reports only valid numbers and restores the last one on blur. */
export function renderNumberInput(value, onChange, attributes = {}) {
  const oninput = ({ target }) => target.validity.valid && onChange(target.valueAsNumber);
  const onblur = ({ target }) => void (target.value = value);
  const constraints = { type: "number", step: "any", required: true };
  // The stylesheet computes the input's width from this character count.
  const style = `--letters: ${String(value).length}`;
  return h("input", { ...constraints, style, value, oninput, onblur, ...attributes });
}

/** Renders a range input with `label` as its accessible name only. */
export const renderRangeInput = (label, attributes, onChange) =>
  h("input", {
    type: "range",
    "aria-label": label,
    oninput: ({ target }) => onChange(target.valueAsNumber),
    ...attributes,
  });

/** Renders a range input with a visible label and its formatted value. */
export function renderSlider(label, { formatValue = String, ...rangeAttributes }, onChange) {
  const valueText = formatValue(rangeAttributes.value);
  return h(
    "label",
    { class: "slider" },
    h("span", {}, label),
    renderRangeInput(label, { ...rangeAttributes, "aria-valuetext": valueText }, onChange),
    h("span", { class: "figure", "aria-hidden": "true" }, valueText),
  );
}

/** Renders a slider that is restricted to `allowedValues`. */
export function renderDiscreteSlider(label, allowedValues, value, formatValue, onChange) {
  const rangeAttributes = {
    min: 0,
    max: allowedValues.length - 1,
    value: allowedValues.indexOf(value),
  };
  return renderSlider(
    label,
    { ...rangeAttributes, formatValue: (index) => formatValue(allowedValues[index]) },
    (index) => onChange(allowedValues[index]),
  );
}

/** Renders a file input that passes a nonempty array of files to `onFiles`. */
export function renderFileInput(label, attributes, onFiles) {
  const onchange = ({ target }) => {
    const files = [...target.files];
    // Clearing the value lets the user select the same file again after editing it.
    target.value = "";
    return files.length > 0 && onFiles(files);
  };
  return h("input", { type: "file", "aria-label": label, onchange, ...attributes });
}

/** Renders a drop zone. A file input covers it, so the browser handles drops natively. */
export const renderDropZone = (label, description, attributes, onFiles) =>
  h(
    "label",
    { class: "drop" },
    h("strong", {}, label),
    h("span", {}, description),
    renderFileInput(label, attributes, onFiles),
  );

let dragStart = null;

/** Creates pointer handlers that call `onMove` and `onEnd` with (point, start) in SVG units. */
export function createDragHandlers(onMove, onEnd = () => {}) {
  const getSvgPoint = ({ clientX, clientY, currentTarget }) =>
    new DOMPoint(clientX, clientY).matrixTransform(currentTarget.getScreenCTM().inverse());
  return {
    onpointerdown(event) {
      event.currentTarget.setPointerCapture(event.pointerId);
      dragStart = getSvgPoint(event);
      onMove(dragStart, dragStart);
    },
    onpointermove: (event) => dragStart !== null && onMove(getSvgPoint(event), dragStart),
    onpointerup: (event) => dragStart !== null && onEnd(getSvgPoint(event), dragStart),
    onlostpointercapture: () => (dragStart = null),
  };
}

/** Starts a browser download of `content` as `fileName`. */
export function downloadFile(fileName, content) {
  const href = URL.createObjectURL(new Blob([content]));
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

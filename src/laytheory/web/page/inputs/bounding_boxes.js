// This module renders an image with a bounding box around each person.

import { createDragHandlers } from "../controls.js";
import { h, svg } from "../dom.js";
import { clamp } from "../format.js";

// This is a fraction of the image width. A smaller drag counts as a click.
const MIN_BOX_SIZE = 0.03;

const renderRectangle = ([x, y, right, bottom], className) =>
  svg("rect", { x, y, width: right - x, height: bottom - y, class: className });

/** Returns the area of a [left, top, right, bottom] box. */
export const getBoxArea = ([left, top, right, bottom]) => (right - left) * (bottom - top);

// This holds the box that is being dragged, if any.
let draftBox = null;

/** Renders an image on which a click calls `onSelect(index)` and a drag calls `onDraw(box)`. */
export function renderImageWithBoxes(
  name,
  { preview, size },
  boxes,
  selectedIndex,
  { onSelect, onDraw },
) {
  const [width, height] = size;
  const renderLabel = (box, index) => {
    const fontSize = width / 24;
    const attributes = { x: box[0] + fontSize / 4, y: box[1] + fontSize, "font-size": fontSize };
    return svg("text", attributes, String(index + 1));
  };
  const createBox = (a, b) =>
    [Math.min, Math.max].flatMap((pickExtreme) => [
      Math.round(clamp(pickExtreme(a.x, b.x), 0, width)),
      Math.round(clamp(pickExtreme(a.y, b.y), 0, height)),
    ]);

  function finishDrag(end, start) {
    draftBox = null;
    const box = createBox(start, end);
    if (Math.min(box[2] - box[0], box[3] - box[1]) > MIN_BOX_SIZE * width) return onDraw(box);
    const hitBoxes = boxes.filter(
      ([x1, y1, x2, y2]) => x1 <= end.x && end.x <= x2 && y1 <= end.y && end.y <= y2,
    );
    if (hitBoxes.length)
      onSelect(boxes.indexOf(hitBoxes.sort((a, b) => getBoxArea(a) - getBoxArea(b))[0]));
  }

  const handlers = createDragHandlers(
    (end, start) => (draftBox = createBox(start, end)),
    finishDrag,
  );
  const overlay = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true", ...handlers },
    boxes.map((box, index) => [
      renderRectangle(box, "shadow"),
      renderRectangle(box, index === selectedIndex && "chosen"),
      boxes.length > 1 && renderLabel(box, index),
    ]),
    draftBox && renderRectangle(draftBox, "chosen"),
  );
  const style = `aspect-ratio: ${width} / ${height}; max-width: ${(70 * width) / height}vh`;
  return h("div", { class: "picture", style }, h("img", { src: preview, alt: name }), overlay);
}

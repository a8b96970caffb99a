// This module renders a prize wheel whose pointer responds to dragging and to the arrow keys.

import { createDragHandlers } from "../controls.js";
import { svg } from "../dom.js";
import { clamp, formatDollars } from "../format.js";

const RADIUS = 100;
// This approximates the width of one character of a label.
const CHARACTER_WIDTH_EM = 0.64;
const SLICE_COLORS = ["#A6D4F2", "#F6D186", "#9FDBCA", "#EBC3D9", "#F7F0A0", "#F2B891", "#D5DAE0"];
const ANGLE_STEP_BY_KEY = {
  ArrowRight: 0.01,
  ArrowUp: 0.01,
  ArrowLeft: -0.01,
  ArrowDown: -0.01,
  PageUp: 0.1,
  PageDown: -0.1,
};

/** Returns the fill color of the slice at `sliceIndex`. */
export const getSliceColor = (sliceIndex) => SLICE_COLORS[sliceIndex % SLICE_COLORS.length];

/** Converts polar coordinates to [x, y]. Angles run clockwise from the top, from 0 to 1. */
const toCartesian = (angle, radius) => [
  radius * Math.sin(2 * Math.PI * angle),
  -radius * Math.cos(2 * Math.PI * angle),
];

/** Renders `text` horizontally if it fits, and otherwise radially and scaled to fit. */
function renderSliceLabel(text, startAngle, endAngle, isWon) {
  const [midAngle, textWidthEm] = [(startAngle + endAngle) / 2, CHARACTER_WIDTH_EM * text.length];
  const arcLength = 2 * Math.PI * 0.62 * RADIUS * (endAngle - startAngle);
  const isHorizontal = 14 * textWidthEm < Math.min(0.62 * RADIUS, 0.8 * arcLength);
  const fontSize = isHorizontal ? 14 : Math.min(14, (0.66 * RADIUS) / textWidthEm, 0.7 * arcLength);
  const rotation = isHorizontal ? 0 : ((360 * midAngle) % 180) - 90;
  const transform = `translate(${toCartesian(midAngle, 0.62 * RADIUS)}) rotate(${rotation})`;
  return (
    fontSize >= 5 && svg("text", { transform, "font-size": fontSize, class: isWon && "won" }, text)
  );
}

function renderSector(startAngle, endAngle, fill) {
  const buildArcPath = (angle) => `A${RADIUS} ${RADIUS} 0 0 1 ${toCartesian(angle, RADIUS)}`;
  const arcs = `${buildArcPath((startAngle + endAngle) / 2)} ${buildArcPath(endAngle)}`;
  return svg("path", { d: `M0 0 L${toCartesian(startAngle, RADIUS)} ${arcs} Z`, fill });
}

/**
 * Renders the wheel. `spin` has a `slice` index and a fraction `within` it; null hides the result.
 */
export function renderSpinner(prizes, probabilities, spin, onSpin) {
  const boundaries = probabilities.reduce(
    (sums, probability) => [...sums, sums.at(-1) + probability],
    [0],
  );
  const pointerAngle = spin ? boundaries[spin.slice] + spin.within * probabilities[spin.slice] : 0;
  const [x, y] = toCartesian(pointerAngle, RADIUS);

  function movePointer(angle) {
    const wrappedAngle = (angle + 1) % 1;
    const boundaryIndex = boundaries.findLastIndex((boundary) => boundary <= wrappedAngle);
    const sliceIndex = clamp(boundaryIndex, 0, prizes.length - 1);
    const within = clamp((wrappedAngle - boundaries[sliceIndex]) / probabilities[sliceIndex], 0, 1);
    onSpin({ slice: sliceIndex, within: Number(within.toFixed(3)) });
  }

  const sliderAttributes = spin && {
    role: "slider",
    tabindex: 0,
    "aria-valuenow": Math.round(100 * pointerAngle),
    "aria-valuetext": `on ${formatDollars(prizes[spin.slice])}`,
    ...createDragHandlers((point) => movePointer(Math.atan2(point.x, -point.y) / (2 * Math.PI))),
    onkeydown(event) {
      if (!ANGLE_STEP_BY_KEY[event.key]) return;
      event.preventDefault();
      movePointer(pointerAngle + ANGLE_STEP_BY_KEY[event.key]);
    },
  };
  const imageAttributes = { class: "spinner", viewBox: "-112 -112 224 224", role: "img" };
  return svg(
    "svg",
    { ...imageAttributes, "aria-label": "The pointer", ...sliderAttributes },
    prizes.map((_, index) =>
      renderSector(boundaries[index], boundaries[index + 1], getSliceColor(index)),
    ),
    spin && svg("line", { x1: 0, y1: 0, x2: x, y2: y }),
    prizes.map((prize, index) =>
      renderSliceLabel(
        formatDollars(prize),
        boundaries[index],
        boundaries[index + 1],
        index === spin?.slice,
      ),
    ),
    spin && svg("circle", { class: "handle", cx: x, cy: y, r: 9 }),
    svg("circle", { r: spin ? 6 : 24 }),
    !spin && svg("text", { class: "unknown" }, "?"),
  );
}

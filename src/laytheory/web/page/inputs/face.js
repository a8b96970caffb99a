// This module draws a schematic face. The drawing is illustrative and has not been validated.

import { svg } from "../dom.js";

/** Renders a face as SVG. A positive `slant` lowers the inner brows, as in anger. */
export function renderFace({
  valence,
  arousal,
  slant = Math.min(valence, 0) * (0.6 - 1.6 * arousal),
}) {
  const [mouthCurve, mouthOpening] = [11 * valence, 9 * arousal];
  const mouthCornerY = 43 - mouthCurve / 4;
  const browY = 19 - 3 * arousal;
  const renderEyeAndBrow = (sign) => [
    svg("ellipse", { cx: 32 + sign * 10, cy: 27, rx: 2.6, ry: 2.2 + 1.8 * arousal }),
    svg("path", {
      d: `M${32 + sign * 15} ${browY - 2 * slant} L${32 + sign * 6} ${browY + 2.5 * slant}`,
    }),
  ];
  const buildLipPath = (bend, endX) =>
    `Q32 ${mouthCornerY + mouthCurve + bend} ${endX} ${mouthCornerY}`;
  const lips = `${buildLipPath(mouthOpening, 43)} ${buildLipPath(-mouthOpening / 2, 21)}`;
  return svg(
    "svg",
    { class: "face", viewBox: "0 0 64 64", "aria-hidden": "true" },
    svg("circle", { cx: 32, cy: 32, r: 30 }),
    [-1, 1].map(renderEyeAndBrow),
    svg("path", { d: `M21 ${mouthCornerY} ${lips} Z` }),
  );
}

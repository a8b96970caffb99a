// This module renders the inputs for playing a turn in a world and observing its outcome.

import { ignoreRepeatClicks, renderButton, renderField, renderSelect } from "../controls.js";
import { h } from "../dom.js";
import { formatPercent } from "../format.js";
import { renderHint, renderRow } from "../layout.js";

/** Renders a button for each legal action of `mover`, and one for an unobserved move. */
export function renderMoveInputs({ mover, legal }, onMove) {
  if (!legal.length) return renderHint("The world has ended.");
  const createClickHandler = (action) => ignoreRepeatClicks(() => onMove(mover, action));
  return [
    h("h3", {}, `${mover} moves next`),
    renderRow([
      ...legal.map((action) =>
        renderButton(action, createClickHandler(action), { class: "primary" }),
      ),
      renderButton("unseen", createClickHandler(null), { "aria-label": "An unseen move" }),
    ]),
  ];
}

/** Renders the actor selector, the actor's `moves` and its own `choice`, for free turn order. */
export function renderFreeMoveInputs({ actors, actor, onSelectActor }, { moves, choice }, onMove) {
  const createClickHandler = (action) => ignoreRepeatClicks(() => onMove(actor, action));
  const autoMoveButton =
    choice && renderButton(`Let ${actor} choose`, createClickHandler(choice.action));
  return [
    renderField("Who acts", renderSelect(actors, actor, onSelectActor)),
    renderRow(
      moves.map(({ name, label }) =>
        renderButton(label, createClickHandler(name), { class: "primary" }),
      ),
      autoMoveButton,
    ),
    !moves.length && renderHint(`${actor} can do nothing now.`),
  ];
}

/** Renders each feature's distribution. `onObserve` can resolve those not known in `facts`. */
export function renderStateList(state, onObserve, facts = {}) {
  const isObservable = (feature) => Boolean(onObserve) && (facts[feature] ?? null) === null;
  const renderValueButton = (feature, { value, probability }) =>
    renderButton(`${value} (${formatPercent(probability)})`, () => onObserve(feature, value), {
      class: "chip",
      "aria-label": `See that ${feature} is ${value} (${formatPercent(probability)})`,
      disabled: !isObservable(feature),
    });
  const renderFeature = ({ feature, values }) => [
    h("dt", {}, feature),
    h(
      "dd",
      {},
      values.length > 1
        ? renderRow(values.map((candidate) => renderValueButton(feature, candidate)))
        : String(values[0].value),
    ),
  ];
  const hasUncertainFeature = state.some(
    ({ feature, values }) => isObservable(feature) && values.length > 1,
  );
  return [
    h("dl", { class: "state" }, state.map(renderFeature)),
    hasUncertainFeature && renderHint("Click an outcome to see it happen."),
  ];
}

/** Renders the true value of each feature as a read-only list. */
export const renderFactList = (facts) =>
  renderStateList(
    Object.entries(facts).map(([feature, value]) => ({
      feature,
      values: [{ value: value ?? "not known" }],
    })),
  );

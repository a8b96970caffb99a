// This module fetches and renders the results for a session in the Agents view.

import { postJson } from "../../api.js";
import { renderCheckbox } from "../../controls.js";
import { renderCardPair } from "../../layout.js";
import { getRequestKey } from "../../query.js";
import { renderBeliefs, renderDecision, renderReasons } from "../../results/beliefs.js";
import { renderFeelings, renderStrongestFeeling } from "../../results/feelings.js";
import { renderEmotionRanking } from "../../results/prediction.js";
import { renderNotes } from "../../results/text.js";
import { buildScenario, buildSteps } from "./history.js";

const RECENT_STEP_COUNT = 16;
const MAX_CACHE_SIZE = 400;
const responseCache = new Map();

/** Caches responses, because each change requests every step and usually only the last is new. */
async function postJsonCached(endpoint, scenario) {
  const key = endpoint + getRequestKey(scenario);
  if (responseCache.size > MAX_CACHE_SIZE) responseCache.clear();
  const response = responseCache.get(key) ?? (await postJson(endpoint, scenario));
  responseCache.set(key, response);
  return response;
}

/** Returns the steps to chart, merging the early ones into one unless `showsEveryStep` is set. */
function getVisibleSteps(request) {
  const steps = buildSteps(request);
  const initialStep = { label: "at the start", turns: [] };
  const earlyStepCount = steps.length - RECENT_STEP_COUNT;
  if (request.showsEveryStep || earlyStepCount < 2) return [initialStep, ...steps];
  return [
    initialStep,
    { ...steps[earlyStepCount - 1], label: `… ${earlyStepCount} steps later` },
    ...steps.slice(earlyStepCount),
  ];
}

/** Fetches all agents' feelings. A failure is fatal only with an `actor`, whose moves it lists. */
function fetchCrowd(scenario, actor) {
  const responsePromise = postJsonCached("crowd", { scenario, actor });
  return actor ? responsePromise : responsePromise.catch((error) => ({ problem: error.message }));
}

/** Fetches the feelings, turn, prediction, per-step explanations and decision for `request`. */
export async function fetchResults(request) {
  const scenario = buildScenario(request);
  const explainStep = async ({ label, turns }) => ({
    label,
    explanation: await postJsonCached("explain", buildScenario({ ...request, turns })),
  });
  const [crowd, turn, prediction, ...steps] = await Promise.all([
    fetchCrowd(scenario, request.actor),
    postJsonCached("turn", scenario),
    postJsonCached("predict", scenario),
    ...getVisibleSteps(request).map(explainStep),
  ]);
  const canDecide = !request.actor && turn.mover === request.observerAgent && turn.legal.length > 0;
  const choice = canDecide ? await postJsonCached("decide", scenario) : crowd.choice;
  return { crowd, turn, prediction, steps, choice };
}

/** Renders the headline and cards for the value that `fetchResults` returned. */
export function renderResults({ crowd, prediction, steps, choice }, request, onToggleEveryStep) {
  const { observerAgent, about: target, actor } = request;
  const { explanation } = steps.at(-1);
  const isLong = buildSteps(request).length > RECENT_STEP_COUNT + 1;
  const toggle =
    isLong && renderCheckbox("Show every step", request.showsEveryStep, onToggleEveryStep);
  const [headline, chart] = renderBeliefs(steps, prediction, observerAgent, target, toggle);
  return [
    (actor && renderStrongestFeeling(crowd)) || headline,
    renderNotes(explanation, prediction, choice),
    actor && renderFeelings(crowd),
    chart,
    renderReasons(explanation),
    !actor && renderFeelings(crowd),
    renderCardPair(
      renderEmotionRanking(prediction, `What ${target} probably feels`, 6),
      choice && renderDecision(choice, actor ?? observerAgent),
    ),
  ];
}

// This module converts between a session's turns and scenarios.
//
// A turn has the stored keys `agent`, `action`, `then` (observed features) and `reactions`.

import { formatEntries } from "../../format.js";
import { fromClassifierScores, toClassifierScores } from "../../inputs/expressions.js";

/** Returns the reaction of `agent` to `turn`, with an optional expression (`shown`) and `photo`. */
export const getReaction = (turn, agent) =>
  turn && Object.hasOwn(turn.reactions, agent) ? turn.reactions[agent] : {};

/**
 * Converts a reaction to cues. The paper's preset ignores the scores of the emotions that it does
 * not rule out, so it receives a single emotion.
 */
function buildCues({ shown: expression, photo }, preset) {
  const cues = [
    expression && { looks: preset ? { [expression.emotion]: 1 } : toClassifierScores(expression) },
    photo && { photo },
  ].filter(Boolean);
  return cues.length ? cues : undefined;
}

/** Builds a scenario. The last reaction is a top-level cue, so it also informs the emotions. */
export function buildScenario({ world, observer, about: target, preset, turns }) {
  const buildTurnCues = (turn) => buildCues(getReaction(turn, target), preset);
  const history = turns.map((turn, index) => ({
    [turn.agent]: turn.action,
    then: turn.then,
    cues: index < turns.length - 1 ? buildTurnCues(turn) : undefined,
  }));
  const situation = { world, observer, about: target, history };
  return { theory: "agents", preset, situation, cues: buildTurnCues(turns.at(-1)) };
}

/** Converts a scenario's history to turns, attributing its expression cues to `target`. */
export function parseTurns({ situation, cues: lastCues }, target) {
  return (situation.history ?? []).map(
    ({ then: observations, cues, ...move }, index, { length }) => {
      const [[agent, action]] = Object.entries(move);
      const scores = [cues ?? [], (index === length - 1 && lastCues) || []]
        .flat()
        .find((cue) => cue.looks)?.looks;
      return {
        agent,
        action,
        then: observations,
        reactions: scores ? { [target]: { shown: fromClassifierScores(scores) } } : {},
      };
    },
  );
}

/** Returns a step per action and per reaction, each with a `label` and the `turns` up to it. */
export function buildSteps({ turns, about: target }) {
  return turns.flatMap((turn, index) => {
    const { agent, action, then: observations } = turn;
    const { shown: expression, photo } = getReaction(turn, target);
    const createStep = (label, lastTurn) => ({
      label,
      turns: [...turns.slice(0, index), lastTurn],
    });
    const observationSuffix = observations ? ` (${formatEntries(observations)})` : "";
    const actionLabel = `${agent}: ${action ?? "unseen"}${observationSuffix}`;
    const reactionLabel = [expression?.emotion, photo && "a photo"].filter(Boolean).join(" and ");
    return [
      createStep(actionLabel, { ...turn, reactions: {} }),
      ...(reactionLabel ? [createStep(`${target} shows ${reactionLabel}`, turn)] : []),
    ];
  });
}

"""Multi-turn planning for an emotional goal, including belief updates from reactions."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from laytheory.agents.beliefs.belief_state import BeliefState
from laytheory.agents.beliefs.filter import FilterState, ObservedEvent
from laytheory.agents.emotions.prediction import EmotionForecast, split_weights_by_observation
from laytheory.core.lexicon import NEUTRAL, get_expression
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, format_list

MAX_SIMULATED_REACTIONS = 1500  # Per plan. A turn with many branches counts as several.
_MIN_REPORTED_PROBABILITY = 0.1


class _ReactionLimitError(Exception):
    """The signal that a plan has exceeded `MAX_SIMULATED_REACTIONS`."""


class _ObservedOutcome(NamedTuple):
    """One possible observation of a turn, with the planner's resulting belief."""

    probability: float
    expressions: list[str]
    filter_state: FilterState


class EmotionPlanner:
    """A planner that observes each turn and its basic expression before choosing again.

    Let g be the goal's weighted sum of the emotions that a turn causes, and n the number of the
    planner's own turns left. On the planner's turn,

        V(belief, n) = max over actions of E[g + V(belief after turn and expression, n - 1)]

    On another agent's turn, V is the same expectation with n unchanged. V(belief, 0) is 0.
    """

    def __init__(
        self, forecast: EmotionForecast, goal_weights: Floats, start_state: FilterState
    ) -> None:
        self._start_state = start_state
        self._forecast = forecast
        self._goal_weights = goal_weights
        emotion_expressions = [
            get_expression(name) or name for name in forecast.table.scale.emotions
        ]
        self._expressions = list(dict.fromkeys(emotion_expressions))
        # The matrix has shape [emotion, expression].
        self._expression_matrix = np.equal.outer(emotion_expressions, self._expressions) * 1.0
        self._value_cache: dict[tuple[BeliefState, int], tuple[float, int | None]] = {}
        self._step_cache: dict[
            tuple[BeliefState, int | None], tuple[float, list[_ObservedOutcome]]
        ] = {}
        self._gain_cache: dict[Hashable, float] = {}
        self._simulated_count = 0

    def evaluate_action(self, action: int, turns: int) -> tuple[float, str]:
        """Return the value of the turns after `action`, and a description of the next step."""
        filter_state, feasible_turns = self._start_state, 1
        try:
            # Iterative deepening lets the error report the feasible turn count.
            for feasible_turns in range(1, turns):
                # Every action is evaluated, because the other options share the same limit.
                for legal_action in self._list_legal_actions(filter_state):
                    self._compute_continuation_value(filter_state, legal_action, feasible_turns)
        except _ReactionLimitError:
            raise InputError(
                f"looking {turns} turns ahead is too large a problem. Lower `turns` to "
                f"{feasible_turns}, or offer fewer actions.",
                "turns",
            ) from None
        value = self._compute_continuation_value(filter_state, action, turns - 1)
        return value, self._describe_next_step(filter_state, action, turns - 1)

    def _compute_continuation_value(
        self, filter_state: FilterState, action: int | None, turns_left: int
    ) -> float:
        if not turns_left:
            return 0.0
        outcomes = self._expand_turn(filter_state, action)[1]
        return sum(
            outcome.probability * self._find_best_action(outcome.filter_state, turns_left)[0]
            for outcome in outcomes
        )

    def _find_best_action(
        self, filter_state: FilterState, turns_left: int
    ) -> tuple[float, int | None]:
        """Return the value of `filter_state`, and the best action if the planner acts next."""
        if (key := (filter_state.belief, turns_left)) not in self._value_cache:
            action_values: dict[int | None, float] = {}
            legal_actions = self._list_legal_actions(filter_state)
            if filter_state.actor == filter_state.mind.agent:
                for action in legal_actions:
                    if turns_left == 1:
                        action_values[action] = self._compute_final_gain(filter_state, action)
                    else:
                        gain = self._expand_turn(filter_state, action)[0]
                        action_values[action] = gain + self._compute_continuation_value(
                            filter_state, action, turns_left - 1
                        )
            elif legal_actions:
                gain = self._expand_turn(filter_state, None)[0]
                action_values[None] = gain + self._compute_continuation_value(
                    filter_state, None, turns_left
                )
            best_action = max(action_values, key=action_values.__getitem__, default=None)
            self._value_cache[key] = action_values.get(best_action, 0.0), best_action
        return self._value_cache[key]

    def _compute_final_gain(self, filter_state: FilterState, action: int) -> float:
        """Compute the gain of the plan's last action, cached per belief row if possible.

        Another agent's emotions depend on the true state and not on the planner's belief, so the
        gain is a mean over the belief's rows, which recur across beliefs.
        """
        forecast, belief = self._forecast, filter_state.belief
        if (
            forecast.table.uses_paper_rule
            or forecast.appraisals.about == filter_state.solver.model.agents[belief.mind.agent]
        ):
            return self._expand_turn(filter_state, action)[0]
        debts = frozenset(
            (mind_name, agent)
            for mind_name, owed in filter_state.updated_relationships.owed.items()
            for agent in owed
        )
        gain = 0.0
        for state, nested_beliefs, probability in belief.rows:
            if (key := (state, nested_beliefs, action, debts)) not in self._gain_cache:
                point_state = filter_state.replace_belief(
                    filter_state.solver, BeliefState(belief.mind, [(state, nested_beliefs, 1.0)])
                )
                self._gain_cache[key] = self._compute_gain(self._simulate_turn(point_state, action))
            gain += probability * self._gain_cache[key]
        return gain

    def _simulate_turn(self, filter_state: FilterState, action: int | None) -> EmotionForecast:
        next_filter_state = filter_state.apply_event(ObservedEvent(action, {}, is_verified=True))
        self._simulated_count += 1 + len(next_filter_state.branches) // 4
        if self._simulated_count > MAX_SIMULATED_REACTIONS:
            raise _ReactionLimitError
        return self._forecast.replace_filter_state(next_filter_state)

    def _compute_gain(self, forecast: EmotionForecast) -> float:
        return float(forecast.filter_state.weights @ forecast.feelings.felt @ self._goal_weights)

    def _list_legal_actions(self, filter_state: FilterState) -> list[int]:
        return filter_state.solver.run_job(
            lambda lookahead: lookahead.list_legal_actions(filter_state.belief), filter_state.mind
        )

    def _expand_turn(
        self, filter_state: FilterState, action: int | None
    ) -> tuple[float, list[_ObservedOutcome]]:
        """Return the goal's gain from one turn, and the planner's possible observations."""
        if (key := (filter_state.belief, action)) not in self._step_cache:
            forecast = self._simulate_turn(filter_state, action)
            self._step_cache[key] = (
                self._compute_gain(forecast),
                list(self._iter_outcomes(forecast)),
            )
        return self._step_cache[key]

    def _iter_outcomes(self, forecast: EmotionForecast) -> Iterator[_ObservedOutcome]:
        filter_state = forecast.filter_state
        # The probabilities have shape [branch, expression].
        expression_probabilities = forecast.feelings.expressed @ self._expression_matrix
        for weights in split_weights_by_observation(filter_state):
            # Expressions that lead to the same posterior are merged into one outcome.
            groups: dict[bytes, tuple[list[str], Floats]] = {}
            for facial_expression, joint in zip(
                self._expressions, expression_probabilities.T * weights, strict=True
            ):
                if total := joint.sum():
                    names, sums = groups.get(key := (joint / total).round(10).tobytes(), ([], 0.0))
                    groups[key] = [*names, facial_expression], sums + joint
            for names, joint in groups.values():
                informative_expressions = names if len(groups) > 1 else []
                yield _ObservedOutcome(
                    float(joint.sum()), informative_expressions, filter_state.replace_weights(joint)
                )

    def _describe_next_step(self, filter_state: FilterState, action: int, turns_left: int) -> str:
        probabilities: dict[int, float] = {}
        expression_weights: dict[int, dict[str, float]] = {}
        for probability, expressions, next_action in self._iter_next_choices(
            filter_state, action, turns_left, []
        ):
            probabilities[next_action] = probabilities.get(next_action, 0.0) + probability
            for facial_expression in expressions:
                action_weights = expression_weights.setdefault(next_action, {})
                action_weights[facial_expression] = action_weights.get(
                    facial_expression, 0.0
                ) + probability / len(expressions)
        names = filter_state.solver.model.list_action_names(filter_state.mind.agent)
        step_descriptions: list[str] = []
        for next_action in sorted(probabilities, key=probabilities.__getitem__, reverse=True):
            expression_suffix = ""
            if len(probabilities) > 1 and next_action in expression_weights:
                facial_expression = max(
                    expression_weights[next_action], key=expression_weights[next_action].__getitem__
                )
                expression_text = (
                    "a blank face"
                    if facial_expression == NEUTRAL
                    else f"a look of {facial_expression}"
                )
                expression_suffix = f", mostly after {expression_text}"
            if probabilities[next_action] >= _MIN_REPORTED_PROBABILITY or not step_descriptions:
                step_descriptions.append(
                    f"{names[next_action]} ({probabilities[next_action]:.0%}{expression_suffix})"
                )
        return (
            f"After {names[action]}, the best next step is {format_list(step_descriptions)}."
            if step_descriptions
            else ""
        )

    def _iter_next_choices(
        self, filter_state: FilterState, action: int | None, turns_left: int, expressions: list[str]
    ) -> Iterator[tuple[float, list[str], int]]:
        """Yield the probability, last informative expressions and next action of each path."""
        for outcome in self._expand_turn(filter_state, action)[1]:
            next_filter_state = outcome.filter_state
            last_expressions = outcome.expressions or expressions
            _, best_action = self._find_best_action(next_filter_state, turns_left)
            if best_action is not None:
                yield outcome.probability, last_expressions, best_action
            elif self._list_legal_actions(next_filter_state):
                for probability, later_expressions, choice in self._iter_next_choices(
                    next_filter_state, None, turns_left, last_expressions
                ):
                    yield outcome.probability * probability, later_expressions, choice

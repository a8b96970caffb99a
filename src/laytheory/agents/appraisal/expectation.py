"""A mind's expectation of a turn, which is the baseline for appraising that turn."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from laytheory.agents.appraisal.definitions import AppraisalStyle
from laytheory.agents.beliefs.belief_state import BeliefState
from laytheory.agents.planning.dynamics import Observation
from laytheory.agents.planning.lookahead import BeliefTransition, Lookahead, Transition
from laytheory.agents.world.features import State
from laytheory.agents.world.minds import Mind

# Smaller relative differences are treated as rounding error.
_RELATIVE_TOLERANCE = 1e-11


def subtract_with_tolerance(value: float, reference: float) -> float:
    """Return `value - reference`, or 0 if the difference is within rounding error."""
    difference = value - reference
    if difference and abs(difference) > _RELATIVE_TOLERANCE * max(abs(value), abs(reference), 1e-3):
        return difference
    return 0.0


def compute_weighted_mean(pairs: Iterable[tuple[float, float]]) -> float:
    """Return the mean of `(weight, value)` pairs, or 0 if the weights sum to 0."""
    total = weight_sum = 0.0
    for weight, value in pairs:
        total += weight * value
        weight_sum += weight
    return total / weight_sum if weight_sum else 0.0


class Welfare(NamedTuple):
    """A mind's reward per turn, after a given turn.

    Attributes:
        present: The expected reward of the current state.
        future: The discounted mean over the horizon, with a terminal state's reward repeated.
        overall: The discounted mean over the current turn and the horizon.
    """

    present: float
    future: float
    overall: float


class TurnExpectation:
    """The expectation that the mind of `belief` has of the next turn.

    Attributes:
        belief_transitions: The result of each possible observation. On the mind's own turn, its
            legal actions have equal weights.
        no_op_belief: The belief after a turn that changes nothing.
        discount_sum: The sum of the discount factors over the horizon.
    """

    def __init__(self, lookahead: Lookahead, belief: BeliefState, style: AppraisalStyle) -> None:
        self.lookahead, self.belief, self.style = lookahead, belief, style
        self.mind = mind = belief.mind
        self.dynamics = lookahead.dynamics
        self.horizon = lookahead.get_horizon(mind)
        self.discount_sum = sum([mind.discount**turn for turn in range(self.horizon)])
        self.actor = lookahead.model.turns[belief.turn]
        self.is_actor = self.actor == mind.agent
        lookahead.vectorized_solver.set_root_hint(belief.compute_state_marginal(), self.horizon + 1)
        self.transitions = lookahead.get_cached_transitions(belief, self.horizon)
        self.belief_transitions = lookahead.get_belief_transitions(belief, self.horizon)
        self.no_op_belief = lookahead.shift_to_turn(belief, belief.turn + 1)
        self.previous_reward = self.compute_expected_reward(mind, belief)
        if style.baseline == "idle" or not self.transitions:
            self.baseline = [BeliefTransition(1.0, self.previous_reward, self.no_op_belief)]
        else:
            self.baseline = list(self.belief_transitions.values())
        self.baseline_reward = compute_weighted_mean(
            [(probability, reward) for probability, reward, _ in self.baseline]
        )
        self._welfare_cache: dict[BeliefState, Welfare] = {}
        self._reward_scales: dict[Mind, float] = {}

    def compute_value(self, belief: BeliefState) -> float:
        """Compute the value of `belief` over the mind's horizon."""
        return self.lookahead.compute_value(belief, self.horizon)

    def is_nonterminal(self, belief: BeliefState) -> bool:
        """Return whether any state in `belief` is nonterminal."""
        is_terminal = self.lookahead.model.is_terminal
        return not all(is_terminal(state) for state, _, _ in belief.rows)

    @cached_property
    def baseline_value(self) -> float:
        return compute_weighted_mean(
            [
                (p, self.compute_value(next_belief))
                for p, _, next_belief in self.baseline
                if self.is_nonterminal(next_belief)
            ]
        )

    def compute_welfare(self, belief: BeliefState) -> Welfare:
        """Compute the mind's welfare under `belief`, with memoization."""
        if belief not in self._welfare_cache:
            present, discount = self.compute_expected_reward(self.mind, belief), self.mind.discount
            future_value = self.lookahead.compute_absorbing_value(belief, self.horizon)
            self._welfare_cache[belief] = Welfare(
                present=present,
                future=future_value / self.discount_sum,
                overall=(present + discount * future_value) / (1 + discount * self.discount_sum),
            )
        return self._welfare_cache[belief]

    def compute_mean_welfare(self, belief_transitions: Iterable[BeliefTransition]) -> Welfare:
        """Compute the probability-weighted mean welfare after `belief_transitions`."""
        weighted = [
            (probability, self.compute_welfare(next_belief))
            for probability, _, next_belief in belief_transitions
        ]
        return Welfare(
            present=compute_weighted_mean(
                [(probability, welfare.present) for probability, welfare in weighted]
            ),
            future=compute_weighted_mean(
                [(probability, welfare.future) for probability, welfare in weighted]
            ),
            overall=compute_weighted_mean(
                [(probability, welfare.overall) for probability, welfare in weighted]
            ),
        )

    @cached_property
    def has_actor_model(self) -> bool:
        """Whether the actor is another agent whose policy the mind can predict."""
        return not self.is_actor and bool(self.mind.believes[self.actor])

    def group_by_action(
        self, belief_transitions: Mapping[Observation, BeliefTransition]
    ) -> dict[int | None, list[BeliefTransition]]:
        """Group `belief_transitions` by observed action, with None for a hidden action."""
        groups: dict[int | None, list[BeliefTransition]] = {}
        for (action, _), belief_transition in belief_transitions.items():
            groups.setdefault(action, []).append(belief_transition)
        return groups

    def compute_utility(self, reward: float, belief: BeliefState) -> float:
        """Return `reward`, plus the discounted value of `belief` for lookahead utility."""
        if self.style.utility == "immediate":
            return reward
        return reward + self.mind.discount * self.compute_value(belief)

    @cached_property
    def baseline_utility(self) -> float:
        return compute_weighted_mean(
            [
                (p, self.compute_utility(reward, next_belief))
                for p, reward, next_belief in self.baseline
            ]
        )

    @cached_property
    def relevance_scale(self) -> float:
        """The unit of `relevance`: the baseline utility's magnitude or standard deviation."""
        baseline_utility = self.baseline_utility
        if self.style.relevance == "size":
            return abs(baseline_utility)
        deviations = [
            (
                p,
                subtract_with_tolerance(
                    self.compute_utility(reward, next_belief), baseline_utility
                ),
            )
            for p, reward, next_belief in self.baseline
        ]
        return math.sqrt(
            compute_weighted_mean(
                [(probability, deviation**2) for probability, deviation in deviations]
            )
        )

    @cached_property
    def change_probabilities(self) -> tuple[float, float]:
        """The predicted probabilities that the mind's reward decreases and increases."""
        rewards = self.dynamics.rewards[self.mind]
        reward_changes = [
            (p, subtract_with_tolerance(rewards[next_state], rewards[state]))
            for state, _, _, p, next_state in self.transitions
        ]
        return (
            compute_weighted_mean([(p, change < 0) for p, change in reward_changes]),
            compute_weighted_mean([(p, change > 0) for p, change in reward_changes]),
        )

    def compute_expected_reward(self, mind: Mind, belief: BeliefState) -> float:
        """Compute the mean reward of `mind` over the states in `belief`."""
        rewards = self.dynamics.rewards[mind]
        if len(belief.rows) == 1:
            return rewards[belief.rows[0][0]]
        return compute_weighted_mean(
            [(probability, rewards[state]) for state, _, probability in belief.rows]
        )

    def compute_baseline_reward(self, mind: Mind) -> float:
        """Compute the mean reward of `mind` over the baseline transitions."""
        return compute_weighted_mean(
            [
                (probability, self.compute_expected_reward(mind, next_belief))
                for probability, _, next_belief in self.baseline
            ]
        )

    def scale_change(self, mind: Mind, change: float) -> float:
        """Scale a reward `change` to [-1, 1] by the stakes or the reward range of `mind`."""
        if not change:
            return 0.0
        if mind not in self._reward_scales:
            self._reward_scales[mind] = mind.temperament.stakes or self._compute_reward_range(mind)
        # A nonzero change with a zero range occurs only if the mind had a false belief.
        return min(max(change / (self._reward_scales[mind] or abs(change)), -1.0), 1.0)

    def compute_scaled_increase(self, value: float, reference: float) -> float:
        """Compute the excess of `value` over `reference`, scaled to [0, 1] for the mind."""
        return (
            self.scale_change(self.mind, subtract_with_tolerance(value, reference))
            if value > reference
            else 0.0
        )

    def _compute_reward_range(self, mind: Mind) -> float:
        """Compute the range of the rewards reachable within this turn and the horizon."""
        states = list(self.belief.compute_state_marginal())
        rewards = [self.dynamics.rewards[mind][state] for state in states]
        next_states = {
            next_state
            for state in states
            for outcomes in self.dynamics.successors[state]
            for _, next_state in outcomes
        }
        for state in next_states:
            rewards += self.lookahead.compute_reward_range(mind, state, self.horizon)
        return subtract_with_tolerance(max(rewards), min(rewards))

    def compute_state_baseline(self, mind: Mind, state: State) -> float:
        """Compute the baseline reward of `mind`, given that the current state is `state`."""
        rewards = self.dynamics.rewards[mind]
        transitions = (
            self._transitions_by_state.get(state) if self.style.baseline == "expected" else None
        )
        if not transitions:
            return rewards[state]
        return compute_weighted_mean(
            [(probability, rewards[next_state]) for _, _, _, probability, next_state in transitions]
        )

    @cached_property
    def _transitions_by_state(self) -> dict[State, list[Transition]]:
        groups: dict[State, list[Transition]] = {}
        for transition in self.transitions:
            groups.setdefault(transition.state, []).append(transition)
        return groups

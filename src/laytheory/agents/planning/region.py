"""The reachable states of a model and their transitions, as arrays."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from laytheory.agents.planning.dynamics import CachedDynamics, MemoDict
from laytheory.agents.world.features import State
from laytheory.agents.world.minds import Mind
from laytheory.utils.arrays import Bools, Floats, Ints, normalize


class TransitionLayer(NamedTuple):
    """The transitions from the states of one turn of the round to the states of the next."""

    successor: Ints  # [outcome, action, state]
    probability: Floats  # [outcome, action, state], with 0 as padding
    legal: Bools  # [action, state]
    uniform_policy: Floats  # [action, state]

    def compute_expectation(self, values: Floats) -> Floats:
        """Compute the mean of the next states' `values`, of shape `[action, state]`."""
        return np.einsum("oas,oas->as", self.probability, values.take(self.successor))


class ReachableRegion:
    """The states reachable from `roots` in `depth` turns. Boundary states have no legal action.

    Attributes:
        rewards: The rewards of the states after a turn, indexed `[mind, turn][state]`.
    """

    def __init__(self, dynamics: CachedDynamics, roots: Iterable[State], depth: int) -> None:
        self._dynamics = dynamics
        self._depths = dynamics.find_reachable_states(roots, depth)
        is_closed = max(self._depths.values()) < depth
        self._boundary_depth = float("inf") if is_closed else depth
        self.state_indices: list[dict[State, int]] = [{} for _ in dynamics.model.turns]
        for state in self._depths:
            turn_indices = self.state_indices[state[-1]]
            turn_indices[state] = len(turn_indices)
        self.layers = [self._build_layer(turn) for turn in range(len(self.state_indices))]
        self.rewards: MemoDict[tuple[Mind, int], Floats] = MemoDict(self._compute_rewards)

    def covers_horizon(self, state: State, turns_left: int) -> bool:
        """Return whether the region has every state within `turns_left` turns of `state`."""
        return state in self._depths and self._depths[state] + turns_left <= self._boundary_depth

    def evaluate_states(self, turn: int, function: Callable[[State], float]) -> Floats:
        """Evaluate `function` on the states of `turn`, giving shape `[state]`.

        A turn without states gets one placeholder value, which padded successors refer to.
        """
        self._dynamics.spend_steps(len(self.state_indices[turn]) / 2)
        return np.array(list(map(function, self.state_indices[turn])) or [0.0])

    def _build_layer(self, turn: int) -> TransitionLayer:
        model, successors = self._dynamics.model, self._dynamics.successors
        next_indices = self.state_indices[(turn + 1) % len(self.state_indices)]
        empty_outcomes = [()] * len(model.actions[model.turns[turn]])
        self._dynamics.spend_steps(len(self.state_indices[turn]) * len(empty_outcomes) / 4)
        cells = [
            outcomes
            for state in self.state_indices[turn]
            for outcomes in (self._depths[state] < self._boundary_depth and successors[state])
            or empty_outcomes
        ] or empty_outcomes
        outcome_counts = np.fromiter(map(len, cells), np.intp).reshape(-1, len(empty_outcomes), 1)
        self._dynamics.spend_steps(
            outcome_counts.sum() / 3 + outcome_counts.size * outcome_counts.max() / 20
        )
        max_outcome_count: int = max(int(outcome_counts.max()), 1)
        is_filled = np.arange(max_outcome_count) < outcome_counts  # [state, action, outcome]
        successor, probability = np.zeros(is_filled.shape, np.intp), np.zeros(is_filled.shape)
        successor[is_filled] = [
            next_indices[next_state] for outcomes in cells for _, next_state in outcomes
        ]
        probability[is_filled] = [p for outcomes in cells for p, _ in outcomes]
        legal = is_filled.T[0].copy()
        return TransitionLayer(
            successor.T.copy(), probability.T.copy(), legal, normalize(legal * 1.0, axis=0)
        )

    def _compute_rewards(self, key: tuple[Mind, int]) -> Floats:
        mind, turn = key
        return self.evaluate_states(
            (turn + 1) % len(self.state_indices), self._dynamics.rewards[mind].__getitem__
        )

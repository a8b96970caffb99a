"""Belief states, each of which is a mind with its distribution over states and other minds."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from laytheory.agents.planning.dynamics import (
    CachedDynamics,
    MemoDict,
    get_visible_features,
    matches_features,
)
from laytheory.agents.world.actions import apply_changes
from laytheory.agents.world.features import State
from laytheory.agents.world.minds import MIN_PROBABILITY, Mind

# A mind's model of another agent. A fully informed mind needs no belief state, and None stands for
# an agent that acts uniformly at random.
type NestedBelief = BeliefState | Mind | None
type NestedBeliefs = tuple[NestedBelief, ...]  # Indexed by agent, with None for the mind's own.
type BeliefRow = tuple[State, NestedBeliefs, float]
type StatePrior = tuple[tuple[float, State], ...]


class BeliefState:
    """The distribution that `mind` has over pairs of a state and nested beliefs.

    Belief states are immutable and usually interned, so they are compared by identity.
    """

    __slots__ = ("mind", "rows", "turn")

    def __init__(self, mind: Mind, rows: Sequence[BeliefRow]) -> None:
        self.mind = mind
        self.rows = rows
        self.turn: int = rows[0][0][-1]

    def compute_state_marginal(self) -> dict[State, float]:
        marginal: dict[State, float] = {}
        for state, _, probability in self.rows:
            marginal[state] = marginal.get(state, 0.0) + probability
        return marginal

    def compute_mind_marginal(self, agent: int) -> dict[Mind, float]:
        """Compute the distribution over the minds of `agent`, including those at 0."""
        if agent == self.mind.agent:
            return {self.mind: 1.0}
        marginal = dict.fromkeys(self.mind.believes[agent], 0.0)
        for _, nested_beliefs, probability in self.rows:
            if mind := get_nested_mind(nested_beliefs[agent]):
                marginal[mind] += probability
        total = sum(marginal.values())
        return {mind: probability / total for mind, probability in marginal.items()}


def get_nested_mind(nested_belief: NestedBelief) -> Mind | None:
    """Return the mind of `nested_belief`, or None for an agent that is not modeled."""
    return nested_belief.mind if isinstance(nested_belief, BeliefState) else nested_belief


def round_probability(probability: Any) -> Any:
    """Round a float or array to 44 bits, so that summation order does not affect equality."""
    scaled = probability * 513
    return scaled - (scaled - probability)


class BeliefStateCache:
    """A factory that interns belief states, so that equal beliefs are the same object."""

    def __init__(self, dynamics: CachedDynamics) -> None:
        self._dynamics = dynamics
        self._interned: MemoDict[tuple[Mind, tuple[BeliefRow, ...]], BeliefState] = MemoDict(
            lambda key: BeliefState(*key)
        )
        self._point_beliefs: MemoDict[tuple[Mind, State], BeliefState] = MemoDict(
            self._build_point_belief
        )
        self._initial_beliefs: dict[tuple[Mind, StatePrior, State], BeliefState] = {}

    def intern_belief(
        self, mind: Mind, weights: Mapping[tuple[State, NestedBeliefs], float]
    ) -> BeliefState:
        """Return the belief state of `mind` with the normalized row `weights`."""
        total = sum(weights.values())
        rows = [
            (*row, round_probability(max(weight / total, MIN_PROBABILITY)))
            for row, weight in weights.items()
        ]
        return self._interned[mind, tuple(rows)]

    def resolve_nested_belief(self, nested_belief: BeliefState | Mind, state: State) -> BeliefState:
        """Return `nested_belief` as a belief state. A bare mind is certain of `state`."""
        return (
            nested_belief
            if isinstance(nested_belief, BeliefState)
            else self._point_beliefs[nested_belief, state]
        )

    def build_initial_belief(
        self, mind: Mind, prior: StatePrior, observed_features: dict[int, Any]
    ) -> BeliefState:
        """Condition `prior` on `observed_features` to get the belief before the first turn.

        The assumptions of `mind` also apply to the priors of its nested minds.
        """
        conditioned_prior = [
            (probability, state)
            for probability, state in prior
            if matches_features(state, observed_features)
        ]
        if mind.assumes:
            conditioned_prior = _apply_assumptions(mind, conditioned_prior)
            prior = tuple(_apply_assumptions(mind, prior))
        mind_priors: list[list[tuple[Mind | None, float]]] = [
            [(candidate, p) for candidate, p in minds.items() if p] or [(None, 1.0)]
            for minds in mind.believes
        ]
        self._dynamics.spend_steps(5 * len(conditioned_prior) * math.prod(map(len, mind_priors)))
        weights: dict[tuple[State, NestedBeliefs], float] = {}
        for (probability, state), combination in product(conditioned_prior, product(*mind_priors)):
            row = (
                state,
                tuple(
                    self._build_nested_belief(candidate, prior, state)
                    for candidate, _ in combination
                ),
            )
            weights[row] = weights.get(row, 0.0) + probability * math.prod(
                p for _, p in combination
            )
        return self.intern_belief(mind, weights)

    def _build_nested_belief(
        self, mind: Mind | None, prior: StatePrior, state: State
    ) -> NestedBelief:
        if mind is None or mind.is_fully_informed:
            return mind
        _, masked_state = self._dynamics.get_observation(mind, 0, state)
        if (key := (mind, prior, masked_state)) not in self._initial_beliefs:
            self._dynamics.spend_steps(len(prior))
            self._initial_beliefs[key] = self.build_initial_belief(
                mind, prior, get_visible_features(masked_state)
            )
        return self._initial_beliefs[key]

    def _build_point_belief(self, key: tuple[Mind, State]) -> BeliefState:
        mind, state = key
        nested_beliefs = tuple(next(iter(minds), None) for minds in mind.believes)
        return self._interned[mind, ((state, nested_beliefs, 1.0),)]


def _apply_assumptions(
    mind: Mind, prior: Sequence[tuple[float, State]]
) -> list[tuple[float, State]]:
    assumes = mind.assumes or (lambda _: ())
    return [
        (p * q, assumed_state)
        for p, state in prior
        for q, assumed_state in apply_changes(assumes(state), state, 0)
    ]

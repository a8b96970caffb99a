"""Vectorized lookahead for a mind with full observability and fully informed nested minds.

The results equal those of `Lookahead`, which delegates to this module for wide trees. A fully
informed mind is solved by backward induction over all reachable states. A mind that is uncertain
about other minds is solved on a tree of (state, belief) nodes, one layer at a time, with equal
nodes merged.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from laytheory.agents.beliefs.belief_state import BeliefState, get_nested_mind, round_probability
from laytheory.agents.planning.dynamics import CachedDynamics, MemoDict
from laytheory.agents.planning.region import ReachableRegion
from laytheory.agents.world.features import State
from laytheory.agents.world.minds import Mind
from laytheory.utils.arrays import Floats, Ints, divide_or_zero, find_unique_rows

# With fewer action sequences than this, building the arrays costs more time than it saves.
MIN_VECTORIZED_TREE_SIZE = 60
_CELLS_PER_STEP = 60

type _InductionKey = tuple[Mind, int, int]  # The mind, the turn index and the turns left.


class VectorizedSolver:
    """The array-based solver of one model, which reuses its region between queries."""

    def __init__(self, dynamics: CachedDynamics) -> None:
        self._dynamics = dynamics
        self._model = dynamics.model
        self._induction: BackwardInduction | None = None
        self._root_hint: tuple[Collection[State], int] = ((), 0)
        self._is_wide: MemoDict[tuple[int, int], bool] = MemoDict(self._is_tree_wide)

    def set_root_hint(self, states: Collection[State], turns_left: int) -> None:
        """Declare the root `states` of the next queries, so that one region covers them all."""
        self._root_hint = states, turns_left

    def can_solve(self, belief: BeliefState, turns_left: int) -> bool:
        """Return whether `belief` is supported and its tree is wide enough to vectorize."""
        is_supported_mind = (
            belief.mind.has_full_observability and belief.mind.are_others_fully_informed
        )
        return (
            is_supported_mind
            and turns_left > 1
            and self._is_wide[belief.turn, turns_left]
            and len(belief.compute_state_marginal()) == 1
        )

    def solve(self, belief: BeliefState, turns_left: int) -> tuple[Floats, float]:
        """Return the mind's action values, of shape `[action]`, and the value of `belief`."""
        state = belief.rows[0][0]
        induction = self._get_covering_induction(state, turns_left)
        state_index = induction.region.state_indices[belief.turn][state]
        if not belief.mind.is_fully_informed:
            return _BeliefTree(induction, belief).solve(state_index, turns_left)
        key = belief.mind, belief.turn, turns_left
        return induction.compute_q(key)[:, state_index], float(induction.values[key][state_index])

    def _get_covering_induction(self, state: State, turns_left: int) -> BackwardInduction:
        for roots, depth in [self._root_hint, ([state], turns_left)]:
            if roots and not (
                self._induction and self._induction.region.covers_horizon(state, turns_left)
            ):
                self._induction = BackwardInduction(
                    self._dynamics, ReachableRegion(self._dynamics, roots, depth)
                )
                self._root_hint = ((), 0)
        assert self._induction
        return self._induction

    def _is_tree_wide(self, key: tuple[int, int]) -> bool:
        first_turn, turns_left = key
        order = self._model.turns
        actors = [order[turn % len(order)] for turn in range(first_turn, first_turn + turns_left)]
        return (
            math.prod(len(self._model.actions[agent]) for agent in actors)
            >= MIN_VECTORIZED_TREE_SIZE
        )


class BackwardInduction:
    """The values and policies of fully informed minds in every state of a region.

    Attributes:
        values: Arrays of shape `[state]`, by mind, turn index and turns left.
        policies: Arrays of shape `[action, state]`, with the same keys.
    """

    def __init__(self, dynamics: CachedDynamics, region: ReachableRegion) -> None:
        self.region = region
        self.turns = dynamics.model.turns
        self._dynamics = dynamics
        self.values: MemoDict[_InductionKey, Floats] = MemoDict(self._compute_values)
        self.policies: MemoDict[_InductionKey, Floats] = MemoDict(self._compute_policy)

    def spend_cells(self, cell_count: float, is_belief_tree: bool = False) -> None:
        """Charge the step budget for processing `cell_count` array elements."""
        if is_belief_tree:
            self._dynamics.budget.spent_in_trees += cell_count / _CELLS_PER_STEP
        self._dynamics.spend_steps(20 + cell_count / _CELLS_PER_STEP)

    def compute_q(self, key: _InductionKey) -> Floats:
        """Compute the action values for `key`, of shape `[action, state]`."""
        mind, turn, turns_left = key
        layer, returns = self.region.layers[turn], self.region.rewards[mind, turn]
        if turns_left > 1:
            returns = (
                returns
                + mind.discount * self.values[mind, self.get_next_turn(turn), turns_left - 1]
            )
        self.spend_cells(layer.probability.size / 2)
        return layer.compute_expectation(returns)

    def get_next_turn(self, turn: int) -> int:
        """Return the index of the turn after `turn`, wrapping at the end of the round."""
        return (turn + 1) % len(self.turns)

    def predict_policy(
        self, mind: Mind, other_mind: Mind | None, turn: int, turns_left: int
    ) -> Floats:
        """Return the policy that `mind` predicts for `other_mind`, of shape `[action, state]`."""
        uniform_policy = self.region.layers[turn].uniform_policy
        if other_mind is None:
            return uniform_policy
        policy = self.policies[other_mind, turn, min(turns_left, other_mind.horizon)]
        return policy + mind.tremble * (uniform_policy - policy) if mind.tremble else policy

    def compute_choice_policy(
        self, mind: Mind, turn: int, q: Floats, states: Ints | slice
    ) -> Floats:
        """Compute the policy of `mind` in `states` from `q`. Both are `[action, state]`."""
        if weights := mind.choice.fixed:
            fixed_weights = [self.region.evaluate_states(turn, weight) for weight in weights]
            q = np.array(fixed_weights)[:, states]
        self.spend_cells(q.size)
        return mind.choice.compute_policy_array(q, self.region.layers[turn].legal[:, states])

    def _compute_policy(self, key: _InductionKey) -> Floats:
        self.values[key]  # Computing the values also stores the policy.
        return self.policies[key]

    def _compute_values(self, key: _InductionKey) -> Floats:
        mind, turn, turns_left = key
        actor, q = self.turns[turn], self.compute_q(key)
        if actor == mind.agent:
            policy = self.policies[key] = self.compute_choice_policy(mind, turn, q, slice(None))
        else:
            policy = self.predict_policy(
                mind, next(iter(mind.believes[actor]), None), turn, turns_left
            )
        return np.einsum("as,as->s", policy, q)


class _BeliefNodes(NamedTuple):
    """One layer of a belief tree."""

    state_indices: Ints  # [node]
    belief_indices: Ints  # [node], indexing `beliefs`
    beliefs: Floats  # [belief, row]


class _BeliefTree:
    """The lookahead of a mind that knows the state but is uncertain about other minds."""

    def __init__(self, induction: BackwardInduction, belief: BeliefState) -> None:
        self._induction = induction
        self._belief = belief
        self._mind = belief.mind

    def solve(self, state_index: int, turns_left: int) -> tuple[Floats, float]:
        root_beliefs = np.array([[probability for _, _, probability in self._belief.rows]])
        root = _BeliefNodes(np.array([state_index]), np.array([0]), root_beliefs)
        q, value = self._compute_backup(root, self._belief.turn, turns_left)
        return q[:, 0], float(value[0])

    def _compute_backup(
        self, nodes: _BeliefNodes, turn: int, turns_left: int
    ) -> tuple[Floats, Floats]:
        """Compute the action values, of shape `[action, node]`, and the values, `[node]`."""
        induction, mind = self._induction, self._mind
        layer, is_actor = induction.region.layers[turn], induction.turns[turn] == mind.agent
        outcome_count, action_count, _ = layer.probability.shape
        row_count = 0 if is_actor else nodes.beliefs.shape[1]
        induction.spend_cells(
            len(nodes.state_indices) * action_count * (row_count + 1) / 3, is_belief_tree=True
        )
        q = layer.compute_expectation(induction.region.rewards[mind, turn])[:, nodes.state_indices]
        if is_actor:
            policy = layer.legal[:, nodes.state_indices] * 1.0
        else:
            likelihood = self._compute_action_likelihood(turn, turns_left)
            node_beliefs = nodes.beliefs[nodes.belief_indices]
            policy = np.array(
                [
                    np.vecdot(action_likelihood[nodes.state_indices], node_beliefs)
                    for action_likelihood in likelihood
                ]
            )
        if turns_left > 1 and policy.any():
            action_indices, node_indices = np.nonzero(policy)
            induction.spend_cells(
                len(node_indices) * (12 * outcome_count + 6 * row_count), is_belief_tree=True
            )
            state_indices = nodes.state_indices[node_indices]
            beliefs, belief_indices = nodes.beliefs, nodes.belief_indices[node_indices]
            if not is_actor:
                joint = likelihood[action_indices, state_indices] * node_beliefs[node_indices]
                beliefs, belief_indices = _deduplicate_beliefs(
                    divide_or_zero(joint, policy[action_indices, node_indices, None])
                )
            probability = layer.probability[:, action_indices, state_indices]
            successors = layer.successor[:, action_indices, state_indices]
            child_values = self._compute_child_values(
                probability > 0, successors, belief_indices, beliefs, turn, turns_left
            )
            future_values = (probability * child_values).sum(axis=0)
            q[action_indices, node_indices] += mind.discount * future_values
        if is_actor:
            policy = induction.compute_choice_policy(mind, turn, q, nodes.state_indices)
        return q, (policy * q).sum(axis=0)

    def _compute_child_values(
        self,
        is_possible: np.ndarray,
        successors: Ints,
        parent_belief_indices: Ints,
        beliefs: Floats,
        turn: int,
        turns_left: int,
    ) -> Floats:
        """Compute child values, of shape `[outcome, branch]`, solving equal children once."""
        keys, inverse_indices = np.unique(
            (successors * len(beliefs) + parent_belief_indices)[is_possible], return_inverse=True
        )
        state_indices, belief_indices = np.divmod(keys, len(beliefs))
        children = _BeliefNodes(state_indices, belief_indices, beliefs)
        values = np.zeros(successors.shape)
        next_turn = self._induction.get_next_turn(turn)
        _, child_values = self._compute_backup(children, next_turn, turns_left - 1)
        values[is_possible] = child_values[inverse_indices]
        return values

    def _compute_action_likelihood(self, turn: int, turns_left: int) -> Floats:
        """Compute the actor's policy in each belief row, of shape `[action, state, row]`."""
        actor = self._induction.turns[turn]
        minds: Sequence[Mind | None] = [
            get_nested_mind(nested_beliefs[actor]) for _, nested_beliefs, _ in self._belief.rows
        ]
        self._induction.spend_cells(len(minds) * self._induction.region.layers[turn].legal.size)
        return np.stack(
            [
                self._induction.predict_policy(self._mind, other_mind, turn, turns_left)
                for other_mind in minds
            ],
            -1,
        )


def _deduplicate_beliefs(beliefs: Floats) -> tuple[Floats, Ints]:
    beliefs = round_probability(beliefs)
    unique_indices, inverse_indices = find_unique_rows(beliefs)
    return beliefs[unique_indices], inverse_indices

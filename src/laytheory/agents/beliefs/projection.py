"""Projection of states and beliefs between two models of the same world."""

from collections.abc import Mapping
from itertools import count
from typing import Any

from laytheory.agents.beliefs.belief_state import (
    BeliefState,
    BeliefStateCache,
    NestedBelief,
    NestedBeliefs,
    get_nested_mind,
)
from laytheory.agents.planning.dynamics import override_features
from laytheory.agents.world.features import State
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import WorldModel


class ModelProjection:
    """A mapping from `source` to `target`. Features that `source` lacks get initial values."""

    def __init__(self, source: WorldModel, target: WorldModel) -> None:
        self.target = target
        start_state = target.full_model.start[0][1]
        source_indices = source.local_feature_indices
        self._default_values = tuple(
            start_state[index] for index in target.feature_indices if index not in source_indices
        )
        # `project_state` appends the default values after the source's features and turn index.
        padding_indices = count(len(source.feature_indices) + 1)
        self._source_features = [
            source_indices[index] if index in source_indices else next(padding_indices)
            for index in target.feature_indices
        ]
        self._source_agents = [source.agent_indices.get(agent) for agent in target.agents]
        self._source_feature_count = len(source.feature_indices)

    def project_state(self, state: State, turn: int = 0) -> State:
        """Convert a source `state` to a target state at `turn`."""
        padded = state + self._default_values
        return (*[padded[index] for index in self._source_features], turn)

    def project_belief(
        self,
        belief: BeliefState,
        belief_cache: BeliefStateCache,
        turn: int = 0,
        changed_features: Mapping[int, Any] | None = None,
    ) -> BeliefState:
        """Convert a source belief to a target belief.

        Args:
            belief: The belief in the source model.
            belief_cache: The cache of the target model.
            turn: The turn index in the target model.
            changed_features: New values by target feature index. Each mind, including the nested
                ones, adopts the values that are visible to it.
        """
        mind = self.target.minds[belief.mind.name]
        rows: dict[tuple[State, NestedBeliefs], float] = {}
        for source_state, source_nested_beliefs, probability in belief.rows:
            state = self.project_state(source_state, turn)
            visible_changes = (
                select_visible_changes(mind, state, changed_features) if changed_features else None
            )
            nested_beliefs = tuple(
                [
                    None
                    if source_agent is None or not prior
                    else self._project_nested_belief(
                        source_nested_beliefs[source_agent], belief_cache, turn, visible_changes
                    )
                    for source_agent, prior in zip(self._source_agents, mind.believes, strict=True)
                ]
            )
            row = (
                (override_features(state, visible_changes) if visible_changes else state),
                nested_beliefs,
            )
            rows[row] = rows.get(row, 0.0) + probability
        return belief_cache.intern_belief(mind, rows)

    def loses_evidence(self, belief: BeliefState) -> bool:
        """Return whether an omitted feature could be evidence about the projected belief."""
        if len(belief.rows) == 1 or len(states := belief.compute_state_marginal()) == 1:
            return False
        dropped_features = set(range(self._source_feature_count)).difference(self._source_features)
        if not any(len({state[index] for state in states}) > 1 for index in dropped_features):
            return False
        projected_rows = {
            (self.project_state(state), nested_beliefs) for state, nested_beliefs, _ in belief.rows
        }
        return len(projected_rows) > 1

    def _project_nested_belief(
        self,
        nested_belief: NestedBelief,
        belief_cache: BeliefStateCache,
        turn: int,
        changed_features: Mapping[int, Any] | None,
    ) -> NestedBelief:
        source_mind = get_nested_mind(nested_belief)
        if source_mind is None:
            return None
        if (mind := self.target.minds[source_mind.name]).is_fully_informed:
            return mind
        assert isinstance(nested_belief, BeliefState)
        return self.project_belief(nested_belief, belief_cache, turn, changed_features)


def select_visible_changes(
    mind: Mind, state: State, changed_features: Mapping[int, Any]
) -> Mapping[int, Any]:
    """Return the `changed_features` that `mind` can observe once they are applied to `state`."""
    if not (hidden_features := mind.hidden_features):
        return changed_features
    next_state = override_features(state, changed_features)
    return {
        index: value
        for index, value in changed_features.items()
        if index not in hidden_features or not hidden_features[index].evaluate(next_state)
    }

"""Migration of a saved scene to a world that has been updated since it was saved.

Every feature, mind and agent that keeps its name keeps its saved value. The rest is initialized as
in a new scene. Only the result of the last turn is restored, because its actions may have a
different meaning in the updated world.
"""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from laytheory.agents.beliefs.belief_state import (
    BeliefState,
    NestedBelief,
    NestedBeliefs,
    get_nested_mind,
)
from laytheory.agents.beliefs.filter import FilterState, Relationships
from laytheory.agents.beliefs.world_state import WorldStateDistribution
from laytheory.agents.planning.dynamics import override_features
from laytheory.agents.world.features import State
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import FullModel, WorldModel
from laytheory.scenes.affect import deserialize_affect
from laytheory.scenes.schema import SavedBelief, SavedRow, SceneRecord
from laytheory.scenes.settings import find_root_minds
from laytheory.scenes.state import AffectHistory, CharacterState, SceneState
from laytheory.utils.errors import InputError

type _RowWeights = dict[tuple[State, NestedBeliefs], float]

# The last element of a `State` is the position in the turn order.
_TURN_INDEX = -1


def select_migrated_minds(record: SceneRecord, model: FullModel) -> list[str]:
    """Return the saved real minds that still exist, and the new root minds of other agents."""
    saved_minds = record["outline"]["minds"] if record["outline"] else []
    by_agent = {
        mind.agent: mind.name for mind in find_root_minds(model) if mind.name not in saved_minds
    }
    by_agent |= {model.minds[name].agent: name for name in record["minds"] if name in model.minds}
    return [by_agent[agent] for agent in sorted(by_agent)]


def migrate_scene_state(record: SceneRecord, initial_state: SceneState) -> SceneState:
    """Merge the saved `record` into the `initial_state` of a new scene in the updated world."""
    model = initial_state.world_states.model
    turn = _migrate_turn_index(record, model)
    states: dict[State, float] = {}
    for named_values, probability in record["truth"]:
        values = _parse_valid_features(model, named_values) | {_TURN_INDEX: turn}
        for start_state, start_probability in initial_state.world_states.states.items():
            state = override_features(start_state, values)
            states[state] = states.get(state, 0.0) + probability * start_probability
    modal_state = model.features.to_dict(max(states, key=states.__getitem__))
    character_states = {
        agent: _migrate_character_state(record, character_state, turn, modal_state)
        for agent, character_state in initial_state.character_states.items()
    }
    return SceneState(
        turn=record["turn"],
        world_states=WorldStateDistribution(initial_state.world_states.solver, states),
        character_states=character_states,
    )


def _migrate_turn_index(record: SceneRecord, model: FullModel) -> int:
    """Return the saved mover's nearest position in the new turn order, or 0 if it has none."""
    actor = record["outline"]["mover"] if record["outline"] else None
    actor_turns = [index for index, agent in enumerate(model.turns) if model.agents[agent] == actor]
    if model.has_free_turns or not actor_turns:
        return 0
    return min(actor_turns, key=lambda index: abs(index - record["position"]))


def _parse_valid_features(model: WorldModel, named_values: Mapping[str, Any]) -> dict[int, Any]:
    """Parse `named_values` by feature index, skipping features and values that no longer exist."""
    values: dict[int, Any] = {}
    for name in named_values.keys() & model.features.domains.keys():
        with suppress(InputError):
            values |= model.features.parse_values({name: named_values[name]})
    return values


def _migrate_character_state(
    record: SceneRecord, initial_state: CharacterState, turn: int, true_features: Mapping[str, Any]
) -> CharacterState:
    solver, initial_belief = initial_state.pre_cue_state.solver, initial_state.pre_cue_state.belief
    merger = _BeliefMerger(solver.model, record["views"], turn)
    if (saved := record["minds"].get(initial_belief.mind.name)) is None:
        return replace(
            initial_state,
            pre_cue_state=FilterState.from_belief(
                solver, merger.initialize_belief(initial_belief, true_features)
            ),
        )
    turn_result, scale = saved["present"], initial_state.emotion_model.table.scale
    saved_minds = {mind for minds in turn_result["beliefs"].values() for mind in minds}
    belief = merger.merge_belief(initial_belief, turn_result["view"], saved_minds)
    filter_state = FilterState.from_belief(
        solver,
        belief,
        is_coarsened=saved["coarse"],
        relationships=Relationships(owed=turn_result["owed"]),
    )
    saved_histories = {
        about: AffectHistory(deserialize_affect(saved_affect, scale))
        for about, saved_affect in turn_result["feelings"].items()
    }
    histories = {
        about: saved_histories.get(about, history)
        for about, history in initial_state.affect_histories.items()
    }
    return replace(initial_state, pre_cue_state=filter_state, affect_histories=histories)


class _BeliefMerger:
    """A merger of saved beliefs into the initial beliefs of minds in the updated world."""

    def __init__(self, model: WorldModel, saved_beliefs: list[SavedBelief], turn: int) -> None:
        self._model = model
        self._saved_beliefs = saved_beliefs
        self._turn = turn
        self._cache: dict[tuple[BeliefState, int], BeliefState] = {}

    def merge_belief(
        self, initial_belief: BeliefState, index: int, saved_minds: Collection[str] = ()
    ) -> BeliefState:
        """Merge the saved belief at `index` into `initial_belief`.

        Candidate minds that are new keep their prior. Those in `saved_minds` or in the saved
        belief share the remaining probability in their saved proportions.
        """
        if (initial_belief, index) not in self._cache:
            if rows := self._merge_rows(initial_belief, index, saved_minds):
                belief = _build_normalized_belief(initial_belief.mind, rows)
            else:
                # No saved hypothesis is possible any more, so only feature values are restored.
                (named_values, _), _ = self._saved_beliefs[index]["rows"][0]
                belief = self.initialize_belief(initial_belief, named_values)
            self._cache[initial_belief, index] = belief
        return self._cache[initial_belief, index]

    def initialize_belief(
        self, initial_belief: BeliefState, named_values: Mapping[str, Any]
    ) -> BeliefState:
        """Return `initial_belief` updated with the `named_values` that are never hidden from it."""
        hidden_features = initial_belief.mind.hidden_features
        values = {
            index: value
            for index, value in _parse_valid_features(self._model, named_values).items()
            if index not in hidden_features
        }
        rows: _RowWeights = {}
        for state, nested_beliefs, probability in initial_belief.rows:
            merged_beliefs = tuple(
                self.initialize_belief(nested_belief, named_values)
                if isinstance(nested_belief, BeliefState)
                else nested_belief
                for nested_belief in nested_beliefs
            )
            row = override_features(state, values | {_TURN_INDEX: self._turn}), merged_beliefs
            rows[row] = rows.get(row, 0.0) + probability
        return _build_normalized_belief(initial_belief.mind, rows)

    def _merge_rows(
        self, initial_belief: BeliefState, index: int, saved_minds: Collection[str]
    ) -> _RowWeights:
        """Return the unnormalized weight of each combination of a saved and an initial row."""
        saved_rows = self._saved_beliefs[index]["rows"]
        referenced_minds = [
            self._get_mind_name(reference)
            for (_, references), _ in saved_rows
            for reference in references.values()
        ]
        saved_minds = {*saved_minds, *referenced_minds}
        rows: _RowWeights = {}
        for saved_row, saved_probability in saved_rows:
            values = _parse_valid_features(self._model, saved_row[0]) | {_TURN_INDEX: self._turn}
            for state, nested_beliefs, prior in initial_belief.rows:
                factor = self._compute_row_factor(
                    initial_belief.mind, nested_beliefs, saved_row, saved_minds
                )
                if weight := saved_probability * prior * factor:
                    merged_beliefs = tuple(
                        self._merge_nested_belief(nested_belief, saved_row, index)
                        for nested_belief in nested_beliefs
                    )
                    row = override_features(state, values), merged_beliefs
                    rows[row] = rows.get(row, 0.0) + weight
        return rows

    def _compute_row_factor(
        self,
        mind: Mind,
        nested_beliefs: NestedBeliefs,
        saved_row: SavedRow,
        saved_minds: Collection[str],
    ) -> float:
        """Compute the factor that converts an initial row's prior to its share of `saved_row`."""
        factors = []
        for agent in mind.modeled_agents:
            other_mind = get_nested_mind(nested_beliefs[agent])
            reference = saved_row[1].get(self._model.agents[agent])
            if other_mind and reference is not None and other_mind.name in saved_minds:
                priors = mind.believes[agent]
                saved_prior_mass = sum(
                    probability
                    for candidate, probability in priors.items()
                    if candidate.name in saved_minds
                )
                factors.append(
                    saved_prior_mass / priors[other_mind]
                    if other_mind.name == self._get_mind_name(reference)
                    else 0.0
                )
        return math.prod(factors)

    def _merge_nested_belief(
        self, nested_belief: NestedBelief, saved_row: SavedRow, parent_index: int
    ) -> NestedBelief:
        if not isinstance(nested_belief, BeliefState):
            return nested_belief
        reference = saved_row[1].get(self._model.agents[nested_belief.mind.agent])
        if (
            isinstance(reference, int)
            and 0 <= reference < parent_index
            and self._get_mind_name(reference) == nested_belief.mind.name
        ):
            return self.merge_belief(nested_belief, reference)
        return self.initialize_belief(nested_belief, saved_row[0])

    def _get_mind_name(self, reference: str | int) -> str:
        return reference if isinstance(reference, str) else self._saved_beliefs[reference]["mind"]


def _build_normalized_belief(mind: Mind, rows: _RowWeights) -> BeliefState:
    total = sum(rows.values())
    return BeliefState(
        mind,
        [
            (state, nested_beliefs, weight / total)
            for (state, nested_beliefs), weight in rows.items()
        ],
    )

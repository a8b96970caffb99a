"""Computation of a scene's next state from an event."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from laytheory.agents.beliefs.filter import FilterState
from laytheory.agents.beliefs.observers import Observer, ObserverIndex
from laytheory.agents.beliefs.world_state import WorldStateDistribution
from laytheory.agents.world.actions import build_assignment_rule
from laytheory.agents.world.api import World
from laytheory.agents.world.emotion_features import CARES, MOOD, EmotionFeature
from laytheory.agents.world.features import WorldError
from laytheory.agents.world.minds import Mind
from laytheory.cues.looks import LooksCue
from laytheory.scenes.state import (
    Character,
    CharacterState,
    EmotionModel,
    ObservedReaction,
    SceneState,
)
from laytheory.utils.arrays import normalize
from laytheory.utils.errors import InputError, format_unknown_name
from laytheory.utils.number_parsing import simplify_number

_EMOTION_FEATURE_DECIMALS = 2
_MAX_WARM_UP_ACTORS = 6
_WARM_UP_TIMEOUT_SECONDS = 10


class DispatchResult(NamedTuple):
    """The result of dispatching one event.

    Attributes:
        scene_state: The state after the event.
        affected_agents: The agents whose real minds observed the event.
        written_features: The indices of the features that may have changed.
    """

    scene_state: SceneState
    affected_agents: list[str]
    written_features: Collection[int]


class EventDispatcher:
    """A router of events to the real minds that they affect.

    The dispatcher also updates the emotion features, which expose a mind's affect to the world.
    """

    def __init__(
        self,
        world: World,
        minds: Collection[Mind],
        emotion_model: EmotionModel,
        fade: float,
        preset: str | None,
    ) -> None:
        self._model = model = world.model
        self._emotion_model, self._preset = emotion_model, preset
        self._observer_index = ObserverIndex(world.solver, minds)
        self.characters = {
            model.agents[agent]: Character(observer, emotion_model, fade)
            for agent, observer in self._observer_index.observers.items()
        }
        self._emotion_features: dict[str, dict[int, EmotionFeature]] = {}
        for feature, emotion_feature in model.emotion_features.items():
            self._emotion_features.setdefault(emotion_feature.agent, {})[feature] = emotion_feature
            if (
                emotion_feature.feeling not in (CARES, MOOD)
                and emotion_model.table.scale.find(emotion_feature.feeling) is None
            ):
                problem = format_unknown_name(
                    "feeling", emotion_feature.feeling, [*emotion_model.table.formulas, CARES, MOOD]
                )
                with world.solver.attach_error_source():
                    raise WorldError(f"{model.features.names[feature]}: {problem}")

    def create_initial_state(self, world_states: WorldStateDistribution) -> SceneState:
        """Create the state at turn 0 from the starting `world_states`."""
        character_states = {
            agent: CharacterState.from_start(
                character, character.observer.create_initial_state(world_states)
            )
            for agent, character in self.characters.items()
        }
        return self.update_emotion_features(
            SceneState(turn=0, world_states=world_states, character_states=character_states),
            character_states,
        ).scene_state

    def dispatch_action(
        self,
        scene_state: SceneState,
        next_states: WorldStateDistribution,
        actor: int,
        action: int | None,
    ) -> DispatchResult:
        """Dispatch a turn of `actor` that led to `next_states`. An `action` of None is unknown."""
        actions = self._model.actions[actor]
        rules = [candidate.rule for candidate in (actions if action is None else [actions[action]])]
        filter_states = {}
        for observer in self._observer_index.find_affected_observers(actor, rules):
            agent = self._model.agents[observer.mind.agent]
            filter_state = scene_state.character_states[agent].filter_state
            filter_states[agent] = observer.apply_action(
                filter_state, scene_state.world_states, next_states, actor, action
            )
        written_features = {feature for rule in rules for feature in rule.writes}
        return self._advance_characters(
            scene_state._replace(turn=scene_state.turn + 1, world_states=next_states),
            filter_states,
            1,
            written_features,
        )

    def dispatch_change(self, scene_state: SceneState, values: Mapping[int, Any]) -> DispatchResult:
        """Dispatch an external assignment of `values`, by feature index, which takes no time."""
        changed_values = {
            index: value
            for index, value in values.items()
            if scene_state.world_states.get_feature_value(index) != value
        }
        next_states = scene_state.world_states.apply_changes(changed_values)
        rule = build_assignment_rule(changed_values)
        filter_states = {}
        for observer in self._observer_index.find_affected_observers(None, [rule]):
            agent = self._model.agents[observer.mind.agent]
            filter_states[agent] = observer.apply_change(
                scene_state.character_states[agent].filter_state,
                scene_state.world_states,
                next_states,
                changed_values,
            )
        return self._advance_characters(
            scene_state._replace(world_states=next_states), filter_states, 0, changed_values.keys()
        )

    def advance_time(self, scene_state: SceneState, turns: float) -> DispatchResult:
        """Advance every real mind by `turns` turns of time, with no event."""
        character_states = {
            agent: character_state.advance_time(turns)
            for agent, character_state in scene_state.character_states.items()
        }
        return self.update_emotion_features(
            scene_state._replace(character_states=character_states), character_states
        )._replace(affected_agents=[])

    def warm_caches(self, scene_state: SceneState) -> None:
        """Fill the caches by simulating actions and discarding the results, if turns are free."""
        if not self._model.has_free_turns:
            return
        world_states = scene_state.world_states
        deadline = time.process_time() + _WARM_UP_TIMEOUT_SECONDS
        # The real event will raise the same error.
        with suppress(InputError):
            for observer, actor, action in self._iter_warm_up_actions(world_states):
                agent = self._model.agents[observer.mind.agent]
                character_state = scene_state.character_states[agent]
                next_states = world_states.apply_action(actor, action, {}).sample_state()
                filter_state = observer.apply_action(
                    character_state.filter_state, world_states, next_states, actor, action
                )
                if filter_state:
                    character_state.advance_turn(filter_state, 1).compute_affect(agent)
                if time.process_time() > deadline:
                    break

    def _iter_warm_up_actions(
        self, world_states: WorldStateDistribution
    ) -> Iterator[tuple[Observer, int, int]]:
        """Yield `(observer, actor, action)` once for each of an observer's first few actors."""
        actors_by_observer: dict[Observer, set[int]] = {
            observer: set() for observer in self._observer_index.observers.values()
        }
        for actor in self._model.turns:
            for action in world_states.list_legal_actions(actor):
                rule = self._model.actions[actor][action].rule
                for observer in self._observer_index.find_affected_observers(actor, [rule]):
                    if (
                        actor not in actors_by_observer[observer]
                        and len(actors_by_observer[observer]) < _MAX_WARM_UP_ACTORS
                    ):
                        actors_by_observer[observer].add(actor)
                        yield observer, actor, action

    def update_emotion_features(
        self, scene_state: SceneState, agents: Collection[str]
    ) -> DispatchResult:
        """Set the emotion features of `agents` to their current affect."""
        values = {}
        for agent in agents:
            character_state = scene_state.character_states[agent]
            for feature, emotion_feature in self._emotion_features.get(agent, {}).items():
                value = self._compute_feature_value(character_state, emotion_feature)
                # Adding 0.0 turns -0.0 into 0.0.
                values[feature] = simplify_number(round(value, _EMOTION_FEATURE_DECIMALS) + 0.0)
        if values:
            scene_state = scene_state._replace(
                world_states=scene_state.world_states.apply_changes(values)
            )
        return DispatchResult(
            scene_state=scene_state, affected_agents=list(agents), written_features=values.keys()
        )

    def _advance_characters(
        self,
        scene_state: SceneState,
        filter_states: Mapping[str, FilterState | None],
        elapsed: float,
        written_features: Collection[int],
    ) -> DispatchResult:
        """Advance each mind to its entry in `filter_states`, skipping those that are None."""
        updated_states = {
            agent: scene_state.character_states[agent].advance_turn(filter_state, elapsed)
            for agent, filter_state in filter_states.items()
            if filter_state
        }
        character_states = dict(scene_state.character_states)
        for agent, character_state in updated_states.items():
            if character_state.character.mind.temperament.reads_faces:
                character_state = self._observe_expressions(
                    character_state, updated_states, scene_state.world_states
                )
            if self._model.has_free_turns:
                # Appraising now keeps a later request from having to process a backlog of turns.
                character_state.compute_affect(agent)
            character_states[agent] = character_state
        result = self.update_emotion_features(
            scene_state._replace(character_states=character_states), updated_states
        )
        return result._replace(written_features={*written_features, *result.written_features})

    def _observe_expressions(
        self,
        character_state: CharacterState,
        updated_states: Mapping[str, CharacterState],
        world_states: WorldStateDistribution,
    ) -> CharacterState:
        """Add the expression of each visible, modeled agent in `updated_states` as a reaction."""
        mind, table, reactions = character_state.character.mind, self._emotion_model.table, {}
        for other_agent in mind.modeled_agents:
            agent = self._model.agents[other_agent]
            hidden_condition = mind.hidden_agents.get(other_agent)
            if agent not in updated_states or (
                hidden_condition and any(map(hidden_condition.evaluate, world_states.states))
            ):
                continue
            other_state = updated_states[agent]
            forecast = other_state.forecast_emotions(agent, other_state.pre_cue_state)
            expressed = normalize(forecast.filter_state.weights @ forecast.feelings.expressed)
            scores = dict(zip(table.scale.emotions, expressed.tolist(), strict=True))
            cue = LooksCue(looks=scores, reliability=mind.temperament.reads_faces)
            reactions[agent] = ObservedReaction(cues=[cue.evidence(table.scale, self._preset)])
        return replace(character_state, reactions=reactions)

    def _compute_feature_value(
        self, character_state: CharacterState, emotion_feature: EmotionFeature
    ) -> float:
        if emotion_feature.feeling == CARES:
            return character_state.cares.get(emotion_feature.toward or "", 0.0)
        affect = character_state.compute_affect(emotion_feature.agent)
        if emotion_feature.feeling == MOOD:
            return affect.mood
        levels = (
            affect.levels
            if emotion_feature.toward is None
            else affect.toward.get(emotion_feature.toward)
        )
        return (
            0.0
            if levels is None
            else levels.item(self._emotion_model.table.scale.index(emotion_feature.feeling))
        )

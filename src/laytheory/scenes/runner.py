"""The mutable part of a scene: its current state, its log, and the latest changes."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

from laytheory.agents.beliefs.world_state import WorldStateDistribution
from laytheory.agents.emotions.prediction import build_emotion_table
from laytheory.agents.world.api import World
from laytheory.core.cases import collect_cue_notes
from laytheory.core.evidence import Evidence
from laytheory.scenario.schema import MAX_CUES
from laytheory.scenes.deserialization import SceneLoader
from laytheory.scenes.dispatch import DispatchResult, EventDispatcher
from laytheory.scenes.settings import SceneSettings, select_real_minds
from laytheory.scenes.state import CharacterState, EmotionModel, ObservedReaction, SceneState
from laytheory.scenes.timeline import BeliefsByObserver, TimelineEntry, TimelineLog
from laytheory.theories.agents.appraiser import NO_EVENTS_NOTE
from laytheory.utils.errors import InputError, prefix_error_path
from laytheory.utils.validation import validate_input

_MIN_BELIEF_CHANGE = 1e-9


class SceneChanges(NamedTuple):
    """The changes that the last event made to a scene.

    Attributes:
        state: The features that changed, with their new values.
        concerned: The agents whose real minds observed the event.
        beliefs: Those agents' beliefs about other agents, where they changed.
    """

    state: dict[str, Any]
    concerned: list[str]
    beliefs: BeliefsByObserver


class SceneRunner:
    """The holder of a scene's current state, which applies events to it and logs them.

    Each method computes the next state in full before it stores anything, so an error leaves the
    runner unchanged.

    Attributes:
        emotion_table: The table that maps appraisals to emotions.
        state: The current state, which is immutable and is replaced at each event.
        log: The latest events, with the beliefs after each.
        changes: The changes that the last event made.
    """

    def __init__(
        self,
        world: World,
        minds: Sequence[str] | str | None,
        settings: SceneSettings,
        start: Mapping[str, object] | None,
    ) -> None:
        self._model = world.model
        self._seed, self._preset = settings["seed"], settings["preset"]
        style = self._model.get_appraisal_style(self._preset)
        self.emotion_table = build_emotion_table(world, style, self._preset)
        real_minds = select_real_minds(self._model, minds)
        uses_built_in_table = self._preset is None and style.emotion_terms is None
        emotion_model = EmotionModel(
            replace(style, skips_unused_appraisals=uses_built_in_table), self.emotion_table
        )
        self._dispatcher = EventDispatcher(
            world, real_minds, emotion_model, settings["fade"], self._preset
        )
        with prefix_error_path("start"):
            start_features = self._parse_features(start or {})
            world_states = WorldStateDistribution.from_start(world.solver, start_features)
        self.state = self._dispatcher.create_initial_state(
            world_states.sample_visible_features(real_minds, self._seed, "start")
        )
        start_entry = TimelineEntry(
            turn=0, agent=None, action=None, seen=[], beliefs=self.state.copy_beliefs()
        )
        self.log = TimelineLog([start_entry])
        self.changes = SceneChanges(state={}, concerned=[], beliefs={})

    def take_turn(
        self,
        actor: int,
        action: int | None,
        then: Mapping[str, object] | None,
        *,
        samples_outcome: bool,
    ) -> None:
        """Apply one turn of `actor`, restricted to the outcomes that have the features `then`.

        An `action` of None is unknown. Unless `samples_outcome` is set, the state remains a
        distribution over those outcomes.
        """
        with prefix_error_path("then"):
            observed_features = self._parse_features(then) if then else {}
        world_states = self.state.world_states.apply_action(actor, action, observed_features)
        if samples_outcome:
            world_states = world_states.sample_state(self._seed, self.state.turn, "outcome")
        result = self._dispatcher.dispatch_action(self.state, world_states, actor, action)
        action_name = None if action is None else self._model.actions[actor][action].name
        self._record_event(result, self._model.agents[actor], action_name)

    def set_features(self, raw_values: Mapping[str, object]) -> None:
        """Assign features as an external change, which takes no turn."""
        features = self._model.features
        with prefix_error_path("state"):
            values = self._parse_features(raw_values)
            for index in values:
                if index in self._model.emotion_features:
                    raise InputError(
                        "the feature is computed from an emotion, which only events can change.",
                        features.names[index],
                    )
        result = self._dispatcher.dispatch_change(self.state, values)
        self._record_event(result, None, f"set {features.format_values(values)}")

    def advance_time(self, turns: float) -> None:
        """Decay every agent's affect over `turns` turns."""
        self._store_result(self._dispatcher.advance_time(self.state, turns))

    def add_cues(
        self, character_state: CharacterState, about: str, evidence: Sequence[Evidence]
    ) -> list[str]:
        """Add `evidence` to the observed reaction of `about`, and return notes on the cues."""
        reaction = character_state.get_reaction(about)
        if (cue_count := len(reaction.cues) + len(evidence)) > MAX_CUES:
            raise InputError(
                f"one reaction may have {MAX_CUES:,} cues, not {cue_count:,}. "
                "Pass video frames to `watch`."
            )
        if evidence:
            reaction = reaction._replace(cues=[*reaction.cues, *evidence])
            self._record_reaction(character_state, about, reaction)
        return self._collect_cue_notes(character_state, evidence)

    def add_frames(
        self,
        character_state: CharacterState,
        about: str,
        frames: Sequence[object],
        base: object,
        reliability: float,
    ) -> list[str]:
        """Add `frames` to the observed reaction of `about`, and return notes on them."""
        scale = self.emotion_table.scale
        reaction = character_state.get_reaction(about)
        aggregate, notes = reaction.frames.add_frames(frames, base, reliability, scale)
        if aggregate is reaction.frames:
            return notes
        reaction = reaction.replace_frames(aggregate, scale, self._preset)
        self._record_reaction(character_state, about, reaction)
        return notes + self._collect_cue_notes(character_state, reaction.frame_evidence)

    def warm_caches(self) -> None:
        """Fill the caches that each mind's first events will need."""
        self._dispatcher.warm_caches(self.state)

    def fork(self) -> Self:
        """Return an independent copy, which shares the immutable state and the caches."""
        clone = copy.copy(self)
        clone.log = TimelineLog(self.log.entries)
        return clone

    def restore_state(self, loader: SceneLoader) -> None:
        """Replace the initial state and the log with those of the saved scene in `loader`."""
        state = loader.load_state(self.state)
        state = self._dispatcher.update_emotion_features(state, state.character_states).scene_state
        self.state, self.log = state, loader.load_log(state.copy_beliefs())

    def _parse_features(self, raw_values: object) -> dict[int, Any]:
        return self._model.features.parse_values(validate_input(dict[str, Any], raw_values))

    def _collect_cue_notes(
        self, character_state: CharacterState, evidence: Sequence[Evidence]
    ) -> list[str]:
        notes = collect_cue_notes(evidence, self.emotion_table.rule)
        return notes if character_state.has_last_turn else [*notes, NO_EVENTS_NOTE]

    def _record_event(self, result: DispatchResult, agent: str | None, action: str | None) -> None:
        """Store `result`, and log its event with the beliefs of the affected agents."""
        state = result.scene_state
        beliefs = {name: state.character_states[name].beliefs for name in result.affected_agents}
        self._store_result(result)
        self.log.add(
            TimelineEntry(turn=state.turn, agent=agent, action=action, seen=[], beliefs=beliefs)
        )

    def _record_reaction(
        self, character_state: CharacterState, about: str, reaction: ObservedReaction
    ) -> None:
        """Store the `reaction` of `about` in one observer's state, and amend the last log entry."""
        observer = character_state.character.agent
        updated_state = replace(
            character_state,
            reactions={**character_state.reactions, about: reaction},
            emotion_model=character_state.character.emotion_model,
        )
        # Conditioning on the cues can raise, so it precedes any change to the runner.
        beliefs = updated_state.beliefs
        character_states = {**self.state.character_states, observer: updated_state}
        state = self.state._replace(character_states=character_states)
        self._store_result(
            DispatchResult(scene_state=state, affected_agents=[observer], written_features=())
        )
        observers = {observer, *self.log.entries[-1].beliefs} & character_states.keys()
        cue_labels = [
            cue.label
            for name in sorted(observers)
            for observed_reaction in character_states[name].reactions.values()
            for cue in observed_reaction.evidence
        ]
        self.log.amend_last_entry(cue_labels, {observer: beliefs})

    def _store_result(self, result: DispatchResult) -> None:
        self.changes = _compute_changes(self.state, result)
        self.state = result.scene_state


def _compute_changes(old_state: SceneState, result: DispatchResult) -> SceneChanges:
    """Compare the features and beliefs that `result` may have changed with `old_state`."""
    new_state = result.scene_state
    feature_names = new_state.world_states.model.features.names
    changed_features = {}
    for index in sorted(result.written_features):
        value = new_state.world_states.get_feature_value(index)
        if value != old_state.world_states.get_feature_value(index):
            changed_features[feature_names[index]] = value
    changed_beliefs: BeliefsByObserver = {}
    for agent in result.affected_agents:
        for about, marginal in new_state.character_states[agent].beliefs.items():
            old_marginal = old_state.character_states[agent].beliefs[about]
            if any(
                abs(probability - old_marginal[mind]) > _MIN_BELIEF_CHANGE
                for mind, probability in marginal.items()
            ):
                changed_beliefs.setdefault(agent, {})[about] = dict(marginal)
    return SceneChanges(
        state=changed_features, concerned=result.affected_agents, beliefs=changed_beliefs
    )

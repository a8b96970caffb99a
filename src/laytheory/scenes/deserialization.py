"""Deserialization of a saved scene, with validation against its world."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from laytheory.agents.beliefs.belief_state import (
    BeliefState,
    NestedBelief,
    NestedBeliefs,
    get_nested_mind,
)
from laytheory.agents.beliefs.filter import FilterState, Relationships, TurnBranch
from laytheory.agents.beliefs.world_state import WorldStateDistribution
from laytheory.agents.emotions.emotion_table import EmotionTable
from laytheory.agents.world.api import World
from laytheory.agents.world.features import State, evaluate_constant
from laytheory.agents.world.mind_parsing import MAX_HORIZON
from laytheory.agents.world.minds import Mind
from laytheory.agents.world.model import WorldModel
from laytheory.core.evidence import Evidence, Trust
from laytheory.core.scale import Scale
from laytheory.scenes import migration_v1, serialization, world_migration
from laytheory.scenes.affect import deserialize_affect
from laytheory.scenes.frame_aggregation import FrameAggregate
from laytheory.scenes.schema import (
    FORMAT_KIND,
    FORMAT_VERSION,
    SavedCharacterState,
    SavedEvidence,
    SavedReaction,
    SavedRow,
    SavedSubmodel,
    SceneRecord,
)
from laytheory.scenes.state import AffectHistory, CharacterState, ObservedReaction, SceneState
from laytheory.scenes.timeline import BeliefsByObserver, TimelineEntry, TimelineLog
from laytheory.utils.errors import InputError, prefix_error_path
from laytheory.utils.serialization import deserialize_array, validate_saved_content
from laytheory.utils.validation import validate_input

_CREATION_COMMAND = "Scene.save"


def needs_format_upgrade(content: Any, world: World) -> bool:
    """Return whether `content` is a version 1 scene that was saved in a world other than `world`.

    Version 1 lacks the data for a world migration, so such a scene must first be loaded in its own
    world and serialized again.
    """
    if not _is_version_1(content) or content.get("world") is None:
        return False
    return bool(content["world"] != serialization.serialize_world(world))


def _is_version_1(content: Any) -> bool:
    return isinstance(content, dict) and content.get("version") == 1


def _clamp_horizons(world_content: Any) -> Any:
    """Return a copy of a saved world in which no `horizon` exceeds `MAX_HORIZON`.

    Older saved scenes may have a longer horizon for a modeled mind. Clamping changes no result,
    because a modeled mind plans no further than the real mind that models it.
    """
    world_content = deepcopy(world_content)
    # A malformed world is left for `World.from_data` to report.
    with suppress(AttributeError, KeyError, TypeError, InputError):
        for mind in world_content["minds"].values():
            if evaluate_constant(mind.get("horizon", 1)) > MAX_HORIZON:
                mind["horizon"] = MAX_HORIZON
    return world_content


class SceneLoader:
    """A loader of the saved scene `content`, in `world` or else in the world saved with it.

    If `world` differs from the saved world, the scene is migrated to it.
    """

    def __init__(self, content: Any, world: World | None) -> None:
        v1_record = None
        if _is_version_1(content):
            record: Any = validate_saved_content(
                FORMAT_KIND,
                1,
                migration_v1.SceneRecordV1,
                content,
                creation_command=_CREATION_COMMAND,
            )
            v1_record = record
        else:
            record = validate_saved_content(
                FORMAT_KIND,
                FORMAT_VERSION,
                SceneRecord,
                content,
                creation_command=_CREATION_COMMAND,
            )
        if world is None and record["world"] is None:
            raise InputError(
                "the scene's world has Python functions, which are not saved. Pass `world`."
            )
        with prefix_error_path("world"):
            self.world = world or World.from_data(_clamp_horizons(record["world"]))
        self._model = self.world.model
        self._record: SceneRecord = (
            migration_v1.migrate_record(v1_record, self._model) if v1_record else record
        )
        self.settings = self._record["settings"]
        fingerprint = self._record["outline"]
        self._is_world_updated = bool(
            fingerprint and fingerprint["digest"] != serialization.compute_world_digest(self.world)
        )
        self.minds = list(self._record["minds"])
        if self._is_world_updated:
            self.minds = world_migration.select_migrated_minds(self._record, self._model)
        self._belief_cache: dict[tuple[WorldModel, int], BeliefState] = {}

    def load_state(self, initial_state: SceneState) -> SceneState:
        """Load the saved state, given the `initial_state` of a new scene with the same minds."""
        record = self._record
        if self._is_world_updated:
            with _report_corrupt_section("minds"):
                return world_migration.migrate_scene_state(record, initial_state)
        with _report_corrupt_section("truth"):
            turn_count = 1 if self._model.has_free_turns else len(self._model.turns)
            _require_consistent(record["position"] < turn_count)
            states = {
                self._load_world_state(self._model, named_values, record["position"]): probability
                for named_values, probability in record["truth"]
            }
        with _report_corrupt_section("minds"):
            character_states = {
                agent: self._load_character_state(
                    character_state, record["minds"][character_state.character.mind.name]
                )
                for agent, character_state in initial_state.character_states.items()
            }
        return SceneState(
            turn=record["turn"],
            world_states=WorldStateDistribution(self.world.solver, states),
            character_states=character_states,
        )

    def load_log(self, beliefs: BeliefsByObserver) -> TimelineLog:
        """Load the saved log. After a world migration, `beliefs` are merged into its last entry."""
        with _report_corrupt_section("timeline"):
            log = TimelineLog(validate_input(list[TimelineEntry], self._record["timeline"]))
            if self._is_world_updated:
                log.amend_last_entry(log.entries[-1].seen, beliefs)
            _require_consistent(
                bool(log.entries[0].beliefs) and log.entries[-1].turn == self._record["turn"]
            )
        return log

    def _load_character_state(
        self, initial_state: CharacterState, saved: SavedCharacterState
    ) -> CharacterState:
        character = initial_state.character
        model = self._load_submodel(initial_state, saved["excerpt"])
        mind = model.minds[character.mind.name]
        previous_belief = self._load_belief(model, saved["before"])
        _require_consistent(previous_belief.mind is mind)
        if "present" in saved:
            _require_consistent(self._load_belief(model, saved["present"]["view"]).mind is mind)
        branches = self._load_branches(model, previous_belief, saved)
        weights = deserialize_array([branch[-1] for branch in saved["branches"]], "branches", -1)
        _require_consistent(abs(float(weights.sum()) - 1) < 1e-6)
        _require_consistent(saved["seen"].keys() <= initial_state.affect_histories.keys())
        solver = character.observer.solver.bind_model(model)
        relationships = Relationships(**saved["ties"])
        emotion_model = (
            migration_v1.build_v1_emotion_model(character.emotion_model)
            if saved["first_version"]
            else character.emotion_model
        )
        scale = emotion_model.table.scale
        saved_histories = {
            about: AffectHistory(deserialize_affect(saved_affect, scale))
            for about, saved_affect in saved["earlier"].items()
        }
        return replace(
            initial_state,
            emotion_model=emotion_model,
            pre_cue_state=FilterState(
                solver,
                previous_belief,
                branches,
                weights,
                is_coarsened=saved["coarse"],
                relationships=relationships,
            ),
            affect_histories={
                about: saved_histories.get(about, history)
                for about, history in initial_state.affect_histories.items()
            },
            reactions={
                about: _load_reaction(saved_reaction, emotion_model.table)
                for about, saved_reaction in saved["seen"].items()
            },
            elapsed_turns=saved["waited"],
        )

    def _load_branches(
        self, model: WorldModel, previous_belief: BeliefState, saved: SavedCharacterState
    ) -> list[TurnBranch]:
        """Load the branches of the last turn, which started from `previous_belief`."""
        mind, previous_turn = previous_belief.mind, previous_belief.turn
        actor = model.turns[previous_turn]
        branches = []
        for previous_row, action, next_row, _ in saved["branches"]:
            turn = previous_turn if action is None else (previous_turn + 1) % len(model.turns)
            _require_consistent(model is not self._model or turn == self._record["position"])
            previous_state, previous_nested_beliefs = self._load_row(
                model, mind, previous_row, previous_turn
            )
            state, nested_beliefs = self._load_row(model, mind, next_row, turn)
            branch = TurnBranch(
                previous_state=previous_state,
                previous_nested_beliefs=previous_nested_beliefs,
                action=None if action is None else model.get_action_index(actor, action),
                state=state,
                nested_beliefs=nested_beliefs,
            )
            branches.append(branch)
        return branches

    def _load_submodel(
        self, initial_state: CharacterState, saved: SavedSubmodel | None
    ) -> WorldModel:
        observer = initial_state.character.observer
        if saved is None:
            _require_consistent(not self._model.has_free_turns)
            return self._model
        if saved["set"] is None:
            actors = [self._model.get_agent_index(agent) for agent in saved["movers"]]
            return observer.get_turn_model(next(iter(actors), observer.mind.agent))
        changes = self._model.features.parse_values(saved["set"])
        return observer.solver.cache.submodel_factory.build_change_model(
            observer.mind, self._record["position"], changes
        )

    def _load_belief(self, model: WorldModel, index: int) -> BeliefState:
        if (model, index) not in self._belief_cache:
            saved = self._record["views"][index]
            mind, turn = model.get_mind(saved["mind"]), saved["turn"]
            _require_consistent(turn < len(model.turns))
            # A nested belief must precede its parent, which rules out cycles.
            for (_, nested_beliefs), _ in saved["rows"]:
                _require_consistent(
                    all(
                        isinstance(reference, str) or 0 <= reference < index
                        for reference in nested_beliefs.values()
                    )
                )
            rows = [
                (*self._load_row(model, mind, saved_row, turn), probability)
                for saved_row, probability in saved["rows"]
            ]
            self._belief_cache[model, index] = BeliefState(mind, rows)
        return self._belief_cache[model, index]

    def _load_row(
        self, model: WorldModel, mind: Mind, saved_row: SavedRow, turn: int
    ) -> tuple[State, NestedBeliefs]:
        named_values, references = saved_row
        nested_beliefs = []
        for agent, candidates in zip(model.agents, mind.believes, strict=True):
            reference = references.get(agent)
            nested_belief: NestedBelief = (
                self._load_belief(model, reference) if isinstance(reference, int) else None
            )
            if isinstance(reference, str):
                nested_belief = model.get_mind(reference)
                _require_consistent(nested_belief.is_fully_informed)
            _require_consistent(get_nested_mind(nested_belief) in (candidates or [None]))
            _require_consistent(
                not isinstance(nested_belief, BeliefState) or nested_belief.turn == turn
            )
            nested_beliefs.append(nested_belief)
        return self._load_world_state(model, named_values, turn), tuple(nested_beliefs)

    def _load_world_state(
        self, model: WorldModel, named_values: Mapping[str, Any], turn: int
    ) -> State:
        values = model.features.parse_values(named_values)
        # Version 1 does not record whether an unsaved world was updated, so features may be new.
        if self._record["world"] is None:
            values = dict(enumerate(model.start[0][1])) | values
        return (*[values[index] for index in range(len(model.feature_indices))], turn)


def _load_reaction(saved: SavedReaction, table: EmotionTable) -> ObservedReaction:
    scale = table.scale
    cues = [_load_evidence(cue, scale) for cue in saved["cues"]]
    frames = FrameAggregate(**saved["frames"])
    if "pooled" in saved:
        return ObservedReaction(
            cues=cues,
            frames=frames,
            frame_evidence=[_load_evidence(cue, scale) for cue in saved["pooled"]],
        )
    frames, frame_evidence = migration_v1.migrate_frames(frames, table)
    return ObservedReaction(cues=cues, frames=frames, frame_evidence=frame_evidence)


def _load_evidence(saved: SavedEvidence, scale: Scale) -> Evidence:
    # The cue carries no evidence on an emotion that was added to the table after it was saved.
    ratio = np.array([saved["ratio"].get(name, (1.0, 1.0)) for name in scale.emotions])
    strength = np.array([saved["strength"].get(name, 0.0) for name in scale.emotions])
    return Evidence(saved["label"], ratio, strength, Trust(saved["power"]))


def _require_consistent(condition: bool) -> None:
    """Raise LookupError, which `_report_corrupt_section` reports, unless `condition` holds."""
    if not condition:
        raise LookupError


@contextmanager
def _report_corrupt_section(section: str) -> Iterator[None]:
    """Convert a LookupError into an InputError that names the corrupt `section` of the file."""
    try:
        with prefix_error_path(section):
            yield
    except LookupError:
        problem = "the saved data does not fit the world, so the file is corrupt."
        raise InputError(problem, section) from None

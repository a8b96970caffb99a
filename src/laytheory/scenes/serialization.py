"""Serialization of a scene to versioned JSON data."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from laytheory.agents.beliefs.belief_state import BeliefState, NestedBeliefs
from laytheory.agents.world.api import World
from laytheory.agents.world.features import State, WorldError
from laytheory.agents.world.model import WorldModel
from laytheory.agents.world.submodels import EXTERNAL_AGENT_NAME, Submodel
from laytheory.core.evidence import Evidence
from laytheory.scenes.affect import Affect
from laytheory.scenes.schema import FORMAT_KIND, FORMAT_VERSION
from laytheory.scenes.settings import SceneSettings
from laytheory.scenes.state import CharacterState, SceneState
from laytheory.scenes.timeline import TimelineLog
from laytheory.utils.arrays import Floats
from laytheory.utils.serialization import build_format_header


def serialize_scene(
    world: World, settings: SceneSettings, scene_state: SceneState, log: TimelineLog
) -> dict[str, Any]:
    """Return the JSON data of a scene, with the keys of `SceneRecord`."""
    model, actor = world.model, scene_state.world_states.actor
    saved_beliefs: list[dict[str, Any]] = []
    minds = {
        character_state.character.mind.name: _CharacterSerializer(
            character_state, saved_beliefs
        ).serialize_state()
        for character_state in scene_state.character_states.values()
    }
    return build_format_header(FORMAT_KIND, FORMAT_VERSION) | {
        "world": serialize_world(world),
        "outline": {
            "digest": compute_world_digest(world),
            "minds": list(model.minds),
            "mover": None if actor is None else model.agents[actor],
        },
        "settings": dict(settings),
        "turn": scene_state.turn,
        "position": scene_state.world_states.turn,
        "truth": [
            [model.features.to_dict(state), probability]
            for state, probability in scene_state.world_states.states.items()
        ],
        "views": saved_beliefs,
        "minds": minds,
        "timeline": [entry._asdict() for entry in TimelineLog(log.entries).entries],
    }


def serialize_world(world: World) -> Any:
    """Return the JSON data of `world`, or None if it contains Python functions."""
    try:
        return json.loads(json.dumps(world.content))
    except TypeError:
        return None


def compute_world_digest(world: World) -> str:
    """Return a SHA-256 digest of `world`, which ignores the bodies of its Python functions."""
    text = json.dumps(world.content, sort_keys=False, default=lambda _: "a function")
    return hashlib.sha256(text.encode()).hexdigest()


class _CharacterSerializer:
    """A serializer of one real mind, which appends its beliefs to `saved_beliefs`.

    Each belief is appended once, after the beliefs nested in it.
    """

    def __init__(
        self, character_state: CharacterState, saved_beliefs: list[dict[str, Any]]
    ) -> None:
        self._character_state = character_state
        self._model = character_state.pre_cue_state.solver.model
        self._emotions = character_state.emotion_model.table.scale.emotions
        self._saved_beliefs = saved_beliefs
        self._belief_indices: dict[BeliefState, int] = {}

    def serialize_state(self) -> dict[str, Any]:
        """Return the mind's state, with the keys of `SavedCharacterState`."""
        character_state, filter_state = self._character_state, self._character_state.pre_cue_state
        affect_dynamics = character_state.character.affect_dynamics
        names = self._model.list_action_names(self._model.turns[filter_state.previous_belief.turn])
        return {
            "excerpt": _serialize_submodel(self._model),
            "before": self._serialize_belief(filter_state.previous_belief),
            "branches": [
                [
                    self._serialize_row(branch.previous_state, branch.previous_nested_beliefs),
                    None if branch.action is None else names[branch.action],
                    self._serialize_row(branch.state, branch.nested_beliefs),
                    weight,
                ]
                for branch, weight in zip(
                    filter_state.branches, filter_state.weights.tolist(), strict=True
                )
            ],
            "seen": {
                about: {
                    "cues": list(map(self._serialize_evidence, reaction.cues)),
                    "frames": reaction.frames._asdict(),
                    "pooled": list(map(self._serialize_evidence, reaction.frame_evidence)),
                }
                for about, reaction in character_state.reactions.items()
            },
            "coarse": filter_state.is_coarsened,
            "earlier": self._serialize_affects(
                lambda about: character_state.affect_histories[about].apply_pending_turns(
                    affect_dynamics[about]
                )
            ),
            "waited": character_state.elapsed_turns,
            "ties": {
                "cares": dict(filter_state.relationships.cares),
                "owed": dict(filter_state.relationships.owed),
            },
            "first_version": character_state.emotion_model.style.has_migration_settings,
            "present": {
                "view": self._serialize_belief(character_state.filter_state.belief),
                "beliefs": character_state.beliefs,
                "feelings": self._serialize_affects(character_state.compute_affect),
                "owed": dict(character_state.filter_state.updated_relationships.owed),
            },
        }

    def _serialize_affects(self, get_affect: Callable[[str], Affect]) -> dict[str, Any]:
        saved_affects = {}
        for about, history in self._character_state.affect_histories.items():
            try:
                affect = get_affect(about)
            except WorldError:
                # An error in computing the affect must not prevent the scene from being saved.
                affect = history.affect
            saved_affects[about] = {
                "levels": self._serialize_nonzero_levels(affect.levels),
                "toward": {
                    agent: self._serialize_nonzero_levels(levels)
                    for agent, levels in affect.toward.items()
                },
                "mood": affect.mood,
                "bonds": dict(affect.bonds),
            }
        return saved_affects

    def _serialize_nonzero_levels(self, levels: Floats) -> dict[str, float]:
        return {
            name: level
            for name, level in zip(self._emotions, levels.tolist(), strict=True)
            if level
        }

    def _serialize_evidence(self, evidence: Evidence) -> dict[str, Any]:
        return {
            "label": evidence.label,
            "power": evidence.trust.power,
            "ratio": dict(zip(self._emotions, evidence.ratio.tolist(), strict=True)),
            "strength": dict(zip(self._emotions, evidence.strength.tolist(), strict=True)),
        }

    def _serialize_row(self, state: State, nested_beliefs: NestedBeliefs) -> list[Any]:
        return [
            self._model.features.to_dict(state),
            {
                agent: self._serialize_belief(nested_belief)
                if isinstance(nested_belief, BeliefState)
                else nested_belief.name
                for agent, nested_belief in zip(self._model.agents, nested_beliefs, strict=True)
                if nested_belief
            },
        ]

    def _serialize_belief(self, belief: BeliefState) -> int:
        """Return the index of `belief` in `saved_beliefs`, appending it if it is new."""
        if belief not in self._belief_indices:
            rows = [
                [self._serialize_row(state, nested_beliefs), probability]
                for state, nested_beliefs, probability in belief.rows
            ]
            self._belief_indices[belief] = len(self._saved_beliefs)
            self._saved_beliefs.append(
                {"mind": belief.mind.name, "turn": belief.turn, "rows": rows}
            )
        return self._belief_indices[belief]


def _serialize_submodel(model: WorldModel) -> dict[str, Any] | None:
    if not isinstance(model, Submodel):
        return None
    actors = [
        model.agents[agent] for agent in model.turns if model.agents[agent] != EXTERNAL_AGENT_NAME
    ]
    if model.external_changes is None:
        return {"movers": actors[:1], "set": None}
    names = model.full_model.features.names
    return {
        "movers": [],
        "set": {names[index]: value for index, value in model.external_changes.items()},
    }

"""The schema of a saved scene, which refers to everything by name because indices can change."""

from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import Field, with_config

from laytheory.scenes.settings import SceneSettings
from laytheory.utils.validation import FORBID_EXTRA_KEYS, NonNegativeNumber, Number, Proportion

FORMAT_KIND, FORMAT_VERSION = "scene", 2

# One hypothesis of a belief: the feature values, and for each modeled agent either the name of its
# mind or the index of its nested belief in `views`.
SavedRow = tuple[dict[str, Any], dict[str, str | int]]
_Probability = Annotated[float, Field(gt=0, le=1.001)]
_Count = Annotated[int, Field(ge=0)]


@with_config(FORBID_EXTRA_KEYS)
class SavedBelief(TypedDict):
    """A belief state: its mind, the position in the turn order, and the weighted hypotheses."""

    mind: str
    turn: _Count
    rows: Annotated[list[tuple[SavedRow, _Probability]], Field(min_length=1)]


@with_config(FORBID_EXTRA_KEYS)
class SavedEvidence(TypedDict):
    """The evidence of one cue, with `ratio` and `strength` keyed by emotion."""

    label: str
    power: Proportion
    ratio: dict[str, tuple[NonNegativeNumber, NonNegativeNumber]]
    strength: dict[str, Proportion]


@with_config(FORBID_EXTRA_KEYS)
class SavedFrames(TypedDict):
    """The fields of a `FrameAggregate`."""

    weight: NonNegativeNumber
    totals: dict[str, NonNegativeNumber]
    base: dict[str, float] | None
    reliability: Proportion


@with_config(FORBID_EXTRA_KEYS)
class SavedReaction(TypedDict):
    """An observed reaction. `pooled` is the evidence of `frames`, and version 1 lacks it."""

    cues: list[SavedEvidence]
    frames: SavedFrames
    pooled: NotRequired[list[SavedEvidence]]


@with_config(FORBID_EXTRA_KEYS)
class SavedAffect(TypedDict):
    """An `Affect`, with the nonzero intensities keyed by emotion."""

    levels: dict[str, NonNegativeNumber]
    toward: dict[str, dict[str, NonNegativeNumber]]
    mood: Number
    bonds: dict[str, Number]


@with_config(FORBID_EXTRA_KEYS)
class SavedRelationships(TypedDict):
    """The fields of `Relationships`."""

    cares: dict[str, Number]
    owed: dict[str, dict[str, NonNegativeNumber]]


@with_config(FORBID_EXTRA_KEYS)
class SavedSubmodel(TypedDict):
    """The submodel of a mind's last turn, identified by its first actor or its external change."""

    movers: list[str]
    set: dict[str, Any] | None


@with_config(FORBID_EXTRA_KEYS)
class SavedTurnResult(TypedDict):
    """The result of the last turn, for an updated world in which it cannot be recomputed."""

    view: _Count
    beliefs: dict[str, dict[str, NonNegativeNumber]]
    feelings: dict[str, SavedAffect]
    owed: dict[str, dict[str, NonNegativeNumber]]


class SavedLastTurn(TypedDict):
    """A mind's last turn, in the keys that all format versions share.

    Attributes:
        before: The index in `views` of the belief before the turn.
        branches: For each branch, the row before, the action, the row after and the weight.
        seen: The observed reactions, by agent.
        coarse: Whether the belief has been coarsened.
    """

    before: _Count
    branches: Annotated[
        list[tuple[SavedRow, str | None, SavedRow, NonNegativeNumber]], Field(min_length=1)
    ]
    seen: dict[str, SavedReaction]
    coarse: bool


@with_config(FORBID_EXTRA_KEYS)
class SavedCharacterState(SavedLastTurn):
    """The state of one real mind.

    Attributes:
        excerpt: The submodel of the last turn, or None for the full model.
        earlier: The affect of each agent just before the last turn.
        waited: The time since the last turn, in turns.
        ties: The mind's relationships.
        first_version: Whether the last turn comes from a scene that was saved at version 1.
        present: The result of the last turn.
    """

    excerpt: SavedSubmodel | None
    earlier: dict[str, SavedAffect]
    waited: NonNegativeNumber
    ties: SavedRelationships
    first_version: bool
    present: NotRequired[SavedTurnResult]


@with_config(FORBID_EXTRA_KEYS)
class WorldFingerprint(TypedDict):
    """The properties of a world that show whether and how it has been updated."""

    digest: str
    minds: list[str]
    mover: str | None


class BaseSceneRecord(TypedDict):
    """The keys of a saved scene that all format versions share.

    `truth` is the distribution over world states. `views` lists every belief state, each after the
    beliefs nested in it.
    """

    world: Any
    settings: SceneSettings
    turn: _Count
    truth: Annotated[list[tuple[dict[str, Any], _Probability]], Field(min_length=1)]
    views: list[SavedBelief]
    timeline: Annotated[list[dict[str, Any]], Field(min_length=1)]


@with_config(FORBID_EXTRA_KEYS)
class SceneRecord(BaseSceneRecord):
    """A saved scene in the current format. `position` is the index in the turn order."""

    position: _Count
    outline: WorldFingerprint | None
    minds: dict[str, SavedCharacterState]

"""Migration of scenes that were saved in format version 1.

Version 1 stored the cues of the last turn instead of the resulting beliefs. To reproduce those
beliefs, that turn is evaluated with the emotion table, appraisal settings and frame likelihoods of
version 1, which this module preserves.
"""

import math
from dataclasses import replace

import numpy as np
from pydantic import with_config

from laytheory.agents.appraisal.definitions import compile_emotion_terms
from laytheory.agents.emotions.emotion_table import EmotionTable
from laytheory.agents.world.model import WorldModel
from laytheory.core.evidence import Evidence
from laytheory.core.lexicon import get_canonical_name
from laytheory.cues.categories import build_category_evidence
from laytheory.cues.class_scores import resolve_class_name
from laytheory.scenes.frame_aggregation import FrameAggregate
from laytheory.scenes.schema import (
    BaseSceneRecord,
    SavedAffect,
    SavedCharacterState,
    SavedLastTurn,
    SceneRecord,
)
from laytheory.scenes.state import EmotionModel
from laytheory.utils.serialization import build_corrupt_file_error
from laytheory.utils.validation import FORBID_EXTRA_KEYS, NonNegativeNumber, Proportion

# In version 1, a label could match a different emotion only if both were in this set.
_SUBSTITUTABLE_EMOTIONS = frozenset(
    {"anger", "fury", "annoyance", "sadness", "devastation", "distress", "suffering", "fear"}
    | {"anxiety", "disquietment", "disgust", "aversion", "contentment", "peace", "sympathy", "pity"}
)


_V1_EMOTION_TABLE = {
    "joy": "now",
    "distress": "-now",
    "hope": "later",
    "fear": "-later",
    "anger": "-now * accountability",
    "sadness": "-now * (1 - control)",
    "gratitude": "now * accountability",
    "pride": "now * own_accountability",
    "guilt": "harm_done",
    "relief": "now * feared",
    "disappointment": "-now * hoped",
    "happy-for": "friends_gain",
    "pity": "friends_loss",
    "resentment": "rivals_gain",
    "gloating": "rivals_loss",
    "surprise": "novelty",
    "neutral": "0.25",
}
_FULL_DECAY_TURNS = 1e9


@with_config(FORBID_EXTRA_KEYS)
class _SavedCharacterStateV1(SavedLastTurn):
    lingering: dict[str, dict[str, NonNegativeNumber]]
    freshness: Proportion


@with_config(FORBID_EXTRA_KEYS)
class SceneRecordV1(BaseSceneRecord):
    """A saved scene in format version 1."""

    minds: dict[str, _SavedCharacterStateV1]


def migrate_record(v1_record: SceneRecordV1, model: WorldModel) -> SceneRecord:
    """Convert `v1_record`, a saved scene of `model`, to the current format."""
    fade = v1_record["settings"]["fade"]
    return SceneRecord(
        world=v1_record["world"],
        outline=None,
        settings=v1_record["settings"],
        turn=v1_record["turn"],
        position=v1_record["turn"] % len(model.turns),
        truth=v1_record["truth"],
        views=v1_record["views"],
        minds={
            name: _migrate_character_state(saved_character, fade)
            for name, saved_character in v1_record["minds"].items()
        },
        timeline=v1_record["timeline"],
    )


def _migrate_character_state(v1_record: _SavedCharacterStateV1, fade: float) -> SavedCharacterState:
    """Convert the decayed emotion levels of version 1 to initial levels and elapsed turns."""
    retention, elapsed_turns = v1_record["freshness"], 0.0
    if retention < 1:
        elapsed_turns = (
            math.log(retention) / math.log(1 - fade)
            if retention and 0 < fade < 1
            else _FULL_DECAY_TURNS
        )

    def invert_decay(levels: dict[str, float]) -> SavedAffect:
        original_levels = {
            name: level if name in ("hope", "fear", "neutral") else level / (retention or 1)
            for name, level in levels.items()
        }
        return SavedAffect(levels=original_levels, toward={}, mood=0.0, bonds={})

    return SavedCharacterState(
        excerpt=None,
        before=v1_record["before"],
        branches=v1_record["branches"],
        seen=v1_record["seen"],
        coarse=v1_record["coarse"],
        earlier={about: invert_decay(levels) for about, levels in v1_record["lingering"].items()},
        waited=elapsed_turns,
        ties={"cares": {}, "owed": {}},
        first_version=True,
    )


def build_v1_emotion_model(emotion_model: EmotionModel) -> EmotionModel:
    """Return the emotion model that version 1 applied to a saved scene's last turn.

    Emotions that were added to the built-in table after version 1 get probability 0.
    """
    style = replace(
        emotion_model.style,
        skips_unused_appraisals=False,
        repeats_terminal_reward=False,
        compares_others_to_baseline=True,
        ignores_wrongs=True,
        forces_full_round=True,
    )
    table = emotion_model.table
    if style.emotion_terms or table.uses_paper_rule:
        return EmotionModel(style, table)
    terms = compile_emotion_terms({name: _V1_EMOTION_TABLE.get(name, 0) for name in table.formulas})
    formulas = {name: term.evaluate for name, term in terms.items()}
    added_emotions = [name for name in formulas if name not in _V1_EMOTION_TABLE]
    return EmotionModel(style, replace(table, formulas=formulas, excluded_emotions=added_emotions))


def migrate_frames(
    frames: FrameAggregate, table: EmotionTable
) -> tuple[FrameAggregate, list[Evidence]]:
    """Return `frames` with the current class names, and their evidence under version 1."""
    scale = table.scale
    if not frames.weight:
        return FrameAggregate(), []
    totals: dict[str, float] = {}
    for label, total in frames.totals.items():
        if name := resolve_class_name(label, scale):
            totals[name] = totals.get(name, 0.0) + total
    return frames._replace(totals=totals), [_compute_v1_evidence(frames, table)]


def _compute_v1_evidence(frames: FrameAggregate, table: EmotionTable) -> Evidence:
    """Compute each category's likelihood as its score divided by its base rate.

    A category without a score has likelihood 0.
    """
    rates = {get_canonical_name(label): rate for label, rate in (frames.base or {}).items()}
    scale = table.scale
    weights = np.zeros(len(scale.emotions))
    for label, index in scale.match(frames.totals).items():
        names = {get_canonical_name(label), get_canonical_name(scale.emotions[index])}
        if frames.totals[label] and (len(names) == 1 or names <= _SUBSTITUTABLE_EMOTIONS):
            rate = rates.get(get_canonical_name(label), 0) if rates else 1
            if not rate > 0:
                raise build_corrupt_file_error("base")
            weights[index] = frames.totals[label] / frames.weight / max(rate, 1e-100)
    if not 0 < weights.mean() < np.inf:
        raise build_corrupt_file_error("frames")
    is_added = np.isin(scale.emotions, table.excluded_emotions)
    # The emotions added after version 1 must not change the mean weight.
    weights[is_added] = weights[~is_added].mean()
    evidence = build_category_evidence(
        f"looks {max(frames.totals, key=frames.totals.__getitem__)}", weights
    )
    return replace(evidence, strength=evidence.strength * frames.reliability)

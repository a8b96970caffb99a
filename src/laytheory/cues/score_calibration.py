"""Conversion of the emotion scores of a photo or a text to evidence on any scale."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from laytheory.core.evidence import Evidence, Trust
from laytheory.core.lexicon import EMOTION_WORDS, get_canonical_name
from laytheory.core.scale import Scale
from laytheory.cues.categories import build_category_evidence
from laytheory.utils.arrays import Bools, Floats
from laytheory.utils.errors import InputError, format_list
from laytheory.utils.extras import require_extra
from laytheory.utils.parameters import load_parameters

# Scores saturate at this many standard deviations, so that no model's output is conclusive.
_MAX_SCORE_SDS = 3.0
# The paper preset drops categories whose weight is below this fraction of the highest.
_MIN_RELATIVE_WEIGHT = 0.5
_EXTRA_BY_CUE = {"photo": "vision", "text": "text"}
# The number of emotions on the scale on which the trust was fitted.
_FITTED_EMOTION_COUNT = 8


@dataclass(frozen=True)
class ScoreCalibration:
    """The mapping from scores to evidence. A score of 0 is typical, and gives no evidence.

    Attributes:
        slope: The log odds of an emotion's highest level against its lowest, for a score of 1.
        trust: The trust in the cue, for a scale of `_FITTED_EMOTION_COUNT` emotions.
    """

    slope: float
    trust: Trust = Trust()  # noqa: RUF009

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    def build_evidence(
        self, label: str, scores: Floats, scale: Scale, strength: float = 1.0
    ) -> Evidence:
        """Build evidence from `scores`, of shape `[emotion]`, where NaN means not scored."""
        is_scored = ~np.isnan(scores)
        tilt = self.slope * _MAX_SCORE_SDS * np.tanh(np.nan_to_num(scores) / _MAX_SCORE_SDS)
        if scale.exclusive:
            # Present and absent are the two ends of a category's scale.
            return build_category_evidence(label, np.exp(strength * tilt))
        ratio = np.exp(tilt[:, None] * scale.positions)
        # The cue counts as one observation, however many emotions are scored.
        power = min(self.trust.power * _FITTED_EMOTION_COUNT / is_scored.sum(), 1)
        trust = replace(self.trust, power=float(power))
        return Evidence(label, ratio / ratio.mean(1, keepdims=True), strength * is_scored, trust)


class PerceivedScores(NamedTuple):
    """A model's `scores` of shape `[emotion]`, with their `strength` as evidence, from 0 to 1."""

    scores: Floats
    strength: float = 1.0
    notes: tuple[str, ...] = ()


@cache
def load_calibration(kind: str) -> ScoreCalibration:
    """Load the bundled calibration of the cue `kind`, which is `photo` or `text`."""
    parameters = load_parameters(kind, None)
    return ScoreCalibration(parameters["slope"], Trust(**parameters["trust"]))


def find_supported_emotions(scale: Scale) -> tuple[Bools, tuple[str, ...]]:
    """Return a mask of the emotions that the lexicon knows, and a note on any others.

    Raises:
        InputError: If the lexicon knows no emotion of `scale`.
    """
    is_supported = np.array([get_canonical_name(name) in EMOTION_WORDS for name in scale.emotions])
    if not is_supported.any():
        raise InputError(
            f"the cue cannot score any of the scale's emotions: {format_list(scale.emotions)}."
        )
    unsupported_emotions = np.array(scale.emotions)[~is_supported].tolist()
    if not unsupported_emotions:
        return is_supported, ()
    return is_supported, (f"it says nothing of {format_list(unsupported_emotions)}.",)


def build_calibrated_evidence(
    kind: str,
    label: str,
    scale: Scale,
    preset: str | None,
    score_emotions: Callable[[tuple[str, ...]], PerceivedScores],
) -> Evidence:
    """Build the evidence of a `photo` or `text` cue, calling `score_emotions` for its scores."""
    require_extra(_EXTRA_BY_CUE[kind], f"the {kind} cue")
    names = np.array(scale.emotions)
    is_supported, unsupported_notes = find_supported_emotions(scale)
    supported_scores, strength, notes = score_emotions(tuple(names[is_supported].tolist()))
    if not strength:
        return Evidence.silent(label, scale, notes)
    scores = np.full(len(names), np.nan)
    scores[is_supported] = supported_scores
    evidence = load_calibration(kind).build_evidence(label, scores, scale, strength)
    if preset and scale.exclusive:
        # The rule of Alfonso et al. (2015) uses only which emotions were perceived at all.
        weights = evidence.ratio[:, 1]
        evidence = build_category_evidence(
            label, weights * (weights >= _MIN_RELATIVE_WEIGHT * weights.max())
        )
    return replace(evidence, notes=notes + unsupported_notes)

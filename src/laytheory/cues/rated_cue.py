"""Cues that people have rated: P(emotion | cue), measured on trials that showed the cue alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from typing import Annotated, Any, TypedDict

import numpy as np
from pydantic import Field, with_config

from laytheory.core.evidence import Evidence, Trust
from laytheory.core.lexicon import NEUTRAL
from laytheory.core.scale import Scale
from laytheory.core.scale_parsing import deserialize_scale
from laytheory.cues.categories import build_category_evidence, map_ratios_to_categories
from laytheory.stats.ordinal import fit_ordinal
from laytheory.utils.arrays import Floats, divide_or_zero, normalize
from laytheory.utils.errors import format_list
from laytheory.utils.files import StrPath
from laytheory.utils.parameters import load_parameters
from laytheory.utils.serialization import (
    build_corrupt_file_error,
    build_format_header,
    deserialize_array,
    validate_saved_content,
    write_json,
)
from laytheory.utils.validation import (
    FORBID_EXTRA_KEYS,
    NonNegativeNumber,
    Number,
    Proportion,
    build_range_validator,
)

MAX_CUE_VALUES = 500
_FORMAT_NAME, _FORMAT_VERSION = "cue", 1

# Each value's ratings are smoothed with this many pseudo-ratings from a pooled ordinal model.
_PSEUDO_RATING_COUNT = 40
_RIDGE_PENALTY = 0.3
_MIN_PROBABILITY = 1e-3


@with_config(FORBID_EXTRA_KEYS)
class _StoredTrust(TypedDict):
    power: Annotated[float, build_range_validator(1e-6, 1)]
    cue_alone: NonNegativeNumber
    situation_alone: NonNegativeNumber


@with_config(FORBID_EXTRA_KEYS)
class _StoredCue(TypedDict):
    emotions: Annotated[list[str], Field(min_length=1)]
    levels: Annotated[list[Number], Field(min_length=2)]
    trust: _StoredTrust
    values: dict[str, list[list[Proportion]]]  # Each value has shape `[emotion, level]`.


@dataclass(frozen=True, eq=False)
class RatedCue:
    """A cue with named `values`, and rating `probabilities` of shape `[value, emotion, level]`."""

    scale: Scale
    values: tuple[str, ...]
    probabilities: Floats
    trust: Trust = field(default_factory=Trust)

    @classmethod
    def fit(cls, scale: Scale, values: Sequence[str], counts: Floats) -> RatedCue:
        """Fit a cue to the histograms `counts[value, emotion, level]` of cue-only trials."""
        return cls(scale, tuple(values), smooth_histograms(counts))

    @classmethod
    def from_data(cls, content: Any) -> RatedCue:
        """Restore a cue from the result of `to_data`, or raise InputError if it is invalid."""
        stored = validate_saved_content(_FORMAT_NAME, _FORMAT_VERSION, _StoredCue, content)
        scale = deserialize_scale(stored["emotions"], stored["levels"])
        probabilities = deserialize_array(
            list(stored["values"].values()), "values", -1, *scale.shape
        )
        if not np.allclose(probabilities.sum(-1), 1, atol=0.01):
            raise build_corrupt_file_error("values")
        return cls(
            scale, tuple(stored["values"]), normalize(probabilities), Trust(**stored["trust"])
        )

    def save(self, path: StrPath) -> None:
        """Write the cue to the JSON file at `path`."""
        write_json(path, self.to_data())

    def to_data(self) -> dict[str, Any]:
        return {
            **build_format_header(_FORMAT_NAME, _FORMAT_VERSION),
            "emotions": list(self.scale.emotions),
            "levels": list(self.scale.levels),
            "trust": asdict(self.trust),
            "values": dict(zip(self.values, self.probabilities.tolist(), strict=True)),
        }

    @cached_property
    def base_rates(self) -> Floats:
        """The mean distribution over values, of shape `[emotion, level]`, which is the prior."""
        return self.probabilities.mean(axis=0)

    def build_value_evidence(self, value: str, label: str, scale: Scale) -> Evidence:
        """Build the evidence on `scale` of observing `value`."""
        return self.build_evidence(self.probabilities[self.values.index(value)], label, scale)

    def build_evidence(self, probabilities: Floats, label: str, scale: Scale) -> Evidence:
        """Convert `probabilities[emotion, level]` on the cue's scale to evidence on `scale`."""
        if scale.exclusive:
            return self._build_categorical_evidence(probabilities, label, scale)
        index_by_name = scale.match(self.scale.emotions)
        notes = scale.note_matches(self.scale.emotions, index_by_name)
        source_indices = [self.scale.emotions.index(name) for name in index_by_name]
        target_indices = list(index_by_name.values())
        strength = np.zeros(len(scale.emotions))
        strength[target_indices] = 1
        ratio = np.ones(scale.shape)
        source_ratio = divide_or_zero(probabilities, self.base_rates)[source_indices]
        if scale.levels != self.scale.levels:
            ratio[target_indices] = [
                np.interp(scale.positions, self.scale.positions, row) for row in source_ratio
            ]
            return Evidence(label, ratio, strength, self.trust, notes)
        measured = normalize(ratio)
        ratio[target_indices] = source_ratio
        measured[target_indices] = probabilities[source_indices]
        return Evidence(label, ratio, strength, self.trust, notes, measured)

    def _build_categorical_evidence(
        self, probabilities: Floats, label: str, scale: Scale
    ) -> Evidence:
        """Weight each category by the probability that its emotion is rated the strongest."""
        with_cue = _compute_strongest_probabilities(probabilities)
        without_cue = np.mean([*map(_compute_strongest_probabilities, self.probabilities)], axis=0)
        ratios = dict(zip((NEUTRAL, *self.scale.emotions), with_cue / without_cue, strict=True))
        weights, used_words = map_ratios_to_categories(scale, ratios)
        scale.require_any(self.scale.emotions, set(used_words) & set(self.scale.emotions))
        notes = scale.note_stand_ins(scale.match(self.scale.emotions))
        if off_scale_emotions := [word for word in self.scale.emotions if word not in used_words]:
            notes += (
                f"{format_list(off_scale_emotions)} only competed with the rest: "
                "not on this theory's scale.",
            )
        return build_category_evidence(label, weights, notes)


def _compute_strongest_probabilities(probabilities: Floats) -> Floats:
    """Compute the probability that neutral, and then each emotion, is rated the strongest.

    `probabilities` has shape `[emotion, level]`. Neutral competes as an emotion that is always
    rated at the middle of the scale.
    """
    levels = np.arange(probabilities.shape[1])
    neutral_distribution = normalize(1.0 * (np.abs(levels - levels.mean()) < 1))
    distributions = np.vstack([neutral_distribution, probabilities])
    # A tie counts as half a win.
    mid_cdf = np.maximum(distributions.cumsum(axis=1) - distributions / 2, _MIN_PROBABILITY)
    win_probabilities = (distributions * mid_cdf.prod(axis=0) / mid_cdf).sum(axis=1)
    return normalize(win_probabilities) + _MIN_PROBABILITY


def smooth_histograms(counts: Floats) -> Floats:
    """Convert `counts[stimulus, emotion, level]` to distributions shrunk toward an ordinal fit."""
    stimuli = np.eye(len(counts))
    model = fit_ordinal(stimuli, counts, ridge=_RIDGE_PENALTY)
    return normalize(
        counts
        + _PSEUDO_RATING_COUNT * model.compute_probabilities(model.compute_intensity(stimuli))
    )


@cache
def load_built_in_cue(name: str, preset: str | None) -> RatedCue:
    """Load the bundled parameters of the cue `name` for `preset`."""
    return RatedCue.from_data(load_parameters(name, preset))

"""The `felt` cue: known ratings of the person's emotions."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from laytheory.core.evidence import Evidence
from laytheory.core.scale import Scale
from laytheory.cues.base import ScenarioCue
from laytheory.cues.categories import build_category_evidence
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, format_list, format_value, prefix_error_path
from laytheory.utils.validation import Number

_KERNEL_SD = 0.08  # The unit is the scale's span.
_MIN_PROBABILITY = 1e-9


class FeltCue(ScenarioCue):
    """Ratings of any of the emotions, on the theory's scale. Fractions are allowed."""

    felt: Annotated[dict[str, Number], Field(min_length=1)]

    def compute_evidence(self, scale: Scale, preset: str | None) -> Evidence:
        min_level, max_level = scale.levels[0], scale.levels[-1]
        with prefix_error_path("felt"):
            scale.check_spelling(self.felt)
            index_by_word = scale.match(self.felt)
            notes = scale.note_matches(self.felt, index_by_word)
            for word, rating in self.felt.items():
                if not min_level <= rating <= max_level:
                    raise InputError(
                        f"{format_value(rating)} is off the scale. "
                        f"Rate from {min_level:g} to {max_level:g}.",
                        word,
                    )
        ratings = np.full(len(scale.emotions), np.nan)
        ratings[list(index_by_word.values())] = [self.felt[word] for word in index_by_word]
        label = "felt " + (
            format_list(index_by_word)
            if len(index_by_word) < 3
            else f"{len(index_by_word)} emotions"
        )
        is_rated = ~np.isnan(ratings)
        if scale.exclusive:
            # Ratings of categories are probabilities, and unrated categories share the remainder.
            remainder = max(1 - float(np.nansum(ratings)), 0)
            unrated_probability = remainder / max(int(np.count_nonzero(~is_rated)), 1)
            weights = np.maximum(np.where(is_rated, ratings, unrated_probability), _MIN_PROBABILITY)
            return replace(build_category_evidence(label, weights, notes), ratings=ratings)
        ratio = _compute_rating_kernel(scale, np.where(is_rated, ratings, min_level))
        return Evidence(label, ratio, is_rated.astype(float), notes=notes, ratings=ratings)


def _compute_rating_kernel(scale: Scale, ratings: Floats) -> Floats:
    """Compute a Gaussian around each rating, of shape `[emotion, level]`, with row means of 1."""
    if len(scale.levels) == 2:
        # With only two levels, a fractional rating is the probability of the upper level.
        upper_probability = np.clip(
            (ratings - scale.levels[0]) / scale.span, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY
        )
        return 2 * np.stack([1 - upper_probability, upper_probability], axis=1)
    kernel = np.exp(-(((scale.values - ratings[:, None]) / (_KERNEL_SD * scale.span)) ** 2) / 2)
    return kernel * (len(scale.levels) / kernel.sum(axis=1, keepdims=True))

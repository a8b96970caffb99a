"""The mapping from a classifier's classes to the emotions of a scale."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from laytheory.core import lexicon
from laytheory.core.scale import Scale
from laytheory.utils.arrays import Bools, Floats

# On a graded scale emotions co-occur, so joy alone explains a smile, which is weaker evidence of
# pride. On a categorical scale a smile is equally likely under either, so the weight is 1.
_GRADED_EXPRESSION_WEIGHT = 0.5
# The weight of a specific class, such as pride, for another emotion with the same expression.
_RELATED_EMOTION_WEIGHT = 0.2


@dataclass(frozen=True)
class ClassMapping:
    """The relations between a classifier's classes and a scale's emotions.

    Attributes:
        classes: The names of the classes.
        weights: The fraction of a class's score that counts for an emotion, as `[class, emotion]`.
        is_same_valence: Whether both are pleasant or both unpleasant, as `[class, emotion]`.
        is_opposite_valence: Whether one is pleasant and one unpleasant, as `[class, emotion]`.
        is_off_scale: For each class, whether no emotion on the scale resembles it.
        is_unscored: For each emotion, whether no class resembles it.
        has_no_expression: For each emotion, whether the lexicon lacks an expression for it.
        is_neutral_class: For each class, whether its expression is neutral.
        is_neutral_emotion: For each emotion, whether its expression is neutral.
        substitutions: For each class that the scale lacks, a description of its substitute.
    """

    classes: tuple[str, ...]
    weights: Floats
    is_same_valence: Bools
    is_opposite_valence: Bools
    is_off_scale: Bools
    is_unscored: Bools
    has_no_expression: Bools
    is_neutral_class: Bools
    is_neutral_emotion: Bools
    substitutions: dict[str, str]

    def compute_neutral_margin(self, scores: Floats) -> float:
        """Compute the lead of the neutral score over the highest other score, or else 0.

        Neutral usually ranks second to any expression, so only its lead indicates a neutral face.
        """
        neutral_scores = scores[self.is_neutral_class]
        expression_scores = scores[~self.is_neutral_class]
        return max(float(neutral_scores.max(initial=0) - expression_scores.max(initial=0)), 0.0)


def compute_max_weighted_scores(scores: Floats, weights: Floats | Bools) -> Floats:
    """Compute each emotion's maximum of `scores[class]` times `weights[class, emotion]`.

    The maximum ensures that no class weakens the evidence of another.
    """
    return (scores[:, None] * weights).max(axis=0)


@lru_cache(maxsize=256)
def build_class_mapping(classes: tuple[str, ...], scale: Scale) -> ClassMapping:
    """Build the mapping from `classes` to the emotions of `scale`."""
    weights = np.array([_compute_class_weights(name, scale) for name in classes])
    valence_products = np.outer(_get_valences(classes), _get_valences(scale.emotions))
    is_off_scale, is_unscored = weights.max(axis=1) == 0, weights.max(axis=0) == 0
    substitutions = {
        name: substitute
        for name, row in zip(classes, weights, strict=True)
        if name not in scale.emotions and (substitute := _describe_substitute(name, row, scale))
    }
    weights[is_off_scale] = _get_expression_weight(scale) * (valence_products[is_off_scale] > 0)
    return ClassMapping(
        classes=classes,
        weights=weights,
        is_same_valence=valence_products > 0,
        is_opposite_valence=valence_products < 0,
        is_off_scale=is_off_scale,
        is_unscored=is_unscored,
        has_no_expression=np.array(
            [lexicon.get_expression(name) is None for name in scale.emotions]
        ),
        is_neutral_class=_build_neutral_mask(classes),
        is_neutral_emotion=_build_neutral_mask(scale.emotions),
        substitutions=substitutions,
    )


def _find_emotion_index(name: str, scale: Scale) -> int | None:
    """Return the index on `scale` of the class, a near synonym, or else its basic expression."""
    for word in filter(None, [name, lexicon.get_expression(name)]):
        if index_by_word := scale.match([word]):
            return index_by_word[word]
    return None


def _describe_substitute(name: str, weights: Floats, scale: Scale) -> str | None:
    if (emotion_index := _find_emotion_index(name, scale)) is not None:
        return scale.emotions[emotion_index]
    if weights.any():
        return " or ".join(scale.emotions[index] for index in np.flatnonzero(weights))
    return {1: "pleasant", -1: "unpleasant"}.get(lexicon.get_expressed_valence(name))


def _compute_class_weights(name: str, scale: Scale) -> list[float]:
    """Compute the weight of the class `name` for each emotion of `scale`."""
    expression = lexicon.get_expression(name)
    matched_names = [
        lexicon.get_canonical_name(scale.emotions[index]) for index in scale.match([name]).values()
    ]
    is_specific = matched_names and expression not in (
        *matched_names,
        lexicon.get_canonical_name(name),
    )
    same_expression_weight = (
        _RELATED_EMOTION_WEIGHT if is_specific else _get_expression_weight(scale)
    )
    weights = [
        same_expression_weight
        if expression and lexicon.get_expression(emotion) == expression
        else 0.0
        for emotion in scale.emotions
    ]
    if (emotion_index := _find_emotion_index(name, scale)) is not None:
        weights[emotion_index] = 1.0
    return weights


def _get_expression_weight(scale: Scale) -> float:
    """Return the weight of a basic expression for the other emotions that share it."""
    return 1.0 if scale.exclusive else _GRADED_EXPRESSION_WEIGHT


def _get_valences(names: tuple[str, ...]) -> list[int]:
    return [lexicon.get_expressed_valence(name) for name in names]


def _build_neutral_mask(names: tuple[str, ...]) -> Bools:
    return np.array([lexicon.get_expression(name) == lexicon.NEUTRAL for name in names])

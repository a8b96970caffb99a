"""The `looks` cue: the scores of any expression classifier.

No human ratings of classifier scores exist, so the constants here are chosen and not fitted.
"""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import WithJsonSchema

from laytheory.core import lexicon
from laytheory.core.evidence import Evidence, Trust
from laytheory.core.scale import Scale, format_substitution_notes, format_unused_notes
from laytheory.cues.base import ScenarioCue
from laytheory.cues.categories import build_category_evidence
from laytheory.cues.class_mapping import (
    ClassMapping,
    build_class_mapping,
    compute_max_weighted_scores,
)
from laytheory.cues.class_scores import ClassScores, parse_class_scores
from laytheory.cues.rated_cue import load_built_in_cue
from laytheory.cues.sentiment import OPPOSITE_SENTIMENT
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, prefix_error_path

RawScores = Annotated[Any, WithJsonSchema({"type": ["object", "array", "null"]})]

_DEFAULT_CLASS_COUNT = 7
# Single precision cannot distinguish scores that are closer than this.
_SCORE_TOLERANCE = 1e-6
# Classifiers make errors, so lower scores are raised to this floor.
_MIN_SCORE = 0.01

# On a categorical scale: the probability that a person who feels an emotion shows a neutral face,
# and the weight of an off-scale class for categories not of opposite valence, such as surprise.
_CONCEALMENT_PROBABILITY = 0.5
_OFF_SCALE_WEIGHT = 0.2

# On a graded scale: the likelihood at the low end of a ramp that rises by 1, the weight of a score
# against emotions of opposite valence, and the weight of a neutral face relative to an expression.
_RAMP_INTERCEPT = 0.02
_OPPOSITE_VALENCE_WEIGHT = 0.5
_NEUTRAL_CLASS_WEIGHT = 0.2


class LooksCue(ScenarioCue):
    """A classifier's unmodified output, with probabilities or percentages.

    `base` holds the classifier's base rates, or this person's resting scores.
    """

    looks: RawScores
    base: RawScores = None

    def compute_evidence(self, scale: Scale, preset: str | None) -> Evidence:
        with prefix_error_path("looks"):
            class_scores = parse_class_scores(self.looks, scale)
            # Relative to a base, even small percentages are informative.
            if self.base is None:
                class_scores.reject_logits()
        base_rates = parse_base_rates(self.base, scale)
        if class_scores.scores and not scale.exclusive:
            class_scores = _drop_irrelevant_classes(scale, class_scores)
        if not any(class_scores.scores.values()):
            return Evidence.silent(
                "looks", scale, class_scores.notes or ("no face was found, or every score is 0.",)
            )
        top_class = max(class_scores.scores, key=class_scores.scores.__getitem__)
        label = f"looks {class_scores.labels[top_class]}"
        scores = np.array(list(class_scores.scores.values()))
        base = None if base_rates is None else _align_base_rates(base_rates, class_scores)
        if base is not None and np.abs(scores - base).max() < _SCORE_TOLERANCE:
            return Evidence.silent(label, scale, class_scores.notes)

        mapping = build_class_mapping(tuple(class_scores.scores), scale)
        if not scale.exclusive:
            evidence = _build_ramp_evidence(label, _compute_tilts(scores, base, mapping), scale)
        elif (weights := _compute_virtual_evidence(scores, base, mapping, preset)).any():
            evidence = build_category_evidence(label, weights)
        else:
            evidence = Evidence.silent(label, scale)
        return replace(
            evidence,
            notes=(*_format_substitution_notes(class_scores, mapping), *class_scores.notes),
        )


def parse_base_rates(raw_base: Any, scale: Scale) -> dict[str, float] | None:
    """Parse the `base` of a cue into a rate for each class, or return None if it is None."""
    if raw_base is None:
        return None
    with prefix_error_path("base"):
        rates = parse_class_scores(raw_base, scale).scores
        if not any(rates.values()):
            raise InputError("no score is above 0. Give the resting scores, or leave `base` out.")
    return rates


def compute_category_weights(
    classes: tuple[str, ...], scores: Floats, base: Floats, scale: Scale
) -> Floats:
    """Compute weights of shape `[category]` from the `scores` of `classes`, on or off `scale`."""
    return _compute_virtual_evidence(scores, base, build_class_mapping(classes, scale), None)


def _align_base_rates(base_rates: dict[str, float], class_scores: ClassScores) -> Floats:
    """Return the base rates, of shape `[class]`, in the order of `class_scores`."""
    for name, score in class_scores.scores.items():
        if score and name not in base_rates:
            raise InputError(
                f"{class_scores.labels[name]} has a score, so give it a base rate.", "base"
            )
    return np.array([base_rates.get(name, 0.0) for name in class_scores.scores])


def _drop_irrelevant_classes(scale: Scale, class_scores: ClassScores) -> ClassScores:
    """Drop the classes, such as surprise, that neither resemble nor oppose any emotion here."""
    mapping = build_class_mapping(tuple(class_scores.scores), scale)
    is_relevant = (
        mapping.weights.any(axis=1)
        | mapping.is_opposite_valence.any(axis=1)
        | mapping.is_neutral_class
    )
    irrelevant_names = [
        name
        for name, is_class_relevant in zip(class_scores.scores, is_relevant, strict=True)
        if not is_class_relevant
    ]
    scores = {
        name: score for name, score in class_scores.scores.items() if name not in irrelevant_names
    }
    return ClassScores(
        scores,
        class_scores.labels,
        class_scores.notes
        + format_unused_notes([class_scores.labels[name] for name in irrelevant_names]),
    )


def _format_substitution_notes(class_scores: ClassScores, mapping: ClassMapping) -> tuple[str, ...]:
    substitutions = [
        f"{class_scores.labels[name]} as {mapping.substitutions[name]}"
        for name in sorted(mapping.substitutions, key=class_scores.scores.__getitem__, reverse=True)
        if class_scores.scores[name] > _MIN_SCORE
    ]
    return format_substitution_notes(substitutions)


def _compute_virtual_evidence(
    scores: Floats, base: Floats | None, mapping: ClassMapping, preset: str | None
) -> Floats:
    """Compute the weight under `scores` divided by that under `base`, of shape `[category]`."""
    compute_weights = _compute_paper_weights if preset else _compute_error_tolerant_weights
    weights = compute_weights(scores, mapping)
    concealed_weight = (
        0.0 if preset else _CONCEALMENT_PROBABILITY * mapping.compute_neutral_margin(scores)
    )
    if base is not None:
        weights /= np.maximum(compute_weights(base, mapping), _MIN_SCORE)
        concealed_weight /= float(base[mapping.is_neutral_class].max(initial=_MIN_SCORE))
    # A neutral face can conceal any emotion, however rare that emotion's expression is.
    return np.maximum(weights, concealed_weight)


def _compute_paper_weights(scores: Floats, mapping: ClassMapping) -> Floats:
    """Compute the `[category]` weights of Alfonso et al. (2015), where unscored means absent."""
    # If off-scale classes were dropped, the tiny scores of the others would determine the result.
    off_scale_scores = np.where(mapping.is_off_scale & ~mapping.is_neutral_class, scores, 0)
    off_scale_weights = _OFF_SCALE_WEIGHT * compute_max_weighted_scores(
        off_scale_scores, ~mapping.is_opposite_valence
    )
    return np.maximum(compute_max_weighted_scores(scores, mapping.weights), off_scale_weights)


def _compute_error_tolerant_weights(scores: Floats, mapping: ClassMapping) -> Floats:
    """Compute `[category]` weights that allow for classifier errors and unscored categories."""
    weights = _compute_paper_weights(scores, mapping)
    weights = np.where(
        mapping.is_unscored,
        np.maximum(weights, _compute_unscored_weights(scores, mapping)),
        weights,
    )
    return np.maximum(weights, _MIN_SCORE)


def _compute_unscored_weights(scores: Floats, mapping: ClassMapping) -> Floats:
    """Compute the `[category]` weights that apply where no class resembles a category."""
    # A face that is mainly sad fits fear no worse than it fits joy.
    same_valence_weights = np.minimum(
        compute_max_weighted_scores(scores, mapping.is_same_valence),
        compute_max_weighted_scores(scores, mapping.is_opposite_valence),
    )
    weights = np.maximum(same_valence_weights, _estimate_unlisted_score(scores, mapping.classes))
    return np.where(mapping.has_no_expression, 1 / _DEFAULT_CLASS_COUNT, weights)


def _estimate_unlisted_score(scores: Floats, classes: tuple[str, ...]) -> float:
    """Estimate the score of each basic expression that a top-k list of `classes` omits."""
    max_score_by_expression: dict[str, float] = {}
    for name, score in zip(classes, scores.tolist(), strict=True):
        expression = lexicon.get_expression(name) or name
        max_score_by_expression[expression] = max(max_score_by_expression.get(expression, 0), score)
    remainder = max(1 - sum(max_score_by_expression.values()), 0)
    return remainder / max(_DEFAULT_CLASS_COUNT - len(max_score_by_expression), 1)


def _compute_tilts(scores: Floats, base: Floats | None, mapping: ClassMapping) -> Floats:
    """Compute each emotion's tilt, from -1 (favoring low levels) to 1 (favoring high levels)."""
    baseline = _compute_baseline_scores(scores, mapping.classes) if base is None else base
    increase = np.maximum(scores - baseline, 0) / np.maximum(1 - baseline, 1e-9)
    # Classifiers give 0 to most classes, so a low score is informative only relative to a base.
    decrease = np.zeros(len(scores)) if base is None else np.maximum(base - scores, 0)
    class_weights = np.where(mapping.is_neutral_class, _NEUTRAL_CLASS_WEIGHT, 1)
    upward_tilts = compute_max_weighted_scores(class_weights * increase, mapping.weights)
    downward_tilts = compute_max_weighted_scores(class_weights * decrease, mapping.weights)
    tilts = upward_tilts - downward_tilts

    opposing = compute_max_weighted_scores(increase, mapping.is_opposite_valence)
    supporting = compute_max_weighted_scores(increase, mapping.is_same_valence)
    tilts -= _OPPOSITE_VALENCE_WEIGHT * np.maximum(opposing - supporting, 0)
    neutral_margin = mapping.compute_neutral_margin(increase)
    tilts[~mapping.is_neutral_emotion] -= _NEUTRAL_CLASS_WEIGHT * neutral_margin
    return np.clip(tilts, -1, 1)


def _compute_baseline_scores(scores: Floats, classes: tuple[str, ...]) -> Floats:
    """Compute each class's uninformative score: uniform, or the opposite sentiment's score."""
    opposite_scores = {
        OPPOSITE_SENTIMENT[name]: score
        for name, score in zip(classes, scores, strict=True)
        if name in OPPOSITE_SENTIMENT
    }
    return np.array([opposite_scores.get(name, 1 / _DEFAULT_CLASS_COUNT) for name in classes])


def _build_ramp_evidence(label: str, tilts: Floats, scale: Scale) -> Evidence:
    """Build evidence whose likelihood `[emotion, level]` is an intercept plus position squared.

    The ramp is mirrored for an emotion whose tilt is negative.
    """
    ramps = (
        _RAMP_INTERCEPT + np.where(tilts[:, None] > 0, scale.positions, 1 - scale.positions) ** 2
    )
    # The cue takes the trust fitted for faces, rescaled so that it counts as one observation on a
    # scale of any size. A ramp gives only a direction and cannot replace the situation, so
    # `cue_alone` is 0: a smile must never lower happiness.
    face_cue = load_built_in_cue("face", None)
    power = min(face_cue.trust.power * len(face_cue.scale.emotions) / len(scale.emotions), 1)
    trust = Trust(power, cue_alone=0, situation_alone=face_cue.trust.situation_alone)
    return Evidence(label, ramps / ramps.mean(1, keepdims=True), np.abs(tilts), trust)

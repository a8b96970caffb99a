"""Building a fitted theory from the estimates of a fit."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from laytheory.core.scale import Scale
from laytheory.core.scale_parsing import to_level_indices
from laytheory.fitting.estimates import ResponseFit
from laytheory.fitting.families.binomial import get_binary_labels
from laytheory.fitting.power.study_outline import build_study_outline
from laytheory.fitting.rule_calibration import MAX_CALIBRATION_TRIALS, calibrate_mixture_rule
from laytheory.formulas.design import Design, list_levels
from laytheory.formulas.model_frame import ModelFrame
from laytheory.stats.copula import RatingStyles, fit_styles
from laytheory.stats.ordinal import convert_cdf_to_pmf
from laytheory.tabular.column_matching import is_emotion_name
from laytheory.theories.fitted.schema import StoredTheory
from laytheory.theories.fitted.theory import FittedTheory
from laytheory.utils.validation import validate_input

# More trials than this do not improve the estimates of the rating styles.
_MAX_STYLE_TRIALS = 20_000
_MAX_LISTED_VALUES = 12


def build_theory(
    frame: ModelFrame,
    fits: Sequence[ResponseFit],
    scale: Scale,
    link: str,
    fit_correlations: bool = True,
) -> FittedTheory:
    """Return the theory that `fits` define, which contains no rater identifier or rating.

    Args:
        fit_correlations: Whether to add the study outline, base rates, rating styles and calibrated
            rule. Cross-validation needs only the marginal predictions.
    """
    midpoints = (scale.values[1:] + scale.values[:-1]) / 2
    designs = [frame.design, *(block.design for block in frame.random_blocks)]
    statistic_columns = frame.formula.statistic_columns
    stored: dict[str, Any] = {
        "formula": frame.formula.text,
        "ratings": len(frame.y),
        "emotions": scale.emotions,
        "levels": scale.levels,
        "variables": {
            name: _serialize_statistic(values)
            if name in statistic_columns
            else _serialize_variable(values)
            for name, values in frame.values.items()
        },
        "columns": _serialize_columns(frame.design),
        "categories": {
            text: list_levels(np.asarray(design.expressions[text](frame.values)))
            for design in designs
            for text in {
                part.expression: None
                for column in design.columns
                for part in column.parts
                if part.level
            }
        },
        "centre": frame.x.mean(axis=0),
        "coefficients": [fit.slopes for fit in fits],
        "link": "probit" if fits[0].thresholds is None else link,
        "thresholds": [midpoints if fit.thresholds is None else fit.thresholds for fit in fits],
        "noise": [fit.residual_sd or 1.0 for fit in fits],
        "random": [
            {
                "grouping": block.term.name,
                "columns": _serialize_columns(block.design),
                "covariances": [fit.covariances[index] for fit in fits],
            }
            for index, block in enumerate(frame.random_blocks)
        ],
        "base_rates": np.full(scale.shape, 1 / len(scale.levels)),
        "styles": asdict(RatingStyles.create_independent(len(fits))),
        "redundancy": 0,
        "carelessness": 0,
    }
    labels = (
        get_binary_labels(frame, scale.emotions[0])
        if len(fits) == 1 and scale.levels == (0, 1)
        else []
    )
    # A column named after an emotion indicates that emotion's presence, whatever its labels are.
    if labels and not is_emotion_name(scale.emotions[0]):
        stored["answers"] = labels
    sources = [frame.table.computed_by.get(name) for name in frame.values]
    source = next(filter(None, sources), None)
    if source and source.theory:
        stored["appraisals_from"] = source.to_stored()
    independent_theory = FittedTheory.from_stored(validate_input(StoredTheory, stored), source)
    if not fit_correlations:
        return independent_theory

    # An outline has marginal quantiles only, which do not give the variance within groups.
    if not statistic_columns and (study := build_study_outline(frame)):
        stored["study"] = study
    rows = np.random.default_rng(0).permutation(len(frame.y))[:_MAX_STYLE_TRIALS]
    values = {name: column[rows] for name, column in frame.values.items()}
    probabilities = convert_cdf_to_pmf(
        independent_theory.compute_cumulative_probabilities(values, len(rows))
    )
    stored["base_rates"] = probabilities.mean(axis=0)
    # Counts do not show how the responses of one trial are correlated.
    if len(fits) > 1 and not frame.trial_counts:
        stored["styles"] = asdict(fit_styles(probabilities, to_level_indices(scale, frame.y[rows])))
        rows = rows[:MAX_CALIBRATION_TRIALS]
        situations = [
            {name: column.item(row) for name, column in frame.values.items()} for row in rows
        ]
        correlated_theory = FittedTheory.from_stored(validate_input(StoredTheory, stored), source)
        stored |= asdict(calibrate_mixture_rule(correlated_theory, situations, frame.y[rows]))
    return FittedTheory.from_stored(validate_input(StoredTheory, stored), source)


def _serialize_columns(design: Design) -> list[dict[str, Any]]:
    columns = [asdict(column) for column in design.columns]
    for part in (part for column in columns for part in column["parts"]):
        if part["against"] is None:
            del part["against"]
    return columns


def _serialize_statistic(values: Any) -> dict[str, Any]:
    """Return the stored form of a per-group statistic, whose default is its average over rows."""
    low, high = values.min(), values.max()
    return {"range": (low, high), "taken": None, "default": np.clip(values.mean(), low, high)}


def _serialize_variable(values: Any) -> dict[str, Any]:
    if values.dtype == object:
        return {"values": list_levels(values)}
    unique_values = np.unique(values)
    should_list = len(unique_values) <= _MAX_LISTED_VALUES
    return {"range": (values.min(), values.max()), "taken": unique_values if should_list else None}

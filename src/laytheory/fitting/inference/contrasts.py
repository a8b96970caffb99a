"""Contrasts between marginal means: every pair, or those that the user names."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, format_unknown_name, format_value, prefix_error_path
from laytheory.utils.expressions import ArrayExpression
from laytheory.utils.number_parsing import parse_number
from laytheory.utils.options import format_option
from laytheory.utils.text import to_category_label

MAX_CONTRASTS = 2000

# A contrast is an expression in levels, such as "high - (low + mid) / 2", or a weight per level.
type NamedContrasts = Mapping[str, str | Mapping[str, float]]


def build_pairwise_contrasts(levels: Sequence[str]) -> dict[str, Floats]:
    """Return the weights, of shape `[level]`, of the difference of every pair of `levels`."""
    if (pair_count := len(levels) * (len(levels) - 1) // 2) > MAX_CONTRASTS:
        raise InputError(
            f"{len(levels)} means make {pair_count:,} pairs, and at most {MAX_CONTRASTS:,} are "
            f"compared. Name the contrasts that you need with {format_option('contrasts')}.",
            option="contrasts",
        )
    identity = np.eye(len(levels))
    names = [f"({level})" if " - " in level else level for level in levels]
    return {
        f"{names[i]} - {names[j]}": identity[i] - identity[j]
        for i, j in combinations(range(len(levels)), 2)
    }


def parse_named_contrasts(contrasts: NamedContrasts, levels: Sequence[str]) -> dict[str, Floats]:
    """Return the weights of each contrast, of shape `[level]`, which must sum to 0."""
    weights_by_name = {}
    for name, definition in contrasts.items():
        with prefix_error_path("contrast", name):
            weights = (
                _parse_contrast_expression(definition, levels)
                if isinstance(definition, str)
                else _parse_weight_mapping(definition, levels)
            )
            if not weights.any():
                raise InputError(
                    "the weights are all 0, so the contrast compares nothing.", option="contrasts"
                )
            if abs(weights.sum()) > 1e-9 * np.abs(weights).sum():
                raise InputError(
                    f"the weights add up to {weights.sum():g}, and must add up to 0. To compare "
                    "one level with two, take their average, as in a - (b + c) / 2.",
                    option="contrasts",
                )
        weights_by_name[name] = weights
    return weights_by_name


def _parse_weight_mapping(weight_by_level: Mapping[str, float], levels: Sequence[str]) -> Floats:
    if not isinstance(weight_by_level, Mapping):
        raise InputError(
            "expected an expression such as 'a - b', or a mapping from level to weight, not "
            f"{format_value(weight_by_level)}.",
            option="contrasts",
        )
    weights = np.zeros(len(levels))
    for level, weight in weight_by_level.items():
        try:
            weights[_find_level_index(to_category_label(level), levels)] = parse_number(weight)
        except ValueError as error:
            raise InputError(
                f"{format_value(weight)} {error}.", level, option="contrasts"
            ) from None
    return weights


def _parse_contrast_expression(text: str, levels: Sequence[str]) -> Floats:
    expression = ArrayExpression(text)
    if not expression.names:
        example = " - ".join(f"`{level}`" for level in levels[:2])
        raise InputError(
            f"{format_value(text)} names no level. Put a level that is a number between backticks, "
            f"as in {example}.",
            option="contrasts",
        )
    # The expression's values at the unit vectors are the weights. Random means verify linearity.
    test_means = np.random.default_rng(0).normal(0, 10, (8, len(levels)))
    means = np.vstack([np.eye(len(levels)), test_means])
    values = expression(
        {name: means[:, _find_level_index(name, levels)] for name in expression.names}
    )
    weights = np.asarray(values[: len(levels)], dtype=float)
    if not (np.isfinite(weights).all() and np.allclose(values, means @ weights)):
        raise InputError(
            f"{format_value(text)} is not a weighted sum of levels, such as a - (b + c) / 2. Put a "
            "level that is a number between backticks.",
            option="contrasts",
        )
    return weights


def _find_level_index(level: str, levels: Sequence[str]) -> int:
    if level not in levels:
        raise InputError(format_unknown_name("level", level, levels))
    return levels.index(level)

"""The reference grid: every combination of the categories, with other predictors fixed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from laytheory.formulas.design import to_category_labels
from laytheory.formulas.model_frame import ModelFrame
from laytheory.utils.arrays import Bools, Floats
from laytheory.utils.errors import InputError, format_unknown_name, format_value
from laytheory.utils.number_parsing import parse_number, simplify_number
from laytheory.utils.options import format_option
from laytheory.utils.text import to_category_label

MAX_GRID_CELLS = 200
_MAX_MATRIX_ELEMENTS = 2 * 10**7
# A focal numeric column with at most this many distinct values has a cell for each.
_MAX_DISCRETE_VALUES = 10


@dataclass(frozen=True)
class ReferenceGrid:
    """The design at each cell of the focal predictors, with the first of them varying fastest.

    Attributes:
        cells: The values of the focal predictors in each cell.
        x: The design, of shape `[cell, combination of the other predictors, column]`.
        averaged_predictors: The other predictors that take several values, which are weighted
            equally.
        fixed_values: The values of the other predictors that take only one.
    """

    cells: list[dict[str, Any]]
    x: Floats
    averaged_predictors: list[str]
    fixed_values: dict[str, Any]


def build_reference_grid(
    frame: ModelFrame,
    row_mask: Bools,
    focal_names: Sequence[str],
    specified_values: Mapping[str, Sequence[Any]],
) -> ReferenceGrid:
    """Return the reference grid for the columns `focal_names`.

    A numeric predictor is fixed at its mean over `row_mask`, unless `specified_values` lists it.
    """
    predictor_names = list_fixed_columns(frame)
    for name in [*focal_names, *specified_values]:
        if name not in predictor_names:
            raise InputError(format_unknown_name("predictor", name, predictor_names))
    nonfocal_names = [name for name in predictor_names if name not in focal_names]
    grid_values = {
        name: _parse_specified_values(frame, name, specified_values[name])
        if name in specified_values
        else _get_default_values(frame, name, row_mask, name in focal_names)
        for name in [*reversed(focal_names), *nonfocal_names]
    }
    cell_count = math.prod(len(grid_values[name]) for name in focal_names)
    combination_count = math.prod(map(len, grid_values.values()))
    if (
        cell_count > MAX_GRID_CELLS
        or combination_count * len(frame.design.columns) > _MAX_MATRIX_ELEMENTS
    ):
        raise InputError(
            f"{cell_count:,} means over {combination_count:,} combinations of the predictors are "
            f"too many. Request fewer, or choose some levels with {format_option('at')}."
        )
    grid_shape = [len(values) for values in grid_values.values()]
    mesh = np.indices(grid_shape).reshape(len(grid_values), combination_count)
    grid = {
        name: values[indices]
        for (name, values), indices in zip(grid_values.items(), mesh, strict=True)
    }
    x = frame.design.build_matrix(grid, combination_count)
    if not np.isfinite(x).all():
        raise InputError(
            "the formula has no finite value at some points of the reference grid. Choose other "
            f"values with {format_option('at')}.",
            option="at",
        )
    grid_labels = {
        name: _to_display_values(frame, name, values) for name, values in grid_values.items()
    }
    return ReferenceGrid(
        cells=[
            dict(zip(focal_names, reversed(cell), strict=True))
            for cell in product(*(grid_labels[name] for name in reversed(focal_names)))
        ],
        x=x.reshape(cell_count, combination_count // cell_count, -1),
        averaged_predictors=[name for name in nonfocal_names if len(grid_labels[name]) > 1],
        fixed_values={
            name: grid_labels[name][0] for name in nonfocal_names if len(grid_labels[name]) == 1
        },
    )


def list_fixed_columns(frame: ModelFrame) -> list[str]:
    """Return the table's columns that the fixed terms use."""
    expressions = frame.design.expressions.values()
    return list(dict.fromkeys(name for expression in expressions for name in expression.names))


def list_factor_columns(frame: ModelFrame) -> list[str]:
    """Return the fixed terms' columns that are categorical or have exactly two values."""
    return [
        name
        for name in list_fixed_columns(frame)
        if name not in frame.formula.statistic_columns
        and (_is_category(frame, name) or len(np.unique(frame.values[name])) == 2)
    ]


def _is_category(frame: ModelFrame, name: str) -> bool:
    return frame.values[name].dtype == object or f"`{name}`" in frame.categories


def _get_ordered_levels(frame: ModelFrame, name: str) -> Any:
    """Return the distinct values of the column `name`, in the design's level order if any."""
    cells = frame.values[name]
    unique_values = np.array(sorted(set(cells.tolist())), dtype=cells.dtype)
    if order := frame.categories.get(f"`{name}`"):
        return unique_values[
            np.argsort([order.index(text) for text in to_category_labels(unique_values)])
        ]
    return unique_values


def _get_default_values(frame: ModelFrame, name: str, row_mask: Bools, is_focal: bool) -> Any:
    """Return the grid values of the column `name`: its distinct values if few, or else its mean."""
    if _is_category(frame, name):
        return _get_ordered_levels(frame, name)
    values = frame.values[name][row_mask]
    unique_values = np.unique(values)
    is_statistic = name in frame.formula.statistic_columns
    if len(unique_values) <= (_MAX_DISCRETE_VALUES if is_focal else 1 if is_statistic else 2):
        return unique_values
    if is_focal:
        extremes = [simplify_number(float(f"{value:g}")) for value in unique_values[[0, -1]]]
        raise InputError(
            f"the predictor is numeric, with {len(unique_values):,} distinct values. Choose some, "
            f"as in {format_option('at', {name: extremes})}.",
            name,
            option="at",
        )
    return np.array([values.mean()])


def _parse_specified_values(frame: ModelFrame, name: str, values: Sequence[Any]) -> Any:
    if not len(values):
        raise InputError("give at least one value.", "at", name, option="at")
    if _is_category(frame, name):
        levels = _get_ordered_levels(frame, name)
        level_labels = to_category_labels(levels).tolist()
        for value in values:
            if to_category_label(value) not in level_labels:
                message = format_unknown_name("level", value, level_labels)
                raise InputError(message, "at", name, option="at")
        return levels[
            list(dict.fromkeys(level_labels.index(to_category_label(value)) for value in values))
        ]
    numbers = []
    for value in values:
        try:
            numbers.append(parse_number(value))
        except ValueError as error:
            raise InputError(f"{format_value(value)} {error}.", "at", name, option="at") from None
    return np.array(list(dict.fromkeys(numbers)))


def _to_display_values(frame: ModelFrame, name: str, values: Any) -> list[Any]:
    return (
        to_category_labels(values).tolist()
        if _is_category(frame, name)
        else list(map(simplify_number, values.tolist()))
    )

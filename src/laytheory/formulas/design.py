"""Design matrices described as plain data, which can be saved and applied to new situations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from laytheory.utils.arrays import Floats
from laytheory.utils.expressions import ArrayExpression
from laytheory.utils.text import to_category_label

INTERCEPT = "Intercept"

# A fit compiles each expression several times, which is a measurable part of a small fit's time.
compile_expression = lru_cache(maxsize=1024)(ArrayExpression)


@dataclass(frozen=True)
class ColumnFactor:
    """An expression's value, or with `level` an indicator that the value equals that level.

    Under sum coding, the factor is also -1 where the value is the level `against`.
    """

    expression: str
    level: str | None = None
    against: str | None = None


@dataclass(frozen=True)
class DesignColumn:
    """A column that is the product of the factors in `parts`. The intercept has none."""

    name: str
    parts: tuple[ColumnFactor, ...]


@dataclass(frozen=True)
class Design:
    """The specification of a design matrix."""

    columns: tuple[DesignColumn, ...]

    @property
    def names(self) -> list[str]:
        """The names of the columns."""
        return [column.name for column in self.columns]

    @cached_property
    def expressions(self) -> dict[str, ArrayExpression]:
        """The compiled expressions that the columns use, by their source text."""
        texts = dict.fromkeys(
            factor.expression for column in self.columns for factor in column.parts
        )
        return {text: compile_expression(text) for text in texts}

    def find_boolean_expressions(self, values: Mapping[str, Any]) -> set[str]:
        """Return the expressions that are Boolean for `values`, such as `age > 30`."""
        return {
            text
            for text, expression in self.expressions.items()
            if np.asarray(expression(values)).dtype == bool
        }

    def build_matrix(self, values: Mapping[str, Any], row_count: int) -> Floats:
        """Return the matrix, of shape `[row, column]`, from an array in `values` for each name."""
        values_by_expression = {
            text: expression(values) for text, expression in self.expressions.items()
        }
        labels_by_expression: dict[str, Any] = {}
        matrix = np.ones((row_count, len(self.columns)), order="F")
        for column_index, column in enumerate(self.columns):
            for factor in column.parts:
                factor_values = values_by_expression[factor.expression]
                if factor.level is not None:
                    if factor.expression not in labels_by_expression:
                        labels_by_expression[factor.expression] = to_category_labels(factor_values)
                    labels = labels_by_expression[factor.expression]
                    factor_values = labels == factor.level
                    if factor.against is not None:
                        factor_values = 1.0 * factor_values - (labels == factor.against)
                with np.errstate(all="ignore"):
                    matrix[:, column_index] *= factor_values
        return matrix


def to_category_labels(values: Any) -> Any:
    """Return the array `values` as category labels."""
    if values.dtype.kind in "OU":
        return values
    unique_values, inverse_indices = np.unique(values, return_inverse=True)
    labels = [to_category_label(value) for value in unique_values.tolist()]
    return np.array(labels, dtype=object)[inverse_indices]


def list_levels(values: Any, declared_levels: Sequence[str] = ()) -> Sequence[str]:
    """Return the categories in `values`, in declared order or else in sorted order.

    Numbers are sorted by size, and text alphabetically.
    """
    if values.dtype.kind in "OU":
        rank = {level: index for index, level in enumerate(declared_levels)}
        observed_levels = set(values.tolist())
        return sorted(
            observed_levels, key=lambda text: (rank.get(text, len(rank)), text.casefold(), text)
        )
    return [to_category_label(value) for value in np.unique(values).tolist()]

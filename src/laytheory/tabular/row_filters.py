"""The option `where`: conditions that a row must meet, which may use column statistics."""

import ast
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from laytheory.tabular.compared_values import check_compared_values
from laytheory.tabular.options import ReadOptions, to_list
from laytheory.tabular.ratings import Ratings
from laytheory.utils.arrays import Bools
from laytheory.utils.errors import InputError, format_unknown_name, format_value, prefix_error_path
from laytheory.utils.expressions import (
    FUNCTION_NAMES,
    ArrayExpression,
    CompiledExpression,
    is_truthy,
)

_PANDAS_AGGREGATIONS: dict[str, Any] = {"mean": "mean", "median": "median", "sd": "std"}


class RowFilter(ArrayExpression):
    """A condition that may also use `mean(x)`, `median(x)` and `sd(x)`.

    Further arguments compute the statistic within groups, as in `mean(x, rater)`.

    Attributes:
        grouping_columns: The columns that define such groups.
        statistic_values: The most recently computed value of each ungrouped statistic.
        has_statistics: Whether the condition's value in one row depends on other rows.
    """

    def __init__(self, text: str) -> None:
        self.grouping_columns: set[str] = set()
        self.statistic_values: dict[str, float] = {}
        self.has_statistics = False
        super().__init__(text)
        if not self.names:
            raise InputError(
                f"{format_value(text)} uses no column. Write a column's name without quotation "
                "marks, or between backticks.",
                option="where",
            )

    def evaluate_rows(self, table: Ratings) -> Bools:
        """Return whether each row of `table` meets the condition."""
        with prefix_error_path("where"):
            result = self(table.build_environment([self], self.grouping_columns))
            if np.asarray(result).dtype.kind not in "bf":
                raise InputError(
                    f"{format_value(self.text)} is not a condition. Compare it with ==.",
                    option="where",
                )
        return np.broadcast_to(is_truthy(result), len(table))

    def _compile_call(self, name: str, arguments: list[ast.expr]) -> CompiledExpression:
        if name in FUNCTION_NAMES:
            return super()._compile_call(name, arguments)
        if name not in _PANDAS_AGGREGATIONS:
            raise InputError(
                format_unknown_name("function", name, [*FUNCTION_NAMES, *_PANDAS_AGGREGATIONS])
            )
        grouping_columns = [self._get_name(argument) for argument in arguments[1:]]
        if not arguments or None in grouping_columns:
            raise InputError(
                f"{name}() takes a value and optional grouping columns, as in {name}(rt) or "
                f"{name}(rt, rater).",
                option="where",
            )
        self.has_statistics = True
        self.grouping_columns.update(filter(None, grouping_columns))
        evaluate_operand, *group_evaluators = map(self._compile_node, arguments)
        label = f"{name}({self._get_name(arguments[0]) or self._unparse(arguments[0])})"

        def compute_statistic(values: Mapping[str, Any]) -> Any:
            numbers = pd.Series(np.asarray(evaluate_operand(values), dtype=float))
            numbers = numbers.where(np.isfinite(numbers))
            if group_evaluators:
                grouped = numbers.groupby(
                    [evaluate_group(values) for evaluate_group in group_evaluators]
                )
                return grouped.transform(_PANDAS_AGGREGATIONS[name]).to_numpy()
            self.statistic_values[label] = getattr(numbers, _PANDAS_AGGREGATIONS[name])()
            return self.statistic_values[label]

        return compute_statistic


def parse_row_filters(options: ReadOptions) -> list[RowFilter]:
    """Compile the conditions in `options.where`."""
    with prefix_error_path("where"):
        return list(map(RowFilter, to_list(options.where)))


def apply_row_filters(
    table: Ratings, row_filters: Sequence[RowFilter], identifiers: Collection[str] = ()
) -> Ratings:
    """Apply `row_filters` in order, each with statistics computed on the remaining rows.

    A compared value that matches no row is not an error in the columns `identifiers`.
    """
    for row_filter in row_filters:
        is_excluded = ~row_filter.evaluate_rows(table)
        with prefix_error_path("where"):
            table = check_compared_values(table, [row_filter], identifiers)
            if row_filter.statistic_values:
                descriptions = (
                    f"{name} is {value:.6g}" for name, value in row_filter.statistic_values.items()
                )
                table = table.append_notes(f"In {len(table):,} rows, {' and '.join(descriptions)}.")
            table = table.drop_rows(is_excluded, f"{row_filter.text} does not hold")
            if not is_excluded.any():
                table = table.append_notes(f"Dropped 0 rows: {row_filter.text} holds in all.")
    return table

"""Reading of pandas and Polars DataFrames."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from laytheory.tabular.source import (
    DeclaredMetadata,
    TableCursor,
    TableSource,
    create_column_cursor,
    infer_arrow_type,
)
from laytheory.utils.text import to_category_label


def open_dataframe(name: str, frame: Any) -> TableSource:
    """Open `frame` as a source called `name`. Named pandas index levels become columns."""
    if hasattr(frame, "iloc"):
        header = list(map(str, frame.columns))
        columns = [column for _, column in frame.items()]
        for level, heading in enumerate(frame.index.names):
            if heading is not None and str(heading) not in header:
                header.append(str(heading))
                columns.append(frame.index.get_level_values(level).to_series())
    else:
        header, columns = list(frame.columns), frame.get_columns()

    def open_cursor(column_indices: Sequence[int]) -> TableCursor:
        return create_column_cursor(
            iter([[_to_cell_array(columns[column_index]) for column_index in column_indices]])
        )

    def get_types() -> list[Any]:
        return [
            infer_arrow_type(set(map(type, _to_cell_array(column).tolist()))) for column in columns
        ]

    metadata = {
        column_index: DeclaredMetadata(levels=levels)
        for column_index, column in enumerate(columns)
        if (levels := _get_levels(column))
    }
    return TableSource(
        name,
        header,
        open_cursor,
        get_types,
        metadata,
        has_nulls=True,
        preferred_block_size=len(frame),
        index_columns=range(len(frame.columns), len(header)),
    )


def widen_floats(numbers: Any) -> Any:
    """Convert narrow floats to float64 by their decimal text, so 0.1 is not 0.10000000149."""
    if numbers.dtype.kind != "f" or numbers.dtype.itemsize >= 8:
        return numbers
    unique_values, inverse_indices = np.unique(numbers, return_inverse=True)
    return unique_values.astype(str).astype(float)[inverse_indices]


def _get_levels(column: Any) -> list[str]:
    categories = getattr(column.dtype, "categories", None)
    if categories is None:
        return []
    if not hasattr(categories, "to_list"):  # A Polars Categorical declares no order.
        return sorted(column.drop_nulls().unique().to_list())
    return list(map(to_category_label, categories.to_list()))


def _to_cell_array(column: Any) -> Any:
    """Return a series as an array of numbers and NaN, or otherwise of objects and None."""
    is_pandas = hasattr(column, "isna")
    if is_pandas and column.dtype == np.float64:  # This is the fast path for the usual case.
        return column.to_numpy(copy=True)
    dtype_name = str(column.dtype).lower()
    if dtype_name.startswith(("float", "double", "halffloat")):
        if not is_pandas:
            return widen_floats(column.to_numpy())
        numpy_dtype = getattr(column.dtype, "numpy_dtype", column.dtype)
        return widen_floats(column.to_numpy(numpy_dtype, na_value=np.nan))
    is_missing = (column.isna() if is_pandas else column.is_null()).to_numpy()
    if dtype_name.startswith(("int", "uint")) and not is_missing.any():
        return column.to_numpy()
    if is_pandas and dtype_name.startswith(("str", "object")):
        cells = column.to_numpy(object, copy=True)
    else:
        cells = np.fromiter(column.to_list(), object, len(column))
    cells[is_missing] = None
    return cells

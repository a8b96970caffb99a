"""The option `fill`, which copies a value recorded once per person to all that person's rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from laytheory.tabular.joins import compute_row_keys
from laytheory.tabular.label_normalization import normalize_category
from laytheory.tabular.options import ReadOptions, to_list
from laytheory.tabular.ratings import Ratings
from laytheory.utils.errors import InputError, format_list, format_value
from laytheory.utils.options import format_option
from laytheory.utils.text import format_count

# The key columns that identify a person, for each column to fill.
type FillKeys = dict[str, list[str]]


def parse_fill_option(options: ReadOptions) -> FillKeys:
    """Parse `options.fill`, which is a mapping, or strings such as `group,age:record_id`."""
    if isinstance(options.fill, Mapping):
        fill_keys = {column: to_list(keys) for column, keys in options.fill.items()}
    else:
        fill_keys = {}
        for text in to_list(options.fill):
            columns, _, keys = str(text).rpartition(":")
            key_names = [name.strip() for name in keys.split(",")]
            fill_keys |= {column.strip(): key_names for column in columns.split(",")}
    for column, key_names in fill_keys.items():
        if not key_names or not all(
            name and isinstance(name, str) for name in [column, *key_names]
        ):
            raise InputError.from_option(
                "fill",
                "expected COLUMNS:KEY, as in group,age:record_id, not "
                f"{format_value(options.fill)}.",
            )
    return fill_keys


def fill_columns(table: Ratings, fill_keys: FillKeys) -> Ratings:
    """Return `table` with each blank replaced by the value in other rows that have its key."""
    for column, keys in fill_keys.items():
        if joined_names := [name for name in [column, *keys] if name not in table.columns]:
            message = f"{joined_names[0]} is in a joined table. Name columns of the rating files."
            raise InputError.from_option("fill", message)
        table = _fill_column(table, column, keys)
    return table


def _fill_column(table: Ratings, column: str, keys: list[str]) -> Ratings:
    verbatim_flags = [table.get_metadata(key).is_verbatim for key in keys]
    row_keys, key_labels = compute_row_keys(table, keys, verbatim_flags)
    group_codes = pd.factorize(row_keys)[0]
    cells, is_blank = table.columns[column], table.get_missing_mask(column)
    is_target = is_blank & (group_codes >= 0)
    is_comparable = cells.dtype != object or table.get_metadata(column).is_verbatim

    source_rows: dict[int, int] = {}
    for row in np.flatnonzero(~is_blank & np.isin(group_codes, group_codes[is_target])).tolist():
        source_row = source_rows.setdefault(group_codes[row], row)
        pair = cells[[source_row, row]].tolist()
        if len(set(pair if is_comparable else map(normalize_category, pair))) > 1:
            raise InputError(
                f"{format_list(keys)} {key_labels[row]} has {format_value(pair[1])} here and "
                f"{format_value(pair[0])} in {table.format_location(source_row)}, so the value for "
                "its blank rows is ambiguous. Correct one, or add a key to "
                f"{format_option('fill')}.",
                column,
                source=table.format_location(row),
                option="fill",
            )
    target_rows = np.flatnonzero(is_target & np.isin(group_codes, list(source_rows)))
    filled_cells = cells.copy()
    filled_cells[target_rows] = cells[
        [source_rows[group] for group in group_codes[target_rows].tolist()]
    ]
    cell_count_text = format_count(len(target_rows), "cell")
    note = f"{column}: filled {cell_count_text} within each {format_list(keys)}."
    return replace(table, columns=table.columns | {column: filled_cells}).append_notes(note)

"""Opening of a file or a DataFrame, in any format, as a `TableSource`."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from laytheory.tabular import dataframes, delimited, json_rows, parquet, stats_packages, workbooks
from laytheory.tabular.formats import detect_format
from laytheory.tabular.json_cells import expand_json_columns, find_parent_columns
from laytheory.tabular.options import ReadOptions
from laytheory.tabular.source import MAX_FILE_BYTES, HeaderScorer, TableFile, TableSource
from laytheory.utils.errors import InputError
from laytheory.utils.files import read_with_limit

_OPENERS_BY_FORMAT = {
    "text": delimited.open_delimited,
    "workbook": workbooks.open_workbook,
    "parquet": parquet.open_parquet,
    "json": json_rows.open_json,
    "lines": json_rows.open_json_lines,
    "spss": stats_packages.open_spss_or_stata,
    "stata": stats_packages.open_spss_or_stata,
    "r": stats_packages.open_r_data,
}


def open_table(
    table: Any,
    options: ReadOptions,
    score_header: HeaderScorer,
    requested_names: Collection[str] = (),
) -> TableSource:
    """Open `table` with the reader for its format.

    Args:
        table: A path, a `TableFile`, or a pandas or Polars DataFrame.
        options: The reading options.
        score_header: The function that selects the header row and the sheet.
        requested_names: Names that may refer to fields of JSON cells, as `response.joy` does.
    """
    if isinstance(table, str | os.PathLike):
        table = create_table_file(table)
    if isinstance(table, TableFile):
        source = _OPENERS_BY_FORMAT[detect_format(table.name)](table, options, score_header)
    else:
        source = dataframes.open_dataframe("the table", table)
    if not any(source.header):
        raise InputError("the table is empty.", source=source.name)
    return expand_json_columns(
        source, find_parent_columns([*requested_names, *options.rename], source.header)
    )


def create_table_file(path: str | os.PathLike[str]) -> TableFile:
    """Return the `TableFile` for `path`. A pipe can be read only once, so it is buffered."""
    file = TableFile(str(path))
    with file.open() as stream:
        if Path(path).is_file():
            return file
        return TableFile(file.name, read_with_limit(stream, MAX_FILE_BYTES, file.name))

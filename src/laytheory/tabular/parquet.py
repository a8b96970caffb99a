"""Reading of Parquet files."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from laytheory.tabular.dataframes import widen_floats
from laytheory.tabular.options import ReadOptions
from laytheory.tabular.source import (
    DeclaredMetadata,
    HeaderScorer,
    TableFile,
    TableSource,
    create_column_cursor,
)
from laytheory.utils.text import to_category_label

_BATCH_SIZE = 10_000


def open_parquet(file: TableFile, options: ReadOptions, _: HeaderScorer) -> TableSource:
    """Open a Parquet file, which is streamed in batches."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with file.open() as stream, file.translate_parser_errors():
        parquet_file = ParquetFile(stream)
        schema = parquet_file.schema_arrow
        pandas_metadata = schema.pandas_metadata or {}
        metadata = {
            column_index: DeclaredMetadata(levels=_read_levels(parquet_file, name))
            for column_index, name in enumerate(schema.names)
            if _is_categorical(schema.field(column_index), pandas_metadata)
        }
        # pandas saves an index of evenly spaced numbers as a range, and not as a column.
        range_indexes = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in pandas_metadata.get("index_columns", ())
            if isinstance(index, dict) and index["name"] not in (None, *schema.names)
        }
    header = [*schema.names, *range_indexes]

    def iter_batches(column_indices: Sequence[int]) -> Iterator[list[Any]]:
        names, start = [header[column_index] for column_index in column_indices], 0
        with file.open() as stream, file.translate_parser_errors():
            stored_names = [name for name in names if name not in range_indexes]
            reader = ParquetFile(stream, buffer_size=2**20)
            for batch in reader.iter_batches(_BATCH_SIZE, columns=stored_names, use_threads=False):
                row_slice = slice(start, start := start + len(batch))
                yield [
                    np.array(range_indexes[name][row_slice])
                    if name in range_indexes
                    else _to_cells(batch.column(name))
                    for name in names
                ]

    return TableSource(
        file.name,
        header,
        lambda column_indices: create_column_cursor(iter_batches(column_indices)),
        lambda: [*schema.types, *[pa.int64()] * len(range_indexes)],
        metadata,
        has_nulls=True,
        preferred_block_size=_BATCH_SIZE,
    )


def _is_categorical(field: Any, pandas_metadata: dict[str, Any]) -> bool:
    import pyarrow as pa

    # Numeric categories are stored as plain numbers, so only pandas' metadata identifies them.
    return pa.types.is_dictionary(field.type) or any(
        column["field_name"] == field.name and column["pandas_type"] == "categorical"
        for column in pandas_metadata.get("columns", ())
    )


def _read_levels(parquet_file: Any, name: str) -> list[str]:
    levels: dict[Any, None] = {}
    is_ordered = True
    for batch in parquet_file.iter_batches(columns=[name]):
        column = batch.column(0)
        is_ordered = hasattr(column, "dictionary")
        values = column.dictionary if is_ordered else column.drop_null().unique()
        levels |= dict.fromkeys(values.to_pylist())
    return list(map(to_category_label, levels if is_ordered else sorted(levels)))


def _to_cells(column: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_floating(column.type):
        return widen_floats(column.to_numpy(zero_copy_only=False))
    if pa.types.is_integer(column.type) and not column.null_count:
        return column.to_numpy()
    if getattr(column.type, "value_type", None) == pa.float32():
        column = column.cast(pa.list_(pa.string())).cast(pa.list_(pa.float64()))
    return column.to_pylist()

"""Construction of one tidy table from a source's rows, a wide file's trials, or several files."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from laytheory.tabular.cleaner import ColumnCleaner, RawColumn
from laytheory.tabular.column_matching import ALL_TRIALS, ROW_COLUMN, SOURCE_COLUMN, ColumnMatcher
from laytheory.tabular.ratings import ColumnMetadata, Ratings
from laytheory.tabular.source import TableSource
from laytheory.utils.arrays import Bools, Ints
from laytheory.utils.errors import InputError, format_list, format_unknown_name
from laytheory.utils.number_parsing import try_parse_number
from laytheory.utils.options import format_option
from laytheory.utils.text import format_count, to_category_label


def read_source(
    source: TableSource,
    required_names: Sequence[str],
    matcher: ColumnMatcher,
    cleaner: ColumnCleaner,
) -> Ratings:
    """Read and clean the columns `required_names` of `source`, stacking any wide trials."""
    try:
        return _build_ratings(source, required_names, matcher, cleaner)
    except InputError as error:
        error.source = error.source or source.name
        raise


def _build_ratings(
    source: TableSource,
    required_names: Sequence[str],
    matcher: ColumnMatcher,
    cleaner: ColumnCleaner,
) -> Ratings:
    indices_by_name, trials, trial_notes = matcher.locate_columns(source.header, required_names)
    for name in required_names:
        if not indices_by_name[name] and name not in matcher.generated_columns:
            raise InputError(
                format_unknown_name("column", name, matcher.list_column_names(source.header))
            )
    if matcher.trial_fields and not trials:
        raise InputError(
            f"no requested column matches the pattern in {format_option('wide')}.", option="wide"
        )
    located_indices = {index for indices in indices_by_name.values() for index in indices.values()}
    # If only generated columns are requested, one column is still read to count the rows.
    column_indices = sorted(located_indices) or [0]
    cells, line_numbers, skip_notes = _read_columns(source, column_indices)

    def format_cell_count(masks: list[Bools]) -> str:
        cell_count_text = format_count(int(sum(map(np.count_nonzero, masks))), "cell")
        person_count_text = format_count(int(np.any(masks, axis=0).sum()), "person", "people")
        return f"{cell_count_text} of {person_count_text}" if trials else cell_count_text

    raw_columns = {
        name: [
            RawColumn(
                source.header[column_index], cells[column_index], source.get_metadata(column_index)
            )
            for column_index in indices_by_trial.values()
        ]
        for name, indices_by_trial in indices_by_name.items()
        if indices_by_trial
    }
    cleaned = cleaner.clean_columns(source, raw_columns, format_cell_count)
    encoding_note = f" Its text is {source.encoding}." if source.encoding else ""
    notes = [
        f"Read {format_count(len(line_numbers), 'row')} from {source.name}.{encoding_note}",
        *skip_notes,
        *trial_notes,
    ]
    if trials:
        stacked_names = format_list(
            name for name, indices_by_trial in indices_by_name.items() if any(indices_by_trial)
        )
        notes.append(
            f"Stacked {len(trials):,} trials of {stacked_names}: "
            f"{format_list(map(' '.join, trials))}. That makes "
            f"{len(trials) * len(line_numbers):,} rows of {len(line_numbers):,} people."
        )
    notes += [
        f"{name}: {'; '.join(column.notes)}." for name, column in cleaned.items() if column.notes
    ]

    def get_trial_column(name: str, trial: tuple[str, ...]) -> Any:
        if name in cleaned:
            parts = dict(zip(indices_by_name[name], cleaned[name].parts, strict=True))
            values = parts.get(ALL_TRIALS, parts.get(trial))
            return np.full(len(line_numbers), np.nan) if values is None else values
        if name == ROW_COLUMN:
            return line_numbers
        generated_values = {
            SOURCE_COLUMN: source.name,
            **dict(zip(matcher.trial_fields, trial, strict=False)),
        }
        return np.full(len(line_numbers), generated_values[name], dtype=object)

    output_trials = trials or [ALL_TRIALS]
    columns = {
        name: _concatenate_arrays([get_trial_column(name, trial) for trial in output_trials])
        for name in required_names
    }
    stacked_line_numbers = np.tile(line_numbers, len(output_trials))
    metadata = {name: column.metadata for name, column in cleaned.items()}
    for name, values in zip(matcher.trial_fields, zip(*trials, strict=True), strict=False):
        # If any label is text, all are categories: 10, 50 and none are three conditions.
        if None in map(try_parse_number, values):
            metadata.setdefault(name, ColumnMetadata(levels=sorted(set(values), key=str.casefold)))
    return Ratings(
        columns=columns,
        file_names=[source.name],
        file_indices=np.zeros_like(stacked_line_numbers),
        line_numbers=stacked_line_numbers,
        notes=notes,
        metadata=metadata,
        is_wide=bool(trials),
    )


def _read_columns(
    source: TableSource, column_indices: list[int]
) -> tuple[dict[int, Any], Ints, list[str]]:
    """Return the cells by column index, the line numbers, and notes on the skipped rows."""
    cursor = source.open_cursor(column_indices)
    chunks_by_column: list[list[Any]] = [[] for _ in column_indices]
    line_numbers = []
    for block in cursor.iter_blocks(source.block_size):
        if block.errors:
            row_index = min(block.errors)
            location = f"{source.name}, row {block.line_numbers[row_index]}"
            raise InputError(block.errors[row_index], source=location)
        block_lines = block.line_numbers
        is_range = isinstance(block_lines, range)
        line_numbers.append(
            np.arange(block_lines[0], block_lines[-1] + 1) if is_range else np.array(block_lines)
        )
        for chunks, cells in zip(chunks_by_column, block.columns, strict=True):
            is_array = isinstance(cells, np.ndarray)
            chunks.append(cells if is_array else np.fromiter(cells, object, len(cells)))
    if not line_numbers:
        raise InputError("the table has no rows under its header.")
    columns = (
        chunks[0] if len(chunks) == 1 else np.concatenate(chunks) for chunks in chunks_by_column
    )
    return (
        dict(zip(column_indices, columns, strict=True)),
        np.concatenate(line_numbers),
        cursor.format_skip_notes(),
    )


def stack_files(tables: list[Ratings]) -> Ratings:
    """Concatenate the rows of `tables`, which have the same columns, and merge their metadata."""
    if len(tables) == 1:
        return tables[0]
    columns = {
        name: _concatenate_arrays([table.columns[name] for table in tables])
        for name in tables[0].columns
    }
    file_names = [table.file_names[0] for table in tables]
    file_indices = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    if len(set(file_names)) < len(file_names):  # All DataFrames have the same name.
        file_names = [f"{name} {file_number}" for file_number, name in enumerate(file_names, 1)]
        if SOURCE_COLUMN in columns and SOURCE_COLUMN not in tables[0].metadata:
            columns[SOURCE_COLUMN] = np.array(file_names, dtype=object)[file_indices]
    metadata = {name: ColumnMetadata() for name in columns}
    for table in tables:
        for name, table_metadata in table.metadata.items():
            metadata[name].merge_from(table_metadata)
    notes = [note for table in tables for note in table.notes]
    line_numbers = np.concatenate([table.line_numbers for table in tables])
    return Ratings(
        columns, file_names, file_indices, line_numbers, notes, metadata, is_wide=tables[0].is_wide
    )


def _concatenate_arrays(arrays: list[Any]) -> Any:
    """Concatenate `arrays`, converting numbers to text if any array contains text."""
    if len(arrays) == 1:
        return arrays[0]
    if any(array.dtype == object for array in arrays):
        arrays = [array if array.dtype == object else _to_text_array(array) for array in arrays]
    return np.concatenate(arrays)


def _to_text_array(numbers: Any) -> Any:
    return np.array(
        [None if number != number else to_category_label(number) for number in numbers.tolist()],
        dtype=object,
    )

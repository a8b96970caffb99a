"""Expansion of JSON cells, such as jsPsych's `response`, into columns like `response.joy`."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from laytheory.tabular.source import MAX_COLUMNS, RowBlock, TableCursor, TableSource
from laytheory.utils.errors import InputError
from laytheory.utils.text import normalize_text


def find_parent_columns(names: Collection[str], header: Sequence[str]) -> list[int]:
    """Return the indices of the headings that prefix a dotted name absent from `header`."""
    if not (dotted_names := {normalize_text(name) for name in names if "." in name}):
        return []
    headings = list(map(normalize_text, header))
    unmatched_names = dotted_names.difference(headings)
    prefixes = {
        name[:dot_index]
        for name in unmatched_names
        for dot_index, character in enumerate(name)
        if character == "." and dot_index
    }
    return [column_index for column_index, heading in enumerate(headings) if heading in prefixes]


def find_object_columns(source: TableSource) -> list[int]:
    """Return the indices of the columns that contain any JSON object."""
    column_indices: set[int] = set()
    for block in source.scan_columns(range(len(source.header))):
        column_indices.update(
            column_index
            for column_index, cells in enumerate(block.columns)
            if any(map(_is_json_object, cells))
        )
    return sorted(column_indices)


def expand_json_columns(source: TableSource, parent_indices: Sequence[int]) -> TableSource:
    """Return `source` with a column for each key of the objects in the columns `parent_indices`."""
    if not parent_indices:
        return source
    keys: dict[tuple[int, str], None] = {}
    for block in source.scan_columns(parent_indices):
        for parent_index, cells in zip(parent_indices, block.columns, strict=True):
            keys |= {
                (parent_index, key): None for cell in cells for key in _flatten_object(cell) or ()
            }
        if len(keys) > MAX_COLUMNS:
            message = f"the JSON cells have over {MAX_COLUMNS:,} different keys. Remove some."
            raise InputError(message, source=source.name)
    added_columns = [
        (column_index, key)
        for column_index, key in keys
        if f"{source.header[column_index]}.{key}" not in source.header
    ]
    origins: list[tuple[int, str | None]] = [
        (column_index, None) for column_index in range(len(source.header))
    ]
    origins += added_columns

    def open_cursor(column_indices: Sequence[int]) -> TableCursor:
        selected_origins = [origins[column_index] for column_index in column_indices]
        source_indices = sorted({column_index for column_index, _ in selected_origins})
        cursor = source.open_cursor(source_indices)

        def read_block(max_rows: int) -> RowBlock | None:
            if (block := cursor.read_block(max_rows)) is None:
                return None
            cells = dict(zip(source_indices, block.columns, strict=True))
            expanded_indices = {
                column_index for column_index, key in selected_origins if key is not None
            }
            objects = {
                column_index: list(map(_flatten_object, cells[column_index]))
                for column_index in expanded_indices
            }
            columns = [
                cells[column_index]
                if key is None
                else list(_iter_field_values(key, cells[column_index], objects[column_index]))
                for column_index, key in selected_origins
            ]
            return block._replace(columns=columns)

        return cursor._replace(read_block=read_block)

    header = [
        *source.header,
        *(f"{source.header[column_index]}.{key}" for column_index, key in added_columns),
    ]
    return replace(
        source,
        header=header,
        open_cursor=open_cursor,
        get_types=lambda: [*source.get_types(), *[None] * len(added_columns)],
    )


def _iter_field_values(key: str, cells: Any, objects: list[dict[str, Any] | None]) -> Iterator[Any]:
    """Yield the field `key` of each object, or the cell if malformed, to be rejected later."""
    for cell, fields in zip(cells, objects, strict=True):
        yield cell if fields is None else fields.get(key)


def _is_json_object(cell: Any) -> bool:
    return type(cell) is dict or (type(cell) is str and cell.startswith("{"))


def _flatten_object(cell: Any) -> dict[str, Any] | None:
    """Return the fields of `cell` by dotted key: none for a non-object, or None if malformed."""
    if not _is_json_object(cell):
        return {}
    try:
        content = cell if type(cell) is dict else from_json(cell)
    except ValueError:
        return None
    fields: dict[str, Any] = {}
    for key, value in content.items():
        if type(value) is dict:
            fields |= {
                f"{key}.{inner_key}": inner_value
                for inner_key, inner_value in (_flatten_object(value) or {}).items()
            }
        else:
            fields[str(key)] = value
    return fields

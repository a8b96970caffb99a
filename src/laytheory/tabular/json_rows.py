"""Reading of JSON and JSON Lines files that have an object for each row."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic_core import from_json

from laytheory.tabular.options import ReadOptions
from laytheory.tabular.source import (
    MAX_COLUMNS,
    HeaderScorer,
    TableCursor,
    TableFile,
    TableSource,
    create_row_cursor,
    infer_arrow_type,
)
from laytheory.tabular.text_encoding import detect_encoding, iter_lines, open_text
from laytheory.utils.errors import InputError, format_value

# A row's number, its fields, and its error message if it has one.
type _JsonRow = tuple[int, dict[str, Any], str | None]


def open_json(file: TableFile, options: ReadOptions, _: HeaderScorer) -> TableSource:
    """Open a JSON file, which is parsed in memory."""
    file.check_size()
    encoding = options.encoding or detect_encoding(file)
    with open_text(file, encoding) as stream:
        text = stream.read()
    try:
        items = _extract_rows(from_json(text)) if text.strip() else []
    except (ValueError, TypeError) as error:
        message = f"the file is not valid JSON ({error}). If each line is a row, name it .jsonl."
        raise InputError(message, source=file.name) from None
    return _build_source(
        file,
        encoding,
        lambda: (_to_json_row(*numbered_item) for numbered_item in enumerate(items, 1)),
    )


def open_json_lines(file: TableFile, options: ReadOptions, _: HeaderScorer) -> TableSource:
    """Open a JSON Lines file, which is streamed."""
    encoding = options.encoding or detect_encoding(file)

    def iter_rows() -> Iterator[_JsonRow]:
        for line_number, line in enumerate(iter_lines(file, encoding), 1):
            if line.isspace():
                continue
            try:
                content = from_json(line)
            except ValueError as error:
                message = f"the line is not valid JSON ({error}): {format_value(line.strip())}"
                yield line_number, {}, message
                continue
            # JATOS saves all of a participant's trials on one line.
            for item in content if _is_list_of_objects(content) else [content]:
                yield _to_json_row(line_number, item)

    return _build_source(file, encoding, iter_rows)


def _is_list_of_objects(content: Any) -> bool:
    return type(content) is list and bool(content) and all(type(item) is dict for item in content)


def _extract_rows(content: Any) -> list[Any]:
    """Return the rows of a list, a list of lists, `{"trials": rows}`, or an object of columns."""
    if type(content) is list:
        is_nested = all(map(_is_list_of_objects, content))
        return [row for rows in content for row in rows] if is_nested else content
    if type(content) is not dict:
        return [content]
    if content.keys() - {"index"} == {"columns", "data"}:  # This is pandas' orient="split".
        return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]
    row_lists = list(filter(_is_list_of_objects, content.values()))
    if len(row_lists) == 1 and "theory" not in content:
        common_fields = {key: value for key, value in content.items() if value is not row_lists[0]}
        return [common_fields | row for row in row_lists[0]]
    if not all(type(column) in (list, dict) for column in content.values()):
        return [content]
    rows: dict[Any, dict[str, Any]] = {}
    for name, column in content.items():
        for index, cell in column.items() if type(column) is dict else enumerate(column):
            rows.setdefault(index, {})[name] = cell
    return list(rows.values())


def _to_json_row(line_number: int, item: Any) -> _JsonRow:
    if type(item) is dict:
        return line_number, item, None
    return line_number, {}, f'expected an object such as {{"won": 100}}, not {format_value(item)}.'


def _build_source(
    file: TableFile, encoding: str, iter_rows: Callable[[], Iterator[_JsonRow]]
) -> TableSource:
    # Any row may add a key, so finding the header takes a separate pass.
    types_by_key: dict[str, set[type]] = {}
    first_error = None
    for _, record, error in iter_rows():
        first_error = first_error or error
        for key, value in record.items():
            exceeds_float_precision = type(value) is int and abs(value) >= 2**53
            types_by_key.setdefault(key, set()).add(
                object if exceeds_float_precision else type(value)
            )
        if len(types_by_key) > MAX_COLUMNS:
            message = f"the rows have over {MAX_COLUMNS:,} different keys. Remove some."
            raise InputError(message, source=file.name)
    if first_error and not types_by_key:
        raise InputError(f"no line can be read. The first: {first_error}", source=file.name)

    def open_cursor(column_indices: Sequence[int]) -> TableCursor:
        rows = (
            (line_number, list(map(record.get, types_by_key)), error)
            for line_number, record, error in iter_rows()
        )
        return create_row_cursor(rows, column_indices, Counter())

    def get_types() -> list[Any]:
        return list(map(infer_arrow_type, types_by_key.values()))

    return TableSource(
        file.name, list(types_by_key), open_cursor, get_types, encoding=encoding, has_nulls=True
    )

"""Writing of a table in blocks of rows, in the format of its file extension."""

import io
import math
import re
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from laytheory.tabular.dataframes import open_dataframe
from laytheory.tabular.formats import detect_format, require_writable_format
from laytheory.tabular.source import to_python_values
from laytheory.utils.errors import InputError
from laytheory.utils.files import StrPath, write_atomically

# The cells of a block, of shape `[column][row]`.
type BlockColumns = Sequence[Sequence[Any]]
type BlockWriter = Callable[[BlockColumns], None]
# Each column's name, and its Arrow type or None.
type OutputFields = Sequence[tuple[str, Any]]

_MAX_EXCEL_ROWS = 1_048_576
_MAX_EXCEL_CELL_LENGTH = 32_767
_MAX_EXCEL_COLUMNS = 16_384
# This matches text that a spreadsheet would run as a formula. A plain signed number is safe.
_FORMULA_PATTERN = re.compile(r"[=@\t\r]|[+-](?!\d*\.?\d+(e[+-]?\d+)?$)", re.IGNORECASE)


def save_dataframe(frame: Any, path: StrPath) -> None:
    """Save a pandas or Polars `frame` in the format of the extension of `path`."""
    _write_dataframe(frame, lambda fields: open_file_writer(Path(path), fields))


def format_dataframe_as_csv(frame: Any) -> str:
    """Return a pandas or Polars `frame` as CSV text."""
    stream = io.BytesIO()
    _write_dataframe(frame, lambda fields: open_csv_writer(stream, fields))
    return stream.getvalue().decode()


def _write_dataframe(
    frame: Any, open_writer: Callable[[OutputFields], AbstractContextManager[BlockWriter]]
) -> None:
    source = open_dataframe("the table", frame)
    with open_writer(list(zip(source.header, source.get_types(), strict=True))) as write_block:
        for block in source.scan_columns(range(len(source.header))) if source.header else ():
            write_block(block.columns)


@contextmanager
def open_file_writer(path: Path, fields: OutputFields) -> Iterator[BlockWriter]:
    """Yield a block writer for `path`, which is replaced atomically on success."""
    require_writable_format(path)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as stream:
        writer: AbstractContextManager[BlockWriter]
        match detect_format(path):
            case "parquet":
                writer = _open_parquet_writer(stream, fields)
            case "json" | "lines" as file_format:
                writer = open_json_writer(stream, fields, one_row_per_line=file_format == "lines")
            case "workbook":
                writer = _open_workbook_writer(stream, fields, path)
            case _:
                writer = open_csv_writer(
                    stream, fields, "\t" if path.suffix.lower() == ".tsv" else ","
                )
        with writer as write_block:

            def write_and_flush(columns: BlockColumns) -> None:
                """Write a block and flush it, so that progress and a full disk are visible."""
                write_block(columns)
                stream.flush()

            yield write_and_flush


@contextmanager
def open_csv_writer(
    stream: BinaryIO, fields: OutputFields, delimiter: str = ","
) -> Iterator[BlockWriter]:
    """Yield a CSV block writer, which prefixes formula-like text with an apostrophe."""
    from pyarrow import csv

    def to_arrow_array(cells: Sequence[Any], arrow_type: Any) -> Any:
        if arrow_type and (pa.types.is_floating(arrow_type) or pa.types.is_integer(arrow_type)):
            return pa.array(cells, arrow_type, from_pandas=True)
        return _to_string_array(
            [_escape_formula(cell if type(cell) is str else _format_cell(cell)) for cell in cells]
        )

    def write_columns(columns: Sequence[Any], include_header: bool) -> None:
        table = pa.table(columns, [_escape_formula(name) for name, _ in fields])
        buffer = pa.BufferOutputStream()
        csv.write_csv(
            table, buffer, csv.WriteOptions(include_header=include_header, delimiter=delimiter)
        )
        _write_all_bytes(stream, buffer.getvalue())

    write_columns([_to_string_array([]) for _ in fields], include_header=True)
    yield lambda columns: write_columns(
        [
            to_arrow_array(cells, arrow_type)
            for cells, (_, arrow_type) in zip(columns, fields, strict=True)
        ],
        False,
    )


@contextmanager
def open_json_writer(
    stream: BinaryIO, fields: OutputFields, one_row_per_line: bool = False
) -> Iterator[BlockWriter]:
    """Yield a block writer for a JSON array of rows, or for JSON Lines with `one_row_per_line`."""
    names, separator = [name for name, _ in fields], b""

    def write_block(columns: BlockColumns) -> None:
        nonlocal separator
        rows = [_to_json_bytes(dict(zip(names, row, strict=True))) for row in _iter_rows(columns)]
        _write_all_bytes(
            stream, b"\n".join([*rows, b""]) if one_row_per_line else separator + b",\n".join(rows)
        )
        separator = b",\n"

    stream.write(b"" if one_row_per_line else b"[")
    yield write_block
    _write_all_bytes(stream, b"" if one_row_per_line else b"]\n")


@contextmanager
def _open_parquet_writer(stream: BinaryIO, fields: OutputFields) -> Iterator[BlockWriter]:
    from pyarrow.parquet import ParquetWriter

    def to_arrow_array(cells: Sequence[Any], arrow_type: Any) -> Any:
        if arrow_type is None or arrow_type == pa.string():
            return _to_string_array(list(map(_format_cell, cells)))
        return pa.array(cells, arrow_type, from_pandas=isinstance(cells, np.ndarray))

    schema = pa.schema([(name, arrow_type or pa.string()) for name, arrow_type in fields])
    with ParquetWriter(stream, schema) as writer:
        yield lambda columns: writer.write(
            pa.table(
                [
                    to_arrow_array(cells, arrow_type)
                    for cells, (_, arrow_type) in zip(columns, fields, strict=True)
                ],
                schema=schema,
            )
        )


@contextmanager
def _open_workbook_writer(
    stream: BinaryIO, fields: OutputFields, path: Path
) -> Iterator[BlockWriter]:
    from xlsxwriter import Workbook

    row_index = 0

    def build_limit_error(limit_description: str) -> InputError:
        return InputError(
            f"{limit_description}. Save the table as .csv or .parquet.", source=str(path)
        )

    @_report_temporary_directory_errors()
    def write_block(columns: BlockColumns) -> None:
        nonlocal row_index
        for row in _iter_rows(columns):
            if row_index == _MAX_EXCEL_ROWS:
                raise build_limit_error(f"a sheet holds at most {_MAX_EXCEL_ROWS:,} rows")
            for column_index, cell in enumerate(row):
                if isinstance(cell, bool | date) or (
                    isinstance(cell, int | float) and _is_excel_representable(cell)
                ):
                    sheet.write(row_index, column_index, cell)
                elif text := _format_cell(cell):
                    if len(text) > _MAX_EXCEL_CELL_LENGTH:
                        raise build_limit_error(
                            f"a cell holds at most {_MAX_EXCEL_CELL_LENGTH:,} characters"
                        )
                    sheet.write_string(row_index, column_index, text)
            row_index += 1

    if len(fields) > _MAX_EXCEL_COLUMNS:
        raise build_limit_error(f"a sheet holds at most {_MAX_EXCEL_COLUMNS:,} columns")
    # The archive is built in memory, since one that fails on a full disk raises again at exit.
    buffer = io.BytesIO()
    with ExitStack() as cleanup:
        with _report_temporary_directory_errors():
            temporary_directory = cleanup.enter_context(tempfile.TemporaryDirectory())
            options = {
                "constant_memory": True,
                "tmpdir": temporary_directory,
                "remove_timezone": True,
            }
            workbook = Workbook(buffer, options | {"default_date_format": "yyyy-mm-dd hh:mm:ss"})
            sheet = workbook.add_worksheet("results")
        try:
            write_block([[name] for name, _ in fields])
            yield write_block
            with _report_temporary_directory_errors():
                workbook.close()
        finally:
            with suppress(OSError):
                sheet.row_data_fh.close()
    stream.write(buffer.getbuffer())


@contextmanager
def _report_temporary_directory_errors() -> Iterator[None]:
    """Attribute a failure to write a workbook's temporary files to their directory."""
    from xlsxwriter.exceptions import FileCreateError

    try:
        yield
    except (OSError, FileCreateError) as error:
        cause = error if isinstance(error, OSError) else error.args[0]
        # This finalizes the unfinished archive now, while its buffer is still open.
        traceback.clear_frames(cause.__traceback__)
        raise InputError(
            f"cannot write the workbook's temporary files: {cause.strerror or cause}. Set TMPDIR "
            "to a directory with free space, or save the table as .csv or .parquet.",
            source=tempfile.tempdir or "TMPDIR",
        ) from None


def _write_all_bytes(stream: BinaryIO, content: Any) -> None:
    """Write all of `content`. Unbuffered output may write part, and fail only on the next call."""
    remaining = memoryview(content)
    while remaining:
        remaining = remaining[stream.write(remaining) :]


def _escape_formula(text: str | None) -> str | None:
    return f"'{text}" if text and _FORMULA_PATTERN.match(text) else text


def _is_excel_representable(number: float) -> bool:
    """Return whether Excel stores `number` exactly. It would round a long identifier."""
    return abs(number) < 10**15 if isinstance(number, int) else math.isfinite(number)


def _iter_rows(columns: BlockColumns) -> Iterator[tuple[Any, ...]]:
    return zip(*map(to_python_values, columns), strict=True)


def _to_json_bytes(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=str)


def _format_cell(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float) and math.isnan(cell):
        return None
    return _to_json_bytes(cell).decode() if isinstance(cell, list | dict | bool) else str(cell)


def _to_string_array(cells: Sequence[Any]) -> Any:
    return pa.array(cells, pa.string())

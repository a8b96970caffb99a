"""The format-independent interface to an open table: its header, and its rows in blocks."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import islice
from operator import itemgetter
from pathlib import Path
from types import MappingProxyType
from typing import Any, BinaryIO, NamedTuple

from laytheory.utils.errors import InputError
from laytheory.utils.files import check_size_limit, translate_os_errors
from laytheory.utils.options import format_option
from laytheory.utils.text import to_category_label

MAX_FILE_BYTES = 1024 * 2**20
MAX_COLUMNS = 10_000
_MAX_LISTED_RECORDS = 10

# A row's line number in the file or row number in the sheet, its cells, and any error message.
type SourceRow = tuple[int, Sequence[Any], str | None]
# A function that counts the requested columns among a candidate header's cells.
type HeaderScorer = Callable[[Sequence[str]], int]


@dataclass(frozen=True)
class TableFile:
    """A file on disk, or one in memory as `content`, whose `name` then only implies its format."""

    name: str
    content: bytes | None = field(default=None, repr=False)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Open the file as a binary stream."""
        if self.content is not None:
            yield io.BytesIO(self.content)
            return
        with translate_os_errors("read", self.name), Path(self.name).open("rb") as stream:
            yield stream

    def check_size(self) -> None:
        """Raise an `InputError` if the file is too large to load into memory."""
        with self.open() as stream:
            check_size_limit(stream.seek(0, io.SEEK_END), MAX_FILE_BYTES, self.name)

    def read_to_buffer(self) -> io.BytesIO:
        """Return the whole content as a stream in memory."""
        self.check_size()
        with self.open() as stream:
            return io.BytesIO(stream.read())

    @contextmanager
    def translate_parser_errors(self) -> Iterator[None]:
        """Convert whatever a library raises for a damaged file to an `InputError`."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            reason = " ".join(str(error).split())
            message = f"the file cannot be read as a {Path(self.name).suffix} file ({reason})."
            raise InputError(f"{message} Save it again.", source=self.name) from None


class RowBlock(NamedTuple):
    """Consecutive rows, with cells of shape `[column][row]` and error messages by row index."""

    line_numbers: Sequence[int]
    columns: Sequence[Any]
    errors: dict[int, str]


class TableCursor(NamedTuple):
    """One pass over a table.

    Attributes:
        read_block: A function that returns at most the given number of rows, or None at the end.
        skipped_counts: The number of non-data rows of each kind that have been skipped so far.
        ambiguous_records: The last line number, by first line number, of each multi-line record
            that could instead be several rows.
    """

    read_block: Callable[[int], RowBlock | None]
    skipped_counts: Counter[str]
    ambiguous_records: Mapping[int, int] = MappingProxyType({})

    def iter_blocks(self, block_size: int) -> Iterator[RowBlock]:
        """Yield the remaining rows in blocks of at most `block_size`."""
        while block := self.read_block(block_size):
            yield block

    def format_skip_notes(self) -> list[str]:
        """Return a sentence for each kind of skipped row, and one for `ambiguous_records`."""
        notes = [
            f"Skipped {kind}: {count:,}." for kind, count in self.skipped_counts.items() if count
        ]
        if record_count := len(self.ambiguous_records):
            listed_records = islice(self.ambiguous_records.items(), _MAX_LISTED_RECORDS)
            ranges = ", ".join(f"{first}-{last}" for first, last in listed_records)
            suffix = ", ..." if record_count > _MAX_LISTED_RECORDS else ""
            notes.append(
                f"Quoted cells that span several lines, each read as one row: {record_count:,} "
                f"(lines {ranges}{suffix}). If each line is a row, pass "
                f"{format_option('quoting', 'none')}."
            )
        return notes


@dataclass(frozen=True)
class DeclaredMetadata:
    """The metadata that a file declares for a column.

    Attributes:
        levels: The categories in order, if the column is categorical.
        value_labels: The label of each numeric code.
        notes: Notes on the cells that were filled or blanked because of the file's declarations.
        invalid_cells: The error text for each cell value that cannot be used.
    """

    levels: Sequence[str] = ()
    value_labels: Mapping[float, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    invalid_cells: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TableSource:
    """A table that can be read any number of times.

    Attributes:
        open_cursor: A function that starts a pass over the columns with the given indices.
        get_types: A function that returns each column's Arrow type, or None for mixed or nested
            values.
        uses_semicolons: Whether the delimiter is a semicolon, as is usual where a point marks
            thousands.
        has_nulls: Whether the format has its own null value, so that a word such as NA is text.
        missing_markers: The words that are known to mark a missing value in this file.
        preferred_block_size: The most efficient block size, if the format has one.
        index_columns: The indices of the columns that come from a DataFrame's index.
    """

    name: str
    header: Sequence[str]
    open_cursor: Callable[[Sequence[int]], TableCursor]
    get_types: Callable[[], Sequence[Any]]
    metadata: Mapping[int, DeclaredMetadata] = field(default_factory=dict)
    encoding: str | None = None
    uses_semicolons: bool = False
    has_nulls: bool = False
    missing_markers: frozenset[str] = frozenset()
    preferred_block_size: int | None = None
    index_columns: Sequence[int] = ()

    def scan_columns(self, column_indices: Sequence[int]) -> Iterator[RowBlock]:
        """Yield all the rows of the columns `column_indices`, in blocks."""
        return self.open_cursor(column_indices).iter_blocks(self.block_size)

    @property
    def block_size(self) -> int:
        """The number of rows to read at a time."""
        return self.preferred_block_size or max(100, 50_000 // len(self.header))

    def get_metadata(self, column_index: int) -> DeclaredMetadata:
        """Return the metadata of the column at `column_index`, which is empty by default."""
        return self.metadata.get(column_index) or DeclaredMetadata()


def create_row_cursor(
    rows: Iterator[SourceRow], column_indices: Sequence[int], skipped_counts: Counter[str]
) -> TableCursor:
    """Return a cursor over the columns `column_indices` of `rows`."""

    def read_block(max_rows: int) -> RowBlock | None:
        if not (block_rows := list(islice(rows, max_rows))):
            return None
        line_numbers, cells, errors = zip(*block_rows, strict=True)
        errors_by_row = (
            {row_index: error for row_index, error in enumerate(errors) if error}
            if any(errors)
            else {}
        )
        return RowBlock(
            line_numbers,
            [list(map(itemgetter(column_index), cells)) for column_index in column_indices],
            errors_by_row,
        )

    return TableCursor(read_block, skipped_counts)


def create_column_cursor(batches: Iterator[Sequence[Any]]) -> TableCursor:
    """Return a cursor over `batches`, each of shape `[column][row]`."""
    batch: Sequence[Any] = [()]
    offset = rows_read = 0

    def read_block(max_rows: int) -> RowBlock | None:
        nonlocal batch, offset, rows_read
        while offset >= len(batch[0]):
            if (next_batch := next(batches, None)) is None:
                return None
            batch, offset = next_batch, 0
        columns = [column[offset : offset + max_rows] for column in batch]
        line_numbers = range(rows_read + 1, rows_read + 1 + len(columns[0]))
        offset, rows_read = offset + len(line_numbers), line_numbers[-1]
        return RowBlock(line_numbers, columns, {})

    return TableCursor(read_block, Counter())


def format_cell(cell: Any) -> str:
    """Return `cell` as text, which is empty for None."""
    return "" if cell is None else to_category_label(cell)


def to_python_values(column: Any) -> Sequence[Any]:
    """Return a block's `column`, which may be an array, as Python values."""
    return column.tolist() if hasattr(column, "tolist") else column


def infer_arrow_type(cell_types: set[type]) -> Any:
    """Return the Arrow type of a column whose cells have `cell_types`, or None if none fits."""
    import pyarrow as pa

    arrow_types = {
        frozenset([str]): pa.string(),
        frozenset([bool]): pa.bool_(),
        frozenset([int]): pa.int64(),
        frozenset([float]): pa.float64(),
        frozenset([int, float]): pa.float64(),
        frozenset([date]): pa.date32(),
        frozenset([datetime]): pa.timestamp("us"),
    }
    return arrow_types.get(frozenset(cell_types - {type(None)}))

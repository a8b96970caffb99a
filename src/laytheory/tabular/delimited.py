"""Reading of text whose cells are delimited by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from laytheory.tabular.header_detection import RawRecord, find_header, open_grid
from laytheory.tabular.options import ReadOptions
from laytheory.tabular.record_parser import RecordParser, create_csv_reader
from laytheory.tabular.source import HeaderScorer, TableCursor, TableFile, TableSource
from laytheory.tabular.text_encoding import MAX_LINE_LENGTH, detect_encoding, iter_lines, open_text
from laytheory.utils.errors import InputError
from laytheory.utils.options import format_option

_SAMPLE_LENGTH = 2**20
_SAMPLE_ROW_COUNT = 200
_JSON_START_PATTERN = re.compile(r'\s*\[\s*\{\s*"|\{"[^\n]*\}\s*\{"')


def open_delimited(
    file: TableFile, options: ReadOptions, score_header: HeaderScorer
) -> TableSource:
    """Open `file`, detecting its encoding, its delimiter and its header row."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    encoding = options.encoding or detect_encoding(file)
    with open_text(file, encoding) as stream:
        sample = stream.read(_SAMPLE_LENGTH)
    if "\0" in sample[:20]:
        raise InputError(
            f"the file is not a table of {encoding} text. If it is UTF-16 with no byte-order mark, "
            f"pass {format_option('encoding', 'utf-16-le')}. If it is not text, give it the right "
            "extension, such as .xlsx.",
            source=file.name,
            option="encoding",
        )
    if _JSON_START_PATTERN.match(sample):
        raise InputError(
            "the file contains JSON. Rename it to end in .jsonl if each line is a row or a "
            "participant, as in a JATOS export, and otherwise in .json.",
            source=file.name,
        )
    # A header with one cell contains no delimiter, so the first candidate is the default.
    delimiters = "\t,;|" if file.name.lower().endswith(".tsv") else ",;\t|"
    parse_sample = partial(_parse_sample, sample, options.quoting)
    delimiter, header_index = _detect_layout(parse_sample, delimiters, score_header)
    is_quoted = sample.startswith('"')
    rows = parse_sample(delimiter)[header_index:]
    has_row_names = _has_row_names(rows, delimiter, is_quoted)
    header = [""] * has_row_names + (rows[0] if rows else [])
    parser = RecordParser(file.name, delimiter, options.quoting, header, header_index, sample)

    def iter_records() -> Iterator[RawRecord]:
        return parser.parse_records(iter_lines(file, encoding))

    # R quotes all text, so an unquoted NA is a missing value.
    is_r_export = is_quoted and '"NA"' not in sample and re.search(r"\bNA\b", sample)
    source = open_grid(file.name, iter_records, header_index, options, has_row_names)

    def open_cursor(column_indices: Sequence[int]) -> TableCursor:
        cursor = source.open_cursor(column_indices)
        return cursor._replace(ambiguous_records=parser.ambiguous_records)

    return replace(
        source,
        open_cursor=open_cursor,
        encoding=encoding,
        uses_semicolons=delimiter == ";",
        missing_markers=frozenset(["NA"] if is_r_export else []),
    )


def _parse_sample(sample: str, quoting: str | None, delimiter: str) -> list[list[str]]:
    """Return the first rows of `sample`, without a last row that may be truncated."""
    reader = create_csv_reader(io.StringIO(sample, newline=""), delimiter, quoting)
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(islice(reader, _SAMPLE_ROW_COUNT))
    return rows[:-1] if len(sample) == _SAMPLE_LENGTH and len(rows) > 1 else rows


def _detect_layout(
    parse_sample: Callable[[str], list[list[str]]], delimiters: str, score_header: HeaderScorer
) -> tuple[str, int]:
    """Return the delimiter and the row index of the header."""
    headers = {
        delimiter: find_header(parse_sample(delimiter), score_header) for delimiter in delimiters
    }
    best_delimiter = max(headers, key=lambda delimiter: headers[delimiter].score)
    if headers[best_delimiter].text_cell_count == 1:
        # R's write.table separates cells with spaces, but a single heading may contain spaces too.
        rows = parse_sample(" ")
        space_delimited_header = find_header(rows, score_header)
        header, *data_rows = [row for row in rows[space_delimited_header.row_index :] if row]
        is_table = data_rows and all(len(row) >= len(header) > 1 for row in data_rows)
        if (
            is_table
            and space_delimited_header.score > headers[best_delimiter].score
            and not headers[best_delimiter].match_count
        ):
            return " ", space_delimited_header.row_index
    return best_delimiter, headers[best_delimiter].row_index


def _has_row_names(rows: list[list[str]], delimiter: str, is_quoted: bool) -> bool:
    """Return whether each row starts with a name that has no heading, as in R's `write.table`."""
    data_rows = [row for row in rows[1:] if row]
    if not data_rows or any(len(row) != len(rows[0]) + 1 for row in data_rows):
        return False
    row_names = {row[0] for row in data_rows}
    # With a comma delimiter, the extra cell could instead come from a decimal comma.
    is_r_export = is_quoted or (delimiter != "," and all(map(str.isdigit, row_names)))
    return is_r_export and len(row_names) == len(data_rows) and any(row[-1] for row in data_rows)

"""Parsing of lines into records, allowing for quotation marks that are text and not CSV quoting."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from laytheory.tabular.header_detection import RawRecord
from laytheory.utils.errors import InputError
from laytheory.utils.number_parsing import try_parse_number
from laytheory.utils.options import format_option

_LINE_BREAK_PATTERN = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class RecordParser:
    """A parser that uses a file's header to distinguish quoted cells from stray quotation marks.

    Attributes:
        quoting: The reading option, or None to infer the quoting from the rows.
        header: The header's cells, with a leading blank if the rows have names.
        header_index: The number of records above the header.
        sample: The start of the file's text.
        ambiguous_records: The last line number, by first line number, of each multi-line record
            parsed so far that could instead be several rows.
    """

    file_name: str
    delimiter: str
    quoting: str | None
    header: Sequence[str]
    header_index: int
    sample: str
    ambiguous_records: dict[int, int] = field(default_factory=dict)

    def parse_records(self, lines: Iterator[str]) -> Iterator[RawRecord]:
        """Yield each record with the number of its first line."""
        pending_lines: list[str] = []  # These are parsed again, from the last to the first.
        record_lines: list[str] = []

        def read_lines() -> Iterator[str]:
            while line := pending_lines.pop() if pending_lines else next(lines, ""):
                record_lines.append(line)
                yield line

        line_number, record_index, is_tsv = 1, 0, self.delimiter == "\t"
        while True:
            csv_error = None
            try:
                for cells in create_csv_reader(read_lines(), self.delimiter, self.quoting, True):
                    needs_quote_check = len(record_lines) > 1 or (
                        is_tsv and len(cells) < len(self.header)
                    )
                    if needs_quote_check and self._has_literal_quotes(
                        cells, record_lines, line_number
                    ):
                        break
                    if needs_quote_check and record_index > self.header_index:
                        self._record_if_ambiguous(record_lines, line_number)
                    yield line_number, cells
                    line_number += len(record_lines)
                    record_index += 1
                    record_lines.clear()
                else:
                    return
            except csv.Error as error:
                csv_error = error
            literal_cells = self._split_line(record_lines[0], record_index < self.header_index)
            if literal_cells is None or self.quoting:
                raise InputError(
                    f"a quotation mark is out of place ({csv_error}). Correct that row, or "
                    f"{_format_literal_quotes_hint()}.",
                    source=f"{self.file_name}, row {line_number}",
                )
            yield line_number, literal_cells
            line_number += 1
            record_index += 1
            pending_lines += reversed(record_lines[1:])
            record_lines.clear()

    def _record_if_ambiguous(self, lines: list[str], line_number: int) -> None:
        """Add a record to `ambiguous_records` if several of its `lines` are as wide as a row."""
        row_count = sum(len(self._separator.split(line)) >= self._required_width for line in lines)
        if row_count > 1 and not self.quoting:
            self.ambiguous_records[line_number] = line_number + len(lines) - 1

    def _split_line(self, line: str, is_title: bool = False) -> list[str] | None:
        """Return the cells of a line that is not valid CSV, or None if they do not form a row.

        A well-formed quoted cell loses its quotation marks, and any other cell keeps them.
        """
        text, delimiter = line.rstrip("\r\n"), re.escape(self.delimiter)
        pattern = rf'{delimiter} *(?:"((?:[^"]|"")*)" *(?={delimiter}|$)|([^{delimiter}]*))'
        matches = re.findall(pattern, self.delimiter + text)
        cells = [quoted.replace('""', '"') or unquoted for quoted, unquoted in matches]
        if self.delimiter == "\t":
            candidates = [cells, text.split("\t")]
        else:
            # An unclosed quotation mark may be the start of a truncated multi-line cell.
            is_closed = all(
                unquoted.count('"') % 2 == 0 for _, unquoted in matches if unquoted[:1] == '"'
            )
            candidates = [cells] if is_closed else []
        return next(
            (row for row in candidates if is_title or self._matches_header_width(row)), None
        )

    def _has_literal_quotes(self, cells: list[str], lines: list[str], line_number: int) -> bool:
        """Return whether a valid record's quotation marks are text that hid its delimiters.

        Raises:
            InputError: If the record may be either one row or several.
        """
        if self.quoting:
            return False
        if len(lines) == 1:
            return (
                '"' in lines[0]
                and not self._matches_header_width(cells)
                and bool(self._split_line(lines[0]))
            )
        # Excel ends records with CRLF, and lines within a cell with LF.
        if lines[-1].endswith("\r\n") and not lines[0].endswith("\r\n"):
            return False
        if not any(self._contains_rows(cells, index) for index in range(len(cells))):
            return False
        is_tsv = self.delimiter == "\t" and len(self.header) > 1
        if is_tsv and all(self._split_line(line) for line in lines if line.strip()):
            return True
        last_line_number = line_number + len(lines) - 1
        raise InputError(
            f"a quotation mark opens a cell on line {line_number} and another closes it on line "
            f"{last_line_number}, but the lines in that cell look like rows of their own. If they "
            f"are rows, remove the two marks, or {_format_literal_quotes_hint()}. If they are one "
            f"cell, pass {format_option('quoting', 'strict')}.",
            source=f"{self.file_name}, row {line_number}",
            option="quoting",
        )

    def _contains_rows(self, cells: list[str], index: int) -> bool:
        """Return whether most lines of `cells[index]` would be rows if it were not quoted."""
        segments = _LINE_BREAK_PATTERN.split(cells[index])
        if len(segments) == 1:
            return False
        if len(self.header) == 1:
            # With one column any line is a valid row, so only deliberate quoting is evidence.
            is_simple_text = all(segments) and '"' not in cells[index]
            if len(segments) < 3 or not is_simple_text or self._has_quoted_cells:
                return False
        rows = [self._separator.split(segment) for segment in segments]
        rows[0], rows[-1] = cells[:index] + rows[0], rows[-1] + cells[index + 1 :]
        rows = [row for row in rows if any(row)]
        matches = [self._is_row_like(row, cells, index) for row in rows]
        # In a real multi-line cell, at most the first or the last line has the other cells too.
        if matches and matches[0] and matches[-1]:
            return sum(matches) >= max(2, len(matches) / 2)
        return sum(matches) >= max(4, 0.75 * len(matches))

    def _is_row_like(self, row: list[str], record: list[str], index: int) -> bool:
        """Return whether `row`, split from the cell `record[index]`, resembles a table row."""
        if not self._matches_header_width(row) or (
            self._matches_header_width(record) and len(row) < len(record)
        ):
            return False
        if not len(self.header) == len(row) == len(record) == 2 or self.delimiter == "\t":
            return True
        # One delimiter is common in prose, as in "$1,000", so the other cell must match in kind.
        cell, expected = row[1 - index].strip(), record[1 - index].strip()
        if not (cell and expected):
            return not expected
        if try_parse_number(expected) is not None:
            return try_parse_number(cell) is not None
        return " " in expected or " " not in cell

    def _matches_header_width(self, row: list[str]) -> bool:
        return len(row) >= self._required_width and not any(row[len(self.header) :])

    @cached_property
    def _required_width(self) -> int:
        return max((index + 1 for index, name in enumerate(self.header) if name), default=1)

    @cached_property
    def _separator(self) -> re.Pattern[str]:
        """A pattern for the delimiter, except where a following space makes it punctuation."""
        is_spaced = any(f"{self.delimiter} {name}" in self.sample for name in self.header[1:2])
        is_punctuation = self.delimiter in ",;" and len(self.header) > 1 and not is_spaced
        return re.compile(re.escape(self.delimiter) + ("(?! )" if is_punctuation else ""))

    @cached_property
    def _has_quoted_cells(self) -> bool:
        """Whether some line of a one-column file is a complete quoted cell."""
        lines = _LINE_BREAK_PATTERN.split(self.sample)
        return any(re.fullmatch(r'"(?:[^"]|"")+"', line) for line in lines)


def _format_literal_quotes_hint() -> str:
    option = format_option("quoting", "none")
    return f"pass {option} if no quotation mark in the file encloses a cell"


def create_csv_reader(
    lines: Iterator[str], delimiter: str, quoting: str | None, strict: bool = False
) -> Iterator[list[str]]:
    """Return a CSV reader for the `quoting` reading option."""
    return csv.reader(
        lines,
        delimiter=delimiter,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
    )

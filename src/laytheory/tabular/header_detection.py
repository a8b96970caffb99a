"""Detection of the header and the data rows in text files and sheets."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from laytheory.tabular.options import MAX_SUMMARY_ROWS, ReadOptions
from laytheory.tabular.source import (
    HeaderScorer,
    SourceRow,
    TableCursor,
    TableSource,
    create_row_cursor,
    format_cell,
    infer_arrow_type,
)
from laytheory.tabular.summary_rows import count_summary_rows
from laytheory.utils.number_parsing import try_parse_number
from laytheory.utils.text import normalize_text

# A record's line number in the file or row number in the sheet, and its cells.
type RawRecord = tuple[int, Sequence[Any]]

_MAX_HEADER_SEARCH_ROWS = 50
_CHUNK_SIZE = 500
_QUALTRICS_COLUMNS = {"responseid", "startdate", "v1"}
_RESPONSE_ID_OR_DATE_PATTERN = re.compile(r"R_\w+|\d+[-/.]\d+[-/.]\d+.*")


class HeaderRow(NamedTuple):
    """A candidate header, with its numbers of requested columns and of text cells."""

    match_count: int
    text_cell_count: int
    row_index: int

    @property
    def score(self) -> tuple[int, int]:
        """The sort key of candidate headers, for which higher is better."""
        return self.match_count, self.text_cell_count


def find_header(rows: Iterable[Sequence[Any]], score_header: HeaderScorer) -> HeaderRow:
    """Return the first row with the most requested columns, or else with the most text cells."""
    best_header = HeaderRow(0, 0, 0)
    for row_index, row in enumerate(islice(rows, _MAX_HEADER_SEARCH_ROWS)):
        text_cells = [
            text for text in map(format_cell, row) if text and not text.replace(".", "").isdigit()
        ]
        candidate = HeaderRow(score_header(text_cells), len(text_cells), row_index)
        if candidate.match_count > best_header.match_count or (
            not best_header.match_count and candidate.score > best_header.score
        ):
            best_header = candidate
    return best_header


def open_grid(
    name: str,
    iter_records: Callable[[], Iterator[RawRecord]],
    header_index: int,
    options: ReadOptions,
    has_row_names: bool = False,
) -> TableSource:
    """Open a grid of cells as a source that skips titles, repeated headers, footers and summaries.

    Args:
        name: The name of the source.
        iter_records: A function that starts a new pass over all the records.
        header_index: The index of the header among the records.
        options: The reading options.
        has_row_names: Whether the data rows start with a cell that has no heading.
    """
    leading_rows = [
        list(map(format_cell, cells)) for _, cells in islice(iter_records(), header_index + 3)
    ]
    header = leading_rows[header_index] if leading_rows else []
    if has_row_names:
        header = ["", *header]
    survey_rows = _find_qualtrics_header_rows(header, leading_rows[header_index + 1 :])
    first_data_index = header_index + 1 + len(survey_rows)

    def iter_body_chunks(skipped_counts: Counter[str]) -> Iterator[list[SourceRow]]:
        return _iter_row_chunks(
            islice(iter_records(), first_data_index, None), [header, *survey_rows], skipped_counts
        )

    def iter_data_chunks(skipped_counts: Counter[str]) -> Iterator[list[SourceRow]]:
        skipped_counts["rows above the header"] = sum(map(any, leading_rows[:header_index]))
        skipped_counts["Qualtrics header rows"] = len(survey_rows)
        last_rows: list[SourceRow] = []
        for chunk in iter_body_chunks(skipped_counts):
            last_rows += chunk
            yield last_rows[:-MAX_SUMMARY_ROWS]
            last_rows = last_rows[-MAX_SUMMARY_ROWS:]
        summary_row_count = options.summary_rows
        if summary_row_count is None:
            summary_row_count = count_summary_rows(
                name, last_rows, chain.from_iterable(iter_body_chunks(Counter()))
            )
        skipped_counts["summary rows at the end"] = summary_row_count = min(
            summary_row_count, len(last_rows)
        )
        yield last_rows[: len(last_rows) - summary_row_count]

    def open_cursor(column_indices: Sequence[int]) -> TableCursor:
        skipped_counts: Counter[str] = Counter()
        return create_row_cursor(
            chain.from_iterable(iter_data_chunks(skipped_counts)), column_indices, skipped_counts
        )

    def get_types() -> list[Any]:
        return [infer_arrow_type({str})] * len(header)

    return TableSource(name, header, open_cursor, get_types)


def _find_qualtrics_header_rows(
    header: list[str], following_rows: list[list[str]]
) -> list[list[str]]:
    """Return the rows of Qualtrics question text and import identifiers that follow `header`."""
    for row_count, row in enumerate(following_rows, 1):
        if any(re.match(r"""\{\s*["']ImportId["']""", cell) for cell in row):
            return following_rows[:row_count]
    if len(following_rows) < 2 or any(
        try_parse_number(cell) is not None for cell in following_rows[0]
    ):
        return []
    # The older export has only question text. Qualtrics fills these columns in every response.
    for heading, first_cell, second_cell in zip(header, *following_rows, strict=False):
        if (
            _normalize_heading(heading) in _QUALTRICS_COLUMNS
            and first_cell
            and not re.search(r"[\d_]", first_cell)
        ):
            is_question_text = _RESPONSE_ID_OR_DATE_PATTERN.fullmatch(second_cell) and all(
                following_rows[0][:-1]
            )
            if is_question_text or _normalize_heading(first_cell) in _QUALTRICS_COLUMNS:
                return following_rows[:1]
    return []


def _normalize_heading(heading: str) -> str:
    return normalize_text(heading).replace(" ", "")


def _iter_row_chunks(
    records: Iterator[RawRecord], headers: list[list[str]], skipped_counts: Counter[str]
) -> Iterator[list[SourceRow]]:
    """Yield the data rows in chunks, and count the other records in `skipped_counts`."""
    header = headers[0]
    width = len(header)
    if width == 1:
        records = _fill_blank_lines(records)
    named_indices = [index for index, heading in enumerate(header) if heading]
    # Checking one cell identifies most data rows, and is much faster than checking every cell.
    probe_index = named_indices[0]
    non_data_values = {"", None, *(row[probe_index] for row in headers if len(row) > probe_index)}
    non_data_values |= {f"{text} " for text in non_data_values} | {f"\ufeff{header[probe_index]}"}
    while chunk := list(islice(records, _CHUNK_SIZE)):
        rows: list[SourceRow] = []
        for line_number, cells in chunk:
            is_blank_cell = len(cells) == width == 1 and not format_cell(cells[0])
            if is_blank_cell or (len(cells) == width and cells[probe_index] not in non_data_values):
                rows.append((line_number, cells, None))
            elif skip_reason := _classify_non_data_row(cells, headers):
                skipped_counts[skip_reason] += 1
            else:
                rows.append(
                    (line_number, *_pad_to_header_width(cells, width, named_indices[-1] + 1))
                )
        yield rows


def _fill_blank_lines(records: Iterator[RawRecord]) -> Iterator[RawRecord]:
    """Give an empty cell to each blank line of a one-column table, except the trailing ones."""
    blank_line_numbers: list[int] = []
    for line_number, cells in records:
        if not cells:
            blank_line_numbers.append(line_number)
            continue
        yield from ((blank_line_number, [""]) for blank_line_number in blank_line_numbers)
        blank_line_numbers.clear()
        yield line_number, cells
    yield from ((blank_line_number, []) for blank_line_number in blank_line_numbers)


def _classify_non_data_row(cells: Sequence[Any], headers: list[list[str]]) -> str | None:
    """Return the kind of non-data row that `cells` is, or None if it is data."""
    texts = [format_cell(cell).removeprefix("\ufeff") for cell in cells]
    nonempty_texts = list(filter(None, texts))
    if not nonempty_texts:
        return "empty rows"
    if any(nonempty_texts == list(filter(None, header)) for header in headers):
        return "repeats of the header"
    is_single_cell = (
        len(nonempty_texts) == 1 and len(cells) < len(headers[0]) and len(headers[0]) > 2
    )
    if is_single_cell and not nonempty_texts[0][0].isdigit():
        return "lines of text, such as a footer"
    return None


def _pad_to_header_width(
    cells: Sequence[Any], width: int, min_width: int
) -> tuple[Sequence[Any], str | None]:
    """Return `cells` cut or padded to `width`, and an error message if they may be misaligned."""
    padded = [*cells[:width], *[""] * (width - len(cells))]
    message = f"the row has {len(cells)} cells, but the header has {width}."
    if extra_cells := [cell for cell in cells[width:] if format_cell(cell)]:
        hint = "Put quotes around any cell that contains the delimiter."
        return padded, f"{message} {hint} Left over: {extra_cells}."
    if len(cells) < min_width:
        return padded, f"{message} Add the missing ones."
    return padded, None

"""Detection of trailing rows such as `Mean` or `Total`, which their values must confirm."""

import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from laytheory.tabular.source import SourceRow, format_cell
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.number_parsing import try_parse_number
from laytheory.utils.options import format_option
from laytheory.utils.text import normalize_text


def _compute_sd(values: Floats) -> Any:
    return values.std(ddof=1) if len(values) > 1 else np.nan


SUMMARY_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    **dict.fromkeys(["mean", "means", "average", "avg"], np.mean),
    **dict.fromkeys(["sum", "total", "totals", "grand total"], np.sum),
    **dict.fromkeys(["sd", "std", "stdev", "standard deviation"], _compute_sd),
    **dict.fromkeys(["min", "minimum"], np.min),
    **dict.fromkeys(["max", "maximum"], np.max),
    "se": lambda values: _compute_sd(values) / np.sqrt(len(values)),
    "median": np.median,
    "count": len,
}
# These may also be a participant's name or initials.
_AMBIGUOUS_STATISTIC_NAMES = ("max", "min", "sd", "se")


class _SummaryCandidate(NamedTuple):
    """A row with a statistic's name at `label_index`, and its numeric text by column index."""

    line_number: int
    label_index: int
    label: str
    numeric_cells: dict[int, str]

    @property
    def statistic(self) -> str:
        """The key of the row's statistic in `SUMMARY_STATISTICS`."""
        return _normalize_statistic_name(self.label)


def count_summary_rows(
    source_name: str, last_rows: Sequence[SourceRow], all_rows: Iterable[SourceRow]
) -> int:
    """Count the summary rows that end `last_rows`. `all_rows` is read only if there may be some.

    Raises:
        InputError: If a row may be either data or a summary.
    """
    if not (candidates := _find_trailing_candidates(last_rows)):
        return 0

    label_cells = {(candidate.label_index, candidate.label) for candidate in candidates}
    values_by_column = {
        index: array("d")
        for candidate in candidates
        for index in (candidate.label_index, *candidate.numeric_cells)
    }
    labels_in_data: set[str] = set()
    preceding_row_count = 0
    for line_number, cells, _ in all_rows:
        if line_number == candidates[0].line_number or len(labels_in_data) == len(label_cells):
            break
        preceding_row_count += 1
        labels_in_data |= {
            label for index, label in label_cells if format_cell(cells[index]) == label
        }
        for index, values in values_by_column.items():
            if (number := try_parse_number(cells[index])) is not None:
                values.append(number)
    columns_above = {
        index: np.array(values) for index, values in values_by_column.items() if values
    }

    for index, candidate in enumerate(candidates):
        if candidate.label in labels_in_data or not preceding_row_count:
            continue
        is_in_numeric_column = len(values_by_column[candidate.label_index]) == preceding_row_count
        if is_in_numeric_column or _is_summary(
            source_name, candidate, candidates[index + 1 :], columns_above
        ):
            return len(candidates) - index
    return 0


def _find_trailing_candidates(last_rows: Sequence[SourceRow]) -> list[_SummaryCandidate]:
    """Return the final run of rows that name a statistic, after the last repeated label."""
    candidates: list[_SummaryCandidate] = []
    for row in reversed(last_rows):
        if (candidate := _parse_candidate(row)) is None:
            break
        candidates.insert(0, candidate)
    labels = [candidate.label for candidate in candidates]
    while any(labels.count(candidate.label) > 1 for candidate in candidates):
        del candidates[0]
    return candidates


def _normalize_statistic_name(label: str) -> str:
    return normalize_text(label).rstrip(":")


def _parse_candidate(row: SourceRow) -> _SummaryCandidate | None:
    line_number, cells, _ = row
    nonempty_cells = {
        column_index: text for column_index, text in enumerate(map(format_cell, cells)) if text
    }
    numeric_cells = {
        column_index: text
        for column_index, text in nonempty_cells.items()
        if try_parse_number(text) is not None
    }
    label_index = next(
        (column_index for column_index in nonempty_cells if column_index not in numeric_cells), None
    )
    if (
        label_index is None
        or _normalize_statistic_name(nonempty_cells[label_index]) not in SUMMARY_STATISTICS
    ):
        return None
    return _SummaryCandidate(line_number, label_index, nonempty_cells[label_index], numeric_cells)


def _is_summary(
    source_name: str,
    candidate: _SummaryCandidate,
    later_candidates: list[_SummaryCandidate],
    columns_above: dict[int, Floats],
) -> bool:
    """Return whether `candidate` summarizes `columns_above`, or raise if that is ambiguous."""
    matches_statistic = _matches_statistic(candidate, columns_above)
    if not candidate.numeric_cells or (
        not matches_statistic and candidate.statistic in _AMBIGUOUS_STATISTIC_NAMES
    ):
        return False
    for column_index in candidate.numeric_cells.keys() & columns_above.keys():
        number = try_parse_number(candidate.numeric_cells[column_index]) or 0
        values = columns_above[column_index]
        is_only_fraction = number % 1 != 0 and not (values % 1).any()
        is_distinctive_match = matches_statistic and (
            number % 1 != 0 or number > 2 * np.abs(values).max()
        )
        if is_only_fraction or is_distinctive_match:
            return True
    if matches_statistic and any(
        _matches_statistic(other, columns_above) for other in later_candidates
    ):
        return True
    raise InputError(
        f"the row {format_value(candidate.label)} may be data, or a summary of the rows above it. "
        f"Pass {format_option('summary_rows', len(later_candidates) + 1)} to skip the rows from "
        f"here on, or {format_option('summary_rows', 0)} to keep them.",
        source=f"{source_name}, row {candidate.line_number}",
        option="summary_rows",
    )


def _matches_statistic(candidate: _SummaryCandidate, columns_above: dict[int, Floats]) -> bool:
    """Return whether the row's numbers equal its statistic, to their written precision."""
    # A number before the statistic's name is the row's own index.
    column_indices = [
        column_index
        for column_index in candidate.numeric_cells
        if column_index in columns_above and column_index > candidate.label_index
    ]
    for column_index in column_indices:
        decimals_match = re.search(r"[.,](\d+)\D*$", candidate.numeric_cells[column_index])
        tolerance = 0.51 * 10.0 ** -min(len(decimals_match[1]) if decimals_match else 0, 6)
        expected = SUMMARY_STATISTICS[candidate.statistic](columns_above[column_index])
        actual = try_parse_number(candidate.numeric_cells[column_index]) or 0
        if not abs(actual - expected) <= tolerance:
            return False
    return bool(column_indices)

"""Conversion of one file's raw cells to numbers or text, with a note on every change."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from laytheory.tabular import decimals, missing_values
from laytheory.tabular.codebook import Codebook, RecodeRule, to_cell_key
from laytheory.tabular.ratings import ColumnMetadata
from laytheory.tabular.source import DeclaredMetadata, TableSource
from laytheory.utils.arrays import Bools
from laytheory.utils.errors import InputError
from laytheory.utils.expressions import ArrayExpression
from laytheory.utils.number_parsing import try_parse_number
from laytheory.utils.options import format_option
from laytheory.utils.text import to_category_label

_VALUE_SAMPLE_SIZE = 1000
_NESTED_CELL_MESSAGE = "holds several values, where one is needed. Give each a column of its own."


@dataclass(frozen=True)
class ColumnRoles:
    """The roles of an analysis's columns. A column that is not listed is a predictor.

    Attributes:
        ratings: The response columns.
        identifiers: The columns that identify raters or items. Unscoped numeric codes skip them.
        categories: The columns that are read as text, even if they contain numbers.
        stimuli: The identifier columns whose spellings are merged like a category's.
        expressions: The predictors' expressions, whose compared values must occur in the table.
    """

    ratings: Collection[str] = ()
    identifiers: Collection[str] = ()
    categories: Collection[str] = ()
    stimuli: Collection[str] = ()
    expressions: Collection[ArrayExpression] = ()

    def needs_text(self, name: str) -> bool:
        """Return whether the column `name` must be read as text."""
        return name in self.identifiers or name in self.categories


class RawColumn(NamedTuple):
    """One column of a file. A wide file has one for each trial of a variable."""

    heading: str
    cells: Any
    metadata: DeclaredMetadata


class _FactorizedColumn:
    """A raw column as its unique `values` (trimmed text, numbers or None) and their indices."""

    def __init__(self, raw_column: RawColumn) -> None:
        self.heading, self.metadata = raw_column.heading, raw_column.metadata
        self.nested_cells: list[str] = []
        try:
            self.inverse_indices, unique_cells = pd.factorize(raw_column.cells)
        except TypeError:
            texts = np.array(
                [self._serialize_nested_cell(cell) for cell in raw_column.cells], dtype=object
            )
            self.inverse_indices, unique_cells = pd.factorize(texts)
        self.values: list[Any] = list(map(_to_text_or_number, unique_cells.tolist()))

    def _serialize_nested_cell(self, cell: Any) -> Any:
        if not isinstance(cell, list | dict | set | np.ndarray):
            return cell
        content = cell.tolist() if isinstance(cell, np.ndarray) else cell
        self.nested_cells.append(json.dumps(content, default=str))
        return self.nested_cells[-1]


@dataclass
class _ColumnGroup:
    """The raw columns that share a name, and the indices of the changed values for each reason."""

    name: str
    parts: list[_FactorizedColumn]
    metadata: ColumnMetadata
    changes: dict[Any, dict[_FactorizedColumn, list[int]]] = field(default_factory=dict)

    def collect_values(self) -> list[Any]:
        """Return the unique values of every part, except None."""
        return [value for part in self.parts for value in part.values if value is not None]

    def replace_value(
        self, reason: Any, part: _FactorizedColumn, value_index: int, value: Any
    ) -> None:
        """Set one unique value of `part`, and record the change under `reason`."""
        part.values[value_index] = value
        self.changes.setdefault(reason, defaultdict(list))[part].append(value_index)

    def has_percentages(self) -> bool:
        percent_values = (
            value for value in self.collect_values() if type(value) is str and value[-1:] == "%"
        )
        return any(try_parse_number(value) is not None for value in percent_values)

    def is_numeric(self, require_all: bool) -> bool:
        """Return whether most values, or all with `require_all`, are numbers or missing markers.

        Missing markers do not count towards the majority.
        """
        values = self.collect_values()
        missing_markers = {
            value
            for value in values
            if type(value) is str and missing_values.is_missing_if_numeric(value)
        }
        present_values = (
            value for value in values if type(value) is not str or not _is_missing_marker(value)
        )
        is_number = [
            try_parse_number(value) is not None or str(value).casefold() in ("true", "false")
            for value in islice(present_values, _VALUE_SAMPLE_SIZE)
        ]
        if require_all or not is_number:
            # A file uses one missing marker, so a column with both `NA` and `null` is text.
            return all(is_number) and len(missing_markers) < 2
        return 2 * sum(is_number) > len(is_number)


class _DecimalMarks(NamedTuple):
    """The decimal mark that the user specified, and those inferred from the column and the file."""

    specified: str | None
    from_column: str | None
    from_file: str | None
    uses_semicolons: bool


class CleanedColumn(NamedTuple):
    """A cleaned column, whose `parts` are arrays of numbers and NaN, or of text and None.

    There is one part for each raw column.
    """

    parts: list[Any]
    metadata: ColumnMetadata
    notes: list[str]


class ColumnCleaner:
    """A cleaner of one analysis's files, which tracks the columns that each code has changed."""

    def __init__(self, codebook: Codebook, roles: ColumnRoles) -> None:
        self._codebook = codebook
        self._roles = roles
        # The first rule applied and its column, by kind of code and then by whether the column is
        # a rating.
        self._applied_codes: dict[Any, dict[bool, tuple[RecodeRule, str]]] = defaultdict(dict)

    def clean_columns(
        self,
        source: TableSource,
        raw_columns: Mapping[str, Sequence[RawColumn]],
        format_cell_count: Callable[[list[Bools]], str],
    ) -> dict[str, CleanedColumn]:
        """Normalize decimal marks, apply the codebook and mark missing values in `raw_columns`.

        Args:
            source: The table that the columns belong to.
            raw_columns: The parts of each column, by name.
            format_cell_count: A function that describes the number of cells that are set in a list
                of masks, one for each changed part.
        """
        columns = {
            name: _ColumnGroup(
                name, list(map(_FactorizedColumn, parts)), self._merge_metadata(name, parts)
            )
            for name, parts in raw_columns.items()
            if not self._is_already_clean(name, parts)
        }
        value_columns = [
            column for column in columns.values() if column.name not in self._roles.identifiers
        ]
        self._normalize_decimals(
            [column for column in value_columns if not column.metadata.levels],
            source.uses_semicolons,
        )
        for column in columns.values():
            self._recode_column(column)
        self._mark_missing_values(list(columns.values()), source)

        cleaned = {}
        for name, parts in raw_columns.items():
            notes = list(dict.fromkeys(note for part in parts for note in part.metadata.notes))
            if name not in columns:
                cleaned[name] = CleanedColumn(
                    [part.cells for part in parts], self._merge_metadata(name, parts), notes
                )
                continue
            for reason, changed_indices in columns[name].changes.items():
                cell_count_text = format_cell_count(
                    [
                        np.isin(part.inverse_indices, indices)
                        for part, indices in changed_indices.items()
                    ]
                )
                notes.append(
                    reason.format_note(cell_count_text)
                    if isinstance(reason, RecodeRule)
                    else f"{reason} in {cell_count_text}"
                )
            if not self._roles.needs_text(name) and columns[name].has_percentages():
                notes.append("read percentages as fractions, so that 50% is 0.5")
            cleaned[name] = CleanedColumn(
                self._build_arrays(columns[name]), columns[name].metadata, notes
            )
        return cleaned

    def _merge_metadata(self, name: str, parts: Sequence[RawColumn]) -> ColumnMetadata:
        metadata = ColumnMetadata(is_verbatim=self._codebook.is_verbatim(name))
        for declared in (part.metadata for part in parts):
            metadata.merge_from(
                ColumnMetadata(
                    levels=list(declared.levels),
                    value_labels=dict(declared.value_labels),
                    invalid_cells=dict(declared.invalid_cells),
                )
            )
        return metadata

    def _is_already_clean(self, name: str, parts: Sequence[RawColumn]) -> bool:
        """Return whether every part is numeric, and has no declared levels and no recode rule."""
        return all(
            part.cells.dtype.kind in "iuf"
            and not part.metadata.levels
            and not self._codebook.get_rules(name, part.heading)
            for part in parts
        )

    def _normalize_decimals(self, columns: list[_ColumnGroup], uses_semicolons: bool) -> None:
        """Rewrite the numbers in `columns` with decimal points, and record the ambiguous cells."""
        values = {column.name: column.collect_values() for column in columns}
        multiselect_names = {
            name for name in values if decimals.may_be_multiselect(values[name], uses_semicolons)
        }
        sample_values = (
            value for name in values if name not in multiselect_names for value in values[name]
        )
        file_mark = decimals.infer_common_mark(
            decimals.find_numbers_with_marks(".," if uses_semicolons else ",", sample_values)
        )
        for column in columns:
            specified_marks = {
                part: self._codebook.get_decimal_mark(column.name, part.heading)
                for part in column.parts
            }
            column_values = values[column.name]
            # Most columns contain only decimal points, which are unambiguous.
            if not (
                uses_semicolons
                or any(specified_marks.values())
                or decimals.has_commas_or_currency(column_values)
            ):
                continue
            column_mark = decimals.infer_common_mark(
                decimals.find_numbers_with_marks(".,", column_values)
            )
            for part in column.parts:
                if column.name in multiselect_names and not specified_marks[part]:
                    _mark_multiselect_cells(column, part)
                    continue
                marks = _DecimalMarks(
                    specified=specified_marks[part],
                    from_column=column_mark,
                    from_file=file_mark,
                    uses_semicolons=uses_semicolons,
                )
                _apply_decimal_marks(column, part, marks)

    def _recode_column(self, column: _ColumnGroup) -> None:
        """Apply the rules of `labels` and `missing` to `column`."""
        name, value_labels = column.name, column.metadata.value_labels
        is_identifier = name in self._roles.identifiers
        accepts_labels = None
        for part in column.parts:
            if not (codes := self._codebook.get_rules(name, part.heading)):
                continue
            if accepts_labels is None:
                accepts_labels = not is_identifier and _is_mostly_labeled(
                    column, codes, self._roles
                )
            for value_index, value in enumerate(part.values):
                code = codes.get(to_cell_key(value))
                if code is None and value in value_labels:
                    code = codes.get(to_cell_key(value_labels[value]))
                if code is None:
                    continue
                if not code.columns and code.is_number:
                    if is_identifier:
                        continue
                    self._check_code_scope(code, name)
                elif not code.columns and code.replacement is not None and not accepts_labels:
                    continue
                column.replace_value(code, part, value_index, code.replacement)
        if any(
            isinstance(reason, RecodeRule) and reason.replacement is not None
            for reason in column.changes
        ):
            column.metadata.levels, column.metadata.value_labels = [], {}

    def _check_code_scope(self, code: RecodeRule, name: str) -> None:
        """Reject an unscoped numeric code that occurs in both a rating and a predictor."""
        # All labels form one recoding, whereas each missing code is independent.
        applied_codes = self._applied_codes[code if code.replacement is None else "labels"]
        applied_codes.setdefault(name in self._roles.ratings, (code, name))
        if len(applied_codes) == 2:
            (code, rating), (predictor_code, predictor) = applied_codes[True], applied_codes[False]
            raise InputError(
                f"{code.raw_value} is a code in the rating {rating}, but "
                f"{predictor_code.raw_value} may be a real value in {predictor}. Restrict each "
                f"code to its columns, as in {code.format_scoped_option(rating)} or "
                f"{code.format_scoped_option(f'{rating},{predictor}')}.",
                option=code.option,
            )

    def _mark_missing_values(self, columns: list[_ColumnGroup], source: TableSource) -> None:
        """Replace certain missing markers with None, and record ambiguous ones as invalid cells."""
        candidates = {
            column.name: [
                (part, value_index, value)
                for part in column.parts
                for value_index, value in enumerate(part.values)
                if type(value) is str and missing_values.may_be_missing_or_error(value)
            ]
            for column in columns
        }
        numeric_names = {
            column.name
            for column in columns
            if candidates[column.name]
            and column.is_numeric(require_all=self._roles.needs_text(column.name))
        }
        # A marker that occurs in a numeric column is a missing marker throughout the file.
        marker_columns = (
            [] if source.has_nulls else numeric_names.difference(self._roles.identifiers)
        )
        file_markers = {text for name in marker_columns for _, _, text in candidates[name]}
        for column in columns:
            name, metadata = column.name, column.metadata
            for part in column.parts:
                metadata.invalid_cells |= dict.fromkeys(part.nested_cells, _NESTED_CELL_MESSAGE)
            for part, value_index, text in candidates[name]:
                if not text:
                    part.values[value_index] = None
                elif metadata.is_verbatim or metadata.levels:
                    continue
                elif missing_values.is_spreadsheet_error(text):
                    metadata.invalid_cells[text] = (
                        "is a spreadsheet error. Correct its formula, or list it in "
                        f"{format_option('missing')}."
                    )
                elif self._is_missing_in_column(
                    text, name, name in numeric_names, file_markers, source
                ):
                    column.replace_value(f"took {text} as blank", part, value_index, None)
                elif _is_missing_marker(text) and text != "None" and not source.has_nulls:
                    metadata.invalid_cells[text] = (
                        "may be a blank, or a value like the others. Pass "
                        f"{format_option('missing', f'{name}:{text}')} if it is a blank, or "
                        f"{format_option('verbatim', name)} if it is not."
                    )

    def _is_missing_in_column(
        self,
        text: str,
        name: str,
        is_numeric: bool,
        file_markers: Collection[str],
        source: TableSource,
    ) -> bool:
        if text == "None":  # This is PsychoPy's missing marker, but may be a dose or a condition.
            return is_numeric and not self._roles.needs_text(name)
        if not missing_values.is_missing_if_numeric(text):
            return missing_values.is_always_missing(text)
        is_file_marker = text in file_markers and name not in self._roles.identifiers
        return is_numeric or is_file_marker or text in source.missing_markers

    def _build_arrays(self, column: _ColumnGroup) -> list[Any]:
        """Return each part of `column` as an array of floats if possible, and otherwise of text."""
        metadata = column.metadata
        needs_text = (
            self._roles.needs_text(column.name) or metadata.levels or metadata.non_numeric_cells
        )
        arrays = []
        for part in column.parts:
            unique_values = (
                None if needs_text and not metadata.value_labels else _try_parse_floats(part.values)
            )
            if unique_values is None:
                texts = [
                    value if value is None or type(value) is str else to_category_label(value)
                    for value in part.values
                ]
                unique_values = np.array([*texts, None], dtype=object)
            arrays.append(unique_values[part.inverse_indices])
        return arrays


def _mark_multiselect_cells(column: _ColumnGroup, part: _FactorizedColumn) -> None:
    for cell in decimals.find_numbers_with_marks(",", part.values):
        column.metadata.non_numeric_cells[cell] = decimals.describe_ambiguous_multiselect(
            cell, column.name
        )


def _apply_decimal_marks(
    column: _ColumnGroup, part: _FactorizedColumn, marks: _DecimalMarks
) -> None:
    numeric_cells = set(decimals.find_numbers_with_marks(".,", part.values))
    for value_index, cell in enumerate(part.values):
        if cell not in numeric_cells:
            continue
        mark = marks.specified or decimals.infer_cell_mark(cell) or marks.from_column
        if not mark and decimals.may_have_thousands_mark(cell, marks.uses_semicolons):
            mark = marks.from_file
            if not mark:
                column.metadata.non_numeric_cells[cell] = decimals.describe_ambiguous_mark(
                    cell, column.name
                )
        if mark and (normalized := decimals.to_decimal_point(cell, mark)) != cell:
            reason = "read decimal commas" if mark == "," else "read marks for thousands"
            column.replace_value(reason, part, value_index, normalized)


def _to_text_or_number(cell: Any) -> Any:
    if type(cell) is str:
        return cell.replace("\0", "").strip()  # Fixed-width exports pad with NUL.
    return cell if type(cell) in (int, float) else to_category_label(cell)


def _is_missing_marker(text: str) -> bool:
    return missing_values.is_always_missing(text) or missing_values.is_missing_if_numeric(text)


def _is_mostly_labeled(
    column: _ColumnGroup, codes: Mapping[Any, RecodeRule], roles: ColumnRoles
) -> bool:
    """Return whether `column` is a rating, or `codes` labels most of its text values.

    A predictor that only shares a word with the labels, such as "neutral", must not be recoded.
    """
    if column.name in roles.ratings:
        return True
    value_keys = {
        to_cell_key(column.metadata.value_labels.get(value, value))
        for value in column.collect_values()
    }
    text_keys = {
        key
        for key in value_keys
        if type(key) is str and (key in codes or not _is_missing_marker(key))
    }
    text_keys -= {key for key in codes if codes[key].replacement is None}
    return 2 * len(text_keys & codes.keys()) > len(text_keys)


def _try_parse_floats(values: list[Any]) -> Any:
    """Return `values` as floats with NaN appended, or None unless each is a number or None."""
    # Python would parse 1_1 as 11.
    if not any(type(value) is str and "_" in value for value in values):
        with suppress(ValueError, OverflowError):
            numbers = np.array([*values, None], dtype=object).astype(float)
            if (~np.isfinite(numbers)).sum() == values.count(None) + 1:
                return numbers
    return None

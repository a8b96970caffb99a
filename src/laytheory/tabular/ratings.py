"""A tidy table of ratings that records the file and line of each row."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from laytheory.tabular.label_normalization import normalize_category, strip_float_suffix
from laytheory.utils.arrays import Bools, Floats, Ints
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.expressions import ArrayExpression, is_missing
from laytheory.utils.number_parsing import simplify_number, try_parse_number
from laytheory.utils.options import format_option
from laytheory.utils.text import format_count, to_category_label

_UNIT_SYMBOLS = "%$€£¥"


@dataclass
class ColumnMetadata:
    """The metadata of one column of `Ratings`.

    An invalid cell raises an error only when it is read, so one in an excluded row is harmless.

    Attributes:
        levels: The categories in their declared order.
        value_labels: The label of each numeric code.
        invalid_cells: The error text for each cell value that cannot be used.
        non_numeric_cells: The error text for each cell value that is valid only as a category.
        is_verbatim: Whether the option `verbatim` lists the column.
        joined_from: The name of the joined table that the column comes from.
        label_conflict: A description of a code whose label differs between trials or files.
        merge_notes: The notes on the spellings that were merged.
        unfiltered_cells: The cells before any row was excluded, or left out of a join.
    """

    levels: list[str] = field(default_factory=list)
    value_labels: dict[float, str] = field(default_factory=dict)
    invalid_cells: dict[str, str] = field(default_factory=dict)
    non_numeric_cells: dict[str, str] = field(default_factory=dict)
    is_verbatim: bool = False
    joined_from: str | None = None
    label_conflict: str | None = None
    merge_notes: Sequence[str] = ()
    unfiltered_cells: Any = None

    def merge_from(self, other: ColumnMetadata) -> None:
        """Merge in the metadata of another trial or file."""
        for code, text in other.value_labels.items():
            if (existing_label := self.value_labels.setdefault(code, text)) != text:
                self.label_conflict = (
                    f"{format_value(code)} is labelled both {existing_label!r} and {text!r}."
                )
        self.label_conflict = self.label_conflict or other.label_conflict
        self.levels = list(dict.fromkeys([*self.levels, *other.levels]))
        self.invalid_cells |= other.invalid_cells
        self.non_numeric_cells |= other.non_numeric_cells
        self.is_verbatim |= other.is_verbatim


class Exclusion(NamedTuple):
    """A set of dropped rows, with the `reason` and their cells in `columns`."""

    reason: str
    row_count: int
    columns: Mapping[str, Any]


@dataclass(frozen=True)
class Ratings:
    """A table of the requested columns, under the requested names.

    Attributes:
        columns: Arrays of numbers, or of text with None for a blank.
        file_names: The names of the files or sheets.
        file_indices: Each row's index into `file_names`.
        line_numbers: Each row's line number in its file.
        notes: Sentences for the user on what was read and what was dropped.
        metadata: The metadata of the columns that have any.
        is_wide: Whether each line of a file was a person, and gave a row for each trial.
        computed_by: The object that computed each derived column.
        exclusions: The rows that were dropped, in order.
    """

    columns: dict[str, Any]
    file_names: list[str]
    file_indices: Ints
    line_numbers: Ints
    notes: list[str] = field(default_factory=list)
    metadata: Mapping[str, ColumnMetadata] = field(default_factory=dict)
    is_wide: bool = False
    computed_by: Mapping[str, Any] = field(default_factory=dict)
    exclusions: Sequence[Exclusion] = ()

    def __len__(self) -> int:
        return len(self.line_numbers)

    def get_metadata(self, name: str) -> ColumnMetadata:
        """Return the metadata of the column `name`, which is empty by default."""
        return self.metadata.get(name) or ColumnMetadata()

    def select_rows(self, selection: Bools | Ints) -> Ratings:
        """Return a table of the rows that a mask or an array of indices selects."""
        columns = {name: cells[selection] for name, cells in self.columns.items()}
        return replace(
            self,
            columns=columns,
            file_indices=self.file_indices[selection],
            line_numbers=self.line_numbers[selection],
        )

    def append_notes(self, *notes: str) -> Ratings:
        """Return a copy of the table with `notes` appended."""
        return replace(self, notes=[*self.notes, *notes])

    def count_people(self, row_mask: Bools) -> int:
        """Count the file lines, which in a wide table are people, of the rows in `row_mask`."""
        line_codes = self.line_numbers * len(self.file_names) + self.file_indices
        return len(np.unique(line_codes[row_mask]))

    def drop_rows(self, is_dropped: Bools, reason: str, hint: str = "") -> Ratings:
        """Return the table without the rows in `is_dropped`, and with a note that gives `reason`.

        Raises:
            InputError: If no row would remain. The message ends with `hint`.
        """
        if not is_dropped.any():
            return self
        if is_dropped.all():
            raise InputError(f"no rows are left: in all {len(self):,}, {reason}.{hint}")
        first_location = self.format_location(int(is_dropped.argmax()))
        dropped_count = int(is_dropped.sum())
        note = (
            f"Dropped {format_count(dropped_count, 'row')} where {reason} "
            f"(the first: {first_location})."
        )
        if self.is_wide:
            person_count = self.count_people(np.ones_like(is_dropped))
            removed_person_count = person_count - self.count_people(~is_dropped)
            affected_people = format_count(self.count_people(is_dropped), "person", "people")
            verb = "has" if removed_person_count == 1 else "have"
            note += (
                f" They come from {affected_people}, of whom {removed_person_count:,} {verb} no "
                "row left."
            )
        exclusion = Exclusion(reason, dropped_count, self.select_rows(is_dropped).columns)
        remaining = replace(self.select_rows(~is_dropped), exclusions=[*self.exclusions, exclusion])
        return remaining.append_notes(note)

    def get_missing_mask(self, name: str) -> Bools:
        """Return which cells of the column `name` are blank, after rejecting invalid ones."""
        self._reject_invalid_cells(name, self.get_metadata(name).invalid_cells)
        return is_missing(self.columns[name])

    def drop_incomplete_rows(self, names: Iterable[str]) -> Ratings:
        """Return the table without the rows that are blank in any of the columns `names`."""
        table = self
        for name in names:
            hint = (
                f" If {name} is recorded once for each person, on a row of its own, pass "
                f"{format_option('fill', f'{name}:KEY')}, where KEY is the column that identifies "
                "the person."
            )
            missing_mask = is_missing(table.columns[name])
            if missing_mask.all() and is_missing(table.get_metadata(name).unfiltered_cells).all():
                hint = ""
            table = table.drop_rows(missing_mask, f"{name} is blank", hint)
        return table

    def drop_unrated_rows(self, names: Iterable[str]) -> Ratings:
        """Return the table without the rows that are blank in all of the columns `names`."""
        is_unrated = np.logical_and.reduce([is_missing(self.columns[name]) for name in names])
        hint = (
            f" If a person's condition or age is on a row of its own, see {format_option('fill')}."
        )
        return self.drop_rows(is_unrated, "every rating is blank", hint if self.exclusions else "")

    def format_location(self, row_index: int) -> str:
        """Return the file and line of the row at `row_index`, for a message."""
        return (
            f"{self.file_names[self.file_indices[row_index]]}, row {self.line_numbers[row_index]}"
        )

    def reject_invalid_rows(self, is_invalid: Bools, name: str, values: Any, message: str) -> None:
        """Raise an `InputError` for the first row in `is_invalid`, if there is one.

        The error names the column `name` and the row's element of `values`, followed by `message`.
        """
        if is_invalid.any():
            row_index = int(is_invalid.argmax())
            count_suffix = (
                f" ({int(is_invalid.sum()):,} rows are like this.)" if is_invalid.sum() > 1 else ""
            )
            joined_table = self.get_metadata(name).joined_from
            location = (
                f"{joined_table}, where it joins {self.format_location(row_index)}"
                if joined_table
                else self.format_location(row_index)
            )
            raise InputError(
                f"{format_value(values.item(row_index))} {message}{count_suffix}",
                name,
                source=location,
            )

    def get_numbers(self, name: str) -> Floats:
        """Return the column `name` as numbers, with NaN for a blank, and reject any other cell."""
        numbers, is_invalid = self._parse_numeric_column(name)
        hint = (
            f"is not a number. Map it to one with {format_option('labels')}, along with every "
            f"other word in its column, or list it in {format_option('missing')}."
        )
        self.reject_invalid_rows(is_invalid, name, self.columns[name], hint)
        return numbers

    def get_texts(self, name: str, spellings: Collection[str] = ()) -> Any:
        """Return the column `name` as text. A category that matches one of `spellings` takes it."""
        metadata = self.get_metadata(name)
        if metadata.label_conflict:
            raise InputError(f"{metadata.label_conflict} Give it one label everywhere.", name)
        invalid_cells = {
            cell: message
            for cell, message in metadata.invalid_cells.items()
            if cell not in spellings
        }
        self._reject_invalid_cells(name, invalid_cells)
        inverse_indices, unique_cells = pd.factorize(self.columns[name])
        levels = [
            metadata.value_labels.get(value) or to_category_label(value)
            for value in unique_cells.tolist()
        ]
        if not (metadata.is_verbatim or metadata.levels):
            levels = list(map(strip_float_suffix, levels))
        if spellings and not metadata.is_verbatim:
            spelling_by_key = {
                normalize_category(text): text for text in spellings if text not in levels
            }
            levels = [spelling_by_key.get(normalize_category(level), level) for level in levels]
        return np.array([*levels, None], dtype=object)[inverse_indices]

    def get_levels(self, name: str) -> Sequence[str]:
        """Return the categories of the column `name` in their declared order, if it has any."""
        metadata, cells = self.get_metadata(name), self.columns[name]
        if not metadata.value_labels:
            return metadata.levels
        # Labels on only some codes, such as the ends of a scale, do not define categories.
        is_fully_labeled = (
            set(pd.unique(cells[~is_missing(cells)]).tolist()) <= metadata.value_labels.keys()
        )
        labels = [metadata.value_labels[code] for code in sorted(metadata.value_labels)]
        has_text_labels = any(try_parse_number(text) is None for text in labels)
        return (
            labels
            if is_fully_labeled and has_text_labels and len(set(labels)) == len(labels)
            else []
        )

    def get_categories(self, name: str) -> Any:
        """Return the column `name` as numbers if each category is plainly one, or else as text."""
        if self.get_metadata(name).value_labels and not self.get_levels(name):
            return self.columns[name]
        numbers, is_invalid = parse_numeric_cells(self.columns[name])
        texts = self.get_texts(name)
        if is_invalid.any() or self.get_levels(name):
            return texts
        # Names such as 1.1 and 1.10 would merge or change if they were read as numbers.
        pairs = set(zip(texts.tolist(), np.nan_to_num(numbers).tolist(), strict=True))
        return (
            numbers
            if all(text in (None, to_category_label(number)) for text, number in pairs)
            else texts
        )

    def get_values(self, name: str) -> Any:
        """Return the column `name` as numbers or as text, and reject a mixture of the two."""
        numbers, is_invalid = self._parse_numeric_column(name)
        if not is_invalid.any():
            return numbers
        if np.isfinite(numbers).any() and not self.get_metadata(name).levels:
            hint = (
                "is text in a column of numbers. Correct it, list it in "
                f"{format_option('missing')}, or write C({name}) if these are categories."
            )
            self.reject_invalid_rows(is_invalid, name, self.columns[name], hint)
        return self.get_texts(name)

    def build_environment(
        self, expressions: Sequence[ArrayExpression], categories: Collection[str] = ()
    ) -> dict[str, Any]:
        """Return the columns that `expressions` use, with `categories` read as categorical."""
        text_names = {name for expression in expressions for name in expression.text_names}
        string_literals = sorted(
            text for expression in expressions for text in expression.string_literals
        )

        def read_column(name: str) -> Any:
            if name in text_names:
                return self.get_texts(name, string_literals)
            return self.get_categories(name) if name in categories else self.get_values(name)

        names = dict.fromkeys(name for expression in expressions for name in expression.names)
        return {name: read_column(name) for name in names}

    def encode_identifiers(self, *names: str) -> tuple[Ints, list[str]]:
        """Return each row's code for its values in `names` (-1 if blank), and each code's label."""
        self._reject_invalid_cells(names[0], self.get_metadata(names[0]).invalid_cells)
        codes, unique_cells = pd.factorize(self.columns[names[0]])
        levels = [to_category_label(value) for value in unique_cells.tolist()]
        if not self.get_metadata(names[0]).is_verbatim:
            levels = list(map(strip_float_suffix, levels))
        if len(names) == 1:
            return codes, levels
        inner_codes, inner_levels = self.encode_identifiers(*names[1:])
        is_blank = (codes < 0) | (inner_codes < 0)
        codes, pair_codes = pd.factorize(
            np.where(is_blank, np.nan, codes * len(inner_levels) + inner_codes)
        )
        index_pairs = (divmod(int(pair_code), len(inner_levels)) for pair_code in pair_codes)
        return codes, [
            f"{levels[outer_index]}:{inner_levels[inner_index]}"
            for outer_index, inner_index in index_pairs
        ]

    def to_frame(self) -> pd.DataFrame:
        """Return the columns as a DataFrame."""
        return pd.DataFrame(self.columns)

    def _reject_invalid_cells(self, name: str, messages: Mapping[str, str]) -> None:
        cells = self.columns[name]
        if not messages:
            return
        is_invalid = pd.Series(cells, dtype=object).isin(messages).to_numpy()
        if is_invalid.any():
            self.reject_invalid_rows(is_invalid, name, cells, messages[cells[is_invalid.argmax()]])

    def _parse_numeric_column(self, name: str) -> tuple[Floats, Bools]:
        metadata, cells = self.get_metadata(name), self.columns[name]
        self._reject_invalid_cells(name, metadata.invalid_cells | metadata.non_numeric_cells)
        numbers, is_invalid = parse_numeric_cells(cells)
        if cells.dtype == object and not is_invalid.any():
            self._reject_invalid_cells(
                name, _find_mixed_units(name, pd.unique(cells[~np.isnan(numbers)]))
            )
        return numbers, is_invalid


def _find_mixed_units(name: str, cells: Sequence[str]) -> dict[str, str]:
    """Return the error text for each cell in a second unit, or a percentage among plain numbers."""
    joined_text = "".join(cells)
    units = [unit for unit in _UNIT_SYMBOLS if unit in joined_text]
    if len(units) > 1:
        first_cell = next(cell for cell in cells if units[0] in cell)
        message = f"has a different unit from {first_cell!r}. Use one unit for the whole column."
        return {cell: message for cell in cells if units[1] in cell}
    if units != ["%"]:
        return {}
    unitless_cells = [
        cell for cell in cells if "%" not in cell and abs(try_parse_number(cell) or 0) >= 1
    ]
    if not unitless_cells:
        return {}
    messages = {}
    for cell in cells:
        if "%" in cell:
            fraction = try_parse_number(cell) or 0
            percent = f"{100 * fraction:g}"
            labels = {f"{name}:{cell}": simplify_number(float(percent))}
            messages[cell] = (
                f"may be {fraction:g} or {percent}, since the column also contains "
                f"{unitless_cells[0]}. Write the % sign on every number or on none, or label each "
                f"percentage, as in {format_option('labels', labels)}."
            )
    return messages


def parse_numeric_cells(cells: Any) -> tuple[Floats, Bools]:
    """Return `cells` as numbers, and a mask of those that are neither finite numbers nor blank."""
    if cells.dtype.kind in "iuf":
        return cells.astype(float), np.isinf(cells)
    codes, unique_cells = pd.factorize(cells)
    numbers = None
    if "_" not in "".join(unique_cells):  # Python would parse 1_1 as 11.
        with suppress(ValueError):
            numbers = unique_cells.astype(float)
    if numbers is None:
        numbers = np.array([_to_number_or_nan(cell) for cell in unique_cells])
    is_invalid = np.append(~np.isfinite(numbers), False)[codes]
    return np.append(numbers, np.nan)[codes], is_invalid


def _to_number_or_nan(cell: str) -> float:
    # The cleaner has already removed every comma that marks decimals or thousands.
    if "," not in cell and (number := try_parse_number(cell)) is not None:
        return number
    return {"true": 1.0, "false": 0.0}.get(cell.casefold(), np.nan)

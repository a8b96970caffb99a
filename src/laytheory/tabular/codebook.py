"""The options that recode cells, and the columns that each applies to."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from laytheory.tabular.options import ReadOptions, to_list
from laytheory.utils.errors import InputError, format_unknown_name, format_value
from laytheory.utils.number_parsing import simplify_number, try_parse_number
from laytheory.utils.options import format_option
from laytheory.utils.text import normalize_text, to_category_label

type CellKey = float | str


def to_cell_key(cell: Any) -> CellKey:
    """Return the key that `cell` is matched by: its number, or otherwise its normalized text."""
    number = try_parse_number(cell)
    return normalize_text(to_category_label(cell)) if number is None else number


class RecodeRule(NamedTuple):
    """A rule that replaces a cell value with a number, or with None for a missing value.

    Attributes:
        raw_value: The cell value to replace.
        replacement: The number, or None.
        columns: The normalized names of the columns in scope. It is empty for an unscoped rule.
    """

    raw_value: str
    replacement: float | None
    columns: frozenset[str]

    @property
    def is_number(self) -> bool:
        """Whether `raw_value` is a number."""
        return try_parse_number(self.raw_value) is not None

    @property
    def option(self) -> str:
        """The keyword of the option that defined this rule."""
        return "missing" if self.replacement is None else "labels"

    def format_scoped_option(self, column: str) -> str:
        """Format the option that applies this rule only to `column`."""
        scoped_value = f"{column}:{self.raw_value}"
        if self.replacement is None:
            return format_option("missing", scoped_value)
        return format_option("labels", {scoped_value: simplify_number(self.replacement)})

    def format_note(self, cell_count_text: str) -> str:
        """Return the note that this rule changed `cell_count_text`, such as "3 cells"."""
        if self.replacement is None:
            return f"took {self.raw_value} as blank in {cell_count_text}"
        replacement = to_category_label(self.replacement)
        return f"recoded {self.raw_value} as {replacement} in {cell_count_text}"


class Codebook:
    """The parsed options `labels`, `missing`, `decimal` and `verbatim`.

    Each public method takes all the names of one column, such as its heading before and after
    renaming.
    """

    def __init__(self, options: ReadOptions, column_names: Collection[str]) -> None:
        self._column_names = {normalize_text(name): name for name in column_names}
        self._rules = [
            *self._parse_labels(options.labels),
            *self._parse_missing_codes(options.missing),
        ]
        self._marks_by_columns = dict(self._parse_decimal_marks(options.decimal))
        self._verbatim_columns = self._resolve_columns(to_list(options.verbatim), "verbatim")

    def get_rules(self, *names: str) -> dict[CellKey, RecodeRule]:
        """Return a column's rules by cell key. A scoped rule overrides an unscoped one."""
        keys = set(map(normalize_text, names))
        global_rules = [rule for rule in self._rules if not rule.columns]
        scoped_rules = [rule for rule in self._rules if rule.columns & keys]
        return {to_cell_key(rule.raw_value): rule for rule in [*global_rules, *scoped_rules]}

    def get_decimal_mark(self, *names: str) -> str | None:
        """Return the decimal mark that was specified for a column, or None."""
        keys = set(map(normalize_text, names))
        scoped_marks = [mark for columns, mark in self._marks_by_columns.items() if columns & keys]
        return scoped_marks[-1] if scoped_marks else self._marks_by_columns.get(frozenset())

    def is_verbatim(self, *names: str) -> bool:
        """Return whether `verbatim` lists a column."""
        return any(normalize_text(name) in self._verbatim_columns for name in names)

    def _parse_labels(
        self, labels: Mapping[Any, Any], columns: frozenset[str] = frozenset()
    ) -> Iterator[RecodeRule]:
        for raw_value, replacement in labels.items():
            if isinstance(replacement, Mapping):
                yield from self._parse_labels(
                    replacement, self._resolve_columns([raw_value], "labels")
                )
            elif (number := try_parse_number(replacement)) is None:
                raise InputError.from_option(
                    "labels", f"{format_value(replacement)} is not a number."
                )
            else:
                scope, text = (
                    (columns, to_category_label(raw_value))
                    if columns
                    else self._split_column_prefix(raw_value, "labels")
                )
                yield RecodeRule(text, number, scope)

    def _parse_missing_codes(self, missing: Any) -> Iterator[RecodeRule]:
        for columns, text in self._parse_scoped_values(missing, "missing"):
            yield RecodeRule(text, None, columns)

    def _parse_decimal_marks(self, decimal: Any) -> Iterator[tuple[frozenset[str], str]]:
        for columns, mark in self._parse_scoped_values(decimal, "decimal"):
            if mark not in (".", ","):
                raise InputError.from_option(
                    "decimal", f"the mark must be '.' or ',', not {format_value(mark)}."
                )
            yield columns, mark

    def _parse_scoped_values(
        self, option_value: Any, option_name: str
    ) -> list[tuple[frozenset[str], str]]:
        """Return the (columns, value) pairs of a mapping, or of values with optional prefixes."""
        if not isinstance(option_value, Mapping):
            return [
                self._split_column_prefix(value, option_name) for value in to_list(option_value)
            ]
        return [
            (self._resolve_columns([column], option_name), to_category_label(value))
            for column, values in option_value.items()
            for value in to_list(values)
        ]

    def _split_column_prefix(self, value: Any, option_name: str) -> tuple[frozenset[str], str]:
        """Split `pride,shame:99` into its columns and value. `Other: please say` has no prefix."""
        text = to_category_label(value)
        for index in (index for index, character in enumerate(text) if character == ":" and index):
            prefix, suffix = text[:index], text[index + 1 :]
            is_code = try_parse_number(suffix) is not None or suffix in (".", ",")
            if not suffix or (suffix[0].isspace() and not is_code):
                continue
            names = self._split_column_names(prefix)
            # A misspelled column name must raise an error, and not become part of the value.
            is_likely_prefix = (is_code and any(map(str.isalpha, prefix))) or all(
                difflib.get_close_matches(normalize_text(name), self._column_names, 1, 0.8)
                for name in names
            )
            has_valid_columns = all(normalize_text(name) in self._column_names for name in names)
            if has_valid_columns or (is_likely_prefix and ":" not in suffix):
                return self._resolve_columns([prefix], option_name), suffix.strip()
        return frozenset(), text

    def _split_column_names(self, text: str) -> list[str]:
        return [text] if normalize_text(text) in self._column_names else text.split(",")

    def _resolve_columns(self, raw_names: list[Any], option_name: str) -> frozenset[str]:
        names = [name for raw_name in raw_names for name in self._split_column_names(str(raw_name))]
        for name in names:
            if normalize_text(name) not in self._column_names:
                raise InputError.from_option(
                    option_name, format_unknown_name("column", name, self._column_names.values())
                )
        return frozenset(map(normalize_text, names))

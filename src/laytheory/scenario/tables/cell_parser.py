"""Parsing of a table's cells into the values of a scenario."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic_core import from_json

from laytheory.tabular import decimals, missing_values
from laytheory.text.preprocessing import is_missing_text
from laytheory.utils.documents import Document
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.number_parsing import DOLLARS_WITH_COMMAS

_ITEM_SEPARATOR_PATTERN = re.compile(r",?\s+")
_THOUSANDS_GROUP_PATTERN = re.compile(r",0\d\d\b")


class CellParser(NamedTuple):
    """A parser of one column's text.

    A cell that is not plainly a number remains text, which scenario validation accepts or rejects.

    Attributes:
        column_name: The name to use in error messages.
        decimal_mark: The column's decimal mark, if the user specified one.
        uses_semicolons: Whether the file's delimiter is a semicolon.
        is_verbatim: Whether words such as `NA` are values and not missing markers.
        is_numeric: Whether the column is expected to contain numbers.
    """

    column_name: str
    decimal_mark: str | None
    uses_semicolons: bool
    is_verbatim: bool
    is_numeric: bool

    def get_parse_method(self, value_type: str) -> Callable[[str], Any]:
        """Return the method that parses the cells of a column with the given `value_type`."""
        methods: dict[str, Callable[[str], Any]] = {
            "text": self.parse_text,
            "number": self.parse_number,
            "numbers": self.parse_numbers,
            "value": self.parse_value,
        }
        return methods[value_type]

    def is_blank(self, cell: Any) -> bool:
        """Return whether `cell` is empty, None, NaN or a missing marker."""
        if type(cell) is not str:
            return cell is None or (type(cell) is float and cell != cell)
        text = cell.strip()
        if self.is_verbatim or len(text) > 4 or not missing_values.may_be_missing_or_error(text):
            return not text
        may_be_missing_marker = self.is_numeric or text not in ("None", "Nan", "Na", "Null")
        return missing_values.is_always_missing(text) or (
            may_be_missing_marker and missing_values.is_missing_if_numeric(text)
        )

    def is_blank_text(self, cell: Any) -> bool:
        """Return whether a cell of free text, such as a story, is missing."""
        return self.is_blank(cell) or (not self.is_verbatim and is_missing_text(cell))

    def parse_text(self, cell: str) -> str:
        """Return `cell` without surrounding whitespace, rejecting a spreadsheet error."""
        text = cell.strip()
        if missing_values.is_spreadsheet_error(text):
            raise InputError(f"{format_value(text)} is a spreadsheet error. Correct its formula.")
        return text

    def parse_number(self, cell: str) -> Any:
        """Parse `cell` as a float if it plainly is one, and otherwise with `parse_value`."""
        if not (self.decimal_mark or self.uses_semicolons or "_" in cell):
            try:
                return float(cell)
            except ValueError:
                pass
        value = self.parse_value(cell)
        if self.decimal_mark == "." and type(value) is str and "," in value:
            raise InputError(
                f"{format_value(value)} is not a number whose decimal mark is a point."
            )
        return value

    def parse_numbers(self, cell: str) -> Any:
        """Parse a list written as `[25, 60]`, `25, 60`, `25 60`, `25;60` or `25|60`."""
        if cell[0] == "[" and not (self.decimal_mark or self.uses_semicolons):
            try:
                return from_json(cell)
            except ValueError:
                pass
        text = cell.strip().removeprefix("'")
        if text.startswith("{"):
            return self.parse_value(text)
        text = text.strip("[]() ")
        separator = next((separator for separator in ";|" if separator in text), None)
        parts = text.split(separator) if separator else _ITEM_SEPARATOR_PATTERN.split(text)
        if len(parts) == 1 and self.decimal_mark != ",":
            has_thousands_group = _THOUSANDS_GROUP_PATTERN.search(text)
            is_single_number = has_thousands_group or DOLLARS_WITH_COMMAS.fullmatch(text)
            parts = [text] if is_single_number else text.split(",")
        return list(map(self.parse_number, parts))

    def parse_value(self, cell: str) -> Any:
        """Parse `cell` as YAML or JSON if it is bracketed, or else normalize its decimal mark."""
        text = cell.strip()
        if text.startswith(("[", "{")):
            try:
                return Document("", text.encode()).content
            except InputError as error:
                raise InputError(error.problem) from None
        if self.decimal_mark:
            return decimals.to_decimal_point(text, self.decimal_mark)
        if self.is_verbatim or not decimals.find_numbers_with_marks(".,", [text]):
            return text
        mark = decimals.infer_cell_mark(text)
        if not mark and decimals.may_have_thousands_mark(text, self.uses_semicolons):
            raise InputError(
                f"{format_value(text)} {decimals.describe_ambiguous_mark(text, self.column_name)}"
            )
        # Text with a single mark may be a category name, so it is left to scenario validation.
        has_thousands = text.count(".") + text.count(",") > 1
        return decimals.to_decimal_point(text, mark) if mark and has_thousands else text

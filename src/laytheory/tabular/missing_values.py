"""Recognition of the cell text that marks a missing value or a spreadsheet error."""

import re

_UNAMBIGUOUS_MARKERS = ("", "n/a", "#n/a", ".")
# Outside a numeric column, these may be a name, initials or a condition.
_NUMERIC_COLUMN_MARKERS = ("na", "nan", "null")
_SPREADSHEET_ERROR_PATTERN = re.compile(r"#(DIV/0!|REF!|VALUE!|NAME\?|NUM!|NULL!|SPILL!|CALC!)")


def is_always_missing(text: str) -> bool:
    """Return whether `text` marks a missing value in any column."""
    return text == "NaN" or text.casefold() in _UNAMBIGUOUS_MARKERS


def is_missing_if_numeric(text: str) -> bool:
    """Return whether `text` marks a missing value in a numeric column."""
    return text.casefold() in _NUMERIC_COLUMN_MARKERS or text == "None"


def is_spreadsheet_error(text: str) -> bool:
    """Return whether `text` is an error value such as `#DIV/0!`."""
    return bool(_SPREADSHEET_ERROR_PATTERN.fullmatch(text))


def may_be_missing_or_error(text: str) -> bool:
    """Return False if the first character of `text` rules out a missing marker and an error."""
    return not text or text[0] in "#.nN"

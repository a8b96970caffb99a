"""Validation that the literals which an expression compares with a column occur in it."""

import difflib
import re
from collections.abc import Collection, Iterable

import pandas as pd

from laytheory.tabular.column_matching import is_rater_name
from laytheory.tabular.label_normalization import normalize_category
from laytheory.tabular.ratings import Ratings, parse_numeric_cells
from laytheory.utils.errors import InputError, format_list, format_unknown_name, format_value
from laytheory.utils.expressions import ArrayExpression, ComparedValue
from laytheory.utils.text import to_category_label

# An excluded category that is at least this similar to an existing one is a misspelling.
_MIN_MISSPELLING_SIMILARITY = 0.6


def check_compared_values(
    table: Ratings, expressions: Iterable[ArrayExpression], identifiers: Collection[str] = ()
) -> Ratings:
    """Return `table` with a note on the compared values that match no row before filtering.

    An identifier, a number or an excluded category can be absent from a correct file.

    Raises:
        InputError: If an absent category is selected, or resembles an existing one.
    """
    for expression in expressions:
        for column in dict.fromkeys(compared.column for compared in expression.compared_values):
            values = [value for value in expression.compared_values if value.column == column]
            is_identifier = column in identifiers or is_rater_name(column)
            if unmatched_values := _find_unmatched_values(table, column, values, is_identifier):
                table = table.append_notes(
                    f"No row has {column} equal to {format_list(unmatched_values)}."
                )
    return table


def _find_unmatched_values(
    table: Ratings, column: str, values: list[ComparedValue], is_identifier: bool
) -> list[str]:
    metadata = table.get_metadata(column)
    unique_cells = pd.factorize(
        table.columns[column] if metadata.unfiltered_cells is None else metadata.unfiltered_cells
    )[1]
    numbers = set(parse_numeric_cells(unique_cells)[0].tolist())
    has_text = any(isinstance(compared.value, str) for compared in values)
    texts = [
        metadata.value_labels.get(cell) or to_category_label(cell)
        for cell in unique_cells.tolist()
        if has_text
    ]
    texts = list(dict.fromkeys([*texts, *metadata.levels, *metadata.value_labels.values()]))
    normalize = str if metadata.is_verbatim else normalize_category
    text_by_key = {normalize(text): text for text in texts}

    unmatched = []
    for _, value, is_excluded in values:
        if not isinstance(value, str):
            if has_text:
                raise InputError(
                    f"the column is compared with text, so the number {format_value(value)} can "
                    "never match. Put quotation marks around every value.",
                    column,
                )
            if value not in numbers:
                unmatched.append(format_value(value))
        elif not value.strip():
            raise InputError(f"a blank never equals {value!r}. Use missing({column}).", column)
        elif (key := normalize(value)) not in text_by_key:
            close_matches = difflib.get_close_matches(
                key, text_by_key, 1, _MIN_MISSPELLING_SIMILARITY
            )
            # Values such as p07 and p08 are similar, but neither is a misspelling of the other.
            is_misspelled = close_matches and _strip_digits(close_matches[0]) != _strip_digits(key)
            if not is_identifier and (is_misspelled or not is_excluded):
                raise InputError(format_unknown_name("value", value, texts), column)
            unmatched.append(format_value(value))
    return list(dict.fromkeys(unmatched))


def _strip_digits(text: str) -> str:
    return re.sub(r"\d", "", text)

"""Inference of whether a comma or a point marks decimals, thousands or a list of choices."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from laytheory.utils.number_parsing import CURRENCY_SYMBOL, DOLLARS_WITH_COMMAS, try_parse_number
from laytheory.utils.options import format_option

_NUMBER_PATTERN = re.compile(r"[^\w,.]{0,3}[\d.,\s]*\d(e[+-]?\d+)?\W{0,2}", re.IGNORECASE)
_THOUSANDS_PATTERNS = {
    mark: re.compile(rf"\D*[1-9]\d{{0,2}}([{mark}]\d{{3}})+\D*") for mark in ".,"
}
_MULTISELECT_PATTERN = re.compile(r"[1-9]?\d(,[1-9]?\d)*")
_TYPICAL_CHOICE_CODES = frozenset(range(1, 21))
_OPPOSITE_MARK = {".": ",", ",": "."}


def find_numbers_with_marks(marks: str, cells: Iterable[Any]) -> list[str]:
    """Return the `cells` that are written like numbers and contain one of `marks`."""
    first_mark, last_mark = marks[0], marks[-1]
    marked_cells = (
        cell for cell in cells if type(cell) is str and (first_mark in cell or last_mark in cell)
    )
    return list(filter(_NUMBER_PATTERN.fullmatch, marked_cells))


def has_commas_or_currency(cells: Iterable[Any]) -> bool:
    """Return whether any of `cells` contains a comma or a currency symbol."""
    text = "".join(cell for cell in cells if type(cell) is str)
    return "," in text or bool(CURRENCY_SYMBOL.search(text))


def infer_cell_mark(text: str) -> str | None:
    """Return the decimal mark that `text` alone implies, or None, as for `1,250` and `1.250`."""
    last_mark = max(".,", key=text.rfind)
    if _OPPOSITE_MARK[last_mark] in text:
        return last_mark
    if not _THOUSANDS_PATTERNS[last_mark].fullmatch(text):
        return last_mark if text.count(last_mark) == 1 else None
    return (
        _OPPOSITE_MARK[last_mark]
        if text.count(last_mark) > 1 or DOLLARS_WITH_COMMAS.match(text)
        else None
    )


def infer_common_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark that some of `texts` imply and none contradicts, or None."""
    marks = set(map(infer_cell_mark, texts)) - {None}
    return marks.pop() if len(marks) == 1 else None


def may_have_thousands_mark(text: str, uses_semicolons: bool) -> bool:
    """Return whether the mark in `text` may separate thousands.

    The point in `1.250` may do so only in a semicolon-delimited file or beside a currency symbol.
    """
    if "," in text:
        return bool(_THOUSANDS_PATTERNS[","].fullmatch(text))
    return bool(_THOUSANDS_PATTERNS["."].fullmatch(text)) and (
        uses_semicolons or bool(CURRENCY_SYMBOL.search(text))
    )


def may_be_multiselect(cells: Collection[Any], uses_semicolons: bool) -> bool:
    """Return whether `cells` may be answers to "select all that apply", such as `1` and `1,3`."""
    if not any(type(cell) is str and "," in cell for cell in cells):
        return False
    selections = []
    for cell in cells:
        if try_parse_number(cell) is None and not find_numbers_with_marks(",", [cell]):
            continue
        text = cell if type(cell) is str else f"{cell:g}"
        if not _MULTISELECT_PATTERN.fullmatch(text):
            if "," in text or "." in text:
                return False
        elif len(choices := list(map(int, text.split(",")))) > len(set(choices)):
            return False
        else:
            selections.append(choices)
    multiple_selections = [choices for choices in selections if len(choices) > 1]
    single_choices = {choices[0] for choices in selections if len(choices) == 1}
    if not all(
        choice in _TYPICAL_CHOICE_CODES or choice in single_choices
        for choices in multiple_selections
        for choice in choices
    ):
        return False
    if not uses_semicolons:
        return bool(multiple_selections)
    # Decimal commas are usual in semicolon-delimited files, so stronger evidence is required.
    is_ordered = all(choices == sorted(choices) for choices in multiple_selections)
    return (
        is_ordered
        and len(multiple_selections) < len(selections)
        and any(choices[-1] != 5 for choices in multiple_selections)
    )


def to_decimal_point(text: str, mark: str) -> str:
    """Rewrite `text`, whose decimal mark is `mark`, with a point. Non-numbers are unchanged."""
    integer_part, has_mark, fractional_part = text.partition(mark)
    if _THOUSANDS_PATTERNS[_OPPOSITE_MARK[mark]].fullmatch(integer_part):
        integer_part = integer_part.replace(_OPPOSITE_MARK[mark], "")
    normalized = f"{integer_part}.{fractional_part}" if has_mark else integer_part
    if CURRENCY_SYMBOL.search(normalized) and _THOUSANDS_PATTERNS["."].fullmatch(normalized):
        # With the currency symbol, the point would be ambiguous when the text is parsed again.
        normalized = CURRENCY_SYMBOL.sub("", normalized)
    return text if "," in normalized or try_parse_number(normalized) is None else normalized


def describe_ambiguous_mark(text: str, column: str) -> str:
    """Return the error text for a number whose mark may separate decimals or thousands."""
    point_value, comma_value = (to_decimal_point(text, mark) for mark in ".,")
    return (
        "has a mark that may stand for decimals or thousands. Pass "
        f"{format_option('decimal', f'{column}:.')} if it is {point_value}, or "
        f"{format_option('decimal', f'{column}:,')} if it is {comma_value}."
    )


def describe_ambiguous_multiselect(cell: str, column: str) -> str:
    """Return the error text for a cell that may be a number or a list of choices."""
    return (
        f"may be the number {cell.replace(',', '.')}, or the choices {cell.replace(',', ' and ')}. "
        f"Pass {format_option('decimal', f'{column}:,')} for numbers, or write C({column}) for "
        "categories."
    )

"""Parsing of numbers in the formats that people type: 45%, 1/3, $1,000,000 and 0,45."""

import math
import re
from decimal import Decimal
from numbers import Real

# Currency signs are ignored, and so are spaces, except one that separates two numbers.
_IGNORED_CHARACTERS = re.compile(r"[$€£¥]|(?<!\d)\s|\s(?!\d)|\s(?=\d{3}\b)")
_AMBIGUOUS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MONEY_WITH_POINT = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
CURRENCY_SYMBOL = re.compile("[$€£¥]")
# When one of these currency signs comes first, commas are thousands separators.
DOLLARS_WITH_COMMAS = re.compile(r"[+-]?[$£¥]\s?[+-]?[1-9]\d{0,2}(,\d{3})+")
_COMMA_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
# Python parses full-width digits, but not the full-width decimal point and signs.
_ASCII_SIGNS = str.maketrans("\u2212\uff0d\uff0b\uff0e", "--+.")


def parse_number(value: object) -> float:
    """Convert `value` to a finite float.

    Raises:
        ValueError: `value` is invalid. The message is a predicate, such as "is not a number", for
            the caller to append to the value.
    """
    if isinstance(value, bool) or not isinstance(value, str | Real | Decimal):
        raise ValueError("is not a number")
    try:
        number = _parse_number_text(value) if isinstance(value, str) else float(value)
    except OverflowError, ZeroDivisionError:
        number = math.inf
    if not math.isfinite(number):
        raise ValueError("is not a finite number")
    return number


def try_parse_number(cell: object) -> float | None:
    """Parse a table's cell as a number, or return None. Cells such as 80/20 and 1_1 are labels."""
    if isinstance(cell, str) and ("/" in cell or "_" in cell):
        return None
    try:
        return parse_number(cell)
    except ValueError:
        return None


def _parse_number_text(raw_text: str) -> float:
    text = _IGNORED_CHARACTERS.sub("", raw_text)
    if not text.isascii():
        text = text.translate(_ASCII_SIGNS)
    is_ambiguous = _AMBIGUOUS_COMMA.fullmatch(text) and not DOLLARS_WITH_COMMAS.match(
        raw_text.strip()
    )
    if is_ambiguous or (_MONEY_WITH_POINT.fullmatch(text) and CURRENCY_SYMBOL.search(raw_text)):
        as_integer, as_decimal = re.sub("[.,]", "", text), text.replace(",", ".")
        raise ValueError(f"can be read two ways. Write {as_integer} or {as_decimal}")
    text = text.replace(",", "" if _COMMA_GROUPED_NUMBER.fullmatch(text) else ".")
    numerator, slash, denominator = text.removesuffix("%").partition("/")
    try:
        number = float(numerator) / float(denominator) if slash else float(numerator)
    except ValueError:
        raise ValueError("is not a number. Write it like 0.45, 45% or 1/3") from None
    return number / 100 if text.endswith("%") else number


def simplify_number(number: float) -> int | float:
    """Convert a whole number to an int, so that a prize of 100 is not written back as 100.0."""
    return int(number) if number.is_integer() and abs(number) < 2**53 else number

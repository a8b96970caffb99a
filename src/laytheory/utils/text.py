"""Normalization and formatting of user-supplied text."""

import unicodedata
from functools import lru_cache

from laytheory.utils.number_parsing import simplify_number


@lru_cache(maxsize=1024)
def normalize_text(text: str) -> str:
    """Return a form of `text` that ignores differences in case, whitespace and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Format a count with its noun, as in "1 row" and "1,200 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def to_category_label(value: object) -> str:
    """Convert a value to a category's name, so that 2, 2.0 and "2" have the same name."""
    return str(simplify_number(value) if isinstance(value, float) else value).strip()

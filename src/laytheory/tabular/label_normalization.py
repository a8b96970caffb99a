"""Normalization and merging of the spellings of one category or identifier."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from laytheory.utils.errors import format_list
from laytheory.utils.options import format_option
from laytheory.utils.text import format_count, normalize_text

_MAX_REPORTED_MERGES = 5


def strip_float_suffix(text: str) -> str:
    """Remove the `.0` from a whole number that was saved as a float."""
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdigit() else text


def normalize_category(text: str) -> str:
    """Return a key that ignores case, a float suffix and a final period."""
    return normalize_text(strip_float_suffix(text)).removesuffix(".")


def normalize_identifier(text: str) -> str:
    """Return a key that equates p01 with P01 and 7 with 7.0, but not the letters a and A."""
    return text if text.isalpha() else strip_float_suffix(text).casefold()


def merge_spellings(
    name: str, cells: Any, normalize: Callable[[str], str]
) -> tuple[Any, list[str]]:
    """Return `cells` with the most frequent spelling of each value, and notes on the merges.

    Spellings are merged if `normalize` gives them the same key. `name` is the column's name.
    """
    inverse_indices, unique_cells = pd.factorize(cells)
    keys = list(map(normalize, unique_cells))
    if len(set(keys)) == len(keys):
        return cells, []
    counts = np.bincount(inverse_indices[inverse_indices >= 0])
    canonical_spellings: dict[str, str] = {}
    merges = []
    for index in np.argsort(-counts, kind="stable").tolist():
        spelling = unique_cells[index]
        canonical_spelling = canonical_spellings.setdefault(keys[index], spelling)
        if canonical_spelling != spelling:
            row_count_text = format_count(int(counts[index]), "row")
            merges.append(f"{spelling!r} ({row_count_text}) into {canonical_spelling!r}")
    summary = format_list(merges[:_MAX_REPORTED_MERGES])
    if len(merges) > _MAX_REPORTED_MERGES:
        summary += f", and {len(merges) - _MAX_REPORTED_MERGES:,} more"
    note = f"{name}: merged {summary}. To keep them apart, pass {format_option('verbatim', name)}."
    merged_values = np.array([*map(canonical_spellings.get, keys), None], dtype=object)
    return merged_values[inverse_indices], [note]

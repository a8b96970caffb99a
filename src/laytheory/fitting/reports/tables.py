"""Tables of estimates and tests, with numbers formatted in journal style."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from laytheory.utils.display import TextTable
from laytheory.utils.text import to_category_label

# The statistics are listed in the order of a table's columns.
_STATISTIC_COLUMNS = (
    *("estimate", "se", "low", "high", "t", "z", "f", "chi2", "df", "df1", "df2", "p"),
    *("expected", "expected_low", "expected_high", "variance"),
)
_COLUMN_HEADERS = {"f": "F", "chi2": "chi-squared"}


def build_estimates_table(
    title: str,
    rows: Sequence[Mapping[str, Any]],
    label_columns: Sequence[str],
    level: float,
    headers: Mapping[str, str] | None = None,
    digits: int = 4,
) -> TextTable:
    """Return a table of `label_columns`, followed by the statistics that occur in `rows`.

    A label column may also be a key of a row's `at` mapping.
    """
    columns = [name for name in _STATISTIC_COLUMNS if any(name in row for row in rows)]
    tail_percent = (1 - level) * 50
    low, high = f"{tail_percent:g}%", f"{100 - tail_percent:g}%"
    header_by_column = {"low": low, "high": high, "expected_low": low, "expected_high": high}
    header_by_column |= _COLUMN_HEADERS | dict(headers or {})
    cells = [
        [to_category_label((dict(row) | row.get("at", {}))[name]) for name in label_columns]
        + [_format_statistic(name, row[name], digits) if name in row else "" for name in columns]
        for row in rows
    ]
    return TextTable(
        title,
        [*label_columns, *(header_by_column.get(name, name) for name in columns)],
        cells,
        range(len(label_columns)),
    )


def flatten_factor_levels(row: Mapping[str, Any]) -> dict[str, Any]:
    """Expand the row's `at` mapping into columns, prefixing `at ` to a name that collides."""
    flat: dict[str, Any] = {}
    for key, value in row.items():
        if key == "at":
            flat |= {f"at {name}" if name in row else name: level for name, level in value.items()}
        else:
            flat[key] = value
    return flat


def _format_statistic(name: str, value: float, digits: int) -> str:
    if name == "p":
        return format_p_value(value)
    if name in ("df", "df1", "df2"):
        return format_df(value)
    return (
        f"{value:z.2f}"
        if name in ("t", "z", "f", "chi2")
        else format_significant_digits(value, digits)
    )


def format_p_value(p: float) -> str:
    """Format `p` to three decimals with no leading zero, never rounding to 0, 1 or up to .05."""
    if p < 0.001:
        return "< .001"
    if p > 0.999:
        return "> .999"
    if 0.0495 <= p < 0.05:
        return f"{math.floor(p * 10**4) / 10**4:.4f}"[1:]
    return f"{p:.3f}"[1:]


def format_df(df: float) -> str:
    """Format degrees of freedom with at most one decimal, and none from 1,000 upward."""
    return f"{df:.0f}" if df >= 1000 else f"{df:.1f}".removesuffix(".0")


def format_significant_digits(value: float, digits: int) -> str:
    """Format `value` to `digits` significant digits, with an exponent only below 1e-9."""
    if value == 0:
        return "0"
    if abs(value) < 1e-9:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"

"""Validation of lists of probabilities that should sum to 1."""

from collections.abc import Sequence

from laytheory.utils.errors import InputError, format_value

SUM_TOLERANCE = 1e-6
_MAX_ROUNDING_ERROR = 0.025


def check_probability_sum(probabilities: Sequence[float]) -> str | None:
    """Return a note on why `probabilities` may be rescaled, or None if they already sum to 1.

    Raises:
        InputError: Neither rounding nor percentages account for the sum.
    """
    total = sum(probabilities)
    if abs(total - 1) <= SUM_TOLERANCE:
        return None
    if _is_within_rounding_error(probabilities):
        return "The chances were taken as rounded, and rescaled to sum to 1."
    if _is_within_rounding_error([probability / 100 for probability in probabilities]):
        return "The chances were read as percentages."
    raise InputError(
        f"the probabilities sum to {format_value(round(total, 9))}, not 1. "
        "Correct them; 45% and 1/3 are understood."
    )


def _is_within_rounding_error(probabilities: Sequence[float]) -> bool:
    """Return whether rounding each value to its two or more decimals explains the sum's error."""
    decimal_counts = [
        len(f"{probability:.9f}".rstrip("0").partition(".")[2])
        for probability in probabilities
        if probability
    ]
    tolerance = sum(0.5 * 10 ** -max(decimal_count, 2) for decimal_count in decimal_counts)
    return abs(sum(probabilities) - 1) <= min(tolerance, _MAX_ROUNDING_ERROR) + SUM_TOLERANCE

"""Summarization and truncation of results, so that they fit in a context window."""

import json
import math
from itertools import islice
from typing import Any

from laytheory.mcp.tool import JsonObject

MAX_SUMMARY_LENGTH, MAX_FULL_LENGTH = 6000, 30_000  # Both are in characters.

_SIGNIFICANT_DIGITS = 4
_TOP_ENTRY_COUNT = 3
_MAX_STRING_LENGTH = 1000
_MAX_TRUNCATION_NOTES = 5
# The maximum sizes of a list and of a mapping. Each pair is tried in turn until the result fits.
_SIZE_LIMITS = [(math.inf, math.inf), (50, 200), (20, 100), (10, 50), (5, 25), (3, 12), (1, 5)]
# A client may need to send these values back exactly.
_UNROUNDED_KEYS = ("values", "value", "state", "changed")
_DETAIL_KEYS = ("sources", "cue_shifts", "by_cue", "moved", "effects")


def summarize_result(result: JsonObject) -> JsonObject:
    """Reduce an inference result to its means and main reasons, without distributions."""
    summary = _drop_details(result)
    if "emotions" in result:
        means = {name: emotion["mean"] for name, emotion in result["emotions"].items()}
        summary["emotions"] = _select_largest(means, len(means), by_magnitude=False)
        levels = summary.pop("levels")
        summary["scale"] = [levels[0], levels[-1]]
        top_emotions = islice(summary["emotions"], _TOP_ENTRY_COUNT)
        if drivers := summary.pop("drivers", None):
            summary["drivers"] = {
                name: _select_largest(drivers[name], _TOP_ENTRY_COUNT) for name in top_emotions
            }
    if "explanations" in result:
        summary["explanations"] = list(map(_drop_details, result["explanations"]))
    if "options" in result:
        summary["options"] = [
            _drop_details(option)
            | {"emotions": _select_largest(option["emotions"], _TOP_ENTRY_COUNT)}
            for option in result["options"]
        ]
    return summary


def sort_explanations(result: JsonObject) -> JsonObject:
    """Sort by descending posterior, so that truncation drops the least probable entries."""
    if "explanations" not in result:
        return result

    def sort_by_posterior(entries: list[JsonObject]) -> list[JsonObject]:
        return sorted(entries, key=lambda entry: -entry["posterior"])

    marginals = {
        name: sort_by_posterior(values) for name, values in result.get("marginals", {}).items()
    }
    return result | {
        "explanations": sort_by_posterior(result["explanations"]),
        "marginals": marginals,
    }


def truncate_result(result: JsonObject, is_full: bool) -> JsonObject:
    """Round the numbers in `result` and truncate it to fit, listing omissions under `left_out`."""
    max_length = MAX_FULL_LENGTH if is_full else MAX_SUMMARY_LENGTH
    for max_items, max_keys in _SIZE_LIMITS:
        truncator = _Truncator(max_items, max_keys)
        truncated = {key: truncator.truncate_value(value, key) for key, value in result.items()}
        if truncator.notes:
            truncated["left_out"] = list(truncator.notes.values())[:_MAX_TRUNCATION_NOTES]
        if len(json.dumps(truncated, separators=(",", ":"), ensure_ascii=False)) <= max_length:
            return truncated
    return {"left_out": ["The whole result, which is too long. Use shorter names and values."]}


def _drop_details(record: JsonObject) -> JsonObject:
    return {
        key: value
        for key, value in record.items()
        if key not in _DETAIL_KEYS and value is not None and (value != {} or key == "values")
    }


def _select_largest(
    values: dict[str, float], max_count: int, by_magnitude: bool = True
) -> dict[str, float]:
    """Return the `max_count` largest entries in descending order."""
    names = sorted(values, key=lambda name: abs(values[name]) if by_magnitude else values[name])
    return {name: values[name] for name in reversed(names[-max_count:])}


class _Truncator:
    """One pass of truncation at fixed size limits, with a note for each key that it shortens."""

    def __init__(self, max_items: float, max_keys: float) -> None:
        self._max_items, self._max_keys = max_items, max_keys
        self.notes: dict[str, str] = {}

    def truncate_value(self, value: Any, parent_key: str, is_exact: bool = False) -> Any:
        """Truncate `value` recursively, rounding its floats unless `is_exact`."""
        is_exact = is_exact or parent_key in _UNROUNDED_KEYS
        if isinstance(value, dict):
            keys = self._truncate_entries(list(value), self._max_keys, parent_key)
            return {key: self.truncate_value(value[key], key, is_exact) for key in keys}
        if isinstance(value, list):
            # Partial notes or distributions are of little use, so flat lists get the larger limit.
            is_flat = not any(isinstance(element, dict | list) for element in value)
            elements = self._truncate_entries(
                value, self._max_keys if is_flat else self._max_items, parent_key
            )
            return [self.truncate_value(element, parent_key, is_exact) for element in elements]
        if (
            isinstance(value, str)
            and len(value) > _MAX_STRING_LENGTH
            and self._max_items < math.inf
        ):
            return f"{value[:_MAX_STRING_LENGTH]}..."
        if isinstance(value, float) and not is_exact:
            return (
                round(value, 1) if abs(value) >= 1000 else float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
            )
        return value

    def _truncate_entries(self, entries: list[Any], max_count: float, parent_key: str) -> list[Any]:
        if len(entries) <= max_count:
            return entries
        self.notes[parent_key] = (
            f"{parent_key[:50]}: all but the first {max_count} of {len(entries):,}."
        )
        return entries[: int(max_count)]

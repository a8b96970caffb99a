"""Parsing of declared rating scales, such as `1..9`, `-250..250` and `0..1 by 0.1`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from laytheory.core.scale import Scale
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.number_parsing import simplify_number
from laytheory.utils.serialization import build_corrupt_file_error

MAX_LEVELS = 101
_SLIDER_LEVEL_COUNT = 51
_NUMBER_PATTERN = r"\s*([+-]?(?:\d{1,12}(?:\.\d+)?|\.\d+))\s*"
_DECLARATION_PATTERN = re.compile(
    rf"{_NUMBER_PATTERN}\.\.{_NUMBER_PATTERN}(?:by{_NUMBER_PATTERN})?"
)


@dataclass(frozen=True)
class DeclaredScale:
    """The bounds of a rating scale and its optional step, as a user declares them."""

    low: float
    high: float
    step: float | None = None

    @classmethod
    def parse(cls, declaration: str | Sequence[float]) -> DeclaredScale:
        """Parse a string such as "1..9", or a sequence (low, high) or (low, high, step)."""
        parts: Sequence[object] = declaration if isinstance(declaration, list | tuple) else ()
        if isinstance(declaration, str) and (match := _DECLARATION_PATTERN.fullmatch(declaration)):
            parts = [float(part) for part in match.groups() if part]
        numbers = [float(part) for part in parts if isinstance(part, int | float)]
        if (
            len(numbers) not in (2, 3)
            or not numbers[0] < numbers[1]
            or min(numbers[2:], default=1) <= 0
        ):
            raise InputError(
                f"{format_value(declaration)} is not a scale. Write it like 1..9 or '0..1 by 0.1'.",
                "scale",
            )
        return cls(*numbers)

    def __str__(self) -> str:
        return f"{self.low:g}..{self.high:g}" + (f" by {self.step:g}" if self.step else "")

    def to_discrete_scale(self, emotions: Sequence[str]) -> Scale:
        """Return the scale that has one level for each step, which defaults to 1."""
        step_count = (self.high - self.low) / (self.step or 1)
        if abs(step_count - round(step_count)) > 1e-6 or step_count >= MAX_LEVELS:
            raise InputError(
                f"{self} must run in at most {MAX_LEVELS - 1} equal steps. Give the step, as in "
                "'0..1 by 0.1', or use the gaussian family for a slider.",
                "scale",
            )
        return self._build_scale(emotions, round(step_count) + 1)

    def infer_scale(self, emotions: Sequence[str], ratings: Floats) -> Scale:
        """Return a discrete scale if `ratings` fall on whole steps, or else a fine grid."""
        span = self.high - self.low
        has_integer_steps = np.nan_to_num((ratings - self.low) % 1).max() == 0 and span.is_integer()
        if self.step or (has_integer_steps and span < MAX_LEVELS):
            return self.to_discrete_scale(emotions)
        # The grid includes every integer among its levels, where that is possible.
        levels_per_unit = (_SLIDER_LEVEL_COUNT - 1) // span if span.is_integer() else 0
        return self._build_scale(
            emotions, int(span * levels_per_unit) + 1 if levels_per_unit else _SLIDER_LEVEL_COUNT
        )

    def _build_scale(self, emotions: Sequence[str], level_count: int) -> Scale:
        levels = np.linspace(self.low, self.high, level_count).round(12)
        return Scale(tuple(emotions), tuple(map(simplify_number, levels.tolist())))


def to_level_indices(scale: Scale, ratings: Floats) -> Ints:
    """Return the index of the level nearest to each rating, or -1 for a missing rating."""
    fractional_indices = (ratings - scale.levels[0]) / scale.span * (len(scale.levels) - 1)
    return np.nan_to_num(np.rint(fractional_indices), nan=-1).astype(np.intp)


def deserialize_scale(emotions: list[str], levels: list[float]) -> Scale:
    """Build a scale from a saved file's values, and raise an InputError if they are invalid."""
    if (np.diff(levels) <= 0).any() or len(set(emotions)) < len(emotions):
        raise build_corrupt_file_error("levels")
    return Scale(tuple(emotions), tuple(map(simplify_number, levels)))

"""The schema and parser of lottery situations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Annotated, NotRequired, TypedDict

import numpy as np
from pydantic import Field, with_config

from laytheory.core.cases import Situation
from laytheory.utils.arrays import Bools, Floats, Segments
from laytheory.utils.errors import InputError, format_list, format_value, prefix_error_path
from laytheory.utils.probabilities import SUM_TOLERANCE, check_probability_sum
from laytheory.utils.validation import (
    FORBID_EXTRA_KEYS,
    NonNegativeNumber,
    Number,
    Proportion,
    validate_input,
)

MAX_PRIZES = 100_000


@with_config(FORBID_EXTRA_KEYS)
class LotterySituation(TypedDict):
    """A wheel's slices in order, and where it stopped."""

    prizes: Annotated[list[Number], Field(min_length=1, max_length=MAX_PRIZES)]
    chances: Annotated[list[NonNegativeNumber], Field(max_length=MAX_PRIZES)]
    won: NotRequired[Number]
    landed_at: NotRequired[Proportion]


@dataclass(frozen=True)
class WheelBatch:
    """A batch of wheels, with their slices concatenated.

    Attributes:
        slices: The slices of each wheel.
        prizes: The prizes, of shape `[slice]`.
        probabilities: The normalized probabilities, of shape `[slice]`.
        won: The winning prize, of shape `[wheel]`, or NaN if unknown.
        landed_at: The pointer's position within its slice, of shape `[wheel]`, or NaN if unknown.
        notes: A `[wheel]` mask for each note.
    """

    slices: Segments
    prizes: Floats
    probabilities: Floats
    won: Floats
    landed_at: Floats
    notes: dict[str, Bools]

    @cached_property
    def outcome_probability(self) -> Floats:
        """The probability of the `won` prize, or 1 if it is unknown, of shape `[wheel]`."""
        probability = self.slices.sum(
            self.probabilities * (self.prizes == self.won[self.slices.segment_ids])
        )
        return np.where(np.isnan(self.won), 1, probability)

    def build_impossible_prize_error(self, wheel_index: int) -> InputError:
        """Build the error that explains why a wheel cannot give its `won` prize."""
        won = self.won.item(wheel_index)
        prizes = self.prizes[self.slices.get_slice(wheel_index)].tolist()
        problem = (
            "has chance 0, so it cannot be won. Change `chances`, or choose another prize."
            if won in prizes
            else f"is not on the wheel. The prizes are {format_list(dict.fromkeys(prizes))}."
        )
        return InputError(f"{format_value(won)} {problem}", "won")


def parse_wheels(situations: Sequence[Situation]) -> WheelBatch:
    """Validate `situations` and concatenate their slices into arrays."""
    validated = validate_input(list[LotterySituation], situations)
    for index, situation in enumerate(situations):
        if isinstance(situation["prizes"], set) or isinstance(situation["chances"], set):
            raise InputError("a set has no order. Give `prizes` and `chances` as lists.", index)
    prizes = [wheel["prizes"] for wheel in validated]
    probabilities = [wheel["chances"] for wheel in validated]
    slices = Segments(np.fromiter(map(len, prizes), np.intp))
    is_mismatched = slices.sizes != np.fromiter(map(len, probabilities), np.intp)
    if is_mismatched.any():
        index = int(is_mismatched.argmax())
        raise InputError(
            f"there are {len(probabilities[index])} chances for {len(prizes[index])} prizes. Give "
            "each prize one, and write no commas inside numbers.",
            index,
            "chances",
        )

    raw_probabilities = np.fromiter(chain.from_iterable(probabilities), float)
    notes: dict[str, Bools] = {}
    for wheel_index in np.flatnonzero(
        np.abs(slices.sum(raw_probabilities) - 1) > SUM_TOLERANCE
    ).tolist():
        with prefix_error_path(wheel_index, "chances"):
            note = check_probability_sum(probabilities[wheel_index])
        if note:
            if note not in notes:
                notes[note] = np.zeros(len(slices), dtype=bool)
            notes[note][wheel_index] = True

    return WheelBatch(
        slices,
        np.fromiter(chain.from_iterable(prizes), float),
        slices.normalize(raw_probabilities),
        np.array([wheel.get("won", np.nan) for wheel in validated]),
        np.array([wheel.get("landed_at", np.nan) for wheel in validated]),
        notes,
    )

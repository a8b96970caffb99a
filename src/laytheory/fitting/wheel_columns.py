"""Adding the lottery's appraisals to a table of wheels."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from pydantic import with_config

from laytheory.fitting.appraisal_columns import add_appraisal_columns
from laytheory.tabular.options import ReadOptions
from laytheory.tabular.ratings import Ratings
from laytheory.tabular.reader import read_ratings
from laytheory.theories.fitted.source import AppraisalSource
from laytheory.theories.lottery.appraisals import LotteryAppraisals
from laytheory.utils.arrays import find_unique_rows
from laytheory.utils.errors import InputError, prefix_error_path
from laytheory.utils.validation import FORBID_EXTRA_KEYS, validate_input

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

WHEEL_APPRAISALS = LotteryAppraisals._fields


@with_config(FORBID_EXTRA_KEYS)
class _WheelColumnsSpec(TypedDict):
    prizes: list[str]
    chances: list[str]
    won: str
    landed_at: NotRequired[str | None]


class WheelColumns(NamedTuple):
    """The names of the columns that describe a wheel and its outcome."""

    prizes: Sequence[str]
    chances: Sequence[str]
    won: str
    landed_at: str | None = None

    @classmethod
    def from_mapping(cls, spec: Mapping[str, Any]) -> WheelColumns:
        """Validate `spec`, which must name as many columns of chances as of prizes."""
        with prefix_error_path("wheel"):
            wheel = cls(**validate_input(_WheelColumnsSpec, spec))
            if len(wheel.prizes) != len(wheel.chances) or not wheel.prizes:
                raise InputError(
                    "name one column of chances for each column of prizes, not "
                    f"{len(wheel.chances)} for {len(wheel.prizes)}."
                )
        return wheel

    @property
    def columns(self) -> list[str]:
        return [*self.prizes, *self.chances, *filter(None, [self.won, self.landed_at])]


def add_appraisals[Frame: (pd.DataFrame, pl.DataFrame)](
    table: Frame,
    prizes: Sequence[str],
    chances: Sequence[str],
    won: str,
    landed_at: str | None = None,
) -> Frame:
    """Add the lottery theory's seven appraisals to a table of wheels.

    Args:
        table: A pandas or Polars DataFrame with one wheel in each row.
        prizes: The columns of the slices' prizes. A wheel with fewer slices leaves the rest blank.
        chances: The columns of the slices' probabilities, in the order of `prizes`.
        won: The column of the prize that was won. Where it is blank, the appraisals are NaN.
        landed_at: The column of the pointer's position within the winning slice, from 0 to 1.

    Returns:
        A copy of `table` with one new column for each appraisal.

    Raises:
        InputError: If a column is missing, or a row is not a valid wheel.
    """
    spec = {"prizes": prizes, "chances": chances, "won": won, "landed_at": landed_at}
    wheel = WheelColumns.from_mapping(spec)
    wheels = read_ratings(table, wheel.columns, ReadOptions())
    columns = {name: np.full(len(wheels), np.nan) for name in WHEEL_APPRAISALS}
    if (has_outcome := ~np.isnan(wheels.get_numbers(wheel.won))).any():
        appraised = add_wheel_appraisals(wheels.select_rows(has_outcome), wheel)
        for name, column in columns.items():
            column[has_outcome] = appraised.columns[name]
    frame: Any = table
    add_columns = frame.assign if hasattr(frame, "assign") else frame.with_columns
    appraised_table: Frame = add_columns(**columns)
    return appraised_table


def add_wheel_appraisals(table: Ratings, wheel: WheelColumns) -> Ratings:
    """Add the paper's appraisals to `table`, in which every row must have an outcome."""
    cells = np.column_stack([table.get_numbers(name) for name in wheel.columns])
    # Most studies repeat a few wheels, so each distinct row is appraised once.
    first_rows, inverse_indices = find_unique_rows(cells)
    situations = [_build_situation(row, len(wheel.prizes)) for row in cells[first_rows].tolist()]
    return add_appraisal_columns(
        table, AppraisalSource.from_theory("lottery", "paper", {}), situations, inverse_indices
    )


def _build_situation(row: list[float], slice_count: int) -> dict[str, Any]:
    """Return the lottery situation in `row`, omitting the slices and fields that are NaN."""
    slices = [
        (prize, probability)
        for prize, probability in zip(row[:slice_count], row[slice_count:], strict=False)
        if not (math.isnan(prize) and math.isnan(probability))
    ]
    situation = {
        "prizes": [prize for prize, _ in slices],
        "chances": [probability for _, probability in slices],
    }
    outcome_fields = zip(["won", "landed_at"], row[2 * slice_count :], strict=False)
    return situation | {name: value for name, value in outcome_fields if not math.isnan(value)}

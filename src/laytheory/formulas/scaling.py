"""The `center()` and `scale()` calls of a formula, and the statistics that they use."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.errors import InputError
from laytheory.utils.expressions import ArrayExpression


@dataclass(frozen=True)
class Scaling:
    """One call, which subtracts `center` from `operand` and divides the result by `scale`.

    Attributes:
        operand: The source of the expression that is transformed.
        operand_label: That expression as the formula spells it.
        center: A number, or whether to subtract the mean.
        scale: A number, or whether to divide by the root mean square of the centered values. As
            in R, that is the standard deviation only if the mean was subtracted.
        by: The columns that define the groups within which the statistics are computed.
    """

    operand: str
    operand_label: str
    center: bool | float
    scale: bool | float
    by: tuple[str, ...]

    @property
    def statistic_columns(self) -> dict[str, str]:
        """The name of the derived column that holds each per-group statistic, `mean` or `std`."""
        if not self.by:
            return {}
        arguments = ", ".join([self.operand_label.replace("`", ""), *self.by])
        names = {"mean": f"mean({arguments})"}
        return (names | {"std": f"sd({arguments})"}) if self.scale else names

    def to_expression_source(self, values: Mapping[str, Any]) -> str:
        """Return the call as arithmetic on constants computed from `values`, or derived columns."""
        if columns := self.statistic_columns:
            centered = f"(({self.operand}) - `{columns['mean']}`)"
            return f"({centered} / `{columns['std']}`)" if self.scale else centered
        numbers = self._evaluate_operand(values)
        numbers = numbers[np.isfinite(numbers)]
        if len(numbers) < 2 or np.ptp(numbers) == 0:
            message = "does not vary, so it cannot be centered or scaled."
            raise InputError(f"{self.operand_label} {message}")
        center = float(numbers.mean() if self.center is True else self.center)
        root_mean_square = np.sqrt(np.square(numbers - center).sum() / (len(numbers) - 1))
        scale = float(root_mean_square if self.scale is True else self.scale or 1)
        return f"((({self.operand}) - {center!r}) / {scale!r})"

    def compute_statistics(self, values: Mapping[str, Any], group_codes: Ints) -> dict[str, Floats]:
        """Return the values of `statistic_columns`, given each row's group code (-1 if blank)."""
        numbers = self._evaluate_operand(values)
        is_usable = np.isfinite(numbers) & (group_codes >= 0)
        grouped = pd.Series(np.where(is_usable, numbers, np.nan)).groupby(group_codes)
        if is_usable.any() and not (grouped.max() > grouped.min()).any():
            raise InputError(
                f"{self.operand_label} does not vary within any {':'.join(self.by)}, so it "
                "cannot be centered within those groups. Remove the grouping argument."
            )
        return {
            name: grouped.transform("mean" if statistic == "mean" else "std").to_numpy()
            for statistic, name in self.statistic_columns.items()
        }

    def _evaluate_operand(self, values: Mapping[str, Any]) -> Floats:
        return np.atleast_1d(ArrayExpression(f"+({self.operand})", self.operand_label)(values))

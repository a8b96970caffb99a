"""The result of `power`."""

from dataclasses import dataclass
from typing import Any

from laytheory.core.results.result import Result, format_notes
from laytheory.utils.display import DisplayPart, TextTable


@dataclass(frozen=True, repr=False, eq=False)
class PowerAnalysis(Result):
    """The rejection rate of `term` at `alpha`, for each response and number of raters.

    Attributes:
        unit: The grouping whose size varies.
        effect: The simulated effect, as a multiple of the fitted effect.
    """

    term: str
    unit: str
    alpha: float
    effect: float
    rows: list[dict[str, Any]]
    notes: list[str]

    def to_records(self) -> list[dict[str, Any]]:
        return self.rows

    def to_data(self) -> dict[str, Any]:
        return {
            "term": self.term,
            "unit": self.unit,
            "alpha": self.alpha,
            "effect": self.effect,
            "power": self.rows,
            "notes": self.notes,
        }

    @property
    def title(self) -> str:
        effect_label = (
            "the fitted effect" if self.effect == 1 else f"{self.effect:g} times the fitted effect"
        )
        return f"Power for {self.term} at alpha = {self.alpha:g}, with {effect_label}"

    def to_display_parts(self) -> list[DisplayPart]:
        cells = [
            [
                row["response"],
                f"{row['raters']:,}",
                *(f"{row[name]:.3f}" for name in ("power", "low", "high")),
                f"{row['simulations']:,}",
            ]
            for row in self.rows
        ]
        header = ["response", self.unit, "power", "2.5%", "97.5%", "simulations"]
        return [TextTable(self.title, header, cells), *format_notes(self.notes)]

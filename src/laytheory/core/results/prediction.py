"""The result of `predict`."""

# Without this, `inspect.signature` fails on annotations that are imported only for type checking.
from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from laytheory.core.appraisals import Glossary, get_glossary
from laytheory.core.cases import CaseNotes
from laytheory.core.results.reasons import Reason, format_reasons, serialize_reasons
from laytheory.core.results.result import Result, format_notes
from laytheory.core.results.sources import (
    EvidenceSource,
    SourceComparator,
    format_sources,
    has_conflict,
    serialize_sources,
)
from laytheory.core.scale import Scale
from laytheory.core.theory import Theory
from laytheory.utils.arrays import Floats
from laytheory.utils.display import DisplayPart, TextTable, render_bar, render_sparkline

if TYPE_CHECKING:
    import pandas as pd

_MAX_DISPLAYED_DRIVERS = 2
_MIN_DISPLAYED_DRIVER = 0.01  # This is a fraction of the scale's span.


class PredictionDetails(NamedTuple):
    """The parts of a batch of predictions that need the full distributions.

    Attributes:
        probabilities: The distributions, of shape `[case, emotion, level]`.
        sources: Returns a case's predictions from each source alone.
        appraisals: The mean appraisals, of shape `[case, appraisal]`.
        departures: Their differences from a typical situation, of shape `[case, appraisal]`.
        drivers: Their contributions, of shape `[case, emotion, appraisal]`, or NaN if unknown.
        cue_shifts: The cues' contribution, of shape `[emotion]`, for each case that has cues.
        reasons: Descriptions of the most probable worlds, by case index.
    """

    probabilities: Floats
    sources: SourceComparator
    appraisals: Floats
    departures: Floats
    drivers: Floats
    cue_shifts: dict[int, Floats]
    reasons: dict[int, list[Reason]]


@dataclass
class PredictionBatch:
    """The arrays that back a batch of predictions. The `details` may be computed lazily."""

    theory: Theory
    notes: CaseNotes
    appraisal_names: Sequence[str]
    means: Floats  # [case, emotion]
    _details: PredictionDetails | Callable[[], PredictionDetails]

    @property
    def details(self) -> PredictionDetails:
        if callable(self._details):
            self._details = self._details()
        return self._details

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_details": self.details}


class Prediction(Result):
    """The ratings that an observer would give of a person's emotions.

    `prediction["happy"]` is the mean of one emotion, and iteration yields the emotions' names.
    `predict` creates instances.

    Args:
        batch: The arrays of the whole batch of predictions.
        case_index: The index of this prediction in `batch`.
    """

    # An instance is a view of one case, so that a large batch builds only the values that are read.
    __slots__ = ("_batch", "_case_index")

    def __init__(self, batch: PredictionBatch, case_index: int) -> None:
        self._batch = batch
        self._case_index = case_index

    def __getitem__(self, emotion: str) -> float:
        return float(self._batch.means[self._case_index, self.scale.index(emotion)])

    def __iter__(self) -> Iterator[str]:
        return iter(self.scale.emotions)

    @property
    def scale(self) -> Scale:
        """The emotions and their levels."""
        return self._batch.theory.scale

    @property
    def probabilities(self) -> Floats:
        """The distributions, of shape `[emotion, level]`, in the order of the scale."""
        return self._batch.details.probabilities[self._case_index]

    @property
    def mean_array(self) -> Floats:
        """The means, of shape `[emotion]`, in the order of the scale."""
        return self._batch.means[self._case_index]

    @property
    def means(self) -> dict[str, float]:
        """The mean of each emotion, by name."""
        return dict(zip(self.scale.emotions, self.mean_array.tolist(), strict=True))

    @property
    def appraisals(self) -> dict[str, float]:
        """The value of each appraisal, averaged over the posterior of the unknowns."""
        return self._to_appraisal_dict(self._batch.details.appraisals[self._case_index].tolist())

    @property
    def drivers(self) -> dict[str, dict[str, float]]:
        """The points that each appraisal adds to a typical situation's mean, by emotion.

        A contribution that the theory cannot compute is omitted.
        """
        shifts = self._batch.details.drivers[self._case_index]
        drivers = dict(
            zip(self.scale.emotions, map(self._to_appraisal_dict, shifts.tolist()), strict=True)
        )
        if np.isnan(shifts).any():
            drivers = {
                emotion: {name: shift for name, shift in row.items() if not math.isnan(shift)}
                for emotion, row in drivers.items()
            }
        return {emotion: row for emotion, row in drivers.items() if row}

    @property
    def cue_shifts(self) -> dict[str, float]:
        """The points that the cues add beyond the drivers, by emotion. It is empty without cues."""
        shifts = self._batch.details.cue_shifts.get(self._case_index)
        if shifts is None:
            return {}
        return dict(zip(self.scale.emotions, shifts.tolist(), strict=True))

    @property
    def glossary(self) -> Glossary:
        """The label and the definition of each appraisal."""
        return get_glossary(self._batch.theory)

    @property
    def sources(self) -> list[EvidenceSource]:
        """The emotions predicted from the situation alone, and then from each cue alone."""
        return self._batch.details.sources(self._case_index)

    @property
    def reasons(self) -> list[Reason]:
        """Descriptions of the most probable worlds, if the theory provides them."""
        return self._batch.details.reasons.get(self._case_index, [])

    @property
    def conflict(self) -> bool:
        """Whether any two `sources` contradict each other on an emotion."""
        return has_conflict(self.sources)

    @property
    def notes(self) -> list[str]:
        """Notes on the inputs and the result, such as an input that had no effect."""
        return self._batch.notes(self._case_index)

    def to_data(self) -> dict[str, Any]:
        """Convert the prediction to JSON-compatible values.

        Returns:
            A dict with the keys `emotions`, `levels`, `appraisals`, `drivers`, `cue_shifts`,
            `sources`, `conflict` and `notes`, and with `reasons` if there are any.
        """
        distributions = self.probabilities.tolist()
        return {
            "emotions": {
                emotion: {"mean": mean, "probabilities": distribution}
                for (emotion, mean), distribution in zip(
                    self.means.items(), distributions, strict=True
                )
            },
            "levels": list(self.scale.levels),
            "appraisals": self.appraisals,
            "drivers": self.drivers,
            "cue_shifts": self.cue_shifts,
            **serialize_reasons(self.reasons),
            **serialize_sources(self.sources),
            "notes": self.notes,
        }

    def to_records(self) -> list[dict[str, Any]]:
        """Convert the prediction to the rows of `to_frame`.

        Returns:
            One dict per emotion, with its mean and the probability of each level.
        """
        level_columns = [f"p({level:g})" for level in self.scale.levels]
        return [
            {
                "emotion": emotion,
                "mean": mean,
                **dict(zip(level_columns, distribution, strict=True)),
            }
            for (emotion, mean), distribution in zip(
                self.means.items(), self.probabilities, strict=True
            )
        ]

    @classmethod
    def stack(cls, results: Sequence[Self], labels: Any) -> pd.DataFrame:
        """Combine a batch of predictions into one table.

        Args:
            results: The predictions.
            labels: The index label of each prediction.

        Returns:
            One row per scenario, with a column of means for each emotion.
        """
        import pandas as pd

        one_per_batch = {id(result._batch): result for result in results}.values()
        if len({result.scale for result in one_per_batch}) > 1:
            return pd.DataFrame([result.means for result in results], index=labels)
        means = np.array([result.mean_array for result in results])
        return pd.DataFrame(means, index=labels, columns=list(results[0].scale.emotions))

    def to_display_parts(self) -> list[DisplayPart]:
        """Format the prediction for display.

        Returns:
            The tables of emotions, appraisals and sources, the reasons, and the notes.
        """
        parts: list[DisplayPart] = [
            self._build_category_table() if self.scale.exclusive else self._build_rating_table()
        ]
        # A theory that gives reasons has many appraisals, of which few are nonzero at once.
        displayed = {
            name: value for name, value in self.appraisals.items() if value or not self.reasons
        }
        if displayed:
            parts.append(self._build_appraisal_table(displayed))
        parts += [*format_reasons(self.reasons), *format_sources(self.sources)]
        return [*parts, *format_notes(self.notes)]

    def _build_appraisal_table(self, values: dict[str, float]) -> TextTable:
        appraisals = [self.glossary.appraisal(name) for name in values]
        header = ["appraisal", "value", "meaning"]
        rows = [
            [appraisal.label, _format_appraisal_value(values[appraisal.name]), appraisal.definition]
            for appraisal in appraisals
        ]
        if not any(appraisal.definition for appraisal in appraisals):
            header, rows = header[:-1], [row[:-1] for row in rows]
        return TextTable("How they appraise it", header, rows, (0, 2))

    def _build_category_table(self) -> TextTable:
        ranked = sorted(self.means.items(), key=lambda pair: -round(pair[1], 9))
        rows = [
            [emotion, f"{probability:.3f}", render_bar(probability)]
            for emotion, probability in ranked
        ]
        header = ["emotion", "probability", ""]
        if drivers := self.drivers:
            header.append("differs from a typical case by")
            cue_shifts = self.cue_shifts
            for (emotion, _), row in zip(ranked, rows, strict=True):
                row.append(
                    self._format_top_drivers(drivers.get(emotion, {}), cue_shifts.get(emotion, 0))
                )
        return TextTable("What an observer would say they feel", header, rows, (0, 2, 3))

    def _build_rating_table(self) -> TextTable:
        drivers, cue_shifts, levels = self.drivers, self.cue_shifts, self.scale.levels
        rows = [
            [emotion, f"{mean:.2f}", render_sparkline(distribution)]
            for (emotion, mean), distribution in zip(
                self.means.items(), self.probabilities, strict=True
            )
        ]
        header = ["emotion", "mean", f"{levels[0]:g} to {levels[-1]:g}"]
        if drivers:
            header.append("differs from a typical case by")
            for emotion, row in zip(self.scale.emotions, rows, strict=True):
                row.append(
                    self._format_top_drivers(drivers.get(emotion, {}), cue_shifts.get(emotion, 0))
                )
        return TextTable("How an observer would rate them", header, rows, (0, 2, 3))

    def _to_appraisal_dict(self, values: list[float]) -> dict[str, float]:
        return dict(zip(self._batch.appraisal_names, values, strict=True))

    def _format_top_drivers(self, drivers: dict[str, float], cue_shift: float) -> str:
        departures = self._to_appraisal_dict(
            self._batch.details.departures[self._case_index].tolist()
        )
        labeled_shifts = [
            (self.glossary.appraisal(name).as_driver(departures[name]), shift)
            for name, shift in drivers.items()
        ]
        labeled_shifts.append(("the cues", cue_shift))
        ranked = sorted(labeled_shifts, key=lambda driver: -abs(driver[1]))[:_MAX_DISPLAYED_DRIVERS]
        min_shift = _MIN_DISPLAYED_DRIVER * self.scale.span
        return ", ".join(
            f"{label} {shift:+.2f}" for label, shift in ranked if abs(shift) >= min_shift
        )


def _format_appraisal_value(value: float) -> str:
    """Format `value` to at most six significant digits, but a large amount of money in full."""
    if abs(value) < 100 and value != round(value, 2):  # The value is not in dollars and cents.
        return f"{value:.3g}"
    return f"{value:,.0f}" if 1e5 <= abs(value) <= 1e15 else f"{value:,.6g}"

"""The `fit_cue` function, which fits a `rated` cue to trials that showed the cue alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from laytheory.core.results.result import Result
from laytheory.core.scale_parsing import DeclaredScale, to_level_indices
from laytheory.cues.rated_cue import MAX_CUE_VALUES, RatedCue, load_built_in_cue
from laytheory.fitting.rating_loader import RatingData, load_emotions, resolve_scale
from laytheory.formulas.design import list_levels, to_category_labels
from laytheory.stats.metrics import compute_histograms
from laytheory.tabular.ratings import Ratings
from laytheory.utils.arrays import Ints
from laytheory.utils.display import DisplayPart, TextTable
from laytheory.utils.errors import InputError
from laytheory.utils.files import StrPath


@dataclass(frozen=True, repr=False, eq=False)
class CueFit(Result):
    """The result of `fit_cue`.

    Attributes:
        cue: The fitted cue.
        trials: The number of trials of each of the cue's values.
        table: The rows that were fitted.
    """

    cue: RatedCue
    trials: Ints
    table: Ratings

    @property
    def tidy(self) -> pd.DataFrame:
        """The rows that were fitted, as a DataFrame."""
        return self.table.to_frame()

    def save(self, path: StrPath) -> None:
        """Write the cue to `path` as JSON."""
        self.cue.save(path)

    def to_records(self) -> list[dict[str, Any]]:
        means = (self.cue.probabilities @ self.cue.scale.values).tolist()
        return [
            {
                "value": value,
                "trials": trial_count,
                **dict(zip(self.cue.scale.emotions, row, strict=True)),
            }
            for value, trial_count, row in zip(
                self.cue.values, self.trials.tolist(), means, strict=True
            )
        ]

    def to_data(self) -> dict[str, Any]:
        understood = self.table.notes
        return {"rows": len(self.table), "values": self.to_records(), "understood": understood}

    def to_display_parts(self) -> list[DisplayPart]:
        emotions = self.cue.scale.emotions
        rows = [
            [
                record["value"],
                f"{record['trials']:,}",
                *(f"{record[emotion]:.2f}" for emotion in emotions),
            ]
            for record in self.to_records()
        ]
        table = TextTable("What each value says alone", ["value", "trials", *emotions], rows)
        return ["\n".join(self.table.notes), table]


def fit_cue(
    data: RatingData,
    cue: str,
    *,
    scale: str | Sequence[float],
    emotions: Sequence[str] | str | None = None,
    situation: str | None = None,
    **options: Any,
) -> CueFit:
    """Estimate the distribution of emotion ratings for each value of a cue.

    Args:
        data: A path, a pandas or Polars DataFrame, or a list of either.
        cue: The column that holds the cue's value on each trial.
        scale: The rating scale, such as `1..9`.
        emotions: The columns of ratings. By default, the columns that are named after emotions.
        situation: A column that is blank on the cue-only trials, if the table has other trials too.
        **options: The fields of `ReadOptions`.

    Returns:
        The fitted cue, with the mean ratings and the number of trials of each value.

    Raises:
        InputError: If the table cannot be read, a rating is outside `scale`, or the cue has too few
            or too many values.
    """
    declared_scale = DeclaredScale.parse(scale)
    table, names, _ = load_emotions(data, emotions, [cue, *filter(None, [situation])], options)
    if situation:
        table = table.drop_rows(~table.get_missing_mask(situation), f"{situation} is not blank")
    table = table.drop_incomplete_rows([cue])
    ratings = np.column_stack([table.get_numbers(name) for name in names])
    rating_scale = resolve_scale(declared_scale, table, names, ratings, is_discrete=False)
    codes, values = encode_stimuli(table, cue)
    counts = compute_histograms(
        codes, to_level_indices(rating_scale, ratings), len(values), len(rating_scale.levels)
    )
    # The face cue's trust is the default, since only `integrate` can estimate this cue's trust.
    rated_cue = replace(
        RatedCue.fit(rating_scale, values, counts), trust=load_built_in_cue("face", None).trust
    )
    return CueFit(rated_cue, np.bincount(codes), table)


def encode_stimuli(table: Ratings, column: str) -> tuple[Ints, list[str]]:
    """Return each row's value index (-1 if blank), and the ordered values of `column`."""
    is_present = ~table.get_missing_mask(column)
    cells = table.get_categories(column)[is_present]
    values = list(list_levels(cells, table.get_levels(column)))
    if not 2 <= len(values) <= MAX_CUE_VALUES:
        raise InputError(
            f"the column has {len(values):,} values, and must have 2 to {MAX_CUE_VALUES}.", column
        )
    code_by_value = {value: index for index, value in enumerate(values)}
    codes = np.full(len(table), -1)
    codes[is_present] = [code_by_value[value] for value in to_category_labels(cells).tolist()]
    return codes, values

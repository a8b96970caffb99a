"""The `describe` function, which computes descriptive statistics of ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from laytheory.core.results.result import Result
from laytheory.fitting.rating_loader import RatingData, load_emotions, split_names
from laytheory.fitting.reports.tables import flatten_factor_levels
from laytheory.formulas.design import list_levels, to_category_labels
from laytheory.stats.pca import PrincipalComponents, compute_principal_components
from laytheory.tabular.ratings import Ratings
from laytheory.utils.arrays import Bools, Floats
from laytheory.utils.display import DisplayPart, TextTable
from laytheory.utils.errors import InputError, format_list
from laytheory.utils.options import format_option

_MAX_DISPLAYED_COMPONENTS = 4
_MAX_CONDITIONS = 5000


@dataclass(frozen=True, repr=False, eq=False)
class Description(Result):
    """Descriptive statistics of ratings. The top emotion and the PCA use complete rows only.

    Attributes:
        ratings: The ratings, of shape `[row, emotion]`, with NaN where missing.
        conditions: The statistics of each emotion at each combination of the columns `by`.
    """

    emotions: list[str]
    ratings: Floats
    understood: list[str]
    by: Sequence[str] = ()
    conditions: Sequence[dict[str, Any]] = ()

    @cached_property
    def complete(self) -> Floats:
        """The rows of `ratings` that have no missing value."""
        return self.ratings[~np.isnan(self.ratings).any(axis=1)]

    @cached_property
    def top(self) -> Bools:
        """A mask of each complete row's highest ratings, of shape `[complete row, emotion]`."""
        return self.complete == self.complete.max(axis=1, keepdims=True)

    @property
    def ties(self) -> int:
        """The number of complete rows in which several emotions share the highest rating."""
        return int((self.top.sum(axis=1) > 1).sum())

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Pearson's r for each pair of emotions, over the rows that have both ratings."""
        return pd.DataFrame(self.ratings, columns=self.emotions).corr()

    @cached_property
    def components(self) -> PrincipalComponents:
        """The principal components of the complete rows."""
        return compute_principal_components(self.complete)

    def to_records(self) -> list[dict[str, Any]]:
        is_untied = self.top.sum(axis=1) == 1
        return [
            {
                "emotion": name,
                "ratings": int(np.isfinite(column).sum()),
                "mean": float(np.nanmean(column)),
                "sd": float(np.nanstd(column, ddof=1)),
                "top_alone": int(is_top[is_untied].sum()),
                "top_tied": int(is_top[~is_untied].sum()),
            }
            for name, column, is_top in zip(self.emotions, self.ratings.T, self.top.T, strict=True)
        ]

    def by_condition(self) -> pd.DataFrame:
        """Return the count, mean and sd of each emotion in each condition."""
        if not self.by:
            raise InputError(
                f"no conditions are defined. Name their columns with {format_option('by')}.",
                option="by",
            )
        return pd.DataFrame(map(flatten_factor_levels, self.conditions))

    def to_data(self) -> dict[str, Any]:
        r = self.correlations.to_numpy()
        return {
            "rows": len(self.ratings),
            "emotions": self.to_records(),
            **({"by": list(self.conditions)} if self.by else {}),
            "ties": self.ties,
            "correlations": np.where(np.isnan(r), None, r).tolist(),  # type: ignore[call-overload]
            "components": {
                "sd": self.components.sd.tolist(),
                "proportion": self.components.proportion.tolist(),
                "loadings": self.components.loadings.T.tolist(),
            },
            "understood": self.understood,
        }

    def to_display_parts(self) -> list[DisplayPart]:
        def format_row(name: str, values: Any) -> list[str]:
            return [name, *("" if np.isnan(value) else f"{value:.2f}" for value in values)]

        summary_rows = [
            [
                *format_row(record["emotion"], [record["mean"], record["sd"]]),
                *(f"{record[key]:,}" for key in ("ratings", "top_alone", "top_tied")),
            ]
            for record in self.to_records()
        ]
        displayed_loadings = self.components.loadings[:, :_MAX_DISPLAYED_COMPONENTS]
        loading_rows = list(map(format_row, self.emotions, displayed_loadings, strict=True))
        loading_rows.append(
            format_row(
                "share of variance", self.components.proportion[: displayed_loadings.shape[1]]
            )
        )
        correlations = self.correlations.to_numpy()
        correlation_rows = list(map(format_row, self.emotions, correlations, strict=True))
        return [
            "\n".join(self.understood),
            TextTable(
                "Ratings",
                ["emotion", "mean", "sd", "ratings", "top alone", "top tied"],
                summary_rows,
            ),
            *([self._build_conditions_table()] if self.by else []),
            f"The top emotion is a tie in {self.ties:,} of {len(self.complete):,} complete rows.",
            TextTable("Correlations", ["", *self.emotions], correlation_rows),
            TextTable(
                "Principal components",
                ["", *(f"PC{index + 1}" for index in range(displayed_loadings.shape[1]))],
                loading_rows,
            ),
        ]

    def _build_conditions_table(self) -> TextTable:
        rows = [
            [
                row["emotion"],
                *row["at"].values(),
                *("" if row[name] is None else f"{row[name]:.2f}" for name in ("mean", "sd")),
                f"{row['ratings']:,}",
            ]
            for row in self.conditions
        ]
        header = ["emotion", *self.by, "mean", "sd", "ratings"]
        return TextTable(
            f"Ratings by {format_list(self.by)}", header, rows, range(1 + len(self.by))
        )


def describe(
    data: RatingData,
    emotions: Sequence[str] | str | None = None,
    *,
    by: Sequence[str] | str = (),
    **options: Any,
) -> Description:
    """Compute the means, correlations, top emotions and principal components of ratings.

    Args:
        data: A path, a pandas or Polars DataFrame, or a list of either.
        emotions: The columns of ratings. By default, the columns that are named after emotions.
        by: Columns whose combinations of values are conditions, each with its own means and sds.
        **options: The fields of `ReadOptions`.

    Returns:
        The descriptive statistics.

    Raises:
        InputError: If the table cannot be read, has no two complete rows that differ, or has too
            many conditions.
    """
    factors = split_names(by if isinstance(by, str) else ",".join(by))
    table, names, ratings = load_emotions(data, emotions, factors, options)
    conditions = _summarize_conditions(table, factors, names, ratings) if factors else []
    description = Description(names, ratings, table.notes, factors, conditions)
    if len(description.complete) < 2 or not np.ptp(description.complete, axis=0).any():
        raise InputError(
            "describe requires two rows that have every rating and that differ. List fewer "
            f"columns in {format_option('emotions')}."
        )
    return description


def _summarize_conditions(
    table: Ratings, factors: list[str], emotions: list[str], ratings: Floats
) -> list[dict[str, Any]]:
    grouped = pd.DataFrame(ratings).groupby(
        [_to_categorical(table, name) for name in factors], observed=True
    )
    if grouped.ngroups > _MAX_CONDITIONS:
        raise InputError(
            f"the columns {format_list(factors)} define {grouped.ngroups:,} conditions, and the "
            f"limit is {_MAX_CONDITIONS:,}. Name fewer columns.",
            "by",
            option="by",
        )
    counts, means, sds = grouped.count(), grouped.mean(), grouped.std()
    cells = counts.index.to_frame().to_numpy().tolist()
    return [
        {
            "emotion": emotion,
            "at": dict(zip(factors, cell, strict=True)),
            "ratings": count,
            "mean": mean if count > 0 else None,
            "sd": sd if count > 1 else None,
        }
        for index, emotion in enumerate(emotions)
        for cell, count, mean, sd in zip(
            cells, counts[index], means[index], sds[index], strict=True
        )
    ]


def _to_categorical(table: Ratings, name: str) -> pd.Categorical:
    """Return the column `name` with ordered categories, and an extra one for blank cells."""
    values, is_blank = table.get_categories(name), table.get_missing_mask(name)
    levels = list_levels(values[~is_blank], table.get_levels(name))
    cells = np.full(len(table), "(blank)", dtype=object)
    cells[~is_blank] = to_category_labels(values[~is_blank])
    return pd.Categorical(cells, list(dict.fromkeys([*levels, "(blank)"])))

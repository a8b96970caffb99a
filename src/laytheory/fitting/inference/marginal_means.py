"""Estimated marginal means, and the contrasts between them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from laytheory.core.results.result import Result, format_notes
from laytheory.fitting.estimates import ResponseFit, to_estimate_records
from laytheory.fitting.fitted_models import FittedModels
from laytheory.fitting.inference.contrasts import (
    NamedContrasts,
    build_pairwise_contrasts,
    parse_named_contrasts,
)
from laytheory.fitting.reports.tables import (
    build_estimates_table,
    flatten_factor_levels,
    format_significant_digits,
)
from laytheory.formulas.reference_grid import ReferenceGrid, build_reference_grid
from laytheory.stats.cumulative import LINK_FUNCTIONS
from laytheory.stats.multiplicity import ADJUSTMENTS, adjust_for_multiplicity
from laytheory.stats.wald import CombinationEstimates
from laytheory.utils.arrays import Floats
from laytheory.utils.display import DisplayPart
from laytheory.utils.errors import (
    InputError,
    format_list,
    format_unknown_name,
    format_value,
    prefix_error_path,
)
from laytheory.utils.options import format_option
from laytheory.utils.text import to_category_label

# Each predictor maps to the value, or the values, at which marginal means are evaluated.
type PredictorValues = Mapping[str, str | float | Sequence[str | float]]

_EXPECTED_VALUE_LABELS = {"ordinal": "mean rating", "binomial": "probability"}
_FACTOR_TOKEN_PATTERN = re.compile(
    r"`([^`]+)`|(?:C|factor)\(\s*([^(),]+?)\s*\)|([^,:*+|`\s][^,:*+|`]*)|(\|)"
)


@dataclass(frozen=True, repr=False, eq=False)
class MarginalMeans(Result):
    """Marginal means, returned by `to_frame()`, and their differences, by `contrasts()`.

    Attributes:
        factors: The factors that the contrasts compare, within each level of the factors `by`.
        expected: The label of the rows' `expected` values, or None for the gaussian family.
        adjustment: The multiplicity adjustment that was applied to the contrasts, or `none`.
    """

    factors: list[str]
    by: list[str]
    level: float
    expected: str | None
    adjustment: str
    mean_rows: list[dict[str, Any]]
    contrast_rows: list[dict[str, Any]]
    notes: list[str]

    @property
    def title(self) -> str:
        return format_list(self.factors) + (f" within {format_list(self.by)}" if self.by else "")

    def to_records(self) -> list[dict[str, Any]]:
        return list(map(flatten_factor_levels, self.mean_rows))

    def contrasts(self) -> pd.DataFrame:
        """Return the estimate, interval and test of each contrast."""
        return pd.DataFrame(map(flatten_factor_levels, self.contrast_rows))

    def to_data(self) -> dict[str, Any]:
        return {"means": self.mean_rows, "contrasts": self.contrast_rows, "notes": self.notes}

    def to_tables(
        self, response: str, headers: Mapping[str, str], digits: int
    ) -> list[DisplayPart]:
        """Return the tables of means and contrasts for `response`.

        Args:
            headers: Replacements for the default column headers.
            digits: The number of significant digits.
        """
        means, contrasts = (
            [row for row in rows if row["response"] == response]
            for rows in (self.mean_rows, self.contrast_rows)
        )
        headers = {"expected": self.expected or "", **headers}
        table_specs = [
            (f"{response}: marginal means of {self.title}", means, [*self.factors, *self.by]),
            (f"{response}: contrasts of {self.title}", contrasts, [*self.by, "contrast"]),
        ]
        return [
            build_estimates_table(title, rows, labels, self.level, headers, digits)
            for title, rows, labels in table_specs
            if rows
        ]

    def to_display_parts(self) -> list[DisplayPart]:
        responses = dict.fromkeys(row["response"] for row in self.mean_rows)
        return [
            *(text_table for name in responses for text_table in self.to_tables(name, {}, 4)),
            *format_notes(self.notes),
        ]


def estimate_marginal_means(
    models: FittedModels,
    request: str,
    contrasts: NamedContrasts | None = None,
    adjust: str | None = None,
    fixed_values: PredictorValues | None = None,
) -> MarginalMeans:
    """Implement `Fit.means`. An empty mapping of `contrasts` requests no contrasts."""
    adjust = adjust or ("tukey" if contrasts is None else "holm")
    if adjust not in ADJUSTMENTS:
        raise InputError(format_unknown_name("adjustment", adjust, ADJUSTMENTS), option="adjust")
    if adjust == "tukey" and contrasts:
        raise InputError(
            "Tukey's method is for all pairs. For named contrasts, use "
            f"{format_option('adjust', 'holm')}.",
            "adjust",
            option="adjust",
        )
    points = {name: _to_list(values) for name, values in (fixed_values or {}).items()}
    level = models.settings.level
    mean_rows, contrast_rows, notes = [], [], []
    with prefix_error_path("means"):
        factors, by = _parse_means_request(request)
        for (response, fit), y in zip(models.named_fits, models.frame.y.T, strict=True):
            grid = build_reference_grid(models.frame, ~np.isnan(y), [*factors, *by], points)
            weights = grid.x.mean(axis=1) @ fit.column_transform  # [cell, coefficient]
            estimates = _estimate_combinations(fit, weights, level, response)
            columns = (
                to_estimate_records(estimates._replace(statistic=None, p=None)),
                _compute_expected_values(models, fit, grid),
            )
            for cell, record, expected in zip(grid.cells, *columns, strict=True):
                mean_rows.append({"response": response, "at": cell, **record, **expected})

            families = _build_contrast_families(grid, factors, by, contrasts)
            for within, (cells, contrast_weights) in families.items():
                differences = np.array(list(contrast_weights.values())) @ weights[cells]
                estimates = adjust_for_multiplicity(
                    _estimate_combinations(fit, differences, level, response),
                    adjust,
                    len(cells),
                    level,
                )
                by_fields = {"at": dict(within)} if by else {}
                for name, record in zip(
                    contrast_weights, to_estimate_records(estimates), strict=True
                ):
                    contrast_rows.append(
                        {"response": response, **by_fields, "contrast": name, **record}
                    )
            notes += _describe_reference_grid(grid, factors)
    contrast_count = max(
        (len(contrast_weights) for _, contrast_weights in families.values()), default=0
    )
    adjustment = adjust if contrast_count > 1 and "p" in contrast_rows[0] else "none"
    if contrast_count > 1:
        notes.append(_describe_adjustment(adjustment, contrast_count))
    return MarginalMeans(
        factors=factors,
        by=by,
        level=level,
        expected=_EXPECTED_VALUE_LABELS.get(models.settings.family),
        adjustment=adjustment,
        mean_rows=mean_rows,
        contrast_rows=contrast_rows,
        notes=[*dict.fromkeys(notes), *_describe_latent_scale(models)],
    )


def _parse_means_request(request: str) -> tuple[list[str], list[str]]:
    """Parse `a, b | c` into the factors to compare, and the factors to condition on."""
    sides: list[list[str]] = [[]]
    for match in _FACTOR_TOKEN_PATTERN.finditer(request):
        if match[4]:
            sides.append([])
        else:
            sides[-1].append(match[1] or match[2] or match[3].strip())
    names = [name for side in sides for name in side]
    if len(sides) > 2 or not all(sides) or len(set(names)) < len(names):
        raise InputError(
            f"{format_value(request)} is not a list of distinct factors, such as 'hope', "
            "'hope, audience' or 'hope | audience'.",
            option="means",
        )
    return sides[0], sides[1] if len(sides) == 2 else []


def _to_list(values: Any) -> list[Any]:
    return [values] if np.ndim(values) == 0 else list(values)


def _estimate_combinations(
    fit: ResponseFit, weights: Floats, level: float, response: str
) -> CombinationEstimates:
    if (np.abs(weights).max(axis=1) <= 1e-12 * np.abs(weights).max()).any():
        raise InputError(
            "the model fixes one of the requested means or differences at 0, so there is nothing "
            "to estimate. Keep the terms that the value depends on in the model.",
            response,
        )
    return fit.inference.estimate_combinations(weights, level)


def _build_contrast_families(
    grid: ReferenceGrid,
    factors: list[str],
    by: list[str],
    contrasts: NamedContrasts | None,
) -> dict[tuple[tuple[str, Any], ...], tuple[list[int], dict[str, Floats]]]:
    """Return, for each level of `by`, its cell indices and each contrast's weights on them."""
    cells_by_level: dict[tuple[tuple[str, Any], ...], list[int]] = {}
    for index, cell in enumerate(grid.cells):
        cells_by_level.setdefault(tuple((name, cell[name]) for name in by), []).append(index)
    first_cells = next(iter(cells_by_level.values()))
    levels = [
        " ".join(to_category_label(grid.cells[index][name]) for name in factors)
        for index in first_cells
    ]
    if contrasts is None:
        contrast_weights = build_pairwise_contrasts(levels)
    else:
        contrast_weights = parse_named_contrasts(contrasts, levels)
    return {
        within: (cells, contrast_weights)
        for within, cells in cells_by_level.items()
        if contrast_weights
    }


def _compute_expected_values(
    models: FittedModels, fit: ResponseFit, grid: ReferenceGrid
) -> list[dict[str, float]]:
    """Return each cell's probability or mean rating, for a rater whose random effects are 0."""
    inference, level = fit.inference, models.settings.level
    link = LINK_FUNCTIONS[models.settings.link]
    if models.settings.is_gaussian:
        return [{} for _ in grid.cells]
    if fit.used_levels is None:
        latent = inference.estimate_combinations(grid.x.mean(axis=1), level)
        columns = [link.cdf(values) for values in (latent.estimate, latent.low, latent.high)]
    else:
        # The mean rating is the top level, minus each step times the probability of being below it.
        steps = np.diff(fit.used_levels)
        bounds = fit.coefficients.estimate[-len(steps) :] - (grid.x @ fit.slopes)[..., None]
        cumulative = link.cdf(bounds)  # [cell, combination, step]
        mean = fit.used_levels[-1] - (cumulative @ steps).mean(axis=1)
        step_densities = link.density(bounds, cumulative) * steps
        slope_gradient = (step_densities.sum(axis=2, keepdims=True) * grid.x[..., 1:]).mean(axis=1)
        linearized = inference.estimate_combinations(
            np.hstack([slope_gradient, -step_densities.mean(axis=1)]), level
        )
        half_width, level_range = linearized.high - linearized.estimate, fit.used_levels[[0, -1]]
        columns = [
            mean,
            np.clip(mean - half_width, *level_range),
            np.clip(mean + half_width, *level_range),
        ]
    names = ("expected", "expected_low", "expected_high")
    return [dict(zip(names, row, strict=True)) for row in np.transpose(columns).tolist()]


def _describe_reference_grid(grid: ReferenceGrid, factors: list[str]) -> list[str]:
    fixed_values = [
        f"{name} = {format_significant_digits(value, 4) if isinstance(value, float) else value}"
        for name, value in grid.fixed_values.items()
    ]
    clauses = []
    if grid.averaged_predictors:
        clauses.append(
            f"the levels of {format_list(grid.averaged_predictors)} are weighted equally"
        )
    if fixed_values:
        clauses.append(f"the model is held at {format_list(fixed_values)}")
    return (
        [f"For the means of {format_list(factors)}, {', and '.join(clauses)}."] if clauses else []
    )


def _describe_adjustment(adjust: str, contrast_count: int) -> str:
    if adjust == "none":
        return "The contrasts are not adjusted for multiple comparisons."
    family = f"for {contrast_count:,} comparisons by {ADJUSTMENTS[adjust]}"
    if adjust in ("holm", "fdr"):
        return (
            f"The contrasts' p-values are adjusted {family}, and their intervals by Bonferroni's."
        )
    return f"The contrasts' p-values and intervals are adjusted {family}."


def _describe_latent_scale(models: FittedModels) -> list[str]:
    settings = models.settings
    if settings.is_gaussian:
        return []
    expected = "mean ratings" if settings.is_ordinal else "probabilities"
    typical_rater_clause = ", and are those of a typical rater, whose random effects are 0"
    return [
        f"Means and contrasts are on the latent {settings.link} scale. The {expected} are on the "
        f"scale of the answers{typical_rater_clause if models.frame.random_blocks else ''}."
    ]

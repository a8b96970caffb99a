"""The `compare` function, which ranks models by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from laytheory.core.results.result import Result, format_notes
from laytheory.core.scale import Scale
from laytheory.core.scale_parsing import DeclaredScale, to_level_indices
from laytheory.fitting.noise_ceiling import estimate_noise_ceiling, find_rater_column
from laytheory.fitting.rating_loader import RatingData, infer_column_roles, load_ratings
from laytheory.fitting.settings import FitSettings
from laytheory.fitting.theory_builder import build_theory
from laytheory.formulas.model_frame import ModelFrame, build_model_frame
from laytheory.formulas.parser import Formula, parse_formula
from laytheory.stats.metrics import ItemRatings, compute_correlation, compute_rmse
from laytheory.stats.ordinal import convert_cdf_to_pmf
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.display import DisplayPart, TextTable
from laytheory.utils.errors import InputError, format_list, prefix_error_path
from laytheory.utils.options import format_option

_ROWS_PER_BATCH = 20_000


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """The held-out `scores` of the models, best first, and the noise `ceiling`."""

    scores: list[dict[str, Any]]
    ceiling: dict[str, float | None]
    understood: list[str]
    notes: list[str]

    def to_records(self) -> list[dict[str, Any]]:
        return self.scores

    def to_data(self) -> dict[str, Any]:
        return {
            "models": self.scores,
            "ceiling": self.ceiling,
            "understood": self.understood,
            "notes": self.notes,
        }

    def to_display_parts(self) -> list[DisplayPart]:
        score_names = ["log_likelihood", "behind", "behind_se", "r", "rmse"]
        rows = [
            [
                row["formula"],
                row["model"],
                *(_format_score(row[name]) if name in row else "" for name in score_names),
            ]
            for row in [*self.scores, {"formula": "noise ceiling", "model": "", **self.ceiling}]
        ]
        header = ["predictors", "model", "log-likelihood", "behind", "se", "item r", "item RMSE"]
        table = TextTable("Held-out scores; the log-likelihood is per rating", header, rows, (0, 1))
        return ["\n".join(self.understood), table, *format_notes(self.notes)]


def _format_score(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def compare(
    data: RatingData,
    formulas: Sequence[str] | str,
    *,
    scale: str | Sequence[float] | None = None,
    by: str,
    families: Sequence[str] = ("gaussian",),
    link: str = "logit",
    item: str | None = None,
    folds: int = 10,
    seed: int = 0,
    **options: Any,
) -> Comparison:
    """Cross-validate every formula in every family, on the rows that all of them can use.

    Args:
        data: A path, a pandas or Polars DataFrame, or a list of either.
        formulas: The formulas to compare. All must have the same responses, in the same order.
        scale: The rating scale, such as `1..9`. It is required unless `families` has `binomial`.
        by: The column, of raters or of items, whose values are held out together.
        families: The families in which each formula is fitted: `gaussian`, `ordinal` or `binomial`.
        link: The link function of the ordinal and binomial families: `logit` or `probit`.
        item: The column of items, whose mean ratings are scored. By default, an item is a
            combination of the predictors' values.
        folds: The number of cross-validation folds.
        seed: The random seed for the folds and the noise ceiling.
        **options: The options for reading the table and computing appraisals, as for `fit`.

    Returns:
        The models' held-out scores, best first, and the noise ceiling.

    Raises:
        InputError: If an option is invalid, or a model cannot be fitted to some fold.
    """
    parsed = _parse_formulas([formulas] if isinstance(formulas, str) else formulas)
    if scale is None and "binomial" not in families:
        raise InputError(
            f"comparing models requires the rating scale. Give {format_option('scale')}, such as "
            "1..9.",
            option="scale",
        )
    declared_scale = DeclaredScale.parse("0..1" if scale is None else scale)
    # Only point estimates are scored, so the small-sample corrections are skipped.
    family_settings = [
        FitSettings(
            family,
            "logit" if family == "gaussian" else link,
            declared_scale=declared_scale,
            test="wald",
        )
        for family in families
    ]
    strictest_settings = max(
        family_settings, key=lambda model: (model.is_binomial, model.is_ordinal)
    )
    predictors = list(
        dict.fromkeys(name for formula in parsed for name in formula.predictor_columns)
    )
    item_columns = [item] if item else predictors
    shared_columns = [
        by,
        *item_columns,
        *predictors,
        *(name for formula in parsed for name in formula.grouping_columns),
    ]
    table = load_ratings(
        data,
        [*parsed[0].columns, *shared_columns],
        options,
        infer_column_roles(parsed, shared_columns),
    ).drop_incomplete_rows(shared_columns)
    frames = [strictest_settings.build_frame(formula, table) for formula in parsed]
    table, y = frames[0].table, frames[0].y
    rating_scale = strictest_settings.resolve_scale(frames[0])
    assert rating_scale is not None

    rng = np.random.default_rng(seed)
    units, unit_names = table.encode_identifiers(by)
    if min(folds, len(unit_names)) < 2:
        raise InputError(
            f"cross-validation requires at least two folds and two values of {by}, but "
            f"{format_option('folds')} is {folds} and {by} has {len(unit_names):,}."
        )
    # Folds are assigned in the order of the sorted names, so they do not depend on the row order.
    name_ranks = np.argsort(np.argsort(unit_names))
    unit_folds = (rng.permutation(len(unit_names)) % folds)[name_ranks]
    row_folds = unit_folds[units]
    item_ids = (
        table.encode_identifiers(*item_columns)[0]
        if item_columns
        else np.zeros(len(y), dtype=np.intp)
    )
    observed = ItemRatings(item_ids, y)
    is_rated = observed.counts > 0

    scores: list[dict[str, Any]] = []
    unit_log_likelihoods = []
    for frame, settings in product(frames, family_settings):
        right_side = frame.formula.text.partition("~")[2].strip()
        with prefix_error_path(f"{right_side}, {settings.title}"):
            means, log_probabilities = _predict_held_out(frame, settings, rating_scale, row_folds)
        predicted = ItemRatings(item_ids, np.where(np.isnan(y), np.nan, means)).means[is_rated]
        unit_log_likelihoods.append(np.bincount(units, log_probabilities))
        scores.append(
            {
                "formula": right_side,
                "model": settings.title,
                "r": float(compute_correlation(predicted, observed.means[is_rated]))
                if _is_correlation_defined(frame, item_ids, observed.means[is_rated])
                else None,
                "rmse": float(compute_rmse(predicted, observed.means[is_rated])),
            }
        )
    rating_counts = np.bincount(units, (~np.isnan(y)).sum(axis=1))
    _add_log_likelihood_scores(scores, unit_log_likelihoods, rating_counts)
    scores.sort(key=lambda score: score["behind"])

    understood = [*table.notes, f"Held out {by} in {row_folds.max() + 1} folds of {len(y):,} rows."]
    notes = []
    if undefined := dict.fromkeys(score["formula"] for score in scores if score["r"] is None):
        notes.append(
            f"Item r is undefined for {format_list(undefined)}: the predictors, or the mean "
            "ratings, are the same for every item."
        )
    groupings = [name for formula in parsed for name in formula.grouping_columns]
    rater = find_rater_column(table, list(dict.fromkeys([by, *groupings])), item_ids)
    raters = table.encode_identifiers(rater)[0] if rater else np.arange(len(y))
    ceiling = estimate_noise_ceiling(y, item_ids, raters, rng)
    if not _has_variance(observed.means[is_rated]):
        ceiling["r"] = None
    if ceiling["rmse"] is None:
        notes.append(
            "Most items have one rater, so there is no noise ceiling. Name the column of items "
            f"with {format_option('item')}."
        )
        return Comparison(scores, ceiling, understood, notes)
    understood.append(
        f"The noise ceiling compares random halves of the values of {rater}."
        if rater
        else "The noise ceiling takes each row to be from a different rater. If raters gave "
        "several ratings, add their column to a formula, as in (1 | rater)."
    )
    if len(np.unique(item_ids * folds + row_folds)) > len(observed.item_ids):
        notes.append(
            "Items recur across folds, so item scores can pass the ceiling. Hold out items too."
        )
    return Comparison(scores, ceiling, understood, notes)


def _parse_formulas(texts: Sequence[str]) -> list[Formula]:
    """Parse the formulas, and require that they share responses that are single trials."""
    formulas = [parse_formula(text) for text in texts]
    if not formulas or len({formula.responses for formula in formulas}) > 1:
        raise InputError(
            "give formulas that all have the same responses, in the same order.", option="formulas"
        )
    if count_responses := [response.name for response in formulas[0].responses if response.counts]:
        raise InputError(
            "compare scores single trials, so it requires one row per trial and not counts. "
            f"To test nested models of counts, use fit with {format_option('against')}.",
            count_responses[0],
        )
    return formulas


def _add_log_likelihood_scores(
    scores: list[dict[str, Any]],
    unit_log_likelihoods: Sequence[NDArray[Any]],
    rating_counts: NDArray[Any],
) -> None:
    """Add each model's log-likelihood per rating, and its deficit to the best model, to `scores`.

    Args:
        unit_log_likelihoods: For each model, the total log-likelihood of each held-out unit.
        rating_counts: The number of ratings in each unit.
    """
    best_totals, total_count = max(unit_log_likelihoods, key=np.sum), rating_counts.sum()
    for score, unit_totals in zip(scores, unit_log_likelihoods, strict=True):
        unit_deficits = best_totals - unit_totals
        deficit = unit_deficits.sum() / total_count
        residuals = unit_deficits - deficit * rating_counts
        total_se = residuals.std(ddof=1) * np.sqrt(len(unit_totals))
        score["log_likelihood"] = float(unit_totals.sum() / total_count)
        score["behind"], score["behind_se"] = float(deficit), float(total_se / total_count)


def _is_correlation_defined(frame: ModelFrame, items: Ints, item_means: Floats) -> bool:
    """Return whether both the item means and the model's predictions of them vary.

    If every item has the same predictors, predictions differ only by which fold was left out,
    which gives a spurious r near -1.
    """
    design_means = ItemRatings(items, frame.x).means
    has_predictions = frame.y.shape[1] > 1 or any(map(_has_variance, design_means.T))
    return has_predictions and _has_variance(item_means)


def _has_variance(values: Floats) -> bool:
    """Return whether `values` differ by more than rounding error."""
    return bool(np.ptp(values) > 1e-9 * max(float(np.abs(values).max()), 1e-3))


def _predict_held_out(
    frame: ModelFrame, settings: FitSettings, scale: Scale, row_folds: Ints
) -> tuple[Floats, Floats]:
    """Return the predicted means, `[row, response]`, and each row's log probability."""
    means, log_probabilities = np.empty(frame.y.shape), np.empty(len(frame.y))
    level_indices = to_level_indices(scale, frame.y)
    for fold in range(row_folds.max() + 1):
        training_frame = build_model_frame(
            frame.formula, frame.table.select_rows(row_folds != fold)
        )
        fits = settings.fit_responses(training_frame, scale)
        theory = build_theory(training_frame, fits, scale, settings.link, fit_correlations=False)
        test_rows = np.flatnonzero(row_folds == fold)
        for rows in np.split(test_rows, range(_ROWS_PER_BATCH, len(test_rows), _ROWS_PER_BATCH)):
            values = {name: column[rows] for name, column in frame.values.items()}
            try:
                probabilities = convert_cdf_to_pmf(
                    theory.compute_cumulative_probabilities(values, len(rows))
                )
            except InputError as error:
                error.source = frame.table.format_location(int(rows[int(error.place[0])]))
                error.place = error.place[1:]
                error.problem += " The value occurs in one fold only, so it cannot be predicted."
                raise
            means[rows] = probabilities @ scale.values
            row_levels = level_indices[rows, :, None]
            likelihoods = np.take_along_axis(probabilities, row_levels, axis=2)[..., 0]
            log_probabilities[rows] = (np.log(likelihoods) * (level_indices[rows] >= 0)).sum(axis=1)
    return means, log_probabilities

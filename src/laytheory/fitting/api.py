"""The `fit` function, which fits a regression to every response of a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from laytheory.core.scale_parsing import DeclaredScale
from laytheory.fitting.fitted_models import FittedModels
from laytheory.fitting.groupings import describe_predictor_variation, find_rater_grouping
from laytheory.fitting.inference.contrasts import NamedContrasts
from laytheory.fitting.inference.marginal_means import PredictorValues
from laytheory.fitting.rating_loader import RatingData, infer_column_roles, load_ratings
from laytheory.fitting.result import Fit
from laytheory.fitting.settings import FitSettings
from laytheory.formulas.parser import parse_formula, parse_with_default_responses
from laytheory.stats.metrics import MAX_BOOTSTRAP_DRAWS, MIN_BOOTSTRAP_DRAWS
from laytheory.utils.errors import InputError, format_list, format_value
from laytheory.utils.options import format_option


def fit(
    data: RatingData,
    formula: str,
    *,
    family: str = "gaussian",
    link: str = "logit",
    method: str = "reml",
    scale: str | Sequence[float] | None = None,
    level: float = 0.95,
    test: str = "satterthwaite",
    priors: Mapping[str, str] | None = None,
    select: bool = False,
    bootstrap: int = 0,
    rater: str | None = None,
    seed: int = 0,
    coding: str = "treatment",
    means: str | Sequence[str] = (),
    contrasts: NamedContrasts | None = None,
    adjust: str | None = None,
    at: PredictorValues | None = None,
    against: str | None = None,
    **options: Any,
) -> Fit:
    """Fit one model to each response of an R-style formula.

    Args:
        data: A path, a pandas or Polars DataFrame, or a list of either.
        formula: The model, such as `happy + sad ~ win * mood + (1 + win | rater)`.
        family: The response distribution: `gaussian`, `ordinal` or `binomial`.
        link: The link function of the ordinal and binomial families: `logit` or `probit`.
        method: The estimation method of the gaussian family: `reml`, `ml` or `bayes`. For the other
            families, `laplace` uses Laplace's approximation even where quadrature is possible.
        scale: The rating scale, such as `1..9`. An ordinal model requires it, as does `Fit.theory`.
        level: The probability mass of the intervals.
        test: `satterthwaite` gives t and F tests that allow for the estimated variances. `wald`
            gives the asymptotic z and chi-squared tests of R's `glmer` and `clmm`.
        priors: The priors for `bayes`, such as `{"slopes": "normal(0, 10)", "sigma":
            "exponential(1)"}`.
        select: Whether to drop terms by backward selection until each has p <= 0.05.
        bootstrap: The number of bootstrap samples for standard errors and intervals, or 0 for none.
        rater: For a Gaussian bootstrap, the column whose residuals are resampled together. The
            default is the grouping whose name identifies raters, or else the first grouping.
        seed: The random seed of the bootstrap.
        coding: `treatment` or `sum`, for the factors whose coding the formula does not specify.
        means: The factors whose marginal means and contrasts are added to the result. Each element
            is passed to `Fit.means`.
        contrasts: Named contrasts between the levels of `means`, as for `Fit.means`.
        adjust: The adjustment for multiple comparisons, as for `Fit.means`.
        at: The predictor values at which the means are evaluated, as for `Fit.means`.
        against: A nested formula, whose likelihood-ratio test is added to the result.
        **options: The fields of `ReadOptions`, and the source of any appraisals in the formula:
            either `wheel`, a mapping of the column arguments of `add_appraisals`, or `theory`,
            `situation` and `scenario`.

    Returns:
        The fitted models, with any requested means and test.

    Raises:
        InputError: If an option is invalid, or the data and model cannot give a meaningful fit.
    """
    declared_scale = None if scale is None else DeclaredScale.parse(scale)
    settings = FitSettings(family, link, method, declared_scale, level, priors or {}, select, test)
    parsed_formula = parse_formula(formula, coding)
    nested_formulas = (
        [] if against is None else [parse_with_default_responses(parsed_formula, against)]
    )
    means_requests = [means] if isinstance(means, str) else list(means)
    _validate_means_options(means_requests, contrasts, adjust, at)
    groupings = {term.name: term.grouping for term in parsed_formula.random_terms}
    default_rater = find_rater_grouping(list(groupings)) or next(iter(groupings), "")
    rater_columns = [rater] if rater else list(groupings.get(default_rater, ()))
    _validate_bootstrap_options(settings, bootstrap, rater, rater_columns)

    columns = [
        name
        for model_formula in (parsed_formula, *nested_formulas)
        for name in model_formula.columns
    ]
    table = load_ratings(
        data,
        [*columns, *rater_columns],
        options,
        infer_column_roles([parsed_formula, *nested_formulas], rater_columns),
    )
    frame = settings.build_frame(
        parsed_formula, table.drop_incomplete_rows([rater] if rater else [])
    )
    frame = replace(frame, table=frame.table.append_notes(*describe_predictor_variation(frame)))
    rating_scale = settings.resolve_scale(frame)
    fits = settings.fit_responses(frame, rating_scale)
    notes = []
    if bootstrap:
        # This import is deferred because it loads the fitted theories.
        from laytheory.fitting.inference.bootstrap import bootstrap_models

        rater_ids = (
            frame.table.encode_identifiers(*rater_columns)[0] if settings.is_gaussian else None
        )
        models = FittedModels(frame, settings, rating_scale, fits)
        fits = bootstrap_models(models, rater_ids, bootstrap, np.random.default_rng(seed))
        resampled_groupings = dict.fromkeys([":".join(rater_columns), *groupings])
        notes.append(
            f"Errors and intervals are from {bootstrap:,} resamples of "
            f"{format_list(resampled_groupings)}."
        )
    result = Fit(frame, settings, rating_scale, fits, notes)
    return replace(
        result,
        added_means=[result.means(request, contrasts, adjust, at) for request in means_requests],
        added_test=None if against is None else result.against(against),
    )


def _validate_means_options(
    means_requests: Sequence[str],
    contrasts: NamedContrasts | None,
    adjust: str | None,
    at: PredictorValues | None,
) -> None:
    if (contrasts or adjust or at) and not means_requests:
        dependent_option = (
            format_option("adjust", adjust)
            if adjust
            else format_option("contrasts" if contrasts else "at")
        )
        raise InputError(
            f"{dependent_option} requires {format_option('means')}, the factor whose levels are "
            "compared.",
            option="means",
        )
    if contrasts and len(means_requests) > 1:
        raise InputError(
            f"{format_option('contrasts')} refers to the levels of one factor, so it requires one "
            f"value of {format_option('means')}, not {format_value(means_requests)}.",
            option="contrasts",
        )


def _validate_bootstrap_options(
    settings: FitSettings, draw_count: int, rater: str | None, rater_columns: Sequence[str]
) -> None:
    if draw_count and (settings.select or (settings.is_gaussian and not settings.is_reml)):
        conflicting_option = (
            format_option("select", True)
            if settings.select
            else format_option("method", settings.method)
        )
        raise InputError(
            f"{format_option('bootstrap')} cannot be combined with {conflicting_option}.",
            option="bootstrap",
        )
    if draw_count and not MIN_BOOTSTRAP_DRAWS <= draw_count <= MAX_BOOTSTRAP_DRAWS:
        raise InputError(
            f"{format_option('bootstrap')} takes {MIN_BOOTSTRAP_DRAWS} to "
            f"{MAX_BOOTSTRAP_DRAWS:,} draws, not {format_value(draw_count)}.",
            option="bootstrap",
        )
    if draw_count and not rater_columns:
        raise InputError(
            f"{format_option('bootstrap')} requires a grouping to resample. Add a random term to "
            f"the formula, or give {format_option('rater')}.",
            option="bootstrap",
        )
    if rater and not settings.is_gaussian:
        raise InputError(
            f"{format_option('rater', rater)} requires the gaussian family. The {settings.family} "
            f"family's bootstrap simulates the formula's random effects, so write (1 | {rater}) in "
            "the formula.",
            option="rater",
        )
    if rater and not draw_count:
        raise InputError(
            f"{format_option('rater', rater)} requires {format_option('bootstrap')}. For random "
            f"effects of the raters, write (1 | {rater}) in the formula.",
            option="rater",
        )

"""Ordinal and binomial models by maximum likelihood. A binary response has two levels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.special import gammaln

from laytheory.core.scale import Scale
from laytheory.core.scale_parsing import to_level_indices
from laytheory.fitting.estimates import ResponseFit
from laytheory.fitting.response_groups import ResponseGroup, expand_counts
from laytheory.fitting.variance_components import check_variance_components
from laytheory.formulas.design import INTERCEPT
from laytheory.stats.cumulative import (
    LINK_FUNCTIONS,
    OUTER_THRESHOLD,
    CumulativeFit,
    CumulativeModel,
    UnboundedLikelihoodError,
)
from laytheory.stats.mixed.effects import RandomEffects
from laytheory.stats.mixed.small_sample import correct_for_small_samples
from laytheory.stats.wald import WaldInference
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.errors import InputError, format_list, prefix_error_path

# This sd is on the link scale. Above it, most groups give the same response on every trial.
_MAX_RELIABLE_LAPLACE_SD = 4.0


def fit_ordinal_responses(
    response_group: ResponseGroup,
    level: float,
    scale: Scale,
    link: str,
    use_laplace: bool,
    test: str,
) -> Iterator[ResponseFit]:
    """Yield the cumulative link model of each response, with thresholds for all of `scale`."""
    names = response_group.frame.design.names
    if names[0] != INTERCEPT:
        raise InputError(
            "an ordinal model's thresholds are its intercept. Remove the 0 or -1 from the formula."
        )
    for response, ratings in zip(response_group.names, response_group.y.T, strict=True):
        used_indices, y = np.unique(to_level_indices(scale, ratings), return_inverse=True)
        model, effects = _build_model(response_group.x, y, response_group.effects, None, True, link)
        with prefix_error_path(response):
            fit = _fit_or_raise_separation_error(model, effects, names[1:], use_laplace)
            inference = _infer_coefficients(model, effects, fit, test)

        # At the maximum, an unused level has zero width and does not affect the other thresholds.
        threshold_count = model.threshold_count
        bounds = np.concatenate(
            [[-OUTER_THRESHOLD], fit.estimates[:threshold_count], [OUTER_THRESHOLD]]
        )
        thresholds = bounds[
            np.searchsorted(used_indices, np.arange(len(scale.levels) - 1), side="right")
        ]
        terms = [*names[1:], *(f"{a:g}|{b:g}" for a, b in pairwise(scale.values[used_indices]))]
        column_transform = np.eye(len(names), len(terms), -1)
        column_transform[0, -threshold_count:] = -1 / threshold_count
        response_fit = _build_response_fit(response_group, fit, inference, terms, level)
        notes = list(response_fit.notes)
        if unused_levels := [
            f"{value:g}" for index, value in enumerate(scale.levels) if index not in used_indices
        ]:
            notes.insert(0, f"nobody gave the rating {format_list(unused_levels)}.")
        yield replace(
            response_fit,
            column_transform=column_transform,
            ml_covariance=np.roll(fit.covariance, -threshold_count, axis=(0, 1)),
            slopes=np.append(0, fit.estimates[threshold_count:]),
            thresholds=thresholds,
            used_levels=scale.values[used_indices],
            notes=notes,
        )


def fit_binomial_responses(
    response_group: ResponseGroup, level: float, link: str, use_laplace: bool, test: str
) -> Iterator[ResponseFit]:
    """Yield the binomial model of each response, which holds single trials or counts."""
    names = response_group.frame.design.names
    for response, choices in zip(response_group.names, response_group.y.T, strict=True):
        model, effects = _build_model(
            response_group.x, choices, response_group.effects, response_group.trials, False, link
        )
        with prefix_error_path(response):
            fit = _fit_or_raise_separation_error(model, effects, names, use_laplace)
            inference = _infer_coefficients(model, effects, fit, test)
        response_fit = _build_response_fit(response_group, fit, inference, names, level)
        if response_group.trials is not None and model.counts is not None:
            # The binomial coefficients make the log-likelihood that of the counts, as in R.
            constant = gammaln(response_group.trials + 1).sum() - gammaln(model.counts + 1).sum()
            response_fit = replace(
                response_fit, log_likelihood=fit.log_likelihood + float(constant)
            )
        terms = zip(response_group.effects, fit.random_covariances, strict=True)
        variance = sum(np.vecdot(term.z @ covariance, term.z).mean() for term, covariance in terms)
        if use_laplace and variance > _MAX_RELIABLE_LAPLACE_SD**2:
            note = (
                "the random effects are so large that most groups always choose alike. Laplace's "
                "approximation is poor there, so treat the estimates and p-values as rough."
            )
            response_fit = replace(response_fit, notes=[*response_fit.notes, note])
        yield response_fit


def fit_simulated_study(
    x: Floats,
    y: Floats,
    effects: Sequence[RandomEffects],
    trials: Floats | None,
    is_ordinal: bool,
    link: str,
    use_laplace: bool,
    test: str,
) -> WaldInference | None:
    """Return inference on the slopes and then any thresholds, or None if there is no estimate.

    Args:
        y: Each row's level index, or its proportion of successes in `trials[row]`.
    """
    if trials is None:
        used_levels, indices = np.unique(y, return_inverse=True)
        has_both_outcomes, y = len(used_levels) > 1, indices.astype(float)
    else:
        has_both_outcomes = bool(y.max() > 0 and y.min() < 1)
    if not has_both_outcomes:
        return None
    model, effects = _build_model(x, y, effects, trials, is_ordinal, link)
    try:
        return _infer_coefficients(
            model, effects, maximize_likelihood(model, effects, use_laplace), test
        )
    except UnboundedLikelihoodError, InputError:
        return None


def _build_model(
    x: Floats,
    y: Floats | Ints,
    effects: Sequence[RandomEffects],
    trials: Floats | None,
    is_ordinal: bool,
    link: str,
) -> tuple[CumulativeModel, Sequence[RandomEffects]]:
    """Return the model, and the random effects of its rows. Thresholds replace the intercept."""
    counts = None
    if trials is not None:
        x, y, effects, counts = expand_counts(x, np.asarray(y, dtype=float), effects, trials)
    predictors = x[:, 1:] if is_ordinal else x
    model = CumulativeModel(predictors, y.astype(np.intp), LINK_FUNCTIONS[link], is_ordinal, counts)
    return model, effects


def _infer_coefficients(
    model: CumulativeModel, effects: Sequence[RandomEffects], fit: CumulativeFit, test: str
) -> WaldInference:
    """Return the inference that `test` names, with the slopes first and the thresholds last."""
    inference = WaldInference(fit.estimates, fit.covariance)
    if effects and test == "satterthwaite":
        inference = correct_for_small_samples(model, effects, fit)
    return WaldInference(
        np.roll(inference.coefficients, -model.threshold_count),
        np.roll(inference.covariance, -model.threshold_count, axis=(0, 1)),
        None
        if inference.covariance_derivatives is None
        else np.roll(inference.covariance_derivatives, -model.threshold_count, axis=(1, 2)),
    )


def can_use_quadrature(effects: Sequence[RandomEffects]) -> bool:
    """Return whether `effects` is at most one random intercept, as quadrature requires."""
    return len(effects) <= 1 and all(term.width == 1 and (term.z == 1).all() for term in effects)


def maximize_likelihood(
    model: CumulativeModel, effects: Sequence[RandomEffects], use_laplace: bool
) -> CumulativeFit:
    """Fit `model` by Laplace's approximation if `use_laplace`, and otherwise by quadrature."""
    # These imports are deferred so that a Gaussian fit does not load SciPy's sparse matrices.
    from laytheory.stats.mixed.laplace import fit_by_laplace
    from laytheory.stats.mixed.quadrature import fit_by_quadrature

    if use_laplace:
        return fit_by_laplace(model, effects)
    return fit_by_quadrature(model, effects[0].codes if effects else None)


def _fit_or_raise_separation_error(
    model: CumulativeModel,
    effects: Sequence[RandomEffects],
    names: Sequence[str],
    use_laplace: bool,
) -> CumulativeFit:
    try:
        return maximize_likelihood(model, effects, use_laplace)
    except UnboundedLikelihoodError as error:
        cause = "the ratings hardly vary within any group"
        if error.term_index is not None:
            cause = f"{names[error.term_index]} separates the ratings completely"
        raise InputError(
            f"{cause}, so the model has no finite estimate. "
            "Remove that term, merge rare categories, or use the gaussian family."
        ) from None


def _build_response_fit(
    response_group: ResponseGroup,
    fit: CumulativeFit,
    inference: WaldInference,
    terms: Sequence[str],
    level: float,
) -> ResponseFit:
    """Return the estimates as for a binomial model, with `inference` in the order of `terms`."""
    components = check_variance_components(response_group, fit.random_covariances, 1.0, fit.is_flat)
    return ResponseFit(
        rating_count=len(response_group.y),
        terms=terms,
        coefficients=inference.estimate_combinations(np.eye(len(terms)), level),
        inference=inference,
        column_transform=np.eye(len(terms)),
        slopes=inference.coefficients,
        covariances=components.covariances,
        modes=response_group.expand_modes(fit.modes),
        thresholds=np.zeros(1),
        log_likelihood=fit.log_likelihood,
        ml_covariance=fit.covariance,
        has_identified_variances=components.are_identified,
        notes=components.notes,
    )

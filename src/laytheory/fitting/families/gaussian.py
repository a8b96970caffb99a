"""Gaussian models, fitted by restricted or ordinary maximum likelihood."""

from collections.abc import Iterator, Sequence

import numpy as np

from laytheory.fitting.estimates import ResponseFit
from laytheory.fitting.response_groups import ResponseGroup
from laytheory.fitting.variance_components import check_variance_components
from laytheory.formulas.term_coding import format_term
from laytheory.stats.mixed.model import MixedModel
from laytheory.stats.mixed.reml import MixedFit
from laytheory.stats.mixed.selection import select_backward
from laytheory.stats.newton import NOT_CONVERGED_MESSAGE
from laytheory.utils.errors import InputError, format_list, prefix_error_path


def fit_gaussian(
    response_group: ResponseGroup, level: float, is_restricted: bool, test: str
) -> Iterator[ResponseFit]:
    """Yield the fit of each response, by REML if `is_restricted` and otherwise by ML."""
    return _fit_columns(
        response_group, range(response_group.x.shape[1]), level, is_restricted, test, []
    )


def fit_with_backward_selection(
    response_group: ResponseGroup, level: float
) -> Iterator[ResponseFit]:
    """Yield the REML fit of each response, after backward selection of its fixed terms."""
    terms = response_group.frame.terms
    for index, name in enumerate(response_group.names):
        with prefix_error_path(name):
            selected_terms = select_backward(
                response_group.x, response_group.y[:, index], response_group.effects, terms
            )
        dropped = (
            format_list(format_term(term) for term in terms if term not in selected_terms)
            or "nothing"
        )
        columns = [column for term in selected_terms for column in terms[term]]
        notes = [f"selection dropped {dropped}. The p-values do not allow for selection."]
        yield from _fit_columns(
            response_group.select_response(index), columns, level, True, "satterthwaite", notes
        )


def _fit_columns(
    response_group: ResponseGroup,
    columns: Sequence[int],
    level: float,
    is_restricted: bool,
    test: str,
    notes: list[str],
) -> Iterator[ResponseFit]:
    """Yield the fit of each response, using only the given `columns` of the design."""
    fit = MixedFit(
        MixedModel(response_group.x[:, columns], response_group.y, response_group.effects),
        is_restricted,
    )
    if not fit.converged.all():
        raise InputError(NOT_CONVERGED_MESSAGE, response_group.names[int(fit.converged.argmin())])
    names = [response_group.frame.design.names[column] for column in columns]
    column_transform = np.eye(response_group.x.shape[1])[:, columns]
    covariances, modes, is_flat = fit.random_covariances, fit.compute_modes(), fit.is_flat
    for index, inference in enumerate(fit.infer_coefficients(test)):
        residual_sd = float(fit.residual_sd[index])
        components = check_variance_components(
            response_group,
            [covariance[index] for covariance in covariances],
            residual_sd,
            is_flat[index],
        )
        yield ResponseFit(
            rating_count=len(response_group.y),
            terms=names,
            coefficients=inference.estimate_combinations(np.eye(len(names)), level),
            inference=inference,
            column_transform=column_transform,
            slopes=column_transform @ inference.coefficients,
            covariances=components.covariances,
            modes=response_group.expand_modes([mode[index] for mode in modes]),
            residual_sd=residual_sd,
            log_likelihood=float(-fit.deviance[index] / 2),
            has_identified_variances=components.are_identified,
            notes=[*notes, *components.notes],
        )

"""Small-sample inference for cumulative link models with random effects.

Maximum likelihood underestimates a variance that few groups inform, and a Wald test treats that
variance as known. Both errors are corrected on the working model: the Gaussian mixed model whose
log-likelihood is the quadratic expansion of the conditional log-likelihood at the fitted modes.
The working model is fitted by maximum likelihood and by REML. The difference between the two
covariance matrices of the coefficients is added to the fit's own covariance matrix, and the REML
fit supplies Satterthwaite's degrees of freedom.
"""

from collections.abc import Sequence

import numpy as np

from laytheory.stats.cumulative import CumulativeFit, CumulativeModel
from laytheory.stats.mixed.effects import RandomEffects
from laytheory.stats.mixed.system import SystemFactorization
from laytheory.stats.mixed.variances import VarianceParameterization
from laytheory.stats.newton import (
    NOT_CONVERGED_MESSAGE,
    ObjectiveEvaluation,
    compute_error_axes,
    minimize_objective,
)
from laytheory.stats.wald import WaldInference
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.errors import InputError

# These are the indices of the working model's two fits in the batch of problems.
_ML, _REML = 0, 1


def correct_for_small_samples(
    model: CumulativeModel, effects: Sequence[RandomEffects], fit: CumulativeFit
) -> WaldInference:
    """Return the estimates with a corrected covariance matrix and finite degrees of freedom."""
    working_model = _WorkingModel(model, effects, fit)
    points, evaluation, converged = minimize_objective(
        working_model, np.tile(working_model.initial_point, (2, 1)), batch_size=2
    )
    if not converged.all():
        raise InputError(NOT_CONVERGED_MESSAGE)
    whitening, scores = evaluation.extras
    roots = whitening @ model.term_transform.T

    # The correction may only add variance. It is clipped in coordinates where the ML fit's
    # covariance is the identity, so the result does not depend on the coding of the predictors.
    ratio = whitening[_REML] @ np.linalg.inv(whitening[_ML])
    inflation, axes = np.linalg.eigh(ratio.T @ ratio)
    correction_root = (axes * np.sqrt(np.maximum(inflation - 1, 0))).T @ roots[_ML]
    covariance = fit.covariance + correction_root.T @ correction_root

    # `relative` has the relative derivatives of the REML covariance, [direction, term, term].
    repeated_points = np.tile(points[_REML], (model.parameter_count, 1))
    derivatives = working_model.variances.compute_covariance_derivatives(
        repeated_points, scores[_REML]
    ).swapaxes(0, 1)
    error_axes = compute_error_axes(evaluation.hessian[_REML])
    relative = np.einsum("kd,kij->dij", error_axes, derivatives @ scores[_REML].T)
    # The last direction limits the degrees of freedom to those of the residuals.
    residual_df = max(model.observation_count - model.parameter_count, 1)
    covariance_derivatives = [
        *(roots[_REML].T @ relative @ roots[_REML]),
        covariance * np.sqrt(2 / residual_df),
    ]
    return WaldInference(fit.estimates, covariance, np.array(covariance_derivatives))


class _WorkingModel:
    """The deviance of the working model, whose residual variance is fixed at 1.

    Its columns are the cumulative model's parameters, followed by the working response.
    """

    def __init__(
        self, model: CumulativeModel, effects: Sequence[RandomEffects], fit: CumulativeFit
    ) -> None:
        self.variances = VarianceParameterization(effects, len(model.y))
        system = self.variances.system
        offset: Floats = np.zeros(len(model.y))
        for term, modes in zip(effects, fit.modes, strict=True):
            offset += np.vecdot(term.z, modes[term.codes])
        upper, lower = model.compute_bounds(np.linalg.solve(model.term_transform, fit.estimates))
        likelihood = model.compute_likelihood(upper - offset, lower - offset)
        information, score_derivatives = model.compute_information(likelihood)
        gradient = (
            likelihood.d_upper @ model.bound_designs[0]
            + likelihood.d_lower @ model.bound_designs[1]
        )

        self._gram = system.compute_gram(likelihood.weight)
        response_products: Floats = gradient - score_derivatives @ offset
        self._cross_products = np.concatenate([information, response_products[:, None]], axis=1)
        self._by_effect = system.sum_by_effect(
            np.vstack([-score_derivatives, likelihood.score + likelihood.weight * offset])
        )
        self.initial_point = self.variances.compute_initial_point(
            fit.random_covariances, 1 / float(likelihood.weight.mean())
        )

    def __call__(self, points: Floats, problems: Ints) -> ObjectiveEvaluation:
        """Evaluate the deviance. The extras are the whitening matrix and the parameters' scores."""
        variances, gram = self.variances, self._gram
        roots = variances.compute_roots(points)
        by_effect = np.tile(self._by_effect, (len(points), 1, 1))
        try:
            factor = SystemFactorization(gram, roots, len(points))
            effects = factor.solve(by_effect)
            explained = by_effect @ effects.mT
            marginal = self._cross_products - explained[:, :-1]
            cholesky = np.linalg.cholesky(marginal[..., :-1])
        except np.linalg.LinAlgError:
            raise InputError(NOT_CONVERGED_MESSAGE) from None
        whitening = np.linalg.inv(cholesky)
        step = (whitening @ marginal[..., -1:]).mT
        is_restricted = problems == _REML
        value = factor.log_det - explained[:, -1, -1] - (step**2).sum(axis=(1, 2))
        value += 2 * is_restricted * np.log(np.diagonal(cholesky, 0, 1, 2)).sum(axis=1)

        unwhitened = by_effect - gram.multiply_vectors(effects)
        scores = whitening @ unwhitened[:, :-1]
        residual_scores = unwhitened[:, -1:] - step @ scores
        columns = np.concatenate([scores * is_restricted[:, None, None], residual_scores], axis=1)
        decreases = variances.compute_bilinear_gradients(roots, columns, columns)
        root_gradients = [
            a - b for a, b in zip(factor.compute_root_gradients(), decreases, strict=True)
        ]
        gradient, chain_hessian = variances.apply_chain_rule(points, root_gradients)

        derivatives = variances.compute_covariance_derivatives(points, residual_scores[:, 0])
        collected, projected = gram.multiply_vectors(derivatives), derivatives @ scores.mT
        information = (
            collected @ (derivatives - factor.solve(collected)).mT - projected @ projected.mT
        )
        return ObjectiveEvaluation(
            value, gradient, information + chain_hessian, (whitening, scores)
        )

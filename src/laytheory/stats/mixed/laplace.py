"""Cumulative link models with any random effects, by Laplace's approximation.

With b for the effects' joint mode, and W for the likelihood's weights there, the deviance is

    -2 log p(ratings | b) + b' (L L')^-1 b + log |I + L' Z'WZ L|.

The gradient is exact. It includes the dependence of W on the parameters, both directly and
through b.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from laytheory.stats.cumulative import (
    CumulativeFit,
    CumulativeModel,
    IntervalLikelihood,
    UnboundedLikelihoodError,
)
from laytheory.stats.mixed.effects import RandomEffects
from laytheory.stats.mixed.quadrature import fit_by_quadrature
from laytheory.stats.mixed.system import SystemFactorization
from laytheory.stats.mixed.variances import VarianceParameterization
from laytheory.stats.newton import (
    FLAT_CURVATURE_THRESHOLD,
    NOT_CONVERGED_MESSAGE,
    ObjectiveEvaluation,
    minimize_objective,
)
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.errors import InputError

_MAX_ITERATIONS = 60
# The standard errors come from finite differences of the gradient, so the mode must be precise.
_MODE_TOLERANCE = 1e-9
_MAX_UNCHECKED_STEP = 1e-3
# This sd is on the link scale. Above it, the groups alone determine the ratings.
_MAX_RANDOM_SD = 30.0


def fit_by_laplace(model: CumulativeModel, effects: Sequence[RandomEffects]) -> CumulativeFit:
    """Fit `model` with any random `effects`, by maximizing Laplace's approximation."""
    deviance = _LaplaceDeviance(model, VarianceParameterization(effects, len(model.y)))
    # The fit without random effects also finds any predictor that separates the ratings.
    pooled_point = np.linalg.solve(model.term_transform, fit_by_quadrature(model, None).estimates)
    points, evaluation, converged = minimize_objective(
        deviance, deviance.compute_initial_point(pooled_point), batch_size=1
    )
    if deviance.compute_random_variance(points) > _MAX_RANDOM_SD**2:
        raise UnboundedLikelihoodError(None)

    # The Schur complement discounts the coefficients' information for the variances' uncertainty.
    parameter_count, information = model.parameter_count, evaluation.hessian[0] / 2
    eigenvalues, axes = np.linalg.eigh(information[parameter_count:, parameter_count:])
    is_flat = eigenvalues < FLAT_CURVATURE_THRESHOLD / 2
    cross_terms = (
        information[:parameter_count, parameter_count:]
        @ axes[:, ~is_flat]
        / np.sqrt(eigenvalues[~is_flat])
    )
    marginal_information = (
        information[:parameter_count, :parameter_count] - cross_terms @ cross_terms.T
    )
    if not converged[0] or np.linalg.eigvalsh(marginal_information)[0] <= 0:
        raise InputError(NOT_CONVERGED_MESSAGE)
    variances = deviance.variances
    return CumulativeFit(
        estimates=model.term_transform @ points[0, :parameter_count],
        covariance=model.term_transform
        @ np.linalg.solve(marginal_information, model.term_transform.T),
        random_covariances=[
            covariance[0]
            for covariance in variances.compute_covariances(points[:, parameter_count:])
        ],
        modes=variances.to_term_modes(evaluation.extras[0][0]),
        log_likelihood=float(-evaluation.value[0] / 2),
        is_flat=bool(is_flat.any()),
    )


class _ConditionalMode(NamedTuple):
    """The mode b of the effects, of shape `[position]`, with `scores` such that b = L L' scores."""

    effects: Floats
    scores: Floats
    likelihood: IntervalLikelihood
    factor: SystemFactorization


class _LaplaceDeviance:
    """The deviance as an `Objective` for one problem, over model and variance parameters."""

    def __init__(self, model: CumulativeModel, variances: VarianceParameterization) -> None:
        self._model, self.variances, self._system = model, variances, variances.system
        # Each search for the mode starts from the mode at the best point so far.
        self._best_effects: Floats = np.zeros(self._system.size)
        self._best_value = np.inf

    def compute_initial_point(self, pooled_point: Floats) -> Floats:
        """Return a starting point, `[1, parameter]`, from the fit without random effects."""
        likelihood = self._model.compute_likelihood(*self._model.compute_bounds(pooled_point))
        information = np.array([(likelihood.score**2 / likelihood.counts).mean()])
        relative_points = self.variances.estimate_by_moments(
            self._system.sum_by_effect(likelihood.score[None]), information
        )
        variance_points = np.arcsinh(np.sinh(relative_points) / np.sqrt(information))
        point = np.hstack([pooled_point[None], variance_points])
        # Random effects attenuate the pooled slopes, by about the ratio of the latent sds.
        noise_variance = (self._model.link.quantile(np.array(0.84))) ** 2
        point[0, : len(pooled_point)] *= np.sqrt(
            1 + self.compute_random_variance(point) / noise_variance
        )
        return point

    def compute_random_variance(self, points: Floats) -> float:
        """Return the variance of the sum of a row's random effects, averaged over rows."""
        roots = self.variances.compute_roots(points[:, self._model.parameter_count :])
        terms = zip(roots, self.variances.effects, strict=True)
        return float(
            sum((root**2).sum() * effects.group_count for root, effects in terms)
            / len(self._model.y)
        )

    def __call__(self, points: Floats, _: Ints) -> ObjectiveEvaluation:
        parameter_count = self._model.parameter_count
        variance_points = points[:, parameter_count:]
        roots = self.variances.compute_roots(variance_points)
        mode = (
            self._find_mode(points[0], roots)
            if self._model.has_ordered_thresholds(points[0])
            else None
        )
        if mode is None:
            return ObjectiveEvaluation(
                value=np.array([np.inf]),
                gradient=np.zeros(points.shape),
                hessian=np.eye(points.size)[None],
                extras=(self._best_effects[None].copy(),),
            )
        value = (
            _compute_penalized_deviance(mode.likelihood, mode.effects, mode.scores)
            + mode.factor.log_det
        )
        if value[0] < self._best_value:
            self._best_value, self._best_effects = value[0], mode.effects

        model_gradient, root_gradients = self._compute_gradients(mode, roots)
        variance_gradient, chain_hessian = self.variances.apply_chain_rule(
            variance_points, root_gradients
        )
        hessian = self._approximate_hessian(mode, variance_points)
        hessian[:, parameter_count:, parameter_count:] += chain_hessian
        gradient = np.hstack([model_gradient[None], variance_gradient])
        return ObjectiveEvaluation(value, gradient, hessian, (mode.effects[None].copy(),))

    def _find_mode(self, point: Floats, roots: Sequence[Floats]) -> _ConditionalMode | None:
        """Find the mode by Newton's method with step halving, or return None on failure."""
        upper, lower = self._model.compute_bounds(point)

        def compute_likelihood(effects: Floats) -> IntervalLikelihood:
            shift = self._system.expand_to_rows(effects)
            return self._model.compute_likelihood(upper - shift, lower - shift)

        effects, scores = self._best_effects, np.zeros(self._system.size)
        likelihood = compute_likelihood(effects)
        best_value = np.inf  # The first step is always accepted in full.
        for _ in range(_MAX_ITERATIONS):
            gram = self._system.compute_gram(likelihood.weight)
            try:
                factor = SystemFactorization(gram, roots, 1)
            except np.linalg.LinAlgError:
                return None
            sums = self._system.sum_by_effect(likelihood.score[None]) + gram.multiply_vectors(
                effects[None, None]
            )
            target = factor.solve(sums)
            step, score_step = (
                target[0, 0] - effects,
                (sums - gram.multiply_vectors(target))[0, 0] - scores,
            )
            step_size = np.abs(self._system.expand_to_rows(step)).max()
            if step_size < _MODE_TOLERANCE:
                return _ConditionalMode(effects + step, scores + score_step, likelihood, factor)
            while True:
                likelihood = compute_likelihood(effects + step)
                trial_value = _compute_penalized_deviance(
                    likelihood, effects + step, scores + score_step
                )
                if trial_value <= best_value or not step_size > _MAX_UNCHECKED_STEP:
                    break
                step, score_step, step_size = step / 2, score_step / 2, step_size / 2
            effects, scores, best_value = effects + step, scores + score_step, trial_value
        return None

    def _compute_gradients(
        self, mode: _ConditionalMode, roots: Sequence[Floats]
    ) -> tuple[Floats, list[Floats]]:
        """Return the gradients with respect to the model's parameters and each term's root."""
        likelihood, factor = mode.likelihood, mode.factor
        # `direct` has the log determinant's derivatives with respect to each row's two bounds.
        leverages = factor.compute_leverages()
        direct = [leverages * derivative for derivative in likelihood.compute_weight_derivatives()]
        # The determinant also depends on the mode, which a change in the scores moves by Σ Z'.
        by_effects = self._system.sum_by_effect(-(direct[0] + direct[1])[None])[None]
        by_sums = factor.solve(by_effects)
        by_scores = self._system.expand_to_rows(by_sums[0, 0])
        bounds = (
            self._model.bound_designs,
            (likelihood.d_upper, likelihood.d_lower),
            direct,
            likelihood.compute_score_derivatives(),
        )
        model_gradient = np.zeros(self._model.parameter_count)
        for design, d_log_p, d_log_det, d_score in zip(*bounds, strict=True):
            model_gradient += (d_log_det + by_scores * d_score - 2 * d_log_p) @ design

        scores = mode.scores[None, None]
        through_mode = by_effects - factor.gram.multiply_vectors(by_sums)
        quadratic_gradients = self.variances.compute_bilinear_gradients(
            roots, through_mode - scores, scores
        )
        return model_gradient, [
            a + b for a, b in zip(factor.compute_root_gradients(), quadratic_gradients, strict=True)
        ]

    def _approximate_hessian(self, mode: _ConditionalMode, variance_points: Floats) -> Floats:
        """Return the average information with W fixed, `[1, parameter, parameter]`."""
        likelihood, factor = mode.likelihood, mode.factor
        parameter_count = self._model.parameter_count
        information, score_derivatives = self._model.compute_information(likelihood)
        # These are the derivatives of Z' times the scores at fixed effects, [parameter, position].
        sum_derivatives = self._system.sum_by_effect(score_derivatives)
        derivatives = self.variances.compute_covariance_derivatives(
            variance_points, mode.scores[None]
        )
        sums = np.concatenate(
            [sum_derivatives[None], factor.gram.multiply_vectors(derivatives)], axis=1
        )
        hessian = -sums @ factor.solve(sums).mT
        hessian[0, :parameter_count, :parameter_count] += information
        hessian[:, :, parameter_count:] += sums @ derivatives.mT
        hessian[:, :parameter_count] *= 2
        hessian[:, :parameter_count, parameter_count:] *= -1
        cross_hessian = hessian[:, :parameter_count, parameter_count:]
        hessian[:, parameter_count:, :parameter_count] = cross_hessian.mT
        return hessian


def _compute_penalized_deviance(
    likelihood: IntervalLikelihood, effects: Floats, scores: Floats
) -> float:
    return float(effects @ scores - 2 * likelihood.log_p.sum())

"""Gaussian mixed models by restricted or plain maximum likelihood.

With the coefficients and the residual variance profiled out, the deviance is

    log |V| + df * (1 + log(2 π r / df)) + log |X' V^-1 X| if restricted,

where r is the residual sum of squares under V^-1, and df is its degrees of freedom. The gradient
is exact. The Hessian is approximated by the average information (Gilmour, Thompson and Cullis).
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from laytheory.stats.mixed.effects import RandomEffects
from laytheory.stats.mixed.model import NO_RESIDUAL_MESSAGE, MixedModel, SufficientStatistics
from laytheory.stats.newton import (
    FLAT_CURVATURE_THRESHOLD,
    NOT_CONVERGED_MESSAGE,
    ObjectiveEvaluation,
    compute_error_axes,
    minimize_objective,
)
from laytheory.stats.wald import WaldInference
from laytheory.utils.arrays import Bools, Floats, Ints
from laytheory.utils.errors import InputError

# If the residual is a smaller fraction of the variance, rounding errors dominate the estimates.
_MIN_RESIDUAL_FRACTION = 1e-9


class MixedFit:
    """One fitted Gaussian mixed model for each response.

    Attributes:
        coefficients: The fixed effects, of shape `[response, term]`.
        covariance: The covariance matrices of `coefficients`, of shape `[response, term, term]`.
        residual_sd: The residual sd of each response.
        deviance: Each response's -2 log-likelihood, which is restricted if `is_restricted`.
        converged: Whether each response's fit converged. If not, its other values are invalid.
    """

    def __init__(self, model: MixedModel, is_restricted: bool = True) -> None:
        self._model, self._is_restricted = model, is_restricted
        self._residual_df = model.row_count - model.term_count * is_restricted

        def evaluate_deviance(points: Floats, responses: Ints) -> ObjectiveEvaluation:
            return self._evaluate_deviance(model.compute_statistics(responses), points)

        self._optimal_points, evaluation, self.converged = minimize_objective(
            evaluate_deviance, model.compute_initial_points(), model.batch_size
        )
        self.deviance, self._hessian = evaluation.value, evaluation.hessian
        cholesky, self._scores, self._modes = evaluation.extras
        self.residual_sd = cholesky[:, -1, -1] / np.sqrt(self._residual_df)
        self.coefficients = model.compute_coefficients(cholesky)
        root = np.linalg.inv(cholesky[:, :-1, :-1]) @ model.term_transform.T
        self._root = root * self.residual_sd[:, None, None]
        self.covariance = self._root.mT @ self._root

    @cached_property
    def satterthwaite_inferences(self) -> list[WaldInference]:
        """The inference for each response, with Satterthwaite's degrees of freedom."""
        scores = self._scores
        response_count, column_count, size = scores.shape
        points = np.repeat(self._optimal_points, column_count, axis=0)
        derivatives = self._model.variances.compute_covariance_derivatives(
            points, scores.reshape(len(points), size)
        )
        derivatives = derivatives.reshape(
            response_count, column_count, points.shape[1], size
        ).swapaxes(1, 2)
        # These are the decreases of the whitened D' V^-1 D, [response, parameter, column, column].
        decreases = derivatives @ scores.mT[:, None]
        relative = decreases[..., :-1, :-1] - decreases[..., -1:, -1:] * np.eye(
            self._model.term_count
        )
        # The derivatives are rotated to independent directions, each scaled by its standard error.
        # The residual variance is profiled out, so it adds one more such direction.
        relative = np.einsum("rkd,rkij->rdij", compute_error_axes(self._hessian), relative)
        derivatives = self._root.mT[:, None] @ relative @ self._root[:, None]
        by_residual = self.covariance[:, None] * np.sqrt(2 / self._residual_df)
        derivatives = np.concatenate([derivatives, by_residual], axis=1)
        return list(
            map(WaldInference, self.coefficients, self.covariance, derivatives, strict=True)
        )

    def infer_coefficients(self, test: str) -> list[WaldInference]:
        """Return each response's inference, which is asymptotic if `test` is `wald`."""
        if test == "wald":
            return list(map(WaldInference, self.coefficients, self.covariance, strict=True))
        return self.satterthwaite_inferences

    @property
    def se(self) -> Floats:
        return np.sqrt(np.diagonal(self.covariance, axis1=1, axis2=2))

    @property
    def df(self) -> Floats:
        return np.array(
            [
                inference.compute_df(np.eye(self._model.term_count))
                for inference in self.satterthwaite_inferences
            ]
        )

    @property
    def p(self) -> Floats:
        return np.array(
            [
                inference.estimate_combinations(np.eye(self._model.term_count)).p
                for inference in self.satterthwaite_inferences
            ]
        )

    @property
    def is_flat(self) -> Bools:
        """A mask of the responses whose likelihood is flat in some direction of the variances."""
        return (
            np.linalg.eigvalsh(self._hessian).min(axis=1, initial=np.inf) < FLAT_CURVATURE_THRESHOLD
        )

    @property
    def random_covariances(self) -> list[Floats]:
        """The covariance matrices of each random term, of shape `[response, effect, effect]`."""
        scale = self.residual_sd[:, None, None] ** 2
        return [
            covariance * scale
            for covariance in self._model.variances.compute_covariances(self._optimal_points)
        ]

    @property
    def group_sd(self) -> Floats:
        """The sd of each grouping's first effect, of shape `[response, grouping]`."""
        return np.sqrt([covariance[:, 0, 0] for covariance in self.random_covariances]).T

    def compute_modes(self) -> list[Floats]:
        """Return each random term's conditional modes, of shape `[response, group, effect]`."""
        return self._model.variances.to_term_modes(self._modes)

    def refit_resamples(self, weights: Floats) -> tuple[Floats, Floats]:
        """Refit the model to bootstrap samples of its only grouping.

        Args:
            weights: The number of copies of each group, of shape `[draw, group]`. Each copy counts
                as a distinct group.

        Returns:
            The coefficients, `[draw, response, term]`, and the residual sds, `[draw, response]`.
        """
        model, samples = self._model, self._model.resample_statistics(weights)

        def evaluate_deviance(points: Floats, problems: Ints) -> ObjectiveEvaluation:
            draws, responses = np.divmod(problems, model.response_count)
            evaluation = self._evaluate_deviance(
                model.select_sample_statistics(samples, draws, responses), points
            )
            return evaluation._replace(extras=evaluation.extras[:1])

        initial_points = np.tile(self._optimal_points, (len(weights), 1))
        minimum = minimize_objective(
            evaluate_deviance, initial_points, model.batch_size, is_approximate=True
        )
        if not minimum.converged.all():
            raise InputError("the model did not converge on every resample. Simplify the model.")
        cholesky = minimum.evaluation.extras[0].reshape(
            len(weights), model.response_count, model.term_count + 1, -1
        )
        residual_df = samples.row_counts - model.term_count * self._is_restricted
        residual_sds = cholesky[..., -1, -1] / np.sqrt(residual_df)[:, None]
        return model.compute_coefficients(cholesky), residual_sds

    def _evaluate_deviance(
        self, statistics: SufficientStatistics, points: Floats
    ) -> ObjectiveEvaluation:
        """Evaluate the deviance, with the Cholesky factor, scores and modes as `extras`."""
        model, variances = self._model, self._model.variances
        factor, cholesky, effects = model.solve(statistics, points)
        if (cholesky[:, -1, -1] ** 2 < _MIN_RESIDUAL_FRACTION * statistics.gram[:, -1, -1]).any():
            raise InputError(NO_RESIDUAL_MESSAGE)
        residual_df = statistics.row_counts - model.term_count * self._is_restricted
        # These are the multipliers of the log pivots in the deviance, of shape [problem, column].
        pivot_weights = np.full(cholesky.shape[:2], float(self._is_restricted))
        pivot_weights[:, -1] = residual_df
        value = factor.log_det + 2 * np.vecdot(
            pivot_weights, np.log(np.diagonal(cholesky, 0, 1, 2))
        )
        value += residual_df * (1 + np.log(2 * np.pi / residual_df))
        if self._is_restricted:
            value -= 2 * np.log(np.abs(np.diagonal(model.term_transform))).sum()

        # The scores are Z' V^-1 D, for columns made orthonormal under V^-1. The last column is
        # then the standardized residual.
        whitening = np.linalg.inv(cholesky)
        scores = whitening @ (statistics.by_effect - model.gram.multiply_vectors(effects))
        modes = (whitening[:, -1:] @ effects)[:, 0] * cholesky[:, -1:, -1]
        decreases = variances.compute_bilinear_gradients(
            variances.compute_roots(points), scores * pivot_weights[..., None], scores
        )
        root_gradients = [
            increase - decrease
            for increase, decrease in zip(factor.compute_root_gradients(), decreases, strict=True)
        ]
        gradient, chain_hessian = variances.apply_chain_rule(points, root_gradients)

        # The average information is residual_df * u' P u, for u = Z d(L L') scores[-1], where P is
        # V^-1 with D projected out.
        derivatives = variances.compute_covariance_derivatives(points, scores[:, -1])
        collected = model.gram.multiply_vectors(derivatives)
        projected = derivatives @ scores.mT
        information = (
            collected @ (derivatives - factor.solve(collected)).mT - projected @ projected.mT
        )
        hessian = residual_df[:, None, None] * information + chain_hessian
        return ObjectiveEvaluation(value, gradient, hessian, (cholesky, scores, modes))


def fit_random_intercepts(
    x: Floats, y: Floats, groupings: Sequence[Ints], is_restricted: bool = True
) -> MixedFit:
    """Fit `y ~ x + (1 | g) + ...`, where each grouping's codes are consecutive from 0."""
    effects = list(map(RandomEffects.create_intercepts, groupings))
    return require_convergence(MixedFit(MixedModel(x, y, effects), is_restricted))


def require_convergence(fit: MixedFit) -> MixedFit:
    """Return `fit`, or raise an InputError if any response's fit did not converge."""
    if not fit.converged.all():
        raise InputError(NOT_CONVERGED_MESSAGE)
    return fit

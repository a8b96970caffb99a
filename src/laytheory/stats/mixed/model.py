"""A Gaussian mixed model in well-conditioned coordinates, reduced to its sums of squares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from laytheory.stats.mixed.effects import RandomEffects
from laytheory.stats.mixed.system import SystemFactorization
from laytheory.stats.mixed.variances import VarianceParameterization
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.errors import InputError

NO_RESIDUAL_MESSAGE = "the predictors and groups together fix the ratings exactly. Remove a term."
_MAX_BATCH_VALUES = 3 * 10**5
_MIN_BATCH_SIZE = 25


class SufficientStatistics(NamedTuple):
    """The cross-products of D, whose columns are the predictors and then one response.

    Attributes:
        gram: D'D, of shape `[problem, column, column]`.
        by_effect: D'Z, of shape `[problem, column, position]`.
        row_counts: The number of rows in each problem.
        group_weights: Each group's count in a bootstrap sample, of shape `[problem, block]`.
    """

    gram: Floats
    by_effect: Floats
    row_counts: Floats
    group_weights: Floats | None = None


class ResampledStatistics(NamedTuple):
    """Bootstrap samples, with the cross-products of predictors and responses in `gram[draw]`."""

    group_weights: Floats
    gram: Floats
    row_counts: Floats


class MixedSolution(NamedTuple):
    """The solution at given variances, where V = I + Z L L' Z' is the relative covariance.

    V is the covariance matrix of the ratings, divided by the residual variance.

    Attributes:
        cholesky: The Cholesky factor of D' V^-1 D, of shape `[problem, column, column]`. It
            determines the likelihood, the coefficients and their covariance.
        effects: The random effects fitted to each column separately, `[problem, column, position]`.
    """

    factor: SystemFactorization
    cholesky: Floats
    effects: Floats


class MixedModel:
    """The model `y ~ x + effects` for every column of `y`.

    The model uses inner coordinates, in which the predictors are orthonormal and the responses are
    least-squares residuals.

    Args:
        x: The full-rank design matrix, including any intercept, of shape `[row, term]`.
        y: The responses, of shape `[row, response]`.

    Attributes:
        term_transform: The linear map from inner coefficients to those of `x`, `[term, term]`.
        ols_coefficients: The inner coefficients of the fit subtracted from `y`, `[response, term]`.
        batch_size: The number of problems per batch, chosen so that the arrays fit the CPU cache.
    """

    def __init__(self, x: Floats, y: Floats, effects: Sequence[RandomEffects] = ()) -> None:
        self.row_count, self.term_count = x.shape
        self.response_count = y.shape[1]
        basis, r_factor = np.linalg.qr(x)
        self.term_transform = np.linalg.inv(r_factor)
        self.ols_coefficients = y.T @ basis
        self.variances = VarianceParameterization(effects, self.row_count)
        system = self.variances.system
        self.gram = system.compute_gram()
        residuals = y.T - self.ols_coefficients @ basis.T
        self._columns = np.vstack([basis.T, residuals])  # [term or response, row]
        self._by_effect = system.sum_by_effect(self._columns)
        self._residual_ss = np.vecdot(residuals, residuals)
        width = self.term_count + 1 + self.variances.parameter_count + system.block_width
        self.batch_size = max(
            _MAX_BATCH_VALUES // (system.size * width + system.crossed_size**2 + 1), 1
        )

    def compute_initial_points(self) -> Floats:
        """Return starting values of the variance parameters, `[response, parameter]`."""
        variance = np.maximum(
            self._residual_ss / (self.row_count - self.term_count + 1), np.finfo(float).tiny
        )
        return self.variances.estimate_by_moments(self._by_effect[self.term_count :], variance)

    def compute_statistics(self, responses: Ints) -> SufficientStatistics:
        """Return one problem's statistics for each index in `responses`, which may repeat."""
        gram = np.eye(self.term_count + 1)[None].repeat(len(responses), axis=0)
        gram[:, -1, -1] = self._residual_ss[responses]
        row_counts = np.full(len(responses), float(self.row_count))
        return SufficientStatistics(
            gram, self._by_effect[self._get_column_indices(responses)], row_counts
        )

    def resample_statistics(self, group_weights: Floats) -> ResampledStatistics:
        """Return the statistics of samples with `group_weights[draw, group]` group copies."""
        row_blocks = self.variances.system.row_blocks
        by_block = RandomEffects(row_blocks, self._columns.T).sum_by_group(self._columns.T)
        return ResampledStatistics(
            group_weights,
            np.tensordot(group_weights, by_block, axes=1),
            group_weights @ np.bincount(row_blocks),
        )

    def select_sample_statistics(
        self, samples: ResampledStatistics, draws: Ints, responses: Ints
    ) -> SufficientStatistics:
        """Return one problem's statistics for each pair of a draw and a response."""
        system = self.variances.system
        column_indices = self._get_column_indices(responses)
        group_weights = samples.group_weights[draws]
        gram = samples.gram[
            draws[:, None, None], column_indices[:, :, None], column_indices[:, None]
        ]
        # With the square root, a product of two sums counts each group as often as it is drawn.
        by_effect = (
            system.reshape_to_blocks(self._by_effect[column_indices])
            * np.sqrt(group_weights)[:, None, None]
        )
        return SufficientStatistics(
            gram, system.join_parts(by_effect), samples.row_counts[draws], group_weights
        )

    def solve(self, statistics: SufficientStatistics, points: Floats) -> MixedSolution:
        """Solve the model at `points[problem, parameter]`, using V^-1 = I - Z Σ Z'."""
        try:
            factor = SystemFactorization(
                self.gram,
                self.variances.compute_roots(points),
                len(points),
                statistics.group_weights,
            )
            effects = factor.solve(statistics.by_effect)
            cholesky = np.linalg.cholesky(statistics.gram - statistics.by_effect @ effects.mT)
        except np.linalg.LinAlgError:
            raise InputError(NO_RESIDUAL_MESSAGE) from None
        return MixedSolution(factor, cholesky, effects)

    def factorize_at_points(self, response_index: int, points: Floats) -> tuple[Floats, Floats]:
        """Return log |V| and `MixedSolution.cholesky` for one response at each of `points`.

        Every random term must be an intercept.
        """
        log_dets = np.empty(len(points))
        cholesky = np.empty((len(points), self.term_count + 1, self.term_count + 1))
        # Sorting makes points with equal block variances adjacent, so they share a factorization.
        blocked = points[:, self.variances.system.blocked_terms]
        order = np.lexsort([np.arange(len(points)), *blocked.T])
        batch_size = max(self.batch_size, _MIN_BATCH_SIZE)
        for batch in np.split(order, range(batch_size, len(points), batch_size)):
            solution = self.solve(
                self.compute_statistics(np.full(len(batch), response_index)), points[batch]
            )
            log_dets[batch], cholesky[batch] = solution.factor.log_det, solution.cholesky
        return log_dets, cholesky

    def compute_coefficients(self, cholesky: Floats) -> Floats:
        """Return the coefficients, of shape `[..., response, term]`.

        Args:
            cholesky: `MixedSolution.cholesky`, reshaped to `[..., response, column, column]`.
        """
        shift = np.linalg.solve(cholesky[..., :-1, :-1].mT, cholesky[..., -1, :-1, None])[..., 0]
        return (self.ols_coefficients + shift) @ self.term_transform.T

    def compute_modes(self, points: Floats, coefficients: Floats) -> list[Floats]:
        """Return each term's modes given `coefficients`, as `[response, group, effect]`."""
        inner_coefficients = (
            np.linalg.solve(self.term_transform, coefficients.T).T - self.ols_coefficients
        )
        effects = self.solve(
            self.compute_statistics(np.arange(self.response_count)), points
        ).effects
        return self.variances.to_term_modes(
            effects[:, -1] - (inner_coefficients[:, None] @ effects[:, :-1])[:, 0]
        )

    def _get_column_indices(self, responses: Ints) -> Ints:
        """Return the rows of `_columns` that form each problem's D, as `[problem, column]`."""
        column_indices = np.arange(self.term_count + 1)[None].repeat(len(responses), axis=0)
        column_indices[:, -1] += responses
        return column_indices

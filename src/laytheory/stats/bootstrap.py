"""Studentized bootstrap intervals for linear combinations of coefficients."""

from dataclasses import dataclass

import numpy as np

from laytheory.stats.wald import CombinationEstimates, WaldInference
from laytheory.utils.arrays import Floats


@dataclass(frozen=True)
class BootstrapDistribution:
    """The refitted coefficients of bootstrap samples.

    Attributes:
        original_inference: The inference of the original fit, whose interval widths are a lower
            bound on those of the bootstrap.
        reference_covariance: The covariance matrix of the original fit, computed in the same way as
            `draw_covariances`.
        draws: The coefficients of each sample, of shape `[draw, term]`.
        draw_covariances: The estimated covariance matrices, of shape `[draw, term, term]`.
    """

    original_inference: WaldInference
    reference_covariance: Floats
    draws: Floats
    draw_covariances: Floats

    @property
    def covariance(self) -> Floats:
        return np.atleast_2d(np.cov(self.draws.T))

    def estimate_combinations(self, weights: Floats, level: float) -> CombinationEstimates:
        """Return the combinations with symmetric bootstrap-t intervals."""
        original = self.original_inference.estimate_combinations(weights, level)
        draws = self.draws @ weights.T
        variances = np.column_stack([self.draw_covariances @ row @ row for row in weights])
        statistics = np.abs(draws - original.estimate) / np.sqrt(variances)
        # The order statistic at level * (draws + 1) keeps the level at any number of draws.
        critical_value = np.quantile(statistics, level, axis=0, method="weibull")
        reference_se = np.sqrt(np.vecdot(weights @ self.reference_covariance, weights))
        # Residuals understate the error of a term that only a few raters inform.
        half_width = np.maximum(critical_value * reference_se, original.high - original.estimate)
        return CombinationEstimates(
            estimate=original.estimate,
            se=draws.std(axis=0, ddof=1),
            low=original.estimate - half_width,
            high=original.estimate + half_width,
        )

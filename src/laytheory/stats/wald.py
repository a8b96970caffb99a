"""Estimates and tests of linear combinations of coefficients, from their covariance."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from laytheory.utils.arrays import Floats


class CombinationEstimates(NamedTuple):
    """Estimates of linear combinations of coefficients. Each array has shape `[combination]`.

    Attributes:
        statistic: The t statistic on `df` degrees of freedom, or z if `df` is None. Estimates from
            a posterior or a bootstrap have no statistic and no `p`.
    """

    estimate: Floats
    se: Floats
    low: Floats
    high: Floats
    statistic: Floats | None = None
    df: Floats | None = None
    p: Floats | None = None


class JointTest(NamedTuple):
    """An F test on `df1` and `df2`, or a chi-squared test on `df1` if `df2` is None."""

    statistic: float
    df1: int
    df2: float | None
    p: float


@dataclass(frozen=True)
class WaldInference:
    """Coefficients with normal errors. Methods take `weights[combination, term]`.

    Attributes:
        coefficients: The estimates, of shape `[term]`.
        covariance_derivatives: The change in `covariance` per standard error of the estimated
            variances, along each of their independent directions, of shape `[direction, term,
            term]`. This gives Satterthwaite's degrees of freedom. If it is None, tests are
            asymptotic.
    """

    coefficients: Floats
    covariance: Floats
    covariance_derivatives: Floats | None = None

    def compute_df(self, weights: Floats) -> Floats:
        """Return each combination's Satterthwaite df, 2 variance² / Var(variance)."""
        if self.covariance_derivatives is None:
            return np.full(len(weights), np.inf)
        variance = np.vecdot(weights @ self.covariance, weights)
        derivatives = np.vecdot(weights @ self.covariance_derivatives, weights) / variance
        return 2 / np.vecdot(derivatives.T, derivatives.T)

    def estimate_combinations(self, weights: Floats, level: float = 0.95) -> CombinationEstimates:
        """Return each combination's estimate, test, and interval at confidence `level`."""
        estimate = weights @ self.coefficients
        se = np.sqrt(np.vecdot(weights @ self.covariance, weights))
        df, statistic = self.compute_df(weights), estimate / se
        half_width = compute_t_quantile(df, (1 + level) / 2) * se
        return CombinationEstimates(
            estimate=estimate,
            se=se,
            low=estimate - half_width,
            high=estimate + half_width,
            statistic=statistic,
            df=None if self.covariance_derivatives is None else df,
            p=2 * stdtr(df, -np.abs(statistic)),
        )

    def compute_joint_test(self, weights: Floats) -> JointTest:
        """Test the hypothesis that all the linearly independent combinations are 0."""
        variances, axes = np.linalg.eigh(weights @ self.covariance @ weights.T)
        independent = axes.T @ weights
        chi2 = float(((independent @ self.coefficients) ** 2 / variances).sum())
        df1 = len(weights)
        if self.covariance_derivatives is None:
            return JointTest(chi2, df1, None, float(chdtrc(df1, chi2)))
        # Fai and Cornelius's rule matches the mean of F to that of the independent t tests.
        component_dfs = self.compute_df(independent)
        if np.ptp(component_dfs) < 1e-6 * component_dfs[0]:
            df2 = float(component_dfs.mean())
        elif component_dfs.min() <= 2:
            df2 = 2.0
        else:
            df2 = float(2 + 1 / (1 / (component_dfs - 2)).mean())
        return JointTest(chi2 / df1, df1, df2, float(fdtrc(df1, df2, chi2 / df1)))


def compute_t_quantile(df: Floats, probability: Floats | float) -> Floats:
    """Return the quantile of Student's t, which is normal where `df` is infinite."""
    return stdtrit(np.minimum(df, 1e10), probability)

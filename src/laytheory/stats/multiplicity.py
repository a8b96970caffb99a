"""P-values and intervals that are adjusted for multiple comparisons."""

from functools import cache

import numpy as np
from scipy.special import gammainccinv, gammaincinv, ndtr

from laytheory.stats.wald import CombinationEstimates, compute_t_quantile
from laytheory.utils.arrays import Floats, softmax

ADJUSTMENTS = {
    "tukey": "Tukey's method",
    "holm": "Holm's method",
    "bonferroni": "Bonferroni's method",
    "sidak": "Šidák's method",
    "fdr": "Benjamini and Hochberg's false discovery rate",
    "none": "no method",
}
_TAIL_PROBABILITY = 1e-14
_RANGE_GRID = np.append(np.arange(0, 10, 0.005), np.arange(10, 40, 0.05))


def adjust_for_multiplicity(
    estimates: CombinationEstimates, method: str, mean_count: int, level: float
) -> CombinationEstimates:
    """Return `estimates` with p-values and intervals adjusted for the whole family.

    Holm's method and the false discovery rate define no intervals, so they use Bonferroni's.

    Args:
        mean_count: For Tukey's method, the number of means whose pairs are compared.
    """
    count = len(estimates.estimate)
    if estimates.p is None or estimates.statistic is None or method == "none" or count == 1:
        return estimates
    df = np.full(count, np.inf) if estimates.df is None else estimates.df
    critical_value = compute_t_quantile(df, 1 - (1 - level) / count / 2)
    order = np.argsort(estimates.p)
    p, ranks = estimates.p.copy(), np.arange(1, count + 1)
    match method:
        case "tukey":
            p = compute_studentized_range_sf(
                np.abs(estimates.statistic) * np.sqrt(2), mean_count, df
            )
            # Far in the tail, the unadjusted and Bonferroni bounds are more accurate.
            p = np.clip(p, estimates.p, estimates.p * count)
            critical_value = _find_range_quantile(
                1 - level, mean_count, df, critical_value * np.sqrt(2)
            ) / np.sqrt(2)
        case "sidak":
            p = -np.expm1(count * np.log1p(-np.minimum(estimates.p, 1 - 1e-16)))
            critical_value = compute_t_quantile(df, (1 + level ** (1 / count)) / 2)
        case "bonferroni":
            p = estimates.p * count
        case "holm":
            p[order] = np.maximum.accumulate(estimates.p[order] * ranks[::-1])
        case "fdr":
            p[order] = np.minimum.accumulate((estimates.p[order] * count / ranks)[::-1])[::-1]
    half_width = critical_value * estimates.se
    return estimates._replace(
        p=np.minimum(p, 1),
        low=estimates.estimate - half_width,
        high=estimates.estimate + half_width,
    )


def compute_studentized_range_sf(q: Floats, mean_count: int, df: Floats) -> Floats:
    """Return P(studentized range of `mean_count` normal values > `q`), for each comparison.

    SciPy has this distribution, but takes a tenth of a second for each quantile. Let s be the
    estimated sd, z the largest value, and k `mean_count`. Then P(range > w), for w = q s, is

        k ∫ φ(z) (Φ(z)^(k - 1) - (Φ(z) - Φ(z - w))^(k - 1)) dz,

    which is tabulated once. It is then averaged over log s by the trapezoid rule.
    """
    shape = np.minimum(df, 1e8)[:, None] / 2  # s² is a gamma variable with this shape and mean 1.
    low, high = (
        np.log(inverse_cdf(shape, _TAIL_PROBABILITY) / shape)
        for inverse_cdf in (gammaincinv, gammainccinv)
    )
    log_variance = low + (high - low) * np.linspace(0, 1, 400 if df.min() < 10 else 80)
    weights = softmax(shape * (log_variance - np.expm1(log_variance)))
    log_tails = np.interp(
        q[:, None] * np.exp(log_variance / 2), _RANGE_GRID, _tabulate_log_range_tails(mean_count)
    )
    return np.vecdot(weights, np.exp(log_tails))


@cache
def _tabulate_log_range_tails(mean_count: int) -> Floats:
    widths = _RANGE_GRID[:, None]
    z = widths / 2 + np.linspace(-8, 8, 129)
    cdf_ratio = np.minimum(ndtr(z - widths) / ndtr(z), 1 - 1e-16)
    outside = -np.expm1((mean_count - 1) * np.log1p(-cdf_ratio))
    integrand = (
        mean_count
        * np.exp(-(z**2) / 2)
        / np.sqrt(2 * np.pi)
        * ndtr(z) ** (mean_count - 1)
        * outside
    )
    return np.log(np.trapezoid(integrand, z))


def _find_range_quantile(tail: float, mean_count: int, df: Floats, upper_bound: Floats) -> Floats:
    """Find the studentized range with upper tail `tail`, by bisection below `upper_bound`."""
    low, high = np.zeros(len(df)), upper_bound
    for _ in range(30):
        middle = (low + high) / 2
        is_too_low = compute_studentized_range_sf(middle, mean_count, df) > tail
        low, high = np.where(is_too_low, middle, low), np.where(is_too_low, high, middle)
    return high

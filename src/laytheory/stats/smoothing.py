"""Kernel smoothing that reproduces Ong, Zaki & Goodman (2015), including its discretization.

The paper used R's `density` with the default bandwidth, evaluated at the nearest of its 512 points.
"""

import numpy as np
from scipy import sparse

from laytheory.utils.arrays import Floats, normalize

_GRID_POINT_COUNT = 512


def smooth_with_kde(counts: Floats, levels: Floats) -> Floats:
    """Smooth histograms `[..., level]` into distributions. An empty one becomes uniform."""
    flat = counts.reshape(-1, len(levels))
    radices = flat.max(axis=0) + 1.0
    if np.log2(radices).sum() > 52:
        return _apply_gaussian_kernel(flat, levels).reshape(counts.shape)
    # Bootstrap samples of small cells repeat a few histograms, so each is smoothed only once.
    unique_keys, inverse_indices = np.unique(
        flat @ (radices.cumprod() / radices).round(), return_inverse=True
    )
    unique_rows = np.empty(len(unique_keys), dtype=np.intp)
    unique_rows[inverse_indices] = np.arange(len(flat))
    return _apply_gaussian_kernel(flat[unique_rows], levels)[inverse_indices].reshape(counts.shape)


def compute_bandwidth(counts: Floats, levels: Floats) -> Floats:
    """Return Silverman's bandwidth for `counts[histogram, level]` of at least two ratings."""
    n = counts.sum(1)
    mean = counts @ levels / n
    sd = np.sqrt((counts * (levels - mean[:, None]) ** 2).sum(1) / (n - 1))
    cumulative_counts = counts.cumsum(1)

    def compute_quantile(probability: float) -> Floats:
        rank = probability * (n - 1)
        gap_fractions = np.clip(rank[:, None] + 1 - cumulative_counts[:, :-1], 0, 1)
        return levels[0] + gap_fractions @ np.diff(levels)

    spread = np.minimum(sd, (compute_quantile(0.75) - compute_quantile(0.25)) / 1.34)
    for fallback in (sd, np.abs(mean), 1.0):
        spread = np.where(spread > 1e-9, spread, fallback)
    return 0.9 * spread * n**-0.2


def _apply_gaussian_kernel(counts: Floats, levels: Floats) -> Floats:
    n = counts.sum(1, keepdims=True)
    counts = np.where(n == 0, 1.0, np.where(n == 1, 2 * counts, counts))
    points = np.maximum(np.linspace(0, _GRID_POINT_COUNT, len(levels)), 1)
    grid = levels[0] + (levels[-1] - levels[0]) * (points - 1) / (_GRID_POINT_COUNT - 1)
    exponents = -((grid - levels[:, None]) ** 2) / 2
    histogram, level = np.nonzero(counts)
    kernels = exponents[level]
    kernels /= compute_bandwidth(counts, levels)[histogram, None] ** 2
    # The lower bound avoids slow subnormal arithmetic, and keeps every probability positive.
    np.exp(np.maximum(kernels, -200, out=kernels), out=kernels)
    weights = counts[histogram, level]
    weight_matrix = sparse.coo_array((weights, (histogram, np.arange(len(weights)))))
    return normalize(np.where(n == 0, 1.0, weight_matrix @ kernels))

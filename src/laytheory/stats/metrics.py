"""Measures of agreement between predictions and ratings, and their noise ceilings."""

import numpy as np

from laytheory.utils.arrays import Floats, Ints, Segments, divide_or_zero

# These limits apply to every bootstrap.
MIN_BOOTSTRAP_DRAWS, MAX_BOOTSTRAP_DRAWS = 20, 100_000
MIN_BOOTSTRAP_RATERS = 5


def compute_correlation(a: Floats, b: Floats) -> Floats:
    """Return Pearson's r over the last axis, or 0 where either input is constant."""
    a, b = a - a.mean(-1, keepdims=True), b - b.mean(-1, keepdims=True)
    return divide_or_zero(np.vecdot(a, b), np.sqrt(np.vecdot(a, a) * np.vecdot(b, b)))


def compute_rmse(a: Floats, b: Floats) -> Floats:
    """Return the root mean squared difference over the last axis."""
    return np.sqrt(((a - b) ** 2).mean(-1))


def compute_concordance(a: Floats, b: Floats) -> float:
    """Return Lin's concordance coefficient, which is 1 only if `a` equals `b`."""
    covariance = ((a - a.mean()) * (b - b.mean())).mean()
    return float(2 * covariance / (a.var() + b.var() + (a.mean() - b.mean()) ** 2))


def compute_median_and_interval(draws: Floats) -> Floats:
    """Return the median and central 95% limits of `draws[draw, ...]`, on a new last axis."""
    return np.moveaxis(np.quantile(draws, [0.5, 0.025, 0.975], axis=0), 0, -1)


def compute_histograms(cells: Ints, ratings: Ints, cell_count: int, level_count: int) -> Floats:
    """Count `ratings[trial, response]` into an array of shape `[cell, response, level]`.

    A rating is a level index, or -1 if it is missing.
    """
    response_count = ratings.shape[1]
    histogram_indices = cells[:, None] * response_count + np.arange(response_count)
    bin_indices = histogram_indices * level_count + ratings
    counts = np.bincount(
        bin_indices[ratings >= 0], minlength=cell_count * response_count * level_count
    )
    return counts.reshape(cell_count, response_count, level_count).astype(float)


def resample_groups(group_count: int, draw_count: int, rng: np.random.Generator) -> Floats:
    """Return each group's count in each bootstrap sample, of shape `[draw, group]`."""
    return rng.multinomial(
        group_count, np.full(group_count, 1 / group_count), size=draw_count
    ).astype(float)


class ItemRatings:
    """Ratings of shape `[trial, response]`, with NaN where missing, grouped by stimulus."""

    def __init__(self, cells: Ints, ratings: Floats) -> None:
        order = np.argsort(cells, kind="stable")
        self.item_ids, sizes = np.unique(cells, return_counts=True)
        self._segments = Segments(sizes)
        self._rated_mask = ~np.isnan(ratings[order]) * 1.0
        self._ratings = np.nan_to_num(ratings[order])
        self.counts = self._segments.sum(self._rated_mask)
        self.means = divide_or_zero(self._segments.sum(self._ratings), self.counts)

    def estimate_noise_floor(self) -> float:
        """Estimate the RMSE between the true means and the sample means."""
        squared_errors = self._segments.sum(
            self._rated_mask * (self._ratings - self.means[self._segments.segment_ids]) ** 2
        )
        df = np.maximum(self.counts - 1, 0)
        # A cell with one rating has no sample variance, so it uses its response's pooled variance.
        pooled_variance = divide_or_zero(squared_errors.sum(0), df.sum(0))
        variances = np.where(df > 0, divide_or_zero(squared_errors, df), pooled_variance)
        return float(np.sqrt(divide_or_zero(variances, self.counts)[self.counts > 0].mean()))

    def sample_half_means(self, split_count: int, rng: np.random.Generator) -> Floats:
        """Return the means of random halves of each cell's trials.

        The result has shape `[half, split, cell, response]`.
        """
        segments = self._segments
        shuffled = np.argsort(
            segments.segment_ids + rng.random((split_count, len(segments.segment_ids))), axis=1
        ).T
        is_first_half = (
            shuffled - segments.starts[segments.segment_ids, None]
            < segments.sizes[segments.segment_ids, None] // 2
        )
        totals = segments.sum(is_first_half[:, :, None] * self._ratings[:, None]).swapaxes(0, 1)
        counts = segments.sum(is_first_half[:, :, None] * self._rated_mask[:, None]).swapaxes(0, 1)
        counts = np.stack([counts, self.counts - counts])
        totals = np.stack([totals, self.means * self.counts - totals])
        return totals / np.where(counts > 0, counts, np.nan)


def compute_split_half_correlations(half_means: Floats) -> Floats:
    """Return the r between halves, of shape `[split]`, over cells that no half ever lacks."""
    flat = half_means.reshape(2, half_means.shape[1], -1)
    return compute_correlation(*flat[:, :, ~np.isnan(flat).any(axis=(0, 1))])


def compute_noise_ceiling(half_means: Floats) -> float:
    """Estimate the correlation between the true means and the sample means."""
    reliability = max(float(compute_split_half_correlations(half_means).mean()), 0.0)
    return float(np.sqrt(2 * reliability / (1 + reliability)))

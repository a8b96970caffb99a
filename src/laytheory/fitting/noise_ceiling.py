"""Noise ceilings, the scores of the true item means against a sample's item means."""

from collections.abc import Sequence

import numpy as np

from laytheory.fitting.groupings import find_rater_grouping
from laytheory.stats.metrics import ItemRatings, compute_correlation
from laytheory.tabular.ratings import Ratings
from laytheory.utils.arrays import Floats, Ints

_MAX_SPLITS = 200
_MAX_RATINGS_OVER_SPLITS = 10**7


def find_rater_column(table: Ratings, candidates: Sequence[str], items: Ints) -> str | None:
    """Return the candidate that identifies raters, or None if none varies within an item.

    A column named like a rater is preferred, and then the one that forms the most pairs with items.
    """

    def count_pairs(name: str) -> int:
        return len(np.unique(table.encode_identifiers(name)[0] * (items.max() + 1) + items))

    item_count = len(np.unique(items))
    eligible = [name for name in candidates if count_pairs(name) > item_count]
    return find_rater_grouping(eligible) or max(eligible, key=count_pairs, default=None)


def estimate_noise_ceiling(
    ratings: Floats, items: Ints, raters: Ints, rng: np.random.Generator
) -> dict[str, float | None]:
    """Return the ceiling's `r` and `rmse` for `ratings[row, response]`, None where undefined."""
    rater_count = raters.max() + 1
    by_pair = ItemRatings(items * rater_count + raters, ratings)
    pair_means = np.where(by_pair.counts > 0, by_pair.means, np.nan)
    by_item = ItemRatings(by_pair.item_ids // rater_count, pair_means)
    if np.median(by_item.counts) < 2:
        return {"r": None, "rmse": None}
    r = estimate_ceiling_correlation(ratings, items, raters, rng)
    return {"r": r, "rmse": by_item.estimate_noise_floor()}


def estimate_ceiling_correlation(
    ratings: Floats, items: Ints, raters: Ints, rng: np.random.Generator
) -> float | None:
    """Return the ceiling's r, from the reliability between random halves of the raters.

    A rater's offset then shifts a whole half, as it shifts the whole sample, and is not counted
    as noise between items. The result is None if the halves never share two items.
    """
    rater_count = raters.max() + 1
    # Alternating among raters with the same first item balances the halves in nested designs.
    first_items = np.full(rater_count, items.max())
    np.minimum.at(first_items, raters, items)
    correlations, half_weights = [], []
    for _ in range(np.clip(_MAX_RATINGS_OVER_SPLITS // ratings.size, 1, _MAX_SPLITS)):
        ranks = np.argsort(np.argsort(first_items + rng.random(rater_count)))
        totals, counts = _sum_by_half(ratings, items, ranks[raters] % 2)
        is_shared = (counts > 0).all(axis=0)
        if is_shared.sum() > 1:
            correlations.append(compute_correlation(*totals[:, is_shared] / counts[:, is_shared]))
            half_weights.append(np.mean(1 / counts[:, is_shared]))
    if not correlations:
        return None
    # The Spearman-Brown formula, with the factor that unequal halves have in place of 2.
    total_counts = counts.sum(axis=0)
    factor = np.mean(half_weights) / np.mean(1 / total_counts[total_counts > 0])
    reliability = max(float(np.mean(correlations)), 0.0)
    return float(np.sqrt(factor * reliability / (1 + (factor - 1) * reliability)))


def _sum_by_half(ratings: Floats, items: Ints, halves: Ints) -> tuple[Floats, Ints]:
    """Return the ratings' totals and counts `[half, cell]`, with a cell per item and response."""
    response_count = ratings.shape[1]
    cell_count = (items.max() + 1) * response_count
    bins = (halves * cell_count + items * response_count)[:, None] + np.arange(response_count)
    is_rated = ~np.isnan(ratings)
    totals = np.bincount(bins[is_rated], ratings[is_rated], 2 * cell_count).astype(float)
    counts = np.bincount(bins[is_rated], minlength=2 * cell_count)
    return totals.reshape(2, -1), counts.reshape(2, -1)

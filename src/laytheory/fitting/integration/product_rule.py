"""The published analysis: the product rule against each source alone, on smoothed ratings."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from laytheory.fitting.integration.trials import CueTrials
from laytheory.stats.metrics import compute_correlation, compute_median_and_interval, compute_rmse
from laytheory.stats.smoothing import smooth_with_kde
from laytheory.utils.arrays import Bools, Floats, divide_or_zero

PUBLISHED_MODELS = ("product", "cue", "situation")

# A model maps rater weights [draw, rater] to P(level | situation) and P(level), both of shape
# [draw, situation, emotion, level].
type SituationModel = Callable[[Floats], tuple[Floats, Floats]]


class SmoothedMeans(NamedTuple):
    """The observed and the predicted mean ratings, each `[draw, cue, situation, emotion]`."""

    observed: Floats
    product: Floats
    cue: Floats
    situation: Floats


def compute_smoothed_means(
    trials: CueTrials, model: SituationModel, weights: Floats
) -> SmoothedMeans:
    """Return the smoothed observed and predicted means, for rater `weights[draw, rater]`."""
    levels = trials.scale.values
    by_cue = smooth_with_kde(trials.count_cue_only(weights), levels)
    by_situation, base_rates = model(weights)
    observed = smooth_with_kde(trials.count_joint(weights), levels) @ levels
    # The rule's sums over levels are matrix products, so the joint distribution is never stored.
    cue = by_cue.swapaxes(1, 2)
    likelihood_ratio = divide_or_zero(by_situation, base_rates).transpose(0, 2, 3, 1)
    product_means = divide_or_zero((cue * levels) @ likelihood_ratio, cue @ likelihood_ratio)
    return SmoothedMeans(
        observed,
        product_means.transpose(0, 2, 3, 1),
        np.broadcast_to((by_cue @ levels)[:, :, None], observed.shape),
        np.broadcast_to((by_situation @ levels)[:, None], observed.shape),
    )


def score_models(smoothed_means: SmoothedMeans, subsets: Mapping[str, Bools]) -> Floats:
    """Return scores `[draw, (r, RMSE), subset, model]`, for masks `[cue, situation]` of cells."""
    scores = np.empty((len(smoothed_means.observed), 2, len(subsets), len(PUBLISHED_MODELS)))
    for subset_index, cells in enumerate(subsets.values()):
        observed, *predictions = (
            means[:, cells].reshape(len(means), -1) for means in smoothed_means
        )
        for model_index, predicted in enumerate(predictions):
            scores[:, 0, subset_index, model_index] = compute_correlation(predicted, observed)
            scores[:, 1, subset_index, model_index] = compute_rmse(predicted, observed)
    return scores


def bootstrap_scores(
    trials: CueTrials,
    model: SituationModel,
    subsets: Mapping[str, Bools],
    draw_count: int,
    rng: np.random.Generator,
) -> Floats:
    """Repeat the analysis on resampled raters, and summarize the scores.

    The result has shape `[(r, RMSE), subset, model, (median, low, high)]`.
    """
    scores = [
        score_models(compute_smoothed_means(trials, model, weights), subsets)
        for weights in trials.iter_bootstrap_weights(draw_count, rng)
    ]
    return compute_median_and_interval(np.concatenate(scores))

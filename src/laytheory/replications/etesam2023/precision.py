"""Average precision of continuous scores and of the top six labels."""

from typing import NamedTuple

import numpy as np

from laytheory.perception.questions import PICKED_LABEL_COUNT
from laytheory.stats.metrics import resample_groups
from laytheory.utils.arrays import Bools, Floats, Ints, divide_or_zero

_BOOTSTRAP_DRAWS = 200


def compute_average_precision(
    true_labels: Bools, scores: Floats, weights: Floats | None = None
) -> Floats:
    """Compute the average precision, of shape `[draw, label]`, from `[person, label]` arrays.

    Each person has the weight `weights[draw, person]`. The precision is not interpolated, and tied
    scores share a threshold. The result is NaN for a label that nobody has.
    """
    weights = np.ones((1, len(true_labels))) if weights is None else weights
    precisions = np.empty((len(weights), true_labels.shape[1]))
    for label_index, (has_label, label_scores) in enumerate(
        zip(true_labels.T, scores.T, strict=True)
    ):
        order = np.argsort(-label_scores, kind="stable")
        threshold_indices = np.flatnonzero(np.append(np.diff(label_scores[order]) != 0, True))
        sorted_weights = weights[:, order]
        predicted_counts, true_positives = (
            counts.cumsum(axis=1)[:, threshold_indices]
            for counts in (sorted_weights, sorted_weights * has_label[order])
        )
        precision_by_threshold = divide_or_zero(true_positives, predicted_counts)
        area: Floats = (np.diff(true_positives, prepend=0) * precision_by_threshold).sum(axis=1)
        positive_counts: Floats = true_positives[:, -1]
        denominators: Floats = np.where(positive_counts > 0, positive_counts, np.nan)
        precisions[:, label_index] = area / denominators
    return precisions


def select_top_six(scores: Floats) -> Floats:
    """Return 1 for each person's top six labels, or fewer if a reply named fewer, and else 0."""
    ranks = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)
    return ((ranks < PICKED_LABEL_COUNT) & (scores > scores.min(axis=1, keepdims=True))) * 1.0


class AveragePrecision(NamedTuple):
    """Average precision in percent, with the bootstrap standard error of its `mean`."""

    by_label: Floats
    mean: float
    standard_error: float


def bootstrap_precision(
    true_labels: Bools, scores: Floats, image_ids: Ints, seed: int
) -> AveragePrecision:
    """Compute the average precision, with a standard error from resampling the images."""
    unique_images, image_indices = np.unique(image_ids, return_inverse=True)
    rng = np.random.default_rng(seed)
    weights = resample_groups(len(unique_images), _BOOTSTRAP_DRAWS, rng)[:, image_indices]
    precisions = 100 * compute_average_precision(
        true_labels, scores, np.vstack([np.ones(len(true_labels)), weights])
    )
    means = divide_or_zero(np.nansum(precisions, axis=1), (~np.isnan(precisions)).sum(axis=1) * 1.0)
    return AveragePrecision(precisions[0], float(means[0]), float(means[1:].std(ddof=1)))


def generate_baseline_scores(
    person_count: int, label_frequencies: Floats, seed: int
) -> dict[str, Floats]:
    """Return scores of shape `[person, label]` whose top six are the paper's three baselines."""
    rng, shape = np.random.default_rng(seed), (person_count, len(label_frequencies))
    return {
        "random": rng.random(shape),
        "majority": np.broadcast_to(label_frequencies, shape),
        # Taking the largest of these values is weighted sampling without replacement.
        "weighted random": label_frequencies / rng.exponential(size=shape),
    }

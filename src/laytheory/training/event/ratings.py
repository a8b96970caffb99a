"""Fitting of the ratings readout by penalized least squares on the vignettes' mean ratings.

    mean = Σ_w P(w | story) * 10 * logistic(offsets[w] + appraisals[w] @ slopes + story_offsets)

The offsets and slopes are fitted first, so that they also apply to situations without a story.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from laytheory.stats.tilting import TiltedDistributions
from laytheory.theories.event.glossary import RATING_SCALE
from laytheory.training.event.heads import LinearHead, fit_linear
from laytheory.utils.arrays import Bools, Floats, Ints, logistic, normalize

_OFFSET_PENALTY, _SLOPE_PENALTY, _STORY_OFFSET_PENALTY = 2.0, 20.0, 3.0
_APPRAISAL_MIDPOINT = 3.0
# This approximates the second derivative of half the squared error with respect to one logit.
_CURVATURE = 3.0
_HISTOGRAM_ITERATIONS = 30


class RatedTexts(NamedTuple):
    """A reader's outputs for some texts, with their target ratings and loss weights."""

    features: Floats  # [text, dimension]
    probabilities: Floats  # [text, world]
    appraisals: Floats  # [text, world, appraisal]
    targets: Floats  # [text, emotion]
    weights: Floats  # [text]

    def select_rows(self, rows: Bools | Ints) -> RatedTexts:
        """Return the texts at `rows`."""
        return RatedTexts(*(values[rows] for values in self))

    def concatenate(self, other: RatedTexts) -> RatedTexts:
        """Return these texts followed by those of `other`."""
        return RatedTexts(*map(np.concatenate, zip(self, other, strict=True)))

    def compute_logits(self, readout: dict[str, Any]) -> Floats:
        """Return the logits without story offsets, of shape `[text, world, emotion]`."""
        return readout["offsets"] + self.appraisals @ readout["slopes"]

    def compute_means(self, logits: Floats) -> Floats:
        """Return the mean ratings implied by `logits`, of shape `[text, emotion]`."""
        return RATING_SCALE.span * (self.probabilities[:, None] @ logistic(logits))[:, 0]

    def compute_loss(self, logits: Floats) -> tuple[float, Floats]:
        """Return half the weighted squared error, and its gradient with respect to `logits`."""
        errors, fractions = self.compute_means(logits) - self.targets, logistic(logits)
        weighted_errors = self.weights[:, None] * errors
        derivatives = (
            RATING_SCALE.span * self.probabilities[:, :, None] * fractions * (1 - fractions)
        )
        return float((weighted_errors * errors).sum()) / 2, weighted_errors[:, None] * derivatives


def fit_readout(rated: RatedTexts) -> dict[str, Any]:
    """Fit the readout's `offsets` and `slopes`."""
    _, world_count, appraisal_count = rated.appraisals.shape
    centered = rated.appraisals - _APPRAISAL_MIDPOINT
    row_counts = [1, world_count, appraisal_count]
    penalties = np.repeat([0, _OFFSET_PENALTY, _SLOPE_PENALTY], row_counts)[:, None]
    shape = len(penalties), rated.targets.shape[1]

    def compute_objective(point: Floats) -> tuple[float, Floats]:
        weights = point.reshape(shape)
        intercepts, offsets, slopes = np.split(weights, [1, 1 + world_count])
        loss, logit_gradient = rated.compute_loss(intercepts + offsets + centered @ slopes)
        slope_gradient = np.tensordot(centered, logit_gradient, axes=((0, 1), (0, 1)))
        gradient = np.vstack(
            [logit_gradient.sum(axis=(0, 1)), logit_gradient.sum(axis=0), slope_gradient]
        )
        return loss + (penalties * weights**2).sum() / 2, (gradient + penalties * weights).ravel()

    start = np.zeros(shape).ravel()
    solution = minimize(
        compute_objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}
    ).x
    intercepts, offsets, slopes = np.split(solution.reshape(shape), [1, 1 + world_count])
    offsets = intercepts + offsets - _APPRAISAL_MIDPOINT * slopes.sum(axis=0)
    return {"offsets": offsets.round(4), "slopes": slopes.round(4)}


def fit_story_offsets(rated: RatedTexts, readout: dict[str, Any]) -> LinearHead:
    """Fit a head for the rating variance that `readout` leaves unexplained, as in nostalgia."""
    logits = rated.compute_logits(readout)

    def compute_loss(story_offsets: Floats) -> tuple[float, Floats]:
        loss, logit_gradient = rated.compute_loss(logits + story_offsets[:, None])
        return loss, logit_gradient.sum(axis=1)

    # The weights lie in the span of the texts, which has far fewer dimensions than the embedding.
    basis, _ = np.linalg.qr(rated.features.T)
    penalty = _STORY_OFFSET_PENALTY * len(basis) * np.eye(basis.shape[1])
    curvature = _CURVATURE * rated.weights[:, None]
    head = fit_linear(rated.features @ basis, logits.shape[-1], compute_loss, penalty, curvature)
    return LinearHead(basis @ head.weights, head.offsets)


def fit_histograms(counts: Floats, means: Floats) -> Floats:
    """Fit `[emotion, level]` histograms that, tilted to each story's `means`, sum to `counts`."""
    target_counts, emotions = counts.sum(axis=0) + 1, np.arange(counts.shape[1])
    histograms = normalize(target_counts)
    for _ in range(_HISTOGRAM_ITERATIONS):
        distributions = TiltedDistributions(histograms, RATING_SCALE.values).interpolate_at_means(
            emotions, means
        )
        expected_counts = (distributions * counts.sum(axis=-1)[..., None]).sum(axis=0)
        histograms = normalize(histograms * target_counts / expected_counts)
    return histograms.round(5)

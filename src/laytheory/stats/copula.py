"""Correlation between emotions, as a mixture of rating styles that preserves each marginal.

A rating is a quantile of its emotion's distribution. Each style favors certain bands of quantiles
for each emotion (one style rates everything low, another rates every event as negative). The styles
together cover every band uniformly, so they change no emotion's marginal distribution.
"""

from dataclasses import dataclass

import numpy as np

from laytheory.stats.pca import compute_principal_components
from laytheory.utils.arrays import Floats, Ints, normalize, softmax

_STYLE_COUNT = 16
_BAND_COUNT = 10
_PSEUDO_TRIAL_COUNT = 4.0
_EM_ITERATIONS = 30


@dataclass(frozen=True)
class RatingStyles:
    """A mixture of rating styles.

    Attributes:
        shares: The mixture weights, of shape `[style]`.
        bands: P(band of quantiles | style), of shape `[style, emotion, band]`.
    """

    shares: Floats
    bands: Floats

    @classmethod
    def create_independent(cls, emotion_count: int) -> RatingStyles:
        """Return a single style, under which the emotions are independent."""
        return cls(np.ones(1), np.ones((1, emotion_count, 1)))

    def has_uniform_marginals(self) -> bool:
        widths = np.diff(_compute_band_edges(self.bands.shape[-1]))
        marginals = np.tensordot(self.shares, self.bands, axes=1)
        return np.allclose(marginals, widths, atol=1e-6) and np.allclose(self.bands.sum(-1), 1)

    def compute_levels_by_band(self, cumulative: Floats) -> Floats:
        """Return P(level | band), of shape `[row, emotion, level, band]`.

        Args:
            cumulative: The cumulative probabilities, of shape `[row, emotion, level - 1]`.
        """
        edges = _compute_band_edges(self.bands.shape[-1])
        band_cdf = np.clip((cumulative[..., None] - edges[:-1]) / np.diff(edges), 0, 1)
        return np.diff(band_cdf, prepend=0, append=1, axis=-2)


def fit_styles(probabilities: Floats, ratings: Ints) -> RatingStyles:
    """Fit rating styles by expectation-maximization.

    Args:
        probabilities: The marginal distribution of each rating, of shape `[trial, emotion, level]`.
        ratings: The level indices, of shape `[trial, emotion]`, with -1 for a missing rating.
    """
    edges = _compute_band_edges(_BAND_COUNT)
    widths = np.diff(edges)
    level_indices = np.maximum(ratings, 0)[..., None]
    upper = np.take_along_axis(probabilities.cumsum(-1), level_indices, axis=-1)
    lower = upper - np.maximum(np.take_along_axis(probabilities, level_indices, axis=-1), 1e-9)
    overlap_top: Floats = np.minimum(upper, edges[1:])
    overlap_bottom: Floats = np.maximum(lower, edges[:-1])
    overlap: Floats = (overlap_top - overlap_bottom).clip(min=1e-15)
    overlap[ratings < 0] = widths
    overlap = normalize(overlap)
    band_likelihood = (overlap / widths).swapaxes(0, 1)  # [emotion, trial, band]

    responsibilities = _initialize_responsibilities(overlap @ (edges[:-1] + widths / 2))
    band_counts = np.einsum("ts,teb->seb", responsibilities, overlap)
    for _ in range(_EM_ITERATIONS):
        shares = normalize(responsibilities.sum(0) + _PSEUDO_TRIAL_COUNT)
        bands = _scale_to_uniform_marginals(
            normalize(band_counts + _PSEUDO_TRIAL_COUNT * widths), shares, widths, 3
        )
        likelihood = band_likelihood @ bands.transpose(1, 2, 0)  # [emotion, trial, style]
        responsibilities = softmax(np.log(shares) + np.log(likelihood).sum(0))
        count_ratios = (responsibilities / likelihood).swapaxes(1, 2) @ band_likelihood
        band_counts = bands * count_ratios.swapaxes(0, 1)
    return RatingStyles(shares, _scale_to_uniform_marginals(bands, shares, widths, 1000))


def _compute_band_edges(band_count: int) -> Floats:
    """Return band edges that are denser in the tails, where ratings are most informative."""
    return np.sin(np.linspace(0, np.pi / 2, band_count + 1)) ** 2


def _initialize_responsibilities(quantiles: Floats) -> Floats:
    """Assign trials to the cells of a square grid over the first two principal components.

    The result is one-hot, of shape `[trial, style]`.
    """
    grid_size = round(_STYLE_COUNT**0.5)
    scores = compute_principal_components(quantiles).scores[:, [0, min(1, quantiles.shape[1] - 1)]]
    cells = scores.argsort(0).argsort(0) * grid_size // len(scores)
    return np.eye(_STYLE_COUNT)[cells @ [grid_size, 1]]


def _scale_to_uniform_marginals(
    bands: Floats, shares: Floats, widths: Floats, max_iterations: int
) -> Floats:
    """Apply Sinkhorn scaling to `bands`, toward a mixture that is uniform over quantiles."""
    for _ in range(max_iterations):
        excess = np.tensordot(shares, bands, axes=1) / widths
        if np.abs(excess - 1).max() < 1e-14:
            break
        bands = normalize(bands / excess)
    return bands

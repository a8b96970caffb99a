"""The distribution of ordinary photographs' embeddings, against which scores are standardized."""

from dataclasses import dataclass

import numpy as np

from laytheory.utils.arrays import Floats, normalize

_FACTOR_COUNT = 64


@dataclass(frozen=True)
class ReferenceDistribution:
    """A mean and a covariance, which give any direction a mean and a standard deviation.

    Attributes:
        mean: The mean embedding, of shape `[dimension]`.
        factors: The principal axes, scaled by their standard deviations, of shape `[factor,
            dimension]`.
        floor: An isotropic variance, which covers the directions that a small sample lacks.
    """

    mean: Floats
    factors: Floats
    floor: float

    @classmethod
    def fit(cls, embeddings: Floats, weights: Floats | None = None) -> ReferenceDistribution:
        """Fit a distribution to `embeddings[image, dimension]`, with optional `weights[image]`."""
        weights = normalize(np.ones(len(embeddings)) if weights is None else weights)
        mean = weights @ embeddings
        deviations = np.sqrt(weights)[:, None] * (embeddings - mean)
        _, singular_values, axes = np.linalg.svd(deviations, full_matrices=False)
        # The covariance is shrunk halfway toward an isotropic one with the same trace.
        factors = (singular_values[:, None] * axes)[:_FACTOR_COUNT] / np.sqrt(2)
        residual_variance = float((singular_values**2).sum() - (factors**2).sum())
        return cls(mean, factors, residual_variance / len(mean))

    def standardize_directions(self, directions: Floats) -> tuple[Floats, Floats]:
        """Return `weights[direction, dimension]` and `offsets[direction]` that give z-scores."""
        loadings = directions @ self.factors.T
        variances = (loadings**2).sum(-1) + self.floor * (directions**2).sum(-1)
        weights = directions / np.sqrt(variances)[:, None]
        return weights, -weights @ self.mean

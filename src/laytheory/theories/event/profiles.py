"""Appraisal profiles: a multivariate normal model of the appraisals given each emotion.

    appraisals | emotion ~ Normal(means[emotion] + shift, covariances[emotion])

`shift` is predicted from the story. Any subset of a normal vector is also normal, so the likelihood
of the specified appraisals and the conditional means of the others have closed forms.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from laytheory.utils.arrays import Floats, Ints, find_unique_rows

_HALF_LOG_TAU = np.log(2 * np.pi) / 2
# This exceeds any squared distance, so that a bordered matrix stays positive definite.
_BORDER_DIAGONAL = 1e12
_PATTERN_BATCH_SIZE = 64
# When at least this many situations specify the same appraisals, they share one matrix inverse.
_MIN_SHARED_PATTERN_COUNT = 16


class _GaussianBlock(NamedTuple):
    """Situations that each specify k appraisals, whose covariance matrix is S.

    Attributes:
        rows: The situation indices, of shape `[situation]`.
        columns: The indices of the specified appraisals, of shape `[situation, k]`.
        offsets: The deviations from each emotion's means, of shape `[emotion, situation, k]`.
        covariances: S, of shape `[emotion, situation, k, k]`. The situation axis has length 1 if
            all the situations specify the same appraisals.
    """

    rows: Ints
    columns: Ints
    offsets: Floats
    covariances: Floats

    def solve_weights(self) -> Floats:
        """Return S⁻¹ `offsets`, of shape `[emotion, situation, k]`."""
        if self.covariances.shape[1] == 1:
            return self.offsets @ np.linalg.inv(self.covariances[:, 0])
        return np.linalg.solve(self.covariances, self.offsets[..., None])[..., 0]

    def compute_log_density(self) -> Floats:
        """Return the normal log density of `offsets`, of shape `[emotion, situation]`.

        With S = L Lᵀ, the whitened offsets are L⁻¹ `offsets`.
        """
        size = self.columns.shape[1]
        if self.covariances.shape[1] == 1:
            cholesky_factors = np.linalg.cholesky(self.covariances)
            whitened = self.offsets @ np.linalg.inv(cholesky_factors[:, 0]).mT
        else:
            # NumPy has no batched triangular solver. But if the offsets are added to S as a last
            # row, the same row of its Cholesky factor is the solution.
            bordered = np.full((*self.offsets.shape[:2], size + 1, size + 1), _BORDER_DIAGONAL)
            bordered[..., :size, :size], bordered[..., size, :size] = self.covariances, self.offsets
            bordered_factors = np.linalg.cholesky(bordered)
            cholesky_factors = bordered_factors[..., :size, :size]
            whitened = bordered_factors[..., size, :size]
        log_volume = np.log(np.linalg.diagonal(cholesky_factors)).sum(axis=-1)
        return -np.vecdot(whitened, whitened) / 2 - log_volume - size * _HALF_LOG_TAU


@dataclass(frozen=True)
class AppraisalProfiles:
    """The normal distribution of the appraisals given each emotion.

    The methods take `specified[situation, appraisal]` minus any shift, with NaN for unspecified
    appraisals.

    Attributes:
        means: The means, of shape `[emotion, appraisal]`.
        covariances: The covariances, of shape `[emotion, appraisal, appraisal]`.
        power: The exponent that tempers the likelihood. Ratings are only approximately normal, so
            the untempered likelihood is overconfident.
    """

    means: Floats
    covariances: Floats
    power: float

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        """Build the profiles from their entry in the event parameter file."""
        means, covariances = (np.array(data[key], dtype=float) for key in ("means", "covariances"))
        return cls(means, covariances, float(data["power"]))

    def compute_log_likelihood(self, specified: Floats) -> Floats:
        """Return `power` * log P(specified | emotion), of shape `[situation, emotion]`."""
        log_likelihood = np.zeros((len(specified), len(self.means)))
        for block in self._iter_blocks(specified):
            log_likelihood[block.rows] = block.compute_log_density().T
        return self.power * log_likelihood

    def compute_conditional_means(self, specified: Floats) -> Floats:
        """Return E[appraisal | emotion, specified], of shape `[situation, emotion, appraisal]`."""
        weights = np.zeros((len(self.means), *specified.shape))
        for block in self._iter_blocks(specified):
            weights[:, block.rows[:, None], block.columns] = block.solve_weights()
        return (self.means[:, None] + weights @ self.covariances).swapaxes(0, 1)

    def _iter_blocks(self, specified: Floats) -> Iterator[_GaussianBlock]:
        """Group the situations by their set of specified appraisals if common, else by its size."""
        is_specified = ~np.isnan(specified)
        _, pattern_ids = find_unique_rows(is_specified)
        counts, sizes = np.bincount(pattern_ids), is_specified.sum(axis=1)
        is_common = (counts >= _MIN_SHARED_PATTERN_COUNT)[pattern_ids]
        for pattern_id in np.unique(pattern_ids[is_common & (sizes > 0)]):
            yield self._build_block(
                specified, np.flatnonzero(pattern_ids == pattern_id), shares_pattern=True
            )
        for size in np.unique(sizes[~is_common & (sizes > 0)]):
            rows = np.flatnonzero(~is_common & (sizes == size))
            for start in range(0, len(rows), _PATTERN_BATCH_SIZE):
                yield self._build_block(
                    specified, rows[start : start + _PATTERN_BATCH_SIZE], shares_pattern=False
                )

    def _build_block(self, specified: Floats, rows: Ints, shares_pattern: bool) -> _GaussianBlock:
        columns = np.nonzero(~np.isnan(specified[rows]))[1].reshape(len(rows), -1)
        unique_columns = columns[:1] if shares_pattern else columns
        flat_indices = unique_columns[:, :, None] * specified.shape[1] + unique_columns[:, None]
        return _GaussianBlock(
            rows=rows,
            columns=columns,
            offsets=specified[rows[:, None], columns] - self.means[:, columns],
            covariances=self.covariances.reshape(len(self.means), -1).take(flat_indices, axis=1),
        )

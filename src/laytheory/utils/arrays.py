"""Array types and numerical helpers that every layer uses.

Docstrings and comments name array axes in brackets, for example `[world, emotion, level]`.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

_MIN_FLOAT = np.finfo(float).min


def log(values: Floats) -> Floats:
    """Return the natural logarithm, which is -inf for 0 without a warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def divide_or_zero(numerator: Floats, denominator: Floats | np.floating) -> Floats:
    """Return `numerator / denominator`, or 0 where `denominator` is 0."""
    return numerator / np.where(denominator == 0, np.inf, denominator)


def logistic(values: Floats) -> Floats:
    """Return 1 / (1 + exp(-values)), without overflow."""
    return 1 / (1 + np.exp(np.minimum(-values, 700)))


def normalize(weights: Floats, axis: int = -1) -> Floats:
    """Scale `weights` to sum to 1 along `axis`. Weights that are all 0 stay 0."""
    return divide_or_zero(weights, weights.sum(axis, keepdims=True))


def compute_finite_max(log_values: Floats, axis: int = -1) -> Floats:
    """Return the maximum along `axis`. It is finite, and safe to subtract, even if all are -inf."""
    return np.maximum(log_values.max(axis, keepdims=True), _MIN_FLOAT)


def softmax(log_values: Floats, axis: int = -1) -> Floats:
    """Return probabilities proportional to exp(log_values) along `axis`, or 0 if all are -inf."""
    return normalize(np.exp(log_values - compute_finite_max(log_values, axis)), axis)


def logsumexp(log_values: Floats, axis: int = -1) -> Floats:
    """Return log(sum(exp(log_values))) along `axis`, without overflow."""
    max_values = compute_finite_max(log_values, axis)
    return log(np.exp(log_values - max_values).sum(axis)) + max_values.squeeze(axis)


def log_softmax(log_values: Floats) -> Floats:
    """Return the logarithm of the softmax along the last axis."""
    return log_values - logsumexp(log_values)[..., None]


def compute_entropy(probabilities: Floats) -> Floats:
    """Return the entropy in bits along the last axis."""
    return -(probabilities * np.log2(np.where(probabilities > 0, probabilities, 1))).sum(-1)


def sum_weights_by_bin(bin_indices: Ints, weights: Floats, bin_count: int) -> Floats:
    """Sum the weights that share a bin index.

    Args:
        bin_indices: Values in `range(bin_count)`.
        weights: One weight per element of `bin_indices`.
        bin_count: The length of the result.
    """
    return np.asarray(np.bincount(bin_indices.ravel(), weights.ravel(), bin_count), dtype=float)


def find_unique_rows(rows: Floats | Bools) -> tuple[Ints, Ints]:
    """Return each unique row's first index, and each row's unique index. NaN equals NaN."""
    flat = np.ascontiguousarray(rows).reshape(len(rows), -1)
    keys = flat.view(np.dtype((np.void, flat.shape[1] * flat.itemsize))).ravel()
    _, first_indices, inverse_indices = np.unique(keys, return_index=True, return_inverse=True)
    return first_indices, inverse_indices


class Segments:
    """A partition of the first axis into consecutive, non-empty segments: a ragged batch.

    The reductions return one row per segment, and `normalize` and `softmax` one per element.

    Attributes:
        sizes: The number of elements in each segment.
        starts: The index of each segment's first element.
        segment_ids: The index of each element's segment.
    """

    def __init__(self, sizes: Ints) -> None:
        self.sizes = sizes
        self.starts = np.cumsum(sizes) - sizes
        self.segment_ids = np.repeat(np.arange(len(sizes)), sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def get_slice(self, segment_id: int) -> slice:
        """Return the slice that selects one segment's elements."""
        return slice(self.starts[segment_id], self.starts[segment_id] + self.sizes[segment_id])

    def get_element_indices(self, segment_ids: Ints) -> Ints:
        """Return the concatenated indices of the elements of the given segments."""
        selected = Segments(self.sizes[segment_ids])
        return (
            np.arange(len(selected.segment_ids))
            + (self.starts[segment_ids] - selected.starts)[selected.segment_ids]
        )

    def sum(self, values: Floats) -> Floats:
        """Return the sum of `values` in each segment."""
        return self._reduce(np.add, values)

    def max(self, values: Floats) -> Floats:
        """Return the maximum of `values` in each segment."""
        return self._reduce(np.maximum, values)

    def min(self, values: Floats) -> Floats:
        """Return the minimum of `values` in each segment."""
        return self._reduce(np.minimum, values)

    def average(self, values: Floats, weights: Floats) -> Floats:
        """Return each segment's weighted mean, for `weights` that sum to 1 in each segment."""
        if len(self.segment_ids) == len(self):
            return values
        return self.sum(values * weights.reshape(-1, *[1] * (values.ndim - 1)))

    def normalize(self, weights: Floats) -> Floats:
        """Scale `weights` to sum to 1 in each segment. Weights that are all 0 stay 0."""
        return divide_or_zero(weights, self.sum(weights)[self.segment_ids])

    def logsumexp(self, log_values: Floats) -> Floats:
        """Return log(sum(exp(log_values))) in each segment, without overflow."""
        max_values = np.maximum(self.max(log_values), _MIN_FLOAT)
        return log(self.sum(np.exp(log_values - max_values[self.segment_ids]))) + max_values

    def softmax(self, log_values: Floats) -> Floats:
        """Return the probabilities proportional to exp(log_values) in each segment."""
        max_values = np.maximum(self.max(log_values), _MIN_FLOAT)
        return self.normalize(np.exp(log_values - max_values[self.segment_ids]))

    def _reduce(self, operation: np.ufunc, values: Floats) -> Floats:
        if len(self.segment_ids) == len(self):
            return values
        return operation.reduceat(values, self.starts, axis=0)
